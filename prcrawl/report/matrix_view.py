"""Writes the matrix in each format of `prcrawl backports`."""

from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import msgspec

from prcrawl.changes.matrix import Matrix, Row
from prcrawl.changes.verdict import incomplete_warning
from prcrawl.export.spreadsheet import write_csv
from prcrawl.report.markdown import as_text, item_link, link, table_lines
from prcrawl.report.writing import write_json, write_lines
from prcrawl.store.nodes import short_id
from prcrawl.urls import origin_of

CSV_COLUMNS = (
    "original", "url", "title", "state", "branch", "status", "asked", "backports",
    "why", "evidence", "confidence", "waiver",
)  # fmt: skip


def _table(matrix: Matrix, file: BinaryIO) -> None:
    # Imported here because Rich is slow to load, and every command imports this module.
    from prcrawl.report.matrix_terminal import rendered

    if matrix.rows:
        file.writelines(line.encode() for line in rendered(matrix, file.isatty()))


def _csv(matrix: Matrix, file: BinaryIO) -> None:
    write_csv(file, CSV_COLUMNS, (line for row in matrix.rows for line in _csv_lines(row)))


def _csv_lines(row: Row) -> Iterator[dict[str, Any]]:
    original = {"original": row.id, "url": row.url, "title": row.title, "state": row.state}
    for branch, cell in row.cells.items():
        backports = " ".join(cell.backports)
        yield original | msgspec.to_builtins(cell) | {"branch": branch, "backports": backports}
    for branch in row.waived:
        yield original | {"branch": branch, "asked": False, "why": row.note}


def _markdown(matrix: Matrix, file: BinaryIO) -> None:
    header = ["Original", "Title", *map(as_text, matrix.branches)]
    rows = []
    notes: list[str] = []
    for row in matrix.rows:
        name = link(short_id(row.id, matrix.repo), row.url)
        cells = (_markdown_cell(row, branch, matrix.repo) for branch in matrix.branches)
        rows.append([name, as_text(row.title or ""), *cells])
        notes += (f"- {name} {_remark(reason)}" for reason in row.reasons)
    write_lines(table_lines(header, rows), file)
    # Include the warnings, because the table is often pasted without the command's other output.
    notes += (f"- {_remark(each)}" for each in matrix.unused_waivers)
    for paragraph in (notes, list(map(_remark, incomplete_warning(matrix)[:1]))):
        if paragraph:
            write_lines(["", *paragraph], file)


def _remark(sentence: str) -> str:
    return as_text(sentence, link_numbers=True)


def _markdown_cell(row: Row, branch: str, repo: str) -> str:
    if not (cell := row.cells.get(branch)):
        return ""
    links = [item_link(each, repo, origin_of(row.url)) for each in cell.backports]
    status = link(cell.status, cell.evidence) if cell.evidence and not links else cell.status
    waived = ["(waived)"] if cell.waiver else []
    return " ".join([f"**{status}**" if cell.is_outstanding else status, *links, *waived])


FORMATS: dict[str, Callable[[Matrix, BinaryIO], None]] = {
    "table": _table,
    "csv": _csv,
    "json": write_json,
    "markdown": _markdown,
}
