"""List a repository's past runs, newest first."""

import argparse
from datetime import datetime

import msgspec

from prcrawl.cli.base import StoreCommand
from prcrawl.store.database import Store
from prcrawl.store.runs import RunReport, past_runs
from prcrawl.times import duration

_HEADINGS = ("run", "started", "took", "outcome", "requests", "pulls", "failures", "job", "message")
# The store keeps no history of these fields, and showing them as empty would mislead.
_NOT_KEPT = ("changes", "unreachable")


class Runs(StoreCommand):
    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--json", action="store_true", help="print an array of runs like run.json"
        )

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        with Store(self.folder(args, opts)) as store:
            runs = past_runs(store)
        if opts.json:
            kept = [
                {name: value for name, value in run.items() if name not in _NOT_KEPT}
                for run in msgspec.to_builtins(runs)
            ]
            print(msgspec.json.format(msgspec.json.encode(kept)).decode())
            return
        rows = [_HEADINGS, *map(_cells, runs)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print("  ".join(map(str.ljust, row, widths)).rstrip())


def _cells(run: RunReport) -> tuple[str, ...]:
    took = requests = failures = "-"
    if run.finished_at:
        span = datetime.fromisoformat(run.finished_at) - datetime.fromisoformat(run.started_at)
        took = duration(span.total_seconds())
        requests, failures = f"{run.requests:,}", f"{len(run.failures):,}"
    pulls = f"{run.counts['pulls']:,}" if "pulls" in run.counts else "-"
    job, message = (
        "".join(filter(str.isprintable, text)) for text in (run.job or "-", run.message or "")
    )
    return str(run.run), run.started_at, took, run.outcome, requests, pulls, failures, job, message
