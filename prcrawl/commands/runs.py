"""List a repository's past runs, or with no name the state of every repository."""

import argparse
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from prcrawl.arguments.repo_names import parse_repo_or_owner
from prcrawl.cli.base import StoreCommand
from prcrawl.errors import PrcrawlError
from prcrawl.report.states import RepoState, repo_states
from prcrawl.report.summary import outcome_counts
from prcrawl.store.database import Store
from prcrawl.store.runs import RunReport, past_runs
from prcrawl.times import duration

_FIGURES = ("requests", "pulls", "failures")
_RUN_HEADINGS = ("run", "started", "took", "outcome", *_FIGURES, "job", "message")
_STATE_HEADINGS = ("repository", "started", "took", "outcome", *_FIGURES, "message")
# The store keeps no history of these fields, and showing them as empty would mislead.
_NOT_KEPT = ("changes", "unreachable")


class Runs(StoreCommand):
    def syntax(self) -> str:
        return "[OWNER/NAME | OWNER/*] [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--json", action="store_true", help="print an array of runs like run.json"
        )

    def execute(self, args: list[str], opts: argparse.Namespace) -> int:
        names = [parse_repo_or_owner(arg).name for arg in args] or ["*/*"]
        if len(names) == 1 and names[0].endswith("/*"):
            return _print_states(Path(opts.output).expanduser(), names[0], as_json=opts.json)
        with Store(self.folder(args, opts)) as store:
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
