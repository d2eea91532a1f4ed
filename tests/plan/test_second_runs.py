"""Kills, a full disk, and crawls of a repository that has changed."""

import resource

from tests.helpers.fault_injection import go_through
from tests.helpers.running import crawl_words, wait_until
from tests.standin import (
    Reply,
    Repo,
    StandIn,
    append,
    comment,
    commit,
    cross_reference,
    event,
    issue,
    pull,
    review,
    synthetic_repo,
    thread,
)
from tests.standin.builders import later


def test_faults_and_kills_lose_nothing_and_double_nothing(user):
    ordeal = go_through(user, synthetic_repo("o/r", 60, seed=1), kills=3)
    assert ordeal.kills == 3
    assert len(ordeal.faults.served) > 6
    assert ordeal.disturbed.contents() == ordeal.clean.contents()


def test_a_full_disk_stops_the_crawl_and_the_same_command_goes_on(user):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    with StandIn(synthetic_repo("o/r", 40, seed=2)) as github:
        full = user.run(*crawl_words(github, "o/r"), preexec_fn=small_disk, status=1)
        assert "cannot write to output/o/r" in full.stderr.splitlines()[-1]
        assert user.output("o/r").report["outcome"] == "stopped"
        resumed, clean = user.crawl(github, "o/r"), user.crawl(github, "o/r", output="clean")
    assert resumed.contents() == clean.contents()


def test_a_second_crawl_into_one_folder_is_refused_and_a_kill_shows(user):
    with (
        StandIn(Repo("o/r", [pull(1)]), pages={"/o/r/pull/1": Reply(delay=100)}) as github,
        user.start(*crawl_words(github, "o/r")) as first,
    ):
        wait_until(lambda: "/o/r/pull/1" in github.paths(), "the first crawl")
        second = user.crawl(github, "o/r", status=1)
        first.kill()
    assert "another prcrawl is writing to output/o/r" in second.log
    assert second.report["outcome"] == "running"


def quiet_repo():
    items = [pull(n, state="merged", timeline=[commit(), comment()]) for n in range(2, 151)]
    opened = [pull(n, timeline=[commit(), comment("One"), comment("Two")]) for n in range(151, 155)]
    return Repo("o/r", [issue(1), *items, *opened, pull(155, body="Fixes #1")])


def test_a_second_run_reads_the_news_and_little_else(user):
    repo = quiet_repo()
    with StandIn(repo) as github:
        first = user.crawl(github, "o/r")
        edited = repo.items[151]
        del edited["timeline"][1]
        edited["updated_at"] = later(edited["updated_at"], days=1)
        repo.add(pull(155, body="Fixes #1", state="merged"))
        repo.add(issue(1, state="closed"))
        append(repo.items[40], event("reopened"))
        repo.items[40] |= {"state": "open", "merged": False, "merged_at": None, "closed_at": None}
        repo.add(pull(156, body="Backport of #77.", state="merged", base="1.x"))
        repo.items[77]["timeline"].append(cross_reference(156))
        second = user.crawl(github, "o/r")
        clean = user.crawl(github, "o/r", output="clean")
    assert second.contents() == clean.contents()
    assert len(second.asked) <= len(first.asked) / 10
    assert "/o/r/pull/152" not in second.asked
    changes = second.report["changes"]
    assert changes["updated"] == [f"o/r#{number}" for number in (1, 40, 77, 151, 155)]
    assert "o/r#156" in changes["added"]


def test_refresh_all_none_and_the_oldest_reads(offline):
    crawl = offline(Repo("o/r", [pull(n, state="merged") for n in (1, 2, 3)]))

    def reread(**arguments):
        return sorted(number for number in crawl(**arguments).numbers if number <= 3)

    assert reread() == [1, 2, 3]
    assert reread(refresh="none") == []
    # The newest is read each time, to see that it has not been deleted.
    assert [reread(), reread()] == [[1, 3], [2, 3]]
    assert reread(refresh="all") == [1, 2, 3]


def test_a_thread_that_collapses_keeps_its_comments_and_is_no_failure(user):
    item = pull(1, timeline=[commit(), review(threads=[thread("Why?", "Because.")])])
    with StandIn(Repo("o/r", [item])) as github:
        user.crawl(github, "o/r")
        item["resolved"] = True
        output = user.crawl(github, "o/r", refresh="all")
    remarks = [(e["body"], e["resolved"]) for e in output.events(1) if e["thread"]]
    assert remarks == [("Why?", True), ("Because.", True)]
    assert [gap["cause"] for gap in output.pulls[1]["gaps"]] == ["robots"]


def test_a_pull_request_that_is_deleted_stays_and_is_named(user):
    repo = Repo("o/r", [pull(1), pull(2)])
    with StandIn(repo) as github:
        user.crawl(github, "o/r")
        del repo.items[1]
        output = user.crawl(github, "o/r")
    assert output.selected == [1, 2]
    assert output.report["changes"]["gone"] == ["o/r#1"]
