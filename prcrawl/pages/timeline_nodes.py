"""The nodes of a GraphQL timeline: what is asked of each type, and the event that it gives.

The API returns such nodes, and an issue's page embeds them. Each gives the event and the links that
its row on a page would.
"""

import re
from base64 import urlsafe_b64decode
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from prcrawl.items import Event, Issue, Link, LinkRole, Pull, Zone
from prcrawl.pages.document import parse, text_of, tidy, utc
from prcrawl.pages.header_fields import normalize_newlines
from prcrawl.pages.json_values import (
    Node,
    account_id_at,
    dig,
    dig_count,
    dig_node,
    dig_string,
    dig_text,
    first_text,
    login_at,
    repo_name,
    texts_at,
    total_of,
)
from prcrawl.pages.links import embedded_links
from prcrawl.urls import Ref, origin_of, ref_of, ref_of_path

_PERSON = "__typename ... on Actor { login }"
_REVIEWER = f"requestedReviewer {{ {_PERSON} ?... on Team {{ combinedSlug }} }}"
MESSAGE = "oid message messageHeadlineHTML messageBodyHTML"
# The two states have different GraphQL types, so each needs an alias of its own.
_ITEM = """{
  __typename
  ... on Issue { url title issueState: state databaseId ?fullDatabaseId }
  ... on PullRequest { url title pullState: state ?fullDatabaseId }
}"""
_ISSUE = "{ url title issueState: state }"
_FORCE_PUSH = "beforeCommit { oid } afterCommit { oid }"


def _plain_events(names: str) -> dict[str, str]:
    return dict.fromkeys((f"{name}Event" for name in names.split()), "")


# Events share no interface that has `actor`, so each type is listed, with its further fields.
SHARED_EVENTS = _plain_events(
    """AddedToProject AddedToProjectV2 CommentDeleted ConvertedFromDraft ConvertedNoteToIssue
    ConvertedToDiscussion IssueCommentPinned IssueCommentUnpinned IssueFieldAdded
    IssueFieldChanged IssueFieldRemoved IssueTypeAdded IssueTypeChanged IssueTypeRemoved Locked
    MovedColumnsInProject Pinned ProjectV2ItemStatusChanged RemovedFromProject
    RemovedFromProjectV2 Reopened Transferred Unlocked UnmarkedAsDuplicate Unpinned UserBlocked"""
) | {
    "AssignedEvent": f"assignee {{ {_PERSON} }}",
    "UnassignedEvent": f"assignee {{ {_PERSON} }}",
    "BlockedByAddedEvent": f"blockingIssue {_ISSUE}",
    "BlockedByRemovedEvent": f"blockingIssue {_ISSUE}",
    "BlockingAddedEvent": f"blockedIssue {_ISSUE}",
    "BlockingRemovedEvent": f"blockedIssue {_ISSUE}",
    "ParentIssueAddedEvent": f"parent {_ISSUE}",
    "ParentIssueRemovedEvent": f"parent {_ISSUE}",
    "SubIssueAddedEvent": f"subIssue {_ISSUE}",
    "SubIssueRemovedEvent": f"subIssue {_ISSUE}",
    "ClosedEvent": """url closer {
      __typename ... on Commit { url message } ... on PullRequest { url title pullState: state }
    }""",
    "ConnectedEvent": f"source {_ITEM} subject {_ITEM}",
    "DisconnectedEvent": f"source {_ITEM} subject {_ITEM}",
    "CrossReferencedEvent": f"url source {_ITEM}",
    "MarkedAsDuplicateEvent": f"canonical {_ITEM} duplicate {_ITEM}",
    "LabeledEvent": "label { name }",
    "UnlabeledEvent": "label { name }",
    "MilestonedEvent": "milestoneTitle",
    "DemilestonedEvent": "milestoneTitle",
    "ReferencedEvent": f"commit {{ {MESSAGE} }} commitRepository {{ nameWithOwner }}",
    "RenamedTitleEvent": "previousTitle currentTitle",
}
PULL_EVENTS = _plain_events(
    """AddedToMergeQueue AddedToStack AutoMergeDisabled AutoMergeEnabled AutoRebaseEnabled
    AutoSquashEnabled AutomaticBaseChangeFailed ConvertToDraft Deployed
    DeploymentEnvironmentChanged HeadRefRestored ReadyForReview RemovedFromMergeQueue
    RemovedFromStack"""
) | {
    "AutomaticBaseChangeSucceededEvent": "oldBase newBase",
    "BaseRefChangedEvent": "databaseId previousRefName currentRefName",
    "BaseRefDeletedEvent": "baseRefName",
    "BaseRefForcePushedEvent": _FORCE_PUSH,
    "HeadRefDeletedEvent": "headRefName",
    "HeadRefForcePushedEvent": _FORCE_PUSH,
    "MergedEvent": "url mergeRefName commit { oid }",
    "ReviewDismissedEvent": "url dismissalMessage review { author { __typename login } }",
    "ReviewRequestedEvent": _REVIEWER,
    "ReviewRequestRemovedEvent": _REVIEWER,
}

