"""Writes the result of `backports --candidates` in each format."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, fields
from typing import BinaryIO

from prcrawl.changes.candidates import Candidate, Candidates
from prcrawl.report.writing import (
    as_text,
    item_link,
    opening_lines,
    table_lines,
    write_json,
    write_lines,
    write_remarks,
    write_warned_csv,
)
from prcrawl.store.nodes import short_id, short_ids
from prcrawl.urls import origin_of
from prcrawl.words import visible


def remarks(found: Candidates, format_name: str) -> Iterator[str]:
    """Yield the lines that follow the list."""
    yield found.summary
    yield from found.warnings
    if found.merges and format_name == "shas":
        yield f"Give `git cherry-pick` the option `-m 1` for {short_ids(found.merges, found.repo)}."


def _table(found: Candidates, file: BinaryIO) -> None:
    width = max((len(short_id(each.id, found.repo)) for each in found.candidates), default=0)
    lines = (
        f"{short_id(each.id, found.repo):<{width}}  {(each.merged_at or '')[:10]}  {each.status:<8}"
        f"  {each.title}{f'  ({each.note})' if each.note else ''}"
        for each in found.candidates
    )
    write_lines(map(visible, lines), file)
    write_remarks(remarks(found, "table"), file)


def _csv(found: Candidates, file: BinaryIO) -> None:
    columns = [column.name for column in fields(Candidate)]
    write_warned_csv(file, columns, map(asdict, found.candidates), found.warnings)


def _markdown(found: Candidates, file: BinaryIO) -> None:
    heading = f"Candidates for {found.branch} of {found.repo}"
    write_lines([*opening_lines(heading, found.summary, found.warnings), ""], file)
    if not found.candidates:
        write_lines(["No pull request is left to consider."], file)
        return
    rows = []
    for candidate in found.candidates:
        name = item_link(candidate.id, found.repo, origin_of(candidate.url))
        texts = [candidate.title, candidate.status, candidate.note, candidate.author or ""]
        rows.append([name, *map(as_text, texts), (candidate.merged_at or "")[:10]])
    header = ["Pull request", "Title", "Status", "Note", "Author", "Merged"]
    write_lines(table_lines(header, rows), file)


def _shas(found: Candidates, file: BinaryIO) -> None:
    write_lines((sha for each in found.candidates for sha in each.commits), file)


FORMATS: dict[str, Callable[[Candidates, BinaryIO], None]] = {
    "table": _table,
    "csv": _csv,
    "json": write_json,
    "markdown": _markdown,
    "shas": _shas,
}
