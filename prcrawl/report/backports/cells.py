"""One original's cells, from what was asked for and what came."""

from collections import defaultdict
from collections.abc import Iterable

from prcrawl.report.backports.branches import Branches
from prcrawl.report.backports.model import ANY, Cell, Status
from prcrawl.report.backports.ports import Port
from prcrawl.report.backports.wishes import Wish
from prcrawl.report.words import short

# Of several backports to one branch, the first in this order gives the status.
_OUTCOMES: dict[Status, str] = {
    "merged": "is merged",
    "open": "is open",
    "unknown": "is a backport whose state is not known",
    "reverted": "was merged, then reverted",
    "abandoned": "was closed unmerged",
}
_RANK = list(_OUTCOMES)


class Cells:
    """`doubt` says what could hide a backport of this original, if anything could."""

    def __init__(
        self,
        repo: str,
        branches: Branches,
        ports: Iterable[Port],
        wishes: Iterable[Wish],
        doubt: str | None,
    ) -> None:
        self.repo = repo
        self.branches = branches
        self.doubt = doubt
        self.ports: dict[str, list[Port]] = defaultdict(list)
        for port in ports:
            self.ports[port.branch or ANY].append(port)
        self.asks: dict[str, Wish] = {}
        # The last word of a bot on each branch: `failed` or `created`.
        self.results: dict[str, Wish] = {}
        for wish in wishes:
            self._note(wish)
        # A failure that names no branch belongs to the branches that were asked for.
        if ANY in self.asks and self.asks[ANY].kind == "failed" and len(self.asks) > 1:
            del self.asks[ANY]

    def _note(self, wish: Wish) -> None:
        column = self.branches.column(wish.branch)
        if wish.kind == "withdrawn":
            self.asks.pop(column, None)
            self.results.pop(column, None)
            if column != ANY and all(ask.kind == "failed" for ask in self.asks.values()):
                self.asks.pop(ANY, None)
        elif wish.kind == "asked":
            self.asks[column] = wish
        elif wish.kind == "failed":
            # A bot tries only what it was asked to, even by a rule that no page shows.
            self.asks.setdefault(column, wish)
            self.results[column] = wish
        elif wish.backport is None or not self._has(wish.backport):
            self.results[column] = wish

    def _has(self, backport: str) -> bool:
        return any(port.id.lower() == backport.lower() for port in self._all_ports())

    def _all_ports(self) -> list[Port]:
        return [port for ports in self.ports.values() for port in ports]

    def by_column(self) -> dict[str, Cell]:
        columns = {*self.asks, *self.ports, *self.results.keys() - {ANY}}
        return {column: self._cell(column) for column in columns}

    def _cell(self, column: str) -> Cell:
        ask = self.asks.get(column)
        ports = self._all_ports() if column == ANY and ask else self.ports.get(column)
        cell = self._of_ports(ports) if ports else self._of_nothing(column, ask)
        cell.asked = ask is not None
        return cell

    def _of_ports(self, ports: list[Port]) -> Cell:
        ports = sorted(ports, key=lambda port: (_RANK.index(port.status), len(port.id), port.id))
        best = ports[0]
        outcome = _OUTCOMES[best.status] if best.branch else "is a backport to a branch not known"
        return Cell(
            status=best.status,
            backports=list(dict.fromkeys(port.id for port in ports)),
            why=f"{short(best.id, self.repo)} {outcome}",
            evidence=best.url,
        )

    def _of_nothing(self, column: str, ask: Wish | None) -> Cell:
        result = self.results.get(column) or self.results.get(ANY)
        if column == ANY:
            result = result or next(iter(self.results.values()), None)
        if result and result.kind == "created":
            why = f"{result.words} tells of a backport that the store does not hold"
            backports = [result.backport] if result.backport else []
            return Cell(status="unknown", backports=backports, why=why, evidence=result.url)
        asked = f"asked by {ask.words}" if ask else "asked for"
        url = ask.url if ask else None
        if unplaced := self.ports.get(ANY):
            names = ", ".join(short(port.id, self.repo) for port in unplaced)
            why = f"{asked}; the branch of the backport {names} is not known"
            return Cell(status="unknown", why=why, evidence=url)
        meanings = self.branches.candidates(column)
        if len(meanings) > 1 and any(each in self.ports for each in meanings):
            why = f"{asked}, which could mean {' or '.join(meanings)}"
            return Cell(status="unknown", why=why, evidence=url)
        if result:
            return Cell(status="failed", why=f"reported by {result.words}", evidence=result.url)
        if self.doubt:
            return Cell(status="unknown", why=f"{asked}; {self.doubt}", evidence=url)
        return Cell(status="missing", why=f"{asked}, and nothing came", evidence=url)
