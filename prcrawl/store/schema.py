"""The store's format, and opening a file of it."""

import sqlite3
from pathlib import Path

from prcrawl.errors import PrcrawlError

FORMAT_VERSION = 1

# MIGRATIONS[n] takes a store from version n to n + 1. An empty file is version 0.
MIGRATIONS = [
    """
    CREATE TABLE items (
        id TEXT PRIMARY KEY COLLATE NOCASE,
        kind TEXT NOT NULL,
        repo TEXT NOT NULL COLLATE NOCASE,
        number INTEGER NOT NULL,
        state TEXT,
        created_at TEXT,
        closed_at TEXT,
        fetched_at TEXT,
        source TEXT NOT NULL,
        role INTEGER NOT NULL,     -- items.Role
        run INTEGER NOT NULL,      -- the run that last read it
        flawed INTEGER NOT NULL,   -- it has a gap that a retry may fill
        stale INTEGER NOT NULL,    -- something suggests that it has changed
        updated_at TEXT,           -- GitHub's update time when it was read, if known
        timeline_count INTEGER,    -- and the API's count of its timeline items
        digest BLOB NOT NULL,
        record BLOB NOT NULL
    );
    CREATE INDEX items_in_order ON items (kind, repo, number, id);
    -- Each column is the item's lines of that table, deflated.
    CREATE TABLE rows (
        item TEXT PRIMARY KEY COLLATE NOCASE REFERENCES items ON DELETE CASCADE,
        events BLOB NOT NULL,
        links BLOB NOT NULL,
        meta BLOB NOT NULL
    );
    CREATE TABLE timeline_commits (
        item TEXT NOT NULL COLLATE NOCASE REFERENCES items ON DELETE CASCADE,
        id TEXT NOT NULL COLLATE NOCASE,
        record BLOB NOT NULL,
        PRIMARY KEY (item, id)
    );
    CREATE INDEX timeline_commits_by_id ON timeline_commits (id, item);
    -- Relations as one page states them, before pages are joined.
    CREATE TABLE statements (
        item TEXT NOT NULL COLLATE NOCASE REFERENCES items ON DELETE CASCADE,
        source TEXT NOT NULL COLLATE NOCASE,
        relation TEXT NOT NULL,
        target TEXT NOT NULL COLLATE NOCASE,
        branch TEXT,
        confidence TEXT NOT NULL,
        state TEXT,                -- of the source, where a cross-reference shows it
        url TEXT NOT NULL,
        text TEXT NOT NULL,
        rule TEXT NOT NULL
    );
    CREATE INDEX statements_by_item ON statements (item);
    CREATE INDEX statements_with_state ON statements (source) WHERE state IS NOT NULL;
    -- What a page leads to. `follow` is the value of that argument which follows it.
    CREATE TABLE leads (
        item TEXT NOT NULL COLLATE NOCASE REFERENCES items ON DELETE CASCADE,
        target TEXT NOT NULL COLLATE NOCASE,
        follow TEXT NOT NULL,
        PRIMARY KEY (item, target, follow)
    ) WITHOUT ROWID;
    -- Final answers other than a page: gone, private, an issue, moved elsewhere.
    CREATE TABLE answers (
        id TEXT PRIMARY KEY COLLATE NOCASE,
        repo TEXT NOT NULL COLLATE NOCASE,
        number INTEGER NOT NULL,
        cause TEXT NOT NULL,
        url TEXT NOT NULL,
        moved_to TEXT COLLATE NOCASE,
        run INTEGER NOT NULL
    );
    CREATE TABLE failures (
        id TEXT PRIMARY KEY COLLATE NOCASE,
        url TEXT NOT NULL,
        cause TEXT NOT NULL,
        detail TEXT NOT NULL,
        run INTEGER NOT NULL
    );
    CREATE TABLE changes (
        run INTEGER NOT NULL,
        id TEXT NOT NULL COLLATE NOCASE,
        change TEXT NOT NULL,
        PRIMARY KEY (run, id)
    ) WITHOUT ROWID;
    CREATE TABLE runs (id INTEGER PRIMARY KEY, report BLOB NOT NULL);
    CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    """,
]


def connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=30)
    try:
        _migrate(db, path)
    except sqlite3.DatabaseError as error:
        db.close()
        raise PrcrawlError(f"cannot open the store {path}: {error}") from None
    db.row_factory = sqlite3.Row
    db.execute("PRAGMA foreign_keys = ON")
    return db


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        db.close()
        raise PrcrawlError(
            f"{path} has format version {version}, and this prcrawl reads up to "
            f"{FORMAT_VERSION}; upgrade prcrawl. The store was not changed"
        )
    for step, script in enumerate(MIGRATIONS[version:], version + 1):
        db.executescript(f"BEGIN; {script}; PRAGMA user_version = {step}; COMMIT;")
