"""Reads an issue's page, from the GraphQL result that the page embeds."""

import re
from typing import Any
from urllib.parse import urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.event_ids import number_events
from prcrawl.items import Cause, Event, Gap, Issue, Page, Zone
from prcrawl.pages.document import Markup, embedded_damage, load_page, parse, tidy, utc, with_damage
from prcrawl.pages.header_fields import ISSUE_FIELDS, HeaderLoader
from prcrawl.pages.identity import declared_origin, declared_repo, declared_url
from prcrawl.pages.json_values import (
    account_id,
    dig,
    dig_count,
    dig_list,
    dig_text,
    login_at,
    total_of,
)
from prcrawl.pages.links import Anchors, plain_zones, with_embedded_links, written_links
from prcrawl.urls import Ref, origin_of, ref_of, ref_of_path

_TEST_IDS: dict[Zone, tuple[str, ...]] = {
    "header": ("issue-header", "issue-metadata-fixed", "issue-metadata-sticky"),
    "timeline": ("issue-viewer-comments-container", "issue-timeline-container"),
    "sidebar": ("issue-viewer-metadata-container", "issue-viewer-metadata-pane"),
}


def read_issue(html: Markup, url: str) -> Page:
    """Parse the page that `url` gave. Whatever cannot be read is recorded as a gap."""
    document = load_page(html)
    tree, payloads = document.tree, document.payloads
    data = _issue_object(payloads)
    issue = _identify(tree, payloads, data, url)
    nodes = timeline_nodes(data)
    if data is None:
        issue.gaps = [Gap("issue", Cause.LAYOUT, issue.url)]
    else:
        _read_fields(issue, data)
        issue.gaps = _field_gaps(issue, data) + timeline_gaps(data, nodes, issue.url)
    events = [read_event(node, issue.url) for node in nodes]
    number_events(issue.id, events)
    issue.closed_at = issue.closed_at or _time_of_closing(issue, events)
    embedded: list[tuple[Zone, str]] = [("body", dig_text(data, "bodyHTML") or "")]
    embedded += [("timeline", dig_text(node, "bodyHTML") or "") for node in nodes]
    issue.gaps = with_damage(issue.gaps, document.damage or embedded_damage(embedded), issue.url)
    issue.complete = not issue.gaps
    written = written_links(dig_text(data, "bodyHTML"), "body")
    for position, node in enumerate(nodes):
        written += written_links(dig_text(node, "bodyHTML"), "timeline", position)
    links = with_embedded_links(Anchors(document.anchors).links(_zones(tree)), written)
    return Page(record=issue, events=events, links=links, meta=document.meta)


