"""Decides the status of each of an original's cells, from its requests and its backports."""

from collections import defaultdict
from collections.abc import Iterable

from prcrawl.report.backports.backport_index import Backport
from prcrawl.report.backports.backport_requests import BackportRequest
from prcrawl.report.backports.branch_names import BranchNames
from prcrawl.report.backports.model import ANY, Cell, Status
from prcrawl.store.nodes import short_id

# Best first. When a branch has several backports, the best one decides the status.
_OUTCOMES: dict[Status, str] = {
    "merged": "is merged",
    "open": "is open",
    "unknown": "is a backport whose state is not known",
    "reverted": "was merged, then reverted",
    "abandoned": "was closed unmerged",
}
_RANK = list(_OUTCOMES)


class CellBuilder:
    """Builds the cells of one original.

    `doubt` names unread pages that could hide a backport. It turns `missing` into `unknown`.
    """

    def __init__(
        self,
        repo: str,
        branches: BranchNames,
        backports: Iterable[Backport],
        requests: Iterable[BackportRequest],
        doubt: str | None,
    ) -> None:
        self.repo = repo
        self.branches = branches
        self.doubt = doubt
        self.backports: dict[str, list[Backport]] = defaultdict(list)
        for backport in backports:
            self.backports[backport.branch or ANY].append(backport)
        self.requested: dict[str, BackportRequest] = {}
        # A bot's latest report for each branch, which is `failed` or `created`.
        self.results: dict[str, BackportRequest] = {}
        for request in requests:
            self._apply(request)
        # A failure that names no branch is about the requested branches, and is no new request.
        unnamed = self.requested.get(ANY)
        if unnamed and unnamed.kind == "failed" and len(self.requested) > 1:
            del self.requested[ANY]

    def _apply(self, request: BackportRequest) -> None:
        column = self.branches.column(request.branch)
        if request.kind == "withdrawn":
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
        return {column: self._cell(column) for column in columns}

    def _cell(self, column: str) -> Cell:
        request = self.requested.get(column)
        backports = (
            self._all_backports() if column == ANY and request else self.backports.get(column)
        )
        if backports:
            cell = self._cell_with_backports(backports)
        else:
            cell = self._cell_without_backports(column, request)
        cell.asked = request is not None
        return cell

    def _cell_with_backports(self, backports: list[Backport]) -> Cell:
        backports = sorted(
            backports, key=lambda each: (_RANK.index(each.status), len(each.id), each.id)
        )
        best = backports[0]
        outcome = _OUTCOMES[best.status] if best.branch else "is a backport to an unknown branch"
        return Cell(
            status=best.status,
            backports=list(dict.fromkeys(backport.id for backport in backports)),
            why=f"{short_id(best.id, self.repo)} {outcome}",
            evidence=best.url,
        )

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
        return Cell(status="missing", why=f"{requested}, but no backport was found", evidence=url)
