"""The tables of one or more crawls, as feeds, `prcrawl export` and `prcrawl.load` read them."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from itertools import chain, starmap
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from prcrawl.changes.settling import settle
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.export.metrics import PullMetrics, Review, metrics_of, reviews_of
from prcrawl.files import file_size
from prcrawl.items import ROW_TABLES, TABLES, Page, Pull
from prcrawl.store.combined import CombinedStore, CrawledRepository, Since, describe_crawl
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.folders import REPORT_FILE, STORE_FILE, named_folders
from prcrawl.store.history import has_history
from prcrawl.store.pages import load_page, load_rows
from prcrawl.store.tables import extra_keys, listed_records, table_lines

# For a key of `extra`: the type of its column, and the JSON types that fit into it.
_EXTRA_TYPES = {
    str: {"text"},
    bool: {"true", "false"},
    int: {"integer"},
    float: {"integer", "real"},
}


@dataclass(frozen=True)
class Column:
    name: str
    type: inspect.Type

    @property
    def kind(self) -> str:
        match bare(self.type):
            case inspect.DateTimeType():
                return "time"
            case inspect.CollectionType() | inspect.DictType() | inspect.DataclassType():
                return "nested"
            case inspect.BoolType():
                return "boolean"
            case inspect.IntType():
                return "integer"
            case inspect.FloatType():
                return "float"
        return "text"


def columns_of(record_type: type) -> list[Column]:
    info = inspect.type_info(record_type)
    assert isinstance(info, inspect.DataclassType)
    types = {field.name: field.type for field in info.fields}
    # msgspec lists the required fields first.
    return [Column(field.name, types[field.name]) for field in fields(record_type)]


def _extra_column(key: str, json_types: set[str]) -> Column:
    """Values of mixed types are written as JSON, as dicts are."""
    fitting = (type_ for type_, fits in _EXTRA_TYPES.items() if json_types - {"null"} <= fits)
    return Column(IN_EXTRA + key, inspect.type_info(next(fitting, dict)))


def bare(info: inspect.Type) -> inspect.Type:
    """Return a field's type without its annotation, and `X` for `X | None`."""
    match info:
        case inspect.Metadata(extra_json_schema={"format": "date-time"}):
            return inspect.DateTimeType()
        case inspect.UnionType():
            return bare(next(member for member in info.types if member != inspect.NoneType()))
    return info


