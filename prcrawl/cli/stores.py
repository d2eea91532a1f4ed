"""The commands that work on whole stores: `runs`, `merge`, `relink` and `export`."""

import argparse
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import fields
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from prcrawl.arguments.repo_names import parse_repo_or_owner
from prcrawl.changes.bots import read_bots
from prcrawl.changes.settling import settle
from prcrawl.cli.base import (
    add_store_option,
    choice,
    choose_format,
    destination,
    store_folder,
    store_root,
)
from prcrawl.errors import BadArgumentError
from prcrawl.export.formats import FORMATS, write_csv_table
from prcrawl.export.study import STUDY_TABLES, check_replaceable, find_crawls, open_study
from prcrawl.report.states import RepoState, repo_states
from prcrawl.report.summary import failure_lines, outcome_counts, stored_lines
from prcrawl.report.writing import write_json
from prcrawl.store.database import Store
from prcrawl.store.folders import no_crawl_error
from prcrawl.store.history import note_changes
from prcrawl.store.merge import merge_repo, stores_by_repo
from prcrawl.store.pages import derive_relations_again
from prcrawl.store.runs import RunReport, last_run_number, past_runs, read_report, write_report
from prcrawl.store.tables import write_tables
from prcrawl.times import duration
from prcrawl.words import visible

# Where to write each table. None is standard output.
Files = dict[str, Path | None]

_FIGURES = ("requests", "pulls", "failures")
_RUN_HEADINGS = ("run", "started", "took", "outcome", *_FIGURES, "job", "message")
_STATE_HEADINGS = ("repository", "started", "took", "outcome", *_FIGURES, "message")
# The store keeps no history of these fields, and showing them as empty would mislead.
_NOT_KEPT = ("changes", "unreachable")


def add_runs_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repo", nargs="?", metavar="OWNER/NAME", help="or OWNER/* (all)")
    add_store_option(parser)
    parser.add_argument("--json", action="store_true", help="print an array of runs like run.json")


def runs(opts: argparse.Namespace) -> int:
    name = "*/*"
    if opts.repo is not None:
        name = parse_repo_or_owner(opts.repo).name
    if name.endswith("/*"):
        return _print_states(store_root(opts), name, as_json=opts.json)
    with Store(store_folder(opts, opts.repo)) as store:
        runs = past_runs(store)
    if opts.json:
        write_json(list(map(_run_object, runs)), sys.stdout.buffer)
    else:
        _print_table(_RUN_HEADINGS, map(_run_cells, runs))
    return 0


def _print_states(root: Path, pattern: str, *, as_json: bool) -> int:
    """Print each repository's last run, and return 0 only if all of them finished."""
    states = repo_states(root, pattern)
    if not states:
        raise no_crawl_error(root, pattern, "name the folder with --output")
    outcomes = [state.outcome for state in states]
    if as_json:
        write_json(list(map(_state_object, states)), sys.stdout.buffer)
    else:
        _print_table(_STATE_HEADINGS, map(_state_cells, states))
        print(f"In all: {outcome_counts(outcomes)}.")
    return int(set(outcomes) != {"finished"})


def _print_table(headings: Sequence[str], records: Iterable[dict[str, str]]) -> None:
    rows = [headings]
    for record in records:
        rows.append([visible(record.get(name, "-")) for name in headings])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _run_object(run: RunReport | None) -> dict[str, Any]:
    """Return the fields of run.json that the store keeps, which are null if there is no run."""
    names = (field.name for field in fields(RunReport))
    return {name: getattr(run, name, None) for name in names if name not in _NOT_KEPT}


def _state_object(state: RepoState) -> dict[str, Any]:
    return _run_object(state.report) | {
        "repo": state.repo,
        "outcome": state.outcome,
        "exit_status": int(state.outcome != "finished"),
        "message": state.reason,
        "folder": str(state.folder),
    }


def _run_cells(run: RunReport) -> dict[str, str]:
    cells = {
        "run": str(run.run),
        "started": run.started_at,
        "outcome": run.outcome,
        "job": run.job or "-",
        "message": run.message or "",
    }
    if run.finished_at:
        span = datetime.fromisoformat(run.finished_at) - datetime.fromisoformat(run.started_at)
        cells["took"] = duration(span.total_seconds())
        cells["requests"], cells["failures"] = f"{run.requests:,}", f"{len(run.failures):,}"
    if "pulls" in run.counts:
        cells["pulls"] = f"{run.counts['pulls']:,}"
    return cells


def _state_cells(state: RepoState) -> dict[str, str]:
    cells = _run_cells(state.report) if state.report else {}
    return cells | {
        "repository": "/".join(filter(None, [state.shard, state.repo])),
        "outcome": state.outcome,
        "message": state.reason or "",
    }


def add_merge_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "roots", nargs="+", type=Path, metavar="OUTPUT", help="a crawl's root folder"
    )
    parser.add_argument(
        "--output", metavar="DIR", type=Path, required=True, help="where the joined stores go"
    )


def merge(opts: argparse.Namespace) -> int:
    status = 0
    for repo, folders in stores_by_repo(root.expanduser() for root in opts.roots).items():
        folder, report = merge_repo(repo, folders, opts.output.expanduser(), settle)
        print(*stored_lines(report, folder), sep="\n")
        for line in failure_lines(report):
            print(line, file=sys.stderr)
        status |= report.exit_status or 0
    return status


