"""Reads an issue's page, from the GraphQL result that the page embeds."""

import re
from typing import Any

from prcrawl.event_ids import number_events
from prcrawl.items import Cause, Event, Gap, Issue, Page, Zone
from prcrawl.pages.document import (
    Document,
    Markup,
    embedded_damage,
    load_page,
    parse,
    ref_in,
    text_of,
    utc,
    with_damage,
)
from prcrawl.pages.header_fields import ISSUE_FIELDS, HeaderLoader
from prcrawl.pages.identity import (
    declared_repo,
    own_refs,
    public_origin,
)
from prcrawl.pages.json_values import (
    account_id,
    dig,
    dig_count,
    dig_list,
    dig_string,
    dig_text,
    login_at,
    repo_name,
    total_of,
)
from prcrawl.pages.links import Anchors, plain_zones, with_embedded_links, written_links
from prcrawl.urls import Ref, ref_of

_TEST_IDS: dict[Zone, tuple[str, ...]] = {
    "header": ("issue-header", "issue-metadata-fixed", "issue-metadata-sticky"),
    "timeline": ("issue-viewer-comments-container", "issue-timeline-container"),
    "sidebar": ("issue-viewer-metadata-container", "issue-viewer-metadata-pane"),
}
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


def read_issue(html: Markup, url: str) -> Page:
    """Parse the page that `url` gave. Whatever cannot be read is recorded as a gap."""
    document = load_page(html)
    data = _issue_object(document)
    issue = _identify(document, data, url)
    nodes = _timeline_nodes(data)
    if data is None:
        issue.gaps = [Gap("issue", Cause.LAYOUT, issue.url)]
    else:
        _read_fields(issue, data)
        issue.gaps = _field_gaps(issue, data) + _timeline_gaps(data, nodes, issue.url)
    events = [_read_event(node, issue) for node in nodes]
    number_events(issue.id, events)
    if issue.state == "closed":
        issue.closed_at = _time_of_closing(issue, events)

    embedded: list[tuple[Zone, str]] = [("body", dig_string(data, "bodyHTML"))]
    written = written_links(dig_string(data, "bodyHTML"), "body")
    for position, node in enumerate(nodes):
        embedded.append(("timeline", dig_string(node, "bodyHTML")))
        written += written_links(dig_string(node, "bodyHTML"), "timeline", position)
    issue.gaps = with_damage(issue.gaps, document.damage or embedded_damage(embedded), issue.url)
    issue.complete = not issue.gaps
    zones = plain_zones(document.tree)
    for zone, test_ids in _TEST_IDS.items():
        selector = ", ".join(f'[data-testid="{name}"]' for name in test_ids)
        zones.append((zone, document.tree.css(selector)))
    links = with_embedded_links(Anchors(document).links(zones), written)
    return Page(record=issue, events=events, links=links, meta=document.meta)


def _issue_object(document: Document) -> dict[str, Any] | None:
    """Find the issue, which GitHub has put in different places of the payload over time."""
    for payload in document.payloads:
        preloaded = (dig(query, "result") for query in dig_list(payload, "preloadedQueries"))
        for result in (payload.get("issueViewerRoute"), *preloaded, payload):
            issue = dig(result, "data", "repository", "issue")
            if isinstance(issue, dict) and "title" in issue:
                return issue
    return None


def _identify(document: Document, data: Any, url: str) -> Issue:
    """Make the empty record. The page's own URL is preferred, as the issue may have moved."""
    origin = public_origin(document, url)
    stated = ref_in(dig_text(data, "url"), origin)
    for named in filter(None, (stated, *own_refs(document, url))):
        if not named.number:
            continue
        repo = named.repo if named is stated else declared_repo(document) or named.repo
        ref = Ref("issue", repo, named.number)
        return Issue(id=ref.id, url=origin + ref.path, repo=repo, number=ref.number)
    return Issue(id=url, url=url, repo="", number=0)


def _read_fields(issue: Issue, data: dict[str, Any]) -> None:
    loader = HeaderLoader(ISSUE_FIELDS)
    loader.add_react(data)
    loader.fill(issue)
    if issue.state != "closed":
        issue.state_reason = None
    # The assignees stay unknown unless the page names them all.
    actors = dig(data, "assignedActors", "nodes")
    if isinstance(actors, list):
        logins = [login for actor in actors if (login := login_at({"actor": actor}, "actor"))]
        if len(logins) == len(actors):
            issue.assignees = logins
    for edge in dig_list(data, "labels", "edges"):
        if name := dig_text(edge, "node", "name"):
            issue.labels.append(name)
    for key in ("closedByPullRequestsReferences", "linkedPullRequests"):
        for pull in dig_list(data, key, "nodes"):
            ref = ref_in(dig_text(pull, "url"), issue.url)
            if ref and ref.id not in issue.closed_by:
                issue.closed_by.append(ref.id)


