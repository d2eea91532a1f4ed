"""Writes the matrix in each format of `prcrawl backports`."""

import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO
from urllib.parse import quote

import msgspec

from prcrawl.export.spreadsheet import write_csv
from prcrawl.report.backports.gate import incomplete_warning
from prcrawl.report.backports.model import Cell, Matrix, Row
from prcrawl.store.nodes import short_id
from prcrawl.urls import origin_of, parse_id
from prcrawl.words import visible

CSV_COLUMNS = (
    "original", "url", "title", "state", "branch", "status", "asked", "backports",
    "why", "evidence", "confidence", "waiver",
)  # fmt: skip
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]")


def _table(matrix: Matrix, file: BinaryIO) -> None:
    # Imported here because Rich is slow to load, and every command imports this module.
    from prcrawl.report.backports.terminal import rendered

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
        waived = {"branch": branch, "asked": False, "why": row.note}
        yield original | waived


def _json(matrix: Matrix, file: BinaryIO) -> None:
    file.write(msgspec.json.format(msgspec.json.encode(matrix)) + b"\n")


def _markdown(matrix: Matrix, file: BinaryIO) -> None:
    file.writelines(f"{line}\n".encode() for line in _markdown_lines(matrix))


def _markdown_lines(matrix: Matrix) -> Iterator[str]:
    repo = matrix.repo
    header = ["Original", "Title", *map(_escaped, matrix.branches)]
    yield _table_line(header)
    yield _table_line(["---"] * len(header))
    notes = []
    for row in matrix.rows:
        name = _link(short_id(row.id, repo), row.url)
        cells = (_markdown_cell(row.cells.get(branch), row, repo) for branch in matrix.branches)
        yield _table_line([name, _escaped(row.title or ""), *cells])
        if note := row.full_note:
            notes.append(f"- {name} {_escaped(note)}")
        notes += (
            f"- {name} {_escaped(f'to {branch}, {cell.status}: {cell.explanation}')}"
            for branch, cell in row.cells.items()
            if cell.explanation
        )
    # Include the warnings, because the table is often pasted without the command's other output.
    notes += (f"- {_escaped(each)}" for each in matrix.unused_waivers)
    for paragraph in (notes, list(map(_escaped, incomplete_warning(matrix)[:1]))):
        if paragraph:
            yield from ("", *paragraph)


def _markdown_cell(cell: Cell | None, row: Row, repo: str) -> str:
    if cell is None:
        return ""
    refs = filter(None, map(parse_id, cell.backports))
    links = [_link(short_id(ref.id, repo), origin_of(row.url) + ref.path) for ref in refs]
    status = _link(cell.status, cell.evidence) if cell.evidence and not links else cell.status
    waived = ["(waived)"] if cell.waiver else []
    return " ".join([f"**{status}**" if cell.is_outstanding else status, *links, *waived])


def _table_line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _link(text: str, url: str) -> str:
    return f"[{_escaped(text)}]({quote(url, safe=':/#%')})"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", visible(text))


FORMATS: dict[str, Callable[[Matrix, BinaryIO], None]] = {
    "table": _table,
    "csv": _csv,
    "json": _json,
    "markdown": _markdown,
}
