"""Streams the tables from the store in a stable order, and writes them as JSON Lines files."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import fields
from typing import Any

import msgspec
from isal import isal_zlib

from prcrawl import __version__
from prcrawl.files import replacing
from prcrawl.items import KINDS, ROW_TABLES, TABLES, Relation
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.history import COMMITS, changed_after, removed_records
from prcrawl.store.pages import DECODERS, decode_commit, load_record, record_of

_encoder = msgspec.json.Encoder()


def listed_records(store: Store, kind: str, since: int | None = None) -> Iterator[Any]:
    """Return the records of one kind that were selected or followed."""
    sql = f"""SELECT * FROM items WHERE kind = ? AND role > 0 AND {changed_after(since)}
              ORDER BY repo, number, id"""
    return map(record_of, store.execute(sql, kind))


def table_lines(store: Store, table: str, since: int | None = None) -> Iterator[bytes]:
    """Return a table as chunks of bytes, each of which holds whole JSON lines.

    With `since`, it has only the rows of the records that changed after that run.
    """
    if table in ROW_TABLES:
        return _row_lines(store, table, since)
    return (_encoder.encode(record) + b"\n" for record in _records(store, table, since))


def _records(store: Store, table: str, since: int | None) -> Iterator[Any]:
    if table == "relations":
        yield from _relations(store, since)
        return
    kind = table.removesuffix("s")
    if kind == "commit":
        for row in store.execute(COMMITS.format(condition=changed_after(since))):
            yield decode_commit(row["record"])
    else:
        yield from listed_records(store, kind, since)
    yield from removed_records(store, kind, since)


def extra_keys(store: Store, table: str) -> dict[str, set[str]]:
    """Return the keys that any record of the table has in `extra`, each with its JSON types."""
    kind = table.removesuffix("s")
    sql = """SELECT DISTINCT key, iif(type = 'integer' AND abs(value + 0.0) > 9e15, 'large', type)
             FROM items, json_each(CAST(record AS TEXT), '$.extra')
             WHERE kind = ? AND role > 0 AND key IS NOT NULL AND instr(record, ?) ORDER BY key"""
    types: dict[str, set[str]] = {}
    for key, type_ in store.execute(sql, kind, b'"extra":{'):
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
    described = []
    for table, row_type in TABLES.items():
        path = store.folder / f"{table}.jsonl"
        if path.exists():
            described.append([__version__, path.name, _columns(row_type), path.stat().st_size])
    return described


def _columns(row_type: type) -> list[str]:
    return [field.name for field in fields(row_type)]


def _row_lines(store: Store, table: str, since: int | None) -> Iterator[bytes]:
    columns = _columns(ROW_TABLES[table])
    sql = f"""SELECT lines FROM items CROSS JOIN page_rows ON item = id AND name = ?
             WHERE kind = ? AND role > 0 AND {changed_after(since)} ORDER BY repo, number, id"""
    for kind in KINDS.values():
        for (packed,) in store.execute(sql, table, kind):
            if not (lines := isal_zlib.decompress(packed)):
                continue
            # Rows that were stored before a field was added get it by being decoded again.
            if list(msgspec.json.decode(lines[: lines.index(b"\n")])) != columns:
                lines = _encoder.encode_lines(DECODERS[table].decode_lines(lines))
            yield lines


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
    sql = """SELECT id FROM items WHERE kind = ? AND role > 0
             ORDER BY repo != ?, repo, number DESC, id"""
    for id_ in store.column(sql, kind, store.repo):
        yield load_record(store, id_)
