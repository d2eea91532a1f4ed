"""The item exporters that the `prs` spider uses for CSV and XML in place of Scrapy's."""

import codecs
import re
from collections.abc import Mapping
from typing import Any

from itemadapter import ItemAdapter
from scrapy.exporters import CsvItemExporter, XmlItemExporter

from prcrawl.export.formats import NOT_XML
from prcrawl.export.spreadsheet import cell

# What an element's name cannot start with or hold. Letters begin again at U+00C0.
_NOT_IN_A_NAME = re.compile(r"^[\d.-]|[^\w.-]|[\x80-\xbf]|^$")


class SpreadsheetExporter(CsvItemExporter):
    """CSV with the cells of `prcrawl export`, a byte-order mark and a single header."""

    def __init__(self, file: Any, *, raw: bool = False, **options: Any) -> None:
        super().__init__(file, **options)
        self._is_raw = raw
        if file.tell():
            self.include_headers_line = False
        elif not raw and codecs.lookup(str(self.encoding)).name == "utf-8":
            file.write(codecs.BOM_UTF8)

    def start_exporting(self) -> None:
        """Write the header now, so that a file with no rows has one too."""
        if self.include_headers_line and self.fields_to_export:
            self.csv_writer.writerow(column_names(self.fields_to_export))
            self.include_headers_line = False

    def export_item(self, item: Any) -> None:
        """Scrapy's own catches an exception for each cell that is not text, which is slow."""
        if not self.fields_to_export:
            self.fields_to_export = list(ItemAdapter(item).field_names())
            self.start_exporting()
        values = self.get_serialized_fields(item, include_empty=True)
        self.csv_writer.writerow([value for _, value in values])

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        if "serializer" in field:
            value = field["serializer"](value)
        if isinstance(value, bytes):
            value = value.decode(str(self.encoding))
        return cell(value, raw=self._is_raw)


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
