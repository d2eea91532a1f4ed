"""Fills in an original's row, and applies what became of the original itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from prcrawl.branch_names import BranchNames, newest_first
from prcrawl.items import Pull
from prcrawl.relations.landed import OWN_LANDINGS
from prcrawl.report.backports.backport_index import Backport, BackportIndex, Revert
from prcrawl.report.backports.backport_requests import BackportRequest
from prcrawl.report.backports.cells import CellBuilder, cell_of_backports
from prcrawl.report.backports.landings import Landings
from prcrawl.report.backports.model import ANY, Cell, Row
from prcrawl.store.nodes import short_id
from prcrawl.urls import commit_id

_UNMERGED_NOTES = {
    "open": "needs no backport yet: the original is still open",
    "closed": "needs no backport: the original was closed unmerged",
}


@dataclass(slots=True)
class Original:
    """A row of the matrix, with what is needed to fill in its cells."""

    row: Row
    # The branch that it was made for.
    base: str | None
    requests: list[BackportRequest]
    # The unread pages that could hide a backport of it.
    doubt: str | None = None


class RowBuilder:
    """Decides every cell of an original, and cancels the requests that no longer apply."""

    def __init__(
        self,
        index: BackportIndex,
        branches: BranchNames,
        is_release: Callable[[str], bool],
        trunk: str | None,
    ) -> None:
        self.index = index
        self.repo = index.repo
        self.branches = branches
        self.is_release = is_release
        self.trunk = trunk

    def fill(self, original: Original, requests: list[BackportRequest]) -> None:
        row = original.row
        landings = Landings(self.index, row.id)
        # Its homes are the branches that it was merged into, which need no backport. The clone
        # knows a renamed branch's present name, which the pull request's page may not.
        homes: set[str | None] = {original.base}
        homes |= {branch for branch, it in landings.by_branch.items() if it.how == "merged"}
        homes.discard(None)
        # A change to a feature branch, or to the trunk under an old name, is reverted on the trunk.
        revertible_on = homes if self._is_release(original.base) else homes | {self.trunk}
        revert = (
            None
            if row.state in _UNMERGED_NOTES
            else self._whole_revert(row.id, revertible_on, landings)
        )
        if revert:
            homes.add(revert.branch)

        backports = [each for each in self.index.backports_of(row.id) if each.branch not in homes]
        branches: set[str | None] = {self.branches.column(each.branch) for each in requests}
        branches.update(each.branch for each in backports if self._is_release(each.branch))
        if revert:
            branches |= {b for b, it in landings.by_branch.items() if it.how not in OWN_LANDINGS}
        backports = landings.corrected(backports, set(filter(None, branches - homes - {ANY})))
        requests = [each for each in requests if self.branches.column(each.branch) not in homes]
        row.cells = CellBuilder(
            self.repo, self.branches, backports, requests, original.doubt, self.is_release
        ).by_column()

        if row.state in _UNMERGED_NOTES:
            row.note = _UNMERGED_NOTES[row.state]
            _cancel(row, list(row.cells))
        elif revert:
            self._apply_revert(row, revert, backports)
        row.cells = {column: row.cells[column] for column in newest_first(row.cells)}

    def _is_release(self, branch: str | None) -> bool:
        return branch is not None and self.is_release(branch)

    def _whole_revert(self, item: str, homes: set[str | None], landings: Landings) -> Revert | None:
        """Return a revert of all of the original that is in effect on its own branch."""
        reverts = [each for each in self.index.reverts_on(item, homes) if each.is_whole]
        for landing in (each for each in landings.by_branch.values() if each.branch in homes):
            if landing.reverted and landing.reverted_by:
                commit = commit_id(self.repo, landing.reverted_by[-1])
                return next(iter(reverts), Revert(commit, landing.branch, True, True, None))
            if landing.reverted_by:
                return None
        return next((each for each in reverts if not landings.is_lost(each.id, each.branch)), None)

    def _apply_revert(self, row: Row, revert: Revert, backports: list[Backport]) -> None:
        """Cancel the requests that were not met, and make each branch with a copy owe a revert."""
        reverted = f"{short_id(revert.id, self.repo)} reverted the original on {revert.branch}"
        # If the reverted change is itself a backport, the copies made from it are owed no revert.
        may_owe = row.id.lower() not in self.index.originals_of
        cancelled = []
        for column, cell in row.cells.items():
            present = [each for each in backports if each.branch == column and each.is_present]
            if may_owe and present and (cell.asked or self.is_release(column)):
                row.cells[column] = self._owed_cell(present, revert, reverted)
                if row.cells[column].status == "reverted":
                    cancelled.append(column)
            elif may_owe and self._may_hold_it(column, cell, backports):
                cell.asked = True
                cell.why += f"; if the branch has the change, it is owed the revert, as {reverted}"
            else:
                cancelled.append(column)
        row.state = "reverted"
        if cancelled:
            is_all = len(cancelled) == len(row.cells)
            row.note = f"needs no {'' if is_all else 'further '}backport: {reverted}"
        _cancel(row, cancelled)

    def _may_hold_it(self, column: str, cell: Cell, backports: list[Backport]) -> bool:
        """Whether a backport whose state is unknown may have reached a release branch."""
        if cell.status != "unknown" or cell.unplaced or not cell.backports:
            return False
        if column == ANY:
            return any(each.branch is None for each in backports)
        return cell.asked or self.is_release(column)

    def _owed_cell(self, present: list[Backport], revert: Revert, reverted: str) -> Cell:
        """Return the cell of a branch that got the change: `owed`, until it has the revert too."""
        cell, branch = cell_of_backports(present, self.repo), present[0].branch
        copies = [each for each in self.index.backports_of(revert.id) if each.branch == branch]
        copies = Landings(self.index, revert.id).corrected(copies, [branch or ANY])
        if any(each.status == "merged" for each in copies):
            cell.status = "reverted"
            cell.why = f"{reverted}, and the branch has that revert"
            return cell
        holder = short_id(cell.backports[0], self.repo)
        lack = "no backport of the revert was found"
        if copies:
            lack = f"the revert's backport {cell_of_backports(copies, self.repo).why}"
        cell.status, cell.asked, cell.evidence = "owed", True, revert.url or cell.evidence
        cell.why = f"{reverted}, and {holder} is still on the branch; {lack}"
        return cell


def _cancel(row: Row, columns: list[str]) -> None:
    """Drop the requests for these columns. A backport that exists is still shown."""
    for column in newest_first(columns):
        cell = row.cells[column]
        if not cell.backports:
            del row.cells[column]
            row.waived += [column] if cell.asked else []
        cell.asked = False


def row_of(pull: Pull, index: BackportIndex) -> Row:
    """Return a pull request's row, with no cells yet."""
    has_landed = pull.landed_as is not None or pull.id.lower() in index.landed
    state = "merged" if has_landed else pull.state
    return Row(id=pull.id, url=pull.url, title=pull.title, state=state)


def own_requests(
    original: Original, originals: Mapping[str, Original], index: BackportIndex
) -> list[BackportRequest]:
    """Leave out the labels, milestone and description that a backport copied from its original."""
    sources = index.originals_of.get(original.row.id.lower(), ())
    copied = {
        request.stated_by
        for source in sources
        if source in originals
        for request in originals[source].requests
    }

    def is_copied(request: BackportRequest) -> bool:
        is_tag = request.stated_by.startswith(("the label", "the milestone"))
        is_copyable = is_tag or request.url == original.row.url
        return is_copyable and (request.stated_by in copied or request.branch is None)

    return [request for request in original.requests if not (sources and is_copied(request))]
