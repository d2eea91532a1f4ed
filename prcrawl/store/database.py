"""Opens a store: its connection, its write lock, and the facts that it keeps about the crawl."""

import os
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, cast

import msgspec
from filelock import FileLock, Timeout
from isal import isal_zlib

from prcrawl import __version__
from prcrawl.errors import PrcrawlError
from prcrawl.files import file_size
from prcrawl.store.folders import STORE_FILE, check_writable, folder_name
from prcrawl.store.schema import FORMAT_VERSION, migrate, version_of
from prcrawl.urls import GITHUB

# What a damaged store can raise, beside SQLite's own "malformed".
# isal's stubs declare its error as an instance.
_DECODING_ERRORS = (
    cast("type[Exception]", isal_zlib.error),
    msgspec.DecodeError,
    UnicodeDecodeError,
)
# All that reading or writing a store can raise, such as on a full disk.
STORAGE_ERRORS = (OSError, sqlite3.Error, *_DECODING_ERRORS)
_SIGNS_OF_DAMAGE = ("Could not decode", "malformed", "no such", "unsupported file")

Value = TypeVar("Value")


class StoreLockedError(PrcrawlError):
    """Another process is writing to the store."""


class BadStoreError(PrcrawlError):
    """The store is lost, empty or damaged."""

    def __init__(self, folder: Path, fault: str) -> None:
        super().__init__(
            f"the store {folder / STORE_FILE} is {fault}. The tables beside it were not changed. "
            f"Restore the store from a backup, or move {folder} away and crawl again"
        )


