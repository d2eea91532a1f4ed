"""Writes every table into one SQLite database, with keys, indexes and full-text search."""

import json
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from importlib.resources import files
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from msgspec.inspect import IntType

from prcrawl.export.metrics import COPIED_FROM_PULL, PullMetrics
from prcrawl.export.study import STUDY_TABLES, Column, Study, columns_of, with_json

_SQL_TYPES = {"boolean": "INTEGER", "integer": "INTEGER", "float": "REAL"}
# Each table's primary key. A table that is not listed has `_ROW_KEY`.
_KEYS = {
    **dict.fromkeys(("pulls", "issues", "commits", "pull_timings"), ("id",)),
    "landings": ("item", "branch"),
    "reviews": ("item", "id"),
    "relations": ("source", "relation", "target"),
    "repositories": ("repo",),
}
_ROW_KEY = ("item", "position")
_POSITION = Column("position", IntType())
# An event or a relation may belong to a pull request, an issue or a commit, and a foreign key can
# name only one table. So an id refers to `items`, except in the tables that are listed here.
_PARENTS = dict.fromkeys(("files", "landings", "pull_timings", "reviews"), "pulls")
_ID_COLUMNS = ("id", "item", "source", "target")
_INDEXES = {
    "pulls": ("repo, number", "author", "state", "created_at", "merged_at"),
    "events": ("kind", "actor", "at", "target", "id"),
    "issues": ("repo, number",),
    "commits": ("sha",),
    "links": ("target", "repo"),
    "meta": ("name",),
    "files": ("path",),
    "landings": ("branch",),
    "relations": ("target", "relation"),
}
_SEARCHED = {"pulls": "title, body", "events": "body", "issues": "title, body"}
_OWN_TABLES = """
CREATE TABLE items (
    id TEXT NOT NULL COLLATE NOCASE PRIMARY KEY, -- Of a record, or of an end of a relation.
    kind TEXT, -- `pull`, `issue` or `commit`; null if no table has its record.
    title TEXT,
    url TEXT
);
CREATE TABLE bots (
    login TEXT NOT NULL COLLATE NOCASE PRIMARY KEY -- From --bots, as pull_metrics used it.
);
"""


def write_sqlite(study: Study, _table: str, file: BinaryIO) -> None:
    """Build the database in a temporary folder, since SQLite cannot write to an open file."""
    with TemporaryDirectory(prefix="prcrawl-") as folder:
        path = Path(folder, "study.sqlite")
        with closing(sqlite3.connect(path)) as db:
            db.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {_OWN_TABLES}")
            for table, record_type in STUDY_TABLES.items():
                if record_type is not PullMetrics:
                    # SQLite takes two keys of `extra` that differ only in case for one name.
                    columns = {column.name.lower(): column for column in study.columns(table)}
                    _add_table(db, table, list(columns.values()), study.flat_rows(table))
            _add_metrics(db, study)
            _fill_items(db)
            _add_indexes(db)
            db.commit()
        with path.open("rb") as built:
            shutil.copyfileobj(built, file)


def _add_table(
    db: sqlite3.Connection, table: str, columns: list[Column], rows: Iterable[dict[str, Any]]
) -> None:
    key = _KEYS.get(table, _ROW_KEY)
    names = [column.name for column in columns]
    if key == _ROW_KEY and "position" not in names:
        columns, rows = [*columns, _POSITION], _numbered(rows)
        names.append("position")
    body, nested, described = "", [], _described(table)
    for column in columns:
        # SQLite keeps the comments, and Datasette shows them under the table.
        comment = described.get(column.name, "A field of your own.")
        body += f"    {_definition(table, column, key)}, -- {comment}\n"
        if column.kind == "nested":
            nested.append(column.name)
    db.execute(f"CREATE TABLE {table} (\n{body}    PRIMARY KEY ({', '.join(key)})\n)")
    values = itemgetter(*names)
    db.executemany(
        f"INSERT INTO {table} VALUES ({', '.join('?' * len(names))})",
        (values(with_json(row, nested)) for row in rows),
    )


def _described(table: str) -> dict[str, str]:
    """Return the description of each column, from the table's JSON Schema."""
    name = "pull_metrics" if table == "pull_timings" else table
    schema = json.loads(files("prcrawl").joinpath(f"schemas/{name}.json").read_bytes())
    own = {column: about["description"] for column, about in schema["properties"].items()}
    return {"position": "Order among the item's rows, from 0."} | own


def _definition(table: str, column: Column, key: tuple[str, ...]) -> str:
    name = column.name
    quoted = name.replace('"', '""')
    words = [f'"{quoted}"', _SQL_TYPES.get(column.kind, "TEXT")]
    if name in key:
        words.append("NOT NULL")
    is_reference = name in key and name in _ID_COLUMNS and (table, name) != ("reviews", "id")
    # GitHub ignores the case of a repository's name, so links spell one id in several ways.
    if is_reference or name in ("repo", "target"):
        words.append("COLLATE NOCASE")
    if is_reference:
        words.append(f"REFERENCES {_PARENTS.get(table, 'items')} (id)")
    return " ".join(words)


def _numbered(rows: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for _, own in groupby(rows, itemgetter("item")):
        for position, row in enumerate(own):
            yield row | {"position": position}


def _add_metrics(db: sqlite3.Connection, study: Study) -> None:
    """Store the figures that `pulls` lacks, so that the view is quick however large it is."""
    columns = columns_of(PullMetrics)
    own = [column for column in columns if column.name not in COPIED_FROM_PULL]
    _add_table(db, "pull_timings", own, study.rows("pull_metrics"))
    names = ", ".join(column.name for column in columns)
    db.execute(
        f"CREATE VIEW pull_metrics AS SELECT {names} FROM pulls JOIN pull_timings USING (id)"
    )
    for login in sorted(study.bots):
        db.execute("INSERT INTO bots VALUES (?)", [login])


def _fill_items(db: sqlite3.Connection) -> None:
    first_line = "substr(message, 1, instr(message || char(10), char(10)) - 1)"
    for kind, title in {"pull": "title", "issue": "title", "commit": first_line}.items():
        db.execute(f"INSERT INTO items SELECT id, '{kind}', {title}, url FROM {kind}s")
    for end in ("source", "target"):
        db.execute(f"INSERT OR IGNORE INTO items (id) SELECT {end} FROM relations")


def _add_indexes(db: sqlite3.Connection) -> None:
    for table, indexes in _INDEXES.items():
        for columns in indexes:
            db.execute(f"CREATE INDEX {table}_by_{columns.split(',')[0]} ON {table} ({columns})")
    for table, columns in _SEARCHED.items():
        # Datasette finds a table's search by this spelling of `content`.
        db.execute(f'CREATE VIRTUAL TABLE {table}_fts USING FTS5 ({columns}, content="{table}")')
        db.execute(f"INSERT INTO {table}_fts ({table}_fts) VALUES ('rebuild')")
