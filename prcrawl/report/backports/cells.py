"""Decides the status of each of an original's cells, from its requests and its backports."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable

from prcrawl.branch_names import BranchNames
from prcrawl.report.backports.backport_index import OUTCOMES, RANK, Backport
from prcrawl.report.backports.backport_requests import BackportRequest
from prcrawl.report.backports.model import ANY, Cell
from prcrawl.store.nodes import short_id


class CellBuilder:
    """Builds the cells of one original.

    `doubt` names unread pages that could hide a backport. It turns `missing` into `unknown`.
    A request that names no branch is met on any branch for which `is_release` is true.
    """

    def __init__(
        self,
        repo: str,
        branches: BranchNames,
        backports: Iterable[Backport],
        requests: Iterable[BackportRequest],
        doubt: str | None,
        is_release: Callable[[str], bool],
    ) -> None:
        self.repo = repo
        self.branches = branches
        self.doubt = doubt
        self.is_release = is_release
        self.backports: dict[str, list[Backport]] = defaultdict(list)
        for backport in backports:
            self.backports[backport.branch or ANY].append(backport)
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
        elif request.kind == "failed":
            # A bot's attempt proves that there was a request, even if no page shows one.
            self.requested.setdefault(column, request)
            self.results[column] = request
        elif request.backport is None or not self._is_known(request.backport):
            self.results[column] = request

    def _is_known(self, item: str) -> bool:
        return any(backport.id.lower() == item.lower() for backport in self._all_backports())

    def _all_backports(self) -> list[Backport]:
        return [backport for backports in self.backports.values() for backport in backports]

    def by_column(self) -> dict[str, Cell]:
        columns = {*self.requested, *self.backports, *self.results.keys() - {ANY}}
        cells = {column: self._cell(column) for column in columns}
        # A backport that is still open shows that the work goes on, although its label is gone.
        for column in self.withdrawn - self.requested.keys():
            if (backports := self._backports_for(column)) and (
                cell := cell_of_backports(backports, self.repo)
            ).status == "open":
                cell.asked = True
                cell.why += ", although the request was withdrawn"
                cells[column] = cell
        if self.unplaced:
            cells[ANY] = _unplaced_cell(list(self.unplaced.values()))
        return cells

    def _backports_for(self, column: str) -> list[Backport]:
        if column != ANY:
            return self.backports.get(column, [])
        backports = self._all_backports()
        return [each for each in backports if each.branch is None or self.is_release(each.branch)]

    def _cell(self, column: str) -> Cell:
        request = self.requested.get(column)
        backports = self._backports_for(column) if request else self.backports.get(column)
        if backports:
            cell = cell_of_backports(backports, self.repo)
        else:
            cell = self._cell_without_backports(column, request)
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
        if without_branch := self.backports.get(ANY):
            names = ", ".join(short_id(backport.id, self.repo) for backport in without_branch)
            why = f"{requested}; the branch of the backport {names} is not known"
            return Cell(status="unknown", why=why, evidence=url)
        meanings = self.branches.candidates(column)
        if len(meanings) > 1 and any(each in self.backports for each in meanings):
            why = f"{requested}, which could mean {' or '.join(meanings)}"
            return Cell(status="unknown", why=why, evidence=url)
        if result:
            return Cell(status="failed", why=f"reported by {result.stated_by}", evidence=result.url)
        if self.doubt:
            return Cell(status="unknown", why=f"{requested}; {self.doubt}", evidence=url)
        why = f"{requested}, but no backport was found"
        if column == ANY and self.backports:
            why += f" on a release branch, only on {', '.join(sorted(self.backports))}"
        return Cell(status="missing", why=why, evidence=url)


def cell_of_backports(backports: Iterable[Backport], repo: str) -> Cell:
    """Build a cell whose status is that of the best backport."""
    ranked = sorted(
        backports,
        key=lambda each: (
            RANK.index(each.status),
            each.confidence,
            not each.is_confirmed,
            len(each.id),
            each.id,
        ),
    )
    best = ranked[0]
    why = f"{short_id(best.id, repo)} {best.outcome or OUTCOMES[best.status]}"
    if best.carrier and not best.outcome:
        why += f" (through {short_id(best.carrier, repo)})"
    if best.confidence == "medium" and not best.outcome:
        why += "; that it is a backport is inferred, and no page says so"
    return Cell(
        status=best.status,
        backports=list(dict.fromkeys(backport.id for backport in ranked)),
        why=why,
        evidence=best.url,
        confidence=best.confidence,
    )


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
