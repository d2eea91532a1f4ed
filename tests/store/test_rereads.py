"""What a later crawl keeps of the files, sizes and fields that another source gave."""

from dataclasses import replace

import pytest

from prcrawl.items import Cause, Commit, Event, File, Gap, Page, Pull
from prcrawl.store.rereads import merge_reads
from tests.helpers.git_project import lines, project
from tests.standin import (
    TOKEN,
    Repo,
    StandIn,
    comment,
    commit,
    commit_reference,
    pull,
    review,
    thread,
)

SIZES = {"additions": 1, "deletions": 0, "changed_files": 1}
EVENT_FIELDS = ("at", "association", "edited", "reactions", "review", "commit", "line", "diff_hunk")


@pytest.fixture
def user(user):
    user.env = {"GITHUB_TOKEN": TOKEN}
    return user


def read(source, path=None, events=(), *, has_clone=False, **fields):
    known = {"state": "open", "head_sha": "b", "commits": ["a", "b"], "commits_count": 2}
    record = Pull(id="o/r#1", url="", repo="o/r", number=1, source=source, **known | fields)
    record.complete = not record.gaps
    return Page(
        record=record,
        events=list(events),
        files=[File(path=path, change="added")] if path else [],
        commits=[Commit(id="o/r@b", url="", repo="o/r", sha="b")] if has_clone else [],
    )


def diff_of(page):
    return [file.path for file in page.files], page.record.base_sha, page.record.additions


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, (["clone"], "merge base", 1)),
        ({"base_sha": "tip"}, (["clone"], "merge base", 1)),
        ({"commits": ["a"]}, (["clone"], "merge base", 1)),
        ({"head_sha": None}, (["clone"], "merge base", 1)),
        ({"head_sha": "c"}, ([], None, None)),
        ({"commits_count": 1}, ([], None, None)),
        ({"base_ref": "1.x"}, ([], None, None)),
        ({"additions": 5}, ([], None, 5)),
    ],
)
def test_a_page_keeps_the_files_with_their_base_unless_the_change_differs(fields, expected):
    old = read("html", "clone", has_clone=True, base_sha="merge base", **SIZES)
    assert diff_of(merge_reads(read("html", **fields), old)) == expected


@pytest.mark.parametrize(("has_clone", "expected"), [(True, "old"), (False, "new")])
def test_the_apis_files_replace_the_apis_and_not_the_clones(has_clone, expected):
    old = read("api", "old", has_clone=has_clone, base_sha="old", **SIZES)
    new = read("api", "new", base_sha="new", **SIZES)
    assert diff_of(merge_reads(new, old)) == ([expected], expected, 1)


@pytest.mark.parametrize("cause", [Cause.UNAVAILABLE, Cause.HTTP])
def test_a_short_list_of_files_keeps_a_gap_that_fails_no_crawl_of_pages(cause):
    page = read("api", "first", gaps=[Gap("files", cause, "url")])
    for _ in range(2):
        page = merge_reads(read("html"), page)
        assert (len(page.files), page.record.complete) == (1, False)
        assert page.record.gaps == [Gap("files", Cause.UNAVAILABLE, "url")]


@pytest.mark.parametrize(("head", "line"), [("b", 7), ("c", None)])
def test_a_comments_line_is_kept_until_a_push(head, line):
    old = read("api", events=[Event(kind="review_commented", anchor="r1", line=7)])
    new = read("html", events=[Event(kind="review_commented", anchor="r1")], head_sha=head)
    assert merge_reads(new, old).events[0].line == line


@pytest.mark.parametrize(
    ("cause", "state", "earlier_cause", "is_kept"),
    [
        (Cause.HTTP, "open", Cause.ROBOTS, True),
        (Cause.HTTP, "open", Cause.HTTP, False),
        (Cause.LAYOUT, None, Cause.HTTP, True),
        (Cause.COUNT, "open", Cause.ROBOTS, False),
    ],
)
def test_a_read_with_a_failure_replaces_no_better_one(cause, state, earlier_cause, is_kept):
    old = read("html", gaps=[Gap("thread", earlier_cause, "url")])
    new = read("html", state=state, gaps=[Gap("timeline", cause, "url")])
    assert (merge_reads(new, old) is old) == is_kept


