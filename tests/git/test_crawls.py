"""Whole crawls with a clone: `git`, `branch` and `revs`, for both sources and for shards."""

import json
import shutil
import subprocess

import jsonschema
import pyarrow.parquet
import pytest

from tests.helpers.git_project import lines, project
from tests.helpers.running import ROOT, User
from tests.standin import TOKEN, GitRepo, Reply, StandIn, issue, pull
from tests.standin.faults import first_times


def landings(output):
    return {
        (int(row["item"].partition("#")[2]), row["branch"]): (
            row["how"] in ("merged", "ancestor") and row["how"],
            row["first_tag"],
        )
        for row in output.table("landings")
    }


def statuses(user, *words):
    matrix = json.loads(user.run("backports", "o/r", "--format", "json", *words).stdout)
    return {row["id"]: row["cells"]["1.x"]["status"] for row in matrix["rows"]}


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("git"))
    user.env = {"GITHUB_TOKEN": TOKEN}
    user.git = project(user.folder / "site")
    with StandIn(user.git.repo) as user.github:
        user.first = user.crawl(user.github, "o/r", git="clone")
        yield user


def test_the_clone_gives_landings_files_sizes_and_commits(crawled):
    output = crawled.first
    assert landings(output) == {
        (1, "trunk"): ("merged", "v1.0"),
        (1, "1.x"): ("ancestor", "v1.0"),
        (2, "trunk"): ("merged", "v2.0"),
        (2, "1.x"): (False, "v1.1"),
        (3, "trunk"): ("merged", "v2.0"),
        (3, "1.x"): (False, "v1.1"),
        (4, "1.x"): ("merged", "v1.1"),
        (5, "trunk"): ("merged", "v2.0"),
    }
    assert [(row["path"], row["change"]) for row in output.table("files")][-1] == ("try.c", "added")
    sizes = {(p["additions"], p["deletions"], p["changed_files"]) for p in output.pulls.values()}
    assert sizes == {(8, 0, 1)}
    assert all(
        p["base_sha"] and p["head_sha"] and p["landings_complete"] for p in output.pulls.values()
    )
    assert {row["source"] for row in output.table("commits")} == {"git"}
    assert not [path for path in output.asked if "commit" in path]


@pytest.mark.parametrize("table", ["files", "landings"])
def test_its_tables_fit_their_schemas_and_load_as_parquet(crawled, table):
    schema = json.loads((ROOT / f"prcrawl/schemas/{table}.json").read_bytes())
    rows = crawled.first.table(table)
    for row in rows:
        jsonschema.validate(row, schema | {"additionalProperties": False})
    crawled.run("export", "o/r", "--table", table, "-o", "table.parquet")
    assert pyarrow.parquet.read_table(crawled.folder / "table.parquet").to_pylist() == rows


def test_a_copy_that_only_git_shows_reaches_every_view(crawled):
    copy = crawled.git.copy
    assert (f"@{copy}", "backport_of", "#2") in crawled.first.edges("backport_of")
    assert statuses(crawled) == {
        "o/r#1": "merged",
        "o/r#2": "merged",
        "o/r#3": "merged",
        "o/r#5": "missing",
    }
    assert copy[:7] in crawled.run("show", "o/r#2").stdout
    crawled.run("report", "o/r")
    assert copy[:7] in (crawled.first.folder / "report.html").read_text()


def test_the_api_and_merged_shards_give_the_same_rows(crawled):
    crawled.crawl(crawled.github, "o/r", git="clone", source="api", output="api")
    for shard in ("1/2", "2/2"):
        crawled.crawl(crawled.github, "o/r", git="clone", shard=shard, output="shards")
    crawled.run("merge", "shards", "--output", "merged")
    for root in ("api", "merged"):
        for table in ("landings", "files"):
            assert crawled.output("o/r", root).table(table) == crawled.first.table(table), root
        assert crawled.output("o/r", root).edges("backport_of") == crawled.first.edges(
            "backport_of"
        )


