"""A copy that is kept only from the changes feeds, as the manual says, equals the tables."""

import csv
import json
import os
import random
import sqlite3
from contextlib import closing

import pyarrow.parquet
import pytest

from prcrawl.items import TABLES
from prcrawl.store import history
from prcrawl.store.database import Store
from tests.helpers.running import crawl_words
from tests.plan.offline import OfflineCrawl
from tests.standin import (
    TOKEN,
    Reply,
    Repo,
    StandIn,
    append,
    comment,
    commit,
    cross_reference,
    issue,
    pull,
)

RECORDS = ("pulls", "issues", "commits")
FEED = ("-O", "changes/%(table)s.jsonl")
MINE = """
import json, os, signal
from scrapy.exceptions import DropItem
from prcrawl.signals import page_finished

class DropSpam:
    def process_item(self, item):
        if getattr(item.record, "title", None) == "Spam":
            raise DropItem("spam")
        item.record.extra = {"team": "=core", 'a "size"': 3, "huge": 2**63}
        return item

class Refusing:
    def __init__(self, uri, *, feed_options=None):
        pass

    def open(self, spider):
        raise OSError("the upload failed")

class Killing(Refusing):
    def open(self, spider):
        os.kill(os.getpid(), signal.SIGKILL)

class KillingAtThird:
    def process_item(self, item):
        if item.record.number == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        return item

class Sink:
    @classmethod
    def from_crawler(cls, crawler):
        crawler.signals.connect((sink := cls()).load, page_finished)
        return sink

    def open_spider(self):
        self.file = open("seen.jsonl", "w")

    def close_spider(self):
        self.file.close()

    def load(self, page):
        assert page.record.title != "Breaks"
        edges = [[edge.source, edge.relation, edge.target, edge.state] for edge in page.relations]
        print(json.dumps([page.record.id, edges]), file=self.file)
"""
DROPPING = {"ITEM_PIPELINES": '{"mine.DropSpam": 500}', "FEED_STORAGES": '{"no": "mine.Refusing"}'}


@pytest.fixture(autouse=True)
def mine(user):
    (user.folder / "mine.py").write_text(MINE)
    user.env = {"GITHUB_TOKEN": TOKEN}


def read(path):
    return list(map(json.loads, path.read_text().splitlines()))


def tables_in(folder):
    return {table: read(folder / f"{table}.jsonl") for table in TABLES}


def comparable(tables):
    return {
        table: sorted(json.dumps(row | {"fetched_at": None}) for row in rows)
        for table, rows in tables.items()
    }


def ids_in(tables):
    return {row["id"].lower() for table in RECORDS for row in tables[table]}


def load(copy, feeds):
    if not (changed := ids_in(feeds)):
        return
    for table in TABLES:
        columns = ["id"] if table in RECORDS else ["item"]
        if table == "relations":
            columns = ["source", "target"]
        kept = [row for row in copy[table] if all(row[c].lower() not in changed for c in columns)]
        if table == "relations":
            held = ids_in(copy)
            kept = [row for row in kept if any(row[c].lower() in held for c in columns)]
        new = [row for row in feeds[table] if not row.get("gone_at") or row["fetched_at"]]
        copy[table] = kept + new


def change_something(repo, chance, number):
    old = chance.choice([n for n, item in repo.items.items() if item["type"] == "pull"])
    item = repo.items[old]
    match chance.choice(["comment", "backport", "revert", "delete", "spam", "push", "new"]):
        case "comment":
            append(item, comment(f"Remark {number}"))
        case "backport":
            repo.add(pull(number, f"[1.x] {item['title']}", f"Backport of #{old}", "merged", "1.x"))
            append(item, cross_reference(number))
        case "revert":
            repo.add(pull(number, f'Revert "{item["title"]}"', f"Reverts o/r#{old}", "merged"))
            append(item, cross_reference(number))
        case "delete" if old > 2 and not any(
            f"{old}" in (i["body"] or "") for i in repo.items.values()
        ):
            del repo.items[old]
        case "spam":
            item["title"] = "Spam"
        case "push":
            repo.add(pull(old, item["title"], timeline=[commit(f"Again {number}")]))
        case _:
            repo.add(pull(number, body="Fixes #1", timeline=[commit(f"Step {number}")]))


