"""Checks the gate's options against the store, and builds the matrix that they select."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from prcrawl.branch_names import ANY, newest_first
from prcrawl.changes.holding import Changes
from prcrawl.changes.matrix import Matrix, Row, find_branch, only_branches, refuse_trunk
from prcrawl.changes.pull_check import PullCheck
from prcrawl.changes.requests import RequestReader, every_tag
from prcrawl.changes.rows import Rows, known_branches
from prcrawl.changes.trust import Coverage, gate_coverage, pull_coverage
from prcrawl.changes.waivers import apply_waivers, read_waivers, waive_doubts
from prcrawl.errors import BadArgumentError
from prcrawl.items import Pull
from prcrawl.relations.facts import is_in_repo
from prcrawl.store.database import Store
from prcrawl.store.doubts import Doubt
from prcrawl.store.edges import Edges
from prcrawl.store.nodes import kind_from_absence
from prcrawl.store.pages import own_pulls
from prcrawl.store.remedies import describe, next_crawl
from prcrawl.urls import number_id, parse_id


class Gate:
    """The release gate, with the values of `--branch`, `--label`, `--milestone` and so on."""

    def __init__(
        self,
        changes: Changes,
        *,
        branches: Sequence[str] = (),
        labels: Sequence[str] = (),
        milestones: Sequence[str] = (),
        ignored_labels: Sequence[str] = (),
        waivers: Path | None = None,
        pull: int | None = None,
    ) -> None:
        self.changes, store = changes, changes.store
        self._branches, self._known = branches, known_branches(changes)
        self._labels = _paired("label", labels, branches)
        self._milestones = _paired("milestone", milestones, branches)
        self._waivers = read_waivers(waivers, store.repo) if waivers else []
        self._pull = pull
        # The few pages that the check of one pull request reads need not have every label.
        if pull is None:
            check_names(store, "label", labels)
            check_names(store, "milestone", milestones)
        self._reader = RequestReader(
            store,
            self._labels,
            milestone_branches=self._milestones,
            ignored_labels=ignored_labels,
            branches=self._known.names,
        )
        tags = {"labels": labels, "milestones": milestones, "ignored_labels": ignored_labels}
        self._remade = partial(Gate, changes, waivers=waivers, pull=pull, **tags)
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

    def matrices(self, names: Sequence[str] = ()) -> tuple[Matrix, Matrix]:
        """Return the whole matrix, and its part for the named branches or else for `--branch`."""
        if self._pull is not None:
            matrix = self._matrix_of_pull(self._pull)
            return matrix, matrix
        names = names or self._branches
        whole = self._matrix(list(map(self._known.column, names)))
        mapped = {*self._labels.values(), *self._milestones.values()}
        try:
            branches = [find_branch(whole, name, may_be_new=name in mapped) for name in names]
        except BadArgumentError as error:
            if not whole.doubts:
                raise
            crawl = next_crawl(self.changes.store, branch=",".join(names))
            raise BadArgumentError(f"{error}. If the crawl missed it, run `{crawl}`") from None
        if (trunk := self.changes.trunk) in branches and names is self._branches:
            refuse_trunk(whole, trunk)
        apply_waivers(whole, self._waivers, branches)
        return whole, only_branches(whole, branches) if branches else whole

    def for_branch(self, name: str) -> "Gate":
        """Return the gate that these options give with `--branch NAME`, if they have none yet."""
        return self if self._branches else self._remade(branches=[name])

    def coverage(self, names: Sequence[str] = ()) -> Coverage:
        """Return what is in doubt after the waivers, for these branches or else for `--branch`."""
        judged = list(map(self._known.column, names or self._branches))
        coverage = gate_coverage(self.changes.store, judged)
        waive_doubts(coverage, self._waivers, judged, self._known)
        return coverage

    def row(self, pull: Pull) -> Row:
        """Judge one pull request, without reading the others."""
        rows = Rows(self.changes, self._reader, list(map(self._known.column, self._branches)))
        doubt = self.changes.trust.doubts.hiding_copies(pull.number)
        return rows.of(self.changes.change(pull.id), self._reader.read(pull), doubt)

    def _matrix(self, judged: list[str]) -> Matrix:
        """Build the matrix. If only some branches are judged, crawls of just those are enough."""
        changes = self.changes
        coverage = self.coverage(judged)
        requests = {
            pull.id: found
            for pull in own_pulls(changes.store)
            if (found := self._reader.read(pull))
        }
        named = {self._known.column(each.branch) for some in requests.values() for each in some}
        builder, rows = Rows(changes, self._reader, judged, named), []
        for id_ in dict.fromkeys([*requests, *self._copied()]):
            change = changes.change(id_)
            number = change.ref.number if changes.is_own(change.ref) else 0
            doubt = coverage.doubts.hiding_copies(number) if number and change.pull else None
            row = builder.of(change, requests.get(id_, []), doubt)
            # A crawl of one branch judges only the requests of pull requests that it had to read.
            if number and not coverage.is_due(number):
                row.cells = {name: cell for name, cell in row.cells.items() if cell.backports}
            if row.cells or row.waived:
                rows.append(row)
        columns = {column for row in rows for column in row.cells}
        rested_on = columns.intersection(judged or columns)
        doubts = coverage.relevant({*rested_on, changes.trunk or ""} if rested_on else ())
        return self._filled(rows, coverage, doubts, builder)

    def _matrix_of_pull(self, number: int) -> Matrix:
        check = PullCheck(self.changes, number_id(self.changes.repo, number))
        changes, pull = check.changes, check.change.pull
        requests = self._reader.read(pull) if pull else []
        builder = Rows(changes, self._reader, ())
        rows = check.rows(builder, requests, self._known)
        numbers = [original.ref.number for original in check.originals]
        doubts = check.doubts(has_requests=bool(requests))
        coverage = pull_coverage(changes.store, doubts, [number, *numbers])
        waive_doubts(coverage, self._waivers, [check.base], self._known)
        matrix = self._filled(rows, coverage, coverage.doubts.all, builder)
        apply_waivers(matrix, self._waivers)
        # The other lines of the file are about other pull requests.
        return replace(matrix, pull=number, unused_waivers=[])

    def _filled(
        self, rows: list[Row], coverage: Coverage, doubts: list[Doubt], builder: Rows
    ) -> Matrix:
        repo = self.changes.repo
        return Matrix(
            repo=repo,
            branches=newest_first(column for row in rows for column in row.cells),
            rows=sorted(rows, key=lambda row: _sort_key(row, repo)),
            doubts=describe(doubts),
            advice=coverage.advice(doubts),
            waived_doubts=coverage.waived,
            known_branches=sorted({*self._known.names, *builder.named_by_bots}),
            oldest_read=coverage.oldest_read,
            refresh_command=coverage.refresh_command,
        )

    def _copied(self) -> list[str]:
        """Return the changes that have a backport in this repository, and not only in a fork."""
        changes, store = self.changes, self.changes.store
        edges = Edges(store).of_kind("backport_of")
        ids = {edge.target for edge in edges if is_in_repo(edge.source, changes.repo)}
        return [changes.change(id_).id for id_ in sorted(ids) if not kind_from_absence(store, id_)]


def _sort_key(row: Row, repo: str) -> tuple[bool, int, str]:
    """Put the repository's own originals first, and the newest first among them."""
    ref = parse_id(row.id)
    return not is_in_repo(row.id, repo), -(ref.number if ref else 0), row.id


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
