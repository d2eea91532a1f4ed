"""Writes the report's file, one record at a time."""

import base64
import hashlib
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template
from typing import BinaryIO

import msgspec

from prcrawl.changes.gate import Gate
from prcrawl.changes.settling import open_changes
from prcrawl.report.html.data import Sections
from prcrawl.store.database import Store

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


def write_document(store: Store, file: BinaryIO, options: Gate | None = None) -> None:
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
    for name, records in Sections(store, options or Gate(open_changes(store))):
        _write_section(file, name, records)
    file.write(Template(after).substitute(values).encode())


def _write_section(file: BinaryIO, name: str, records: Iterable[object]) -> None:
    file.write(f'<script type="application/json" id="data-{name}">['.encode())
    for at, record in enumerate(records):
        # Escape `<`, so that no text can close the script element or open a comment in it.
        line = msgspec.json.encode(record).replace(b"<", rb"\u003c")
        file.write((b",\n" if at else b"\n") + line)
    file.write(b"\n]</script>\n")


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    """Return the hash by which the Content Security Policy allows this script or style."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
