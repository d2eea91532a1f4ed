"""What the views share in writing: lines, JSON and CSV."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO

import msgspec

from prcrawl.export.spreadsheet import write_csv
from prcrawl.words import visible


def write_lines(lines: Iterable[str], file: BinaryIO) -> None:
    file.writelines(f"{line}\n".encode() for line in lines)


def write_json(value: object, file: BinaryIO) -> None:
    file.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def write_remarks(remarks: Iterable[str], file: BinaryIO) -> None:
    """End a table with its remarks, except on a terminal, which shows standard error too."""
    if not file.isatty():
        write_lines(map(visible, remarks), file)


def write_warned_csv(
    file: BinaryIO, columns: Sequence[str], rows: Iterable[Mapping[str, Any]], warnings: list[str]
) -> None:
    """Write CSV whose first row also has the warnings. With no rows they get one of their own."""
    lines = list(rows)
    if warnings:
        first = lines[0] if lines else {}
        lines[:1] = [{**first, "warnings": " ".join(warnings)}]
    write_csv(file, [*columns, "warnings"], lines)
