"""A repository's lists of open pull requests and issues."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.pages.document import (
    Markup,
    count_before,
    embedded_payloads,
    load_page,
    parse,
    tidy,
    utc,
)
from prcrawl.pages.identity import declared_origin, declared_repo
from prcrawl.pages.json_values import dig, dig_count, dig_list, dig_text
from prcrawl.urls import Ref, origin_of, ref_of, repo_of_path

_ROW_ID = re.compile(r"issue_([1-9][0-9]{0,8})")
_PAGE_COUNT = re.compile(r"[0-9]{1,9}")
_AUTHOR_SEARCH = re.compile(r"author:(app/)?([\w.-]+)")
_EMPTY_LIST = re.compile(r"welcome to pull requests|any open pull requests|no results matched")
# Users write these links, so they may name a number that does not exist.
_USER_LINKS = ".issue-link, .markdown-body a, .markdown-title a"
# The numbers of these objects are not those of issues or pull requests.
_NUMBERED_SEPARATELY = re.compile(r"milestone|label|project", re.IGNORECASE)


@dataclass(slots=True, frozen=True)
class ListRow:
    """What a list shows about one pull request."""

    number: int
    updated_at: str | None = None
    title: str | None = None
    author: str | None = None
    draft: bool | None = None
    labels: list[str] = field(default_factory=list)
    created_at: str | None = None


@dataclass(slots=True, kw_only=True)
class Listing:
    """One page of a list: its rows, and the totals that it states."""

    repo: str | None = None
    origin: str | None = None
    rows: list[ListRow] = field(default_factory=list)
    open_count: int | None = None
    closed_count: int | None = None
    total_pages: int | None = None
    # An empty list is readable. An unknown layout, or a row that could not be read, is not.
    readable: bool = False


def identify(html: Markup) -> tuple[str | None, str | None]:
    """Return the public origin and the repository's name, as any of its pages declares them."""
    tree = parse(html)
    return declared_origin(tree), declared_repo(tree, embedded_payloads(tree))


def read_listing(html: Markup, url: str) -> Listing:
    """Read one page of a list of pull requests, in the React or the older Rails layout."""
    document = load_page(html)
    tree, payloads = document.tree, document.payloads
    routes = (payload.get("repoPullsDashboardContentRoute") for payload in payloads)
    route = next((route for route in routes if isinstance(route, dict)), None)
    listing = _rails_listing(tree) if route is None else _react_listing(route)
    listing.repo = declared_repo(tree, payloads)
    listing.origin = declared_origin(tree)
    is_first_page = parse_qs(urlsplit(url).query).get("page", ["1"]) == ["1"]
    if document.damage or (is_first_page and listing.open_count and not listing.rows):
        listing.readable = False
    return listing


def highest_number(html: Markup, url: str) -> int:
    """Return the highest issue or pull request number of this repository on a list page."""
    tree = parse(html)
    payloads = embedded_payloads(tree)
    site = declared_origin(tree) or origin_of(url)
    names = (declared_repo(tree, payloads), repo_of_path(urlsplit(url).path, site))
    own = {name.lower() for name in names if name}
    base = site + urlsplit(url).path
    user_links = {anchor.mem_id for anchor in tree.css(_USER_LINKS)}
    linked = (
        ref_of(anchor.attributes["href"] or "", base)
        for anchor in tree.css('a[href*="/issues/"], a[href*="/pull/"]')
        if anchor.mem_id not in user_links
    )
    embedded = (
        _ref_of_row(row, base, names[0] or names[1]) for row in _objects_with_number(payloads)
    )
    return max(
        (ref.number for ref in (*linked, *embedded) if ref and ref.repo.lower() in own), default=0
    )


