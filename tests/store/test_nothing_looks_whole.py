"""Changes on the site and odd histories of a store, where a wrong result could pass for right."""

import subprocess

import pytest

from prcrawl.items import Cause
from prcrawl.store.database import Store
from prcrawl.store.doubts import find_doubts
from prcrawl.store.remedies import describe
from tests.helpers.running import crawl_words, wait_until
from tests.plan.offline import OfflineCrawl
from tests.standin import (
    TOKEN,
    GitRepo,
    Reply,
    Repo,
    StandIn,
    comment,
    commit,
    cross_reference,
    issue,
    pull,
)

ONE_AT_A_TIME = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1}


def merged(*numbers, **fields):
    return [pull(number, state="merged", **fields) for number in numbers]


def crawl(user, github, *extra, **arguments):
    return user.crawl(github, "o/r", *extra, **{"follow": "none"} | arguments)


def kill_at(user, github, path, **arguments):
    github.pages[path] = Reply(delay=100)
    github.requests.clear()
    words = crawl_words(github, "o/r", settings=ONE_AT_A_TIME, **{"follow": "none"} | arguments)
    with user.start(*words, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: path in github.paths(), path)
        process.kill()
    del github.pages[path]


def refer(repo, source, target):
    repo.add(pull(source, body=f"See #{target}", state="merged"))
    repo.items[target]["timeline"].append(cross_reference(source))


def kinds(output, number):
    return [event["kind"] for event in output.events(number)]


def test_the_gate_does_not_pass_after_a_run_that_was_killed(user):
    repo = Repo("o/r", [*merged(1, 3), pull(2)])
    with StandIn(repo) as github:
        crawl(user, github)
        user.run("backports", "o/r", "--check")
        repo.add(*merged(2, labels=["backport 1.x"]))
        kill_at(user, github, "/o/r/pull/2")
    assert "did not finish" in user.run("backports", "o/r", "--check", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "selected"), [({"limit": 1}, [16]), ({"prs": "3-100"}, [3, 15, 16])]
)
def test_a_narrow_crawl_looks_past_missing_numbers(tmp_path, arguments, selected):
    output = OfflineCrawl(Repo("o/r", [*merged(1, 2, 15, 16), pull(3)]), tmp_path)(**arguments)
    assert (output.outcome, output.selected) == ("finished", selected)


def test_one_that_is_found_late_is_read_in_full(user):
    long = [commit(), *(comment() for _ in range(20))]
    with StandIn(Repo("o/r", [pull(1), *merged(30, timeline=long)]), page_size=3) as github:
        assert crawl(user, github, limit=2).pulls[30]["complete"]


def test_a_resumed_crawl_sees_what_happened_meanwhile(user):
    repo = Repo("o/r", [*merged(1, 2, 3, 4, 5, 6), pull(7)])
    with StandIn(repo, listing="rails") as github:
        kill_at(user, github, "/o/r/pull/1")
        refer(repo, 8, 6)
        repo.add(*merged(7))
        output = crawl(user, github)
    assert "cross_referenced" in kinds(output, 6)
    assert output.pulls[7]["state"] == "merged"
    assert "/o/r/pull/5" not in output.asked


def test_a_reference_across_shards_arrives_and_an_unfinished_shard_is_remembered(user):
    repo = Repo("o/r", merged(*range(1, 9)))
    with StandIn(repo) as github:
        for shard in ("2/2", "1/2"):
            crawl(user, github, shard=shard, follow="pulls")
        refer(repo, 9, 6)
        # Slowly, so that this read is of a later second than the other shard's.
        crawl(user, github, shard="1/2", follow="pulls", settings={"DOWNLOAD_DELAY": 0.1})
        repo.add(pull(10))
        kill_at(user, github, "/o/r/pull/10", shard="2/2", follow="pulls")
    user.run("merge", "output", "--output", "all", status=1)
    again = user.run("merge", "output/shard-1-of-2", "--output", "all", status=1)
    assert "shard 2/2 did not finish" in again.stderr
    assert "cross_referenced" in kinds(user.output("o/r", "all"), 6)


def test_a_mended_failure_leaves_the_merged_store(user):
    with StandIn(
        Repo("o/r", [*merged(1, 3), issue(2)]), pages={"/o/r/pull/2": Reply(500)}
    ) as github:
        crawl(user, github, status=1, settings={"PRCRAWL_USE_REFS": 0})
        user.run("merge", "output", "--output", "all", status=1)
        github.pages.clear()
        crawl(user, github)
    user.run("merge", "output", "--output", "all")
    assert user.output("o/r", "all").report["failures"] == []


