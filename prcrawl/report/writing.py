"""What the views share in writing: lines, JSON, CSV, and Markdown in which text stays text."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO
from urllib.parse import quote

import msgspec

from prcrawl.export.spreadsheet import write_csv
from prcrawl.urls import parse_id
from prcrawl.words import short_id, visible


def write_lines(lines: Iterable[str], file: BinaryIO) -> None:
    for line in lines:
        file.write(f"{line}\n".encode())


def write_json(value: object, file: BinaryIO) -> None:
    file.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def write_remarks(remarks: Iterable[str], file: BinaryIO) -> None:
    """End a table with its remarks, except on a terminal, which shows standard error too."""
    if not file.isatty():
        write_lines(map(visible, remarks), file)


def write_warned_csv(
    file: BinaryIO, columns: Sequence[str], rows: list[dict[str, Any]], warnings: list[str]
) -> None:
    """Write CSV whose first row also has the warnings. With no rows they get one of their own."""
    if warnings:
        rows = rows or [{}]
        rows[0]["warnings"] = " ".join(warnings)
    write_csv(file, [*columns, "warnings"], rows)


_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#]")
# GitHub makes mentions, links and emoji of these even when they are escaped, but not in code.
_LIVE_WORD = re.compile(r"@\w|://|www\.|#\d|\bgh-\d|:(?!\d\dZ?:)[\w+-]+:", re.I)
# A code span, backticks that open none, or a word.
_PIECE = re.compile(r"(?<!`)(?P<fence>`++).+?(?<!`)(?P=fence)(?!`)|`+|[^\s`]+")
_NUMBER = re.compile(r"\(?#\d[\d).,;:-]*")
_LIST_MARK = re.compile(r"^(\d*)([-+.)=])(?=[\s=-]|$)")


def as_text(text: str, *, link_numbers: bool = False) -> str:
    """Return Markdown that shows this text on one line, with its code spans, and notifies nobody.

    With `link_numbers`, a word such as `#12` is left for GitHub to link.
    """
    markdown = ""
    line = " ".join(visible(text).split())
    for piece in _PIECE.finditer(line):
        shown = piece[0]
        is_number = link_numbers and _NUMBER.fullmatch(shown)
        if not (piece["fence"] or is_number):
            shown = _word(shown)
        # Two code spans that touch would be read as one with other fences.
        touches = markdown.endswith("`") and shown.startswith("`")
        if touches or line.endswith(" ", 0, piece.start()):
            markdown += " "
        markdown += shown
    return _LIST_MARK.sub(r"\1\\\2", markdown)


def _word(word: str) -> str:
    if _LIVE_WORD.search(word):
        return f"`{word}`"
    return _MARKUP.sub(r"\\\g<0>", word)


def write_markdown(
    file: BinaryIO, heading: str, summary: str, warnings: list[str], *blocks: list[str]
) -> None:
    """Write a summary to post. Warnings stand first, where no long table can hide them."""
    if warnings:
        bullets = [f"- {as_text(warning, link_numbers=True)}" for warning in warnings]
        blocks = (["**Warnings**"], bullets, *blocks)
    write_lines([f"## {as_text(heading)}", "", as_text(summary)], file)
    for block in filter(None, blocks):
        write_lines(["", *block], file)


def link(name: str, url: str) -> str:
    """Link a status or an id. The only markup that an id can hold is `_`."""
    escaped = name.replace("_", r"\_")
    return f"[{escaped}]({quote(url, safe=':/#%[]')})"


def item_link(item: str, repo: str, origin: str) -> str:
    """Link a pull request or commit, by the short name that it has in `repo`."""
    ref = parse_id(item)
    return link(short_id(item, repo), origin + ref.path) if ref else item


def table_lines(headers: list[str], rows: list[list[str]]) -> list[str]:
    """Return a table whose cells are Markdown already, or no line if it has no row."""
    if not rows:
        return []
    lines = []
    for row in (headers, ["---"] * len(headers), *rows):
        # A bar ends a cell even within code.
        cells = (re.sub(r"\\?\|", r"\\|", cell) for cell in row)
        lines.append(f"| {' | '.join(cells)} |")
    return lines
