"""Which records changed in which run, found by comparing digests of their finished rows.

A record is a row of `pulls`, `issues` or `commits`. Its rows are that one, those whose `item` it
is, and the relations that have it at either end.
"""

import sqlite3
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import msgspec

from prcrawl import __version__
from prcrawl.items import ROW_TABLES, Event, Record
from prcrawl.store.database import Store
from prcrawl.store.pages import DECODERS, RECORD_TYPES, insert, load_row_lines, record_of
from prcrawl.times import now
from prcrawl.urls import parse_id

# Each commit once: as it was followed, or else from the clone, or else from a timeline.
COMMITS = """SELECT id, min(rank || item), record FROM (
                 SELECT id, '0' AS rank, '' AS item, record FROM items
                 WHERE kind = 'commit' AND role > 0
                 UNION ALL
                 SELECT t.id, CASE json_extract(CAST(t.record AS TEXT), '$.source')
                                  WHEN 'git' THEN '1' ELSE '2' END, t.item, t.record
                 FROM timeline_commits t JOIN items ON items.id = t.item WHERE role > 0)
             WHERE {condition} GROUP BY id ORDER BY id"""
# Every record, with its row of `items` if it has a page in the tables.
_RECORDS = f"""SELECT id, kind, record, role, digest, parser_version FROM items WHERE role > 0
               UNION ALL
               SELECT id, 'commit', record, 0, NULL, 0 FROM ({COMMITS.format(condition="1")})
               WHERE id NOT IN (SELECT id FROM items WHERE role > 0)"""
# The record ?1, whose JSON is ?2, and its relations. `json_patch` leaves out the nulls, since a
# later release adds null fields.
_CONTENT = """
    SELECT CAST(json_patch('{}', json_set(CAST(?2 AS TEXT), '$.fetched_at', NULL, '$.selected', ?3))
                AS BLOB)
    UNION ALL SELECT CAST(json_patch('{}', CAST(record AS TEXT)) AS BLOB) FROM relations
              WHERE source = ?1
    UNION ALL SELECT CAST(json_patch('{}', CAST(record AS TEXT)) AS BLOB) FROM relations
              WHERE target = ?1"""
# A change that run.json does not list: to a commit with no page, or from before the first digest.
_UNLISTED = "unlisted"


def changed_after(since: int | None, column: str = "id") -> str:
    """The SQL condition for a record that changed after this run. None stands for all records."""
    if since is None:
        return "1"
    return f"{column} COLLATE NOCASE IN (SELECT id FROM changes WHERE run > {since:d})"


def has_history(store: Store) -> bool:
    """Whether the records were ever compared, which those of an older format were not."""
    return bool(store.one("SELECT 1 FROM digests"))


def note_changes(store: Store, run: int, *, is_listed: bool = True) -> bool:
    """Log, under this run, each record whose rows differ from their last digest. Say if any did."""
    _mark_gone(store)
    if store.fact("compared_by") == __version__:
        return False
    with store.transaction() as db:
        for stored in db.execute(_RECORDS):
            if change := _compare(store, stored, is_listed):
                _log(store, run, stored["id"], change)
        sql = f"""UPDATE digests SET left_at = ?
                  WHERE left_at IS NULL AND id NOT IN (SELECT id FROM ({_RECORDS}))
                  RETURNING id, page"""
        for id_, had_page in store.execute(sql, now()).fetchall():
            _log(store, run, id_, "gone" if had_page else _UNLISTED)
        store.set_fact("compared_by", __version__)
    return bool(store.one("SELECT 1 FROM changes WHERE run = ?", run))


def list_changes(store: Store, since: int) -> dict[str, list[str]]:
    """Return the ids of the pages that changed after this run, by the kind of change."""
    found: dict[str, str] = {}
    sql = "SELECT id, change FROM changes WHERE run > ? AND change != ? ORDER BY run"
    for id_, change in store.execute(sql, since, _UNLISTED):
        if change in ("added", "gone") or found.get(id_, "filled") == "filled":
            found[id_] = change
    changes: dict[str, list[str]] = {"added": [], "updated": [], "gone": []}
    for id_ in sorted(found, key=lambda id_: (len(id_), id_.lower())):
        changes.setdefault(found[id_], []).append(id_)
    return changes


