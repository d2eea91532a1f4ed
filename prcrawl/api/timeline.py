"""Reads a whole timeline, and adds the reviews that it omits and the review threads."""

from collections import defaultdict
from itertools import islice
from typing import Literal

from prcrawl.api import queries
from prcrawl.api.events import Row, read_row
from prcrawl.api.paging import Node, Pager, Parent
from prcrawl.api.schema_fallback import PROJECT_EVENTS
from prcrawl.event_ids import place_by_time
from prcrawl.items import Cause, Issue, Pull
from prcrawl.pages.document import embedded_damage
from prcrawl.pages.json_values import dig, dig_count, dig_list, dig_text

_THREAD = "PullRequestReviewThread"
_COMMIT_THREAD = "PullRequestCommitCommentThread"
# The events from which relations and backport requests are read.
_ESSENTIAL_EVENTS = (
    "CrossReferencedEvent", "ReferencedEvent", "LabeledEvent", "UnlabeledEvent", "MergedEvent",
    "ClosedEvent", "MilestonedEvent", "DemilestonedEvent",
)  # fmt: skip
# What an older server may not say of a comment or review.
_COMMENT_DETAILS = ("authorAssociation", "lastEditedAt", "reactionGroups")
_THREAD_DETAILS = ("line", "originalLine", "diffHunk", "originalCommit", "diffSide")
_SIDES: dict[str | None, Literal["left", "right"]] = {"LEFT": "left", "RIGHT": "right"}
_MAX_IDS = 100


async def read_issue_rows(pager: Pager, parent: Parent, item: Node, issue: Issue) -> list[Row]:
    nodes = await pager.read(queries.ISSUE_TIMELINE, parent, item)
    rows = _rows(pager, nodes, issue)
    await _count_reactions(pager, rows)
    return rows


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
    listed = {row.node_id for row in rows}
    reviews = await pager.read(queries.REVIEWS, parent, item)
    omitted = [node for node in reviews if dig_text(node, "id") not in listed]
    rows = _with_reviews(rows, _rows(pager, omitted, pull, "PullRequestReview"))
    rows = _with_threads(rows, threads)
    await _count_reactions(pager, rows)
    return rows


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
    elif "body" in node and any(map(pager.client.schema.lacks_field, _COMMENT_DETAILS)):
        pager.add_gap("details", Cause.UNAVAILABLE)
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
    if rows and any(map(pager.client.schema.lacks_field, _THREAD_DETAILS)):
        pager.add_gap("details", Cause.UNAVAILABLE)
    for row in rows:
        event = row.event
        event.side = _SIDES.get(dig_text(thread, "diffSide"))
        event.thread, event.path = rows[0].event.anchor, path
        event.resolved, event.outdated = resolved, outdated
    return rows


def _with_reviews(rows: list[Row], omitted: list[Row]) -> list[Row]:
    """Insert by their times the reviews that the timeline omits, most of which hold one reply."""
    before: defaultdict[int, list[Row]] = defaultdict(list)
    events = [row.event for row in rows]
    for review in sorted(omitted, key=_time):
        review.is_omitted = True
        before[place_by_time(events, _time(review))].append(review)
    return _inserted(rows, before)


def _with_threads(rows: list[Row], threads: list[tuple[str | None, list[Row]]]) -> list[Row]:
    """Insert each thread after its review, or by its time if it has none."""
    reviews = {row.node_id: at for at, row in enumerate(rows) if row.event.kind == "reviewed"}
    before: defaultdict[int, list[Row]] = defaultdict(list)
    without_review = []
    for review_id, thread in threads:
        if review_id and review_id in reviews:
            before[reviews[review_id] + 1] += thread
        else:
            without_review.append(thread)
    events = [row.event for row in rows]
    for thread in sorted(without_review, key=lambda thread: _time(thread[0])):
        before[place_by_time(events, _time(thread[0]))] += thread
    return _inserted(rows, before)


def _time(row: Row) -> str:
    return row.event.at or ""


def _inserted(rows: list[Row], before: defaultdict[int, list[Row]]) -> list[Row]:
    placed = []
    for at, row in enumerate(rows):
        placed += [*before[at], row]
    return placed + before[len(rows)]


async def _count_reactions(pager: Pager, rows: list[Row]) -> None:
    """Count the reactions to the comments and reviews that have any.

    A count is a connection, and GitHub charges for a connection on every comment that a query
    could return: 100 points for a pull request's threads. So an item's query only asks whether
    there are reactions, which is free.
    """
    waiting = (row for row in rows if row.has_reactions and row.node_id)
    while batch := list(islice(waiting, _MAX_IDS)):
        data = await pager.fetch(
            "reactions", queries.REACTIONS, {"ids": [row.node_id for row in batch]}
        )
        counts = {
            dig_text(node, "id"): dig_count(node, "reactions", "totalCount")
            for node in dig_list(data, "nodes")
        }
        for row in batch:
            row.event.reactions = counts.get(row.node_id)
            if row.event.reactions is None and not pager.has_gap("reactions"):
                pager.add_gap("reactions", Cause.API)
