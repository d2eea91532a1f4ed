"""Corrects what pages say of an original's backports with what the clone finds on each branch."""

from collections.abc import Collection
from dataclasses import replace

from prcrawl.items import Landing, Pull
from prcrawl.report.backports.backport_index import WEAK_MATCH, Backport, BackportIndex
from prcrawl.store.commit_graph import load_refs
from prcrawl.store.pages import load_record, load_rows
from prcrawl.urls import commit_id


class Landings:
    """The `landings` rows of one original, by branch. Without git there are none."""

    def __init__(self, index: BackportIndex, original: str) -> None:
        self.index = index
        self.store = index.store
        self.original = original
        self.by_branch = self._of(original)

    def _of(self, item: str) -> dict[str, Landing]:
        return {each.branch: each for each in load_rows(self.store, item, "landings")}

    def corrected(self, backports: list[Backport], branches: Collection[str]) -> list[Backport]:
        """Return all the backports, after checking those to `branches` against the clone."""
        result = [each for each in backports if each.branch not in branches]
        for branch in sorted(branches):
            here = [self._checked(each, branch) for each in backports if each.branch == branch]
            if not here and branch not in self.by_branch:
                here = self._inherited(backports, branch)
            landing = self.by_branch.get(branch)
            result += self._with_landing(here, landing) if landing else here
        return result

    def _checked(self, backport: Backport, branch: str) -> Backport:
        """Check a merged backport against its own landings, as the branch may have been reset."""
        pull = load_record(self.store, backport.carrier or backport.id)
        if not (backport.is_present and isinstance(pull, Pull)):
            return backport
        if landing := self._of(pull.id).get(branch):
            return replace(backport, status="reverted") if landing.reverted else backport
        return replace(backport, status="missing") if self.is_lost(pull.id, branch) else backport

    def _inherited(self, backports: list[Backport], branch: str) -> list[Backport]:
        """Return the backports to other branches that this branch holds, as it was cut later."""
        return [
            replace(each, branch=branch)
            for each in backports
            if each.is_present and (landing := self._of(each.id).get(branch)) and _is_whole(landing)
        ]

    def _with_landing(self, here: list[Backport], landing: Landing) -> list[Backport]:
        """Combine the backports that pages state for a branch with the original's landing there."""
        sha = landing.commits[-1]
        found = Backport(commit_id(self.index.repo, sha), landing.branch, "merged", None)
        if landing.how == "ancestor":
            found = replace(found, outcome="is in the branch's own history")
        if landing.confidence == "medium":
            if landing.reverted:
                return here or [replace(found, status="reverted", confidence="medium")]
            weak = replace(found, status="unknown", confidence="medium", outcome=WEAK_MATCH)
            return here or [weak]
        if not _is_whole(landing):
            return [self._lowered(each, landing) for each in here or [found]]
        if any(each.status == "merged" for each in here):
            return [
                replace(each, confidence="high", is_confirmed=self._brought(each, landing))
                for each in here
            ]
        # Git finds only some reverts, so one that a page states counts unless it left the branch.
        items = [self.original, *(each.id for each in here)]
        reverts = [
            revert
            for item in items
            for revert in self.index.reverts_on(item, [landing.branch])
            if not self.is_lost(revert.id, landing.branch)
        ]
        if reverts:
            is_whole = any(revert.is_whole for revert in reverts)
            undone = replace(found, status="reverted" if is_whole else "partial", outcome=None)
            return here or [undone]
        # A trailer names the whole commit even if its author says that only a part was taken.
        parts = [each for each in here if each.status == "partial"]
        is_exact = landing.how in ("patch-id", "ancestor")
        return here if len(parts) == 1 and not is_exact else [found, *here]

    def _brought(self, backport: Backport, landing: Landing) -> bool:
        """Whether the landing is made of this backport's commits."""
        own = self._of(backport.id).get(landing.branch)
        return own is not None and not set(own.commits).isdisjoint(landing.commits)

    def _lowered(self, backport: Backport, landing: Landing) -> Backport:
        """Give a backport the status of a landing that is reverted, or is only a part."""
        if not backport.is_present or self._is_second_attempt(backport, landing):
            return backport
        if landing.reverted:
            return replace(backport, status="reverted", outcome=None)
        outcome = "was merged, then reverted in part" if landing.reverted_by else None
        return replace(backport, status="partial", outcome=outcome)

    def _is_second_attempt(self, backport: Backport, landing: Landing) -> bool:
        """Whether the backport is a later one than the landing describes."""
        pull = load_record(self.store, backport.id)
        if not isinstance(pull, Pull):
            return False
        if own := self._of(pull.id).get(landing.branch):
            return landing.reverted and set(own.commits).isdisjoint(landing.commits)
        is_unchecked = pull.landings_complete is None and load_refs(self.store) is not None
        return is_unchecked and {pull.merge_commit, *pull.commits}.isdisjoint(landing.commits)

    def is_lost(self, item: str, branch: str | None) -> bool:
        """Whether a current clone does not find a merged pull request on its branch."""
        pull = load_record(self.store, item)
        if not isinstance(pull, Pull) or pull.landings_complete is None or branch in self._of(item):
            return False
        # Its landings are incomplete both when the clone is behind and when its commits are gone.
        return pull.landings_complete or self.index.was_clone_current


def _is_whole(landing: Landing) -> bool:
    return landing.extent == "whole" and landing.confidence == "high" and not landing.reverted
