"""The real files in pages/more, and the faults that they brought to light."""

import json
import re
from collections import Counter

import pytest
from scrapy.http import Response

from prcrawl.errors import FetchError
from prcrawl.inspection import inspect_page
from prcrawl.items import Cause
from prcrawl.middlewares.responses import asked_wait, html_of, is_refusal, location_of
from prcrawl.pages.commit import read_commit
from prcrawl.pages.document import parse
from prcrawl.pages.issue import read_issue
from prcrawl.pages.listing import highest_number, read_listing
from prcrawl.pages.pull import PullReader, read_pull
from tests.helpers import pull_markup as markup
from tests.helpers.samples import more_manifest, more_page
from tests.pages import test_pull_real_pages as earlier

VSCODE, QUEUED = "295817", "fixtures__1"
PULLS = [VSCODE, "SK24mapper__15", QUEUED, "fixtures__3", "fixtures__7"]
OTHER_PAGES = ["bd2e0c9", "3129", "__pulls", "__issues", "304843-files"]


def test_every_file_of_the_manifest_is_tested():
    names = [*PULLS, *OTHER_PAGES, "rails-rows", "response-headers"]
    assert [sum(name in e["file"] for name in names) for e in more_manifest()] == [1] * len(names)


@pytest.mark.parametrize("name", PULLS)
def test_pull_gives_every_expected_value(name):
    html, url, expected = more_page(name)
    page = read_pull(html, url)
    pull = page.record
    if name == QUEUED:
        # The manifest has the row's wording. The label was on already, so its removal came first.
        expected["event_kinds"][6:8] = ["unlabeled", "labeled"]
    sources = (e for e in page.events if e.kind == "cross_referenced")
    gaps = Counter(gap.part for gap in pull.gaps if gap.cause == "unread")
    assert gaps["timeline"] == bool(expected.pop("hidden_items"))
    assert expected == {key: getattr(pull, key, None) for key in expected} | {
        "state": "draft" if pull.draft else pull.state,
        "commit_shas": pull.commits,
        "deferred_threads": gaps["thread"],
        "event_kinds": [event.kind for event in page.events],
        "cross_references": [
            {"repo": repo, "number": int(number), "type": event.target_kind}
            for event in sources
            for repo, number in [event.target.split("#")]
        ],
    }
    assert pull.complete == (name != VSCODE)


@pytest.mark.parametrize("name", PULLS)
def test_events_replay_to_the_labels(name):
    page = read_pull(*more_page(name)[:2])
    last = {event.label: event.kind for event in page.events if event.label}
    assert {label for label, kind in last.items() if kind == "labeled"} == set(page.record.labels)


@pytest.mark.parametrize("name", PULLS[2:])
def test_a_suggested_reviewer_is_no_reviewer(name):
    assert read_pull(*more_page(name)[:2]).record.reviewers == []


def test_what_a_visitor_cannot_load_is_no_failure():
    reader = PullReader(*more_page(VSCODE)[:2])
    for fragment in iter(reader.next_fragment, None):
        fragment.cause = Cause.ROBOTS
    assert Counter(markup.gaps_of(reader.page())) == {
        ("thread", "robots"): 7,
        ("conversations", "robots"): 2,
        ("timeline", "robots"): 1,
        ("review", "unavailable"): 1,
    }


@pytest.mark.parametrize("name", [VSCODE, earlier.DASH])
def test_each_side_of_a_real_fold_holds_thirty_items(name):
    html = more_page(name)[0] if name == VSCODE else earlier.html_of(name)
    sides = [""]
    for node in parse(html).css('.js-timeline-item, form[action*="timeline_more_items"]'):
        if node.tag == "form":
            sides.append("")
        else:
            sides[-1] += node.html
    assert len(sides) == 2
    for side in sides:
        for announced in (30, 31):
            reader = PullReader(markup.page(markup.load_more("a", announced)), markup.URL)
            reader.add(reader.next_fragment(), side)
            assert (("timeline", "count") in markup.gaps_of(reader.page())) == (announced > 30)


@pytest.mark.parametrize("count", [11, 10, 2])
def test_replies_elsewhere_do_not_make_up_for_a_short_response(count):
    html, url, expected = more_page(VSCODE)
    reader = PullReader(html, url)
    reader.add(reader.next_fragment(), "".join(map(markup.comment, range(count))))
    is_short = ("timeline", "count") in markup.gaps_of(reader.page())
    assert is_short == (count < expected["hidden_items"])


def test_rows_of_2020():
    *groups, empty = parse(more_page("rails-rows")[0]).css(".js-timeline-item")
    pages = [read_pull(markup.page(group.html), markup.URL) for group in groups]
    assert all(page.record.complete for page in pages)
    assert {event.kind for page in pages for event in page.events} == {
        "labeled", "unlabeled", "assigned", "unassigned", "milestoned", "demilestoned", "closed",
        "reopened", "added_to_project", "moved_columns_in_project", "comment_deleted",
        "referenced", "cross_referenced",
    }  # fmt: skip
    page = read_pull(markup.page(empty.html), markup.URL)
    assert markup.gaps_of(page) == [("reference", "unavailable")]


def test_commit():
    html, url, _ = more_page("bd2e0c9")
    commit = read_commit(html, url).record
    assert commit.message.split("\n\n")[:2] == [
        "Allow comma separated values in `--no-emit-package` (#18565)",
        "Closes #18560",
    ]
    assert commit.message.splitlines()[-1].startswith("Co-authored-by: ")
    assert (commit.url, commit.author, commit.complete) == (url, "zanieb", True)

    keys = rb'("(?:shortMessageMarkdown|bodyMessageHtml)":)"(?:[^"\\]|\\.)*"'
    wordless = read_commit(re.sub(keys, rb'\1"<div></div>"', html), url).record
    assert (wordless.message, wordless.gaps) == (None, [])


def test_issue():
    page = read_issue(*more_page("3129")[:2])
    assert (page.record.state, len(page.events)) == ("closed", 15)
    assert markup.gaps_of(page) == [("timeline", "unavailable")]
    [duplicate] = (event for event in page.events if event.kind == "marked_as_duplicate")
    assert duplicate.target == "openai/codex#3545"
    assert [bool(e.target) for e in page.events if e.kind == "referenced"] == [False, True]


def test_lists():
    listing = read_listing(*more_page("__pulls")[:2])
    assert (listing.readable, len(listing.rows)) == (True, 25)
    assert (listing.open_count, listing.closed_count) == (825, 87396)
    assert highest_number(*more_page("__issues")[:2]) == 137674


@pytest.mark.parametrize("name", [*PULLS, *OTHER_PAGES])
def test_inspect_finds_the_address_despite_a_stale_og_url(name):
    body, url, _ = more_page(name)
    html = body.decode(errors="replace")
    stale, count = re.subn(r'(og:url" content=")[^"]*', r"\1https://github.com/o/r/pull/9", html)
    assert count == 1
    assert inspect_page(html).summary["url"] == inspect_page(stale).summary["url"] == url


def test_response_headers():
    for saved in json.loads(more_page("response-headers")[0]):
        response = Response(saved["url"], status=saved["status"], headers=saved["headers"])
        assert (is_refusal(response), asked_wait(response)) == (False, None)
        assert location_of(response) == saved["headers"].get("Location")
        if saved["status"] == 404:
            with pytest.raises(FetchError) as raised:
                html_of(response)
            assert raised.value.cause == Cause.NOT_FOUND
