import json
import re
from functools import cache

import pytest

from prcrawl.pages.document import parse
from prcrawl.pages.pull import PullReader, read_pull
from tests.helpers.shared import shared_path

ARC = "ArcReel__ArcReel__1817.html"
DASH = "DashFin-FarDb__financial-asset-relationship-db__181.html"
THREAD = "nickdenys__optios-booking__1__thread-2596022521.html"
PAGES = [
    ARC,
    DASH,
    "department-of-veterans-affairs__vets-api__23158.html",
    "department-of-veterans-affairs__vets-api__23158__earlier.html",
    "synapseSRC__synapseDevFork__170__save1.html",
    "synapseSRC__synapseDevFork__170__save2.html",
    "synapseSRC__synapseDevFork__170__save3.html",
    "vlakir__SK24mapper__16.html",
    "OctoLinker__testrepo__1.html",
]
ANCHOR = re.compile(
    r"(event-|issuecomment-|pullrequestreview-|discussion_r|commits-pushed-|ref-\w+-)[0-9a-f]+"
)


@cache
def manifest():
    entries = json.loads(shared_path("pages/pull/manifest.json").read_text("utf-8"))
    return {entry["file"]: entry for entry in entries}


def html_of(name):
    return shared_path(f"pages/pull/{name}").read_text("utf-8")


@cache
def read(name):
    return read_pull(html_of(name), manifest()[name]["url"])


def ids(entries):
    return [f"{entry['repo']}#{entry['number']}" for entry in entries]


def test_every_page_of_the_manifest_is_tested():
    assert set(manifest()) == {*PAGES, THREAD}


@pytest.mark.parametrize("name", PAGES)
def test_page_gives_its_expected_values(name):
    expected, page = manifest()[name]["expected"], read(name)
    pull = page.record
    for field in ("number", "title", "author", "base_ref", "head_ref", "labels", "merge_commit"):
        assert getattr(pull, field) == expected[field], field
    assert pull.state == expected["state"].replace("draft", "open")
    assert pull.draft == (expected["state"] == "draft")
    assert (pull.commits, pull.commits_count) == (
        expected["commit_shas"],
        expected["commits_count"],
    )
    assert pull.closes == ids(expected["closes"])
    references = [event.target for event in page.events if event.kind == "cross_referenced"]
    assert references == ids(expected["cross_references"])
    parts = ["thread"] * expected["deferred_threads"] + ["timeline"] * bool(
        expected["hidden_items"]
    )
    assert sorted((gap.part, gap.cause) for gap in pull.gaps) == [(p, "unread") for p in parts]
    assert pull.complete == (not parts)


@pytest.mark.parametrize("name", PAGES)
def test_no_row_is_dropped_or_unknown(name):
    events = read(name).events
    in_page = (node.id for node in parse(html_of(name)).css(".js-discussion [id]"))
    anchors = dict.fromkeys(filter(ANCHOR.fullmatch, in_page))
    assert list(dict.fromkeys(event.anchor for event in events if event.anchor)) == list(anchors)
    assert [event.position for event in events] == list(range(len(events)))
    for event in events:
        assert event.kind != "unknown"
        assert event.kind in ("committed", "review_thread") or (event.actor and event.at)
        assert event.kind not in ("commented", "review_commented", "committed") or event.body
        assert event.kind != "reviewed" or event.state


def test_merged_page():
    page = read(ARC)
    pull = page.record
    assert (pull.merged_by, pull.merged_at) == ("Pollo3470", "2026-08-12T07:34:54Z")
    assert (pull.body_format, pull.default_branch) == ("markdown", "main")
    assert [(event.kind, event.ref) for event in page.events[-2:]] == [
        ("merged", "main"),
        ("head_ref_deleted", "issue/1813"),
    ]
    assert {link.zone for link in page.links} == {"chrome", "header", "body", "timeline", "sidebar"}


def test_an_app_has_one_login_wherever_it_shows():
    page = read(DASH)
    assert "copilot-pull-request-reviewer[bot]" in page.record.reviewers
    assert "github-code-quality[bot]" in set(page.record.reviewers) & {e.actor for e in page.events}


def test_empty_description_is_null():
    pull = read("OctoLinker__testrepo__1.html").record
    assert (pull.body, pull.body_format, pull.default_branch) == (None, None, "master")


def test_real_thread_answer_takes_its_place():
    reader = PullReader(html_of(ARC), manifest()[ARC]["url"])
    placeholder = next(event for event in reader.page().events if event.kind == "review_thread")
    fragment = reader.next_fragment()
    assert fragment.url.endswith("/pull/1817/threads/2558235885?rendering_on_files_tab=false")
    reader.add(fragment, html_of(THREAD))

    page = reader.page()
    event = page.events[placeholder.position]
    [expected] = manifest()[THREAD]["expected"]["comments"]
    assert event.anchor == event.thread == f"discussion_r{expected['id']}"
    assert (event.actor, event.at) == (f"{expected['author']}[bot]", expected["created_at"])
    assert (event.path, event.resolved, event.outdated) == (placeholder.path, True, True)
    assert len(page.record.gaps) == 1


@pytest.mark.parametrize("name", [ARC, "vlakir__SK24mapper__16.html"])
def test_page_cut_before_its_sidebar_is_never_complete(name):
    html = html_of(name)
    end = html.index('id="partial-discussion-sidebar"')
    for cut in range(0, end, end // 25):
        gaps = read_pull(html[:cut], manifest()[name]["url"]).record.gaps
        assert any(gap.cause in ("layout", "truncated") for gap in gaps)


def test_a_hidden_team_is_no_login():
    events = read("department-of-veterans-affairs__vets-api__23158.html").events
    (request,) = (event for event in events if event.anchor == "event-18689765806")
    assert request.subject is None
    assert request.text == "cilestin requested review from a team as code owners"
