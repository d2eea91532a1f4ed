"""Writes the report's file, one record at a time."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable
from html import escape
from importlib.resources import files
from string import Template
from typing import BinaryIO

import msgspec

from prcrawl.changes.gate import Gate
from prcrawl.report.html.data import Sections
from prcrawl.store.database import Store
from prcrawl.store.remedies import local_details

# These are joined into one script, in this order.
_SCRIPTS = (
    "common.js",
    "graph.js",
    "story.js",
    "releases.js",
    "search.js",
    "pulls.js",
    "backports.js",
    "coverage.js",
    "main.js",
)


def write_document(gate: Gate, file: BinaryIO) -> None:
    store = gate.changes.store
    style = _asset("style.css")
    script = "\n".join(map(_asset, _SCRIPTS))
    values = {
        "repo": escape(store.repo),
        "style": style,
        "script": script,
        "style_hash": _hash(style),
        "script_hash": _hash(script),
    }
    before, after = _asset("page.html").split("$data")
    file.write(Template(before).substitute(values).encode())
    encode = _shareable_encoder(store)
    for name, records in Sections(gate):
        _write_section(file, name, map(encode, records))
    file.write(Template(after).substitute(values).encode())


def _shareable_encoder(store: Store) -> Callable[[object], bytes]:
    """Return a JSON encoder that leaves out local details, as a report is passed on to others."""
    encode = msgspec.json.encode
    instead = {encode(old)[1:-1]: encode(new)[1:-1] for old, new in local_details(store).items()}
    if not instead:
        return encode
    # The longest comes first, because one path may be the start of another.
    pattern = re.compile(b"|".join(map(re.escape, sorted(instead, key=len, reverse=True))))
    return lambda record: pattern.sub(lambda found: instead[found[0]], encode(record))


def _write_section(file: BinaryIO, name: str, records: Iterable[bytes]) -> None:
    file.write(f'<script type="application/json" id="data-{name}">['.encode())
    separator = b"\n"
    for record in records:
        # Escape `<`, so that no text can close the script element or open a comment in it.
        file.write(separator + record.replace(b"<", rb"\u003c"))
        separator = b",\n"
    file.write(b"\n]</script>\n")


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    """Return the hash by which the Content Security Policy allows this script or style."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
