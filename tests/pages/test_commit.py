import json

import pytest

from prcrawl.items import Gap
from prcrawl.pages.commit import read_commit
from tests.helpers.samples import damaged, embedding, real_page

SHA, OTHER = "a1" * 20, "b2" * 20
URL = f"https://github.com/Org/Tool/commit/{SHA}"


def route(**changes):
    commit = {
        "oid": SHA,
        "url": f"/Org/Tool/commit/{SHA}",
        "shortMessageMarkdown": "<div>Fix it</div>",
        "bodyMessageHtml": "",
        "authors": [{"login": "ada", "path": "/ada"}],
        "authoredDate": "2025-01-01T01:00:00.000+02:00",
        "parents": [OTHER],
    }
    totals = {"additions": 1, "deletions": 0, "filesChanged": 1}
    return {"commitRoute": {"commit": commit | changes, "headerInfo": totals}}


@pytest.mark.parametrize(
    ("name", "authored_at"),
    [("2f2415b", "2025-08-04T16:23:35Z"), ("b0775a9", "2016-02-14T10:48:57Z")],
)
def test_real_pages(name, authored_at):
    html, url, expected = real_page(name)
    commit = read_commit(html, url.lower()).record
    assert (commit.url, commit.sha) == (url, expected["oid"])
    assert (commit.message, commit.author) == (expected["headline"], expected["author"])
    assert (commit.authored_at, commit.parents) == (authored_at, expected["parents"])
    assert (commit.additions, commit.deletions) == (expected["additions"], expected["deletions"])
    assert commit.files_changed == len(expected["files"])
    assert (commit.complete, commit.gaps) == (True, [])


def test_a_real_payload_that_was_cut_down_says_what_it_lacks():
    text, url, expected = real_page("d5791b0")
    commit = read_commit(embedding(json.loads(text)["payload"]), url).record
    assert (commit.sha, commit.author) == (expected["oid"], expected["author"])
    assert commit.parents == expected["parents"]
    assert commit.gaps == [Gap("message", "layout", url), Gap("files", "layout", url)]
    assert not commit.complete


def test_the_page_gives_the_true_name_and_full_sha():
    commit = read_commit(embedding(route()), "https://github.com/org/tool/commit/a1a1a1a").record
    assert (commit.id, commit.url, commit.complete) == (f"Org/Tool@{SHA}", URL, True)


@pytest.mark.parametrize(
    ("headline", "body", "message"),
    [
        ("Use <code>a &lt; b</code>", "  one\n\ntwo\n", "Use `a < b`\n\n  one\n\ntwo"),
        ("A long li…", "…ne\n\nMore", "A long line\n\nMore"),
        ('Fix (<a href="/Org/Tool/pull/3">#3</a>)', "", "Fix (#3)"),
        ('Fix <a href="/Up/Tool/pull/3">Up#3</a>', "", "Fix Up/Tool#3"),
        (
            "Fix",
            f'(cherry picked from commit <a href="/Org/Tool/commit/{OTHER}"><tt>b2b2b2b</tt></a>)',
            f"Fix\n\n(cherry picked from commit {OTHER})",
        ),
        (
            "Fix",
            '<a href="https://github.com/Org/Tool/pull/3#issuecomment-4">#3 (comment)</a>',
            "Fix\n\nhttps://github.com/Org/Tool/pull/3#issuecomment-4",
        ),
    ],
)
def test_the_message_reads_as_it_was_written(headline, body, message):
    html = embedding(route(shortMessageMarkdown=f"<div>{headline}</div>", bodyMessageHtml=body))
    assert read_commit(html, URL).record.message == message


def test_links_in_the_message_come_once():
    shown, hidden = '<a href="/Org/Tool/pull/3">#3</a>', '<a href="/Org/Tool/pull/4">#4</a>'
    page = read_commit(
        f"<main>{shown}</main>" + embedding(route(bodyMessageHtml=shown + hidden)), URL
    )
    assert [(link.text, link.zone) for link in page.links] == [("#3", "body"), ("#4", "body")]


@pytest.mark.parametrize(
    ("author", "login"),
    [({"login": "ci", "path": "/apps/ci"}, "ci[bot]"), ({"displayName": "Ada L."}, None)],
)
def test_authors(author, login):
    commit = read_commit(embedding(route(authors=[author])), URL).record
    assert (commit.author, commit.complete) == (login, True)


def test_a_rails_page_with_two_people_and_a_parent_missing():
    html = f"""<div class="commit full-commit"><p class="commit-title">Merge</p>
      <div class="commit-desc"><pre>Why\nand how</pre></div>
      <div class="commit-meta"><span class="commit-author">Ada</span> authored and
        <a class="commit-author" href="/bob">bob</a> committed
        <relative-time datetime="2020-01-01T00:00:00Z"></relative-time>
        <span class="sha-block">2 parents <a class="sha" href="/Org/Tool/commit/{OTHER}"></a>"""
    commit = read_commit(html, URL).record
    assert (commit.message, commit.author) == ("Merge\n\nWhy\nand how", None)
    assert (commit.authored_at, commit.committed_at) == (None, "2020-01-01T00:00:00Z")
    assert [gap.part for gap in commit.gaps] == ["parents", "files"]


def test_an_unknown_layout_keeps_links_and_meta():
    page = read_commit('<title>T</title><main><a href="/Org/Tool/pull/3">#3</a></main>', URL)
    assert (page.record.id, page.record.message) == (f"Org/Tool@{SHA}", None)
    assert (page.record.complete, page.record.gaps) == (False, [Gap("commit", "layout", URL)])
    assert [link.zone for link in page.links] == ["body"]
    assert [tag.content for tag in page.meta] == ["T"]


def test_no_shape_of_json_passes_a_partial_commit_as_whole():
    for payload in damaged(route()):
        commit = read_commit(embedding(payload), URL).record
        assert commit.id == f"Org/Tool@{SHA}"
        assert commit.complete == (not commit.gaps)
        if commit.complete:
            assert None not in (commit.message, commit.parents, commit.additions)
