"""Reads a whole timeline, and puts the review threads where a page shows them."""

from collections import defaultdict

from prcrawl.api import queries
from prcrawl.api.events import Row, read_row
from prcrawl.api.paging import Node, Pager, Parent
from prcrawl.api.schema_fallback import PROJECT_EVENTS
from prcrawl.items import Cause, Issue, Pull
from prcrawl.pages.document import dig, dig_text, embedded_damage

_THREAD = "PullRequestReviewThread"
_COMMIT_THREAD = "PullRequestCommitCommentThread"
# The events from which relations and backport requests are read.
_ESSENTIAL_EVENTS = (
    "CrossReferencedEvent", "ReferencedEvent", "LabeledEvent", "UnlabeledEvent", "MergedEvent",
    "ClosedEvent", "MilestonedEvent", "DemilestonedEvent",
)  # fmt: skip


async def read_issue_rows(pager: Pager, parent: Parent, item: Node, issue: Issue) -> list[Row]:
    nodes = await pager.read(queries.ISSUE_TIMELINE, parent, item)
    return _rows(pager, nodes, issue)


async def read_pull_rows(pager: Pager, parent: Parent, item: Node, pull: Pull) -> list[Row]:
    nodes = await pager.read(queries.PULL_TIMELINE, parent, item)
    rows = []
    for node in nodes:
        if node.get("__typename") == _COMMIT_THREAD:
            thread = Parent.of_node(_COMMIT_THREAD, node)
            comments = await pager.read(queries.COMMIT_COMMENTS, thread, None)
            rows += _rows(pager, comments, pull, "CommitComment")
        elif node.get("__typename") != _THREAD:
            rows += _rows(pager, [node], pull)
    if pull.state == "merged":
        rows = _without_final_close(rows)
    threads = []
    for node in await pager.read(queries.THREADS, parent, item):
        thread = Parent.of_node(_THREAD, node)
        comments = await pager.read(queries.THREAD_COMMENTS, thread, node)
        if thread_rows := _thread_rows(pager, node, comments, pull):
            threads.append((dig_text(comments, 0, "pullRequestReview", "id"), thread_rows))
    return _with_threads(rows, threads)


def _rows(pager: Pager, nodes: list[Node], record: Pull | Issue, typename: str = "") -> list[Row]:
    rows = []
    for node in nodes:
        if row := read_row(node, record, typename):
            rows.append(row)
            _add_row_gaps(pager, node, typename or dig_text(node, "__typename"))
    return rows


def _add_row_gaps(pager: Pager, node: Node, typename: str | None) -> None:
    if not typename:
        pager.add_gap("row", Cause.API)
    elif typename.endswith("Event") and pager.client.schema.lacks_part_of(typename):
        if typename in PROJECT_EVENTS:
            pager.add_gap("project", Cause.FORBIDDEN)
        else:
            pager.add_gap("row" if typename in _ESSENTIAL_EVENTS else "details", Cause.UNAVAILABLE)
    reviewer = node.get("requestedReviewer")
    if dig(reviewer, "__typename") == "Team" and not dig(reviewer, "combinedSlug"):
        pager.add_gap("reviewers", Cause.FORBIDDEN)
    if damage := embedded_damage([("timeline", dig_text(node, "bodyHTML") or "")]):
        pager.add_gap("comment", damage)


def _without_final_close(rows: list[Row]) -> list[Row]:
    """Drop the `closed` event that comes with a merge, since a page shows only the merge."""
    reopened = max((at for at, row in enumerate(rows) if row.event.kind == "reopened"), default=-1)
    return [row for at, row in enumerate(rows) if row.event.kind != "closed" or at < reopened]


def _thread_rows(pager: Pager, thread: Node, comments: list[Node], pull: Pull) -> list[Row]:
    rows = _rows(pager, comments, pull, "PullRequestReviewComment")
    path = dig_text(thread, "path")
    resolved, outdated = (
        flag if isinstance(flag := dig(thread, key), bool) else None
        for key in ("isResolved", "isOutdated")
    )
    if rows and None in (path, resolved, outdated) and not pager.has_gap("conversations"):
        is_unsupported = pager.client.schema.lacks_part_of(_THREAD)
        pager.add_gap("thread", Cause.UNAVAILABLE if is_unsupported else Cause.API)
    for row in rows:
        event = row.event
        event.thread, event.path = rows[0].event.anchor, path
        event.resolved, event.outdated = resolved, outdated
    return rows


def _with_threads(rows: list[Row], threads: list[tuple[str | None, list[Row]]]) -> list[Row]:
    """Insert each thread after its review, or by its time if the timeline lacks that review."""
    reviews = {row.node_id: at for at, row in enumerate(rows) if row.event.kind == "reviewed"}
    before: defaultdict[int, list[Row]] = defaultdict(list)
    without_review = []
    for review_id, thread in threads:
        if review_id and review_id in reviews:
            before[reviews[review_id] + 1] += thread
        else:
            without_review.append(thread)
    for thread in sorted(without_review, key=lambda thread: thread[0].time or ""):
        begun = thread[0].time or ""
        later = (at for at, row in enumerate(rows) if (row.time or "") > begun)
        before[next(later, len(rows))] += thread
    placed = []
    for at, row in enumerate(rows):
        placed += [*before[at], row]
    return placed + before[len(rows)]
