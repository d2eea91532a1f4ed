"""Reads a whole timeline into the events and links that its rows on a page give."""

import re
from base64 import urlsafe_b64decode
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec

from prcrawl.api import queries
from prcrawl.api.paging import Node, Pager, Parent
from prcrawl.api.schema_fallback import PROJECT_EVENTS
from prcrawl.event_ids import place_by_time
from prcrawl.items import Cause, Event, Issue, Link, Pull, Zone
from prcrawl.pages.document import tidy, utc
from prcrawl.pages.header_fields import normalize_newlines
from prcrawl.pages.json_values import account_id, dig, dig_count, dig_list, dig_text, login_at
from prcrawl.pages.links import written_links
from prcrawl.urls import Ref, origin_of, ref_of

_NOT_ON_PAGES = (
    "SubscribedEvent",
    "UnsubscribedEvent",
    "MentionedEvent",
    "PullRequestRevisionMarker",
)
_IRREGULAR_KINDS = {
    "IssueComment": "commented",
    "CommitComment": "commit_commented",
    "PullRequestReviewComment": "review_commented",
    "PullRequestReview": "reviewed",
    "PullRequestCommit": "committed",
    "RenamedTitleEvent": "renamed",
    "AutoRebaseEnabledEvent": "auto_merge_enabled",
    "AutoSquashEnabledEvent": "auto_merge_enabled",
}
_WORD_START = re.compile(r"(?<!^)(?=[A-Z])")
_OLD_NODE_ID = re.compile(rb"\d+:\w*?Event(\d+)")
# Where events of each type keep the issue, pull request or commit that they refer to.
_TARGET_KEYS = (
    "subject", "source", "closer", "canonical", "duplicate", "subIssue", "parent",
    "blockingIssue", "blockedIssue",
)  # fmt: skip
_BEFORE_AND_AFTER = {
    "renamed": ("previousTitle", "currentTitle"),
    "base_ref_changed": ("previousRefName", "currentRefName"),
    "automatic_base_change_succeeded": ("oldBase", "newBase"),
}


@dataclass(slots=True)
class Row:
    """An event, with its links and what is needed to place review threads around it."""

    event: Event
    links: list[Link] = field(default_factory=list)
    node_id: str | None = None
    # The commit that it refers to, if any.
    sha: str = ""
    # Whether it has reactions, which are yet to be counted.
    has_reactions: bool = False
    # Whether it is a review that the timeline omits.
    is_omitted: bool = False


def links_in(node: Any, zone: Zone) -> list[Link]:
    """Return the links in the rendered text of a comment, a description or a commit message."""
    links = []
    for key in ("bodyHTML", "messageHeadlineHTML", "messageBodyHTML"):
        links += written_links(dig_text(node, key), zone)
    return links


def read_row(node: Node, record: Pull | Issue, typename: str = "") -> Row | None:
    """Read a node. One that no page shows, such as an unsubmitted review, gives None."""
    typename = typename or dig_text(node, "__typename") or ""
    if typename in _NOT_ON_PAGES:
        return None
    if node.get("state") == "PENDING":
        return None
    if typename == "PullRequestCommit":
        return _own_commit(node.get("ownCommit", node.get("commit")), record)
    at = utc(_first_text(node, "submittedAt", "createdAt"))
    kind = _kind_of(typename, has_time=bool(at))
    actor_key = "author" if "author" in node else "actor"
    event = Event(
        kind=kind,
        actor=login_at(node, actor_key),
        actor_id=account_id(node.get(actor_key)),
        at=at,
        anchor=_anchor(node, kind, record),
        label=dig_text(node, "label", "name"),
        milestone=dig_text(node, "milestoneTitle"),
        subject=_subject(node),
        text=dig_text(node, "dismissalMessage"),
        body=dig_text(node, "body"),
    )
    if kind == "unknown":
        event.text = dig_text(node, "__typename")
    if keys := _BEFORE_AND_AFTER.get(kind):
        event.before, event.after = (dig_text(node, key) for key in keys)
    if isinstance(record, Pull):
        _read_as_on_pull(event, node, record)
    if event.body:
        event.body_format = "markdown"
    row = Row(event, links_in(node, "timeline"), dig_text(node, "id"))
    _read_comment(row, node)
    _read_target(row, node, record)
    return row


def _kind_of(typename: str, *, has_time: bool) -> str:
    if typename in _IRREGULAR_KINDS:
        return _IRREGULAR_KINDS[typename]
    if typename in queries.EVENT_TYPES or has_time:
        return _WORD_START.sub("_", typename.removesuffix("Event")).lower() or "unknown"
    return "unknown"


def _first_text(node: Any, *keys: str) -> str | None:
    """Return the text under the first of these keys that has one."""
    for key in keys:
        if text := dig_text(node, key):
            return text
    return None


def _lower_case(node: Any, *keys: str) -> str | None:
    text = _first_text(node, *keys)
    return text.lower() if text else None


