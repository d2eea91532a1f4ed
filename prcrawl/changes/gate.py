"""Checks the gate's options against the store, and builds the matrix that they select."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import product
from pathlib import Path

from prcrawl.branch_names import ANY, BranchNames, newest_first
from prcrawl.changes.holding import Changes
from prcrawl.changes.matrix import Matrix, Row, columns_of, only_branches
from prcrawl.changes.pull_check import PullCheck
from prcrawl.changes.requests import RequestReader, Standing, Statement, every_tag
from prcrawl.changes.rows import Rows, known_branches
from prcrawl.changes.trust import Coverage, gate_coverage
from prcrawl.changes.waivers import apply_waivers, read_waivers, waive_doubts
from prcrawl.errors import BadArgumentError
from prcrawl.items import Pull
from prcrawl.relations.facts import is_in_repo
from prcrawl.store.database import Store
from prcrawl.store.doubts import Doubt
from prcrawl.store.nodes import kind_from_absence
from prcrawl.store.pages import own_pulls
from prcrawl.store.remedies import describe, next_crawl
from prcrawl.urls import number_id
from prcrawl.words import first_few, guess_or_stop


@dataclass
class Gate:
    """The release gate, with the values of `--branch`, `--label`, `--milestone` and so on."""

    changes: Changes
    _: KW_ONLY
    branches: Sequence[str] = ()
    labels: Sequence[str] = ()
    milestones: Sequence[str] = ()
    ignored_labels: Sequence[str] = ()
    waivers: Path | None = None
    pull: int | None = None

    def __post_init__(self) -> None:
        store = self.changes.store
        self._known = known_branches(self.changes)
        self._mapped = {}
        for place, names in (("label", self.labels), ("milestone", self.milestones)):
            for name, branch in _paired(place, names, self.branches):
                self._mapped[Statement(place, name)] = branch
            # The few pages that the check of one pull request reads need not have every label.
            if self.pull is None:
                check_names(store, place, names)
        self._waivers = read_waivers(self.waivers, store.repo)
        self._reader = RequestReader(store, self._known, self._mapped, self.ignored_labels)

    @property
    def as_typed(self) -> str:
        words = []
        for option, values in (
            ("--branch", self.branches),
            ("--label", self.labels),
            ("--milestone", self.milestones),
            ("--ignore-label", self.ignored_labels),
        ):
            for value in values:
                words += [option, value]
        if self.waivers:
            # A report is passed on to others, so it does not show this machine's folders.
            words += ["--waivers", self.waivers.name]
        return shlex.join(words)

    def matrix(self, names: Sequence[str] = ()) -> Matrix:
        """Return the matrix of the named branches, or else of `--branch`, or else of all."""
        if self.pull is not None:
            return self._matrix_of_pull(self.pull)
        whole = self._whole_matrix(self._judged(names))
        wanted = names or self.branches
        try:
            branches = [self._find_branch(whole, name) for name in wanted]
        except BadArgumentError as error:
            if not whole.doubts:
                raise
            crawl = next_crawl(self.changes.store, branch=",".join(wanted))
            raise BadArgumentError(f"{error} If the crawl missed it, run `{crawl}`") from None
        if self.changes.trunk in branches and not names:
            _refuse_trunk(whole, self.changes.trunk)
        apply_waivers(whole, self._waivers, self.changes, branches)
        return only_branches(whole, branches) if branches else whole

    def for_branch(self, name: str) -> "Gate":
        """Return the gate that these options give with `--branch NAME`, if they have none yet."""
        return self if self.branches else replace(self, branches=[name])

    def coverage(self, names: Sequence[str] = ()) -> Coverage:
        """Return what is in doubt after the waivers, for these branches or else for `--branch`."""
        judged = self._judged(names)
        coverage = gate_coverage(self.changes.store, judged)
        waive_doubts(coverage, self._waivers, judged, self._known)
        return coverage

    def row(self, pull: Pull) -> Row:
        """Judge one pull request, without reading the others."""
        rows = Rows(self.changes, self._reader, self.changes.trust.doubts, self._judged())
        return rows.of(self.changes.change(pull.id), self._reader.read(pull))

    def _judged(self, names: Sequence[str] = ()) -> list[str]:
        return list(map(self._known.column, names or self.branches))

    def _whole_matrix(self, judged: list[str]) -> Matrix:
        """Build the matrix. If only some branches are judged, crawls of just those are enough."""
        changes, coverage = self.changes, self.coverage(judged)
        requests = defaultdict(list)
        named = set()
        for pull in own_pulls(changes.store):
            for request in self._reader.read(pull):
                requests[pull.id].append(request)
                named.add(self._known.column(request.branch))
        builder = Rows(changes, self._reader, coverage.doubts, judged, named)
        rows = []
        for id_ in dict.fromkeys([*requests, *self._copied()]):
            change = changes.change(id_)
            row = builder.of(change, requests[id_])
            # A crawl of one branch judges only the requests of pull requests that it had to read.
            if change.is_local_pull and not coverage.is_due(change.number):
                row.cells = {name: cell for name, cell in row.cells.items() if cell.backports}
            if row.cells or row.waived:
                rows.append(row)
        rested_on = set(columns_of(rows))
        if judged:
            rested_on.intersection_update(judged)
        if rested_on:
            rested_on.add(changes.graph.trunk)
        matrix = self._filled(rows, coverage, coverage.relevant(rested_on))
        matrix.known_branches = sorted(builder.named_by_bots.union(self._known.names))
        return matrix

    def _matrix_of_pull(self, number: int) -> Matrix:
        check = PullCheck(self.changes, number_id(self.changes.repo, number))
        changes, pull = check.changes, check.change.pull
        requests = self._reader.read(pull) if pull else []
        rows = check.rows(Standing(requests, self._known))
        numbers = [original.number for original in check.originals]
        doubts = check.doubts(has_requests=bool(requests))
        coverage = Coverage(changes.store, doubts, None, [number, *numbers], change=number)
        waive_doubts(coverage, self._waivers, [check.base], self._known)
        matrix = self._filled(rows, coverage, coverage.doubts.all)
        apply_waivers(matrix, self._waivers, changes)
        # The other lines of the file are about other pull requests.
        matrix.pull, matrix.unused_waivers = number, []
        return matrix

    def _filled(self, rows: list[Row], coverage: Coverage, doubts: list[Doubt]) -> Matrix:
        return Matrix(
            repo=self.changes.repo,
            branches=columns_of(rows),
            rows=sorted(rows, key=self._own_and_newest_first),
            doubts=describe(doubts),
            advice=coverage.advice(doubts),
            waived_doubts=coverage.waived,
            known_branches=self._known.names,
            oldest_read=coverage.oldest_read,
            refresh_command=coverage.refresh_command,
        )

    def _own_and_newest_first(self, row: Row) -> tuple[bool, int, str]:
        change = self.changes.change(row.id)
        return not change.is_local, -change.number, row.id

    def _copied(self) -> Iterator[str]:
        """Yield the changes that have a backport in this repository, and not only in a fork."""
        store = self.changes.store
        edges = self.changes.edges.of_kind("backport_of")
        for id_ in sorted({edge.target for edge in edges if is_in_repo(edge.source, store.repo)}):
            if not kind_from_absence(store, id_):
                yield self.changes.change(id_).id

    def _find_branch(self, matrix: Matrix, name: str) -> str:
        """Return the branch that `--branch` means.

        An unknown name is refused, as a misspelt branch has no requests and would pass the gate.
        """
        named = {*matrix.branches, *_cancelled(matrix)} - {ANY}
        found = BranchNames(matrix.known_branches).candidates(name)
        if not found or (len(found) > 1 and name in named):
            found = BranchNames(named).candidates(name)
        if len(found) == 1:
            return found[0]
        if found:
            raise BadArgumentError(f"--branch {name!r} could mean {' or '.join(found)}.")
        if name in self._mapped.values():
            return name
        known = newest_first([*named, *matrix.known_branches])
        message = f"--branch {name!r} matches no branch in the crawl of {matrix.repo}"
        if known:
            message += f", which has {first_few(known)}"
        raise BadArgumentError(message + guess_or_stop(name, known))


def _cancelled(matrix: Matrix) -> set[str]:
    """Return the branches of the requests that have no cell."""
    return {branch for row in matrix.rows for branch in row.waived}


def _refuse_trunk(matrix: Matrix, trunk: str) -> None:
    """Refuse to gate a trunk that takes no backports, which would pass whatever is owed."""
    requested = {column for _, column, cell in matrix.cells() if cell.asked} | _cancelled(matrix)
    # A stray forward port does not make it a release branch.
    if trunk not in (requested or matrix.branches):
        raise BadArgumentError(
            f"--branch {trunk!r} is the trunk, to which no backport is requested; "
            "name a release branch, or leave out --branch to judge them all"
        )


def _paired(kind: str, names: Sequence[str], branches: Sequence[str]) -> Iterable[tuple[str, str]]:
    """Pair each `--label` or `--milestone` with the `--branch` that it requests a backport to."""
    if not all(map(str.strip, [*names, *branches])):
        raise BadArgumentError(f"--{kind} and --branch need a name, and one is empty")
    if len(branches) < 2 or not names:
        return product(names, branches or [ANY])
    if len(names) != len(branches) or len(set(map(str.casefold, names))) < len(names):
        raise BadArgumentError(
            f"give one --branch for all {kind}s, "
            f"or a different --{kind} for each --branch, in order"
        )
    return zip(names, branches, strict=True)


def check_names(store: Store, place: str, names: Collection[str]) -> None:
    """Refuse a label or milestone that no pull request ever had, as a typo would pass the gate."""
    if not names:
        return
    unseen = {name.casefold(): name for name in names}
    known = set()
    for tag in every_tag(store):
        if tag.place == place:
            known.add(tag.text)
            unseen.pop(tag.text.casefold(), None)
        if not unseen:
            return
    name = next(iter(unseen.values()))
    raise BadArgumentError(
        f"--{place} {name!r} is on no pull request in the store{guess_or_stop(name, known)}"
    )
