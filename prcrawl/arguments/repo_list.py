"""Reads a list of repositories from a text or CSV file."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from prcrawl.arguments.repo_names import RepoChoice, parse_repo_or_owner, without_repeats
from prcrawl.arguments.values import read_text
from prcrawl.errors import BadArgumentError
from prcrawl.redaction import without_credentials
from prcrawl.urls import same_repo

_SEPARATORS = ",;\t"
# `o/r#969` and `o/r #969` name a pull request.
_TRAILING_COMMENT = r"[ \t]#(?!\d+[ \t]*$|\"?[,;]).*"
# A `#` that ends its cell is a heading, as in `#,repo` and `Ticket #,repo`.
_COMMENT = rf"^(?:[^\w\n,;\t]*|[ \t]*)#(?!\"?[,;]).*|^```.*|{_TRAILING_COMMENT}"
# In a table, a comment ends with its cell. A cell may start with `#` too, and
# `_is_commented_out` decides on those lines.
_COMMENT_IN_TABLE = r"^ *#+ .*|^[^\w\n,;\t]*#[^\n,;\t]*$|^```.*"
_PLACEHOLDER = re.compile(r"^owner/(?:name|repo|repository)$", re.IGNORECASE)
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
    lines = read_text(path).splitlines()
    if any("\0" in line or len(line) > csv.field_size_limit() for line in lines):
        raise BadArgumentError(f"{path} is not a list of repositories; save it as text or CSV")
    try:
        heading = _heading(lines, is_csv=path.suffix.lower() == ".csv")
        read = _read_table if len(heading.cells) > 1 else _read_lines
        choices = without_repeats(read(lines, heading))
    except ValueError as error:
        raise BadArgumentError(f"{path}, {error}") from None
    if not choices:
        raise BadArgumentError(f"{path} names no repository")
    return choices


def _heading(lines: list[str], *, is_csv: bool) -> _Row:
    """Return the last heading above the first repository, or an empty row above the first line."""
    heading = _Row(0, {})
    for number, cells in _rows(lines):
        if is_csv:
            # There `owner/name` is a heading, although it looks like a repository.
            cells = {column: _PLACEHOLDER.sub("repo", cell) for column, cell in cells.items()}
        if any(map(_repo_in, cells.values())):
            break
        if any(map(_HEADING.fullmatch, cells.values())):
            heading = _Row(number, cells)
    return heading


def _read_lines(lines: list[str], heading: _Row) -> Iterator[RepoChoice]:
    """Read a list with no columns. Only under a heading may other text stand beside a name."""
    for number, cells in _rows(lines, after=heading.line):
        names = list(cells.values())
        if heading.cells:
            names = list(filter(_repo_in, names)) or names
        for name in names:
            yield _required_repo(number, name)


def _read_table(lines: list[str], heading: _Row) -> Iterator[RepoChoice]:
    """Read the column that the heading names, since a cell such as `CI/CD` looks like a name."""
    line, separators = lines[heading.line - 1], _SEPARATORS
    if set(line) & set(_SEPARATORS):
        separators = max(_SEPARATORS, key=line.count)
    rows = list(_rows(lines, heading.line, separators, _COMMENT_IN_TABLE))
    ranks = {
        column: _rank(cell) for column, cell in heading.cells.items() if _HEADING.fullmatch(cell)
    }
    named = sorted(ranks, key=ranks.__getitem__)
    filled = {column for row in rows for column, cell in row.cells.items() if _repo_in(cell)}
    if len(filled) == 1 and ranks[named[0]] > 0:
        # A heading such as `name` may be about something else, and only one column can be meant.
        named += filled
    column = next((column for column in named if column in filled), named[0])
    for row in rows:
        if _is_commented_out(row, lines[row.line - 1], column):
            continue
        choice = _required_repo(row.line, row.cells.get(column, ""))
        # Another named column may hold the URL of one of the repository's pull requests.
        for other_column in named:
            other = _repo_in(row.cells.get(other_column, ""))
            if other and other.numbers and same_repo(other.name, choice.name):
                choice = other
                break
        yield choice


def _is_commented_out(row: _Row, line: str, column: int) -> bool:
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
        raise ValueError(
            f"line {row.line}: {cell[:80]!r} may start a comment or a row; put a space "
            "after the # to leave the row out, or put the cell in quotes to keep it"
        )
    return False


def _rank(heading: str) -> int:
    return next(
        rank for rank, words in enumerate(_HEADING_RANKS) if re.search(words, heading, re.I)
    )


def _required_repo(line: int, cell: str) -> RepoChoice:
    if choice := _repo_in(cell):
        return choice
    fault = f"{cell[:80]!r} is not a repository" if cell else "the repository's column is empty"
    raise ValueError(f"line {line}: {fault}; write OWNER/NAME or its URL, or start the line with #")


def _rows(
    lines: list[str], after: int = 0, separators: str = _SEPARATORS, comments: str = _COMMENT
) -> Iterator[_Row]:
    """Yield the rows below the line `after` that have any text."""
    quoted = rf'(?<![^\n{separators}]) *(?P<quoted>"(?:[^"]|"")*+") *(?:#.*)?'
    # The csv module knows no comments and one separator, so both are settled outside quotes first.
    text = re.sub(
        rf"{comments}|{quoted}|(?P<separator>[{separators}])",
        lambda match: match["quoted"] or (separators[0] if match["separator"] else ""),
        "\n".join(lines),
        flags=re.MULTILINE,
    )
    reader = csv.reader(text.splitlines(keepends=True), delimiter=separators[0], strict=True)
    line = 1
    try:
        for record in reader:
            cells = {column: cell for column, cell in enumerate(map(_tidy, record)) if cell}
            if cells and line > after:
                yield _Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f"line {line}: a cell that starts with a quote must end with one"
        ) from None


def _tidy(cell: str) -> str:
    return without_credentials(re.sub(rf"^[-*]\s+|{_TRAILING_COMMENT}", "", cell.strip())).strip()


def _repo_in(cell: str) -> RepoChoice | None:
    try:
        return parse_repo_or_owner(cell)
    except BadArgumentError:
        return None