def _read_comment(row: Row, node: Node) -> None:
    """Read what only comments and reviews have. A field that the node lacks stays null."""
    event = row.event
    event.association = _lower_case(node, "authorAssociation")
    if "lastEditedAt" in node:
        event.edited = node["lastEditedAt"] is not None
    if isinstance(groups := node.get("reactionGroups"), list):
        # There is a group for every emoji, which has a time only if someone has used it.
        row.has_reactions = any(dig(group, "createdAt") for group in groups)
        if not row.has_reactions:
            event.reactions = 0
    event.commit = dig_text(node, "reviewedCommit", "oid")
    if event.kind == "reviewed":
        event.state, event.review = _lower_case(node, "state"), event.anchor
    elif event.kind == "review_commented":
        event.review = _fragment(node.get("pullRequestReview"))
        event.line = dig_count(node, "line") or dig_count(node, "originalLine")
        event.diff_hunk = normalize_newlines(dig_text(node, "diffHunk"))


def _fragment(node: Any) -> str | None:
    if url := dig_text(node, "url"):
        return url.partition("#")[2] or None
    return None


def _own_commit(commit: Any, record: Pull | Issue) -> Row:
    event = Event(
        kind="committed",
        actor=dig_text(commit, "author", "user", "login"),
        actor_id=account_id(dig(commit, "author", "user")),
        at=utc(dig(commit, "committedDate")),
        body=normalize_newlines(dig_text(commit, "message")),
    )
    row = Row(event, links_in(commit, "timeline"))
    if sha := dig_text(commit, "oid"):
        _set_target(row, Ref("commit", record.repo, sha=sha), record)
    return row


def _subject(node: Node) -> str | None:
    """Return whom the event is about. A null reviewer is not `ghost`: it may be a hidden team."""
    if node.get("requestedReviewer"):
        team = dig_text(node, "requestedReviewer", "combinedSlug")
        return team or login_at(node, "requestedReviewer")
    return login_at(node, "assignee") or login_at(node.get("review"), "author")


def _read_as_on_pull(event: Event, node: Node, pull: Pull) -> None:
    """Read what only a pull request's page shows. It also tidies text, unlike an issue's."""
    event.body = normalize_newlines(event.body)
    if event.kind == "renamed":
        event.before, event.after = (title and tidy(title) for title in (event.before, event.after))
    elif event.kind.startswith("head_ref_"):
        event.ref = dig_text(node, "headRefName") or pull.head_ref
    elif event.kind in ("merged", "base_ref_deleted", "base_ref_force_pushed"):
        event.ref = _first_text(node, "mergeRefName", "baseRefName") or pull.base_ref
    if event.kind.endswith("_force_pushed"):
        event.before = dig_text(node, "beforeCommit", "oid")
        event.after = dig_text(node, "afterCommit", "oid")
        event.times = 1


def _read_target(row: Row, node: Node, record: Pull | Issue) -> None:
    event = row.event
    named, ref = _find_target(node, record)
    if ref is None:
        return
    # That commit's message was written elsewhere, and the site only quotes it.
    row.links += (replace(link, role="site") for link in links_in(named, "timeline"))
    if isinstance(record, Issue):
        if message := dig_text(named, "message"):
            event.body, event.body_format = message, "text"
    elif event.kind == "referenced":
        event.body = normalize_newlines(dig_text(named, "message"))
    if isinstance(record, Issue) or event.kind == "cross_referenced":
        if title := dig_text(named, "title"):
            event.title = tidy(title) or None
        event.state = _lower_case(named, "pullState", "issueState")
    _set_target(row, ref, record)


def _find_target(node: Node, record: Pull | Issue) -> tuple[Any, Ref | None]:
    if sha := dig_text(node, "commit", "oid"):
        repo = dig_text(node, "commitRepository", "nameWithOwner") or record.repo
        return node["commit"], Ref("commit", repo, sha=sha)
    for key in filter(node.get, _TARGET_KEYS):
        url = dig_text(node, key, "url")
        ref = ref_of(url, record.url) if url else None
        if ref is None:
            continue
        # A connection or a duplicate names both items. The target is the one that is not this.
        if ref.id != record.id or node.keys().isdisjoint(("subject", "duplicate")):
            return node[key], ref
    return None, None


def _set_target(row: Row, ref: Ref, record: Pull | Issue) -> None:
    if ref.kind == "discussion":
        return
    row.event.target, row.event.target_kind = ref.id, ref.kind
    row.sha = ref.sha.lower()
    text = ref.sha[:7] or row.event.title or ref.id
    url = origin_of(record.url) + ref.path
    row.links.append(Link(url=url, text=text, zone="timeline", role="site"))


def _anchor(node: Node, kind: str, record: Pull | Issue) -> str | None:
    """Return the URL fragment that a page gives to the node's row."""
    # Only on a pull request's page is a reference's row named after its source.
    if isinstance(record, Pull):
        if kind == "cross_referenced":
            return _source_anchor(node.get("source")) or _fragment(node)
        if kind == "referenced" and (sha := dig_text(node, "commit", "oid")):
            return f"ref-commit-{sha[:7]}"
    if kind == "cross_referenced":
        return None
    if fragment := _fragment(node):
        return fragment
    if "actor" in node and (number := _event_number(node)):
        return f"event-{number}"
    return None


