"""Checks that the repository is still there, and still the same one.

A 404, a sign-in or a redirect may be about one page, or about the whole repository. Such an absence
is therefore kept only after a check that follows it has passed.
"""

from prcrawl.errors import PrcrawlError
from prcrawl.items import Cause
from prcrawl.plan.requests import ReplayRequest, RepoRequest, Steps
from prcrawl.plan.resolve_repo import explain, fallback_number
from prcrawl.plan.run import Run
from prcrawl.store.identity import OtherRepositoryError


class RenamedError(Exception):
    """The repository was renamed during the run, which has to begin again under the new name."""


def recheck(run: Run) -> Steps[None]:
    """Confirm the absences so far and take the site's new counts, or raise."""
    request = RepoRequest(repo=run.repo, fallback_number=fallback_number(run.selection.numbers))
    yield [request]
    found, error = request.result, request.error
    if found is None:
        # An offline cache has no answer, and there is no live site that could have changed.
        if error and error.cause == Cause.IGNORED:
            run.state.confirm_absences()
            return
        reason = explain(run.repo, error, run.site, run.arguments.source) if error else "no answer"
        raise PrcrawlError(f"the repository went out of reach during the crawl: {reason}")
    if found.id and run.report.repository_id not in (None, found.id):
        raise OtherRepositoryError(run.repo, run.store.folder)
    if found.name != run.repo:
        raise RenamedError
    run.state.confirm_absences()
    run.breaker.note_recheck()
    if found.total is not None:
        run.latest_total = found.total
    # The list page has the last word on which repository this is.
    held, run.held = run.held, []
    run.own_ids.update(page.repository_id for _, page in held)
    if pages := [page for each in held if (page := run.received(*each))]:
        yield [ReplayRequest(page) for page in pages]
