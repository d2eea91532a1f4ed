"""Reads every page of a GraphQL connection, and records a gap if any of it is missing."""

from dataclasses import dataclass
from typing import Any, Self

from prcrawl.api.client import FAILED_NODE, ApiResponse, Client, ErrorEntry
from prcrawl.api.queries import (
    TYPENAMES,
    Connection,
    in_repository,
    key_variables,
    lookup,
    repository_variables,
)
from prcrawl.api.schema_fallback import PROJECT_EVENTS
from prcrawl.errors import FetchError
from prcrawl.items import Cause, Gap
from prcrawl.pages.json_values import dig, dig_count, dig_list, dig_text
from prcrawl.urls import Ref

Node = dict[str, Any]

_PLACEHOLDER = "CONNECTION"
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

    @classmethod
    def of_item(cls, ref: Ref) -> Self:
        typename = TYPENAMES[ref.kind]
        template = in_repository(
            f"item: {lookup(typename)} {{ ... on {typename} {{ {_PLACEHOLDER} }} }}"
        )
        return cls(
            template, repository_variables(ref.repo) | key_variables(ref), ("repository", "item")
        )

    @classmethod
    def of_repository(cls, ref: Ref) -> Self:
        variables = repository_variables(ref.repo) | key_variables(ref)
        return cls(in_repository(_PLACEHOLDER), variables, ("repository",))

    @classmethod
    def of_node(cls, typename: str, node: Node) -> Self:
        template = f"query {{ node(id: $id) {{ ... on {typename} {{ {_PLACEHOLDER} }} }} }}"
        return cls(template, {"id": dig_text(node, "id") or ""}, ("node",))

    def query_of(self, fields: str) -> str:
        return self.template.replace(_PLACEHOLDER, fields)

    def query_for(self, connection: Connection) -> str:
        return self.query_of(connection.page("after: $after"))


class Pager:
    """Reads the connections of the item at `url`, and collects that item's gaps."""

    def __init__(self, client: Client, url: str, unfetched: tuple[Connection, ...] = ()) -> None:
        self.client = client
        # The connections whose first page did not come with the item.
        self._unfetched = unfetched
        self.url = url
        self.gaps: list[Gap] = []
        # Once a query has failed all its retries, no more are sent, as each would take as long.
        self._failure: Cause | None = None

    @property
    def reads_in_parts(self) -> bool:
        return bool(self._unfetched)

    def add_gap(self, part: str, cause: Cause) -> None:
        if (gap := Gap(part, cause, self.url)) not in self.gaps:
            self.gaps.append(gap)

    def has_gap(self, *parts: str) -> bool:
        return any(gap.part in parts for gap in self.gaps)

    def add_error_gaps(self, response: ApiResponse, *path: str) -> None:
        for error in response.errors_at(*path):
            field = error.path[len(path)] if len(error.path) > len(path) else ""
            self._add_error_gap(response, error, _PART_OF_FIELD.get(field, "header"))

    def _add_error_gap(self, response: ApiResponse, error: ErrorEntry, part: str) -> None:
        if error.gap_cause == Cause.FORBIDDEN:
            part = _hidden_part(response, error.path) or part
        self.add_gap(part, error.gap_cause)

    async def read(
        self, connection: Connection, parent: Parent, parent_node: Node | None
    ) -> list[Node]:
        """Return all the connection's nodes.

        `parent_node` holds the first page, or is None if that page is yet to be fetched.
        """
        nodes: list[Node] = []
        cursors: set[str] = set()
        ids: set[str] = set()
        count, part = 0, connection.part
        if parent_node is None or connection in self._unfetched:
            parent_node = await self._next_page(connection, parent, None)
        while parent_node is not None:
            page = parent_node.get(connection.name)
            if not isinstance(dig(page, "nodes"), list):
                # GitHub may give a null in place of a list that is too long for it.
                is_withheld = connection.cap and parent_node.get(connection.name, "") is None
                is_unsupported = is_withheld or self.client.schema.lacks_field(connection.name)
                self._add_gap_unless_explained(
                    part, Cause.UNAVAILABLE if is_unsupported else Cause.API
                )
                break
            for node in dig_list(page, "nodes"):
                if (node_id := dig_text(node, "id")) in ids:
                    continue
                # An error has explained a failed node. Any other null leaves the count short.
                count += isinstance(node, dict) or node is FAILED_NODE
                if isinstance(node, dict):
                    nodes.append(node)
                    ids.update([node_id] if node_id else ())
            if not dig(page, "pageInfo", "hasNextPage"):
                if count != dig_count(page, "totalCount"):
                    self.add_gap(
                        part, Cause.UNAVAILABLE if count == connection.cap else Cause.COUNT
                    )
                break
            cursor = dig_text(page, "pageInfo", "endCursor")
            if cursor is None or cursor in cursors:
                self.add_gap(part, Cause.LOOP if cursor else Cause.API)
                break
            cursors.add(cursor)
            parent_node = await self._next_page(connection, parent, cursor)
        return nodes

    def _add_gap_unless_explained(self, part: str, cause: Cause) -> None:
        # A thread's first comments come with the list of threads, so their errors are under that.
        if not self.has_gap(part, "conversations" if part == "thread" else part):
            self.add_gap(part, cause)

    async def _next_page(
        self, connection: Connection, parent: Parent, cursor: str | None
    ) -> Node | None:
        variables = {**parent.variables, "after": cursor}
        template = parent.query_for(connection)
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
            self._failure = error.gap_cause
            self.add_gap(part, error.gap_cause)
            return None
        for entry in response.errors:
            self._add_error_gap(response, entry, part)
        found = dig(response.data, *path)
        return found if isinstance(found, dict) else {}


def _hidden_part(response: ApiResponse, path: tuple[str | int, ...]) -> str | None:
    """Name the small part that a refusal at `path` hides, or return None if it may hide more."""
    for depth, step in enumerate(path):
        if dig(response.data, *path[:depth], "__typename") in PROJECT_EVENTS:
            return "project"
        if step in _PART_OF_HIDDEN_FIELD:
            return _PART_OF_HIDDEN_FIELD[step]
    return None
