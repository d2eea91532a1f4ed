"""Reads every page of a GraphQL connection, and records a gap if any of it is missing."""

from dataclasses import dataclass
from typing import Any, Self

from prcrawl.api.client import FAILED_NODE, ApiResponse, Client, ErrorEntry
from prcrawl.api.queries import (
    COMMIT_COMMENTS,
    FRAGILE_CONNECTIONS,
    TYPENAMES,
    Connection,
    in_repository,
    lookup,
    variables_of,
)
from prcrawl.api.schema_fallback import PROJECT_EVENTS
from prcrawl.errors import FetchError
from prcrawl.items import Cause, Gap
from prcrawl.pages.document import embedded_damage
from prcrawl.pages.json_values import Node, dig, dig_count, dig_node, dig_string, dig_text
from prcrawl.urls import Ref

_PLACEHOLDER = "CONNECTION"
OF_OWNER = "query { repositoryOwner(login: $owner) { CONNECTION } }"
# The `Gap.part` for an error in each of an item's fields. For any other field it is `header`.
_PART_OF_FIELD: dict[str | int, str] = {
    "timelineItems": "timeline",
    "reviewThreads": "conversations",
    "closingIssuesReferences": "closes",
    "closedByPullRequestsReferences": "closed_by",
    "labels": "labels",
    "assignees": "assignees",
    "commits": "commits",
    "parents": "parents",
    "body": "body",
    "bodyHTML": "body",
    "additions": "files",
    "deletions": "files",
    "changedFiles": "files",
    "changedFilesIfAvailable": "files",
    "files": "files",
    "reviews": "reviews",
}
# The `Gap.part` for a field that the token may not see, wherever it is. These are narrower than
# `timeline` or `header`, so that the release gate can tell that no backport is behind them.
_PART_OF_HIDDEN_FIELD: dict[str | int, str] = {
    "requestedReviewer": "reviewers",
    "assignee": "assignees",
    **dict.fromkeys(("headRepository", "mergedBy", "reviewedCommit"), "details"),
    "reactionGroups": "reactions",
    **dict.fromkeys(
        ("source", "subject", "canonical", "closer", "parent", "subIssue", "blockingIssue",
         "blockedIssue"),
        "reference",
    ),
}  # fmt: skip


@dataclass(frozen=True)
class Parent:
    """The object that a connection belongs to: how to query it, and its path in the response."""

    template: str
    variables: dict[str, Any]
    path: tuple[str, ...]
    # The object itself, with its connections' first pages.
    node: Node

    @classmethod
    def of_item(cls, ref: Ref, item: Node) -> Self:
        typename = TYPENAMES[ref.kind]
        fields = f"item: {lookup(typename)} {{ ... on {typename} {{ {_PLACEHOLDER} }} }}"
        return cls(in_repository(fields), variables_of(ref), ("repository", "item"), item)

    @classmethod
    def of_repository(cls, ref: Ref, repository: Node) -> Self:
        return cls(in_repository(_PLACEHOLDER), variables_of(ref), ("repository",), repository)

    @classmethod
    def of_node(cls, typename: str, node: Node) -> Self:
        template = f"query {{ node(id: $id) {{ ... on {typename} {{ {_PLACEHOLDER} }} }} }}"
        return cls(template, {"id": dig_string(node, "id")}, ("node",), node)

    def query_of(self, fields: str) -> str:
        return self.template.replace(_PLACEHOLDER, fields)


