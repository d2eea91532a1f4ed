"""Writes the matrix in each format of `prcrawl backports`.

A terminal gets a grid if the branches fit side by side, and otherwise a list.
"""

import textwrap
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import BinaryIO

import msgspec
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from prcrawl.changes.matrix import Matrix, Row, Status
from prcrawl.report.terminal import or_dimmed, styled
from prcrawl.report.writing import (
    as_text,
    item_link,
    link,
    table_lines,
    write_json,
    write_markdown,
    write_remarks,
    write_warned_csv,
)
from prcrawl.urls import origin_of
from prcrawl.words import counted, listed, short_id, visible

_STYLES: dict[Status, str] = {
    "merged": "green",
    "open": "cyan",
    "partial": "red",
    "owed": "bold red",
    "abandoned": "red",
    "reverted": "red",
    "failed": "bold red",
    "missing": "bold red",
    "unknown": "yellow",
}
_GUTTER = Text("  ")
_NARROWEST_TITLE = 20


def rendered(matrix: Matrix, is_terminal: bool) -> Iterator[str]:
    """Yield the lines to print, in colour if they go to a terminal."""
    console = Console(force_terminal=is_terminal, highlight=False, soft_wrap=True)
    for line in _lines(matrix, console.width):
        line.rstrip()
        with console.capture() as captured:
            console.print(line)
        yield captured.get()


def _lines(matrix: Matrix, width: int) -> Iterator[Text]:
    table = [[styled(name, "bold") for name in ("Original", "Title", *matrix.branches)]]
    reasons: list[Text] = []
    for row in matrix.rows:
        name = short_id(row.id, matrix.repo)
        statuses = [_status(row, branch, matrix.repo) for branch in matrix.branches]
        table.append([Text(name), or_dimmed(row.title, "(not read)"), *statuses])
        for reason in row.reasons:
            reasons += _wrapped(f"{name} {reason}", width, "")
    widths = [max(text.cell_len for text in column) for column in zip(*table, strict=True)]
    title_width = widths.pop(1)
    room = width - sum(widths) - len(_GUTTER) * len(widths)
    if room < min(title_width, _NARROWEST_TITLE):
        yield from _list(matrix, width)
        return
    widths.insert(1, min(title_width, room))
    for texts in table:
        yield _GUTTER.join(map(_fitted, texts, widths))
    if reasons:
        yield Text()
        yield from reasons


def _list(matrix: Matrix, width: int) -> Iterator[Text]:
    column = max((cell_len(visible(branch)) for branch in matrix.branches), default=0)
    for row in matrix.rows:
        name = Text(short_id(row.id, matrix.repo), "bold")
        yield _fitted(_GUTTER.join([name, or_dimmed(row.title, "(not read)")]), width)
        if note := row.full_note:
            yield from _wrapped(note, width, "  ")
        for branch, cell in row.cells.items():
            padded = _fitted(styled(branch), column)
            yield _GUTTER.join([Text(), padded, _status(row, branch, matrix.repo)])
            if cell.explanation:
                yield from _wrapped(cell.explanation, width, "    ")


def _status(row: Row, branch: str, repo: str) -> Text:
    cell = row.cells.get(branch)
    if cell is None:
        return Text("-", "dim")
    words: str = cell.status
    if cell.backports:
        words += f" {short_id(cell.backports[0], repo)}"
    if len(cell.backports) > 1:
        words += f" +{len(cell.backports) - 1}"
    if cell.waiver:
        return Text(f"{words} (waived)", "dim")
    # Otherwise a red `abandoned` would stand unexplained beside a check that passed.
    if cell.status != "merged" and not cell.asked and not row.note:
        return Text(f"{words} (not requested)", "dim")
    return Text(words, _STYLES[cell.status])


def _fitted(text: Text, width: int) -> Text:
    """Cut or pad the text to exactly this width."""
    text.truncate(width, overflow="ellipsis", pad=True)
    return text


