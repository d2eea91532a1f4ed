import json

import pytest

from prcrawl.items import Gap
from prcrawl.pages.document import load_page
from prcrawl.pages.issue import read_issue
from prcrawl.pages.links import Anchors
from tests.helpers.samples import damaged, embedding, real_page

URL = "https://github.com/o/r/issues/5"
SHA = "a1" * 20
COMMENT = {"__typename": "IssueComment", "id": "c", "databaseId": 9, "author": None, "body": "Hi"}


def timeline(nodes, total):
    return {"totalCount": total, "edges": [{"node": node} for node in nodes]}


def payload(nodes=(), **changes):
    issue = {
        "url": URL,
        "title": "Broken",
        "state": "OPEN",
        "author": {"__typename": "Bot", "login": "ci"},
        "body": "",
        "createdAt": "2025-01-01T00:00:00Z",
        "labels": {"edges": [{"node": {"name": "bug"}}]},
        "timelineItems": timeline(nodes, len(nodes)),
    }
    return {"issueViewerRoute": {"data": {"repository": {"issue": issue | changes}}}}


def real_issue(name):
    text, url, expected = real_page(name)
    if text.startswith("{"):
        text = embedding({"preloadedQueries": [{"result": json.loads(text)}]})
    return read_issue(text, url.lower()), url, expected


def id_of(url):
    owner, name, _, number = url.split("/")[3:]
    return f"{owner}/{name}#{number}"


@pytest.mark.parametrize("name", ["defuddle", "35000", "sherlock"])
def test_real_pages(name):
    page, url, expected = real_issue(name)
    issue = page.record
    assert (issue.id, issue.url, issue.number) == (id_of(url), url, expected["number"])
    assert (issue.state, issue.author) == (expected["state"].lower(), expected["author"])
    assert issue.labels == expected["labels"]
    assert issue.title == expected.get("title", issue.title)
    assert issue.created_at == expected.get("createdAt", issue.created_at)
    assert (issue.complete, issue.gaps) == (True, [])
    assert [event.position for event in page.events] == list(range(expected["timeline_items"]))
    assert {event.item for event in page.events} == {issue.id}
    kinds = [event.kind for event in page.events]
    assert kinds.count("commented") == expected["comments"]
    assert "unknown" not in kinds


def test_real_references():
    page, _, expected = real_issue("35000")
    references = [event for event in page.events if event.kind == "cross_referenced"]
    assert page.record.state_reason == expected["stateReason"].lower()
    assert page.record.closed_by == list(map(id_of, expected["closed_by"]))
    assert [event.target for event in references] == list(map(id_of, expected["cross_references"]))
    assert [(event.target_kind, event.state) for event in references[:2]] == [
        ("pull", "merged"),
        ("issue", "closed"),
    ]


def test_real_links_that_are_only_embedded():
    page, _, expected = real_issue("sherlock")
    assert [link.url for link in page.links] == expected["links_in_comments"]


def test_real_links_that_are_also_rendered_come_once():
    html, url, _ = real_page("defuddle")
    links = read_issue(html, url).links
    assert [link.url for link in links] == [link.url for link in Anchors(load_page(html)).links([])]
    assert {link.zone for link in links} == {"header", "body", "timeline", "sidebar", "chrome"}


def test_a_long_timeline_keeps_both_ends_and_is_a_gap():
    first, last = COMMENT, {"__typename": "ReopenedEvent", "id": "z"}
    ends = {
        "timelineItems": timeline([first], 40),
        "backTimelineItems": timeline([first, last], 40),
    }
    page = read_issue(embedding(payload(**ends)), URL)
    assert [event.kind for event in page.events] == ["commented", "reopened"]
    assert page.record.gaps == [Gap("timeline", "unavailable", URL)]
    assert not page.record.complete


def test_a_timeline_that_moved_is_a_failure():
    moved = payload(timelineItems=None, backTimelineItems=timeline([], 3))
    assert read_issue(embedding(moved), URL).record.gaps == [Gap("timeline", "layout", URL)]


@pytest.mark.parametrize(
    ("node", "fields"),
    [
        (COMMENT, {"actor": "ghost", "anchor": "issuecomment-9", "body_format": "markdown"}),
        (
            {"__typename": "ClosedEvent", "closer": {"url": "https://github.com/o/r/pull/6"}},
            {"kind": "closed", "target": "o/r#6", "target_kind": "pull"},
        ),
        (
            {
                "__typename": "ReferencedEvent",
                "commit": {"oid": SHA, "repository": {"name": "r", "owner": {"login": "fork"}}},
            },
            {"kind": "referenced", "target": f"fork/r@{SHA}", "target_kind": "commit"},
        ),
        (
            {
                "__typename": "CrossReferencedEvent",
                "source": {"url": "/a/b/issues/1", "title": "T"},
            },
            {"kind": "cross_referenced", "target": "a/b#1", "title": "T"},
        ),
        (
            {"__typename": "ClosedEvent", "closer": {"oid": SHA, "url": f"/fork/r/commit/{SHA}"}},
            {"target": f"fork/r@{SHA}"},
        ),
        (
            {"__typename": "ReferencedEvent", "commit": None, "subject": {"url": URL}},
            {"kind": "referenced", "target": None},
        ),
        ({"__typename": "IssueFieldAddedEvent"}, {"kind": "issue_field_added", "text": None}),
        ({"__typename": "AssignedEvent", "assignee": {"login": "ada"}}, {"subject": "ada"}),
        ({"__typename": "MilestonedEvent", "milestoneTitle": "1.0"}, {"milestone": "1.0"}),
        (
            {"__typename": "RenamedTitleEvent", "previousTitle": "a", "currentTitle": "b"},
            {"kind": "renamed", "before": "a", "after": "b"},
        ),
        ({"__typename": "TeleportedEvent"}, {"kind": "unknown", "text": "TeleportedEvent"}),
    ],
)
def test_events(node, fields):
    (event,) = read_issue(embedding(payload([node])), URL).events
    assert {name: getattr(event, name) for name in fields} == fields


def test_a_transferred_issue_has_its_new_id():
    issue = read_issue(embedding(payload()), "https://github.com/old/place/issues/77").record
    assert (issue.id, issue.url, issue.complete) == ("o/r#5", URL, True)
    assert (issue.author, issue.body) == ("ci[bot]", None)


def test_an_unknown_layout_keeps_links_and_meta():
    page = read_issue('<title>T</title><main><a href="/o/r/pull/3">#3</a></main>', URL)
    assert (page.record.id, page.record.title) == ("o/r#5", None)
    assert (page.record.complete, page.record.gaps) == (False, [Gap("issue", "layout", URL)])
    assert [link.zone for link in page.links] == ["body"]
    assert [tag.content for tag in page.meta] == ["T"]


def test_no_shape_of_json_passes_a_partial_issue_as_whole():
    reference = {"__typename": "CrossReferencedEvent", "id": "x", "source": {"url": URL}}
    for broken in damaged(payload([COMMENT, reference])):
        page = read_issue(embedding(broken), URL)
        assert page.record.id == "o/r#5"
        assert page.record.complete == (not page.record.gaps)
        if page.record.complete:
            assert len(page.events) == 2
            assert None not in (page.record.title, page.record.state, page.record.author)
