"""Pull requests that go and come back, and repositories that are hidden, renamed or replaced."""

import json
import shutil

import pytest

from prcrawl.items import Cause
from prcrawl.plan.requests import ListRequest
from prcrawl.store.database import Store
from prcrawl.store.doubts import find_doubts
from tests.helpers.changing_site import SELECTIONS, check_changing_site
from tests.helpers.running import ROOT
from tests.standin import TOKEN, Reply, Repo, StandIn, issue, pull
from tests.store.test_edges import history

SOURCES = ["html", "api"]
ONE_AT_A_TIME = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1}


@pytest.fixture(autouse=True)
def token(user):
    user.env = {"GITHUB_TOKEN": TOKEN}


def merged(numbers, name="o/r", **fields):
    return Repo(name, [pull(number, state="merged", **fields) for number in numbers])


def after(github, count, change):
    """Call `change` once, just before the site answers its request number `count` from now."""
    due = len(github.requests) + count

    def intercept(request, respond):
        if len(github.requests) == due:
            change()
        return respond()

    github.intercept = intercept


# The API's list filters by state and by shard in one place, so `open` stands for those there.
@pytest.mark.parametrize(
    ("source", "selection"),
    [("html", name) for name in SELECTIONS]
    + [("api", name) for name in ("limit", "since", "open", "range")],
)
def test_a_run_fails_or_is_whole_and_a_healthy_rerun_is_whole(user, source, selection):
    assert sum(check_changing_site(user, source, selection, seed=0, rounds=1)) == 1


@pytest.mark.parametrize(
    "arguments",
    [{"prs": "1-30"}, {"since": "2000-01-01", "limit": 99}, {"limit": 15}, {"shard": "1/1"}],
)
def test_absent_numbers_are_named_and_requested_again(offline, arguments):
    crawl = offline(merged(range(1, 31)))
    crawl.errors = dict.fromkeys(range(16, 26), Cause.NOT_FOUND)
    first = crawl({"PRCRAWL_PROBE_MISSES": 20}, **arguments)
    named = {each["id"] for each in first.report["unreachable"]}
    assert named == {f"o/r#{number}" for number in range(16, 26)}
    crawl.errors = {}
    second = crawl(**arguments)
    assert set(range(16, 31)) <= set(second.selected)
    assert (second.outcome, second.report["unreachable"]) == ("finished", [])


def test_any_number_of_absent_ones_come_back_in_one_run_and_few_are_tried_in_vain(offline):
    crawl = offline(merged([*range(1, 151), 400]))
    crawl.errors = dict.fromkeys(range(1, 151), Cause.NOT_FOUND)
    crawl(prs="1-150")
    crawl(prs="1-150")
    assert len(crawl(prs="1-150").numbers) <= 150
    crawl.errors = {}
    assert len(crawl(prs="1-150").selected) == 150


def test_a_dead_link_to_a_number_without_a_ref_is_requested_again_like_any_other(user):
    with StandIn(Repo("o/r", [issue(1), pull(2, body="Fixes #1")])) as github:
        github.pages["/o/r/issues/1"] = Reply(404)
        asked = ["/o/r/issues/1" in user.crawl(github, "o/r").asked for _ in range(3)]
    assert asked == [True, True, False]


def test_a_dead_link_is_requested_again_less_and_less_often(user):
    with StandIn(
        Repo("o/r", [pull(1), pull(3, body="See #1")]), pages={"/o/r/pull/1": Reply(404)}
    ) as github:
        github.repos[0].items[1]["state"] = "closed"
        asked = ["/o/r/pull/1" in user.crawl(github, "o/r", prs=3).asked for _ in range(4)]
    assert asked == [True, True, False, True]


