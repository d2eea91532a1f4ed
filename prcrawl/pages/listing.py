"""A repository's lists of open pull requests and issues."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, urlsplit

from selectolax.lexbor import LexborHTMLParser

from prcrawl.listings import ListedPull, PullList
from prcrawl.pages.document import (
    Markup,
    attribute,
    count_before,
    linked_refs,
    load_page,
    text_of,
    utc,
)
from prcrawl.pages.identity import declared_origin, declared_repo, public_origin
from prcrawl.pages.json_values import (
    Node,
    dig_count,
    dig_list,
    dig_text,
    first_text,
    repo_name,
)
from prcrawl.urls import ref_of, repo_of_path

_ROUTE = "repoPullsDashboardContentRoute"
_ROW_ID = re.compile(r"issue_([1-9][0-9]{0,8})")
_EMPTY_LIST = re.compile(r"welcome to pull requests|any open pull requests|no results matched")
# Users write these links, so they may name a number that does not exist.
_USER_LINKS = ".issue-link, .markdown-body a, .markdown-title a"
_SITE_LINKS = f'a:is([href*="/issues/"], [href*="/pull/"]):not({_USER_LINKS})'
# The numbers of these objects are not those of issues or pull requests.
_NUMBERED_SEPARATELY = re.compile(r"milestone|label|project", re.IGNORECASE)


@dataclass(slots=True, kw_only=True)
class Listing:
    """One page of a list: its rows, and the totals that it states."""

    repo: str | None = None
    origin: str | None = None
    rows: list[ListedPull] = field(default_factory=list)
    open_count: int | None = None
    closed_count: int | None = None
    # An empty list is readable. An unknown layout, or a row that could not be read, is not.
    readable: bool = False

    @property
    def pulls(self) -> PullList:
        return PullList(self.rows, open_count=self.open_count)


def read_listing(html: Markup, url: str) -> Listing:
    """Read one page of a list of pull requests, in the React or the older Rails layout."""
    document = load_page(html)
    if any(isinstance(payload.get(_ROUTE), dict) for payload in document.payloads):
        listing = _react_listing(document.route(_ROUTE))
    else:
        listing = _rails_listing(document.tree)
    listing.repo = declared_repo(document)
    listing.origin = declared_origin(document)
    is_first_page = parse_qs(urlsplit(url).query).get("page", ["1"]) == ["1"]
    lacks_rows = is_first_page and listing.open_count and not listing.rows
    if document.damage or lacks_rows:
        listing.readable = False
    return listing


def highest_number(html: Markup, url: str) -> int:
    """Return the highest issue or pull request number of this repository on a list page."""
    document = load_page(html)
    site, path = public_origin(document, url), urlsplit(url).path
    names = list(filter(None, (declared_repo(document), repo_of_path(path, site))))
    if not names:
        return 0
    refs = linked_refs(document.tree, _SITE_LINKS, site + path)
    for row in _objects_with_number(document.payloads):
        if ref := ref_of(_address_of(row, names[0]), site + path):
            refs.append(ref)
    own = set(map(str.lower, names))
    return max((ref.number for ref in refs if ref.repo.lower() in own), default=0)


def _objects_with_number(payloads: list[Node]) -> Iterator[Node]:
    """Yield each JSON object that has a `number` and may be an issue or pull request."""
    pending: list[Any] = list(payloads)
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            if "number" in value:
                yield value
            pending += (value[key] for key in value if not _NUMBERED_SEPARATELY.search(key))


def _address_of(row: Node, own_repo: str) -> str | None:
    """Return the address of the issue or pull request that a JSON object describes, if any."""
    if address := first_text(row, "permalink", "url"):
        return address
    if row.get("__typename", "Issue") not in ("Issue", "PullRequest"):
        return None
    if row.keys().isdisjoint(("__typename", "title")):
        return None
    repo = dig_text(row, "repoNameWithOwner") or repo_name(row.get("repository")) or own_repo
    return f"/{repo}/issues/{dig_count(row, 'number')}"


def _react_listing(route: Node) -> Listing:
    results = route.get("results", [])
    rows = []
    for result in dig_list(results):
        if number := dig_count(result, "number"):
            rows.append(ListedPull(number, utc(result.get("updatedAt"))))
    # GitHub omits any value that is empty, false or zero. But a list that has rows cannot have an
    # open count of zero, so there the counts are unknown.
    if "openCount" in route or not results:
        route = {"openCount": 0, "closedCount": 0} | route
    return Listing(
        rows=rows,
        open_count=dig_count(route, "openCount"),
        closed_count=dig_count(route, "closedCount"),
        readable=isinstance(results, list) and len(rows) == len(results) and not route.get("error"),
    )


def _rails_listing(tree: LexborHTMLParser) -> Listing:
    nodes = tree.css(".js-issue-row")
    listing = Listing()
    for node in nodes:
        if match := _ROW_ID.fullmatch(attribute(node, "id")):
            listing.rows.append(ListedPull(int(match[1])))
    if states := tree.css_first(".table-list-header-toggle.states"):
        counts = states.text(separator=" ")
        listing.open_count = count_before("open", counts)
        listing.closed_count = count_before("closed", counts)
    if nodes:
        listing.readable = len(listing.rows) == len(nodes)
    else:
        notices = " ".join(map(text_of, tree.css(".blankslate"))).lower()
        listing.readable = listing.open_count is not None or bool(_EMPTY_LIST.search(notices))
    return listing
