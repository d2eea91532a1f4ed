"""Show which changes reached which release branch, and which backports are missing."""

import argparse
import sys
from pathlib import Path

from prcrawl.cli.base import StoreCommand, destination, plain_errors
from prcrawl.cli.output import choose_format
from prcrawl.errors import BadArgumentError
from prcrawl.report.backports import ANY, Matrix, backport_matrix
from prcrawl.report.backports.backport_requests import check_labels
from prcrawl.report.backports.filters import find_branch, on_branches, outstanding
from prcrawl.report.backports.formats import FORMATS
from prcrawl.report.backports.gate import check, incomplete_warning, tally
from prcrawl.report.words import visible
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges


class Backports(StoreCommand):
    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--branch", action="append", default=[], help="only this branch (repeatable)")
        add(
            "--label",
            action="append",
            default=[],
            help="a label that requests a backport to --branch, or else to any branch (repeatable)",
        )
        add("--missing", action="store_true", help="only requested backports that are not merged")
        add("--check", action="store_true", help="exit 1 unless every requested backport is merged")
        add("--format", help=f"{', '.join(FORMATS)} (by FILE's ending, else table)")
        add("-o", "--file", type=Path, help="where to write (standard output)")

    def execute(self, args: list[str], opts: argparse.Namespace) -> int:
        name = choose_format(opts.file, opts.format, FORMATS, default="table")
        label_branches = _label_branches(opts.label, opts.branch)
        with Store(self.folder(args, opts)) as store:
            store.verify()
            check_labels(store, label_branches)
            whole = backport_matrix(store, Edges(store), label_branches)
        branches = [
            find_branch(whole, each, may_be_new=each in label_branches.values())
            for each in opts.branch
        ]
        matrix = on_branches(whole, branches) if branches else whole
        # `| head` closes the pipe early, which must not turn a failed check into a pass.
        with plain_errors(), destination(opts.file) as file:
            FORMATS[name](outstanding(matrix) if opts.missing else matrix, file)
        verdict = check(matrix)
        lines = verdict.lines if opts.check else [tally(matrix), *incomplete_warning(matrix)]
        for line in [*lines, *(_uncounted_warning(whole) if branches else ())]:
            print(visible(line), file=sys.stderr)
        return int(opts.check and not verdict.has_passed)


def _label_branches(labels: list[str], branches: list[str]) -> dict[str, str]:
    """Pair each `--label` with the `--branch` that it requests a backport to."""
    if not all(map(str.strip, [*labels, *branches])):
        raise BadArgumentError("--label and --branch need a name, and one is empty")
    if len(branches) < 2 or not labels:
        return dict.fromkeys(labels, branches[0] if branches else ANY)
    if len(labels) != len(branches) or len({each.casefold() for each in labels}) < len(labels):
        raise BadArgumentError(
            "give one --branch for all labels, or a different --label for each --branch, in order"
        )
    return dict(zip(labels, branches, strict=True))


def _uncounted_warning(whole: Matrix) -> list[str]:
    """Warn about unmet requests that name no branch, since `--branch` leaves them out."""
    count = sum(ANY in row.cells and row.cells[ANY].is_outstanding for row in whole.rows)
    if not count:
        return []
    return [
        f"Not counted: {count:,} requested without naming a branch, and not merged on any branch.",
        "To count them, use --label L --branch B, which makes the label L a request for B.",
    ]