@pytest.mark.parametrize(
    ("source", "wall"),
    [
        ("html", Reply(404)),
        ("html", Reply(302, {"Location": "https://github.com/login"})),
        ("html", Reply(451)),
        ("api", Reply(403, body='{"message": "Resource protected by SAML enforcement."}')),
        ("api", Reply(body='{"data": {"repository": null}}')),
    ],
)
def test_a_repository_that_vanishes_while_links_are_followed_leaves_no_absence(user, source, wall):
    repo = Repo(
        "o/r", [*map(issue, range(1, 61)), pull(61, body=" ".join(f"#{n}" for n in range(1, 61)))]
    )

    def vanish(request, respond):
        is_link = "/issues/" in request.path or b"number1" in request.body
        vanish.has = getattr(vanish, "has", False) or is_link
        return wall if vanish.has else respond()

    with StandIn(repo, intercept=vanish) as github:
        first = user.crawl(github, "o/r", prs=61, source=source, status=1)
        assert "went out of reach" in first.report["message"]
        assert first.report["unreachable"] == []
        assert len(first.asked) < 30
        github.intercept = None
        assert len(user.crawl(github, "o/r", prs=61, source=source).table("issues")) == 60


def test_a_repository_that_vanishes_for_the_last_request_fails_the_run(user):
    with StandIn(merged([1, 2, 3])) as github:
        user.crawl(github, "o/r", follow="none")
        after(github, 5, github.repos.clear)
        output = user.crawl(
            github, "o/r", prs="1-3", follow="none", refresh="all", settings=ONE_AT_A_TIME, status=1
        )
    assert output.report["changes"]["gone"] == output.report["unreachable"] == []


@pytest.mark.parametrize(
    ("source", "when"),
    [("html", "during"), ("html", "new name typed"), ("api", "during"), ("api", "old name typed")],
)
def test_a_rename_carries_the_store_on(user, source, when):
    repo = history()
    repo.items[11]["body"], repo.items[12]["body"] = "Reverts #10", "Reverts #11"
    del repo.items[13]
    with StandIn(repo) as github:
        if when == "during":
            after(github, 12, lambda: repo.rename("team/new"))
        else:
            user.crawl(github, "o/r", source=source)
            repo.rename("team/new")
        name = "team/new" if when == "new name typed" else "o/r"
        second = user.crawl(github, name, source=source, settings=ONE_AT_A_TIME)
        clean = user.crawl(github, "team/new", source=source, output="clean")
        assert user.crawl(github, "o/r", source=source).status == 0
    moved = user.output("team/new")
    for table in ("pulls", "events", "commits", "issues", "relations"):
        assert moved.contents()[table] == clean.contents()[table], table
    assert not [row for row in moved.table("links") if "/o/r" in row["url"]]
    if when != "during":
        assert len([path for path in second.asked if "/commit/" in path]) == 0
    assert "is now called team/new" in user.output("o/r").report["message"]
    assert "team/new#3" in user.run("export", "o/r").stdout


@pytest.mark.parametrize("name", ["o/r", "team/new"])
def test_a_store_of_release_1_follows_a_rename_too(user, name):
    shutil.copytree(ROOT / "tests/stores/1", user.folder / "output/o/r")
    repo = merged([2, 3])
    repo.rename("team/new")
    with StandIn(repo) as github:
        output = user.crawl(github, name, refresh="none", follow="none")
    assert "/team/new/pull/2" not in output.asked
    assert user.output("team/new").pulls[2]["id"] == "team/new#2"


@pytest.mark.parametrize("when", ["during", "between"])
@pytest.mark.parametrize("source", SOURCES)
def test_another_repository_under_the_same_name_is_refused(user, source, when):
    other = merged(range(1, 5), title="Another")
    other.id = 7
    with StandIn(merged(range(1, 7))) as github:
        before = user.crawl(github, "o/r", source=source, follow="none").contents()
        after(github, 5 if when == "during" else 1, lambda: setattr(github, "repos", [other]))
        output = user.crawl(github, "o/r", source=source, follow="none", refresh="all", status=1)
    assert "is now another repository" in output.report["message"]
    assert "move that folder" in output.log
    assert output.contents() == before


def test_merge_refuses_two_repositories_under_one_name(user):
    with StandIn(merged([1])) as github:
        user.crawl(github, "o/r", output="one")
        github.repos[0].id = 7
        user.crawl(github, "o/r", output="two")
    assert (
        "another repository" in user.run("merge", "one", "two", "--output", "all", status=1).stderr
    )


@pytest.mark.parametrize(("deleted", "new"), [(10, 14), (10, 300), (2, 14)])
def test_a_deletion_does_not_hide_a_new_pull_request(offline, deleted, new):
    crawl = offline(merged(range(1, 11)))
    crawl()
    del crawl.repo.items[deleted]
    crawl.repo.add(pull(new, state="merged"))
    assert new in crawl().selected


