"""A store that is lost, empty, damaged, locked or being read."""

import random
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from prcrawl.errors import PrcrawlError
from prcrawl.store.database import Store
from prcrawl.store.tables import write_tables
from tests.helpers.running import User, crawl_words, wait_until
from tests.plan.offline import OfflineCrawl
from tests.standin import Reply, StandIn, pull, synthetic_repo


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("sound"))
    with StandIn(synthetic_repo("o/r", 8, seed=3)) as github:
        user.crawl(github, "o/r")
        github.repos[0].add(pull(50))
        yield user.folder / "output", github


@pytest.fixture
def site(crawled, user):
    shutil.copytree(crawled[0], user.folder / "output")
    return crawled[1]


def tables(output):
    return {path.name: path.read_bytes() for path in output.folder.glob("*.jsonl")}


HARM = {
    "lost": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "damaged": lambda path: path.write_bytes(path.read_bytes()[:20_000]),
    "damaged (file is not": lambda path: path.write_bytes(b"x" + path.read_bytes()[1:]),
}


@pytest.mark.parametrize("fault", HARM)
def test_a_bad_store_is_named_and_the_tables_are_kept(user, site, fault):
    output = user.output("o/r")
    before = tables(output)
    HARM[fault](output.folder / "crawl.sqlite")
    for _ in range(2):
        report = OfflineCrawl(site.repos[0], user.folder / "output")(limit=1).report
        assert (report["outcome"], report["exit_status"]) == ("stopped", 1)
        assert f"crawl.sqlite is {fault}" in report["message"]
    for write in (False, True):
        with (
            pytest.raises(PrcrawlError, match=re.escape(f"is {fault}")),
            Store(output.folder, write=write) as store,
        ):
            store.verify()
    assert tables(output) == before


def test_each_command_names_a_bad_store(user, site):
    output = user.output("o/r")
    before = tables(output)
    HARM["damaged"](output.folder / "crawl.sqlite")
    log = user.crawl(site, "o/r", limit=1, status=1).log
    assert "crawl.sqlite is damaged" in log
    assert "move output/o/r away and crawl again" in log
    for words in (["export", "o/r"], ["backports", "o/r", "--check"], ["relink", "o/r"]):
        assert "is damaged" in user.run(*words, status=1).stderr
    assert tables(output) == before


def test_no_wrong_byte_raises_anything_but_a_message_or_loses_a_row(user, site):
    folder, chance = user.output("o/r").folder, random.Random(1)
    sound, refused = (folder / "crawl.sqlite").read_bytes(), 0
    counts = user.output("o/r").report["counts"]
    for place in chance.sample([at for at, byte in enumerate(sound) if byte], 60):
        for leftover in folder.glob("crawl.sqlite-*"):
            leftover.unlink()
        (folder / "crawl.sqlite").write_bytes(
            sound[:place] + bytes([sound[place] ^ 0xFF]) + sound[place + 1 :]
        )
        try:
            with Store(folder) as store:
                assert write_tables(store) == counts
        except PrcrawlError as error:
            assert "crawl.sqlite" in str(error)
            refused += 1
    assert refused > 10


def test_a_reader_does_not_block_a_crawl(user, site):
    with Store(user.output("o/r").folder) as reader:
        before = reader.one("SELECT count(*) FROM items")
        assert 50 in user.crawl(site, "o/r", prs=50).pulls
        assert reader.one("SELECT count(*) FROM items") == before


def test_a_locked_store_does_not_leave_the_last_runs_outcome(user, site):
    with Store(user.output("o/r").folder, write=True):
        output = user.crawl(site, "o/r", status=1)
    assert output.report["outcome"] == "stopped"
    assert "another prcrawl is writing" in output.report["message"]


def test_a_kill_before_the_first_answer_does_not_leave_it_either(user, site):
    with (
        StandIn(pages={"/o/r/pulls": Reply(delay=100)}) as github,
        user.start(*crawl_words(github, "o/r")) as crawl,
    ):
        wait_until(lambda: "/o/r/pulls" in github.paths(), "the first request")
        crawl.kill()
    assert user.output("o/r").report["outcome"] == "running"


def test_the_store_is_one_file_at_rest(user, site):
    folder = user.output("o/r").folder
    assert [path.name for path in folder.glob("crawl.*")] == ["crawl.sqlite"]
    with closing(sqlite3.connect(folder / "crawl.sqlite")) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
