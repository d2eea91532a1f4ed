"""Reads which code a review or a thread is about: the commit, and the piece of its diff."""

import re
from dataclasses import dataclass
from typing import Literal

from selectolax.lexbor import LexborNode

from prcrawl.pages.document import attribute, exact_number

_FILES_AT_COMMIT = re.compile(r"/pull/\d+/(?:files|changes)/([0-9a-f]{40})(?:#|$)")
_PREFIXES = {
    "blob-code-addition": "+",
    "blob-code-deletion": "-",
    "blob-code-context": " ",
    "blob-code-hunk": "",
}
# The thread's own diff comes before its comments, which may hold the diff of a suggestion.
_DIFF_OR_COMMENT = 'table.diff-table, [id^="discussion_r"], .minimized-comment'


@dataclass(slots=True, frozen=True)
class Hunk:
    """The diff above a thread, as it was when the thread began. It ends on the line commented on.

    A page shows only the lines commented on, or the last four, so the `@@` line is often missing.
    """

    text: str | None = None
    line: int | None = None
    side: Literal["left", "right"] | None = None


def commit_of(link: LexborNode | None) -> str | None:
    """Return the SHA in a link to the files that were reviewed."""
    match = _FILES_AT_COMMIT.search(attribute(link, "href"))
    return match[1] if match else None


def read_hunk(thread: LexborNode) -> Hunk:
    """Return a thread's hunk, which is empty if it has none or if any row is of an unknown kind."""
    table = thread.css_first(_DIFF_OR_COMMENT)
    rows = table.css("tr") if table and table.tag == "table" else []
    lines = [line for row in rows if (line := _line_of(row)) is not None]
    if not rows or len(lines) < len(rows):
        return Hunk()
    # The last row has a number in the old file and one in the new. A deleted line has only one.
    is_deleted = lines[-1].startswith("-")
    numbers = [attribute(cell, "data-line-number") for cell in rows[-1].css(".blob-num")]
    number = exact_number(numbers[0 if is_deleted else 1]) if len(numbers) == 2 else None
    if number is None:
        return Hunk("\n".join(lines))
    return Hunk("\n".join(lines), number, "left" if is_deleted else "right")


def _line_of(row: LexborNode) -> str | None:
    """Return a row as a line of a diff. The page draws the sign, so it is not in the text."""
    cells = [cell for cell in row.iter() if cell.tag == "td"]
    if not cells:
        return None
    classes = attribute(cells[-1], "class").split()
    prefix = next((_PREFIXES[name] for name in classes if name in _PREFIXES), None)
    inner = (node for node in cells[-1].iter() if "blob-code-inner" in attribute(node, "class"))
    code = cells[-1] if "blob-code-inner" in classes else next(inner, None)
    if prefix is None or code is None:
        return None
    # The parser turns the carriage return that ends a line of some files into a line feed.
    return prefix + code.text().rstrip("\r\n")