def _time_of_closing(issue: Issue, events: list[Event]) -> str | None:
    """Return when it was closed, unless events that the page lacks might have reopened it."""
    if any(gap.part == "timeline" for gap in issue.gaps):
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


def _timeline_nodes(issue: Any) -> list[dict[str, Any]]:
    """Return the issue's timeline nodes in order, each once."""
    nodes: dict[str, dict[str, Any]] = {}
    for key in _TIMELINES:
        for edge in dig_list(issue, key, "edges"):
            node = dig(edge, "node")
            if isinstance(node, dict):
                nodes.setdefault(dig_text(node, "id") or repr(edge), node)
    return list(nodes.values())


def _timeline_gaps(issue: Any, nodes: list[dict[str, Any]], url: str) -> list[Gap]:
    """Return the gaps for an unknown layout, events that are not embedded, and hidden comments."""
    totals = []
    for key in _FIRST_EVENTS:
        total = dig_count(issue, key, "totalCount")
        if total is not None and isinstance(dig(issue, key, "edges"), list):
            totals.append(total)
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
    if dig_text(node, "body"):
        return False
    return bool(node.get("isHidden") or node.get("isMinimized"))


def _is_unreadable_comment(node: dict[str, Any]) -> bool:
    if node.get("__typename") != "IssueComment":
        return False
    if _is_withheld(node):
        return False
    return not isinstance(node.get("body"), str)


def _read_event(node: dict[str, Any], issue: Issue) -> Event:
    """Convert a timeline node to an event. An unknown type keeps its name in `text`."""
    actor_key = "author" if "author" in node else "actor"
    event = Event(
        kind=_kind_of(dig_string(node, "__typename")),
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
        event.text = dig_text(node, "__typename")
    elif event.kind == "commented":
        _read_comment(event, node)
    else:
        _read_target(event, node, issue)
    return event


def _read_comment(event: Event, node: dict[str, Any]) -> None:
    if body := dig_text(node, "body"):
        event.body, event.body_format = body, "markdown"
    if _is_withheld(node):
        event.text = "This comment has been minimized."
    if association := dig_text(node, "authorAssociation"):
        event.association = association.lower()
    if "lastEditedAt" in node:
        event.edited = bool(node["lastEditedAt"])
    event.reactions = total_of(node.get("reactionGroups"), "reactors", "totalCount")


def _kind_of(typename: str) -> str:
    """Convert a GraphQL type such as `CrossReferencedEvent` to a kind of event."""
    regular = _WORD_START.sub("_", typename.removesuffix("Event")).lower()
    return regular if regular in _REGULAR_KINDS else _IRREGULAR_KINDS.get(typename, "unknown")


def _anchor_of(node: dict[str, Any], kind: str) -> str | None:
    """Return the event's anchor, which is the part of its URL after `#`."""
    number = dig_count(node, "databaseId")
    # A cross-reference's id is not an event id, so no anchor can be built from it.
    if number is None or kind == "cross_referenced":
        return dig_string(node, "url").partition("#")[2] or None
    return f"issuecomment-{number}" if kind == "commented" else f"event-{number}"


def _read_target(event: Event, node: dict[str, Any], issue: Issue) -> None:
    """Fill in the issue, pull request or commit that the event names, if any.

    An event that joins two items names both, and its target is the one that is not this issue.
    """
    for key in _TARGET_KEYS:
        named = node.get(key)
        ref = _ref_of_node(named, issue.url)
        if ref is None:
            continue
        if ref.kind == "discussion":
            continue
        if ref.id == issue.id:
            continue
        event.target, event.target_kind = ref.id, ref.kind
        if not ref.sha:
            event.title = dig_text(named, "title") or _title_from_html(named)
            event.state = _state_of(named)
        elif message := dig_text(named, "message"):
            event.body, event.body_format = message, "text"
        return


def _state_of(named: Any) -> str | None:
    if state := dig_text(named, "state"):
        return state.lower()
    return _STATE_OF_REASON.get(dig_string(named, "stateReason"))


def _ref_of_node(named: Any, url: str) -> Ref | None:
    """Identify an item by its URL, or a commit without one by its repository and SHA."""
    if address := dig_text(named, "url"):
        return ref_of(address, url)
    if repo := repo_name(dig(named, "repository")):
        return ref_of(f"/{repo}/commit/{dig(named, 'oid')}", url)
    return None


def _title_from_html(named: Any) -> str | None:
    for key in ("titleHTML", "pullTitleHTML", "issueTitleHTML"):
        if html := dig_text(named, key):
            return text_of(parse(html).body)
    return None
