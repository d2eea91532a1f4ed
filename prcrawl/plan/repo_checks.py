"""Finds the repository, checks during the crawl that it is still there, and says why if not."""

from prcrawl.api.access import NEW_TOKEN
from prcrawl.errors import FetchError, PrcrawlError
from prcrawl.items import Cause
from prcrawl.plan.requests import InfoRequest, ReplayRequest, RepoRequest, Result, Steps
from prcrawl.plan.run import Run
from prcrawl.store.identity import check_same_id
from prcrawl.urls import host_of
from prcrawl.urls.site import Site

_REASONS = {
    Cause.UNAVAILABLE: "{repo} has pull requests switched off, so there are none to read",
    Cause.NOT_FOUND: "{repo} was not found on {host}: it is misspelt, deleted or private",
    Cause.LOGIN: "{host} shows {repo} only to those who sign in",
    Cause.ROBOTS: "the robots.txt of {host} forbids crawling {repo}",
} | dict.fromkeys([Cause.NETWORK, Cause.TIMEOUT, Cause.TLS], "cannot reach {host}: {detail}")
_REASONS_WITH_TOKEN = _REASONS | dict.fromkeys(
    [Cause.NOT_FOUND, Cause.LOGIN],
    "the token cannot see {repo} ({detail}); check the name, and authorise the token for its "
    f"organisation or {NEW_TOKEN}",
)


def require(request: InfoRequest[Result], site: Site, source: str) -> Steps[Result]:
    """Make a request that the crawl cannot do without, and stop with a message if it fails."""
    yield [request]
    if request.result is None:
        raise PrcrawlError(explain(request.repo, request.failure, site, source))
    return request.result


def explain(repo: str, error: FetchError, site: Site, source: str = "html") -> str:
    """Say why a repository could not be read."""
    reasons = _REASONS_WITH_TOKEN if source == "api" else _REASONS
    reason = reasons.get(error.cause, "cannot read {repo} on {host}: {detail}")
    return reason.format(repo=repo, host=host_of(site.base_url), detail=error.detail.rstrip("."))


class RenamedError(Exception):
    """The repository was renamed during the run, which has to begin again under the new name."""


def recheck(run: Run) -> Steps[None]:
    """Check that the repository is still there and still the same one, and take its new count.

    A 404, a sign-in or a redirect may be about one page, or about the whole repository. So the
    store keeps such an absence only once a later check has passed.
    """
    request = RepoRequest(repo=run.repo, numbers=run.selection.numbers)
    yield [request]
    if (found := request.result) is None:
        # An offline cache has no answer, and there is no live site that could have changed.
        if request.failure.cause == Cause.IGNORED:
            run.state.confirm_absences()
            return
        reason = explain(run.repo, request.failure, run.site, run.arguments.source)
        raise PrcrawlError(f"the repository went out of reach during the crawl: {reason}")
    check_same_id(run.report.repository_id, found, run.store.folder)
    if found.name != run.repo:
        raise RenamedError
    run.state.confirm_absences()
    run.breaker.note_recheck()
    if found.total is not None:
        run.latest = found
    # The repository is the same one, so the pages that gave another id belong to it after all.
    held, run.held_pages = run.held_pages, []
    for held_request, page in held:
        run.repository_ids.add(page.repository_id)
        if run.received(held_request, page):
            yield [ReplayRequest(page)]
