"""What a page says about its own site, repository and address."""

import re
from collections.abc import Iterator
from dataclasses import replace

from prcrawl.pages.document import Document, attribute, load_page
from prcrawl.pages.json_values import dig, dig_count, dig_text, repo_name
from prcrawl.urls import GITHUB, REPO_PATTERN, Ref, RefKind, origin_of, ref_of, repo_of_path

_WEB_URL = re.compile(r"(https?://[A-Za-z0-9.-]+(?::[0-9]{1,5})?)((?:/[^?#\s]*)?)(?:[?#]\S*)?")
_REPO = re.compile(REPO_PATTERN, re.ASCII)
_ITEM_PART = re.compile(rf"/({REPO_PATTERN})/(pull|issues)/([1-9][0-9]{{0,8}})(/.*)", re.ASCII)
# The routes of a repository's lists and of a pull request's tabs, whose `og:url` omits the end.
_LIST_ROUTE = re.compile(r"/:user_id/:repository(/\w+)\(\.:format\)")
_TAB_ROUTE = re.compile(r"/:user_id/:repository/pull/:id(/\w+).*")
_OVERVIEW_ROUTE = "pullRequestsOverviewIndexRoute"


def is_overview(html: bytes) -> bool:
    """Whether this is a pull request's Overview page, which has its header but no timeline."""
    if _OVERVIEW_ROUTE.encode() not in html:
        return False
    # A comment may quote the route's name.
    return any(_OVERVIEW_ROUTE in payload for payload in load_page(html).payloads)


def declared_origin(document: Document) -> str | None:
    """Return the scheme and host of the page's public URL."""
    match = _WEB_URL.fullmatch(document.content("og:url"))
    return match[1].lower() if match else None


def public_origin(document: Document, url: str) -> str:
    """Return the origin that the page declares, or else that of the URL which gave it."""
    return declared_origin(document) or origin_of(url)


def declared_url(document: Document, url: str = GITHUB) -> str | None:
    """Return the page's own URL. If the page gives only a path, put it on the site of `url`.

    The body is trusted before the head. GitHub's scripts replace only the body when a link is
    followed, so in a browser's save `og:url` may be that of an earlier page.
    """
    origin = public_origin(document, url)
    if app := document.tree.css_first('react-app[initial-path^="/"]'):
        return origin + attribute(app, "initial-path")
    route = document.content("route-pattern")
    tab = match[1] if (match := _TAB_ROUTE.fullmatch(route)) else ""
    if (shown := shown_item(document)) and shown.kind == "pull":
        return origin + shown.path + tab
    if (match := _LIST_ROUTE.fullmatch(route)) and (repo := declared_repo(document)):
        return f"{origin}/{repo}{match[1]}"
    declared = document.content("og:url")
    if declared.startswith("/"):
        declared = origin + declared
    if match := _WEB_URL.fullmatch(declared):
        return origin + (match[2] or "/").removesuffix(tab) + tab
    return None


def own_ref(document: Document, url: str, kind: RefKind, stated: str | None) -> Ref:
    """Return the item of this kind that a page shows. `stated` is its address in the page's data.

    What the page says is preferred to the `url` that gave it, since the item may have moved.
    """
    origin = public_origin(document, url)
    if (ref := ref_of(stated, origin)) and ref.kind == kind:
        return ref
    for ref in filter(None, (ref_of(declared_url(document, url), origin), ref_of(url, url))):
        if ref.kind == kind:
            return replace(ref, repo=declared_repo(document) or ref.repo)
    raise ValueError(f"Not the URL of a page of the kind {kind}: {url}")


def shown_item(document: Document) -> Ref | None:
    """Return the pull request or issue whose header or sidebar is in the page's body."""
    route = document.route("pullRequestsLayoutRoute")
    repo = repo_name(route.get("repository"))
    number = dig_count(route, "pullRequest", "number")
    if number and _REPO.fullmatch(repo):
        return Ref("pull", repo, number)
    for part in document.tree.css("#partial-discussion-header, #partial-discussion-sidebar"):
        if match := _ITEM_PART.fullmatch(attribute(part, "data-url")):
            name, section, digits, rest = match.groups()
            is_pull = section == "pull" or "pull_requests" in rest
            return Ref("pull" if is_pull else "issue", name, int(digits))
    return None


def declared_repo(document: Document) -> str | None:
    """Return the repository's `OWNER/NAME`, capitalized as GitHub has it."""
    return next(filter(_REPO.fullmatch, filter(None, _names(document))), None)


def _names(document: Document) -> Iterator[str | None]:
    """Yield the repository's name from each place that may have it, the most reliable first."""
    yield document.content("octolytics-dimension-repository_nwo")
    for payload in document.payloads:
        for route in (payload, *payload.values()):
            yield repo_name(dig(route, "repo"))
            yield repo_name(dig(route, "repository"))
            yield dig_text(route, "results", 0, "repoNameWithOwner")
            yield repo_name(dig(route, "data", "repository", "issue", "repository"))
    if match := _WEB_URL.fullmatch(document.content("og:url")):
        yield repo_of_path(match[2], match[1].lower())
