"""The options that say what the release gate judges, and the matrix that they give."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from prcrawl.errors import BadArgumentError
from prcrawl.report.backports import ANY, Matrix, backport_matrix
from prcrawl.report.backports.backport_requests import check_labels, check_milestones
from prcrawl.report.backports.filters import find_branch, on_branches
from prcrawl.report.backports.waivers import apply_waivers, read_waivers
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges


def add_gate_options(parser: argparse.ArgumentParser) -> None:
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
    add("--waivers", type=Path, metavar="FILE", help="a file of lines like `#205 1.x the reason`")


class GateOptions:
    """The options of one command line, checked against the store."""

    def __init__(self, store: Store, opts: argparse.Namespace) -> None:
        self._store, self._opts = store, opts
        self._labels = _paired("--label", opts.label, opts.branch)
        self._milestones = _paired("--milestone", opts.milestone, opts.branch)
        self._waivers = read_waivers(opts.waivers, store.repo) if opts.waivers else []
        check_labels(store, self._labels)
        check_milestones(store, self._milestones)

    def matrices(self, edges: Edges, names: Sequence[str] = ()) -> tuple[Matrix, Matrix]:
        """Return the whole matrix, and its part for the named branches or else for `--branch`."""
        names = names or self._opts.branch
        whole = backport_matrix(
            self._store,
            edges,
            self._labels,
            milestone_branches=self._milestones,
            ignored_labels=self._opts.ignore_label,
            for_branches=names,
        )
        mapped = {*self._labels.values(), *self._milestones.values()}
        branches = [find_branch(whole, each, may_be_new=each in mapped) for each in names]
        apply_waivers(whole, self._waivers, branches)
        return whole, on_branches(whole, branches) if branches else whole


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
