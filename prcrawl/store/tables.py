"""Streams the tables from the store in a stable order, and writes them as JSON Lines files."""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import fields
from itertools import chain
from typing import Any

import msgspec

from prcrawl import __version__
from prcrawl.files import replacing
from prcrawl.items import KINDS, ROW_TABLES, TABLES, Commit, Relation
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.history import COMMITS, changed_after, removed_records
from prcrawl.store.pages import load_record, record_of

_encoder = msgspec.json.Encoder()


def listed_records(store: Store, kind: str, since: int | None = None) -> Iterator[Any]:
    """Return the records of one kind that were selected or followed."""
    sql = f"""SELECT * FROM items WHERE kind = ? AND role > 0 AND {changed_after(since)}
              ORDER BY repo, number, id"""
    return map(record_of, store.db.execute(sql, (kind,)))


def table_lines(store: Store, table: str, since: int | None = None) -> Iterator[bytes]:
    """Return a table as chunks of bytes, each of which holds whole JSON lines.

    With `since`, it has only the rows of the records that changed after that run.
    """
    if table in ROW_TABLES:
        return _row_lines(store, table, since)
    records: Iterator[Any]
    if table == "relations":
        records = _relations(store, since)
    else:
        kind = table.removesuffix("s")
        listed = _commits(store, since) if kind == "commit" else listed_records(store, kind, since)
        records = chain(listed, removed_records(store, kind, since))
    return (_encoder.encode(record) + b"\n" for record in records)


def extra_keys(store: Store, table: str) -> dict[str, set[str]]:
    """Return the keys that any record of the table has in `extra`, each with its JSON types."""
    kind = table.removesuffix("s")
    sql = """SELECT DISTINCT key, iif(type = 'integer' AND abs(value + 0.0) > 9e15, 'large', type)
             FROM items, json_each(CAST(record AS TEXT), '$.extra')
             WHERE kind = ? AND role > 0 AND key IS NOT NULL AND instr(record, ?) ORDER BY key"""
    types: dict[str, set[str]] = {}
    for key, type_ in store.db.execute(sql, (kind, b'"extra":{')):
        types.setdefault(key, set()).add(type_)
    return types


def write_tables(store: Store) -> dict[str, int]:
    """Write every table's file, and return their numbers of rows.

    No file is replaced until all are written, so a full disk leaves the old set as it was.
    """
    store.verify()
    counts = dict.fromkeys(TABLES, 0)
    with ExitStack() as files:
        for table in TABLES:
            file = files.enter_context(replacing(store.folder / f"{table}.jsonl"))
            for lines in table_lines(store, table):
                file.write(lines)
                counts[table] += lines.count(b"\n")
            file.flush()
    if store.is_writable:
        store.set_fact("table_files", {"counts": counts, "files": _describe_files(store)})
    return counts


def update_tables(store: Store) -> dict[str, int]:
    """Like `write_tables`, but leave the files alone if they already hold what the store does."""
    written = store.fact("table_files")
    if written and written["files"] == _describe_files(store):
        return dict(written["counts"])
    return write_tables(store)


def _describe_files(store: Store) -> list[Any]:
    """A value that changes when a file is lost or truncated, or an upgrade changes its columns."""
    paths = {store.folder / f"{table}.jsonl": type_ for table, type_ in TABLES.items()}
    return [
        [__version__, path.name, _columns(type_), path.stat().st_size if path.exists() else None]
        for path, type_ in paths.items()
    ]


def _columns(row_type: type) -> list[str]:
    return [each.name for each in fields(row_type)]


def _row_lines(store: Store, table: str, since: int | None) -> Iterator[bytes]:
    columns = _columns(ROW_TABLES[table])
    decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(ROW_TABLES[table])
    sql = f"""SELECT lines FROM items CROSS JOIN page_rows ON item = id AND name = ?
             WHERE kind = ? AND role > 0 AND {changed_after(since)} ORDER BY repo, number, id"""
    for kind in KINDS.values():
        for (packed,) in store.db.execute(sql, (table, kind)):
            if not (lines := zlib.decompress(packed)):
                continue
            # Rows that were stored before a field was added get it by being decoded again.
            is_current = list(msgspec.json.decode(lines[: lines.index(b"\n")])) == columns
            yield lines if is_current else _encoder.encode_lines(decoder.decode_lines(lines))


def _commits(store: Store, since: int | None) -> Iterator[Commit]:
    rows = store.db.execute(COMMITS.format(condition=changed_after(since)))
    decoder = msgspec.json.Decoder(Commit)
    return (decoder.decode(row["record"]) for row in rows)


def _relations(store: Store, since: int | None) -> Iterator[Relation]:
    """A relation with no record at either end goes with every selection that is not empty."""
    if since is None:
        return iter(Edges(store))
    if not store.one("SELECT 1 FROM changes WHERE run > ?", since):
        return iter(())
    records = "(SELECT id FROM digests WHERE left_at IS NULL)"
    return Edges(store).where(
        f"""{changed_after(since, "source")} OR {changed_after(since, "target")}
            OR (source NOT IN {records} AND target NOT IN {records})"""
    )


def newest_records(store: Store, kind: str) -> Iterator[Any]:
    """Yield the listed records of one kind, newest first, starting with the crawled repository."""
    rows = store.db.execute(
        """SELECT id FROM items WHERE kind = ? AND role > 0
           ORDER BY repo != ?, repo, number DESC, id""",
        (kind, store.repo),
    )
    return (load_record(store, item) for (item,) in rows)
