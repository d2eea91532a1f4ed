"""Reads a list of repositories from a text or CSV file."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from prcrawl.arguments.repo_names import RepoChoice, parse_repo_or_owner, without_repeats
from prcrawl.errors import BadArgumentError
from prcrawl.redaction import without_credentials
from prcrawl.urls import same_repo

MAX_BYTES = 1024 * 1024

_SEPARATORS = ",;\t"
# A `#` that ends its cell is a heading, as in `#,repo` and `Ticket #,repo`.
_COMMENT_LINE = r"^(?:[^\w\n,;\t]*|[ \t]*)#(?!\"?[,;]).*|^```.*"
# In a table, a cell may start with `#` too. `_is_commented_out` decides on those lines.
_COMMENT_IN_TABLE = r"^ *#+ .*|^[^\w\n,;\t]*#[^\n,;\t]*$|^```.*"
# `o/r#969` and `o/r #969` name a pull request.
_TRAILING_COMMENT = r"[ \t]#(?!\d+[ \t]*$|\"?[,;]).*"
_PLACEHOLDER = re.compile(r"owner/(?:name|repo|repository)", re.IGNORECASE)
_HEADING = re.compile(
    r"(?:(?:github|git|full|clone|html|owner|org|pr|pull[\s_-]request)[\s_-]*)*"
    r"(?:repo|repositor(?:y|ie)|name|url|link|project|slug|nwo)s?(?:[\s_-]*(?:name|url|list))?:?",
    re.IGNORECASE,
)
# Words in a heading that name the repository's column, the surest first.
_HEADING_RANKS = ("repo|nwo", "git|full|clone|html|slug|pr\\b|pull", "url|link", "")


class _Row(NamedTuple):
    line: int
    # By column, without the empty ones.
    cells: dict[int, str]


def read_repo_list(path: Path) -> list[RepoChoice]:
    text = _text(path)
    heading = _heading(path, text)
    if heading and len(heading.cells) > 1:
        choices = _read_table(path, text, heading)
    else:
        choices = _read_lines(path, text, heading)
    if not choices:
        raise BadArgumentError(f"{path} names no repository")
    return without_repeats(choices)


def _heading(path: Path, text: str) -> _Row | None:
    """Return the last heading above the first repository. Any lines above it are a title."""
    heading = None
    for row in _rows(path, text):
        if path.suffix.lower() == ".csv":
            # There `owner/name` is a heading, although it looks like a repository.
            for column, cell in row.cells.items():
                if _PLACEHOLDER.fullmatch(cell):
                    row.cells[column] = "repo"
        if any(map(_repo_in, row.cells.values())):
            break
        if any(map(_HEADING.fullmatch, row.cells.values())):
            heading = row
    return heading


def _read_lines(path: Path, text: str, heading: _Row | None) -> list[RepoChoice]:
    """Read a list with no columns. Only under a heading may other text stand beside a name."""
    choices: list[RepoChoice] = []
    for row in _rows(path, text):
        if heading and row.line <= heading.line:
            continue
        allows_other_text = heading and any(map(_repo_in, row.cells.values()))
        for cell in row.cells.values():
            if choice := _repo_in(cell):
                choices.append(choice)
            elif not allows_other_text:
                raise _bad_cell(path, row, cell)
    return choices


def _read_table(path: Path, text: str, heading: _Row) -> list[RepoChoice]:
    """Read the column that the heading names, since a cell such as `CI/CD` looks like a name."""
    lines = text.split("\n")
    line = lines[heading.line - 1]
    separators = _SEPARATORS
    if set(line) & set(_SEPARATORS):
        separators = max(_SEPARATORS, key=line.count)
    rows = [row for row in _rows(path, text, separators, is_table=True) if row.line > heading.line]
    named = [column for column, cell in heading.cells.items() if _HEADING.fullmatch(cell)]
    named.sort(key=lambda column: _rank(heading.cells[column]))
    filled = {column for row in rows for column, cell in row.cells.items() if _repo_in(cell)}
    if len(filled) == 1 and _rank(heading.cells[named[0]]) > 0:
        # A heading such as `name` may be about something else, and only one column can be meant.
        named += filled
    column = next((column for column in named if column in filled), named[0])
    choices = []
    for row in rows:
        if _is_commented_out(path, row, lines[row.line - 1], column):
            continue
        cell = row.cells.get(column, "")
        if not (choice := _repo_in(cell)):
            raise _bad_cell(path, row, cell)
        # Another named column may hold the URL of one of the repository's pull requests.
        for other_column in named:
            other = _repo_in(row.cells.get(other_column, ""))
            if other and other.numbers and same_repo(other.name, choice.name):
                choice = other
                break
        choices.append(choice)
    return choices


def _is_commented_out(path: Path, row: _Row, line: str, column: int) -> bool:
    """Tell a comment from a row whose first cell starts with `#`, as a ticket's number does."""
    first = min(row.cells)
    cell = row.cells[first]
    if not cell.startswith("#"):
        return False
    if first < column and re.fullmatch(r"#\d+", cell):
        return False
    if not _repo_in(row.cells.get(column, "")):
        return True
    if line.lstrip(" ").startswith("#"):
        raise BadArgumentError(
            f"{path}, line {row.line}: {cell[:80]!r} may start a comment or a row; put a space "
            "after the # to leave the row out, or put the cell in quotes to keep it"
        )
    return False


