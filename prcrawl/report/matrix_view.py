"""Writes the matrix in each format of `prcrawl backports`."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, BinaryIO

import msgspec

from prcrawl.changes.matrix import Matrix, Row
from prcrawl.report.markdown import as_text, item_link, link, opening_lines, table_lines
from prcrawl.report.writing import write_json, write_lines, write_remarks, write_warned_csv
from prcrawl.store.nodes import short_id
from prcrawl.urls import origin_of
from prcrawl.words import counted, listed

CSV_COLUMNS = (
    "original", "url", "title", "state", "branch", "status", "asked", "backports",
    "why", "evidence", "confidence", "waiver", "author", "owed_since",
)  # fmt: skip


def _table(matrix: Matrix, file: BinaryIO) -> None:
    # Imported here because Rich is slow to load, and every command imports this module.
    from prcrawl.report.matrix_terminal import rendered

    if matrix.rows:
        file.writelines(line.encode() for line in rendered(matrix, file.isatty()))
    write_remarks([matrix.summary, *matrix.warnings], file)


def _csv(matrix: Matrix, file: BinaryIO) -> None:
    lines = (line for row in matrix.rows for line in _csv_lines(row))
    write_warned_csv(file, CSV_COLUMNS, lines, matrix.warnings)


def _csv_lines(row: Row) -> Iterator[dict[str, Any]]:
    original = {
        "original": row.id,
        "url": row.url,
        "title": row.title,
        "state": row.state,
        "author": row.author,
    }
    for branch, cell in row.cells.items():
        backports = " ".join(cell.backports)
        yield original | msgspec.to_builtins(cell) | {"branch": branch, "backports": backports}
    for branch in row.waived:
        yield original | {"branch": branch, "asked": False, "why": row.note}


def _markdown(matrix: Matrix, file: BinaryIO) -> None:
    """Write a summary to post. Authors get no `@`, or each week's post would notify them."""
    heading = f"Backports of {matrix.repo}, {datetime.now(UTC):%Y-%m-%d}"
    write_lines(opening_lines(heading, _summary(matrix), matrix.warnings), file)
    if not matrix.rows:
        return
    rows, notes = [], []
    for row in sorted(matrix.rows, key=_is_owed, reverse=True):
        name = link(short_id(row.id, matrix.repo), row.url)
        cells = (_markdown_cell(row, branch, matrix.repo) for branch in matrix.branches)
        rows.append([name, as_text(row.title or ""), *cells, as_text(row.author or "")])
        for reason in row.reasons:
            notes.append(f"- {name} {as_text(reason, link_numbers=True)}")
    header = ["Original", "Title", *map(as_text, matrix.branches), "Author"]
    write_lines(["", *table_lines(header, rows)], file)
    if notes:
        write_lines(["", *notes], file)


def _is_owed(row: Row) -> bool:
    return any(cell.is_outstanding for cell in row.cells.values())


def _summary(matrix: Matrix) -> str:
    sentences = [matrix.summary]
    if matrix.pull is None and not any(map(_is_owed, matrix.rows)):
        hedged = "Nothing that was counted is owed, but see the warnings."
        sentences.append(hedged if matrix.warnings else "Nothing is owed.")
    if matrix.judged:
        sentences.append(f"This covers only {listed(matrix.judged)}.")
    if matrix.oldest_read:
        sentences.append(f"The data is as of {matrix.oldest_read[:16].replace('T', ' ')} UTC.")
    return " ".join(sentences)


def _markdown_cell(row: Row, branch: str, repo: str) -> str:
    if not (cell := row.cells.get(branch)):
        return ""
    links = [item_link(each, repo, origin_of(row.url)) for each in cell.backports]
    status = link(cell.status, cell.evidence) if cell.evidence and not links else cell.status
    words = [f"**{status}**" if cell.is_outstanding else status, *links]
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