def as_damage(error: BaseException, folder: Path) -> BadStoreError | None:
    """Return the error to report if this one shows that the store is damaged."""
    if isinstance(error, sqlite3.OperationalError):
        is_damage = str(error).startswith(_SIGNS_OF_DAMAGE)
    else:
        is_damage = type(error) is sqlite3.DatabaseError or isinstance(error, _DECODING_ERRORS)
    return BadStoreError(folder, f"damaged ({error})") if is_damage else None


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
    """One repository's `crawl.sqlite`. Any number may read it, and one at a time may write.

    In the SQL of this package, `role > 0` selects the pages that are in the tables (`items.Role`).
    """

    # The site's public address, as in the records' URLs.
    origin = Fact[str]("origin", GITHUB)
    # The site's own count of pull requests, when it was last asked.
    pulls_on_site = Fact[int | None]("pulls_on_site", None)
    # How many of those the last search for them could not find.
    shortfall = Fact[int]("shortfall", 0)
    # The run that last searched for pull requests, among all numbers or those of a branch.
    searched_in = Fact[int]("searched_in", 0)
    # The highest number in use, if a crawl has searched for it.
    highest_number = Fact[int | None]("walked_to", None)
    # No pull request is below this number, since those from it upwards match the site's count.
    lowest_number = Fact[int]("lowest_number", 1)
    # Whether the last run had a list of the pull requests, or began with an empty store. Otherwise
    # one that was deleted may stand in for a new one in the site's count.
    is_count_sure = Fact[bool]("is_count_sure", False)
    # The selection, the site's count and the highest number at the last run with a `limit`.
    last_limited_run = Fact[list[Any] | None]("last_limited_run", None)
    # By SHA: the pull requests that the site names for a commit, where git cannot name one.
    pulls_of_commits = Fact[Mapping[str, list[int]]]("pulls_of_commits", {})
    # By branch: the `run`, `started_at` and wanted `numbers` of the last crawl of it that ended.
    branch_crawls = Fact[Mapping[str, dict[str, Any]]]("branch_crawls", {})
    # In a merged store: the arguments of a crawl that adds to it.
    merged_arguments = Fact[Mapping[str, str]]("merged_arguments", {})
    # The last run with `emit=changes` that delivered its feeds and exited 0.
    delivered_in = Fact[int]("delivered_in", 0)
    # The last run's shard, such as "2/4", and whether it wanted "all" numbers or "some".
    shard = Fact[str]("shard", "")
    extent = Fact[str]("walked", "some")

    def __init__(self, folder: Path, *, write: bool = False) -> None:
        self.folder = folder
        self.is_writable = write
        with ExitStack() as resources:
            if write:
                resources.callback(_take_lock(folder).release)
            self._resources = resources
            try:
                self._open()
                is_empty = self.is_new and not self.one("SELECT 1 FROM items")
                if is_empty and file_size(folder / "pulls.jsonl"):
                    raise BadStoreError(folder, "empty")
            except (sqlite3.Error, *_DECODING_ERRORS) as error:
                unopened = PrcrawlError(f"cannot open the store {folder / STORE_FILE}: {error}")
                raise as_damage(error, folder) or unopened from None
            self._resources = resources.pop_all()

    def _open(self) -> None:
        self._use(_connect(self.folder, write=self.is_writable))
        version = version_of(self.db)
        if version > FORMAT_VERSION:
            raise PrcrawlError(
                f"{self.folder / STORE_FILE} has format version {version}, and this prcrawl reads "
                f"up to {FORMAT_VERSION}; upgrade prcrawl. The store was not changed"
            )
        if self.is_writable:
            # With a write-ahead log, which the file keeps from now on, no reader blocks a writer.
            self.execute("PRAGMA journal_mode = WAL")
            self.execute("PRAGMA synchronous = NORMAL")
        else:
            # A reader sees one snapshot from start to end, even while a crawl is writing.
            self.execute("BEGIN")
        if version < FORMAT_VERSION:
            self.make_writable()
            migrate(self.db)
        self.execute("PRAGMA foreign_keys = ON")

    def _use(self, db: sqlite3.Connection) -> None:
        self.db = self._resources.enter_context(closing(db))
        db.row_factory = sqlite3.Row

    def make_writable(self) -> None:
        """Give a reader a temporary copy to change, since it may not change the file."""
        if self.is_writable:
            return
        with closing(self.db) as original:
            self._use(sqlite3.connect(""))
            original.backup(self.db)
        self.is_writable = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.close()
        if error and (damage := as_damage(error, self.folder)):
            raise damage from None

    def close(self) -> None:
        self._resources.close()

    def verify(self) -> None:
        """Read the whole file and raise if it is damaged, which could otherwise hide rows."""
        if (verdict := self.one("PRAGMA integrity_check(1)")) != "ok":
            raise BadStoreError(self.folder, f"damaged ({verdict.splitlines()[-1]})")

    def transaction(self) -> sqlite3.Connection:
        """Return the connection, which commits at the end of a `with`, or rolls back."""
        return self.db

    def execute(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        return self.db.execute(sql, parameters)

    def commit(self, sql: str, *parameters: object) -> int:
        """Run one statement and commit it. Return how many rows it changed."""
        with self.db:
            return self.db.execute(sql, parameters).rowcount

    def row(self, sql: str, *parameters: object) -> Any:
        """Return the first row, or None."""
        return self.db.execute(sql, parameters).fetchone()

    def column(self, sql: str, *parameters: object) -> list[Any]:
        """Return the first column of every row."""
        return [row[0] for row in self.db.execute(sql, parameters)]

    def one(self, sql: str, *parameters: object) -> Any:
        """Return the first column of the first row, or None."""
        row = self.db.execute(sql, parameters).fetchone()
        return row[0] if row else None

    def fact(self, name: str, default: Any = None) -> Any:
        value = self.one("SELECT value FROM facts WHERE name = ?", name)
        return default if value is None else msgspec.json.decode(value)

    def set_fact(self, name: str, value: object) -> None:
        self.commit("REPLACE INTO facts VALUES (?, ?)", name, msgspec.json.encode(value))

    def mark_tables_outdated(self) -> None:
        """Have the relations joined and the table files written again. Call it in a transaction."""
        self.db.execute("DELETE FROM facts WHERE name IN ('joined_by', 'table_files')")

    @property
    def is_joined(self) -> bool:
        """Whether `relations` and the tables that are filled with it are up to date."""
        return bool(self.fact("joined_by") == __version__)

    @property
    def repo(self) -> str:
        return str(self.fact("repo", folder_name(self.folder)))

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


def _connect(folder: Path, *, write: bool) -> sqlite3.Connection:
    path = folder / STORE_FILE
    may_be_new = write and not file_size(folder / "pulls.jsonl")
    if not (may_be_new or file_size(path)):
        raise BadStoreError(folder, "empty" if path.exists() else "lost")
    uri = path.resolve().as_uri()
    if not (write or os.access(folder, os.W_OK) or Path(f"{path}-wal").exists()):
        # SQLite would need to make the files of its write-ahead log, and may not here.
        uri += "?immutable=1"
    return sqlite3.connect(uri, timeout=30, uri=True)


def _take_lock(folder: Path) -> FileLock:
    """Take the write lock. The system frees it when the process ends, even after a kill."""
    check_writable(folder)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise StoreLockedError(
            f"another prcrawl is writing to {folder}; wait for it to end, or choose another output"
        ) from None
    return lock
