import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import fields

import pytest

from prcrawl.export.study import STUDY_TABLES
from prcrawl.items import TABLES
from tests.helpers.running import ROOT
from tests.standin import StandIn, synthetic_repo


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


@pytest.fixture(scope="module")
def ask(study):
    study.run("export", "-o", "all.sqlite", "--bots", "bots.txt")
    return lambda sql: query(study.folder / "all.sqlite", sql)


@pytest.mark.parametrize("table", STUDY_TABLES)
def test_every_table_has_its_fields_in_order(ask, table):
    names = [name for (name,) in ask(f"SELECT name FROM pragma_table_info('{table}')")]
    declared = [each.name for each in fields(STUDY_TABLES[table])]
    assert names in (declared, [*declared, "position"])


@pytest.mark.parametrize("table", TABLES)
def test_the_rows_are_those_of_the_crawl(study, table):
    if not (path := study.folder / "app.db").exists():
        study.run("export", "o/app", "-o", path)
    expected = study.output("o/app").table(table)
    names = [each.name for each in fields(TABLES[table])]
    found = query(path, f"SELECT {', '.join(map(json.dumps, names))} FROM {table} ORDER BY rowid")
    for values, row in zip(found, expected, strict=True):
        for value, name in zip(values, names, strict=True):
            assert (json.loads(value) if isinstance(row[name], list) else value) == row[name]


def test_each_column_has_its_description_as_a_comment(ask):
    tables = dict(ask("SELECT name, sql FROM sqlite_master"))
    assert '"title" TEXT, -- Its title.' in tables["pulls"]
    assert "-- Until GitHub merged it." in tables["pull_timings"]
    assert "-- Order among the item's rows, from 0." in tables["meta"]


def test_values_have_sqlites_own_types(ask):
    assert ask(
        """SELECT typeof(number), complete, typeof(landed_as), date(created_at),
                  json_extract(labels, '$[1]'), typeof(hours_to_merge)
           FROM pulls JOIN pull_timings USING (id) WHERE id = 'O/App#1'"""
    ) == [("integer", 1, "null", "2024-05-01", "naïve 検索", "real")]


def test_every_table_has_a_key_and_every_foreign_key_holds(ask):
    for table in STUDY_TABLES.keys() - {"pull_metrics"}:
        assert ask(f"SELECT name FROM pragma_table_info('{table}') WHERE pk"), table
    parents = 'SELECT "from", "table" FROM pragma_foreign_key_list(\'{}\') ORDER BY 1'
    assert ask(parents.format("events")) == [("item", "items")]
    assert ask(parents.format("files")) == [("item", "pulls")]
    assert ask(parents.format("relations")) == [("source", "items"), ("target", "items")]
    assert ask("PRAGMA foreign_key_check") == []
    assert ask("PRAGMA integrity_check") == [("ok",)]
    assert ask("SELECT kind FROM items WHERE id IN ('gone/away#9', 'o/app#3') ORDER BY id") == [
        (None,),
        ("issue",),
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "events WHERE item = 'o/app#1'",
        "events WHERE actor = 'bob'",
        "pulls WHERE repo = 'o/app' AND number = 1",
        "files WHERE path = 'README.md'",
        "relations WHERE target = 'o/app#3'",
        "pull_metrics WHERE author = 'bob'",
    ],
)
def test_a_common_question_uses_an_index(ask, sql):
    steps = ask(f"EXPLAIN QUERY PLAN SELECT * FROM {sql}")
    assert {step[-1].split()[0] for step in steps} == {"SEARCH"}


@pytest.mark.parametrize(
    ("table", "column", "word", "found"),
    [
        ("pulls", "id", "scheduler", "o/app#1"),
        ("pulls", "id", "drop", "o/app#2"),
        ("events", "body", "MUTEX", "Is the mutex needed?"),
        ("issues", "id", "deadlock", "o/app#3"),
    ],
)
def test_full_text_search(ask, table, column, word, found):
    matches = f"SELECT rowid FROM {table}_fts('{word}')"
    ((value,),) = ask(f"SELECT {column} FROM {table} WHERE rowid IN ({matches})")
    assert value.split() == found.split()


def test_the_view_has_one_row_for_each_pull_request_and_takes_the_bots(ask):
    assert ask(
        """SELECT id, hours_to_first_response, hours_to_first_review, review_rounds, size_in_lines
           FROM pull_metrics ORDER BY id"""
    ) == [
        ("o/app#1", 3, 5.5, 1, 9),
        ("o/app#2", None, None, 0, None),
        ("o/lib#1", None, None, 0, None),
    ]
    assert ask("SELECT type FROM sqlite_master WHERE name = 'pull_metrics'") == [("view",)]
    assert ask("SELECT * FROM bots") == [("greeter",)]


def test_a_database_is_compressed_and_replaced_whole(study, tmp_path):
    for name in ("o/app", "x/empty"):
        study.run("export", name, "-o", tmp_path / "study.sqlite.gz")
    path = tmp_path / "study.sqlite"
    path.write_bytes(gzip.decompress((tmp_path / "study.sqlite.gz").read_bytes()))
    assert query(path, "SELECT repo, pulls FROM repositories") == [("x/empty", 0)]
    assert query(path, "SELECT * FROM pull_metrics") == []


def test_a_database_that_is_being_written_to_is_left_alone(study, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "notes.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes (text)")
        assert "close the program" in study.run("export", "-o", path, status=1).stderr
    assert query(path, "SELECT name FROM sqlite_master") == [("notes",)]


def test_a_crawls_own_store_is_never_replaced(study):
    store = study.folder / "output/o/app/crawl.sqlite"
    before = store.read_bytes()
    assert "own store" in study.run("export", "o/lib", "-o", store, status=2).stderr
    assert store.read_bytes() == before


def test_a_store_of_release_1_beside_a_new_one(user):
    shutil.copytree(ROOT / "tests/stores/1", user.folder / "output/o/r")
    old = user.output("o/r").table("pulls")
    before = (user.folder / "output/o/r/crawl.sqlite").read_bytes()
    with StandIn(synthetic_repo("o/new", 12)) as github:
        user.crawl(github, "o/new")
    user.run("export", "-o", path := user.folder / "study.sqlite")
    counts = query(path, "SELECT repo, count(*) FROM pull_metrics GROUP BY 1")
    assert counts == [("o/new", 12), ("o/r", len(old))]
    assert query(path, "SELECT repo FROM repositories WHERE outdated") == [("o/r",)]
    assert query(path, "PRAGMA foreign_key_check") == []
    assert (user.folder / "output/o/r/crawl.sqlite").read_bytes() == before
