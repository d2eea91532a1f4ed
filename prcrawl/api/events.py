"""One timeline node or comment, as the event and the links that its row on a page gives."""

import re
from dataclasses import dataclass, field
from typing import Any

from prcrawl.api.anchors import anchor_of
from prcrawl.items import Event, Issue, Link, Pull, Zone
from prcrawl.pages.document import dig, dig_text, parse, read_links, tidy, utc
from prcrawl.pages.header_fields import normalize_newlines
from prcrawl.pages.issue_timeline import login_at
from prcrawl.urls import Ref, origin_of, ref_of

_UNSHOWN = ("SubscribedEvent", "UnsubscribedEvent", "MentionedEvent", "PullRequestRevisionMarker")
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
_TARGET_KEYS = (
    "subject", "source", "closer", "canonical", "subIssue", "parent", "blockingIssue",
    "blockedIssue",
)  # fmt: skip
_BEFORE_AND_AFTER = {
    "renamed": ("previousTitle", "currentTitle"),
    "base_ref_changed": ("previousRefName", "currentRefName"),
    "automatic_base_change_succeeded": ("oldBase", "newBase"),
}


@dataclass(slots=True)
class Row:
    event: Event
    links: list[Link] = field(default_factory=list)
    # Where it sorts. A commit has a time here, though its event has none.
    time: str | None = None
    node_id: str | None = None


def links_in(node: Any, zone: Zone) -> list[Link]:
    markup = (dig_text(node, key) for key in ("bodyHTML", "messageHeadlineHTML", "messageBodyHTML"))
    return [
        link
        for html in markup
        if html and "href" in html
        for link in read_links(parse(html), {}, zone)
    ]


def read_row(node: dict[str, Any], record: Pull | Issue, typename: str = "") -> Row | None:
    """None for what no page shows, such as a review that the token's owner has not submitted."""
    typename = typename or dig_text(node, "__typename") or ""
    if typename in _UNSHOWN or node.get("state") == "PENDING":
        return None
    if typename == "PullRequestCommit":
        return _own_commit(node.get("ownCommit") or node.get("commit"), record)
    at = utc(node.get("submittedAt")) or utc(node.get("createdAt"))
    regular = _WORD_START.sub("_", typename.removesuffix("Event")).lower()
    kind = _IRREGULAR_KINDS.get(typename) or (regular if at and regular else "unknown")
    event = Event(
        kind=kind,
        actor=login_at(node, "author" if "author" in node else "actor"),
        at=at,
        anchor=anchor_of(node, kind, on_pull=isinstance(record, Pull)),
        label=dig_text(node, "label", "name"),
        milestone=dig_text(node, "milestoneTitle"),
        subject=_subject(node),
        text=(typename or None) if kind == "unknown" else dig_text(node, "dismissalMessage"),
    )
    # An issue's page holds its texts as JSON, and so exactly as they were written.
    body = dig_text(node, "body")
    event.body = normalize_newlines(body) if isinstance(record, Pull) else body
    event.body_format = "markdown" if event.body else None
    if kind == "reviewed":
        event.state = (dig_text(node, "state") or "").lower() or None
    _read_change(event, node, record)
    row = Row(event, links_in(node, "timeline"), at, dig_text(node, "id"))
    _read_target(row, node, record)
    return row


def _own_commit(commit: Any, record: Pull | Issue) -> Row:
    event = Event(
        kind="committed",
        actor=dig_text(commit, "author", "user", "login"),
        body=normalize_newlines(dig_text(commit, "message")),
    )
    row = Row(event, links_in(commit, "timeline"), utc(dig(commit, "committedDate")))
    if sha := dig_text(commit, "oid"):
        _point(row, Ref("commit", record.repo, sha=sha), record)
    return row


def _subject(node: dict[str, Any]) -> str | None:
    """A null reviewer may be a hidden team as well as a deleted account."""
    if node.get("requestedReviewer"):
        team = dig_text(node, "requestedReviewer", "combinedSlug")
        return team or login_at(node, "requestedReviewer")
    return login_at(node, "assignee") or login_at(node.get("review"), "author")


def _read_change(event: Event, node: dict[str, Any], record: Pull | Issue) -> None:
    if keys := _BEFORE_AND_AFTER.get(event.kind):
        event.before, event.after = (dig_text(node, key) for key in keys)
    if not isinstance(record, Pull):
        return
    if event.kind == "renamed":
        event.before, event.after = (title and tidy(title) for title in (event.before, event.after))
    elif event.kind.startswith("head_ref_"):
        event.ref = dig_text(node, "headRefName") or record.head_ref
    elif event.kind in ("merged", "base_ref_deleted", "base_ref_force_pushed"):
        named = dig_text(node, "mergeRefName") or dig_text(node, "baseRefName")
        event.ref = named or record.base_ref
    if event.kind.endswith("_force_pushed"):
        event.before = dig_text(node, "beforeCommit", "oid")
        event.after = dig_text(node, "afterCommit", "oid")
        event.times = 1


def _read_target(row: Row, node: dict[str, Any], record: Pull | Issue) -> None:
    event = row.event
    named, ref = _named(node, record)
    if ref is None:
        return
    row.links += links_in(named, "timeline")
    if isinstance(record, Issue):
        event.title = tidy(dig_text(named, "title") or "") or None
        event.body = dig_text(named, "message")
        event.body_format = "text" if event.body else None
    elif event.kind == "referenced":
        event.body = normalize_newlines(dig_text(named, "message"))
    if isinstance(record, Issue) or event.kind == "cross_referenced":
        event.title = tidy(dig_text(named, "title") or "") or None
        state = dig_text(named, "pullState") or dig_text(named, "issueState")
        event.state = state.lower() if state else None
    _point(row, ref, record)


def _named(node: dict[str, Any], record: Pull | Issue) -> tuple[Any, Ref | None]:
    if sha := dig_text(node, "commit", "oid"):
        repo = dig_text(node, "commitRepository", "nameWithOwner") or record.repo
        return node["commit"], Ref("commit", repo, sha=sha)
    for key in _TARGET_KEYS:
        ref = ref_of(dig_text(node, key, "url") or "/", record.url)
        # A connection names both of its ends.
        if ref and (ref.id != record.id or "subject" not in node):
            return node[key], ref
    return None, None


def _point(row: Row, ref: Ref, record: Pull | Issue) -> None:
    if ref.kind == "discussion":
        return
    row.event.target, row.event.target_kind = ref.id, ref.kind
    text = ref.sha[:7] or row.event.title or ref.id
    row.links.append(Link(url=origin_of(record.url) + ref.path, text=text, zone="timeline"))