def test_a_copy_kept_from_the_feeds_equals_the_tables(user):
    chance = random.Random(int(os.environ.get("SEED", "2")))
    pulls = [
        pull(n, f"Mend {n}", state="merged", timeline=[commit(f"Mend {n}")]) for n in range(2, 9)
    ]
    repo = Repo("o/r", [issue(1), *pulls])
    copy = {table: [] for table in TABLES}
    nights = ["good", "failed run", "failed upload", "good"]
    chance.shuffle(nights)
    last_good = 0
    with StandIn(repo) as github:
        for night, fate in enumerate(["good", *nights, "good"], 1):
            for number in range(night * 10, night * 10 + 3):
                change_something(repo, chance, number)
            github.intercept = None
            if fate == "failed run":
                repo.add(pull(night * 10 + 5))
                bad = f"/pull/{night * 10 + 5}"
                github.intercept = lambda q, reply, bad=bad: (
                    Reply(400) if bad in q.path else reply()
                )
            upload = ("-O", "no://feeds/a.jsonl") if fate == "failed upload" else ()
            options = {"settings": DROPPING, "status": int(fate != "good"), "follow": "issues"}
            output = user.crawl(
                github, "o/r", *FEED, *upload, emit="changes", refresh="all", **options
            )
            if fate != "good":
                continue
            feeds = tables_in(user.folder / "changes")
            load(copy, feeds)
            assert comparable(copy) == comparable(tables_in(user.folder / "output/o/r"))
            named = {id_ for ids in output.report["changes"].values() for id_ in ids}
            assert named == {id_ for id_ in ids_in(feeds) if "#" in id_}
            user.run("export", "--since-run", last_good, "--format", "jsonl", "-o", "later/")
            assert tables_in(user.folder / "later") == feeds
            last_good = output.report["run"]


def test_shared_feeds_follow_a_deletion_a_return_and_a_pull_that_leaves_the_selection(user):
    first, second = Repo("o/r", [pull(1), pull(2), pull(3)]), Repo("o/s", [pull(1)])

    def night():
        feeds = (*FEED, "-O", "nested.jsonl")
        user.crawl(github, "o/r,o/s", *feeds, emit="changes", state="open", refresh="all")
        rows = read(user.folder / "changes/pulls.jsonl")
        assert [row["id"] for row in read(user.folder / "nested.jsonl")] == [r["id"] for r in rows]
        return {row["id"]: (row["state"], bool(row["gone_at"])) for row in rows}

    with StandIn(first, second) as github:
        assert len(night()) == 4
        first.add(pull(1, state="closed"))
        deleted = first.items.pop(2)
        assert night() == {"o/r#1": ("closed", False), "o/r#2": ("open", True)}
        assert night() == {}
        first.add(deleted)
        assert night() == {"o/r#2": ("open", False)}


def numbers_in(path):
    return [row["number"] for row in read(path)]


@pytest.mark.parametrize(
    "killing",
    [
        {"ITEM_PIPELINES": '{"mine.KillingAtThird": 500}'},
        {"FEED_STORAGES": '{"kill": "mine.Killing"}', "FEEDS": '{"kill://a.jsonl": {}}'},
    ],
    ids=["while reading", "while delivering"],
)
def test_a_kill_loses_no_change(user, killing):
    repo, feed = Repo("o/r", [pull(1, state="merged")]), ("-O", "a.jsonl")
    with StandIn(repo) as github:
        user.crawl(github, "o/r", *feed, emit="changes")
        for number in (2, 3, 4):
            repo.add(pull(number, state="merged"))
        user.run(*crawl_words(github, "o/r", emit="changes", settings=killing), status=-9)
        for expected in ([2, 3, 4], []):
            user.crawl(github, "o/r", *feed, emit="changes")
            assert numbers_in(user.folder / "a.jsonl") == expected


def test_each_shard_delivers_its_own_changes(user):
    repo = Repo("o/r", map(pull, range(1, 5)))

    def night(shard):
        user.run(*crawl_words(github, "o/r", "-O", "%(shard)s.jsonl", emit="changes", shard=shard))
        return numbers_in(user.folder / f"{shard}.jsonl")

    with StandIn(repo) as github:
        first, second = night("1/2"), night("2/2")
        assert sorted([first, second]) == [[1, 3], [2, 4]]
        append(repo.items[second[0]], comment("News"))
        assert (night("1/2"), night("2/2"), night("2/2")) == ([], second[:1], [])


