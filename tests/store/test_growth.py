"""Older stores, new fields and tables, and runs that have nothing to write."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing

import pyarrow.parquet
import pytest

from prcrawl.changes.settling import settle
from prcrawl.export.formats import FORMATS
from prcrawl.export.study import Study
from prcrawl.items import Gap, Page, Pull
from prcrawl.store import edges
from prcrawl.store.database import Store
from prcrawl.store.pages import load_record, write_page
from prcrawl.store.schema import FORMAT_VERSION
from tests.helpers.running import ROOT, TABLES, Output, crawl_words
from tests.plan.offline import OfflineCrawl
from tests.standin import Repo, StandIn, comment, commit, issue, pull

VERSIONS = range(1, FORMAT_VERSION + 1)


def released(version, user):
    """A copy of what that version wrote. tests/stores/N is never written again."""
    folder = user.folder / "output/o/r"
    shutil.copytree(ROOT / "tests/stores" / str(version), folder)
    return Output(folder)


@pytest.mark.parametrize("write", [False, True])
@pytest.mark.parametrize("version", [*VERSIONS, "5-with-graph"])
def test_a_store_of_each_released_version_opens_whole(user, version, write):
    output = released(version, user)
    before = (output.folder / "crawl.sqlite").read_bytes()
    with Store(output.folder, write=write) as store:
        settle(store)
        for path in output.folder.glob("*.jsonl"):
            then, now = output.table(path.stem), Study(store).rows(path.stem)
            assert then or version != 1
            for old, new in zip(then, now, strict=True):
                # A new version joins the relations again, which may fill in their `extent`.
                filled = {"extent": None} if old.get("extent", "") is None else {}
                assert {name: new[name] for name in old} | filled == old
    assert write or (output.folder / "crawl.sqlite").read_bytes() == before


@pytest.mark.parametrize("format_", FORMATS)
def test_the_first_released_store_exports_in_every_format(user, format_):
    output = released(1, user)
    with Store(output.folder) as store:
        settle(store)
        for table in TABLES:
            with (user.folder / table).open("wb") as file:
                FORMATS[format_](Study(store), table, file)
            assert "o/r" in str(read_back(user.folder / table, format_))


def read_back(path, format_):
    if format_ == "sqlite":
        with closing(sqlite3.connect(path)) as db:
            return db.execute(f"SELECT * FROM {path.stem}").fetchall()
    if format_ == "parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    with path.open(encoding="utf-8-sig", newline="") as file:
        readers = {
            "csv": lambda: list(csv.DictReader(file)),
            "json": lambda: json.load(file),
            "jsonl": lambda: list(map(json.loads, file)),
        }
        return readers.get(format_, file.read)()


@pytest.mark.parametrize("version", VERSIONS)
def test_a_released_store_crawls_on(user, version):
    output = released(version, user)
    then = output.contents()
    stored = [*then["pulls"], *then["issues"]]
    items = [
        pull(r["number"], state=r["state"]) if "draft" in r else issue(r["number"]) for r in stored
    ]
    repo = Repo("o/r", [*items, pull(4, state="merged")])
    now = OfflineCrawl(repo, user.folder / "output")(refresh="none")
    assert now.outcome == "finished"
    assert now.report["changes"] == {"added": ["o/r#4"], "updated": [], "gone": []}
    for table, rows in then.items():
        kept = now.contents()[table]
        # A later release may fill in what was null.
        known = [[each for each in row.items() if each[1] is not None] for row in rows]
        lost = [row for row in known if not any(all(e in k.items() for e in row) for k in kept)]
        assert lost == [], table


def test_a_newer_store_is_refused_and_left_alone(user):
    path = user.folder / "output/o/r/crawl.sqlite"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = path.read_bytes()
    with StandIn(Repo("o/r", [pull(1)])) as github:
        assert "upgrade prcrawl" in user.crawl(github, "o/r", status=1).log
    assert "upgrade prcrawl" in user.run("export", "o/r", status=1).stderr
    assert path.read_bytes() == before


def test_a_gap_with_a_cause_of_the_users_own_is_kept(tmp_path):
    record = Pull(id="o/r#1", url="u", repo="o/r", number=1, gaps=[Gap("body", "redacted", "u")])
    with Store(tmp_path, write=True) as store:
        write_page(store.db, Page(record=record), 1)
        assert load_record(store, "o/r#1").gaps == record.gaps


NEW_TABLE = """@dataclass(slots=True, kw_only=True)
class Note:
    item: str
    text: str


