"""Decides the status of each of a change's cells, from its requests and its holdings."""

import shlex
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from prcrawl.branch_names import ANY, BranchNames
from prcrawl.changes.catalogue import Change
from prcrawl.changes.holding import Changes, Holding
from prcrawl.changes.matrix import Cell, Status
from prcrawl.changes.requests import BackportRequest
from prcrawl.changes.steps import Step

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
        self._changes, self._change = changes, change
        self.branches = branches
        self.doubt = doubt
        self.is_release = is_release
        self._copies = [
            step
            for step in changes.steps(change.id).all
            if not (step.removes or step.is_own or step.is_kin)
        ]
        # The branches that a backport was made for.
        self._targets = {name for step in self._copies for name in changes.made_for(step)}
        self.requested: dict[str, BackportRequest] = {}
        # A bot's latest report for each branch, which is `failed` or `created`.
        self.results: dict[str, BackportRequest] = {}
        self.withdrawn: set[str] = set()
        # The requests that no rule can read, by the words that state them.
        self.unplaced: dict[str, BackportRequest] = {}
        for request in requests:
            self._apply(request)
        # A failure that names no branch is about the requested branches, and is no new request.
        unnamed = self.requested.get(ANY)
        if unnamed and unnamed.kind == "failed" and len(self.requested) > 1:
            del self.requested[ANY]

    def _apply(self, request: BackportRequest) -> None:
        column = self.branches.column(request.branch)
        if request.kind == "unplaced":
            self.unplaced[request.stated_by] = request
        elif request.kind == "withdrawn":
            if self.unplaced.pop(request.stated_by, None):
                return
            self.withdrawn.add(column)
            self.requested.pop(column, None)
            self.results.pop(column, None)
            if column != ANY and all(each.kind == "failed" for each in self.requested.values()):
                self.requested.pop(ANY, None)
        elif request.kind == "requested":
            self.requested[column] = request
        else:
            # A bot's attempt proves that there was a request, even if no page shows one.
            if request.kind == "failed" or column != ANY:
                self.requested.setdefault(column, request)
            if not any(step.id.lower() == str(request.backport).lower() for step in self._copies):
                self.results[column] = request

    def by_column(self, homes: Collection[str], *, with_inheritors: bool) -> dict[str, Cell]:
        """`with_inheritors` adds the branches that have a copy from another branch."""
        for name in self._changes.branches_with(self._change) if with_inheritors else ():
            if self._changes.holding(self._change, name).copies:
                self._targets.add(name)
        self._targets.difference_update(homes)
        columns = {*self.requested, *self._targets, *self.results.keys() - {ANY}}
        cells = {column: cell for column in columns if (cell := self._cell(column))}
        # A backport that is still open shows that the work goes on, although its label is gone.
        for column in self.withdrawn - self.requested.keys():
            cell = self._cell_of_backports(column)
            if cell and cell.status == "open":
                cell.asked = True
                cell.why += ", although the request was withdrawn"
                cells[column] = cell
        if self.unplaced:
            cells[ANY] = _unplaced_cell(list(self.unplaced.values()))
        return cells

    def _cell_of_backports(self, column: str) -> Cell | None:
        names = [column]
        if column == ANY and ANY in (*self.requested, *self.withdrawn):
            names += sorted(filter(self.is_release, self._targets))
        holdings = (self._changes.holding(self._change, name) for name in names)
        return cell_of_holding(self._changes, *holdings)

    def _cell(self, column: str) -> Cell | None:
        request, cell = self.requested.get(column), self._cell_of_backports(column)
        if not (cell or request or column in self.results):
            return None
        cell = cell or self._cell_without_backports(column, request)
        if request and request.kind == "failed" and column == ANY and cell.status == "merged":
            cell.status, cell.evidence = "unknown", request.url
            cell.why += f", but {request.stated_by} reports a failure that may be on another branch"
        cell.asked = request is not None
        return cell

    def _cell_without_backports(self, column: str, request: BackportRequest | None) -> Cell:
        result = self.results.get(column) or self.results.get(ANY)
        if column == ANY:
            result = result or next(iter(self.results.values()), None)
        if result and result.kind == "created":
            why = f"{result.stated_by} reports a backport that is not in the crawl"
            backports = [result.backport] if result.backport else []
            return Cell(status="unknown", backports=backports, why=why, evidence=result.url)
        requested = f"requested by {request.stated_by}" if request else "requested"
        url = request.url if request else None
        if ANY in self._targets:
            names = self._changes.names(step.id for step in self._copies if None in step.branches)
            why = f"{requested}; the branch of the backport {names} is not known"
            return Cell(status="unknown", why=why, evidence=url)
        meanings = self.branches.candidates(column)
        if len(meanings) > 1 and any(each in self._targets for each in meanings):
            why = f"{requested}, which could mean {' or '.join(meanings)}"
            return Cell(status="unknown", why=why, evidence=url)
        if result:
            return Cell(status="failed", why=f"reported by {result.stated_by}", evidence=result.url)
        if self.doubt:
            return Cell(status="unknown", why=f"{requested}; {self.doubt}", evidence=url)
        why = f"{requested}, but no backport was found"
        if column == ANY and self._targets:
            why += f" on a release branch, only on {', '.join(sorted(self._targets))}"
        return Cell(status="missing", why=why, evidence=url)