# No page shows a row for these, so the API's are left out.
NOTIFICATIONS = ("MentionedEvent", "SubscribedEvent", "UnsubscribedEvent")

# Most kinds are the type's name with underscores: `CrossReferencedEvent` is `cross_referenced`.
_KINDS = {
    typename: re.sub(r"\B(?=[A-Z])", "_", typename.removesuffix("Event")).lower()
    for typename in (*SHARED_EVENTS, *PULL_EVENTS, *NOTIFICATIONS)
} | {
    "IssueComment": "commented",
    "CommitComment": "commit_commented",
    "PullRequestReviewComment": "review_commented",
    "PullRequestReview": "reviewed",
    "RenamedTitleEvent": "renamed",
    "AutoRebaseEnabledEvent": "auto_merge_enabled",
    "AutoSquashEnabledEvent": "auto_merge_enabled",
}
# The field of an event that each of a node's keys fills, and the path to the text under that key.
_TEXTS = {
    "label": ("label", "name"),
    "milestone": ("milestone", "title"),
    "milestoneTitle": ("milestone",),
    "dismissalMessage": ("text",),
    "body": ("body",),
    "previousTitle": ("before",),
    "currentTitle": ("after",),
    "previousRefName": ("before",),
    "currentRefName": ("after",),
    "oldBase": ("before",),
    "newBase": ("after",),
    "beforeCommit": ("before", "oid"),
    "afterCommit": ("after", "oid"),
    "headRefName": ("ref",),
    "baseRefName": ("ref",),
    "mergeRefName": ("ref",),
    "reviewedCommit": ("commit", "oid"),
}
# Where events of each type keep the issue, pull request or commit that they refer to.
_TARGET_KEYS = (
    "commit", "innerSource", "subject", "source", "closer", "canonical", "duplicate", "duplicateOf",
    "subIssue", "parent", "blockingIssue", "blockedIssue",
)  # fmt: skip
_STATE_OF_REASON = {
    "COMPLETED": "closed",
    "NOT_PLANNED": "closed",
    "DUPLICATE": "closed",
    "REOPENED": "open",
}
_OLD_NODE_ID = re.compile(rb"\d+:\w*?Event(\d+)")


@dataclass(slots=True)
class Row:
    """A node, with the event and the links that it gives."""

    node: Node
    event: Event
    links: list[Link]


def links_in(node: Node, zone: Zone, role: LinkRole = "written") -> list[Link]:
    """Return the links in the rendered text of a comment, a description or a commit message."""
    links = []
    for key in filter(node.get, ("bodyHTML", "messageHeadlineHTML", "messageBodyHTML")):
        links += embedded_links(dig_string(node, key), zone, role)
    return links


def ids_of(items: list[Node], page_url: str) -> list[str]:
    """Return the ids of a connection's issues or pull requests, each once."""
    refs = (ref_of(url, page_url) for url in texts_at(items, "url"))
    return list(dict.fromkeys(ref.id for ref in refs if ref))


def read_row(node: Node, record: Pull | Issue) -> Row:
    """Read a node. One of an unknown type keeps the type's name in `text`."""
    typename = dig_string(node, "__typename")
    if typename == "PullRequestCommit":
        return _own_commit(node, record)
    actor_key = "author" if "author" in node else "actor"
    event = Event(
        kind=_KINDS.get(typename, "unknown"),
        actor=login_at(node, actor_key),
        actor_id=account_id_at(node, actor_key),
        at=utc(first_text(node, "submittedAt", "createdAt")),
    )
    for key in filter(node.get, _TEXTS):
        field, *path = _TEXTS[key]
        if text := dig_text(node, key, *path):
            setattr(event, field, text)
    event.anchor = _anchor(node, event.kind, record)
    if event.kind == "unknown":
        event.text = dig_text(node, "__typename")
    if isinstance(record, Pull):
        _read_as_on_pull(event, record)
    if event.body:
        event.body_format = "markdown"
    row = Row(node, event, links_in(node, "timeline"))
    if event.kind.endswith(("commented", "reviewed")):
        _read_comment(event, node)
    else:
        event.subject = _subject(node)
        _read_target(row, record)
    return row