class Pager:
    """Reads the connections of the item at `url`, and collects that item's gaps."""

    def __init__(self, client: Client, url: str, *, reads_in_parts: bool = False) -> None:
        self.client = client
        self.schema = client.schema
        self.url = url
        # Whether the item came without the parts that the server can fail on.
        self.reads_in_parts = reads_in_parts
        # The connections whose first page did not come with their parent.
        self._unfetched = [COMMIT_COMMENTS]
        if reads_in_parts:
            self._unfetched += FRAGILE_CONNECTIONS
        self.gaps: list[Gap] = []
        # Why there are gaps, in the words of the last error if there was one.
        self.reason = "The API's list is cut short"
        # Once a query has failed all its retries, no more are sent, as each would take as long.
        self._failure: Cause | None = None

    def add_gap(self, part: str, cause: Cause) -> None:
        if (gap := Gap(part, cause, self.url)) not in self.gaps:
            self.gaps.append(gap)

    def has_gap(self, part: str) -> bool:
        return any(gap.part == part for gap in self.gaps)

    def add_missing(self, part: str, *, is_unsupported: bool = False) -> None:
        """Add a gap for a missing value, unless an error has explained it."""
        # A thread comes with the list of threads, so its errors are under that.
        if part == "thread" and self.has_gap("conversations"):
            return
        if not self.has_gap(part):
            self.add_gap(part, Cause.UNAVAILABLE if is_unsupported else Cause.API)

    def require(self, part: str, *values: object) -> None:
        """Add a gap if any of these values is missing."""
        if None in values:
            self.add_missing(part)

    def note_details(self, *fields: str) -> None:
        """Add a gap if the server is too old to have one of these fields."""
        if self.schema.lacks_field(*fields):
            self.add_gap("details", Cause.UNAVAILABLE)

    def check_html(self, part: str, node: Node) -> None:
        """Add a gap if the links in the node's rendered text cannot all be read."""
        if damage := embedded_damage(dig_string(node, "bodyHTML")):
            self.add_gap(part, damage)

    def add_error_gaps(self, response: ApiResponse, *path: str) -> None:
        for error in response.errors_at(*path):
            field = dig(list(error.path), len(path))
            self._add_error_gap(response, error, _PART_OF_FIELD.get(field, "header"))

    def _add_error_gap(self, response: ApiResponse, error: ErrorEntry, part: str) -> None:
        if error.gap_cause == Cause.FORBIDDEN:
            part = _hidden_part(response, error.path) or part
        self.add_gap(part, error.gap_cause)
        self.reason = error.message

    async def read(self, connection: Connection, parent: Parent) -> list[Node]:
        """Return all the connection's nodes."""
        parent_node: Node | None = parent.node
        if connection in self._unfetched:
            parent_node = await self._next_page(connection, parent, None)
        # By id, since the next page may repeat a node if the list has changed meanwhile.
        nodes: dict[str | int, Node] = {}
        failed = 0
        cursors: set[str | None] = {None}
        while page := self._page_in(parent_node, connection):
            for node in page["nodes"]:
                if isinstance(node, dict):
                    node.setdefault("__typename", connection.typename)
                    nodes.setdefault(dig_text(node, "id") or len(nodes), node)
            # An error has explained a failed node. Any other null leaves the count short.
            failed += page["nodes"].count(FAILED_NODE)
            if not dig(page, "pageInfo", "hasNextPage"):
                self._check_count(connection, page, len(nodes) + failed)
                break
            cursor = dig_text(page, "pageInfo", "endCursor")
            if cursor in cursors:
                self.add_gap(connection.part, Cause.LOOP if cursor else Cause.API)
                break
            cursors.add(cursor)
            parent_node = await self._next_page(connection, parent, cursor)
        return list(nodes.values())

    def _page_in(self, parent_node: Node | None, connection: Connection) -> Node | None:
        if parent_node is None:
            return None
        page: Node | None = parent_node.get(connection.name, {})
        if isinstance(dig(page, "nodes"), list):
            return page
        # GitHub may give a null in place of a list that is too long for it.
        is_withheld = connection.cap is not None and page is None
        is_unsupported = is_withheld or self.schema.lacks_field(connection.name)
        self.add_missing(connection.part, is_unsupported=is_unsupported)
        return None

    def _check_count(self, connection: Connection, page: Node, count: int) -> None:
        if count != dig_count(page, "totalCount"):
            cause = Cause.UNAVAILABLE if count == connection.cap else Cause.COUNT
            self.add_gap(connection.part, cause)

    async def _next_page(
        self, connection: Connection, parent: Parent, cursor: str | None
    ) -> Node | None:
        variables = {**parent.variables, "after": cursor}
        template = parent.query_of(connection.page("after: $after"))
        return await self.fetch(connection.part, template, variables, parent.path)

    async def fetch(
        self, part: str, template: str, variables: dict[str, Any], path: tuple[str, ...] = ()
    ) -> Node | None:
        """Run a query and return the object at `path`. Any error is a gap in `part`."""
        if self._failure:
            self.add_gap(part, self._failure)
            return None
        try:
            response = await self.client.query(template, variables)
        except FetchError as error:
            self._failure, self.reason = error.gap_cause, error.detail
            self.add_gap(part, error.gap_cause)
            return None
        for entry in response.errors:
            self._add_error_gap(response, entry, part)
        return dig_node(response.data, *path)


def _hidden_part(response: ApiResponse, path: tuple[str | int, ...]) -> str | None:
    """Name the small part that a refusal at `path` hides, or return None if it may hide more."""
    for depth, step in enumerate(path):
        if dig(response.data, *path[:depth], "__typename") in PROJECT_EVENTS:
            return "project"
        if step in _PART_OF_HIDDEN_FIELD:
            return _PART_OF_HIDDEN_FIELD[step]
    return None
