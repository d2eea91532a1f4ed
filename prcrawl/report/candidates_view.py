"""Writes the result of `backports --candidates` in each format."""

from collections.abc import Callable, Iterator
from typing import BinaryIO

import msgspec

from prcrawl.changes.candidates import Candidate, Candidates
from prcrawl.report.writing import (
    as_text,
    item_link,
    table_lines,
    write_json,
    write_lines,
    write_markdown,
    write_remarks,
    write_warned_csv,
)
from prcrawl.urls import origin_of
from prcrawl.words import short_id, short_ids, visible


def remarks(found: Candidates, format_name: str) -> Iterator[str]:
    """Yield the lines that follow the list."""
    yield found.summary
    yield from found.warnings
    if found.merges and format_name == "shas":
        yield f"Give `git cherry-pick` the option `-m 1` for {short_ids(found.merges, found.repo)}."


def _table(found: Candidates, file: BinaryIO) -> None:
    names = [short_id(candidate.id, found.repo) for candidate in found.candidates]
    width = max(map(len, names), default=0)
    for name, candidate in zip(names, found.candidates, strict=True):
        line = (
            f"{name:<{width}}  {candidate.merged_at[:10]}  {candidate.status:<8}  {candidate.title}"
        )
        if candidate.note:
            line += f"  ({candidate.note})"
        write_lines([visible(line)], file)
    write_remarks(remarks(found, "table"), file)


def _csv(found: Candidates, file: BinaryIO) -> None:
    rows = msgspec.to_builtins(found.candidates)
    write_warned_csv(file, Candidate.__struct_fields__, rows, found.warnings)


def _markdown(found: Candidates, file: BinaryIO) -> None:
    rows = []
    for candidate in found.candidates:
        name = item_link(candidate.id, found.repo, origin_of(candidate.url))
        texts = [candidate.title, candidate.status, candidate.note, candidate.author or ""]
        rows.append([name, *map(as_text, texts), candidate.merged_at[:10]])
    header = ["Pull request", "Title", "Status", "Note", "Author", "Merged"]
    table = table_lines(header, rows) or ["No pull request is left to consider."]
    heading = f"Candidates for {found.branch} of {found.repo}"
    write_markdown(file, heading, found.summary, found.warnings, table)


def _shas(found: Candidates, file: BinaryIO) -> None:
    for candidate in found.candidates:
        write_lines(candidate.commits, file)


FORMATS: dict[str, Callable[[Candidates, BinaryIO], None]] = {
    "table": _table,
    "csv": _csv,
    "json": write_json,
    "markdown": _markdown,
    "shas": _shas,
}
