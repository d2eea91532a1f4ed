"""Whole crawls: which pull requests are found, and which links are followed."""

from collections import Counter

import pytest

from prcrawl.items import Cause
from tests.standin import (
    Reply,
    Repo,
    StandIn,
    comment,
    commit,
    commit_reference,
    cross_reference,
    issue,
    pull,
)

STATES = ("merged", "closed", "open")


def mixed(count=60):
    """Every fifth number is an issue, and every eleventh is missing."""
    items = [
        issue(n) if n % 5 == 0 else pull(n, state=STATES[n % 3] if n < count - 8 else "merged")
        for n in range(1, count + 1)
        if n % 11
    ]
    return Repo("Owner/Name", items)


def pull_numbers(repo, keep=lambda item: True):
    return sorted(n for n, item in repo.items.items() if item["type"] == "pull" and keep(item))


def asked_twice(output):
    """But for the list page, which is read again at the end to check the repository."""
    asked = Counter(output.asked)
    return [path for path, times in asked.items() if times > 1 + path.endswith("/pulls")]


@pytest.mark.parametrize("layout", ["react", "rails"])
def test_every_pull_request_is_found_within_robots_txt(user, layout):
    repo = mixed(90)
    with StandIn(repo, listing=layout, header=layout) as github:
        output = user.crawl(github, "Owner/Name", follow="none")
    assert output.selected == pull_numbers(repo)
    assert all(pull["complete"] for pull in output.pulls.values())
    assert not [path for path in output.asked if "q=" in path]
    assert not asked_twice(output)
    assert len(output.asked) <= 1.1 * 90
    assert f"has {len(output.selected)} pull requests" in output.log


def test_a_repository_without_issues_or_open_pull_requests(user):
    repo = Repo("o/r", [pull(n, state="merged") for n in (1, 2, 3, 4, 30)], issues_enabled=False)
    with StandIn(repo) as github:
        assert user.crawl(github, "o/r", follow="none").selected == [1, 2, 3, 4, 30]


@pytest.mark.parametrize("numbers", [[], [1, 2, 3], [1, 2, 300, 301, 650], [400]])
def test_no_open_pull_request_and_long_runs_of_missing_numbers(offline, numbers):
    output = offline(Repo("o/r", [pull(n, state="merged") for n in numbers]))()
    assert output.selected == numbers
    assert output.report["outcome"] == "finished"


def beyond_deleted_numbers():
    """No probe upwards from 10 meets 50 or 51."""
    return Repo("o/r", [pull(n, state="merged") for n in (*range(1, 11), 50, 51)])


NARROWED = [
    {"limit": 2},
    {"limit": 2, "state": "merged"},
    {"since": pull(10)["created_at"]},
    {"since": pull(10)["created_at"], "until": pull(60)["created_at"]},
    {"prs": "10-999"},
]


@pytest.mark.parametrize("arguments", NARROWED, ids=str)
def test_a_narrow_crawl_without_refs_fails_until_it_learns_the_highest_number(offline, arguments):
    crawl = offline(beyond_deleted_numbers())
    crawl.rest_error = Cause.RATE_LIMIT
    refused = crawl(**arguments)
    assert 50 not in refused.selected
    assert [failure["cause"] for failure in refused.report["failures"]] == ["rate_limit"]
    crawl.has_updates = True
    output = crawl(**arguments)
    assert (output.outcome, output.selected[-2:]) == ("finished", [50, 51])


@pytest.mark.parametrize(
    "arguments", [{"limit": 99}, {"until": pull(5)["created_at"]}, {"shard": "1/2"}], ids=str
)
def test_the_highest_number_is_not_missed_where_it_changes_nothing(offline, arguments):
    crawl = offline(beyond_deleted_numbers())
    crawl.rest_error = Cause.RATE_LIMIT
    assert crawl(**arguments).outcome == "finished"


def test_a_crawl_of_all_ends_the_alarm_about_the_highest_number(offline):
    crawl = offline(beyond_deleted_numbers())
    crawl.rest_error = Cause.TIMEOUT
    outcomes = [crawl(**arguments).outcome for arguments in ({"limit": 2}, {}, {"limit": 2})]
    assert outcomes == ["incomplete", "finished", "finished"]


