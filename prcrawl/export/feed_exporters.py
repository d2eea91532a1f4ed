"""Scrapy's CSV and XML exporters, changed so that any text gives a file that opens."""

import codecs
import re
from collections.abc import Mapping
from io import BytesIO
from typing import Any

from scrapy.exporters import CsvItemExporter, XmlItemExporter

from prcrawl.export.spreadsheet import cell

# XML 1.0 has no way to write these characters, not even as references.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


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


class WellFormedXmlExporter(XmlItemExporter):
    """XML in which U+FFFD stands for each character that XML cannot hold."""

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        return _for_xml(super().serialize_field(field, name, value))


def _for_xml(value: Any) -> Any:
    if isinstance(value, str):
        return _NOT_XML.sub("\ufffd", value)
    if isinstance(value, Mapping):
        return {name: _for_xml(each) for name, each in value.items()}
    return list(map(_for_xml, value)) if isinstance(value, list | tuple) else value