def _issue_object(payloads: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Find the issue, which GitHub has put in different places of the payload over time."""
    for payload in payloads:
        preloaded = (dig(query, "result") for query in dig_list(payload, "preloadedQueries"))
        for result in (payload.get("issueViewerRoute"), *preloaded, payload):
            issue = dig(result, "data", "repository", "issue")
            if isinstance(issue, dict) and "title" in issue:
                return issue
    return None


def _identify(tree: LexborHTMLParser, payloads: list[dict[str, Any]], data: Any, url: str) -> Issue:
    """Make the empty record. The page's own URL is preferred, as the issue may have moved."""
    origin = declared_origin(tree) or origin_of(url)
    stated = ref_of(dig_text(data, "url") or "/", origin)
    refs = (
        stated,
        ref_of(declared_url(tree, origin) or "/", origin),
        ref_of_path(urlsplit(url).path),
    )
    named = next((ref for ref in refs if ref and ref.number), None)
    if named is None:
        return Issue(id=url, url=url, repo="", number=0)
    repo = named.repo if named is stated else declared_repo(tree, payloads) or named.repo
    ref = Ref("issue", repo, named.number)
    return Issue(id=ref.id, url=origin + ref.path, repo=repo, number=ref.number)


def _read_fields(issue: Issue, data: dict[str, Any]) -> None:
    loader = HeaderLoader(ISSUE_FIELDS)
    loader.add_react(data)
    loader.fill(issue)
    if issue.state != "closed":
        issue.state_reason = None
    issue.assignees = _assignees(data)
    edges = dig_list(data, "labels", "edges")
    issue.labels = [name for edge in edges if (name := dig_text(edge, "node", "name"))]
    refs = (
        ref_of(dig_text(pull, "url") or "/", issue.url)
        for key in ("closedByPullRequestsReferences", "linkedPullRequests")
        for pull in dig_list(data, key, "nodes")
    )
    issue.closed_by = list(dict.fromkeys(ref.id for ref in refs if ref))


def _assignees(data: dict[str, Any]) -> list[str] | None:
    """Return the logins, or None if the page does not list them all."""
    nodes = dig(data, "assignedActors", "nodes")
    if not isinstance(nodes, list):
        return None
    logins = [login for node in nodes if (login := login_at({"actor": node}, "actor"))]
    return logins if len(logins) == len(nodes) else None


def _time_of_closing(issue: Issue, events: list[Event]) -> str | None:
    """Return when it was closed, unless events that the page lacks might have reopened it."""
    if issue.state != "closed" or any(gap.part == "timeline" for gap in issue.gaps):
        return None
    closed_at = None
    for event in events:
        if event.kind == "reopened":
            closed_at = None
        elif event.kind == "closed":
            # Changing the reason adds a `closed` event, and leaves GitHub's own time alone.
            closed_at = closed_at or event.at
    return closed_at


def _field_gaps(issue: Issue, data: dict[str, Any]) -> list[Gap]:
    gaps = []
    if None in (issue.title, issue.state, issue.author, issue.created_at):
        gaps.append(Gap("header", Cause.LAYOUT, issue.url))
    if "body" not in data or not isinstance(data["body"], str | None):
        gaps.append(Gap("body", Cause.LAYOUT, issue.url))
    labels = dig(data, "labels", "edges")
    if not isinstance(labels, list) or len(labels) != len(issue.labels):
        gaps.append(Gap("labels", Cause.LAYOUT, issue.url))
    elif dig(data, "labels", "pageInfo", "hasNextPage"):
        gaps.append(Gap("labels", Cause.UNAVAILABLE, issue.url))
    return gaps


def _zones(tree: LexborHTMLParser) -> dict[Zone, list[LexborNode]]:
    zones = plain_zones(tree)
    for zone, test_ids in _TEST_IDS.items():
        zones[zone] = tree.css(", ".join(f'[data-testid="{name}"]' for name in test_ids))
    return zones


_FIRST_EVENTS = ("frontTimelineItems", "timelineItems")
# The list of the last events may overlap with that of the first.
_TIMELINES = (*_FIRST_EVENTS, "backTimelineItems")

_IRREGULAR_KINDS = {"IssueComment": "commented", "RenamedTitleEvent": "renamed"}
_REGULAR_KINDS = frozenset({
    "added_to_project", "added_to_project_v2", "assigned", "blocked_by_added",
    "blocked_by_removed", "blocking_added", "blocking_removed", "closed", "comment_deleted",
    "connected", "converted_from_draft", "converted_note_to_issue", "converted_to_discussion",
    "cross_referenced", "demilestoned", "disconnected", "issue_type_added", "issue_type_changed",
    "issue_type_removed", "labeled", "locked", "marked_as_duplicate", "mentioned", "milestoned",
    "moved_columns_in_project", "parent_issue_added", "parent_issue_removed", "pinned",
    "project_v2_item_status_changed", "referenced", "removed_from_project",
    "removed_from_project_v2", "reopened", "sub_issue_added", "sub_issue_removed", "subscribed",
    "transferred", "unassigned", "unlabeled", "unlocked", "unmarked_as_duplicate", "unpinned",
    "unsubscribed", "user_blocked",
})  # fmt: skip
_WORD_START = re.compile(r"(?<!^)(?=[A-Z])")
# The keys under which an event may name an issue, pull request or commit.
_TARGET_KEYS = (
    "innerSource", "source", "commit", "closer", "subject", "canonical", "duplicate",
    "duplicateOf", "subIssue", "parent", "blockingIssue", "blockedIssue",
)  # fmt: skip
_STATE_OF_REASON = {
    "COMPLETED": "closed",
    "NOT_PLANNED": "closed",
    "DUPLICATE": "closed",
    "REOPENED": "open",
}


def timeline_nodes(issue: Any) -> list[dict[str, Any]]:
    """Return the issue's timeline nodes in order, each once."""
    nodes: dict[str, dict[str, Any]] = {}
    for key in _TIMELINES:
        for edge in dig_list(issue, key, "edges"):
            node = dig(edge, "node")
            if isinstance(node, dict):
                nodes.setdefault(dig_text(node, "id") or repr(edge), node)
    return list(nodes.values())


def timeline_gaps(issue: Any, nodes: list[dict[str, Any]], url: str) -> list[Gap]:
    """Return the gaps for an unknown layout, events that are not embedded, and hidden comments."""
    totals = [
        total
        for key in _FIRST_EVENTS
        if (total := dig_count(issue, key, "totalCount")) is not None
        and isinstance(dig(issue, key, "edges"), list)
    ]
    gaps = []
    if not totals or any(map(_is_unreadable_comment, nodes)):
        gaps.append(Gap("timeline", Cause.LAYOUT, url))
    elif len(nodes) < max(totals):
        gaps.append(Gap("timeline", Cause.UNAVAILABLE, url))
    if any(map(_is_withheld, nodes)):
        gaps.append(Gap("comment", Cause.UNAVAILABLE, url))
    return gaps


def _is_withheld(node: dict[str, Any]) -> bool:
    """Return whether a node is a hidden comment that came without its text."""
    is_hidden = node.get("isHidden") or node.get("isMinimized")
    return bool(is_hidden) and not dig_text(node, "body")


def _is_unreadable_comment(node: dict[str, Any]) -> bool:
    if node.get("__typename") != "IssueComment" or _is_withheld(node):
        return False
    return not isinstance(node.get("body"), str)


def read_event(node: dict[str, Any], url: str) -> Event:
    """Convert a timeline node to an event. An unknown type keeps its name in `text`."""
    typename = dig_text(node, "__typename") or ""
    actor_key = "author" if "author" in node else "actor"
    event = Event(
        kind=_kind_of(typename),
        actor=login_at(node, actor_key),
        actor_id=account_id(node.get(actor_key)),
        at=utc(node.get("createdAt")),
        label=dig_text(node, "label", "name"),
        milestone=dig_text(node, "milestoneTitle") or dig_text(node, "milestone", "title"),
        subject=login_at(node, "assignee"),
        before=dig_text(node, "previousTitle"),
        after=dig_text(node, "currentTitle"),
    )
    event.anchor = _anchor_of(node, event.kind)
    if event.kind == "unknown":
        event.text = typename or None
    elif event.kind == "commented":
        event.body = dig_text(node, "body")
        event.body_format = "markdown" if event.body else None
        if _is_withheld(node):
            event.text = "This comment has been minimized."
        event.association = (dig_text(node, "authorAssociation") or "").lower() or None
        event.edited = bool(node["lastEditedAt"]) if "lastEditedAt" in node else None
        event.reactions = total_of(node.get("reactionGroups"), "reactors", "totalCount")
    else:
        _read_target(event, node, url)
    return event


def _kind_of(typename: str) -> str:
    """Convert a GraphQL type such as `CrossReferencedEvent` to a kind of event."""
    regular = _WORD_START.sub("_", typename.removesuffix("Event")).lower()
    return regular if regular in _REGULAR_KINDS else _IRREGULAR_KINDS.get(typename, "unknown")


def _anchor_of(node: dict[str, Any], kind: str) -> str | None:
    """Return the event's anchor, which is the part of its URL after `#`."""
    number = dig_count(node, "databaseId")
    # A cross-reference's id is not an event id, so no anchor can be built from it.
    if number is None or kind == "cross_referenced":
        return (dig_text(node, "url") or "").partition("#")[2] or None
    return f"issuecomment-{number}" if kind == "commented" else f"event-{number}"


def _read_target(event: Event, node: dict[str, Any], url: str) -> None:
    """Fill in the issue, pull request or commit that the event names, if any.

    An event that joins two items names both, and its target is the one that is not this issue.
    """
    this = ref_of(url, url)
    for key in _TARGET_KEYS:
        named = node.get(key)
        ref = _ref_of_node(named, url)
        if ref is None or ref.kind == "discussion" or (this and ref.id == this.id):
            continue
        event.target, event.target_kind = ref.id, ref.kind
        if not ref.sha:
            event.title = dig_text(named, "title") or _title_from_html(named)
            state = dig_text(named, "state")
            reason = dig_text(named, "stateReason") or ""
            event.state = state.lower() if state else _STATE_OF_REASON.get(reason)
        elif message := dig_text(named, "message"):
            event.body, event.body_format = message, "text"
        return


def _ref_of_node(named: Any, url: str) -> Ref | None:
    """Identify an item by its URL, or a commit without one by its repository and SHA."""
    if address := dig_text(named, "url"):
        return ref_of(address, url)
    repo = dig(named, "repository")
    owner, name, sha = dig_text(repo, "owner", "login"), dig_text(repo, "name"), dig(named, "oid")
    full_name = f"{owner}/{name}" if owner and name else dig_text(repo, "nameWithOwner")
    return ref_of(f"/{full_name}/commit/{sha}", url) if full_name and sha else None


def _title_from_html(named: Any) -> str | None:
    keys = ("titleHTML", "pullTitleHTML", "issueTitleHTML")
    html = next((html for key in keys if (html := dig_text(named, key))), None)
    body = parse(html).body if html else None
    return tidy(body.text()) if body else None