def test_naming_commits_in_follow_asks_for_their_pages(crawled):
    output = crawled.crawl(crawled.github, "o/r", git="clone", prs=5, follow="commits", output="f")
    assert f"/o/r/commit/{crawled.git.owed}" in output.asked


def test_a_moved_branch_updates_stored_pages_and_a_crawl_without_git_keeps_them(user):
    git = project(user.folder / "site")
    with StandIn(git.repo) as github:
        assert user.crawl(github, "o/r").table("landings") == []
        first = user.crawl(github, "o/r", git="clone", refresh="none")
        assert len(first.table("landings")) == 8
        assert not [path for path in first.asked if "/pull/" in path]
        revert = git.revert(git.copy, "1.x")
        git.cherry_pick(git.owed, "1.x", x=True)
        output = user.crawl(github, "o/r", git="clone", refresh="none")
        rows = output.table("landings")
        assert (f"@{revert}", "reverts", "#2") in output.edges("reverts")
        assert [statuses(user)[f"o/r#{n}"] for n in (2, 5)] == ["reverted", "merged"]
        written = (output.folder / "landings.jsonl").stat().st_mtime_ns
        user.crawl(github, "o/r", git="clone")
        assert (output.folder / "landings.jsonl").stat().st_mtime_ns == written
        assert user.crawl(github, "o/r", refresh="all").table("landings") == rows


def test_a_later_round_fetches_a_tag_and_a_pull_request_that_moved_no_branch(user):
    git = GitRepo(user.folder / "site")
    git.land(git.pull("Mend", {"a.c": lines("a")}))

    def release_during_a_pause(_):
        git.tag("v1.0")
        git.pull("Try", {"b.c": lines("b")})
        return Reply(429, {"Retry-After": "0"})

    with StandIn(git.repo, intercept=first_times("/o/r/pull/1", release_during_a_pause)) as github:
        output = user.crawl(github, "o/r", git="clone")
    assert landings(output) == {(1, "main"): ("merged", "v1.0")}
    assert [row["path"] for row in output.table("files")] == ["a.c", "b.c"]


@pytest.mark.parametrize(("branch", "status"), [("1.x", 1), ("main", 0)])
def test_only_the_trunk_may_move_while_a_crawl_reads_a_users_clone(user, branch, status):
    git = GitRepo(user.folder / "site")
    git.land(git.pull("Begin", {"a.c": lines("a")}))
    git.branch("1.x")
    fix = git.land(git.pull("Mend", {"b.c": lines("b")}, labels=["backport 1.x"]), "squash")
    git.cherry_pick(fix, "1.x", x=True)

    def push_during_a_pause(_):
        git.commit("Go on", {"c.c": lines("c")}, branch)
        return Reply(429, {"Retry-After": "0"})

    with StandIn(git.repo, intercept=first_times("/o/r/pull/1", push_during_a_pause)) as github:
        user.crawl(github, "o/r", git=git.clone(user.folder / "clone", url=f"{github.url}/o/r.git"))
    gate = user.run("backports", "o/r", "--branch", "1.x", "--check", status=status)
    assert ("the site has moved 1.x" in gate.stderr) == bool(status)


def test_a_landed_pull_request_that_stays_absent_fails_the_gate_of_its_branch(user):
    git = GitRepo(user.folder / "site")
    git.land(git.pull("Begin", {"a.c": lines("a")}))
    git.branch("1.x")
    git.land(git.pull("Mend", {"b.c": lines("b")}, labels=["backport 1.x"]))
    git.land(git.pull("Go on", {"c.c": lines("c")}))
    with StandIn(git.repo, pages={"/o/r/pull/2": Reply(404)}) as github:
        for status in (1, 0):
            user.crawl(github, "o/r", git=git.git_dir, branch="1.x", status=status)
    gate = user.run("backports", "o/r", "--branch", "1.x", "--check", status=1)
    assert "#2 was not found" in gate.stderr


