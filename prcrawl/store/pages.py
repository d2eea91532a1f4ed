"""Pages into the store and out again, each in one transaction."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from prcrawl.items import Commit, Event, Issue, Link, Meta, Page, Pull, Record, Role
from prcrawl.relations.outlinks import outlinks_of
from prcrawl.store.database import Store
from prcrawl.urls import origin_of, parse_id

KINDS: dict[type, str] = {Pull: "pull", Issue: "issue", Commit: "commit"}
_RECORD_DECODERS: dict[str, msgspec.json.Decoder[Any]] = {
    kind: msgspec.json.Decoder(type_) for type_, kind in KINDS.items()
}
_ROW_DECODERS: dict[str, msgspec.json.Decoder[Any]] = {
    "events": msgspec.json.Decoder(Event),
    "links": msgspec.json.Decoder(Link),
    "meta": msgspec.json.Decoder(Meta),
}
_encoder = msgspec.json.Encoder()


def record_of(row: sqlite3.Row) -> Any:
    record = _RECORD_DECODERS[row["kind"]].decode(row["record"])
    if isinstance(record, Pull):
        record.selected = row["role"] == Role.SELECTED
    return record


def load_record(store: Store, item: str) -> Record | None:
    row = store.db.execute("SELECT * FROM items WHERE id = ?", (item,)).fetchone()
    return record_of(row) if row else None


def load_rows(store: Store, item: str, table: str) -> list[Any]:
    """An item's events, links or meta."""
    decoder = _ROW_DECODERS[table]
    packed = store.one(f"SELECT {table} FROM rows WHERE item = ?", item)
    return decoder.decode_lines(zlib.decompress(packed)) if packed else []


def load_page(store: Store, item: str) -> Page | None:
    """Without its relations, which can be derived again."""
    row = store.db.execute("SELECT * FROM items WHERE id = ?", (item,)).fetchone()
    if row is None:
        return None
    events, links, meta = (load_rows(store, item, table) for table in _ROW_DECODERS)
    return Page(
        record=record_of(row), role=Role(row["role"]), events=events, links=links, meta=meta
    )


def write_page(db: sqlite3.Connection, page: Page, run: int) -> bytes:
    """Replace all that is stored of the item, within the caller's transaction."""
    record = page.record
    tables: list[list[Any]] = [page.events, page.links, page.meta]
    events, links, meta = map(_encoder.encode_lines, tables)
    digest = _digest(record, events)
    db.execute("DELETE FROM items WHERE id = ?", (record.id,))
    db.execute(
        "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?, ?)",
        (
            record.id,
            KINDS[type(record)],
            record.repo,
            getattr(record, "number", 0),
            *(getattr(record, name, None) for name in ("state", "created_at", "closed_at")),
            record.fetched_at,
            record.source,
            page.role,
            run,
            any(gap.is_failure for gap in record.gaps),
            page.updated_at,
            page.timeline_count,
            digest,
            _encoder.encode(record),
        ),
    )
    packed = [zlib.compress(lines, 3) for lines in (events, links, meta)]
    db.execute("INSERT INTO rows VALUES (?, ?, ?, ?)", (record.id, *packed))
    db.executemany(
        "INSERT OR IGNORE INTO timeline_commits VALUES (?, ?, ?)",
        ((record.id, each.id, _encoder.encode(each)) for each in _timeline_commits(page)),
    )
    write_derived(db, page)
    return digest


def write_derived(db: sqlite3.Connection, page: Page) -> None:
    item = page.record.id
    db.execute("DELETE FROM statements WHERE item = ?", (item,))
    db.executemany(
        "INSERT INTO statements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (item, r.source, r.relation, r.target, r.branch, r.confidence, r.state, *said)
            for r in page.relations
            for said in ((e.url, e.text, e.rule) for e in r.evidence)
        ),
    )
    db.execute("DELETE FROM leads WHERE item = ?", (item,))
    db.executemany(
        "INSERT OR IGNORE INTO leads VALUES (?, ?, ?)",
        ((item, *lead) for lead in outlinks_of(page)),
    )


def _digest(record: Record, events: bytes) -> bytes:
    """Of what a reader would call a change: not when or why the page was fetched."""
    content = msgspec.to_builtins(replace(record, fetched_at=None))
    content.pop("selected", None)
    return hashlib.blake2b(_encoder.encode(content) + events, digest_size=12).digest()


def _timeline_commits(page: Page) -> Iterator[Commit]:
    origin = origin_of(page.record.url)
    for event in page.events:
        if event.kind == "committed" and (ref := parse_id(event.target or "")):
            yield Commit(
                id=ref.id,
                url=origin + ref.path,
                repo=ref.repo,
                sha=ref.sha,
                message=event.body,
                author=event.actor,
                source=page.record.source,
            )
