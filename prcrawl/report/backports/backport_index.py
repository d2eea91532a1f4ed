"""Finds each original's backports and reverts in the edges, and follows them between branches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from prcrawl.items import Commit, Confidence, Pull, Relation
from prcrawl.relations.facts import is_in_repo, landed_at
from prcrawl.relations.stated import relands_of
from prcrawl.report.backports.model import Status
from prcrawl.store.commit_graph import load_refs
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.nodes import short_id
from prcrawl.store.pages import load_record
from prcrawl.urls import same_repo

_STATUS_OF_STATE: dict[str | None, Status] = {
    "merged": "merged",
    "open": "open",
    "closed": "abandoned",
    "reverted": "reverted",
    None: "unknown",
}
# Best first. When a branch has several backports, the best one decides the status.
OUTCOMES: dict[Status, str] = {
    "merged": "is merged",
    "open": "is open",
    "partial": "brought only a part of the change",
    "unknown": "is a backport whose state is not known",
    "reverted": "was merged, then reverted",
    "missing": "was merged, but the clone does not find it on the branch",
    "abandoned": "was closed unmerged",
}
RANK = list(OUTCOMES)
WEAK_MATCH = "resembles the change, but the match is too weak to count"
# These rules show that two pages are linked, and not that one is a backport of the other.
_LINK_RULES = ("cross-reference", "commit-reference")


@dataclass(slots=True, frozen=True)
class Backport:
    """A pull request or commit that carries an original to one branch."""

    id: str
    branch: str | None
    status: Status
    url: str | None
    confidence: Confidence = "high"
    # What became of it, where the status's usual words in OUTCOMES do not fit.
    outcome: str | None = None
    # The pull request that merged its staging branch into `branch`, if it came that way.
    carrier: str | None = None
    # True if the clone shows that its commits are the ones that brought the change.
    is_confirmed: bool = False

    @property
    def is_present(self) -> bool:
        """Whether the branch holds some or all of the change through it."""
        return self.status in ("merged", "partial")


@dataclass(slots=True, frozen=True)
class Revert:
    """A merged revert on one branch."""

    id: str
    branch: str | None
    is_whole: bool
    # False once the revert was itself reverted, or its target was landed again.
    is_in_effect: bool
    url: str | None


@dataclass(slots=True, frozen=True)
class _BranchMerge:
    """A pull request that merges one of the repository's branches into another."""

    id: str
    base: str
    # None while it is open.
    merged_at: str | None


