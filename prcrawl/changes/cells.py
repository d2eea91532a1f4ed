"""Decides the status of each of a change's cells, from its requests and its holdings."""

import shlex
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from prcrawl.branch_names import ANY, BranchNames
from prcrawl.changes.catalogue import Change
from prcrawl.changes.holding import Changes, Holding
from prcrawl.changes.matrix import Cell, Status
from prcrawl.changes.requests import BackportRequest, Standing
from prcrawl.changes.steps import Step
from prcrawl.urls import commit_id

# Best first. When a branch has several backports, the best one decides the status.
_RANK: list[Status] = ["merged", "open", "partial", "unknown", "reverted", "missing", "abandoned"]


class _Outcome(NamedTuple):
    """What became of one backport."""

    step: Step
    status: Status
    words: str


class Cells:
    """Builds the cells of one original.

    `doubt` names unread pages that could hide a backport. It turns `missing` into `unknown`.
    A request that names no branch is met on any branch for which `is_release` is true.
    """

    def __init__(
        self,
        changes: Changes,
        change: Change,
        branches: BranchNames,
        requests: Iterable[BackportRequest],
        doubt: str | None,
        is_release: Callable[[str], bool],
    ) -> None:
        self._changes, self._change, self._branches = changes, change, branches
        self._doubt, self._is_release = doubt, is_release
        self._copies = []
        # The branches that a backport was made for.
        self._targets: set[str] = set()
        for step in changes.steps(change).all:
            if not (step.removes or step.is_own or step.is_kin):
                self._copies.append(step)
                self._targets.update(changes.made_for(step))
        self._standing = Standing(requests, branches, {step.id.lower() for step in self._copies})

    def by_column(self, homes: Collection[str], *, with_inheritors: bool) -> dict[str, Cell]:
        """`with_inheritors` adds the branches that have a copy from another branch."""
        standing = self._standing
        if with_inheritors:
            for name in self._changes.branches_with(self._change):
                carriers = self._changes.holding(self._change, name).carried_by
                if not all(step.is_own for step in carriers):
                    self._targets.add(name)
        self._targets.difference_update(homes)
        cells = {}
        for column in {*standing.requested, *self._targets, *standing.reports.keys() - {ANY}}:
            if cell := self._cell(column):
                cells[column] = cell
        # A backport that is still open shows that the work goes on, although its label is gone.
        for column in standing.withdrawn - standing.requested.keys():
            cell = self._cell_of_backports(column)
            if cell and cell.status == "open":
                cell.asked = True
                cell.why += ", although the request was withdrawn"
                cells[column] = cell
        if standing.unplaced:
            cells[ANY] = unplaced_cell(standing)
        return cells

    def _cell_of_backports(self, column: str) -> Cell | None:
        names = [column]
        if column == ANY and ANY in (*self._standing.requested, *self._standing.withdrawn):
            names += sorted(filter(self._is_release, self._targets))
        holdings = (self._changes.holding(self._change, name) for name in names)
        return cell_of_holding(self._changes, *holdings)

    def _cell(self, column: str) -> Cell | None:
        request = self._standing.requested.get(column)
        cell = self._cell_of_backports(column)
        if cell is None:
            if column not in self._standing.requested | self._standing.reports:
                return None
            cell = self._cell_without_backports(column, request)
        if request is None:
            return cell
        cell.asked = True
        if (request.kind, column, cell.status) == ("failed", ANY, "merged"):
            cell.status, cell.evidence = "unknown", request.url
            cell.why += f", but {request.stated_by} reports a failure that may be on another branch"
        return cell

    def _cell_without_backports(self, column: str, request: BackportRequest | None) -> Cell:
        reports = self._standing.reports
        report = reports.get(column, reports.get(ANY))
        if column == ANY:
            report = reports.get(ANY, next(iter(reports.values()), None))
        if report and report.kind == "created":
            why = f"{report.stated_by} reports a backport that is not in the crawl"
            backports = [report.backport] if report.backport else []
            return Cell(status="unknown", backports=backports, why=why, evidence=report.url)
        cell = Cell(status="unknown", why="requested")
        if request:
            cell.why, cell.evidence = f"requested by {request.stated_by}", request.url
        meanings = self._branches.candidates(column)
        if ANY in self._targets:
            names = self._changes.names(step.id for step in self._copies if None in step.branches)
            cell.why += f"; the branch of the backport {names} is not known"
        elif len(meanings) > 1 and self._targets.intersection(meanings):
            cell.why += f", which could mean {' or '.join(meanings)}"
        elif report:
            return Cell(status="failed", why=f"reported by {report.stated_by}", evidence=report.url)
        elif self._doubt:
            cell.why += f"; {self._doubt}"
        else:
            cell.status = "missing"
            cell.why += ", but no backport was found"
            if column == ANY and self._targets:
                cell.why += f" on a release branch, only on {', '.join(sorted(self._targets))}"
        return cell


