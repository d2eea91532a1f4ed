"""Fills in a change's row of the matrix, and applies what became of the original itself."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import timedelta

from prcrawl.branch_names import ALL, ANY, BranchNames, is_release_branch, newest_first
from prcrawl.changes.catalogue import Change
from prcrawl.changes.cells import Cells, cell_of_holding, evidence_url
from prcrawl.changes.holding import Changes
from prcrawl.changes.matrix import Cell, Row
from prcrawl.changes.requests import BackportRequest, RequestReader
from prcrawl.changes.steps import Step
from prcrawl.items import Commit
from prcrawl.relations.facts import subject_of
from prcrawl.store.edges import Edges
from prcrawl.times import shifted

_UNMERGED_NOTES = {
    "open": "needs no backport yet: the original is still open",
    "closed": "needs no backport: the original was closed unmerged",
}
# A request for all branches leaves out those that took no pull request in this time before it.
_RETIRED_AFTER = timedelta(days=365)


def known_branches(changes: Changes) -> BranchNames:
    """Return the branches that exist. A page may still have the old name of one in the clone."""
    in_clone = BranchNames(changes.graph.refs.branches)
    names = {*(branch.name for branch in changes.claims.branches()), *changes.store.branch_crawls}
    return BranchNames([*in_clone.names, *map(in_clone.column, names)])


class Rows:
    """Builds rows. `judged` are the branches of `--branch`, and `named` those of any request."""

    def __init__(
        self,
        changes: Changes,
        reader: RequestReader,
        judged: Collection[str],
        named: Collection[str] = (),
    ) -> None:
        self._changes, self._reader = changes, reader
        self._judged, self._named = judged, {*judged, *named, changes.trunk}
        self._by_pages = changes.claims.branches()
        # A bot's comment gives a branch's real name, whereas a label may shorten it.
        self.named_by_bots: set[str] = set()

    def of(self, change: Change, requests: list[BackportRequest], doubt: str | None) -> Row:
        """`doubt` names unread pages that could hide a backport of the change."""
        row, branches = self.empty_row(change), self._branches_for(requests)
        requested = {branches.column(request.branch) for request in requests}

        def is_release(name: str) -> bool:
            return name in requested or name in self._named or is_release_branch(name)

        home, revert = self.whole_revert(change, is_release)
        # The branches that it was made for need no backport.
        homes = (self._homes(change) | {home}) - {ANY}
        requests = self._for_each_branch(change, self._not_copied(change, requests))
        requests = [each for each in requests if branches.column(each.branch) not in homes]
        cells = Cells(self._changes, change, branches, requests, doubt, is_release)
        row.cells = cells.by_column(homes, with_inheritors=revert is not None)
        if row.state in _UNMERGED_NOTES:
            row.note = _UNMERGED_NOTES[row.state]
            _cancel(row, list(row.cells))
        elif revert:
            owing = [name for name, cell in row.cells.items() if cell.asked or is_release(name)]
            self._apply_revert(change, row, revert, home, owing)
        for column, cell in row.cells.items():
            if cell.is_unmet and not cell.owed_since:
                asking = [each for each in requests if branches.column(each.branch) == column]
                cell.owed_since = _due_at(self._changes.steps(change.id).own.time, asking)
        row.cells = {column: row.cells[column] for column in newest_first(row.cells)}
        return row

    def empty_row(self, change: Change) -> Row:
        changes, title = self._changes, change.title
        if isinstance(record := changes.lookup.record(change.id), Commit):
            title = subject_of(record.message)
        state = change.pull.state if change.pull else None
        # A closed one may have been pushed, or have landed with the top of its stack.
        steps = changes.steps(change.id).all
        if state == "closed" and any(
            step.is_own and step.state in ("merged", "lost") for step in steps
        ):
            state = "merged"
        url = changes.url(change)
        return Row(id=change.id, url=url, title=title or None, author=change.author, state=state)

    def _branches_for(self, requests: list[BackportRequest]) -> BranchNames:
        known = self._reader.branches
        reports = (each for each in requests if each.kind in ("created", "failed"))
        names = {each.branch for each in reports if each.branch and not each.label}
        names = {
            name for name in names if known.column(name) not in self._changes.graph.branch_bits
        }
        self.named_by_bots |= names
        return known if names.issubset(known.names) else BranchNames([*known.names, *names])

    def _originals(self, change: Change) -> list[Change]:
        edges = Edges(self._changes.store).where(
            "source = ? AND relation = 'backport_of'", change.id
        )
        return [self._changes.change(edge.target) for edge in edges]

    def _not_copied(self, change: Change, requests: list[BackportRequest]) -> list[BackportRequest]:
        """Leave out the labels, milestone and description that a backport only repeats."""
        if not (requests and (originals := self._originals(change))):
            return requests
        pulls = (original.pull for original in originals if original.pull)
        copied = {request.stated_by for pull in pulls for request in self._reader.read(pull)}

        def is_copied(request: BackportRequest) -> bool:
            is_tag = request.stated_by.startswith(("the label", "the milestone"))
            is_copyable = is_tag or request.url == self._changes.url(change)
            return is_copyable and (request.stated_by in copied or request.branch in (None, ALL))

        return [request for request in requests if not is_copied(request)]

    def _for_each_branch(
        self, change: Change, requests: list[BackportRequest]
    ) -> list[BackportRequest]:
        """Turn a request for all branches into one for each, or for any if none is known."""
        if not any(request.branch == ALL for request in requests):
            return requests
        steps = self._changes.steps(change.id)
        names = {name for step in steps.all for name in self._changes.made_for(step)}
        for branch in self._by_pages:
            if not (branch.first_at and branch.last_at and steps.own.time):
                continue
            # Without a clone, nothing shows that a later branch has the change from its start.
            is_old_enough = branch.first_at <= steps.own.time or bool(change.head)
            if is_old_enough and shifted(branch.last_at, _RETIRED_AFTER) >= steps.own.time:
                names.add(branch.name)
        wanted = sorted({*filter(is_release_branch, names), *self._judged}) or [ANY]
        found: list[BackportRequest] = []
        for request in requests:
            branches = wanted if request.branch == ALL else [request.branch]
            found += (replace(request, branch=branch) for branch in branches)
        return found

    def _homes(self, change: Change) -> set[str]:
        own = self._changes.steps(change.id).own
        return set(self._changes.made_for(own)) if change.pull or change.head else set()

    def whole_revert(
        self, change: Change, is_release: Callable[[str], bool] = is_release_branch
    ) -> tuple[str, Step | None]:
        """Return a revert of all of the original that is in effect on its own branch, and that."""
        homes = self._homes(change)
        # A change to a feature branch, or to the trunk under an old name, is reverted on the trunk.
        if not any(map(is_release, homes)):
            homes.add(self._changes.trunk or ANY)
        for home in sorted(homes):
            holding = self._changes.holding(change, home)
            for revert in reversed(holding.reverted_by):
                if holding.is_reverted or revert.is_unproven_revert:
                    return home, revert
        return ANY, None

    def _apply_revert(
        self, change: Change, row: Row, revert: Step, home: str, owing: list[str]
    ) -> None:
        """Cancel the requests that were not met, and make each branch with a copy owe a revert."""
        reverted = f"{self._changes.names([revert.id])} reverted the original on {home}"
        # If the reverted change is itself a backport, the copies made from it are owed no revert.
        owing = [] if self._originals(change) else owing
        cancelled = []
        for column, cell in row.cells.items():
            holding = self._changes.holding(change, column)
            if column in owing and holding.is_present:
                self._owe(cell, column, revert, reverted)
            elif column in owing and holding.extent == "unknown" and not cell.unplaced:
                cell.asked = True
                cell.why += f"; if the branch has the change, it is owed the revert, as {reverted}"
            else:
                cancelled.append(column)
        if revert.is_unproven_revert:
            return
        row.state = "reverted"
        if cancelled:
            is_all = len(cancelled) == len(row.cells)
            row.note = f"needs no {'' if is_all else 'further '}backport: {reverted}"
        _cancel(row, cancelled)

    def _owe(self, cell: Cell, branch: str, revert: Step, reverted: str) -> None:
        changes, lack = self._changes, "no backport of the revert was found"
        if attempt := cell_of_holding(changes, changes.holding(revert.carrier, branch)):
            lack = f"the revert's backport {attempt.why}"
        cell.status, cell.asked, cell.owed_since = "owed", True, revert.time or None
        cell.evidence = evidence_url(changes, revert) or cell.evidence
        holder = changes.names(cell.backports[:1])
        cell.why = f"{reverted}, and {holder} is still on the branch; {lack}"


def _due_at(landed_at: str | None, requests: list[BackportRequest]) -> str | None:
    """Return the time from which the original has been both landed and requested."""
    asked_at = None
    for request in requests:
        asked_at = None if request.kind == "withdrawn" else asked_at or request.at
    return max(filter(None, [landed_at, asked_at]), default=None)


def _cancel(row: Row, columns: list[str]) -> None:
    """Drop the requests for these columns. A backport that exists is still shown."""
    for column in newest_first(columns):
        cell = row.cells[column]
        if not cell.backports:
            del row.cells[column]
            row.waived += [column] if cell.asked else []
        cell.asked = False