Record = """
FILLING = """
from prcrawl.items import Note

class Fill:
    def process_item(self, item):
        item.notes = [Note(item=item.record.id, text="new")]
        item.record.mood = "good"
        for event in item.events:
            event.mood = "good"
        return item
"""


def later_release(user):
    """Run the user's commands on a copy of prcrawl whose items.py has new fields and a table."""
    shutil.copytree(ROOT / "prcrawl", user.folder / "prcrawl")
    path = user.folder / "prcrawl/items.py"
    text = path.read_text()
    for old, new in {
        "    selected: ": "    mood: str | None = None\n    selected: ",
        "    outdated: ": "    mood: str | None = None\n    outdated: ",
        "\nRecord = ": "\n" + NEW_TABLE,
        "    role: Role": "    notes: list[Note] = field(default_factory=list, metadata=_TABLE)\n"
        "    role: Role",
        '{"pull": ': '{"pull": 1 + ',
    }.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    path.write_text(text)
    (user.folder / "filling.py").write_text(FILLING)
    return lambda *words: user.run(*words, fresh=True)


def test_a_new_field_and_table_need_only_items_py_and_fill_in_time(user):
    repo = Repo("o/r", [pull(n, state="merged", timeline=[commit(), comment()]) for n in (1, 2, 3)])
    with StandIn(repo) as github:
        output = user.crawl(github, "o/r", follow="none")
        run = later_release(user)
        for format_ in ("csv", "parquet"):
            run("export", "o/r", "--table", "events", "-o", f"events.{format_}")
            rows = read_back(user.folder / f"events.{format_}", format_)
            assert {row["mood"] for row in rows} == {"" if format_ == "csv" else None}
        settings = {"ITEM_PIPELINES": '{"filling.Fill": 500}'}
        run(*crawl_words(github, "o/r", follow="none", prs=1, settings=settings))
        assert [record["mood"] for record in output.table("pulls")] == ["good", None, None]
        assert [event["mood"] for event in output.events(2)] == [None] * len(output.events(1))
        assert (output.report["outdated"], output.report["changes"]["updated"]) == (2, [])
        run(*crawl_words(github, "o/r", follow="none", settings=settings))
    assert (output.report["outdated"], output.report["changes"]["updated"]) == (0, [])
    assert output.table("notes") == [{"item": f"o/r#{n}", "text": "new"} for n in (1, 2, 3)]


def test_a_run_with_no_news_rewrites_no_table_and_a_view_joins_nothing(user):
    def written():
        return {path.name: path.stat().st_mtime_ns for path in output.folder.glob("*.jsonl")}

    repo = Repo("o/r", [pull(1, state="merged"), pull(2, body="Reverts #1", state="merged")])
    with StandIn(repo) as github:
        output = user.crawl(github, "o/r")
        first, contents = written(), output.contents()
        second = user.crawl(github, "o/r")
        assert "/o/r/pull/1" in second.asked
        assert written() == first
        assert second.report["counts"] == output.counts()
        (output.folder / "events.jsonl").write_text("")
        assert user.crawl(github, "o/r").contents() == contents
    with Store(output.folder) as store:
        assert "reverts" in {edge.relation for edge in edges.Edges(store).touching("o/r#1")}


def test_a_reader_sees_the_relations_of_pages_that_no_run_has_joined_yet(user):
    output = released(FORMAT_VERSION, user)
    with Store(output.folder, write=True) as writer:
        with writer.transaction() as db:
            db.execute("DELETE FROM items WHERE id = 'o/r#2'")
        with Store(output.folder) as reader:
            settle(reader)
            assert [edge.source for edge in edges.Edges(reader).of_kind("merged_as")] == ["o/r#3"]


def test_a_backport_stated_in_a_comment_that_is_hidden_later_stays(user):
    words = "Successfully created backport PR for `1.x`:\n- #2"
    repo = Repo(
        "o/r", [pull(1, state="merged", timeline=[commit(), comment(words)]), pull(2, base="1.x")]
    )
    with StandIn(repo) as github:
        assert user.crawl(github, "o/r").edges("backport_of") == {("#2", "backport_of", "#1")}
        next(e for e in repo.items[1]["timeline"] if e.get("body") == words)["minimized"] = True
        output = user.crawl(github, "o/r", refresh="all")
    assert [event["text"] for event in output.events(1) if event["body"] == words] != [None]
    assert output.edges("backport_of") == {("#2", "backport_of", "#1")}
