"""An open store: its connection, its lock and its few facts."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import msgspec
from filelock import FileLock, Timeout

from prcrawl.errors import PrcrawlError
from prcrawl.store.folders import STORE_FILE, check_writable
from prcrawl.store.schema import connect
from prcrawl.urls import GITHUB


class Store:
    def __init__(self, folder: Path, *, write: bool = False) -> None:
        self.folder = folder
        self._lock = _take_lock(folder) if write else None
        try:
            self.db = connect(folder / STORE_FILE)
        except PrcrawlError:
            self._unlock()
            raise
        if write:
            self.db.execute("PRAGMA journal_mode = WAL")
            self.db.execute("PRAGMA synchronous = NORMAL")
        else:
            # One snapshot for the whole command, though a crawl may be writing.
            self.db.execute("BEGIN")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.rollback()
        if self._lock:
            # At rest the store is one file, which opens in a read-only folder too.
            with suppress(sqlite3.Error):
                self.db.execute("PRAGMA busy_timeout = 0")
                self.db.execute("PRAGMA journal_mode = DELETE")
        self.db.close()
        self._unlock()

    def _unlock(self) -> None:
        if self._lock:
            self._lock.release()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.db:
            yield self.db

    def one(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        row = self.db.execute(sql, parameters).fetchone()
        return row[0] if row else None

    def fact(self, name: str, default: Any = None) -> Any:
        value = self.one("SELECT value FROM facts WHERE name = ?", name)
        return default if value is None else msgspec.json.decode(value)

    def set_fact(self, name: str, value: object) -> None:
        with self.transaction() as db:
            db.execute("REPLACE INTO facts VALUES (?, ?)", (name, msgspec.json.encode(value)))

    @property
    def origin(self) -> str:
        """The site's public address, as in the records' URLs."""
        return str(self.fact("origin", GITHUB))

    @property
    def pulls_on_site(self) -> int | None:
        """The site's own count of pull requests, when it was last asked."""
        count: int | None = self.fact("pulls_on_site")
        return count

    @property
    def repo(self) -> str:
        return str(self.fact("repo", "/".join(self.folder.parts[-2:])))


def _take_lock(folder: Path) -> FileLock:
    """The system drops the lock with its process, so a kill leaves none behind."""
    check_writable(folder)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise PrcrawlError(
            f"another prcrawl is writing to {folder}; wait for it to end, or choose another output"
        ) from None
    return lock