def test_two_sites_do_not_share_a_store(user):
    with StandIn(Repo("o/r", merged(1))) as github:
        crawl(user, github)
        github.origin = "https://git.example.com"
        output = crawl(user, github, status=1)
    assert "holds a crawl of https://github.com" in output.log
    assert output.pulls[1]["url"] == "https://github.com/o/r/pull/1"


def test_a_wrong_not_found_is_a_failure_and_is_asked_again(tmp_path):
    site = OfflineCrawl(Repo("o/r", [*merged(1), pull(2)]), tmp_path)
    site.errors = {1: Cause.NOT_FOUND, 2: Cause.NOT_FOUND}
    first = site(settings={"PRCRAWL_PROBE_MISSES": 10}).report
    assert first["exit_status"] == 1
    assert [failure["cause"] for failure in first["failures"]] == ["count", "not_found"]
    site.errors = {}
    output = site()
    assert (output.outcome, output.selected) == ("finished", [1, 2])


def test_pull_pages_that_robots_txt_forbids_are_not_an_empty_repository(user):
    with StandIn(Repo("o/r", [pull(1)]), robots="User-agent: *\nDisallow: /*/pull/") as github:
        assert "robots.txt" in crawl(user, github, state="open", status=1).report["message"]


def test_one_that_was_closed_and_then_merged_joins_the_selection(tmp_path):
    site = OfflineCrawl(Repo("o/r", [*merged(1), pull(2, state="closed")]), tmp_path)
    assert site(state="merged").selected == [1]
    site.repo.add(*merged(2))
    output = site(state="merged", refresh="all")
    assert (output.outcome, output.selected) == ("finished", [1, 2])


def test_the_apis_list_overrules_the_store_and_pages_keep_what_it_gave(user):
    user.env = {"GITHUB_TOKEN": TOKEN}
    repo = Repo(
        "o/r", [*merged(1, 3), *merged(4, timeline=[commit(), comment("Hi", minimized=True)])]
    )
    with StandIn(repo) as github:
        crawl(user, github, source="api")
        repo.add(*merged(2))
        del repo.items[3]
        changes = crawl(user, github, source="api").report["changes"]
        assert (changes["added"], changes["gone"]) == (["o/r#2"], ["o/r#3"])
        output = crawl(user, github, "-O", "prs.jsonl", refresh="all")
    assert [event["body"] for event in output.events(4) if event["kind"] == "commented"] == ["Hi"]
    assert len((user.folder / "prs.jsonl").read_text().splitlines()) == 3


def test_a_feed_that_cannot_be_written_is_the_last_word(user):
    def in_the_way(request, respond):
        (user.folder / "prs.json").mkdir(exist_ok=True)
        return respond()

    with StandIn(Repo("o/r", merged(1)), intercept=in_the_way) as github:
        log = crawl(user, github, "-O", "prs.json", status=1).log
    assert "A feed could not be written" in log.splitlines()[-1]


def with_issues_on_top(folder, pulls):
    git = GitRepo(folder)
    for _ in range(pulls):
        git.land(git.pull(body="Fixes #60"), "squash")
    for number in range(pulls + 1, 61):
        git.repo.add(issue(number))
    return git


def doubts(user, output="output"):
    with Store(user.folder / output / "o" / "r") as store:
        return describe(find_doubts(store))


@pytest.mark.parametrize("way", ["refs", "api", "numbers", "shards"])
def test_a_followed_issue_above_every_pull_request_is_no_doubt(user, way):
    user.env = {"GITHUB_TOKEN": TOKEN}
    with StandIn(with_issues_on_top(user.folder / "site", 2).repo) as github:
        if way == "shards":
            for n in (1, 2):
                user.crawl(github, "o/r", shard=f"{n}/2", output=f"s{n}")
            user.run("merge", "s1", "s2", "--output", "output")
        else:
            source = "api" if way == "api" else "html"
            user.crawl(github, "o/r", source=source, settings={"PRCRAWL_USE_REFS": way == "refs"})
    assert [row["number"] for row in user.output("o/r").table("issues")] == [60]
    assert doubts(user) == []
    user.run("backports", "o/r", "--check")


@pytest.mark.parametrize("uses_refs", [True, False])
def test_a_pull_request_below_a_followed_issue_is_missed_even_if_the_count_is_met(user, uses_refs):
    git = with_issues_on_top(user.folder / "site", 2)
    with StandIn(git.repo) as github:
        user.crawl(github, "o/r")
        # One is deleted and one is new, which leaves the site's count as it was.
        del git.repo.items[1], git.repo.items[40]
        git.land(git.pull(number=40), "squash")
        user.crawl(github, "o/r", prs=2, settings={"PRCRAWL_USE_REFS": uses_refs})
    assert "not read in full" in doubts(user)[0]
