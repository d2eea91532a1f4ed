"""The first look at a repository: whether it is there, and its true name."""

from prcrawl.arguments.repo_names import RepoChoice
from prcrawl.errors import FetchError, PrcrawlError
from prcrawl.pages.listing import Listing, identify, read_listing
from prcrawl.plan.requests import Look, Steps
from prcrawl.urls import Ref, host_of
from prcrawl.urls.paths import pulls_path, repo_of_url
from prcrawl.urls.site import Site


def survey(choice: RepoChoice, site: Site) -> Steps[tuple[str, Listing]]:
    look = listed = Look(pulls_path(choice.name))
    yield [look]
    if (
        choice.numbers
        and look.miss
        and look.miss.cause in ("not_found", "robots", "http", "ignored")
    ):
        # Named pull requests need no list, and a mirror may have none.
        look = Look(Ref("pull", choice.name, choice.numbers.spans[0][0]).path)
        yield [look]
    if look.miss:
        raise PrcrawlError(explain(choice.name, look.miss, site))
    origin, repo = identify(look.html)
    repo = repo or repo_of_url(look.url) or choice.name
    site.origin = origin or site.origin
    return repo, read_listing(listed.html, site.public_url(pulls_path(repo)))


def explain(repo: str, miss: FetchError, site: Site) -> str:
    host = host_of(site.base_url)
    if miss.cause == "not_found":
        return f"{repo} was not found on {host}: it is misspelt, deleted or private"
    if miss.cause == "login":
        return f"{host} shows {repo} only to those who sign in"
    if miss.cause == "robots":
        return f"the robots.txt of {host} forbids crawling {repo}"
    if miss.cause in ("network", "timeout", "tls"):
        return f"cannot reach {host}: {miss.detail}"
    return f"cannot read {repo} on {host}: {miss.detail}"
