"""Joins stores of one repository, such as its shards."""

import sqlite3
from dataclasses import replace

from prcrawl.items import Commit
from prcrawl.relations.stated import relations_of
from prcrawl.store.database import Store
from prcrawl.store.lookup import Lookup
from prcrawl.store.pages import load_page, record_of, write_page
from prcrawl.store.rereads import is_worse, keep_what_cannot_be_read_again

_TABLES_OF_AN_ITEM = ("rows", "timeline_commits", "statements", "leads")


def merge_into(merged: Store, source: Store) -> None:
    """In one transaction. The newest read of each page wins, unless it is a worse one."""
    with merged.transaction() as db:
        for item in source.db.execute("SELECT * FROM items ORDER BY id"):
            _merge_item(merged, source, item)
        for answer in source.db.execute("SELECT * FROM answers"):
            is_held = merged.one("SELECT 1 FROM items WHERE id = ?", answer["id"])
            if not is_held or source.one("SELECT 1 FROM items WHERE id = ?", answer["id"]):
                _insert(db, "answers", dict(answer) | {"run": 0})
                db.execute("DELETE FROM failures WHERE id = ?", (answer["id"],))
        for failure in source.db.execute("SELECT * FROM failures"):
            sql = "SELECT fetched_at FROM items WHERE id = ? AND NOT flawed"
            if merged.one(sql, failure["id"]) == source.one(sql, failure["id"]):
                _insert(db, "failures", dict(failure) | {"run": 0})


def _insert(db: sqlite3.Connection, table: str, row: dict[str, object]) -> None:
    db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", list(row.values()))


def _merge_item(merged: Store, source: Store, item: sqlite3.Row) -> None:
    db, name = merged.db, item["id"]
    held = db.execute("SELECT * FROM items WHERE id = ?", (name,)).fetchone()
    role = max(item["role"], held["role"] if held else 0)
    if held is None or (held["digest"] == item["digest"] and _age(item) > _age(held)):
        db.execute("DELETE FROM items WHERE id = ?", (name,))
        _insert(db, "items", dict(item) | {"run": 0})
        for table in _TABLES_OF_AN_ITEM:
            for row in source.db.execute(f"SELECT * FROM {table} WHERE item = ?", (name,)):
                _insert(db, table, dict(row))
    elif held["digest"] != item["digest"]:
        _settle(merged, source, held, item)
    if held is None or _age(item) > _age(held):
        db.execute("DELETE FROM answers WHERE id = ?", (name,))
        db.execute("DELETE FROM failures WHERE id = ? AND NOT ?", (name, item["flawed"]))
    db.execute("UPDATE items SET role = ?1 WHERE id = ?2 AND role != ?1", (role, name))


def _age(item: sqlite3.Row) -> tuple[str, bytes]:
    return item["fetched_at"], item["digest"]


def _settle(merged: Store, source: Store, held: sqlite3.Row, item: sqlite3.Row) -> None:
    """Two reads of one page differ."""
    reads = sorted(((held, merged), (item, source)), key=lambda pair: _age(pair[0]))
    older, newer = (load_page(store, row["id"]) for row, store in reads)
    assert older and newer
    if is_worse(newer, older):
        winner, row = older, reads[0][0]
    else:
        winner, row = newer, reads[1][0]
        keep_what_cannot_be_read_again(newer, older)
    winner.updated_at, winner.timeline_count = row["updated_at"], row["timeline_count"]
    winner.relations = relations_of(winner)
    write_page(merged.db, winner, 0)


def forget_needless_branches(merged: Store) -> None:
    """A shard asks for the branches of a commit whose pull request is in another shard."""
    with merged.transaction() as db:
        lookup = Lookup(merged)
        rows = db.execute("SELECT * FROM items WHERE kind = 'commit'")
        asked = [commit.id for commit in map(record_of, rows) if commit.branches is not None]
        for item in filter(lookup.is_in_a_timeline, asked):
            page = load_page(merged, item)
            assert page and isinstance(page.record, Commit)
            page.record = replace(page.record, branches=None, pulls=None, default_branch=None)
            page.relations = relations_of(page)
            write_page(db, page, 0)
