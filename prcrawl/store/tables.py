"""The seven tables, streamed from the store in a stable order."""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import msgspec

from prcrawl.items import TABLES, Commit
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.folders import replacing
from prcrawl.store.pages import record_of

_encoder = msgspec.json.Encoder()


def listed_records(store: Store, kind: str) -> Iterator[Any]:
    sql = "SELECT * FROM items WHERE kind = ? AND role > 0 ORDER BY repo, number, id"
    return map(record_of, store.db.execute(sql, (kind,)))


def _commits(store: Store) -> Iterator[Commit]:
    """A commit's own page says more than a timeline row, so it wins."""
    rows = store.db.execute(
        """SELECT id, min(rank || item), record FROM (
               SELECT id, '0' AS rank, '' AS item, record FROM items
               WHERE kind = 'commit' AND role > 0
               UNION ALL
               SELECT t.id, '1', t.item, t.record
               FROM timeline_commits t JOIN items ON items.id = t.item WHERE role > 0)
           GROUP BY id ORDER BY id"""
    )
    decoder = msgspec.json.Decoder(Commit)
    return (decoder.decode(row["record"]) for row in rows)


def table_lines(store: Store, table: str) -> Iterator[bytes]:
    """Runs of whole JSON lines."""
    if table in ("events", "links", "meta"):
        sql = f"""SELECT {table} FROM items JOIN rows ON rows.item = items.id
                  WHERE kind = ? AND role > 0 ORDER BY repo, number, id"""
        for kind in ("pull", "issue", "commit"):
            yield from (zlib.decompress(row[0]) for row in store.db.execute(sql, (kind,)))
        return
    records: Iterator[Any]
    if table == "relations":
        records = iter(Edges(store))
    else:
        records = _commits(store) if table == "commits" else listed_records(store, table[:-1])
    yield from (_encoder.encode(record) + b"\n" for record in records)


def table_rows(store: Store, table: str) -> Iterator[dict[str, Any]]:
    decoder = msgspec.json.Decoder()
    for lines in table_lines(store, table):
        yield from decoder.decode_lines(lines)


def write_tables(store: Store) -> dict[str, int]:
    """Returns the rows in each. No file is replaced until all are written."""
    counts = dict.fromkeys(TABLES, 0)
    with ExitStack() as files, store.transaction():
        for table in TABLES:
            file = files.enter_context(replacing(store.folder / f"{table}.jsonl"))
            for lines in table_lines(store, table):
                file.write(lines)
                counts[table] += lines.count(b"\n")
            file.flush()
    return counts
