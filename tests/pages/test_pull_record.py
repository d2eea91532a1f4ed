import json

import pytest

from prcrawl.pages.pull import read_pull
from tests.helpers.pull_markup import (
    AT,
    NEW,
    URL,
    author,
    branch,
    comment,
    commit,
    commit_link,
    gaps_of,
    load_more,
    page,
    row,
)


def test_merged_under_the_rails_header():
    merge = row(f"Merged via the queue into {branch('main')} with commit {commit_link(NEW)}")
    pull = read_pull(page(merge, status="Merged"), URL).record
    assert (pull.title, pull.author, pull.created_at) == ("Mend `x`", "bob", "2026-01-01T00:00:00Z")
    assert (pull.state, pull.merged_by, pull.merge_commit) == ("merged", "max", NEW)
    assert pull.merged_at == pull.closed_at == AT
    assert (pull.head_repo, pull.head_ref, pull.closes) == ("bob/tool", "fix", None)
    assert pull.complete


@pytest.mark.parametrize(
    ("status", "later", "closed_at"),
    [("Closed", "", AT), ("Open", "", None), ("Closed", load_more("a", 9), None)],
)
def test_closing_time_comes_from_the_last_closing(status, later, closed_at):
    html = page(row(f"{author()} closed this") + later, status=status)
    assert read_pull(html, URL).record.closed_at == closed_at


@pytest.mark.parametrize(("text", "head_ref"), [("unknown repository", None), ("bob:fix", "fix")])
def test_deleted_fork(text, head_ref):
    pull = read_pull(page(head=f'<span class="commit-ref head-ref">{text}</span>'), URL).record
    assert (pull.head_repo, pull.head_ref, pull.complete) == (None, head_ref, True)


def test_milestone():
    html = page(milestone='<a href="/acme/tool/milestone/4"> <strong>v 2</strong> </a>')
    assert read_pull(html, URL).record.milestone == "v 2"


def react_page(pull, badge=""):
    data = json.dumps({"payload": {"pullRequestsLayoutRoute": {"pullRequest": pull}}})
    script = f'<script data-target="react-app.embeddedData">{data}</script>{badge}'
    return page().replace('id="partial-discussion-header"', "").replace("<body>", f"<body>{script}")


@pytest.mark.parametrize(("status", "draft"), [("draft", True), ("pullOpened", False)])
def test_open_under_the_react_header(status, draft):
    stated = {"title": "T", "state": "OPEN", "baseBranch": "main", "commitsCount": 0}
    html = react_page(stated | {"mergeCommitSha": NEW}, f'<span data-status="{status}"></span>')
    pull = read_pull(html, URL).record
    assert (pull.state, pull.draft, pull.merge_commit, pull.complete) == ("open", draft, None, True)


def test_payload_of_the_wrong_types_is_a_gap():
    read = read_pull(react_page({"title": 5, "state": {}, "author": [], "createdTime": 1}), URL)
    assert (read.record.title, gaps_of(read)[0]) == (None, ("header", "layout"))


@pytest.mark.parametrize(
    ("declared", "url"),
    [
        ("https://git.example/Acme/New/pull/7", "https://git.example/Acme/New/pull/7"),
        ("https://github.com/login", URL),
        ("https://[", URL),
    ],
)
def test_identity_is_the_pages_own(declared, url):
    html = page().replace("<head>", f'<head><meta property="og:url" content="{declared}">')
    assert read_pull(html, URL).record.url == url


@pytest.mark.parametrize(
    ("marker", "part"),
    [
        ("gh-header-meta", "header"),
        ("js-comment-body", "description"),
        ("js-discussion", "timeline"),
        ("partial-discussion-sidebar", "sidebar"),
        ("js-issue-labels", "sidebar"),
    ],
)
def test_renamed_markup_is_a_gap(marker, part):
    read = read_pull(page().replace(marker, "renamed"), URL)
    assert gaps_of(read) == [(part, "layout")]
    assert read.links and read.meta and not read.record.complete


def test_rows_that_cannot_be_read_are_gaps():
    group = '<div class="js-timeline-item"><div class="Renamed">ann closed this</div></div>'
    read = read_pull(page(group + comment(1).replace("js-comment-body", "renamed")), URL)
    assert gaps_of(read) == [("timeline", "layout"), ("comment", "layout")]


@pytest.mark.parametrize("html", ["", '{"a": 1}', "\x00<", "<div>" * 3000, "<frameset>"])
def test_no_page_at_all(html):
    parts = [part for part, _ in gaps_of(read_pull(html, URL))]
    assert parts == ["header", "description", "timeline", "sidebar"]


@pytest.mark.parametrize(
    ("shown", "stated", "more", "gaps"),
    [
        (2, 2, "", []),
        (2, 3, "", [("commits", "count")]),
        (250, 1130, "", [("commits", "unavailable")]),
        (2, 3, load_more("a", 1), [("timeline", "unread")]),
    ],
)
def test_commits_are_counted(shown, stated, more, gaps):
    rows = "".join(commit(f"{number:040x}") for number in range(shown))
    assert gaps_of(read_pull(page(rows + more, commits=stated), URL)) == gaps