def cell_of_holding(changes: Changes, *holdings: Holding) -> Cell | None:
    """Build a cell whose status is that of the best backport, if there is any."""
    outcomes = [outcome for holding in holdings for outcome in _outcomes(changes, holding)]
    if not outcomes:
        return None
    outcomes.sort(key=lambda outcome: (_RANK.index(outcome.status), outcome.step.confidence))
    ids = [_id_of(changes, outcome.step) for outcome in outcomes]
    step, status, words = outcomes[0]
    why = f"{changes.name(ids[0])} {words}"
    if step.via and step.lead and status != "open":
        why += f" (through {changes.name(step.via.id)})"
    if step.confidence == "medium" and not step.is_weak:
        why += "; that it is a backport is inferred, and no page says so"
    return Cell(
        status=status,
        backports=list(dict.fromkeys(ids)),
        why=why,
        evidence=evidence_url(changes, step),
        confidence=step.confidence,
    )


def _id_of(changes: Changes, step: Step) -> str:
    """A change that needed no copy is named by what took it along, or else by its commit."""
    if not step.is_own:
        return step.id
    if step.via:
        return step.via.id
    if step.head:
        return commit_id(changes.repo, step.commits[-1].sha)
    return step.id


def evidence_url(changes: Changes, step: Step) -> str | None:
    if step.pair:
        return step.pair.edge.evidence[0].url
    if step.lead:
        return changes.url(step.carrier)
    return None


def _outcomes(changes: Changes, holding: Holding) -> Iterator[_Outcome]:
    # What is left of the most parts comes first, and of those the latest.
    for step in sorted(holding.carried_by, key=lambda step: len(holding.left[step]))[::-1]:
        yield _Outcome(step, *_of_landed(holding, step))
    for step in holding.proposed:
        words = "is open"
        if step.via:
            words = f"waits in its branch for {changes.name(step.via.id)}"
        yield _Outcome(step, "open", words)
    for step in holding.other_copies:
        if step.lead or step.head:
            yield _Outcome(step, *_of_other(step))


def _of_landed(holding: Holding, step: Step) -> tuple[Status, str]:
    if not (holding.is_present and holding.left[step]):
        return "reverted", "was merged, then reverted"
    if holding.extent == "whole":
        if step.is_own and not step.via:
            return "merged", "is in the branch's own history"
        return "merged", "is merged"
    if holding.reverted_by:
        return "partial", "was merged, then reverted in part"
    return "partial", "brought only a part of the change"


def _of_other(step: Step) -> tuple[Status, str]:
    """Say why a copy that is not open counts for nothing."""
    if step.state == "closed":
        return "abandoned", "was closed unmerged"
    if step.state == "lost":
        return "missing", "was merged, but the clone does not find it on the branch"
    if None in step.branches:
        return "unknown", "is a backport to an unknown branch"
    if step.state is None:
        return "unknown", "is a backport whose state is not known"
    if step.is_weak:
        return "unknown", "resembles the change, but the match is too weak to count"
    if step.parts:
        return "missing", "was discarded by the merge that brought it"
    if step.carrier.patch:
        return "unknown", "is called a backport, but has none of the change's content"
    return "missing", "was merged, but changes nothing"


def unplaced_cell(standing: Standing) -> Cell:
    """Build the cell of the requests that no rule can read, which may be for any branch."""
    remedy = f"if nothing is owed, waive it for “{ANY}” with --waivers"
    for place, text in standing.unplaced:
        if place == "label":
            name = shlex.quote(text)
            remedy = f"map it with --label {name} --branch B, or give --ignore-label {name}"
            break
    stated = " and ".join(map(str, standing.unplaced))
    why = f"{stated} may request a backport, and no rule can tell to which branch; {remedy}"
    first, *_ = standing.unplaced.values()
    return Cell(status="unknown", asked=True, why=why, evidence=first.url, unplaced=True)
