"""`backports --candidates`: its options, filters and formats."""

import argparse
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, fields
from typing import BinaryIO

import msgspec

from prcrawl.errors import BadArgumentError
from prcrawl.export.spreadsheet import write_csv
from prcrawl.report.releases.candidates import Candidate, Candidates, find_candidates
from prcrawl.report.releases.changes import Changes
from prcrawl.report.releases.notes_view import as_text, link
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.nodes import short_id
from prcrawl.urls import origin_of
from prcrawl.words import visible


def add_options(parser: argparse.ArgumentParser) -> None:
    for flag, metavar, words in (
        ("--title", "TEXT", "only titles that hold this text"),
        ("--skip-title", "TEXT", "leave out titles that hold this text"),
        ("--skip-label", "LABEL", "leave out pull requests with this label"),
    ):
        about = f"with --candidates: {words} (repeatable)"
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=about)


def _is_wanted(candidate: Candidate, opts: argparse.Namespace) -> bool:
    labels = {label.casefold() for label in candidate.labels}

    def has_label(names: list[str]) -> bool:
        return any(name.strip().casefold() in labels for name in names)

    def has_title(texts: list[str]) -> bool:
        return any(text.casefold() in candidate.title.casefold() for text in texts)

    return (
        (not opts.label or has_label(opts.label))
        and (not opts.title or has_title(opts.title))
        and not (has_label(opts.skip_label) or has_title(opts.skip_title))
    )


def select(store: Store, opts: argparse.Namespace, name: str) -> tuple[Candidates, list[str]]:
    """Return the candidates for `opts.branch`, and remarks to go with the format `name`."""
    if len(opts.branch) != 1:
        raise BadArgumentError("--candidates needs exactly one --branch")
    if not all(map(str.strip, [*opts.label, *opts.title, *opts.skip_label, *opts.skip_title])):
        raise BadArgumentError("a filter by label or title needs some text, and one is empty")
    changes = Changes(store, Edges(store))
    found = find_candidates(changes, opts.branch[0])
    everything = found.candidates
    found.candidates = [each for each in everything if _is_wanted(each, opts)]
    lines = [
        f"Pull requests on {found.trunk} that {found.branch} lacks, as of {found.as_of}: "
        f"{len(everything):,}."
    ]
    if hidden := len(everything) - len(found.candidates):
        lines.append(f"The filters leave out {hidden:,} of them.")
    if found.commits:
        shas = changes.names(map(changes.owner, found.commits))
        lines.append(f"It also lacks commits that have no pull request: {shas}.")
    merges = [each.id for each in found.candidates if changes.graph.is_merge(each.commits[-1])]
    if merges and name == "shas":
        lines.append(f"Give `git cherry-pick` the option `-m 1` for {changes.names(merges)}.")
    return found, lines


def _write_lines(lines: Iterable[str], file: BinaryIO) -> None:
    file.writelines(f"{line}\n".encode() for line in lines)


def _table(found: Candidates, file: BinaryIO) -> None:
    width = max((len(short_id(each.id, found.repo)) for each in found.candidates), default=0)
    lines = (
        f"{short_id(each.id, found.repo):<{width}}  {(each.merged_at or '')[:10]}  {each.status:<8}"
        f"  {each.title}{f'  ({each.note})' if each.note else ''}"
        for each in found.candidates
    )
    _write_lines(map(visible, lines), file)


def _csv(found: Candidates, file: BinaryIO) -> None:
    write_csv(file, [each.name for each in fields(Candidate)], map(asdict, found.candidates))


def _json(found: Candidates, file: BinaryIO) -> None:
    file.write(msgspec.json.format(msgspec.json.encode(found)) + b"\n")


def _markdown(found: Candidates, file: BinaryIO) -> None:
    rows = [["Pull request", "Title", "Status", "Note"], ["---"] * 4]
    for each in found.candidates:
        # A bar ends a table's cell even within code.
        title, note = (re.sub(r"\\?\|", r"\\|", as_text(text)) for text in (each.title, each.note))
        rows.append([link(each.id, found.repo, origin_of(each.url)), title, each.status, note])
    _write_lines((f"| {' | '.join(row)} |" for row in rows), file)


def _shas(found: Candidates, file: BinaryIO) -> None:
    _write_lines((sha for each in found.candidates for sha in each.commits), file)


FORMATS: dict[str, Callable[[Candidates, BinaryIO], None]] = {
    "table": _table,
    "csv": _csv,
    "json": _json,
    "markdown": _markdown,
    "shas": _shas,
}
