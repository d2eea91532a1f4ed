"""Finds the backports that exist, and the reverts in effect, for each original."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from prcrawl.items import Commit, Relation
from prcrawl.report.backports.model import Status
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.pages import load_record
from prcrawl.urls import parse_id, same_repo

_STATUS_OF_STATE: dict[str | None, Status] = {
    "merged": "merged",
    "open": "open",
    "closed": "abandoned",
    "reverted": "reverted",
    None: "unknown",
}


@dataclass(slots=True, frozen=True)
class Backport:
    """A pull request or commit that carries an original to one branch."""

    id: str
    branch: str | None
    status: Status
    url: str | None


class BackportIndex:
    """The repository's backports and reverts. Every key is an id in lower case."""

    def __init__(self, store: Store, edges: Edges) -> None:
        self.store = store
        self.originals: dict[str, str] = {}
        self.originals_of: dict[str, list[str]] = defaultdict(list)
        self._direct: dict[str, list[Backport]] = defaultdict(list)
        self._reverts: dict[str, list[tuple[str, str | None]]] = defaultdict(list)
        for edge in edges.of_kind("backport_of", "reverts"):
            # A backport or revert in a fork changes no branch of this repository.
            if (ref := parse_id(edge.source)) and same_repo(ref.repo, store.repo):
                self._add(edge)

    def _add(self, edge: Relation) -> None:
        target = edge.target.lower()
        if edge.relation == "reverts":
            if edge.state == "merged" and not edge.inherited:
                self._reverts[target] += ((edge.source, each) for each in self._branches(edge))
            return
        self.originals_of[edge.source.lower()].append(target)
        url = edge.evidence[0].url if edge.evidence else None
        for branch in self._branches(edge):
            status = _STATUS_OF_STATE[edge.state] if branch else "unknown"
            self.originals[target] = edge.target
            self._direct[target].append(Backport(edge.source, branch, status, url))

    def _branches(self, edge: Relation) -> list[str | None]:
        """Return the branches that the edge's source is on. A commit may be on several."""
        if "@" in edge.source:
            commit = load_record(self.store, edge.source)
            if isinstance(commit, Commit) and commit.branches is not None:
                return [*commit.branches]
            if edge.state == "closed":
                return []
        return [edge.branch]

    @property
    def branches(self) -> set[str]:
        return {
            backport.branch
            for backports in self._direct.values()
            for backport in backports
            if backport.branch
        }

    def of(self, original: str) -> Iterator[Backport]:
        """Yield the original's backports, and the backports of those in turn."""
        waiting = [original.lower()]
        seen = set(waiting)
        while waiting:
            for backport in self._direct.get(waiting.pop(), ()):
                if backport.id.lower() != original.lower():
                    yield backport
                if backport.id.lower() not in seen:
                    seen.add(backport.id.lower())
                    waiting.append(backport.id.lower())

    def revert_on(self, original: str, branch: str | None) -> str | None:
        """Return the id of a revert of the original that is in effect on the branch, if any."""
        reverts = self._reverts.get(original.lower(), ())
        return next((source for source, where in reverts if branch and where == branch), None)