def with_json(row: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """Turn these values of the row into JSON text, for a format that cannot nest them."""
    for name in names:
        if row.get(name) is not None:
            row[name] = msgspec.json.encode(row[name]).decode()
    return row


# A crawl writes no file for these. They are worked out when they are asked for.
DERIVED_TABLES: dict[str, type] = {
    "pull_metrics": PullMetrics,
    "reviews": Review,
    "repositories": CrawledRepository,
}
STUDY_TABLES = TABLES | DERIVED_TABLES
NESTED_FIELDS = (*(field.name for field in fields(Pull)), *ROW_TABLES, "relations")
IN_EXTRA = "extra."

_FILES_OF_A_CRAWL = {REPORT_FILE, *(f"{table}.jsonl" for table in TABLES)}


class FeedItem(dict[str, Any]):
    """A table's row, or a pull request with its rows of the other tables inside it."""

    def __missing__(self, name: str) -> Any:
        """Give one of the user's own fields, which a feed's `fields` names as `extra.KEY`."""
        if not name.startswith(IN_EXTRA):
            raise KeyError(name)
        return (self.get("extra") or {}).get(name.removeprefix(IN_EXTRA))


@dataclass
class Study:
    """Streams each table of `STUDY_TABLES` from one snapshot of the crawls."""

    store: Store
    bots: Collection[str] = ()
    # If set, the tables have only the records that changed after this run.
    since: int | None = None

    @property
    def crawls(self) -> list[CrawledRepository]:
        if isinstance(self.store, CombinedStore):
            return self.store.crawls
        return [describe_crawl(self.store)]

    def lines(self, table: str) -> Iterator[bytes]:
        """Return a table as chunks of bytes, each of which holds whole JSON lines."""
        if table in TABLES:
            return table_lines(self.store, table, self.since)
        return (msgspec.json.encode(record) + b"\n" for record in self._derived(table))

    def rows(self, table: str) -> Iterator[dict[str, Any]]:
        return chain.from_iterable(map(msgspec.json.Decoder().decode_lines, self.lines(table)))

    def columns(self, table: str) -> list[Column]:
        """Return the columns of a flat file: the table's fields, and each key of `extra`."""
        extra = starmap(_extra_column, extra_keys(self.store, table).items())
        return [*columns_of(STUDY_TABLES[table]), *extra]

    def flat_rows(self, table: str) -> Iterator[dict[str, Any]]:
        """Yield the rows with a value for each of `columns`."""
        keys = extra_keys(self.store, table)
        for row in self.rows(table):
            for key in keys:
                row[IN_EXTRA + key] = (row["extra"] or {}).get(key)
            yield row

    def _derived(self, table: str) -> Iterator[object]:
        if table == "repositories":
            yield from self.crawls
            return
        for pull in listed_records(self.store, "pull", self.since):
            events = load_rows(self.store, pull.id, "events")
            if table == "reviews":
                yield from reviews_of(pull, events, self.bots)
            else:
                yield metrics_of(pull, events, self.bots)


def finished_pages(store: Store, ids: Iterable[str]) -> Iterator[Page]:
    """Yield these pages, each with the joined relations that have it at either end."""
    edges = Edges(store)
    for id_ in ids:
        page = load_page(store, id_)
        if page is None:
            raise PrcrawlError(f"the store lists {id_}, but does not hold it")
        page.relations = edges.touching(id_)
        yield page


def nested(page: Page) -> FeedItem:
    item = FeedItem(msgspec.to_builtins(page.record))
    for table in (*ROW_TABLES, "relations"):
        item[table] = msgspec.to_builtins(getattr(page, table))
    return item


def find_crawls(root: Path, names: Sequence[str] | None, option: str) -> list[Path]:
    """Return the folders of the named crawls. `option` is how the user gives the root folder."""
    try:
        return named_folders(root, names)
    except PrcrawlError as error:
        # The usual message would advise a new crawl, although the user has pointed at one.
        for path in (root, *map(Path, filter(None, names or ()))):
            # Unlike Path.is_file, this raises nothing for a name that is too long.
            if os.path.isfile(path / STORE_FILE):  # noqa: PTH113
                folder = path.resolve()
                message = (
                    f"{path} is the folder of one crawl; name the repository as "
                    f"{folder.parent.name}/{folder.name}, and give {folder.parent.parent} "
                    f"with {option}"
                )
                raise type(error)(message) from None
        raise type(error)(str(error).replace("with --output", f"with {option}")) from None


@contextmanager
def open_study(
    folders: Sequence[Path], bots: Collection[str] = (), since: Since | None = None
) -> Iterator[Study]:
    """Open the crawls in these folders. A single one is read in place, with no copy."""
    if len(folders) > 1:
        with CombinedStore(folders, settle, since) as combined:
            yield Study(combined, bots, 0 if since else None)
        return
    with Store(folders[0]) as store:
        settle(store)
        store.verify()
        if since and has_history(store):
            yield Study(store, bots, since(store))
        else:
            yield Study(store, bots)


def check_replaceable(path: Path, root: Path) -> None:
    """Refuse a crawl's own files under any name, and a database that a program is writing to."""
    real = Path(os.path.realpath(path))
    if _is_store(real, root):
        raise BadArgumentError(
            f"cannot write {path}: {STORE_FILE} is a crawl's own store; choose another name"
        )
    is_in_a_crawl = (
        real.parent.parent.parent == root.resolve() or (real.parent / STORE_FILE).exists()
    )
    if is_in_a_crawl and real.name.lower() in _FILES_OF_A_CRAWL:
        raise BadArgumentError(
            f"cannot write {path}: {real.parent} holds a crawl's own tables; choose another folder"
        )
    # SQLite would apply the old database's journal to the new one, and so damage it.
    for journal in (Path(f"{real}-wal"), Path(f"{real}-journal")):
        if file_size(journal):
            raise PrcrawlError(
                f"cannot replace {path} while {journal.name} is beside it; close the program that "
                "has the database open, or remove both files"
            )


def _is_store(real: Path, root: Path) -> bool:
    # SQLite keeps parts of a store in crawl.sqlite-wal and crawl.sqlite-shm.
    if real.name.lower().partition("-")[0] == STORE_FILE:
        return True
    if real.is_file() and real.stat().st_nlink > 1:
        return any(map(real.samefile, root.glob(f"*/*/{STORE_FILE}")))
    return False