def test_the_rest_api_gives_the_highest_number_and_a_site_without_one_gets_a_warning(user):
    repo = beyond_deleted_numbers()
    repo.refs_enabled = False
    repo.add(issue(90, state="closed"))
    with StandIn(repo) as github:
        output = user.crawl(github, "o/r", limit=2, follow="none")
        github.rest_enabled = False
        mirrored = user.crawl(github, "o/r", limit=2, follow="none", output="mirrored")
    assert output.selected == [50, 51]
    assert len([path for path in output.asked if "/pull/" in path]) == 2
    assert "closed pull requests above #12 may be missing" in mirrored.log
    assert "count" in [doubt["cause"] for doubt in mirrored.report["doubts"]]


def test_the_search_ends_where_unused_numbers_redirect_to_issues(user):
    def as_issue(request, respond):
        reply = respond()
        if reply.status == 404 and "/pull/" in request.path:
            return Reply(302, {"Location": request.path.replace("/pull/", "/issues/")})
        return reply

    repo = Repo("o/r", [pull(1), pull(2, state="merged")])
    with StandIn(repo, intercept=as_issue) as github:
        assert user.crawl(github, "o/r").selected == [1, 2]
        repo.add(pull(3, state="merged"))
        assert user.crawl(github, "o/r").selected == [1, 2, 3]


def test_finding_fewer_than_the_site_counts_is_a_failure(user):
    with StandIn(mixed(12), pages={"/Owner/Name/pull/3": Reply(404)}) as github:
        output = user.crawl(github, "Owner/Name", status=1, settings={"PRCRAWL_PROBE_MISSES": 30})
    assert [failure["cause"] for failure in output.report["failures"]] == ["count"]
    assert "1 were not found" in output.log


@pytest.mark.parametrize("typed", ["owner/NAME", "former/name"])
def test_records_carry_the_true_name(user, typed):
    repo = mixed(6)
    repo.former_names = ["former/name"]
    with StandIn(repo) as github:
        user.crawl(github, typed)
    assert [path.name for path in (user.folder / "output").iterdir()] == ["Owner"]
    first = user.output("Owner/Name").pulls[1]
    assert (first["id"], first["url"]) == ("Owner/Name#1", "https://github.com/Owner/Name/pull/1")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"limit": 3}, [57, 58, 59]),
        ({"limit": 2, "state": "closed"}, [46, 49]),
        ({"prs": "3, #7-11"}, [3, 7, 8, 9]),
        ({"prs": "54-9999"}, [54, 56, 57, 58, 59]),
        ({"state": "open"}, pull_numbers(mixed(), lambda item: item["state"] == "open")),
        ({"state": "merged"}, pull_numbers(mixed(), lambda item: item["merged"])),
        ({"since": mixed().items[53]["created_at"]}, [53, 54, 56, 57, 58, 59]),
    ],
)
def test_arguments_narrow_the_selection(offline, arguments, expected):
    output = offline(mixed())(**arguments)
    assert sorted(output.pulls) == output.selected == expected
    assert all(
        output.numbers.count(number) == 1
        for number in pull_numbers(mixed())
        if number in output.numbers
    )
    assert 1 not in output.numbers or 1 in expected or "state" in arguments


@pytest.mark.parametrize("arguments", [{"limit": 3}, {"prs": "54-9999"}, {"state": "open"}])
def test_a_narrow_crawl_requests_no_url_twice(user, arguments):
    with StandIn(mixed()) as github:
        output = user.crawl(github, "Owner/Name", follow="none", **arguments)
    assert output.selected
    assert not asked_twice(output)


def test_a_named_number_that_is_no_pull_request_is_said_so(user):
    with StandIn(mixed()) as github:
        output = user.crawl(github, "Owner/Name", prs="4,5,11", status=1)
    assert output.selected == [4]
    assert "#5: it is an issue" in output.log
    assert "#11: it does not exist" in output.log