def _source_anchor(source: Any) -> str | None:
    number = dig_text(source, "fullDatabaseId") or dig_count(source, "databaseId")
    if not number:
        return None
    if dig(source, "__typename") == "PullRequest":
        return f"ref-pullrequest-{number}"
    return f"ref-issue-{number}"


def _event_number(node: Node) -> int | None:
    """Decode an event's number from its node id, the only place where most events have it.

    GitHub documents neither the old form of id nor the new one, so any other gives None.
    """
    if number := dig_count(node, "databaseId"):
        return number
    node_id = dig_text(node, "id") or ""
    prefix, _, packed = node_id.partition("_")
    with suppress(ValueError, msgspec.DecodeError):
        if packed and prefix.isupper():
            return dig_count(msgspec.msgpack.decode(urlsafe_b64decode(packed + "==")), -1)
        if match := _OLD_NODE_ID.fullmatch(urlsafe_b64decode(node_id + "==")):
            return int(match[1])
    return None


_THREAD = "PullRequestReviewThread"
_COMMIT_THREAD = "PullRequestCommitCommentThread"
# The events from which relations and backport requests are read.
_ESSENTIAL_EVENTS = (
    "CrossReferencedEvent", "ReferencedEvent", "LabeledEvent", "UnlabeledEvent", "MergedEvent",
    "ClosedEvent", "MilestonedEvent", "DemilestonedEvent",
)  # fmt: skip
_SIDES: dict[str | None, Literal["left", "right"]] = {"LEFT": "left", "RIGHT": "right"}
_MAX_IDS = 100


async def read_issue_rows(pager: Pager, parent: Parent, issue: Issue) -> list[Row]:
    nodes = await pager.read(queries.ISSUE_TIMELINE, parent)
    rows = _rows(pager, nodes, issue)
    await _count_reactions(pager, rows)
    return rows


async def read_pull_rows(pager: Pager, parent: Parent, pull: Pull) -> list[Row]:
    nodes = await pager.read(queries.PULL_TIMELINE, parent)
    rows = []
    for node in nodes:
        if node.get("__typename") == _COMMIT_THREAD:
            thread = Parent.of_node(_COMMIT_THREAD, node)
            comments = await pager.read(queries.COMMIT_COMMENTS, thread)
            rows += _rows(pager, comments, pull, "CommitComment")
        elif node.get("__typename") != _THREAD:
            rows += _rows(pager, [node], pull)
    if pull.state == "merged":
        rows = _without_final_close(rows)
    threads = []
    for node in await pager.read(queries.THREADS, parent):
        thread = Parent.of_node(_THREAD, node)
        comments = await pager.read(queries.THREAD_COMMENTS, thread)
        if thread_rows := _rows(pager, comments, pull, "PullRequestReviewComment"):
            _read_thread(pager, node, thread_rows)
            threads.append((dig_text(comments, 0, "pullRequestReview", "id"), thread_rows))
    listed = {row.node_id for row in rows}
    reviews = await pager.read(queries.REVIEWS, parent)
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
    schema = pager.client.schema
    if not typename:
        pager.add_gap("row", Cause.API)
    elif typename.endswith("Event") and schema.lacks_part_of(typename):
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
    resolved, outdated = _flag(thread, "isResolved"), _flag(thread, "isOutdated")
    if None in (path, resolved, outdated):
        pager.add_missing("thread", is_unsupported=pager.client.schema.lacks_part_of(_THREAD))
    pager.note_details("line", "originalLine", "diffHunk", "originalCommit", "diffSide")
    for row in rows:
        event = row.event
        event.side = _SIDES.get(dig_text(thread, "diffSide"))
        event.thread, event.path = rows[0].event.anchor, path
        event.resolved, event.outdated = resolved, outdated


def _flag(node: Node, key: str) -> bool | None:
    value = node.get(key)
    return value if isinstance(value, bool) else None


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
    reviews = {row.node_id: index for index, row in enumerate(rows) if row.event.kind == "reviewed"}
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
    for index, row in enumerate(rows):
        placed += [*before[index], row]
    return placed + before[len(rows)]


async def _count_reactions(pager: Pager, rows: list[Row]) -> None:
    """Count the reactions to the comments and reviews that have any.

    A count is a connection, and GitHub charges for a connection on every comment that a query
    could return: 100 points for a pull request's threads. So an item's query only asks whether
    there are reactions, which is free.
    """
    waiting = [row for row in rows if row.has_reactions and row.node_id]
    ids = [row.node_id for row in waiting]
    counts = {}
    for start in range(0, len(ids), _MAX_IDS):
        variables = {"ids": ids[start : start + _MAX_IDS]}
        data = await pager.fetch("reactions", queries.REACTIONS, variables)
        for node in dig_list(data, "nodes"):
            counts[dig_text(node, "id")] = dig_count(node, "reactions", "totalCount")
    for row in waiting:
        row.event.reactions = counts.get(row.node_id)
        if row.event.reactions is None:
            pager.add_missing("reactions")