def _own_commit(node: Node, record: Pull | Issue) -> Row:
    commit = dig_node(node.get("ownCommit", node.get("commit")))
    event = Event(
        kind="committed",
        actor=dig_text(commit, "author", "user", "login"),
        actor_id=account_id_at(commit.get("author"), "user"),
        at=utc(commit.get("committedDate")),
        body=normalize_newlines(dig_text(commit, "message")),
    )
    row = Row(node, event, links_in(commit, "timeline"))
    if ref := _ref_of(commit, node, record):
        _link_target(row, ref, record)
    return row


def _read_comment(event: Event, node: Node) -> None:
    """Read what only comments and reviews have. A field that the node lacks stays null."""
    event.association = _lower_case(node, "authorAssociation")
    if "lastEditedAt" in node:
        event.edited = bool(node["lastEditedAt"])
    event.reactions = total_of(node.get("reactionGroups"), "reactors", "totalCount")
    if event.kind == "reviewed":
        event.state, event.review = _lower_case(node, "state"), event.anchor
    elif event.kind == "review_commented":
        event.review = _fragment(node.get("pullRequestReview"))
        event.line = dig_count(node, "line") or dig_count(node, "originalLine")
        event.diff_hunk = normalize_newlines(dig_text(node, "diffHunk"))


def _lower_case(node: Node, *keys: str) -> str | None:
    return first_text(node, *keys).lower() or None


def _fragment(node: Any) -> str | None:
    return dig_string(node, "url").partition("#")[2] or None


def _subject(node: Node) -> str | None:
    """Return whom the event is about. A null reviewer is not `ghost`: it may be a hidden team."""
    if node.get("requestedReviewer"):
        team = dig_text(node, "requestedReviewer", "combinedSlug")
        return team or login_at(node, "requestedReviewer")
    return login_at(node, "assignee") or login_at(node.get("review"), "author")


def _read_as_on_pull(event: Event, pull: Pull) -> None:
    """Add what only a pull request's page shows. It also tidies text, unlike an issue's."""
    event.body = normalize_newlines(event.body)
    if event.kind == "renamed":
        event.before, event.after = (title and tidy(title) for title in (event.before, event.after))
    if event.kind.endswith("_force_pushed"):
        event.times = 1
    if event.ref:
        return
    if event.kind.startswith("head_ref_"):
        event.ref = pull.head_ref
    elif event.kind in ("merged", "base_ref_deleted", "base_ref_force_pushed"):
        event.ref = pull.base_ref


def _read_target(row: Row, record: Pull | Issue) -> None:
    """Fill in the issue, pull request or commit that the event names, if any."""
    for key in filter(row.node.get, _TARGET_KEYS):
        named = row.node[key]
        ref = _ref_of(named, row.node, record)
        if ref is None:
            continue
        # An event that joins two items names both. The target is the one that is not this.
        if ref.id == record.id and row.event.kind not in ("cross_referenced", "closed"):
            continue
        # A commit's message was written elsewhere, and the site only quotes it.
        row.links += links_in(named, "timeline", "site")
        _describe_target(row.event, named, record)
        _link_target(row, ref, record)
        return


def _ref_of(named: Any, node: Node, record: Pull | Issue) -> Ref | None:
    """Identify an item by its URL, or a commit without one by its repository and SHA."""
    if url := dig_text(named, "url"):
        return ref_of(url, record.url)
    repo = repo_name(node.get("commitRepository", dig(named, "repository"))) or record.repo
    return ref_of_path(f"/{repo}/commit/{dig(named, 'oid')}")


def _describe_target(event: Event, named: Node, record: Pull | Issue) -> None:
    """Add what the row shows of its target. On a pull request's page, only references show any."""
    message = dig_text(named, "message")
    if isinstance(record, Issue):
        if message:
            event.body, event.body_format = message, "text"
    elif event.kind.endswith("referenced"):
        event.body = normalize_newlines(message)
    else:
        return
    if title := dig_text(named, "title"):
        event.title = tidy(title) or None
    elif html := first_text(named, "titleHTML", "pullTitleHTML", "issueTitleHTML"):
        event.title = text_of(parse(html).body)
    state = _lower_case(named, "pullState", "issueState", "state")
    event.state = state or _STATE_OF_REASON.get(dig_string(named, "stateReason"))


def _link_target(row: Row, ref: Ref, record: Pull | Issue) -> None:
    if ref.kind == "discussion":
        return
    row.event.target, row.event.target_kind = ref.id, ref.kind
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
    if kind == "commented" and (number := dig_count(node, "databaseId")):
        return f"issuecomment-{number}"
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
    node_id = dig_string(node, "id")
    prefix, _, packed = node_id.partition("_")
    with suppress(ValueError, msgspec.DecodeError):
        if packed and prefix.isupper():
            return dig_count(msgspec.msgpack.decode(urlsafe_b64decode(packed + "==")), -1)
        if match := _OLD_NODE_ID.fullmatch(urlsafe_b64decode(node_id + "==")):
            return int(match[1])
    return None
