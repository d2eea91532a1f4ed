"""Show which originals reached which release branch, and what is still owed."""

import argparse
import sys
from pathlib import Path

from prcrawl.cli.base import StoreCommand, choice, destination, plain_errors
from prcrawl.errors import BadArgumentError
from prcrawl.report.backports import ANY, Matrix, backport_matrix
from prcrawl.report.backports.formats import FORMATS
from prcrawl.report.backports.gate import check, doubt_lines, tally
from prcrawl.report.backports.narrow import find_branch, on_branches, outstanding
from prcrawl.report.backports.wishes import check_labels
from prcrawl.report.words import visible
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges

_FORMAT_OF_ENDING = {".csv": "csv", ".json": "json", ".md": "markdown"}


class Backports(StoreCommand):
    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--branch", action="append", default=[], help="only this branch (repeatable)")
        add(
            "--label",
            action="append",
            default=[],
            help="this label asks for --branch, or without it for any branch (repeatable)",
        )
        add("--missing", action="store_true", help="only what was asked for and is not merged")
        add("--check", action="store_true", help="exit 1 unless all that was asked for is merged")
        add("--format", help=f"{', '.join(FORMATS)} (by FILE's ending, else table)")
        add("-o", "--file", type=Path, help="where to write (standard output)")

    def execute(self, args: list[str], opts: argparse.Namespace) -> int:
        ending = opts.file.suffix.lower() if opts.file else ""
        name = choice("--format", opts.format or _FORMAT_OF_ENDING.get(ending, "table"), FORMATS)
        label_branches = _label_branches(opts.label, opts.branch)
        with Store(self.folder(args, opts)) as store:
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
        lines = verdict.lines if opts.check else [tally(matrix), *doubt_lines(matrix)]
        for line in [*lines, *(_left_out(whole) if branches else ())]:
            print(visible(line), file=sys.stderr)
        return int(opts.check and not verdict.has_passed)


def _label_branches(labels: list[str], branches: list[str]) -> dict[str, str]:
    if not all(map(str.strip, [*labels, *branches])):
        raise BadArgumentError("--label and --branch need a name, and one is empty")
    if len(branches) < 2 or not labels:
        return dict.fromkeys(labels, branches[0] if branches else ANY)
    if len(labels) != len(branches) or len({each.casefold() for each in labels}) < len(labels):
        raise BadArgumentError(
            "give one --branch for all labels, or a different --label for each --branch, in order"
        )
    return dict(zip(labels, branches, strict=True))


def _left_out(whole: Matrix) -> list[str]:
    count = sum(ANY in row.cells and row.cells[ANY].is_outstanding for row in whole.rows)
    if not count:
        return []
    return [
        f"Not counted: {count:,} asked for with no branch named, and not merged anywhere.",
        "--label L --branch B says that the label L asks for B.",
    ]