def add_relink_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repo", metavar="OWNER/NAME")
    add_store_option(parser)


def relink(opts: argparse.Namespace) -> None:
    with Store(store_folder(opts, opts.repo), write=True) as store:
        derive_relations_again(store)
        settle(store)
        note_changes(store, last_run_number(store) + 1)
        counts = write_tables(store)
        if report := read_report(store.folder):
            report.counts = counts
            write_report(store.folder, report)
        print(f"{counts['relations']:,} relations in {store.folder / 'relations.jsonl'}")


def add_export_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repos", nargs="*", metavar="OWNER/NAME", help="which crawls (all)")
    add_store_option(parser)
    tables = ", ".join(STUDY_TABLES)
    parser.add_argument(
        "--table", action="append", help=f"{tables} (pulls; all for SQLite or a folder)"
    )
    parser.add_argument("--format", help=f"{', '.join(FORMATS)} (by FILE's ending, else csv)")
    parser.add_argument("-o", "--file", help="a file, or FOLDER/ (standard output)")
    parser.add_argument(
        "--bots", metavar="FILE", type=Path, help="more logins that pull_metrics takes for bots"
    )
    parser.add_argument(
        "--since-run", metavar="N", type=int, help="only the records that changed after run N"
    )
    parser.add_argument(
        "--raw", action="store_true", help="CSV for programs, with no guard against formulas"
    )


def export(opts: argparse.Namespace) -> None:
    name, files = _format_and_files(opts)
    write = FORMATS[name]
    if opts.raw:
        if name != "csv":
            raise BadArgumentError(f"--raw changes only CSV, and {name} always keeps text exact")
        write = partial(write_csv_table, raw=True)
    since = None
    if opts.since_run is not None:
        if name == "graphml":
            raise BadArgumentError("GraphML holds the whole graph; leave out --since-run")
        since = partial(_known_run, opts.since_run)
    bots: frozenset[str] = frozenset()
    if opts.bots:
        if name != "sqlite" and {"pull_metrics", "reviews"}.isdisjoint(files):
            raise BadArgumentError(
                "--bots changes only pull_metrics and reviews; add --table pull_metrics"
            )
        bots = read_bots(opts.bots)
    root = store_root(opts)
    if root.suffix.removeprefix(".") in FORMATS and not root.is_dir():
        raise BadArgumentError(f"--output is the crawl's folder; to write {root}, use -o")
    for target in filter(None, files.values()):
        check_replaceable(target, root)
    folders = find_crawls(root, opts.repos or None, "--output")
    # No file is replaced until all are written.
    with open_study(folders, bots, since) as study, ExitStack() as written:
        for table, path in files.items():
            file = written.enter_context(destination(path))
            write(study, table, file)
            file.flush()
        is_one_table = name != "sqlite" and len(files) == len(folders) == 1
        for crawl in study.crawls:
            # Whoever exports one table of a finished crawl knows what they left out of it.
            if is_one_table and crawl.outcome == "finished":
                continue
            if crawl.fault:
                print(f"Note: {crawl.fault}", file=sys.stderr)


def _format_and_files(opts: argparse.Namespace) -> tuple[str, Files]:
    tables = []
    for option in opts.table or ():
        for text in option.split(","):
            tables.append(choice("--table", text, STUDY_TABLES))
    if opts.file == "":
        raise BadArgumentError("-o is empty; name a file or a folder")
    if opts.file in (None, "-"):
        return _one_file(None, opts.format, tables)
    path = Path(opts.file).expanduser()
    if path.is_dir() or opts.file.endswith(("/", os.sep)):
        return _files_in_folder(path, opts.format or "csv", tables)
    return _one_file(path, opts.format, tables)


def _known_run(run: int, store: Store) -> int:
    last = last_run_number(store)
    if not 0 <= run <= last:
        raise BadArgumentError(f"--since-run: {store.repo} has no run {run}; its last is {last}")
    return run


def _one_file(path: Path | None, option: str | None, tables: list[str]) -> tuple[str, Files]:
    name = choose_format(path, option, FORMATS)
    if name == "sqlite" and tables:
        raise BadArgumentError("SQLite holds every table; leave out --table")
    if len(set(tables)) > 1:
        raise BadArgumentError("one file holds one table; for several, write -o FOLDER/")
    table = next(iter(tables), "relations" if name == "graphml" else "pulls")
    if name == "graphml" and table != "relations":
        raise BadArgumentError(f"GraphML holds the relations, not {table}; leave out --table")
    if path is None and sys.stdout.isatty() and name in ("parquet", "sqlite"):
        raise BadArgumentError(f"{name} is not text; add -o FILE.{name}")
    return name, {table: path}


def _files_in_folder(folder: Path, option: str, tables: list[str]) -> tuple[str, Files]:
    """A format such as `csv.gz` compresses each file."""
    option = option.strip().lower()
    name = choice("--format", option.removesuffix(".gz"), FORMATS)
    if name in ("sqlite", "graphml"):
        raise BadArgumentError(f"--format {name} writes one file; try -o {folder}/study.{name}")
    return name, {table: folder / f"{table}.{option}" for table in tables or STUDY_TABLES}
