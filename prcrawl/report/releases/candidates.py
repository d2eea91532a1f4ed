"""`backports --candidates`: its options, filters and formats."""

import argparse
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import BinaryIO

import msgspec

from prcrawl.arguments import one_of
from prcrawl.errors import BadArgumentError
from prcrawl.export.spreadsheet import write_csv
from prcrawl.files import replacing
from prcrawl.report.releases.changes import Changes
from prcrawl.report.releases.lacking import Candidate, Candidates, find_candidates
from prcrawl.report.releases.markdown import as_text, link
from prcrawl.report.words import visible
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.folders import check_writable
from prcrawl.store.nodes import short_id
from prcrawl.urls import origin_of

_FORMAT_OF_ENDING = {".csv": "csv", ".json": "json", ".md": "markdown", ".markdown": "markdown"}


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


def run(store: Store, opts: argparse.Namespace) -> int:
    """Write the candidates for `opts.branch`, and say on standard error what is left out."""
    if len(opts.branch) != 1:
        raise BadArgumentError("--candidates needs exactly one --branch")
    if not all(map(str.strip, [*opts.label, *opts.title, *opts.skip_label, *opts.skip_title])):
        raise BadArgumentError("a filter by label or title needs some text, and one is empty")
    path = None if str(opts.file or "-") == "-" else Path(opts.file).expanduser()
    name = _format(path, opts.format)
    changes = Changes(store, Edges(store))
    found = find_candidates(changes, opts.branch[0])
    everything = found.candidates
    found.candidates = [each for each in everything if _is_wanted(each, opts)]
    if path:
        check_writable(path.parent)
        with replacing(path) as file:
            _FORMATS[name](found, file)
    else:
        _FORMATS[name](found, sys.stdout.buffer)
        sys.stdout.buffer.flush()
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
    print(*map(visible, lines), sep="\n", file=sys.stderr)
    return 0


def _format(path: Path | None, option: str | None) -> str:
    ending = path.suffix.lower() if path else ""
    named = _FORMAT_OF_ENDING.get(ending)
    try:
        name = one_of(*_FORMATS)(option.strip()) if option else named or "table"
    except ValueError as error:
        raise BadArgumentError(f"--format {option!r} {error}") from None
    if name != named and ending not in ("", ".txt"):
        raise BadArgumentError(f"cannot write {name} to {path}: its ending names another format")
    return name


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


_FORMATS: dict[str, Callable[[Candidates, BinaryIO], None]] = {
    "table": _table,
    "csv": _csv,
    "json": _json,
    "markdown": _markdown,
    "shas": _shas,
}