def _rank(heading: str) -> int:
    return next(
        rank for rank, words in enumerate(_HEADING_RANKS) if re.search(words, heading, re.I)
    )


def _bad_cell(path: Path, row: _Row, cell: str) -> BadArgumentError:
    fault = f"{cell[:80]!r} is not a repository" if cell else "the repository's column is empty"
    return BadArgumentError(
        f"{path}, line {row.line}: {fault}; write OWNER/NAME or its URL, or start the line with #"
    )


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise BadArgumentError(without_credentials(f"cannot read {path}: {reason}")) from None
    if len(content) > MAX_BYTES:
        raise BadArgumentError(
            f"{path} is over 1 MiB, which is too long for a list of repositories"
        )
    lines = html_to_unicode(None, content)[1].splitlines()
    if any("\0" in line or len(line) > csv.field_size_limit() for line in lines):
        raise BadArgumentError(f"{path} is not a list of repositories; save it as text or CSV")
    return "\n".join(lines)


def _rows(
    path: Path, text: str, separators: str = _SEPARATORS, *, is_table: bool = False
) -> Iterator[_Row]:
    """Yield the rows that have any text. In a table, a comment ends with its cell."""
    quoted = rf'(?<![^\n{separators}]) *(?P<quoted>"(?:[^"]|"")*+") *(?:#.*)?'
    comments = _COMMENT_IN_TABLE if is_table else f"{_COMMENT_LINE}|{_TRAILING_COMMENT}"
    # The csv module knows no comments and one separator, so both are settled outside quotes first.
    text = re.sub(
        rf"{comments}|{quoted}|(?P<separator>[{separators}])",
        lambda match: match["quoted"] or (separators[0] if match["separator"] else ""),
        text,
        flags=re.MULTILINE,
    )
    reader = csv.reader(text.splitlines(keepends=True), delimiter=separators[0], strict=True)
    line = 1
    try:
        for record in reader:
            if cells := {column: cell for column, cell in enumerate(map(_tidy, record)) if cell}:
                yield _Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise BadArgumentError(
            f"{path}, line {line}: a cell that starts with a quote must end with one"
        ) from None


def _tidy(cell: str) -> str:
    return without_credentials(re.sub(rf"^[-*]\s+|{_TRAILING_COMMENT}", "", cell.strip())).strip()


def _repo_in(cell: str) -> RepoChoice | None:
    try:
        return parse_repo_or_owner(cell)
    except BadArgumentError:
        return None
