"""Well-formed XML from any text, for feeds and GraphML."""

import re
from collections.abc import Mapping
from typing import Any

from scrapy.exporters import XmlItemExporter

# XML 1.0 has no way to write these characters, not even as references.
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# What an element's name cannot start with or hold. Letters begin again at U+00C0.
_NOT_IN_A_NAME = re.compile(r"^[\d.-]|[^\w.-]|[\x80-\xbf]|^$")


class WellFormedXmlExporter(XmlItemExporter):
    """XML in which U+FFFD stands for each character that XML cannot hold."""

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        return _for_xml(super().serialize_field(field, name, value))


def _for_xml(value: Any) -> Any:
    if isinstance(value, str):
        return NOT_XML.sub("\ufffd", value)
    if isinstance(value, Mapping):
        return {_as_name(str(name)): _for_xml(each) for name, each in value.items()}
    return list(map(_for_xml, value)) if isinstance(value, list | tuple) else value


def _as_name(key: str) -> str:
    """Make a key an element's name, by writing a space as `_x0020_` and so on."""
    return _NOT_IN_A_NAME.sub(lambda found: f"_x{ord(found[0] or chr(0)):04X}_", key)
