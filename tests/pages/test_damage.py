"""Pages that are cut off, changed, too deep or oddly encoded."""

import json
import re
import sqlite3

import msgspec
import pytest

from prcrawl.pages.commit import read_commit
from prcrawl.pages.issue import read_issue
from prcrawl.pages.limits import MAX_HTML_DEPTH, MAX_JSON_DEPTH, decode_json
from prcrawl.pages.pull import PullReader, read_pull
from prcrawl.pipelines.links import normalise_links
from tests.helpers import pull_markup as markup
from tests.helpers.pull_markup import URL, author, gaps_of, row
from tests.helpers.samples import embedding, real_page
from tests.pages.test_pull_real_pages import ARC, html_of, manifest

READERS = {"pull": read_pull, "issue": read_issue, "commit": read_commit}


def sample(kind):
    if kind == "pull":
        return html_of(ARC), manifest()[ARC]["url"]
    return real_page("kepano" if kind == "issue" else "ashu-7683")[:2]


def causes(page):
    assert page.record.complete == (not page.record.gaps)
    return {gap.cause for gap in page.record.gaps} - {"unread"}


def nested_json(depth):
    script = embedding({"x": "HERE"})
    return script.replace('"HERE"', "[" * depth + "1" + "]" * depth)


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize(
    "body", ["", '{"payload": {}}', "<html><body><script src=/a.js></script></body></html>"]
)
def test_an_answer_with_nothing_to_read_is_a_layout_gap(kind, body):
    assert causes(READERS[kind](body, sample(kind)[1])) == {"layout"}


@pytest.mark.parametrize("kind", READERS)
def test_a_missing_payload_is_a_layout_gap(kind):
    html, url = sample(kind)
    page = READERS[kind](html.replace("react-app.embeddedData", "other"), url)
    assert causes(page) == {"layout"}
    assert page.meta


def test_renamed_classes_leave_the_meta_and_the_links_that_matter():
    html, url = sample("pull")
    renamed = re.sub(r'\b(class|id|data-partial-name)="[^"]*"', r'\1="x"', html)
    whole, page = read_pull(html, url), read_pull(renamed, url)
    assert causes(page) == {"layout"}
    assert page.meta == whole.meta
    kept = [{link.target for link in normalise_links(one, "content")} for one in (whole, page)]
    assert len(kept[0]) > 3
    assert kept[0] <= kept[1]


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize(
    "deep",
    [
        "<div>" * 500_000,
        "<b>" * (MAX_HTML_DEPTH + 1),
        nested_json(MAX_JSON_DEPTH),
        nested_json(10**6),
    ],
    ids=["blocks", "inline", "json", "much json"],
)
def test_past_a_depth_limit_is_a_gap(kind, deep):
    html, url = sample(kind)
    page = READERS[kind](html.replace("</body>", f"{deep}</body>"), url)
    assert causes(page) == {"too_large"}
    assert page.meta


def test_within_the_depth_limits_all_is_read():
    depth = MAX_HTML_DEPTH - 20
    deep = markup.comment(1).replace("Text", "<span>" * depth + "Text" + "</span>" * depth)
    page = read_pull(markup.page(deep + "<br>" * depth + nested_json(MAX_JSON_DEPTH - 2)), URL)
    assert (gaps_of(page), page.events[0].body) == ([], "Text")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [("<div>" * 500_000, "too_large"), (markup.comment(2)[:-6], "truncated"), ("", "layout")],
    ids=["deep", "cut", "empty"],
)
def test_a_damaged_fragment_names_its_cause(answer, cause):
    reader = PullReader(markup.page(markup.load_more("a", 1)), URL)
    reader.add(reader.next_fragment(), answer)
    assert gaps_of(reader.page()) == [("timeline", cause)]


def test_json_keeps_pairs_and_backslashes_and_replaces_what_is_no_text():
    assert decode_json(json.dumps("😀\\ud800\ud800\0\udc00")) == "😀\\ud800" + "\ufffd" * 3


@pytest.mark.parametrize(
    "odd", ["&#xD800;", "&#0;", "\0", "\ud800", "\\ud800", "\\u0000"], ids=ascii
)
def test_odd_characters_give_text_that_can_be_stored(odd):
    html, url = sample("issue")
    issue = read_issue(html.replace('"title":"', f'"title":"{odd}'), url)
    pull = read_pull(markup.page().replace("Mend", odd), URL)
    for page in (issue, pull):
        assert page.record.complete
        assert b"\\u0000" not in msgspec.json.encode(page).replace(b"\\\\", b"")
        store = sqlite3.connect(":memory:")
        assert store.execute("select ?", [page.record.title]).fetchone() == (page.record.title,)
        store.close()


@pytest.mark.parametrize(
    ("rows", "part"),
    [
        ('<div class="js-timeline-item"></div>', "timeline"),
        ('<div class="TimelineItem"></div>', "row"),
        (row(f"{author()} added the label"), "row"),
        (row(f"added the {markup.label('bug')} label"), "row"),
        (row(f"{author()} mentioned this pull request"), "row"),
        (row(f"{author()} closed this").replace("datetime", "x"), "row"),
        (markup.comment(1).replace("datetime", "x"), "comment"),
        (markup.comment(1).replace("author", "x"), "comment"),
        (markup.review().replace("datetime", "x"), "review"),
        (markup.review(inside=markup.thread()), "thread"),
    ],
    ids=range(10),
)
def test_a_row_that_lacks_what_its_sort_always_shows(rows, part):
    assert gaps_of(read_pull(markup.page(rows), URL)) == [(part, "layout")]


def test_a_merged_pull_request_needs_its_merge_row():
    assert gaps_of(read_pull(markup.page(status="Merged"), URL)) == [("merge", "count")]
