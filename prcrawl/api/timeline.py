"""Reads a whole timeline, with the reviews, threads and reactions that the API lists apart."""

from collections import defaultdict
from typing import Literal

from prcrawl.api import queries
from prcrawl.api.paging import Pager, Parent
from prcrawl.api.schema_fallback import PROJECT_EVENTS
from prcrawl.event_ids import place_by_time
from prcrawl.items import Cause, Issue, Pull
from prcrawl.pages.json_values import (
    Node,
    dig,
    dig_count,
    dig_flag,
    dig_list,
    dig_string,
    dig_text,
    texts_at,
)
from prcrawl.pages.timeline_nodes import NOTIFICATIONS, Row, read_row

_THREAD = "PullRequestReviewThread"
_NOT_ROWS = (*NOTIFICATIONS, "PullRequestRevisionMarker", _THREAD)
_COMMIT_THREAD = "PullRequestCommitCommentThread"
# The events from which relations and backport requests are read.
_ESSENTIAL_EVENTS = (
    "CrossReferencedEvent", "ReferencedEvent", "LabeledEvent", "UnlabeledEvent", "MergedEvent",
    "ClosedEvent", "MilestonedEvent", "DemilestonedEvent",
)  # fmt: skip
_SIDES: dict[str | None, Literal["left", "right"]] = {"LEFT": "left", "RIGHT": "right"}
_MAX_IDS = 100


async def read_timeline(pager: Pager, parent: Parent, record: Pull | Issue) -> list[Row]:
    connection = queries.PULL_TIMELINE if isinstance(record, Pull) else queries.ISSUE_TIMELINE
    nodes = []
    for node in await pager.read(connection, parent):
        if node.get("__typename") == _COMMIT_THREAD:
            nodes += await pager.read(queries.COMMIT_COMMENTS, Parent.of_node(_COMMIT_THREAD, node))
        else:
            nodes.append(node)
    rows = _rows(pager, nodes, record)
    if record.state == "merged":
        return _without_final_close(rows)
    return rows


async def with_reviews(pager: Pager, parent: Parent, pull: Pull, rows: list[Row]) -> list[Row]:
    """Insert the reviews that the timeline omits, most of which hold one reply, and the threads."""
    threads = []
    for node in await pager.read(queries.THREADS, parent):
        comments = await pager.read(queries.THREAD_COMMENTS, Parent.of_node(_THREAD, node))
        if thread := _rows(pager, comments, pull):
            _read_thread(pager, node, thread)
            threads.append(thread)
    listed = {dig_text(row.node, "id") for row in rows}
    reviews = await pager.read(queries.REVIEWS, parent)
    omitted = [node for node in reviews if dig_text(node, "id") not in listed]
    rows = _inserted(rows, [[row] for row in _rows(pager, omitted, pull)])
    return _inserted(rows, threads)


def _rows(pager: Pager, nodes: list[Node], record: Pull | Issue) -> list[Row]:
    """Read the nodes, without those that no page shows, such as an unsubmitted review."""
    rows = []
    for node in nodes:
        typename = dig_string(node, "__typename")
        if typename in _NOT_ROWS:
            continue
        if node.get("state") == "PENDING":
            continue
        rows.append(read_row(node, record))
        _add_row_gaps(pager, node, typename)
    return rows


def _add_row_gaps(pager: Pager, node: Node, typename: str) -> None:
    if not typename:
        pager.add_gap("row", Cause.API)
    elif typename.endswith("Event") and pager.schema.lacks_part_of(typename):
        if typename in PROJECT_EVENTS:
            pager.add_gap("project", Cause.FORBIDDEN)
        elif typename in _ESSENTIAL_EVENTS:
            pager.add_gap("row", Cause.UNAVAILABLE)
        else:
            pager.add_gap("details", Cause.UNAVAILABLE)
    elif "body" in node:
        pager.note_details("authorAssociation", "lastEditedAt", "reactionGroups")
    reviewer = node.get("requestedReviewer")
    if dig(reviewer, "__typename") == "Team" and not dig(reviewer, "combinedSlug"):
        pager.add_gap("reviewers", Cause.FORBIDDEN)
    pager.check_html("comment", node)


def _without_final_close(rows: list[Row]) -> list[Row]:
    """Drop the `closed` event that comes with a merge, since a page shows only the merge."""
    start = 0
    for index, row in enumerate(rows):
        if row.event.kind == "reopened":
            start = index
    return rows[:start] + [row for row in rows[start:] if row.event.kind != "closed"]


def _read_thread(pager: Pager, thread: Node, rows: list[Row]) -> None:
    """Give each of a thread's comments what is known of the whole thread."""
    path = dig_text(thread, "path")
    resolved, outdated = dig_flag(thread, "isResolved"), dig_flag(thread, "isOutdated")
    if None in (path, resolved, outdated):
        pager.add_missing("thread", is_unsupported=pager.schema.lacks_part_of(_THREAD))
    pager.note_details("line", "originalLine", "diffHunk", "originalCommit", "diffSide")
    for row in rows:
        event = row.event
        event.side = _SIDES.get(dig_text(thread, "diffSide"))
        event.thread, event.path = rows[0].event.anchor, path
        event.resolved, event.outdated = resolved, outdated


def _inserted(rows: list[Row], groups: list[list[Row]]) -> list[Row]:
    """Insert each group of rows after the review that began it, or else by its time."""
    places = {dig_text(row.node, "id"): index + 1 for index, row in enumerate(rows)}
    before: defaultdict[int, list[Row]] = defaultdict(list)
    unplaced = []
    for group in groups:
        review = dig_string(group[0].node, "pullRequestReview", "id")
        if review in places:
            before[places[review]] += group
        else:
            unplaced.append(group)
    events = [row.event for row in rows]
    for group in sorted(unplaced, key=_time):
        before[place_by_time(events, _time(group))] += group
    placed = before[0]
    for place, row in enumerate(rows, 1):
        placed += [row, *before[place]]
    return placed


def _time(group: list[Row]) -> str:
    return group[0].event.at or ""


async def count_reactions(pager: Pager, rows: list[Row]) -> None:
    """Count the reactions to the comments and reviews that have any.

    A count is a connection, and GitHub charges for a connection on every comment that a query
    could return: 100 points for a pull request's threads. So an item's query only asks whether
    there are reactions, which is free.
    """
    waiting = {}
    for row in rows:
        groups = row.node.get("reactionGroups")
        # There is a group for every emoji, which has a time only if someone has used it.
        if texts_at(groups, "createdAt"):
            waiting[dig_string(row.node, "id")] = row.event
        elif isinstance(groups, list):
            row.event.reactions = 0
    ids = list(waiting)
    for start in range(0, len(ids), _MAX_IDS):
        variables = {"ids": ids[start : start + _MAX_IDS]}
        data = await pager.fetch("reactions", queries.REACTIONS, variables)
        for node in dig_list(data, "nodes"):
            if event := waiting.get(dig_string(node, "id")):
                event.reactions = dig_count(node, "reactions", "totalCount")
    pager.require("reactions", *(event.reactions for event in waiting.values()))
