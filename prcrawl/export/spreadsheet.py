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


class SpreadsheetExporter(CsvItemExporter):
    """CSV with a byte-order mark, a single header, and no cell that runs as a formula."""

    def __init__(self, file: BytesIO, **options: Any) -> None:
        is_appending = getattr(file, "seekable", bool)() and file.tell() > 0
        if is_appending:
            options["include_headers_line"] = False
        elif codecs.lookup(options.get("encoding") or "utf-8").name == "utf-8":
            file.write(codecs.BOM_UTF8)
        super().__init__(file, **options)

    def start_exporting(self) -> None:
        # Scrapy writes the header with the first item, so an empty feed would have no columns.
        if self.include_headers_line and self.fields_to_export:
            self.csv_writer.writerow(column_names(self.fields_to_export))
            self.include_headers_line = False

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        return cell(field["serializer"](value) if "serializer" in field else value)


def column_names(fields: Any) -> list[str]:
    """The header for a feed's `fields`, which is a list, or a dict that renames them."""
    return list(fields.values() if isinstance(fields, Mapping) else fields)


class PullsCsvExporter(SpreadsheetExporter):
    """A `SpreadsheetExporter` whose columns are those of `pulls` unless others are given."""

    def __init__(self, file: BytesIO, **options: Any) -> None:
        columns = options.pop("fields_to_export", None) or [each.name for each in fields(Pull)]
        super().__init__(file, fields_to_export=columns, **options)
