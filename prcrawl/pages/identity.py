"""What a page says about its own site, repository and address."""

import re
from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from prcrawl.pages.document import embedded_payloads, parse
from prcrawl.pages.json_values import dig, dig_count, dig_text
from prcrawl.urls import GITHUB, REPO_PATTERN, Ref, repo_of_path

_WEB_URL = re.compile(r"(https?://[A-Za-z0-9.-]+(?::[0-9]{1,5})?)(/[^?#\s]*)?(?:[?#]\S*)?")
_REPO = re.compile(REPO_PATTERN, re.ASCII)
_ITEM_PART = re.compile(rf"/({REPO_PATTERN})/(?:pull|issues)/([1-9][0-9]{{0,8}})(/.*)", re.ASCII)
# The routes of a repository's lists and of a pull request's tabs, whose `og:url` omits the end.
_LIST_ROUTE = re.compile(r"/:user_id/:repository(/\w+)\(\.:format\)")
_TAB_ROUTE = re.compile(r"/:user_id/:repository/pull/:id(/\w+).*")
_OVERVIEW_ROUTE = "pullRequestsOverviewIndexRoute"


def is_overview(html: bytes) -> bool:
    """Whether this is a pull request's Overview page, which has its header but no timeline."""
    if _OVERVIEW_ROUTE.encode() not in html:
        return False
    # A comment may quote the route's name.
    return any(_OVERVIEW_ROUTE in payload for payload in embedded_payloads(parse(html)))


def declared_origin(tree: LexborHTMLParser) -> str | None:
    """Return the scheme and host of the page's public URL."""
    match = _WEB_URL.fullmatch(_meta(tree, "og:url"))
    return match[1].lower() if match else None


def declared_url(tree: LexborHTMLParser, origin: str = GITHUB) -> str | None:
    """Return the page's own URL. If the page gives only a path, put it on `origin`.

    The body is trusted before the head. GitHub's scripts replace only the body when a link is
    followed, so in a browser's save `og:url` may be that of an earlier page.
    """
    origin = declared_origin(tree) or origin
    if app := tree.css_first('react-app[initial-path^="/"]'):
        return f"{origin}{app.attributes['initial-path']}"
    route = _meta(tree, "route-pattern")
    payloads = embedded_payloads(tree)
    shown = shown_item(tree, payloads)
    tab = match[1] if (match := _TAB_ROUTE.fullmatch(route)) else ""
    if shown and shown.kind == "pull":
        return origin + shown.path + tab
    if (match := _LIST_ROUTE.fullmatch(route)) and (repo := declared_repo(tree, payloads)):
        return f"{origin}/{repo}{match[1]}"
    declared = _meta(tree, "og:url")
    if match := _WEB_URL.fullmatch(origin + declared if declared.startswith("/") else declared):
        return match[1].lower() + (match[2] or "/").removesuffix(tab) + tab
    return None


def shown_item(tree: LexborHTMLParser, payloads: list[dict[str, Any]]) -> Ref | None:
    """Return the pull request or issue whose header or sidebar is in the page's body."""
    for route in (payload.get("pullRequestsLayoutRoute") for payload in payloads):
        repo = _full_name(dig(route, "repository"))
        if (number := dig_count(route, "pullRequest", "number")) and _REPO.fullmatch(repo):
            return Ref("pull", repo, number)
    for part in tree.css("#partial-discussion-header, #partial-discussion-sidebar"):
        address = part.attributes.get("data-url") or ""
        if match := _ITEM_PART.fullmatch(address):
            is_pull = address.startswith(f"/{match[1]}/pull/") or "pull_requests" in match[3]
            return Ref("pull" if is_pull else "issue", match[1], int(match[2]))
    return None


def declared_repo(tree: LexborHTMLParser, payloads: list[dict[str, Any]]) -> str | None:
    """Return the repository's `OWNER/NAME`, capitalized as GitHub has it."""
    return next((name for name in _names(tree, payloads) if name and _REPO.fullmatch(name)), None)


def _names(tree: LexborHTMLParser, payloads: list[dict[str, Any]]) -> Iterator[str | None]:
    """Yield the repository's name from each place that may have it, the most reliable first."""
    yield _meta(tree, "octolytics-dimension-repository_nwo")
    for payload in payloads:
        for route in (payload, *payload.values()):
            for repo in (dig(route, "repo"), dig(route, "repository")):
                yield _full_name(repo)
            yield dig_text(route, "results", 0, "repoNameWithOwner")
            yield dig_text(route, "data", "repository", "issue", "repository", "nameWithOwner")
    if match := _WEB_URL.fullmatch(_meta(tree, "og:url")):
        yield repo_of_path(match[2] or "", match[1].lower())


def _full_name(repo: Any) -> str:
    return f"{dig_text(repo, 'ownerLogin') or ''}/{dig_text(repo, 'name') or ''}"


def _meta(tree: LexborHTMLParser, name: str) -> str:
    tag = tree.css_first(f'meta[name="{name}"], meta[property="{name}"]')
    return (tag.attributes.get("content") or "").strip() if tag else ""