def test_a_deleted_one_gives_up_its_place_within_the_limit(offline):
    crawl = offline(merged(range(1, 101)))
    crawl(limit=50)
    assert len([number for number in crawl(limit=50).numbers if number <= 100]) <= 2
    del crawl.repo.items[70]
    assert min(crawl(limit=50).selected) == 50


@pytest.mark.parametrize("number", [58, 40, 3, 61])
def test_the_open_list_may_change_while_it_is_read(offline, number):
    crawl = offline(Repo("o/r", [pull(n) for n in range(1, 61)]))

    def change(request):
        if isinstance(request, ListRequest) and request.page == 2:
            crawl.repo.add(pull(number, state="merged" if number <= 60 else "open"))

    crawl.before_request = change
    output = crawl(state="open")
    assert output.selected == [
        n for n in range(1, 62) if crawl.repo.items.get(n, {}).get("state") == "open"
    ]
    assert len(output.numbers) + output.lists <= 68


@pytest.mark.parametrize("arguments", [{"limit": 20}, {}, {"since": "2000-01-01"}])
def test_the_search_stops_once_the_count_is_met(offline, arguments):
    crawl = offline(Repo("o/r", [*map(issue, range(1, 601)), *map(pull, range(601, 606))]))
    for _ in range(2):
        output = crawl(**arguments)
        assert (output.outcome, len(output.selected)) == ("finished", 5)
        assert len(output.numbers) < 65
    with Store(output.folder) as store:
        assert find_doubts(store) == []
    crawl.repo.add(pull(300, state="merged"))
    assert 300 in crawl(**arguments).selected


def test_one_that_is_opened_or_deleted_during_the_run_is_no_false_alarm(offline):
    crawl = offline(merged(range(1, 60)))

    def change(request):
        if len(crawl.numbers) == 20 and crawl.repo.items.pop(5, None):
            crawl.repo.add(pull(60, state="merged"))
            crawl.repo.add(pull(61, state="merged"))

    crawl.before_request = change
    output = crawl({"PRCRAWL_PROBE_MISSES": 20})
    assert (output.outcome, output.selected) == ("finished", sorted(crawl.repo.items))


def test_a_short_range_does_not_page_through_a_long_open_list(offline):
    output = offline(Repo("o/r", map(pull, range(1, 2001))))(prs="100-130")
    assert (len(output.selected), output.lists) == (31, 3)


@pytest.mark.parametrize("reply", [Reply(404), Reply(302, {"Location": "https://github.com/o/r"})])
def test_pull_requests_that_are_switched_off_are_named_as_such(user, reply):
    with StandIn(Repo("o/r", [issue(1)]), pages={"/o/r/pulls": reply}) as github:
        assert "has pull requests switched off" in user.crawl(github, "o/r", status=1).log


def test_a_repository_whose_turn_never_came_does_not_say_finished(user):
    with StandIn(merged([1, 2, 3], "o/one"), merged([1], "o/two")) as github:
        user.crawl(github, "o/one,o/two")
        stop = {"CLOSESPIDER_PAGECOUNT": 2} | ONE_AT_A_TIME
        user.crawl(github, "o/one,o/two", settings=stop, status=1)
    report = json.loads((user.folder / "output/o/two/run.json").read_bytes())
    assert report["outcome"] == "interrupted"


def test_an_api_count_that_stays_too_high_fails_one_run_and_not_the_next(user):
    def one_more(request, respond):
        reply = respond()
        body = json.loads(reply.body)
        if total := body["data"]["repository"].get("all"):
            total["totalCount"] += 1
        return Reply(headers=reply.headers, body=json.dumps(body))

    with StandIn(merged([1, 2]), intercept=one_more) as github:
        first = user.crawl(github, "o/r", source="api", follow="none", status=1)
        assert [each["cause"] for each in first.report["failures"]] == ["count"]
        for _ in range(2):
            assert (
                "more than it lists" in user.crawl(github, "o/r", source="api", follow="none").log
            )
    user.run("backports", "o/r", "--check")
