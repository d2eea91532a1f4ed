"""Reads an issue's page, from the GraphQL result that the page embeds."""

from typing import Any
from urllib.parse import urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.event_ids import number_events
from prcrawl.items import Cause, Event, Gap, Issue, Page, Zone
from prcrawl.pages.document import Markup, embedded_damage, load_page, with_damage
from prcrawl.pages.header_fields import ISSUE_FIELDS, HeaderLoader
from prcrawl.pages.identity import declared_origin, declared_repo, declared_url
from prcrawl.pages.issue_timeline import read_event, timeline_gaps, timeline_nodes
from prcrawl.pages.json_values import dig, dig_list, dig_text, login_at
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
