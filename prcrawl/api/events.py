"""Turns a timeline node or a comment into the event and links that its row on a page gives."""

import re
from base64 import urlsafe_b64decode
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from prcrawl.api.queries import EVENT_TYPES
from prcrawl.items import Event, Issue, Link, Pull, Zone
from prcrawl.pages.document import tidy, utc
from prcrawl.pages.header_fields import normalize_newlines
from prcrawl.pages.json_values import account_id, dig, dig_count, dig_text, login_at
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
    # Whether it has reactions, which are yet to be counted.
    has_reactions: bool = False
    # Whether it is a review that the timeline omits.
    is_omitted: bool = False


def links_in(node: Any, zone: Zone) -> list[Link]:
    """Return the links in the rendered text of a comment, a description or a commit message."""
    keys = ("bodyHTML", "messageHeadlineHTML", "messageBodyHTML")
    return [link for key in keys for link in written_links(dig_text(node, key), zone)]


def read_row(node: dict[str, Any], record: Pull | Issue, typename: str = "") -> Row | None:
    """Read a node. One that no page shows, such as an unsubmitted review, gives None."""
    typename = typename or dig_text(node, "__typename") or ""
    if typename in _NOT_ON_PAGES or node.get("state") == "PENDING":
        return None
    if typename == "PullRequestCommit":
        return _own_commit(node.get("ownCommit") or node.get("commit"), record)
    at = utc(node.get("submittedAt")) or utc(node.get("createdAt"))
    regular = _WORD_START.sub("_", typename.removesuffix("Event")).lower()
    is_event = typename in EVENT_TYPES or (at and regular)
    kind = _IRREGULAR_KINDS.get(typename) or (regular if is_event else "unknown")
    actor_key = "author" if "author" in node else "actor"
    event = Event(
        kind=kind,
        actor=login_at(node, actor_key),
        actor_id=account_id(node.get(actor_key)),
        at=at,
        anchor=_anchor(node, kind, on_pull=isinstance(record, Pull)),
        label=dig_text(node, "label", "name"),
        milestone=dig_text(node, "milestoneTitle"),
        subject=_subject(node),
        text=(typename or None) if kind == "unknown" else dig_text(node, "dismissalMessage"),
    )
    # As on the pages: an issue's page keeps the original line ends, and a pull request's does not.
    body = dig_text(node, "body")
    event.body = normalize_newlines(body) if isinstance(record, Pull) else body
    event.body_format = "markdown" if event.body else None
    _read_change(event, node, record)
    row = Row(event, links_in(node, "timeline"), dig_text(node, "id"))
    _read_comment(row, node)
    _read_target(row, node, record)
    return row


def _lower_case(node: Any, key: str) -> str | None:
    return (dig_text(node, key) or "").lower() or None


def _read_comment(row: Row, node: dict[str, Any]) -> None:
    """Read what only comments and reviews have. A field that the node lacks stays null."""
    event = row.event
    event.association = _lower_case(node, "authorAssociation")
    if "lastEditedAt" in node:
        event.edited = node["lastEditedAt"] is not None
    if isinstance(groups := node.get("reactionGroups"), list):
        # There is a group for every emoji, which has a time only if someone has used it.
        row.has_reactions = any(dig(group, "createdAt") for group in groups)
        event.reactions = None if row.has_reactions else 0
    event.commit = dig_text(node, "reviewedCommit", "oid")
    if event.kind == "reviewed":
        event.state, event.review = _lower_case(node, "state"), event.anchor
    elif event.kind == "review_commented":
        event.review = _fragment(node.get("pullRequestReview"))
        event.line = dig_count(node, "line") or dig_count(node, "originalLine")
        event.diff_hunk = normalize_newlines(dig_text(node, "diffHunk"))


def _fragment(node: Any) -> str | None:
    return (dig_text(node, "url") or "").partition("#")[2] or None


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


def _subject(node: dict[str, Any]) -> str | None:
    """Return whom the event is about. A null reviewer is not `ghost`: it may be a hidden team."""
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
    named, ref = _find_target(node, record)
    if ref is None:
        return
    # That commit's message was written elsewhere, and the site only quotes it.
    row.links += (replace(link, role="site") for link in links_in(named, "timeline"))
    if isinstance(record, Issue):
        event.body = dig_text(named, "message")
        event.body_format = "text" if event.body else None
    elif event.kind == "referenced":
        event.body = normalize_newlines(dig_text(named, "message"))
    if isinstance(record, Issue) or event.kind == "cross_referenced":
        event.title = tidy(dig_text(named, "title") or "") or None
        state = dig_text(named, "pullState") or dig_text(named, "issueState")
        event.state = state.lower() if state else None
    _set_target(row, ref, record)


def _find_target(node: dict[str, Any], record: Pull | Issue) -> tuple[Any, Ref | None]:
    if sha := dig_text(node, "commit", "oid"):
        repo = dig_text(node, "commitRepository", "nameWithOwner") or record.repo
        return node["commit"], Ref("commit", repo, sha=sha)
    for key in _TARGET_KEYS:
        ref = ref_of(dig_text(node, key, "url") or "/", record.url)
        # A connection or a duplicate names both items. The target is the one that is not this.
        if ref and (ref.id != record.id or not {"subject", "duplicate"} & node.keys()):
            return node[key], ref
    return None, None


def _set_target(row: Row, ref: Ref, record: Pull | Issue) -> None:
    if ref.kind == "discussion":
        return
    row.event.target, row.event.target_kind = ref.id, ref.kind
    text = ref.sha[:7] or row.event.title or ref.id
    url = origin_of(record.url) + ref.path
    row.links.append(Link(url=url, text=text, zone="timeline", role="site"))


def _anchor(node: dict[str, Any], kind: str, *, on_pull: bool) -> str | None:
    """Return the URL fragment that a page gives to the node's row."""
    # Only on a pull request's page is a reference's row named after its source.
    if kind == "referenced" and on_pull and (sha := dig_text(node, "commit", "oid")):
        return f"ref-commit-{sha[:7]}"
    if kind == "cross_referenced":
        if not on_pull:
            return None
        source = node.get("source")
        if number := dig_text(source, "fullDatabaseId") or dig_count(source, "databaseId"):
            word = "pullrequest" if dig(source, "__typename") == "PullRequest" else "issue"
            return f"ref-{word}-{number}"
    if fragment := _fragment(node):
        return fragment
    if kind == "cross_referenced" or "actor" not in node:
        return None
    number = dig_count(node, "databaseId") or _number_in(dig_text(node, "id") or "")
    return f"event-{number}" if number else None


def _number_in(node_id: str) -> int | None:
    """Decode an event's number from its node id, the only place where most events have it.

    GitHub documents neither the old form of id nor the new one, so any other gives None.
    """
    prefix, _, packed = node_id.partition("_")
    try:
        if packed and prefix.isupper():
            return dig_count(msgspec.msgpack.decode(urlsafe_b64decode(packed + "==")), -1)
        match = _OLD_NODE_ID.fullmatch(urlsafe_b64decode(node_id + "=="))
        return int(match[1]) if match else None
    except (ValueError, msgspec.DecodeError):
        return None