def cell_of_holding(changes: Changes, *holdings: Holding) -> Cell | None:
    """Build a cell whose status is that of the best backport, if there is any."""
    outcomes = [outcome for holding in holdings for outcome in _outcomes(changes, holding)]
    if not outcomes:
        return None
    outcomes.sort(key=lambda each: (_RANK.index(each.status), each.step.confidence))
    ids = [_id_of(changes, each.step) for each in outcomes]
    step, status, words = outcomes[0]
    why = f"{changes.names(ids[:1])} {words}"
    if step.via and step.lead and status != "open":
        why += f" (through {changes.names([step.via.id])})"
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
    if step.is_own and step.via:
        return step.via.id
    if step.is_own and step.head:
        return f"{changes.repo}@{step.commits[-1].sha}"
    return step.id


def evidence_url(changes: Changes, step: Step) -> str | None:
    if step.pair:
        return step.pair.edge.evidence[0].url
    return changes.url(step.carrier) if step.lead else None


def _outcomes(changes: Changes, holding: Holding) -> Iterator[_Outcome]:
    # What is left of the most parts comes first, and of those the latest.
    for step in sorted(holding.carried_by, key=lambda step: len(holding.left[step]))[::-1]:
        yield _Outcome(step, *_of_landed(holding, step))
    for step in holding.proposed:
        waits = f"waits in its branch for {changes.names([step.via.id])}" if step.via else None
        yield _Outcome(step, "open", waits or "is open")
    for step in holding.other_copies:
        if step.lead or step.head:
            yield _Outcome(step, *_of_other(step))


def _of_landed(holding: Holding, step: Step) -> tuple[Status, str]:
    if not (holding.is_present and holding.left[step]):
        return "reverted", "was merged, then reverted"
    if holding.extent == "whole" and step.is_own and not step.via:
        return "merged", "is in the branch's own history"
    if holding.extent == "whole":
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


def _unplaced_cell(requests: list[BackportRequest]) -> Cell:
    stated = " and ".join(request.stated_by for request in requests)
    label = next((request.label for request in requests if request.label), None)
    if label:
        name = shlex.quote(label)
        remedy = f"map it with --label {name} --branch B, or give --ignore-label {name}"
    else:
        remedy = f"if nothing is owed, waive it for “{ANY}” with --waivers"
    why = f"{stated} may request a backport, and no rule can tell to which branch; {remedy}"
    return Cell(status="unknown", asked=True, why=why, evidence=requests[0].url, unplaced=True)