class BackportIndex:
    """The repository's backports and reverts. Every key is an id in lower case."""

    def __init__(self, store: Store, edges: Edges) -> None:
        self.store = store
        self.repo = store.repo
        refs = load_refs(store)
        self.was_clone_current = not (refs and refs.staleness)
        # Each original's id as it is spelt.
        self.originals: dict[str, str] = {}
        # Each backport's originals.
        self.originals_of: dict[str, list[str]] = defaultdict(list)
        # The pull requests that landed as a commit, whatever state the site shows.
        self.landed: set[str] = set()
        # Each original's backports, without the backports of those.
        self._direct: dict[str, list[Backport]] = defaultdict(list)
        # The pairs of original and backport in which the backport takes only a part.
        self._parts: set[tuple[str, str]] = set()
        self._reverts: dict[str, list[Revert]] = defaultdict(list)
        self._relands: dict[str, list[str]] = defaultdict(list)
        self._merges_of_branch: dict[str, list[_BranchMerge]] = defaultdict(list)
        for edge in edges.of_kind("backport_of", "reverts", "merged_as"):
            # A backport or revert in a fork changes no branch of this repository.
            if is_in_repo(edge.source, self.repo):
                self._add(edge)

    def _add(self, edge: Relation) -> None:
        target = edge.target.lower()
        url = edge.evidence[0].url if edge.evidence else None
        if edge.relation == "merged_as":
            self.landed.add(edge.source.lower())
        elif edge.relation == "backport_of":
            self.originals_of[edge.source.lower()].append(target)
            if edge.extent == "part":
                self._parts.add((target, edge.source))
            for branch in self._branches(edge):
                self.originals[target] = edge.target
                self._direct[target].append(_backport(edge, branch, url))
        elif edge.state in ("merged", "reverted"):
            self._reverts[target] += (
                Revert(edge.source, branch, edge.extent != "part", edge.state == "merged", url)
                for branch in self._branches(edge)
            )

    def _branches(self, edge: Relation) -> list[str | None]:
        """Return the branches that the edge's source is on. A commit may be on several."""
        if "@" in edge.source:
            commit = load_record(self.store, edge.source)
            if isinstance(commit, Commit) and commit.branches is not None:
                return [*commit.branches]
            if edge.state == "closed":
                return []
        return [edge.branch]

    def add_pull(self, pull: Pull) -> None:
        """Note what no edge says: that the pull request merges a branch, or relands a change."""
        is_own_head = pull.head_repo is None or same_repo(pull.head_repo, self.repo)
        is_live = pull.merged_at or pull.state == "open"
        if is_own_head and is_live and pull.base_ref and pull.head_ref not in (None, pull.base_ref):
            merge = _BranchMerge(pull.id, pull.base_ref, pull.merged_at)
            self._merges_of_branch[pull.head_ref or ""].append(merge)
        if self._reverts and pull.state == "merged":
            for reland in relands_of(pull):
                self._relands[reland.target.lower()].append(pull.id)

    @property
    def branches(self) -> set[str]:
        backports = (backport for each in self._direct.values() for backport in each)
        return {backport.branch for backport in backports if backport.branch}

    def backports_of(self, original: str) -> list[Backport]:
        """Return the original's backports and those of its relands, each as it stands now."""
        copies = [each for change in self._with_relands(original) for each in self._copies(change)]
        copies += [carried for copy in copies for carried in self._carried(copy)]
        reverts = [each for each in self._reverts.get(original.lower(), ()) if each.is_whole]
        revert_copies = [each for revert in reverts for each in self._copies(revert.id)]
        return [self._after_reverts(copy, revert_copies) for copy in copies]

    def reverts_on(self, item: str, branches: Iterable[str | None]) -> list[Revert]:
        """Return the item's reverts, of all or part of it, that are in effect on these branches."""
        wanted = set(filter(None, branches))
        reverts = self._reverts.get(item.lower(), ())
        return [each for each in reverts if each.is_in_effect and each.branch in wanted]

    def _with_relands(self, original: str) -> list[str]:
        """Return the original, and each change that landed it again after a revert."""
        changes = [original.lower()]
        for change in changes:
            reverts = [each for each in self._reverts.get(change, ()) if each.is_whole]
            restorers = (
                restorer.id
                for revert in reverts
                for restorer in self.reverts_on(revert.id, [revert.branch])
                if restorer.is_whole
            )
            again = {each.lower() for each in (*restorers, *self._relands.get(change, ()))}
            changes += sorted(again - set(changes)) if reverts else ()
        return changes

    def _copies(self, original: str) -> Iterator[Backport]:
        """Yield the original's backports, and the backports of those in turn."""
        # A whole copy of a part is still a part, and a copy of an inferred one is inferred too.
        waiting = [(original.lower(), False, False)]
        seen = set(waiting)
        while waiting:
            item, is_part, is_inferred = waiting.pop()
            for copy in self._direct.get(item, ()):
                if copy.id.lower() == original.lower():
                    continue
                status = "partial" if is_part and copy.status == "merged" else copy.status
                confidence = "medium" if is_inferred else copy.confidence
                yield replace(copy, status=status, confidence=confidence)
                is_next_part = is_part or (item, copy.id) in self._parts
                if (step := (copy.id.lower(), is_next_part, confidence == "medium")) not in seen:
                    seen.add(step)
                    waiting.append(step)

    def _carried(self, copy: Backport) -> Iterator[Backport]:
        """Yield the copy again for each branch into which its own branch was merged afterwards."""
        if not (copy.is_present and copy.branch in self._merges_of_branch):
            return
        arrivals = [(copy.branch, self._landed_at(copy.id))]
        seen = {copy.id}
        for branch, since in arrivals:
            for merge in self._merges_of_branch.get(branch or "", ()):
                is_later = merge.merged_at is None or (since and merge.merged_at >= since)
                if merge.id in seen or not is_later:
                    continue
                seen.add(merge.id)
                carried = replace(copy, branch=merge.base, carrier=merge.id)
                name = short_id(merge.id, self.repo)
                if merge.merged_at is None:
                    yield replace(carried, status="open", outcome=f"waits in {branch} for {name}")
                elif reverts := self.reverts_on(merge.id, [merge.base]):
                    is_whole = any(revert.is_whole for revert in reverts)
                    yield replace(carried, status="reverted" if is_whole else "partial")
                elif self.reverts_on(copy.id, [merge.base]):
                    yield replace(carried, status="reverted")
                else:
                    yield carried
                    arrivals.append((merge.base, merge.merged_at))

    def _after_reverts(self, copy: Backport, revert_copies: list[Backport]) -> Backport:
        """Lower the copy's status if its branch got the original's revert, or lost a part of it."""
        if not copy.is_present:
            return copy
        later = {
            each.status
            for each in revert_copies
            if each.is_present and each.branch == copy.branch and not self._precedes(each, copy)
        }
        if "merged" in later:
            return replace(copy, status="reverted")
        is_only_copy = len(self.originals_of.get(copy.id.lower(), ())) == 1
        reverts = self.reverts_on(copy.id, [copy.branch]) if is_only_copy else []
        if later or any(not revert.is_whole for revert in reverts):
            return replace(copy, status="partial", outcome="was merged, then reverted in part")
        return copy

    def _precedes(self, one: Backport, other: Backport) -> bool:
        first, second = self._landed_at(one.id), self._landed_at(other.id)
        # Times have whole seconds, so pull requests of the same second go by their numbers.
        is_pulls = "#" in one.id and "#" in other.id
        is_lower = is_pulls and (len(one.id), one.id) < (len(other.id), other.id)
        return bool(first and second and (first < second or (first == second and is_lower)))

    def _landed_at(self, item: str) -> str | None:
        return landed_at(load_record(self.store, item))


def _backport(edge: Relation, branch: str | None, url: str | None) -> Backport:
    status = _STATUS_OF_STATE[edge.state] if branch else "unknown"
    backport = Backport(edge.source, branch, status, url, edge.confidence)
    rules = {each.rule for each in edge.evidence}.difference(_LINK_RULES)
    is_only_from_git = bool(rules) and all(rule.startswith("git-") for rule in rules)
    if not branch:
        return replace(backport, outcome="is a backport to an unknown branch")
    if status == "merged" and edge.confidence == "medium" and is_only_from_git:
        return replace(backport, status="unknown", outcome=WEAK_MATCH)
    is_part = status == "merged" and edge.extent == "part"
    return replace(backport, status="partial") if is_part else backport
