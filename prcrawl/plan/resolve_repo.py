"""Requests about the repository itself, and what to say when one fails."""

from prcrawl.arguments.repo_names import Numbers
from prcrawl.errors import FetchError, PrcrawlError
from prcrawl.items import Cause
from prcrawl.plan.requests import InfoRequest, Result, Steps
from prcrawl.urls import host_of
from prcrawl.urls.site import Site


def require(request: InfoRequest[Result], site: Site, source: str) -> Steps[Result]:
    """Make a request that the crawl cannot do without, and stop with a message if it fails."""
    yield [request]
    if request.result is None:
        error = request.error or FetchError(Cause.BUG, "the request gave no result")
        raise PrcrawlError(explain(request.repo, error, site, source))
    return request.result


def fallback_number(numbers: Numbers | None) -> int | None:
    """Return the pull request whose page can stand in for a missing list page."""
    return numbers.spans[0][0] if numbers else None


def explain(repo: str, error: FetchError, site: Site, source: str = "html") -> str:
    """Say why a repository could not be read."""
    host = host_of(site.base_url)
    if source == "api" and error.cause in (Cause.NOT_FOUND, Cause.LOGIN):
        return (
            f"the token cannot see {repo} ({error.detail.rstrip('.')}); check the name, and "
            "authorise the token for its organisation or create a classic token (scope `repo` for "
            "private repositories) and set GITHUB_TOKEN"
        )
    if error.cause == Cause.UNAVAILABLE:
        return f"{repo} has pull requests switched off, so there are none to read"
    if error.cause == Cause.NOT_FOUND:
        return f"{repo} was not found on {host}: it is misspelt, deleted or private"
    if error.cause == Cause.LOGIN:
        return f"{host} shows {repo} only to those who sign in"
    if error.cause == Cause.ROBOTS:
        return f"the robots.txt of {host} forbids crawling {repo}"
    if error.cause in (Cause.NETWORK, Cause.TIMEOUT, Cause.TLS):
        return f"cannot reach {host}: {error.detail}"
    return f"cannot read {repo} on {host}: {error.detail}"
