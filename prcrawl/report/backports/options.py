"""Checks the gate's options against the store, and builds the matrix that they select."""

import shlex
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from pathlib import Path

from prcrawl.errors import BadArgumentError
from prcrawl.report.backports.backport_requests import every_tag
from prcrawl.report.backports.filters import find_branch, only_branches
from prcrawl.report.backports.matrix import backport_matrix
from prcrawl.report.backports.model import ANY, Matrix
from prcrawl.report.backports.waivers import apply_waivers, read_waivers
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges


class GateOptions:
    """The values of `--branch`, `--label`, `--milestone`, `--ignore-label` and `--waivers`."""

    def __init__(
        self,
        store: Store,
        *,
        branches: Sequence[str] = (),
        labels: Sequence[str] = (),
        milestones: Sequence[str] = (),
        ignored_labels: Sequence[str] = (),
        waivers: Path | None = None,
    ) -> None:
        self._store, self._branches, self._ignored_labels = store, branches, ignored_labels
        self._labels = _paired("label", labels, branches)
        self._milestones = _paired("milestone", milestones, branches)
        self._waivers = read_waivers(waivers, store.repo) if waivers else []
        check_names(store, "label", labels)
        check_names(store, "milestone", milestones)
        given = {
            "--branch": branches,
            "--label": labels,
            "--milestone": milestones,
            "--ignore-label": ignored_labels,
            # A report is passed on to others, so it does not show this machine's folders.
            "--waivers": [waivers.name] if waivers else [],
        }
        self.as_typed = " ".join(
            f"{option} {shlex.quote(each)}" for option in given for each in given[option]
        )

    def matrices(self, edges: Edges, names: Sequence[str] = ()) -> tuple[Matrix, Matrix]:
        """Return the whole matrix, and its part for the named branches or else for `--branch`."""
        names = names or self._branches
        whole = backport_matrix(
            self._store,
            edges,
            self._labels,
            milestone_branches=self._milestones,
            ignored_labels=self._ignored_labels,
            for_branches=names,
            waivers=self._waivers,
        )
        mapped = {*self._labels.values(), *self._milestones.values()}
        branches = [find_branch(whole, each, may_be_new=each in mapped) for each in names]
        apply_waivers(whole, self._waivers, branches)
        return whole, only_branches(whole, branches) if branches else whole


def _paired(kind: str, names: Sequence[str], branches: Sequence[str]) -> dict[str, str]:
    """Pair each `--label` or `--milestone` with the `--branch` that it requests a backport to."""
    if not all(map(str.strip, [*names, *branches])):
        raise BadArgumentError(f"--{kind} and --branch need a name, and one is empty")
    if len(branches) < 2 or not names:
        return dict.fromkeys(names, branches[0] if branches else ANY)
    if len(names) != len(branches) or len({each.casefold() for each in names}) < len(names):
        raise BadArgumentError(
            f"give one --branch for all {kind}s, "
            f"or a different --{kind} for each --branch, in order"
        )
    return dict(zip(names, branches, strict=True))


def check_names(store: Store, kind: str, names: Collection[str]) -> None:
    """Refuse a label or milestone that no pull request ever had, as a typo would pass the gate."""
    unseen = {name.casefold(): name for name in names}
    known: dict[str, str] = {}
    tags = every_tag(store)
    while unseen and (tag := next(tags, None)):
        if tag[0] == kind:
            known[tag[1].casefold()] = tag[1]
            unseen.pop(tag[1].casefold(), None)
    for folded, name in unseen.items():
        close = get_close_matches(folded, known, n=1, cutoff=0.5)
        guess = f"; did you mean {known[close[0]]!r}?" if close else ""
        raise BadArgumentError(f"--{kind} {name!r} is on no pull request in the store{guess}")