OWN, MERGE, REFERRING, FORKED = (letter * 40 for letter in "abcd")


def linked():
    timeline = [
        commit("Mend it", sha=OWN),
        comment("See #2, and #99."),
        cross_reference(3),
        cross_reference("other/lib#7"),
        commit_reference(REFERRING),
        commit_reference(FORKED, repo="fork/r"),
    ]
    items = [
        issue(1),
        pull(2, body="After #4."),
        pull(3, body="Like #9"),
        pull(4),
        pull(9, body="Fixes #1", state="merged", merge_commit=MERGE, timeline=timeline),
    ]
    return Repo("o/r", items), Repo("other/lib", [pull(7)])


@pytest.mark.parametrize(
    ("arguments", "pulls", "issues", "commits"),
    [
        ({}, {2, 3}, {1}, {MERGE, REFERRING}),
        ({"follow": "none"}, set(), set(), set()),
        ({"follow": "issues,pr-commits"}, set(), {1}, {OWN}),
        ({"follow": "pulls", "depth": 2}, {2, 3, 4}, set(), set()),
        ({"follow": "pulls", "scope": "any"}, {2, 3, 7}, set(), set()),
    ],
)
def test_links_are_followed_once_and_after_the_selection(user, arguments, pulls, issues, commits):
    with StandIn(*linked()) as github:
        output = user.crawl(github, "o/r#9", **arguments)
    output = user.output("o/r")
    assert output.selected == [9]
    assert set(output.pulls) - {9} == pulls
    assert {row["number"] for row in output.table("issues")} == issues
    assert {row["sha"] for row in output.table("commits") if row["fetched_at"]} == commits
    assert github.paths()[2] == "/o/r/pull/9"
    assert (
        len(set(github.paths())) == len(github.paths()) - 1 and github.paths()[-1] == "/o/r/pulls"
    )
    assert output.edges("closes", "merged_as", "has_commit", "references") >= {
        ("#9", "closes", "#1"),
        ("#9", "merged_as", f"@{MERGE}"),
        ("#9", "has_commit", f"@{OWN}"),
        ("other/lib#7", "references", "#9"),
        (f"fork/r@{FORKED}", "references", "#9"),
    }


def test_enterprise_server_records_carry_its_host(user):
    with StandIn(*linked(), origin="https://git.example.com") as github:
        output = user.crawl(github, "o/r", prs=9)
    assert output.pulls[9]["url"] == "https://git.example.com/o/r/pull/9"
    assert [row["url"] for row in output.table("issues")] == [
        "https://git.example.com/o/r/issues/1"
    ]


def test_the_newest_open_ones_come_from_the_list_alone(user):
    repo = Repo("o/r", [pull(n, state="open" if n % 2 else "merged") for n in range(1, 121)])
    with StandIn(repo) as github:
        output = user.crawl(github, "o/r", state="open", limit=30, follow="none")
    assert output.selected == list(range(61, 121, 2))
    assert len(output.asked) == 1 + 4 + 30


def test_a_failed_link_does_not_hide_a_pull_request_that_was_not_found(user):
    pages = {f"/o/r/commit/{MERGE}": Reply(500), "/o/r/issues/1": Reply(500)}
    with StandIn(*linked(), pages=pages) as github:
        user.crawl(github, "o/r", prs=9, status=1)
        github.repos[0].add(pull(6, state="merged"))
        github.pages["/o/r/pull/6"] = Reply(404)
        output = user.crawl(github, "o/r", status=1, settings={"PRCRAWL_PROBE_MISSES": 10})
    assert ("o/r#6", "not_found") in [(f["id"], f["cause"]) for f in output.report["failures"]]


def test_a_store_under_a_former_name_says_where_the_crawl_went(user):
    repo = Repo("o/old", [pull(1)])
    with StandIn(repo) as github:
        user.crawl(github, "o/old")
        github.repos = [Repo("o/new", [pull(1)])]
        github.repos[0].former_names = ["o/old"]
        old = user.crawl(github, "o/old")
    assert "is now called o/new" in old.report["message"]
    assert user.output("o/new").selected == [1]
