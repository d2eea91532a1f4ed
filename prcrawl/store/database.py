"""Opens a store: its connection, its write lock, and the facts that it keeps about the crawl."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import msgspec
from filelock import FileLock, Timeout

from prcrawl.errors import PrcrawlError
from prcrawl.store.folders import STORE_FILE, check_writable
from prcrawl.store.schema import FORMAT_VERSION, migrate, version_of
from prcrawl.urls import GITHUB

# What reading or writing a store can raise, such as on a full disk.
STORAGE_ERRORS = (OSError, sqlite3.Error)

Value = TypeVar("Value")


class Fact(Generic[Value]):
    """An attribute of `Store` that is kept in the `facts` table, under the name `key`."""

    def __init__(self, key: str, default: Value) -> None:
        self.key = key
        self.default = default

    def __get__(self, store: "Store", _: object = None) -> Value:
        value: Value = store.fact(self.key, self.default)
        return value

    def __set__(self, store: "Store", value: Value) -> None:
        store.set_fact(self.key, value)


class Store:
    """One repository's `crawl.sqlite`. Any number may read it, and one at a time may write."""

    # The site's public address, as in the records' URLs.
    origin = Fact[str]("origin", GITHUB)
    # The site's own count of pull requests, when it was last asked.
    pulls_on_site = Fact[int | None]("pulls_on_site", None)
    # How many of those the last search for them could not find.
    shortfall = Fact[int]("shortfall", 0)
    # The highest number in use, if a crawl has searched for it.
    highest_number = Fact[int | None]("walked_to", None)
    # The last run's shard, such as "2/4", and whether it wanted "all" numbers or "some".
    shard = Fact[str]("shard", "")
    extent = Fact[str]("walked", "some")

    def __init__(self, folder: Path, *, write: bool = False) -> None:
        self.folder = folder
        self.is_writable = write
        with ExitStack() as resources:
            if write:
                resources.callback(_take_lock(folder).release)
            try:
                self.db = _connect(folder / STORE_FILE, resources, write=write)
            except sqlite3.DatabaseError as error:
                raise PrcrawlError(
                    f"cannot open the store {folder / STORE_FILE}: {error}"
                ) from None
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._resources:
            self.db.rollback()
            if self.is_writable:
                # Without its write-ahead log the store is one file, which opens in a read-only
                # folder too. This fails harmlessly while somebody is reading.
                with suppress(sqlite3.Error):
                    self.db.execute("PRAGMA busy_timeout = 0")
                    self.db.execute("PRAGMA journal_mode = DELETE")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.db:
            yield self.db

    def one(self, sql: str, *parameters: object) -> Any:
        """Return the first column of the first row, or None."""
        row = self.db.execute(sql, parameters).fetchone()
        return row[0] if row else None

    def fact(self, name: str, default: Any = None) -> Any:
        value = self.one("SELECT value FROM facts WHERE name = ?", name)
        return default if value is None else msgspec.json.decode(value)

    def set_fact(self, name: str, value: object) -> None:
        with self.transaction() as db:
            db.execute("REPLACE INTO facts VALUES (?, ?)", (name, msgspec.json.encode(value)))

    @property
    def repo(self) -> str:
        return str(self.fact("repo", "/".join(self.folder.parts[-2:])))

    @repo.setter
    def repo(self, name: str) -> None:
        self.set_fact("repo", name)

    @property
    def is_new(self) -> bool:
        """Whether no crawl or merge has used it yet."""
        return self.fact("origin") is None


def sql_list(codes: Iterable[str]) -> str:
    """Write constants of our own, such as causes, as a list for `IN`. Never give it users' text."""
    return "(" + ", ".join(f"'{code}'" for code in sorted(codes)) + ")"


def _connect(path: Path, resources: ExitStack, *, write: bool) -> sqlite3.Connection:
    db = resources.enter_context(closing(sqlite3.connect(path, timeout=30)))
    version = version_of(db)
    if version > FORMAT_VERSION:
        raise PrcrawlError(
            f"{path} has format version {version}, and this prcrawl reads up to "
            f"{FORMAT_VERSION}; upgrade prcrawl. The store was not changed"
        )
    if version < FORMAT_VERSION and not write:
        # A reader may not be allowed to change the file, so it migrates a temporary copy.
        copy = resources.enter_context(closing(sqlite3.connect("")))
        db.backup(copy)
        db.close()
        db = copy
    migrate(db)
    db.row_factory = sqlite3.Row
    db.execute("PRAGMA foreign_keys = ON")
    if write:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = NORMAL")
    else:
        # A reader sees one snapshot from start to end, even while a crawl is writing.
        db.execute("BEGIN")
    return db


def _take_lock(folder: Path) -> FileLock:
    """Take the write lock. The system frees it when the process ends, even after a kill."""
    check_writable(folder)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise PrcrawlError(
            f"another prcrawl is writing to {folder}; wait for it to end, or choose another output"
        ) from None
    return lock
