"""Reads an issue's page, from the GraphQL result that the page embeds."""

from prcrawl.event_ids import number_events
from prcrawl.items import Cause, Event, Gap, Issue, Page, Zone
from prcrawl.pages.document import Document, Markup, embedded_damage, load_page, set_gaps
from prcrawl.pages.header_fields import ISSUE_FIELDS, fill_from_graphql
from prcrawl.pages.identity import own_ref, public_origin
from prcrawl.pages.json_values import (
    Node,
    dig,
    dig_count,
    dig_list,
    dig_node,
    dig_text,
    login_in,
    texts_at,
)
from prcrawl.pages.links import Anchors, plain_zones, with_embedded_links
from prcrawl.pages.timeline_nodes import ids_of, links_in, read_row

_ZONES: dict[Zone, str] = {
    "header": "[data-testid=issue-header], [data-testid=issue-metadata-fixed], "
    "[data-testid=issue-metadata-sticky]",
    "timeline": "[data-testid=issue-viewer-comments-container], "
    "[data-testid=issue-timeline-container]",
    "sidebar": "[data-testid=issue-viewer-metadata-container], "
    "[data-testid=issue-viewer-metadata-pane]",
}
_FIRST_EVENTS = ("frontTimelineItems", "timelineItems")
# The list of the last events may overlap with that of the first.
_TIMELINES = (*_FIRST_EVENTS, "backTimelineItems")


def read_issue(html: Markup, url: str) -> Page:
    """Parse the page that `url` gave. Whatever cannot be read is recorded as a gap."""
    document = load_page(html)
    data = _issue_object(document)
    ref = own_ref(document, url, "issue", dig_text(data, "url"))
    url = public_origin(document, url) + ref.path
    issue = Issue(**ref.naming_fields(url))
    nodes = _timeline_nodes(data)
    gaps = [Gap("issue", Cause.LAYOUT, url)]
    if data:
        _read_fields(issue, data)
        gaps = _field_gaps(issue, data) + _timeline_gaps(data, nodes, url)

    events = []
    written = links_in(data, "body")
    for position, node in enumerate(nodes):
        row = read_row(node, issue)
        if _is_withheld(node):
            row.event.text = "This comment has been minimized."
        events.append(row.event)
        for link in row.links:
            link.event = position
            # The site's own links are among those that the page renders.
            if link.role == "written":
                written.append(link)
    number_events(issue.id, events)
    # Events that the page lacks might have reopened it.
    if issue.state == "closed" and all(gap.part != "timeline" for gap in gaps):
        issue.closed_at = _time_of_closing(events)
    embedded = texts_at([data, *nodes], "bodyHTML")
    set_gaps(issue, gaps, document.damage or embedded_damage(*embedded))

    zones = plain_zones(document.tree)
    for zone, selector in _ZONES.items():
        zones.append((zone, document.tree.css(selector)))
    links = with_embedded_links(Anchors(document).links(zones), written)
    return Page(record=issue, events=events, links=links, meta=document.meta)


def _issue_object(document: Document) -> Node:
    """Find the issue, which GitHub has put in different places of the payload over time."""
    for payload in document.payloads:
        preloaded = (dig(query, "result") for query in dig_list(payload, "preloadedQueries"))
        for result in (payload.get("issueViewerRoute"), *preloaded, payload):
            issue = dig_node(result, "data", "repository", "issue")
            if "title" in issue:
                return issue
    return {}


def _read_fields(issue: Issue, data: Node) -> None:
    fill_from_graphql(issue, ISSUE_FIELDS, data)
    if issue.state != "closed":
        issue.state_reason = issue.closed_at = None
    # The assignees stay unknown unless the page names them all.
    actors = dig(data, "assignedActors", "nodes")
    if isinstance(actors, list):
        logins = list(filter(None, map(login_in, actors)))
        if len(logins) == len(actors):
            issue.assignees = logins
    issue.labels = texts_at(dig(data, "labels", "edges"), "node", "name")
    closers = dig_list(data, "closedByPullRequestsReferences", "nodes")
    issue.closed_by = ids_of(closers + dig_list(data, "linkedPullRequests", "nodes"), issue.url)


def _time_of_closing(events: list[Event]) -> str | None:
    closed_at = None
    for event in events:
        if event.kind == "reopened":
            closed_at = None
        elif event.kind == "closed":
            # Changing the reason adds a `closed` event, and leaves GitHub's own time alone.
            closed_at = closed_at or event.at
    return closed_at


def _field_gaps(issue: Issue, data: Node) -> list[Gap]:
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


def _timeline_nodes(issue: Node) -> list[Node]:
    """Return the issue's timeline nodes in order, each once."""
    nodes: dict[str, Node] = {}
    for key in _TIMELINES:
        for edge in dig_list(issue, key, "edges"):
            if node := dig_node(edge, "node"):
                nodes.setdefault(dig_text(node, "id") or repr(edge), node)
    return list(nodes.values())


def _timeline_gaps(issue: Node, nodes: list[Node], url: str) -> list[Gap]:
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


def _is_withheld(node: Node) -> bool:
    """Return whether a node is a hidden comment that came without its text."""
    if dig_text(node, "body"):
        return False
    return bool(node.get("isHidden") or node.get("isMinimized"))


def _is_unreadable_comment(node: Node) -> bool:
    if node.get("__typename") != "IssueComment":
        return False
    if _is_withheld(node):
        return False
    return not isinstance(node.get("body"), str)