def test_a_rename_removes_the_old_ids_and_a_quiet_run_decodes_nothing(tmp_path, monkeypatch):
    repo = Repo("o/r", [pull(1), pull(2)])
    crawl = OfflineCrawl(repo, tmp_path)
    crawl()
    decoded, record_of = [], history.record_of
    monkeypatch.setattr(
        history, "record_of", lambda row: decoded.append(row["id"]) or record_of(row)
    )
    repo.add(pull(3))
    assert crawl(refresh="none").report["changes"]["added"] == decoded == ["o/r#3"]
    repo.name = "o/new"
    output = crawl(repo="o/r")
    assert output.report["changes"]["gone"] == ["o/r#1", "o/r#2", "o/r#3"]
    with Store(tmp_path / "o/new") as store:
        stubs = list(history.removed_records(store, "pull", 2))
    assert [stub.id for stub in stubs if stub.gone_at] == output.report["changes"]["gone"]


def test_each_merge_with_news_is_a_run_of_its_own(user):
    repo = Repo("o/r", [pull(1, state="merged")])
    crawl, runs = OfflineCrawl(repo, user.folder / "part"), []
    for number in (2, 3, 3):
        repo.add(pull(number, state="merged"))
        crawl(refresh="none")
        user.run("merge", "part", "--output", "output")
        runs.append(user.output("o/r").report["run"])
    assert runs == [1, 2, 2]
    later = user.run("export", "--since-run", 1, "--format", "jsonl").stdout
    assert json.loads(later)["id"] == "o/r#3"
    assert "its last is 2" in user.run("export", "--since-run", 3, status=2).stderr


def test_appending_repeats_no_record_without_a_warning(user):
    with StandIn(Repo("o/r", [pull(1, state="merged")])) as github:
        for _ in range(2):
            assert "twice" not in user.crawl(github, "o/r", "-o", "a.jsonl", emit="changes").log
        assert len(read(user.folder / "a.jsonl")) == 1
        assert "twice" in user.crawl(github, "o/r", "-o", "a.jsonl").log


def test_raw_csv_and_the_columns_of_extra(user):
    feeds = {"raw.csv": {"raw": True}, "safe/%(table)s.csv": {"mode": "overwrite"}}
    with StandIn(Repo("o/r", [pull(1, "=1+1")])) as github:
        user.crawl(github, "o/r", settings=DROPPING | {"FEEDS": json.dumps(feeds)})
    [raw] = csv.DictReader(user.run("export", "--raw").stdout.splitlines())
    assert (raw["id"], raw["title"], raw["extra.team"]) == ("o/r#1", "=1+1", "=core")
    [fed] = csv.DictReader((user.folder / "raw.csv").read_text().splitlines())
    assert (fed["id"], fed["title"]) == ("o/r#1", "=1+1")
    [safe] = csv.DictReader((user.folder / "safe/pulls.csv").read_text().splitlines())
    assert (safe["title"], safe["extra.team"]) == ("'=1+1", "'=core")
    user.run("export", "-o", "a.parquet")
    user.run("export", "-o", "a.sqlite")
    [row] = pyarrow.parquet.read_table(user.folder / "a.parquet").to_pylist()
    assert (row["extra.team"], row['extra.a "size"'], row["extra.huge"]) == ("=core", 3, str(2**63))
    with closing(sqlite3.connect(user.folder / "a.sqlite")) as db:
        assert db.execute('SELECT "extra.a ""size""" FROM pulls').fetchall() == [(3,)]


def test_changes_that_could_be_mixed_with_an_earlier_runs_are_refused(user):
    settings = {"FEED_STORE_EMPTY": "0"}
    with StandIn(Repo("o/r", [pull(1)])) as github:
        words = crawl_words(github, "o/r", *FEED, emit="changes", settings=settings)
        assert "put %(time)s in the name" in user.run(*words, status=2).stderr


def test_an_open_pipeline_gets_finished_pages_and_its_failure_loses_none(user):
    backport = pull(2, "[1.x] Mend", "Backport of #1", "merged", "1.x")
    repo = Repo("o/r", [pull(1, "Mend", state="merged"), backport, pull(3, "Breaks")])
    options = {"settings": {"ITEM_PIPELINES": '{"mine.Sink": 500}'}, "emit": "changes"}
    with StandIn(repo) as github:
        with user.start(*crawl_words(github, "o/r", follow="none", **options)) as process:
            assert "AssertionError" in process.communicate()[1]
        assert process.returncode == 1
        repo.items[3]["title"] = "Works"
        user.crawl(github, "o/r", refresh="all", follow="none", **options)
    seen = dict(read(user.folder / "seen.jsonl"))
    assert list(seen) == ["o/r#1", "o/r#2", "o/r#3"]
    assert ["o/r#2", "backport_of", "o/r#1", "merged"] in seen["o/r#1"]