def _wrapped(words: str, width: int, indent: str) -> Iterator[Text]:
    lines = textwrap.wrap(
        visible(words),
        max(width, _NARROWEST_TITLE),
        initial_indent=indent,
        subsequent_indent=f"{indent}  ",
        break_on_hyphens=False,
    )
    return map(Text, lines)


CSV_COLUMNS = (
    "original", "url", "title", "state", "branch", "status", "asked", "backports",
    "why", "evidence", "confidence", "waiver", "author", "owed_since",
)  # fmt: skip


def _table(matrix: Matrix, file: BinaryIO) -> None:
    if matrix.rows:
        file.writelines(map(str.encode, rendered(matrix, file.isatty())))
    write_remarks([matrix.summary, *matrix.warnings], file)


def _csv(matrix: Matrix, file: BinaryIO) -> None:
    lines = []
    for row in matrix.rows:
        original = {
            "original": row.id,
            "url": row.url,
            "title": row.title,
            "state": row.state,
            "author": row.author,
        }
        for branch, cell in row.cells.items():
            own = {"branch": branch, "backports": " ".join(cell.backports)}
            lines.append(original | msgspec.to_builtins(cell) | own)
        for branch in row.waived:
            lines.append(original | {"branch": branch, "asked": False, "why": row.note})
    write_warned_csv(file, CSV_COLUMNS, lines, matrix.warnings)


def _markdown(matrix: Matrix, file: BinaryIO) -> None:
    """Write a summary to post. Authors get no `@`, or each week's post would notify them."""
    rows, notes = [], []
    for row in sorted(matrix.rows, key=lambda row: not row.is_outstanding):
        name = link(short_id(row.id, matrix.repo), row.url)
        cells = (_markdown_cell(row, branch, matrix.repo) for branch in matrix.branches)
        rows.append([name, as_text(row.title or ""), *cells, as_text(row.author or "")])
        for reason in row.reasons:
            notes.append(f"- {name} {as_text(reason, link_numbers=True)}")
    header = ["Original", "Title", *map(as_text, matrix.branches), "Author"]
    heading = f"Backports of {matrix.repo}, {datetime.now(UTC):%Y-%m-%d}"
    write_markdown(
        file, heading, _summary(matrix), matrix.warnings, table_lines(header, rows), notes
    )


def _summary(matrix: Matrix) -> str:
    sentences = [matrix.summary]
    if matrix.pull is None and not any(row.is_outstanding for row in matrix.rows):
        if matrix.warnings:
            sentences.append("Nothing that was counted is owed, but see the warnings.")
        else:
            sentences.append("Nothing is owed.")
    if matrix.judged:
        sentences.append(f"This covers only {listed(matrix.judged)}.")
    if matrix.oldest_read:
        sentences.append(f"The data is as of {matrix.oldest_read[:16].replace('T', ' ')} UTC.")
    return " ".join(sentences)


def _markdown_cell(row: Row, branch: str, repo: str) -> str:
    if not (cell := row.cells.get(branch)):
        return ""
    status: str = cell.status
    if cell.evidence and not cell.backports:
        status = link(status, cell.evidence)
    if cell.is_outstanding:
        status = f"**{status}**"
    words = [status]
    for backport in cell.backports:
        words.append(item_link(backport, repo, origin_of(row.url)))
    if cell.waiver:
        words.append("(waived)")
    elif cell.owed_since:
        days = (datetime.now(UTC) - datetime.fromisoformat(cell.owed_since)).days
        words.append(f"(owed for {counted(days, 'day') if days > 0 else 'less than a day'})")
    elif cell.status != "merged" and not cell.asked:
        words.append("(not owed)")
    return " ".join(words)


FORMATS: dict[str, Callable[[Matrix, BinaryIO], None]] = {
    "table": _table,
    "csv": _csv,
    "json": write_json,
    "markdown": _markdown,
}
