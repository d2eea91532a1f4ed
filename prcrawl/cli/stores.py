"""The commands that look after stores: `runs`, `merge` and `relink`."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from prcrawl.arguments.repo_names import parse_repo_or_owner
from prcrawl.cli.base import add_store_option, store_folder, store_root
from prcrawl.errors import PrcrawlError
from prcrawl.report.summary import (
    RepoState,
    failure_lines,
    outcome_counts,
    repo_states,
    stored_lines,
)
from prcrawl.store.database import Store
from prcrawl.store.runs import RunReport, past_runs, update_counts
from prcrawl.times import duration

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
    name = "*/*" if opts.repo is None else parse_repo_or_owner(opts.repo).name
    if name.endswith("/*"):
        return _print_states(store_root(opts), name, as_json=opts.json)
    with Store(store_folder(opts, opts.repo)) as store:
        runs = past_runs(store)
    if opts.json:
        _print_json(map(_run_object, runs))
    else:
        _print_table(_RUN_HEADINGS, map(_run_cells, runs))
    return 0


def _print_states(root: Path, pattern: str, *, as_json: bool) -> int:
    """Print each repository's last run, and return 0 only if all of them finished."""
    states = repo_states(root, pattern)
    if not states:
        which = "" if pattern == "*/*" else f" of {pattern}"
        raise PrcrawlError(f"{root} holds no crawl{which}; name the folder with --output")
    if as_json:
        _print_json(map(_state_object, states))
    else:
        _print_table(_STATE_HEADINGS, map(_state_cells, states))
        print(f"In all: {outcome_counts([state.outcome for state in states])}.")
    return int(any(state.outcome != "finished" for state in states))


def _print_json(objects: Iterable[dict[str, Any]]) -> None:
    print(msgspec.json.format(msgspec.json.encode(list(objects))).decode())


def _print_table(headings: Sequence[str], records: Iterable[dict[str, str]]) -> None:
    rows = [headings, *([_printable(each.get(name, "-")) for name in headings] for each in records)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def _run_object(run: RunReport) -> dict[str, Any]:
    return {name: each for name, each in msgspec.to_builtins(run).items() if name not in _NOT_KEPT}


def _state_object(state: RepoState) -> dict[str, Any]:
    unknown = dict.fromkeys(_run_object(RunReport(repo=state.repo, arguments={})))
    return (_run_object(state.report) if state.report else unknown) | {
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
    return (_run_cells(state.report) if state.report else {}) | {
        "repository": f"{state.shard}/{state.repo}" if state.shard else state.repo,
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
    from prcrawl.changes.settling import settle
    from prcrawl.store.merge import merge_repo, stores_by_repo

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
    from prcrawl.changes.settling import settle
    from prcrawl.store.history import note_changes
    from prcrawl.store.pages import derive_relations_again
    from prcrawl.store.runs import last_run_number
    from prcrawl.store.tables import write_tables

    with Store(store_folder(opts, opts.repo), write=True) as store:
        derive_relations_again(store)
        settle(store)
        note_changes(store, last_run_number(store) + 1)
        counts = write_tables(store)
        update_counts(store, counts)
        print(f"{counts['relations']:,} relations in {store.folder / 'relations.jsonl'}")
