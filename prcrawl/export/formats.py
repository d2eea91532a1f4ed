"""The formats of `prcrawl export`. Each writer takes a study, a table's name and a file."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import BinaryIO

from prcrawl.errors import PrcrawlError
from prcrawl.export.spreadsheet import write_csv
from prcrawl.export.sqlite import write_sqlite
from prcrawl.export.study import STUDY_TABLES, Study


def write_csv_table(study: Study, table: str, file: BinaryIO, *, raw: bool = False) -> None:
    names = [column.name for column in study.columns(table)]
    write_csv(file, names, study.flat_rows(table), raw=raw)


def _jsonl(study: Study, table: str, file: BinaryIO) -> None:
    file.writelines(study.lines(table))


def _json(study: Study, table: str, file: BinaryIO) -> None:
    """Write one array, by putting commas between the table's JSON lines."""
    file.write(b"[")
    separator = b"\n"
    for lines in filter(None, study.lines(table)):
        file.write(separator + lines.rstrip(b"\n").replace(b"\n", b",\n"))
        separator = b",\n"
    file.write(b"\n]\n")


def _parquet(study: Study, table: str, file: BinaryIO) -> None:
    if not find_spec("pyarrow"):
        raise PrcrawlError("Parquet needs the `parquet` extra: pip install pyarrow")
    from prcrawl.export.parquet import write_parquet

    write_parquet(file, STUDY_TABLES[table], study.flat_rows(table), study.extra_columns(table))


def _graphml(study: Study, _table: str, file: BinaryIO) -> None:
    from prcrawl.export.graphml import write_graphml

    write_graphml(study.store, file)


def _sqlite(study: Study, _table: str, file: BinaryIO) -> None:
    write_sqlite(study, file)


FORMATS: dict[str, Callable[[Study, str, BinaryIO], None]] = {
    "csv": write_csv_table,
    "graphml": _graphml,
    "json": _json,
    "jsonl": _jsonl,
    "parquet": _parquet,
    "sqlite": _sqlite,
}
