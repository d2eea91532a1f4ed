"""Writes the result of `backports --candidates` in each format."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, fields
from typing import BinaryIO

from prcrawl.changes.candidates import Candidate, Candidates
from prcrawl.changes.holding import Changes
from prcrawl.export.spreadsheet import write_csv
from prcrawl.report.markdown import as_text, item_link, table_lines
from prcrawl.report.writing import write_json, write_lines
from prcrawl.store.nodes import short_id
from prcrawl.urls import origin_of
from prcrawl.words import visible


def remarks(changes: Changes, found: Candidates, format_name: str) -> Iterator[str]:
    """Yield the lines that follow the list."""
    hidden = len(found.skipped)
    yield (
        f"Pull requests on {found.source} that {found.branch} lacks, as of {found.as_of}: "
        f"{len(found.candidates) + hidden:,}."
    )
    if hidden:
        yield f"The filters leave out {hidden:,} of them."
    if found.commits:
        shas = changes.names(f"{found.repo}@{sha}" for sha in found.commits)
        yield f"It also lacks commits that have no pull request: {shas}."
    merges = [
        each.id for each in found.candidates if changes.graph.commits[each.commits[-1]].is_merge
    ]
    if merges and format_name == "shas":
        yield f"Give `git cherry-pick` the option `-m 1` for {changes.names(merges)}."


def _table(found: Candidates, file: BinaryIO) -> None:
    width = max((len(short_id(each.id, found.repo)) for each in found.candidates), default=0)
    lines = (
        f"{short_id(each.id, found.repo):<{width}}  {(each.merged_at or '')[:10]}  {each.status:<8}"
        f"  {each.title}{f'  ({each.note})' if each.note else ''}"
        for each in found.candidates
    )
    write_lines(map(visible, lines), file)


def _csv(found: Candidates, file: BinaryIO) -> None:
    write_csv(file, [each.name for each in fields(Candidate)], map(asdict, found.candidates))


def _markdown(found: Candidates, file: BinaryIO) -> None:
    rows = (
        [
            item_link(each.id, found.repo, origin_of(each.url)),
            *map(as_text, (each.title, each.status, each.note)),
        ]
        for each in found.candidates
    )
    write_lines(table_lines(["Pull request", "Title", "Status", "Note"], rows), file)


def _shas(found: Candidates, file: BinaryIO) -> None:
    write_lines((sha for each in found.candidates for sha in each.commits), file)


FORMATS: dict[str, Callable[[Candidates, BinaryIO], None]] = {
    "table": _table,
    "csv": _csv,
    "json": write_json,
    "markdown": _markdown,
    "shas": _shas,
}
