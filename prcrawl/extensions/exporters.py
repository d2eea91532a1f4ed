"""The item exporters that the `prs` spider uses for CSV and XML in place of Scrapy's."""

import codecs
import csv
import re
from collections.abc import Mapping
from io import TextIOWrapper
from typing import Any, BinaryIO

from itemadapter import ItemAdapter
from scrapy.exporters import BaseItemExporter, XmlItemExporter

from prcrawl.export.formats import NOT_XML
from prcrawl.export.spreadsheet import cell

# What an element's name cannot start with or hold. Letters begin again at U+00C0.
_NOT_IN_A_NAME = re.compile(r"^[\d.-]|[^\w.-]|[\x80-\xbf]|^$")


class SpreadsheetExporter(BaseItemExporter):
    """CSV with the cells of `prcrawl export`, a byte-order mark and a single header.

    It takes the options of Scrapy's CSV exporter. Lists are JSON, so nothing is joined.
    """

    def __init__(
        self,
        file: BinaryIO,
        *,
        fields_to_export: Any = None,
        encoding: str | None = None,
        include_headers_line: bool = True,
        errors: str | None = None,
        raw: bool = False,
        **dialect: Any,
    ) -> None:
        encoding = encoding or "utf-8"
        super().__init__(fields_to_export=fields_to_export, encoding=encoding)
        for unused in ("indent", "export_empty_fields", "join_multivalued"):
            dialect.pop(unused, None)
        self._is_raw = raw
        is_appending = file.tell() > 0
        if not (is_appending or raw) and codecs.lookup(encoding).name == "utf-8":
            file.write(codecs.BOM_UTF8)
        self._needs_header = include_headers_line and not is_appending
        self._text = TextIOWrapper(file, encoding, errors, newline="", write_through=True)
        self._writer = csv.writer(self._text, **dialect)

    def export_item(self, item: Any) -> None:
        if not self.fields_to_export:
            self.fields_to_export = list(ItemAdapter(item).field_names())
        self._write_header()
        values = self.get_serialized_fields(item, include_empty=True)
        self._writer.writerow([value for _, value in values])

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        if "serializer" in field:
            value = field["serializer"](value)
        if isinstance(value, bytes):
            value = value.decode(self._text.encoding)
        return cell(value, raw=self._is_raw)

    def finish_exporting(self) -> None:
        self._write_header()
        self._text.detach()

    def _write_header(self) -> None:
        if self._needs_header and self.fields_to_export:
            self._writer.writerow(column_names(self.fields_to_export))
        self._needs_header = False


def column_names(fields: Any) -> list[str]:
    """The header for a feed's `fields`, which is a list, or a dict that renames them."""
    if isinstance(fields, Mapping):
        return list(fields.values())
    return list(fields)


class WellFormedXmlExporter(XmlItemExporter):
    """XML in which U+FFFD stands for each character that XML cannot hold."""

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        return _for_xml(super().serialize_field(field, name, value))


def _for_xml(value: Any) -> Any:
    if isinstance(value, str):
        return NOT_XML.sub("\ufffd", value)
    if isinstance(value, Mapping):
        return {_as_name(str(name)): _for_xml(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_for_xml, value))
    return value


def _as_name(key: str) -> str:
    """Make a key an element's name, by writing a space as `_x0020_` and so on."""
    return _NOT_IN_A_NAME.sub(lambda found: f"_x{ord(found[0] or chr(0)):04X}_", key)