def test_pages_keep_the_fields_that_the_api_gave(user):
    hunk = "@@ -1,8 +1,8 @@\n" + "\n".join(f" line {number}" for number in range(8))
    remark = thread("Why?", comment("So.", "bob"), line=8, diff_hunk=hunk)
    talk = [commit(), commit(), comment(author_association="NONE"), review(threads=[remark])]
    item = pull(1, timeline=talk, author_association="NONE", counts={"changed_files": 2})

    def rows(output):
        events = [each for each in output.events(1) if each["kind"] != "commits_pushed"]
        fields = [[each[name] for name in EVENT_FIELDS] for each in events]
        record = [output.pulls[1][name] for name in ("association", *SIZES)]
        return fields, record, output.table("files")

    with StandIn(Repo("o/r", [item])) as github:
        from_api = rows(user.crawl(github, "o/r", source="api"))
        assert rows(user.crawl(github, "o/r", output="pages"))[0] != from_api[0]
        for _ in range(2):
            output = user.crawl(github, "o/r", refresh="all")
            assert (output.pulls[1]["source"], rows(output)) == ("html", from_api)


def test_pages_keep_the_time_of_each_reference_in_one_row(user):
    times = ["2030-01-01T00:00:00Z", "2030-01-01T00:05:00Z"]
    references = [commit_reference(repo="ann/r", at=time) for time in times]

    def times_in(**arguments):
        events = user.crawl(github, "o/r", refresh="all", **arguments).events(1)
        return [each["at"] for each in events if each["kind"] == "referenced"]

    with StandIn(Repo("o/r", [pull(1, timeline=[commit(), *references])])) as github:
        assert times_in(output="pages") == [times[0]] * 2
        assert times_in(source="api") == times_in() == times


def talk(*names):
    """Events by their anchors: review `a` begins a thread, and review `b` wraps the reply in it."""
    events = {
        "a": Event(kind="reviewed", at="1", review="a"),
        "first": Event(kind="review_commented", at="1", thread="first", review="a"),
        "reply": Event(kind="review_commented", at="3", thread="first", review="b"),
        "collapsed": Event(kind="review_thread", thread="first"),
        "early": Event(kind="commented", at="2"),
        "b": Event(kind="reviewed", at="3", review="b"),
        "late": Event(kind="commented", at="4"),
    }
    return [replace(events[name], anchor=name) for name in names]


@pytest.mark.parametrize(
    ("on_page", "expected"),
    [
        ("a first reply", "a first reply b"),
        ("a first reply late", "a first reply b late"),
        ("a collapsed early late", "a first reply early b late"),
        ("a first early", "a first early"),
    ],
)
def test_a_review_that_wraps_a_reply_lasts_as_long_as_the_reply(on_page, expected):
    page = read("api", events=talk("a", "first", "reply", "early", "b"))
    for _ in range(2):
        shown = [replace(event, review=None) for event in talk(*on_page.split())]
        page = merge_reads(read("html", events=shown), page)
        assert [event.anchor for event in page.events] == expected.split()


def test_the_clones_files_replace_the_apis_and_outlast_both_sources(user):
    git = project(user.folder / "site")
    git.pull("Rename the parser", {"parser.c": None, "reader.c": lines("parse")})

    def rows(**arguments):
        output = user.crawl(github, "o/r", refresh="all", **arguments)
        return output.table("files"), [each["base_sha"] for each in output.pulls.values()]

    with StandIn(git.repo) as github:
        from_api = rows(source="api")
        from_clone = rows(git="clone")
        assert [files[-1]["old_path"] for files, _ in (from_api, from_clone)] == [None, "parser.c"]
        assert rows() == rows(source="api") == from_clone
