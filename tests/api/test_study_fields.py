"""Whole crawls for the fields and rows that secp256k1's data does not hold."""

import pytest

from tests.standin import (
    TOKEN,
    Repo,
    StandIn,
    append,
    comment,
    commit,
    dismissal,
    event,
    issue,
    pull,
    review,
    thread,
)

HUNK = "@@ -7,2 +7,1 @@\r\n a\r\n-b"
SOURCES = ("html", "api")


@pytest.fixture(autouse=True)
def with_token(user):
    user.env = {"GITHUB_TOKEN": TOKEN}


def crawl(user, *items, source="api", **arguments):
    with StandIn(Repo("o/r", items)) as github:
        return user.crawl(github, "o/r", source=source, **arguments)


def of_kind(output, kind, *names):
    events = (each for each in output.table("events") if each["kind"] == kind)
    return [tuple(each[name] for name in names) for each in events]


def gaps(record):
    return [(gap["part"], gap["cause"]) for gap in record["gaps"]]


@pytest.mark.parametrize("source", SOURCES)
def test_marks_and_hunks(user, source):
    marks = {"author_association": "MEMBER", "last_edited_at": "2030-01-01T00:00:00Z"}
    remark = thread(comment("Why?", reactions=2, **marks), line=8, side="left", diff_hunk=HUNK)
    talk = [
        commit(sha="a" * 40),
        comment(reactions=3, **marks),
        comment(author_association="CONTRIBUTOR"),
        review(body="Hm.", threads=[remark], reactions=1, **marks),
    ]
    output = crawl(user, pull(1, timeline=talk), source=source)
    names = ("association", "edited", "reactions")
    assert of_kind(output, "commented", *names) == [("member", True, 3), ("contributor", False, 0)]
    assert of_kind(output, "reviewed", *names, "commit") == [("member", True, 1, "a" * 40)]
    assert of_kind(output, "review_commented", *names, "commit", "line", "side", "diff_hunk") == [
        ("member", True, 2, "a" * 40, 8, "left", "@@ -7,2 +7,1 @@\n a\n-b")
    ]
    assert of_kind(output, "review_commented", "review") == of_kind(output, "reviewed", "anchor")


@pytest.mark.parametrize("source", SOURCES)
def test_a_dismissal_and_a_block(user, source):
    talk = [commit(), review("dismissed", actor="ann", id=7), dismissal(7, message="Stale.")]
    output = crawl(user, pull(1, timeline=[*talk, event("user_blocked")]), source=source)
    assert of_kind(output, "review_dismissed", "subject") == [("ann",)]
    assert of_kind(output, "user_blocked", "actor") == [("maintainer-1",)]
    assert output.pulls[1]["complete"]


@pytest.mark.parametrize("source", SOURCES)
def test_a_followed_issue_keeps_the_time_of_the_closing_that_holds(user, source):
    days = [f"2030-01-0{day}T00:00:00Z" for day in (1, 2, 3, 4)]
    kinds = ("closed", "reopened", "closed", "closed")
    ends = [event(kind, at=day) for kind, day in zip(kinds, days, strict=True)]
    fixed = issue(1, state="closed", timeline=ends, assignees=["ann"], milestone="1.0")
    fixed["closed_at"] = days[2]
    (record,) = crawl(user, fixed, pull(2, body="Fixes #1"), source=source).table("issues")
    assert record["closed_at"] == days[2]
    assert (record["assignees"], record["milestone"]) == (["ann"], "1.0")


def test_files_are_paged_and_the_cap_is_a_gap_that_fails_nothing(user):
    counts = [{"changed_files": n, "additions": n} for n in (250, 3000, 3001)]
    landed = {"state": "merged", "base": "1.x"}
    output = crawl(user, *(pull(n, counts=sizes, **landed) for n, sizes in enumerate(counts, 1)))
    files = [row["item"] for row in output.table("files")]
    assert [files.count(f"o/r#{number}") for number in (1, 2, 3)] == [250, 3000, 3000]
    assert [gaps(output.pulls[number]) for number in (1, 2, 3)] == [
        [], [], [("files", "unavailable")],
    ]  # fmt: skip
    user.run("backports", "o/r", "--check", "--branch", "1.x")


def test_each_kind_of_change_has_its_name(user):
    changes = ["added", "changed", "copied", "modified", "removed", "renamed"]
    files = [{"filename": f"{each} é", "status": each, "additions": 2} for each in changes]
    output = crawl(user, pull(1, files=files))
    rows = [(row["path"], row["change"], row["additions"]) for row in output.table("files")]
    assert rows == [(f"{each} é", each, 2) for each in changes]
    assert (output.pulls[1]["additions"], output.pulls[1]["changed_files"]) == (12, 6)


def test_a_diff_that_the_server_cannot_count_costs_only_the_sizes(user):
    output = crawl(user, pull(1, timeline=[commit(), comment()], is_huge=True))
    record = output.pulls[1]
    assert (record["additions"], gaps(record)) == (None, [("files", "unavailable")])
    assert [each["kind"] for each in output.events(1)] == ["committed", "commented"]


def test_a_review_that_the_timeline_omits_gets_its_row(user):
    item = pull(1, timeline=[commit(), review(threads=[thread("Why?", comment("So.", "bob"))])])
    item["review_comments"][1] |= {
        "pull_request_review_id": 9,
        "created_at": "2030-01-01T00:00:00Z",
    }
    output = crawl(user, item)
    assert of_kind(output, "reviewed", "anchor", "actor")[1:] == [("pullrequestreview-9", "bob")]
    assert of_kind(output, "review_commented", "review")[1] == ("pullrequestreview-9",)


def test_a_commit_that_is_not_followed_has_its_time(user):
    at = "2030-01-01T00:00:00Z"
    output = crawl(user, pull(1, timeline=[commit(at=at)]), follow="none")
    assert of_kind(output, "committed", "at") == [(at,)]
    assert [each["committed_at"] for each in output.table("commits")] == [at]


@pytest.mark.parametrize("source", SOURCES)
def test_a_second_run_changes_no_id_and_finds_no_news_in_the_new_fields(user, source):
    talk = [commit(), comment(reactions=1), event("labeled", label="a"), review(threads=[thread()])]
    repo = Repo("o/r", [pull(1, timeline=talk)])
    with StandIn(repo) as github:
        ids = [each["id"] for each in user.crawl(github, "o/r", source=source).events(1)]
        again = user.crawl(github, "o/r", source=source, refresh="all")
        assert again.report["changes"]["updated"] == []
        append(repo.items[1], comment("More."))
        later = [each["id"] for each in user.crawl(github, "o/r", source=source).events(1)]
    assert later[:-1] == ids
    assert len(set(later)) == len(later)
