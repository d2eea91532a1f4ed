"""Well-formed XML from any text, for feeds and GraphML."""

import re
from collections.abc import Mapping
from typing import Any

from scrapy.exporters import XmlItemExporter

# XML 1.0 has no way to write these characters, not even as references.
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class WellFormedXmlExporter(XmlItemExporter):
    """XML in which U+FFFD stands for each character that XML cannot hold."""

    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        return _for_xml(super().serialize_field(field, name, value))


def _for_xml(value: Any) -> Any:
    if isinstance(value, str):
        return NOT_XML.sub("\ufffd", value)
    if isinstance(value, Mapping):
        return {name: _for_xml(each) for name, each in value.items()}
    return list(map(_for_xml, value)) if isinstance(value, list | tuple) else value
