"""`prcrawl runs` with no name: the state of every repository in the output folder."""

import json
import shutil

import pytest

from tests.helpers.running import User
from tests.standin import Repo, StandIn, pull


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("runs"))
    with StandIn(Repo("o/one", [pull(1)]), Repo("p/two", [pull(1), pull(2)])) as github:
        user.crawl(github, "o/one,p/two")
    return user.folder / "output"


@pytest.fixture
def output(crawled, user):
    return shutil.copytree(crawled, user.folder / "output")


def states(user, *words, status):
    found = json.loads(user.run("runs", "--json", *words, status=status).stdout)
    assert len({tuple(each) for each in found}) == 1
    return {each["repo"]: each for each in found}


def test_all_finished(user, output):
    *rows, total = user.run("runs").stdout.splitlines()
    assert [row.split()[0] for row in rows] == ["repository", "o/one", "p/two"]
    assert total == "In all: 2 finished."
    assert [each["counts"]["pulls"] for each in states(user, status=0).values()] == [1, 2]
    assert list(states(user, "P/*", status=0)) == ["p/two"]


def _spoil_a_late_page(path):
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)


@pytest.mark.parametrize(
    ("file", "spoil", "words"),
    [
        ("crawl.sqlite", lambda path: path.write_bytes(b"junk" * 999), "is damaged"),
        ("crawl.sqlite", _spoil_a_late_page, "is damaged"),
        ("crawl.sqlite", lambda path: path.write_bytes(b""), "is empty"),
        ("crawl.sqlite", lambda path: path.unlink(), "is lost"),
        ("run.json", lambda path: path.write_text("{"), "unreadable"),
        ("run.json", lambda path: path.unlink(), "missing"),
    ],
)
def test_damage_fails_and_hides_no_other_repository(user, output, file, spoil, words):
    spoil(output / "o/one" / file)
    found = states(user, status=1)
    assert [each["outcome"] for each in found.values()] == ["damaged", "finished"]
    assert words in found["o/one"]["message"]
    assert "In all: 1 finished, 1 damaged." in user.run("runs", status=1).stdout


def test_crawls_that_made_no_store_are_shown_also_in_shards(user):
    with StandIn() as github:
        user.crawl(github, "o/a,o/b", shard="1/2", status=1)
    table = user.run("runs", status=1).stdout
    assert "shard-1-of-2/o/a" in table
    assert "o/b was not found" in table


def test_a_killed_run_fails(user, output):
    report = user.output("o/one").report | {"outcome": "running", "finished_at": None}
    (output / "o/one/run.json").write_text(json.dumps(report))
    assert "was killed" in user.run("runs", status=1).stdout


def test_a_renamed_repository_is_shown_once(user, output):
    repo = Repo("o/one", [pull(1)])
    repo.rename("o/new")
    with StandIn(repo) as github:
        log = user.crawl(github, "o/one,o/new").log
    assert "Total: 1 repository (1 finished). 1 pull request stored" in log
    assert list(states(user, status=0)) == ["o/new", "p/two"]


def test_a_folder_with_no_crawl_is_not_a_success(user):
    assert "holds no crawl" in user.run("runs", status=1).stderr
