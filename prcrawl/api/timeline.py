"""A whole timeline, with the review threads in their places."""

from collections import defaultdict

from prcrawl.api import queries
from prcrawl.api.events import Row, read_row
from prcrawl.api.paging import Holder, Node, Pager
from prcrawl.api.talk import Talk
from prcrawl.items import Issue, Pull
from prcrawl.pages.document import dig, dig_text, embedded_damage

_THREAD = "PullRequestReviewThread"
_COMMIT_THREAD = "PullRequestCommitCommentThread"


def read_issue_rows(pager: Pager, holder: Holder, item: Node, issue: Issue) -> Talk[list[Row]]:
    nodes = yield from pager.read(queries.ISSUE_TIMELINE, holder, item)
    return _rows(pager, nodes, issue)


def read_pull_rows(pager: Pager, holder: Holder, item: Node, pull: Pull) -> Talk[list[Row]]:
    nodes = yield from pager.read(queries.PULL_TIMELINE, holder, item)
    rows = []
    for node in nodes:
        if node.get("__typename") == _COMMIT_THREAD:
            thread = Holder.of_node(_COMMIT_THREAD, node)
            comments = yield from pager.read(queries.COMMIT_COMMENTS, thread, None)
            rows += _rows(pager, comments, pull, "CommitComment")
        elif node.get("__typename") != _THREAD:
            rows += _rows(pager, [node], pull)
    if pull.state == "merged":
        rows = _without_final_close(rows)
    threads = []
    for node in (yield from pager.read(queries.THREADS, holder, item)):
        thread = Holder.of_node(_THREAD, node)
        comments = yield from pager.read(queries.THREAD_COMMENTS, thread, node)
        if said := _thread_rows(pager, node, comments, pull):
            threads.append((dig_text(comments, 0, "pullRequestReview", "id"), said))
    return _with_threads(rows, threads)


def _rows(pager: Pager, nodes: list[Node], record: Pull | Issue, typename: str = "") -> list[Row]:
    rows = []
    for node in nodes:
        if row := read_row(node, record, typename):
            rows.append(row)
            stated = typename or dig_text(node, "__typename")
            if not stated:
                pager.note("row", "api")
            elif stated.endswith("Event") and pager.asker.dialect.lacks_part_of(stated):
                pager.note("row", "unavailable")
            if damage := embedded_damage([("timeline", dig_text(node, "bodyHTML") or "")]):
                pager.note("comment", damage)
    return rows


def _without_final_close(rows: list[Row]) -> list[Row]:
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
        is_lacked = pager.asker.dialect.lacks_part_of(_THREAD)
        pager.note("thread", "unavailable" if is_lacked else "api")
    for row in rows:
        event = row.event
        event.thread, event.path = rows[0].event.anchor, path
        event.resolved, event.outdated = resolved, outdated
    return rows


def _with_threads(rows: list[Row], threads: list[tuple[str | None, list[Row]]]) -> list[Row]:
    """Each follows its review, or goes by its time where the timeline lacks that review."""
    reviews = {row.node_id: at for at, row in enumerate(rows) if row.event.kind == "reviewed"}
    before: defaultdict[int, list[Row]] = defaultdict(list)
    alone = []
    for review_id, thread in threads:
        if review_id and review_id in reviews:
            before[reviews[review_id] + 1] += thread
        else:
            alone.append(thread)
    for thread in sorted(alone, key=lambda thread: thread[0].time or ""):
        begun = thread[0].time or ""
        later = (at for at, row in enumerate(rows) if (row.time or "") > begun)
        before[next(later, len(rows))] += thread
    placed = []
    for at, row in enumerate(rows):
        placed += [*before[at], row]
    return placed + before[len(rows)]
