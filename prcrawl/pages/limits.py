"""Limits how deep HTML and JSON may nest, since a parser's time or stack grows with depth."""

import gc
import re
from typing import Any

import msgspec

MAX_HTML_DEPTH = 5000
MAX_JSON_DEPTH = 200

_CHUNK_BYTES = 16384
_TAG = re.compile(
    rb"<!--.*?(?:-->|\Z)|<(?:script|style)\b.*?(?:</(?:script|style)>|\Z)"
    rb"|<(/?)([a-z][\w-]*+)[^<>]*+>",
    re.DOTALL | re.IGNORECASE,
)
# These have no end tag, or may leave it out.
_FLAT_TAGS = frozenset({
    "area", "base", "br", "circle", "col", "dd", "dt", "embed", "hr", "img", "input", "li", "line",
    "link", "meta", "option", "p", "path", "polygon", "rect", "source", "td", "th", "tr", "track",
    "use", "wbr",
})  # fmt: skip
_NUL_OR_SURROGATE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
# An escaped backslash and a surrogate pair are matched only so that they are kept unchanged.
_ESCAPES = re.compile(
    r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\u(?:0000|d[89a-f][0-9a-f]{2})", re.IGNORECASE
)


def too_deep_at(html: bytes) -> int | None:
    """Return the offset at which HTML nests past the limit, or None if it never does.

    It scans the text instead of parsing it, because parsing deep HTML is what takes too long.
    """
    if not _may_be_too_deep(html):
        return None
    depth = 0
    for tag in _TAG.finditer(html):
        if tag[2] and tag[2].lower().decode() not in _FLAT_TAGS:
            depth = max(depth - 1, 0) if tag[1] else depth + 1
            if depth > MAX_HTML_DEPTH:
                return tag.start()
    return None


def _may_be_too_deep(html: bytes) -> bool:
    """Quickly rule out most pages, by counting each `<` outside an end tag as a level.

    This can only overestimate the depth.
    """
    depth = 0
    for start in range(0, len(html), _CHUNK_BYTES):
        closed = html.count(b"</", start, start + _CHUNK_BYTES + 1)
        opened = html.count(b"<", start, start + _CHUNK_BYTES) - closed
        if depth + opened > MAX_HTML_DEPTH:
            return True
        depth = max(depth + opened - closed, 0)
    return False


def decode_json(text: str) -> Any:
    """Decode JSON, replacing a NUL or a lone surrogate with U+FFFD as an HTML parser does.

    Invalid JSON gives None, and JSON that nests too deep raises RecursionError.
    """
    if _NUL_OR_SURROGATE.search(text):
        text = _ESCAPES.sub(lambda escape: escape[1] or "\ufffd", text)
    try:
        data = msgspec.json.decode(text)
    except ValueError:
        return None
    level = [data]
    for _ in range(MAX_JSON_DEPTH + 1):
        # This gets the members of every list and object on a level, faster than a Python loop.
        if not (level := gc.get_referents(*level)):
            return data
    raise RecursionError(f"JSON is nested deeper than {MAX_JSON_DEPTH} levels")
