"""Show which changes reached which release branch, and which backports are missing."""

import argparse
import sys
from pathlib import Path

from prcrawl.cli.base import StoreCommand, destination, plain_errors
from prcrawl.cli.output import choose_format
from prcrawl.errors import BadArgumentError
from prcrawl.report.backports import ANY, backport_matrix
from prcrawl.report.backports.backport_requests import check_labels, check_milestones
from prcrawl.report.backports.filters import (
    find_branch,
    on_branches,
    outstanding,
    uncounted_warning,
)
from prcrawl.report.backports.formats import FORMATS
from prcrawl.report.backports.gate import check, check_age, incomplete_warning, parse_max_age, tally
from prcrawl.report.backports.waivers import apply_waivers, read_waivers
from prcrawl.report.releases import candidates
from prcrawl.report.words import visible
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges

_ONLY_FOR_MATRIX = ("check", "missing", "waivers", "max_age", "milestone", "ignore_label")
_ONLY_FOR_CANDIDATES = ("title", "skip_title", "skip_label")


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
        add("--milestone", action="append", default=[], help="as --label, for a milestone")
        add(
            "--ignore-label",
            action="append",
            default=[],
            metavar="LABEL",
            help="a label that requests nothing (repeatable)",
        )
        add(
            "--waivers",
            type=Path,
            metavar="FILE",
            help="a file of lines like `#205 1.x the reason`",
        )
        add("--max-age", metavar="AGE", help="exit 1 if a relevant read is older, such as 2h")
        add("--missing", action="store_true", help="only requested backports that are not merged")
        add("--check", action="store_true", help="exit 1 unless every requested backport is merged")
        add("--format", help=f"{', '.join(FORMATS)} (by FILE's ending, else table)")
        add("-o", "--file", type=Path, help="where to write (standard output)")
        add("--candidates", action="store_true", help="list what the trunk has and --branch lacks")
        candidates.add_options(parser)

    def execute(self, args: list[str], opts: argparse.Namespace) -> int:
        _refuse_unused_options(opts)
        if opts.candidates:
            with Store(self.folder(args, opts)) as store:
                store.verify()
                return candidates.run(store, opts)
        name = choose_format(opts.file, opts.format, FORMATS, default="table")
        max_age = None if opts.max_age is None else parse_max_age(opts.max_age)
        labels = _paired("--label", opts.label, opts.branch)
        milestones = _paired("--milestone", opts.milestone, opts.branch)
        with Store(self.folder(args, opts)) as store:
            store.verify()
            waivers = read_waivers(opts.waivers, store.repo) if opts.waivers else []
            check_labels(store, labels)
            check_milestones(store, milestones)
            whole = backport_matrix(
                store,
                Edges(store),
                labels,
                milestone_branches=milestones,
                ignored_labels=opts.ignore_label,
                for_branches=opts.branch,
            )
        mapped = {*labels.values(), *milestones.values()}
        branches = [find_branch(whole, each, may_be_new=each in mapped) for each in opts.branch]
        apply_waivers(whole, waivers, branches)
        matrix = on_branches(whole, branches) if branches else whole
        # `| head` closes the pipe early, which must not turn a failed check into a pass.
        with plain_errors(), destination(opts.file) as file:
            FORMATS[name](outstanding(matrix) if opts.missing else matrix, file)
        if opts.check:
            verdict = check(matrix, max_age)
            lines = verdict.lines
        else:
            verdict = check_age(matrix, max_age)
            age = [] if max_age is None else verdict.lines
            lines = [tally(matrix), *incomplete_warning(matrix), *age]
        uncounted = uncounted_warning(whole, matrix) if branches else []
        for line in [*lines, *uncounted, *matrix.unused_waivers]:
            print(visible(line), file=sys.stderr)
        return int(not verdict.has_passed)


def _refuse_unused_options(opts: argparse.Namespace) -> None:
    """Refuse an option that would do nothing, or `--candidates --check` would seem to pass."""
    for name in _ONLY_FOR_MATRIX if opts.candidates else _ONLY_FOR_CANDIDATES:
        if getattr(opts, name):
            how = "cannot be used with" if opts.candidates else "needs"
            raise BadArgumentError(f"--{name.replace('_', '-')} {how} --candidates")


def _paired(option: str, names: list[str], branches: list[str]) -> dict[str, str]:
    """Pair each `--label` or `--milestone` with the `--branch` that it requests a backport to."""
    if not all(map(str.strip, [*names, *branches])):
        raise BadArgumentError(f"{option} and --branch need a name, and one is empty")
    if len(branches) < 2 or not names:
        return dict.fromkeys(names, branches[0] if branches else ANY)
    if len(names) != len(branches) or len({each.casefold() for each in names}) < len(names):
        raise BadArgumentError(
            f"give one --branch for all {option[2:]}s, "
            f"or a different {option} for each --branch, in order"
        )
    return dict(zip(names, branches, strict=True))