def test_a_stale_clone_fails_the_run_and_the_gate_until_it_is_fetched(user):
    git = project(user.folder / "site")
    clone = git.clone(user.folder / "my clone")
    git.cherry_pick(git.owed, "1.x", x=True)
    with StandIn(git.repo) as github:
        output = user.crawl(github, "o/r", git=clone, status=1)
        assert [each["cause"] for each in output.report["failures"]] == ["clone"]
        assert {record["landings_complete"] for record in output.pulls.values()} == {False}
        assert "fetch" in user.run("backports", "o/r", "--check", status=1).stderr
        subprocess.run(["git", "-C", clone, "fetch", "-q"], check=True)
        user.crawl(github, "o/r", git=clone)
    user.run("backports", "o/r", "--check")


@pytest.mark.parametrize("source", ["html", "api"])
@pytest.mark.parametrize(
    ("arguments", "selected"),
    [
        ({"branch": "1.x"}, [2, 3, 4, 5, 6]),
        ({"revs": "v1.0..v1.1"}, [2, 3, 4]),
        ({"revs": "v1.0..v2.0"}, [2, 3, 5]),
    ],
)
def test_one_release_is_selected(crawled, user, source, arguments, selected):
    user.env = crawled.env
    clone = crawled.git.clone(user.folder / "clone")
    assert (
        user.crawl(crawled.github, "o/r", git=clone, source=source, **arguments).selected
        == selected
    )


def test_a_branch_among_30_000_numbers_costs_few_requests_and_sees_a_new_label(user):
    git = GitRepo(user.folder / "site")
    old = git.pull("An old idea", {"old.c": lines("old")}, number=7)
    for number in range(8, 29_800):
        git.repo.add(pull(number, state="merged", created_at=git.now, timeline=[]))
    git.commit("Release", {"VERSION": "1"})
    git.branch("1.x")
    for number in range(29_851, 30_000):
        git.land(git.pull(None, {f"{number}.c": lines(number)}, number=number), "squash")
    git.land(old, "rebase")
    cut = git.sha("1.x")
    (git.git_dir / "packed-refs").write_text(
        "".join(f"{cut} refs/pull/{n}/head\n" for n in range(8, 29_800))
    )
    with StandIn(git.repo) as github:
        first = user.crawl(github, "o/r", git=git.git_dir, branch="1.x")
        assert (len(first.selected), first.selected[0]) == (150, 7)
        assert len(first.asked) <= 200
        user.run("backports", "o/r", "--branch", "1.x", "--check")
        old["labels"] = [{"name": "backport 1.x", "color": "ededed"}]
        user.crawl(github, "o/r", git=git.git_dir, branch="1.x")
    assert "#7" in user.run("backports", "o/r", "--branch", "1.x", "--check", status=1).stdout


@pytest.mark.parametrize(
    ("arguments", "words", "status"),
    [
        ({"branch": "1.x"}, "needs a clone", 2),
        ({"git": "clone", "revs": "v1.0...v1.1"}, "is not a range", 2),
        ({"git": "clone", "branch": "1.x", "limit": 3}, "leave out limit", 2),
        ({"git": "nowhere"}, "nowhere", 2),
        ({"git": "clone", "branch": "--9.x"}, "--9.x", 1),
        ({"git": "clone", "revs": "v1.0..v9"}, "v9", 1),
    ],
)
def test_a_wrong_argument_is_named(crawled, user, arguments, words, status):
    assert words in user.crawl(crawled.github, "o/r", status=status, **arguments).log


def test_a_store_of_release_1_takes_git(user):
    shutil.copytree(ROOT / "tests/stores/1", user.folder / "output/o/r")
    git = GitRepo(user.folder / "site")
    git.repo.add(issue(1))
    for number in (2, 3):
        git.land(git.pull("Mend", {f"{number}.c": lines(number)}, number=number))
    with StandIn(git.repo) as github:
        output = user.crawl(github, "o/r", git="clone")
    assert set(landings(output)) == {(2, "main"), (3, "main")}


def test_without_git_the_program_is_not_needed(crawled, user):
    user.env = {"PATH": str(user.folder)}
    assert len(user.crawl(crawled.github, "o/r").selected) == 6
    assert "git" in user.crawl(crawled.github, "o/r", git="clone", status=None).log.splitlines()[-1]
