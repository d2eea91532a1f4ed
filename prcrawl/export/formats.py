"""The formats of `prcrawl export`. Each writer takes a store, a table's name and a file."""

from collections.abc import Callable
from dataclasses import fields
from importlib.util import find_spec
from typing import BinaryIO

from prcrawl.errors import PrcrawlError
from prcrawl.export.spreadsheet import write_csv
from prcrawl.items import TABLES
from prcrawl.store.database import Store
from prcrawl.store.tables import table_lines, table_rows


def _csv(store: Store, table: str, file: BinaryIO) -> None:
    write_csv(file, [each.name for each in fields(TABLES[table])], table_rows(store, table))


def _jsonl(store: Store, table: str, file: BinaryIO) -> None:
    file.writelines(table_lines(store, table))


def _json(store: Store, table: str, file: BinaryIO) -> None:
    """Write one array, by putting commas between the table's JSON lines."""
    file.write(b"[")
    separator = b"\n"
    for lines in filter(None, table_lines(store, table)):
        file.write(separator + lines.rstrip(b"\n").replace(b"\n", b",\n"))
        separator = b",\n"
    file.write(b"\n]\n")


def _parquet(store: Store, table: str, file: BinaryIO) -> None:
    if not find_spec("pyarrow"):
        raise PrcrawlError("Parquet needs the `parquet` extra: pip install pyarrow")
    from prcrawl.export.parquet import write_parquet

    write_parquet(file, TABLES[table], table_rows(store, table))


def _graphml(store: Store, _table: str, file: BinaryIO) -> None:
    from prcrawl.export.graphml import write_graphml

    write_graphml(store, file)


FORMATS: dict[str, Callable[[Store, str, BinaryIO], None]] = {
    "csv": _csv,
    "graphml": _graphml,
    "json": _json,
    "jsonl": _jsonl,
    "parquet": _parquet,
}