def removed_records(store: Store, kind: str, since: int | None) -> Iterator[Record]:
    """Yield a stub, with `gone_at`, for each record that has left the tables since that run."""
    if since is None:
        return
    sql = f"""SELECT id, url, left_at FROM digests
              WHERE left_at IS NOT NULL AND kind = ? AND {changed_after(since)} ORDER BY id"""
    for id_, url, left_at in store.execute(sql, kind):
        ref = parse_id(id_)
        assert ref
        yield RECORD_TYPES[kind](**ref.naming_fields(url), gone_at=left_at)


def copy_history(source: Store, target: Store, since: int) -> None:
    """Add to a combined store what changed after this run, as the changes of its run 1."""
    for row in source.execute("SELECT * FROM digests"):
        if not target.one("SELECT left_at IS NULL FROM digests WHERE id = ?", row["id"]):
            insert(target.db, "digests", dict(row))
    sql = "SELECT id FROM changes WHERE run > ?1 UNION SELECT id FROM items WHERE NOT ?2"
    for (id_,) in source.execute(sql, since, has_history(source)):
        _log(target, 1, id_, _UNLISTED)


def _mark_gone(store: Store) -> None:
    """Give `gone_at` to the records that the site no longer has. A new read takes it away."""
    sql = """UPDATE items SET record = CAST(json_set(CAST(record AS TEXT), '$.gone_at', ?) AS BLOB)
             WHERE id IN (SELECT id FROM absences
                          WHERE confirmed AND cause NOT IN ('robots', 'issue', 'pull'))
               AND role > 0 AND json_extract(CAST(record AS TEXT), '$.gone_at') IS NULL"""
    with store.transaction():
        if store.execute(sql, now()).rowcount:
            store.execute("DELETE FROM facts WHERE name IN ('table_files', 'compared_by')")


def _compare(store: Store, stored: sqlite3.Row, is_listed: bool) -> str | None:
    """Bring a record's digests up to date, and return how its rows have changed, if they have."""
    content = store.column(_CONTENT, stored["id"], stored["record"], stored["role"])
    lines = {table: load_row_lines(store, stored["id"], table) for table in ROW_TABLES}
    rows = _digest(b"".join([*content, *lines.values()]))
    old = store.row("SELECT * FROM digests WHERE id = ? AND left_at IS NULL", stored["id"])
    read = (rows, stored["digest"], stored["parser_version"])
    if old and (old["rows"], old["page"], old["parser_version"]) == read:
        return None
    new = _digests_of(stored, rows, DECODERS["events"].decode_lines(lines["events"]))
    insert(store.db, "digests", new)
    if old and old["rows"] == rows:
        return None
    return _change_between(old, new) if is_listed and new["page"] else _UNLISTED


def _digests_of(stored: sqlite3.Row, rows: bytes, events: list[Event]) -> dict[str, Any]:
    """Return a record's row of `digests`, which schema.py describes."""
    record = record_of(stored)
    basics = [getattr(record, name, None) for name in ("title", "state", "labels", "body")]
    remarks = [event.body for event in events if event.kind == "commented"]
    return {
        "id": stored["id"],
        "kind": stored["kind"],
        "url": record.url,
        "rows": rows,
        "basics": _digest(msgspec.json.encode([basics, remarks])),
        "page": stored["digest"],
        "parser_version": stored["parser_version"],
        "is_gone": record.gone_at is not None,
    }


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=12).digest()


def _change_between(old: sqlite3.Row | None, new: dict[str, Any]) -> str:
    if old is None or not old["page"]:
        return "added"
    if old["is_gone"] != new["is_gone"]:
        return "gone" if new["is_gone"] else "added"
    if old["parser_version"] < new["parser_version"] and old["basics"] == new["basics"]:
        return "filled"
    return "updated"


def _log(store: Store, run: int, id_: str, change: str) -> None:
    store.execute("INSERT OR IGNORE INTO changes VALUES (?, ?, ?)", run, id_, change)