def _objects_with_number(payloads: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield each JSON object that has a `number` and may be an issue or pull request."""
    pending: list[Any] = list(payloads)
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending.extend(value)
        elif isinstance(value, dict):
            if "number" in value:
                yield value
            pending.extend(
                inner
                for key, inner in value.items()
                if isinstance(inner, dict | list) and not _NUMBERED_SEPARATELY.search(key)
            )


def _ref_of_row(row: dict[str, Any], base: str, own_repo: str | None) -> Ref | None:
    """Return the issue or pull request that a JSON object describes, if it is one."""
    if address := dig_text(row, "permalink") or dig_text(row, "url"):
        return ref_of(address, base)
    if row.get("__typename", "Issue") not in ("Issue", "PullRequest"):
        return None
    if "__typename" not in row and "title" not in row:
        return None
    owner, name = dig_text(row, "repository", "owner", "login"), dig_text(row, "repository", "name")
    repo = (
        dig_text(row, "repoNameWithOwner")
        or dig_text(row, "repository", "nameWithOwner")
        or (f"{owner}/{name}" if owner and name else own_repo)
    )
    return ref_of(f"/{repo}/issues/{dig_count(row, 'number')}", base)


def _react_listing(route: dict[str, Any]) -> Listing:
    # GitHub omits any value that is empty, false or zero, so missing keys need defaults.
    results = route.get("results", [])
    rows = [row for result in dig_list(results) if (row := _react_row(result))]
    # A list that has rows cannot have an open count of zero, so there the count is unknown.
    counts = (
        route
        if results and "openCount" not in route
        else {"openCount": 0, "closedCount": 0} | route
    )
    return Listing(
        rows=rows,
        open_count=dig_count(counts, "openCount"),
        closed_count=dig_count(counts, "closedCount"),
        total_pages=dig_count(route, "totalPages"),
        readable=isinstance(results, list) and len(rows) == len(results) and not route.get("error"),
    )


def _react_row(result: Any) -> ListRow | None:
    number = dig_count(result, "number")
    if not number:
        return None
    author = dig_text(result, "author", "displayLogin")
    if author and (dig_text(result, "author", "identity") or "").endswith("_BOT"):
        author = f"{author.removesuffix('[bot]')}[bot]"
    return ListRow(
        number=number,
        updated_at=utc(dig(result, "updatedAt")),
        title=dig_text(result, "title"),
        author=author,
        draft=dig(result, "isDraft") is True,
        labels=[name for label in dig_list(result, "labels") if (name := dig_text(label, "name"))],
        created_at=utc(dig(result, "createdAt")),
    )


def _rails_listing(tree: LexborHTMLParser) -> Listing:
    nodes = tree.css(".js-issue-row")
    rows = [row for node in nodes if (row := _rails_row(node))]
    states = tree.css_first(".table-list-header-toggle.states")
    counts = tidy(states.text(separator=" ")) if states else ""
    open_count = count_before("open", counts)
    says_empty = open_count is not None or any(
        _EMPTY_LIST.search(tidy(notice.text()).lower()) for notice in tree.css(".blankslate")
    )
    return Listing(
        rows=rows,
        open_count=open_count,
        closed_count=count_before("closed", counts),
        total_pages=_rails_page_count(tree) if rows else None,
        readable=len(rows) == len(nodes) if nodes else says_empty,
    )


def _rails_page_count(tree: LexborHTMLParser) -> int | None:
    """Return the number of pages in the list, or None if the page does not say."""
    pager = tree.css_first("[data-total-pages]")
    if pager is None:
        return None if tree.css_first("a.next_page") else 1
    count = _PAGE_COUNT.fullmatch(pager.attributes["data-total-pages"] or "")
    return int(count[0]) if count else None


def _rails_row(node: LexborNode) -> ListRow | None:
    number = _ROW_ID.fullmatch(node.attributes.get("id") or "")
    if not number:
        return None
    title = node.css_first("a.js-navigation-open")
    opened = node.css_first(".opened-by [datetime]")
    icon = node.css_first('.tooltipped[aria-label$="pull request" i]')
    return ListRow(
        number=int(number[1]),
        title=tidy(title.text()) if title else None,
        author=_rails_author(node.css_first(".opened-by a")),
        draft="draft" in (icon.attributes["aria-label"] or "").lower() if icon else None,
        labels=[
            label.attributes.get("data-name") or tidy(label.text())
            for label in node.css(".IssueLabel")
        ],
        created_at=utc(opened.attributes["datetime"]) if opened else None,
    )


def _rails_author(anchor: LexborNode | None) -> str | None:
    """Return the author's login, from a link that searches for that author."""
    if anchor is None:
        return None
    if match := _AUTHOR_SEARCH.search(unquote(anchor.attributes.get("href") or "")):
        return f"{match[2]}[bot]" if match[1] else match[2]
    return tidy(anchor.text()) or None
