"""Reads connections to their end, and notes each way in which one falls short."""

from dataclasses import dataclass
from typing import Any, Self

from prcrawl.api.client import Answer, Asker, repository_variables
from prcrawl.api.queries import Connection, in_repository, lookup
from prcrawl.api.talk import Talk
from prcrawl.errors import FetchError
from prcrawl.items import Gap
from prcrawl.pages.document import dig, dig_count, dig_list, dig_text
from prcrawl.urls import Ref

Node = dict[str, Any]

TYPENAMES = {"pull": "PullRequest", "issue": "Issue", "commit": "Commit"}
_LARGEST_INT = 2**31 - 1
_FIELDS = "FIELDS"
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
    "changedFilesIfAvailable": "files",
}


def key_of(ref: Ref, suffix: str = "") -> dict[str, Any]:
    if ref.sha:
        return {f"sha{suffix}": ref.sha}
    # A larger number would fail its whole batch. Like 0, it is that of no item.
    return {f"number{suffix}": ref.number if ref.number <= _LARGEST_INT else 0}


@dataclass(frozen=True)
class Holder:
    """How to ask again for the object that has a connection."""

    source: str
    variables: dict[str, Any]
    path: tuple[str, ...]

    @classmethod
    def of_item(cls, ref: Ref) -> Self:
        typename = TYPENAMES[ref.kind]
        source = in_repository(f"item: {lookup(typename)} {{ ... on {typename} {{ {_FIELDS} }} }}")
        return cls(source, repository_variables(ref.repo) | key_of(ref), ("repository", "item"))

    @classmethod
    def of_repository(cls, ref: Ref) -> Self:
        variables = repository_variables(ref.repo) | key_of(ref)
        return cls(in_repository(_FIELDS), variables, ("repository",))

    @classmethod
    def of_node(cls, typename: str, node: Node) -> Self:
        source = f"query {{ node(id: $id) {{ ... on {typename} {{ {_FIELDS} }} }} }}"
        return cls(source, {"id": dig_text(node, "id") or ""}, ("node",))

    def asking_for(self, connection: Connection) -> str:
        return self.source.replace(_FIELDS, connection.page("after: $after"))


class Pager:
    """Gathers the gaps of the item at `url`."""

    def __init__(self, asker: Asker, url: str) -> None:
        self.asker = asker
        self.url = url
        self.gaps: list[Gap] = []
        # After a query has failed for good, the next ones would only wait as long.
        self._failure: str | None = None

    def note(self, part: str, cause: str) -> None:
        if (gap := Gap(part, cause, self.url)) not in self.gaps:
            self.gaps.append(gap)

    def has_gap(self, *parts: str) -> bool:
        return any(gap.part in parts for gap in self.gaps)

    def note_problems(self, answer: Answer, *path: str) -> None:
        for problem in answer.about(*path):
            field = problem.path[len(path)] if len(problem.path) > len(path) else ""
            self.note(_PART_OF_FIELD.get(field, "header"), problem.gap_cause)

    def read(self, connection: Connection, holder: Holder, first: Node | None) -> Talk[list[Node]]:
        """All its nodes. `first` is the holder with the first page, if that has been read."""
        nodes: list[Node] = []
        cursors: set[str] = set()
        ids: set[str] = set()
        count, part = 0, connection.part
        if first is None:
            first = yield from self._ask(connection, holder, None)
        while first is not None:
            page = first.get(connection.name)
            if not isinstance(dig(page, "nodes"), list):
                is_lacked = any(name == connection.name for _, name in self.asker.dialect.lacks)
                self._note_unexplained(part, "unavailable" if is_lacked else "api")
                break
            for node in dig_list(page, "nodes"):
                if (node_id := dig_text(node, "id")) in ids:
                    continue
                count += 1
                if isinstance(node, dict):
                    nodes.append(node)
                    ids.update([node_id] if node_id else ())
                else:
                    self._note_unexplained(part, "api")
            if not dig(page, "pageInfo", "hasNextPage"):
                if count != dig_count(page, "totalCount"):
                    self.note(part, "count")
                break
            cursor = dig_text(page, "pageInfo", "endCursor")
            if cursor is None or cursor in cursors:
                self.note(part, "loop" if cursor else "api")
                break
            cursors.add(cursor)
            first = yield from self._ask(connection, holder, cursor)
        return nodes

    def _note_unexplained(self, part: str, cause: str) -> None:
        # An error in a thread's comments is noted under the threads, with which they came.
        if not self.has_gap(part, "conversations" if part == "thread" else part):
            self.note(part, cause)

    def _ask(self, connection: Connection, holder: Holder, cursor: str | None) -> Talk[Node | None]:
        if self._failure:
            self.note(connection.part, self._failure)
            return None
        source = holder.asking_for(connection)
        try:
            answer = yield from self.asker.ask(source, {**holder.variables, "after": cursor})
        except FetchError as miss:
            self._failure = miss.gap_cause
            self.note(connection.part, miss.gap_cause)
            return None
        for problem in answer.problems:
            self.note(connection.part, problem.gap_cause)
        found = dig(answer.data, *holder.path)
        return found if isinstance(found, dict) else {}
