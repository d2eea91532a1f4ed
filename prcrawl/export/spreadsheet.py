"""Writes CSV that a spreadsheet opens correctly, and in which no text runs as a formula."""

import codecs
import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from io import BytesIO, TextIOWrapper
from typing import Any, BinaryIO

import msgspec
from scrapy.exporters import CsvItemExporter

from prcrawl.items import Pull

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def cell(value: Any) -> Any:
    """Prepare a value for CSV: nested values become JSON, and a formula gets a leading `'`."""
    if isinstance(value, bool | list | tuple | dict):
        return msgspec.json.encode(value).decode()
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def write_csv(file: BinaryIO, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    # Without the byte-order mark Excel reads UTF-8 as the local code page.
    file.write(codecs.BOM_UTF8)
    text = TextIOWrapper(file, encoding="utf-8", newline="")
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([cell(row.get(column)) for column in columns] for row in rows)
    text.detach()


class PullsCsvExporter(CsvItemExporter):
    """The flat `pulls` table, for `-O prs.csv`."""

    def __init__(self, file: BytesIO, **options: Any) -> None:
        options["fields_to_export"] = options.get("fields_to_export") or [
            each.name for each in fields(Pull)
        ]
        is_appending = getattr(file, "seekable", bool)() and file.tell() > 0
        if is_appending:
            options["include_headers_line"] = False
        elif codecs.lookup(options.get("encoding") or "utf-8").name == "utf-8":
            file.write(codecs.BOM_UTF8)
        super().__init__(file, **options)

    def start_exporting(self) -> None:
        # Scrapy waits for the first item, so an empty selection would have no columns.
        self._headers_not_written = False
        self._write_headers_and_set_fields_to_export({})

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        return cell(value)
