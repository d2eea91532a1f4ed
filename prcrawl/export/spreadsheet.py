"""Writes CSV that a spreadsheet opens correctly, and in which no text runs as a formula."""

import codecs
import csv
from collections.abc import Iterable, Mapping, Sequence
from io import TextIOWrapper
from typing import Any, BinaryIO

import msgspec

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def cell(value: Any, *, raw: bool = False) -> Any:
    """Prepare a value for CSV: nested values become JSON, and a formula gets a leading `'`."""
    if isinstance(value, bool | list | tuple | dict):
        return msgspec.json.encode(value).decode()
    if not raw and isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def write_csv(
    file: BinaryIO, columns: Sequence[str], rows: Iterable[Mapping[str, Any]], *, raw: bool = False
) -> None:
    # Without the byte-order mark Excel reads UTF-8 as the local code page.
    if not raw:
        file.write(codecs.BOM_UTF8)
    text = TextIOWrapper(file, encoding="utf-8", newline="")
    writer = csv.writer(text)
    writer.writerow(columns)
    for row in rows:
        writer.writerow([cell(row.get(column), raw=raw) for column in columns])
    text.detach()
