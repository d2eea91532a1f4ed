"""Fills in a change's row of the matrix, and applies what became of the original itself."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from prcrawl.branch_names import ALL, ANY, BranchNames, is_release_branch
from prcrawl.changes.catalogue import Change
from prcrawl.changes.cells import Cells, best_cell, evidence_url, outcomes
from prcrawl.changes.holding import Changes, Trace
from prcrawl.changes.matrix import Cell, Row
from prcrawl.changes.requests import BackportRequest, RequestReader, Standing
from prcrawl.changes.steps import Step
from prcrawl.changes.trust import Doubts
from prcrawl.items import Commit
from prcrawl.relations.facts import subject_of
from prcrawl.times import shifted

_UNMERGED_NOTES = {
    "open": "needs no backport yet: the original is still open",
    "closed": "needs no backport: the original was closed unmerged",
}
# A request for all branches leaves out those that took no pull request in this time before it.
_RETIRED_AFTER = timedelta(days=365)


class Revert(NamedTuple):
    """A revert of all of an original, which is in effect on the original's own branch."""

    step: Step
    home: str
    words: str


def known_branches(changes: Changes) -> BranchNames:
    """Return the branches that exist. A page may still have the old name of one in the clone."""
    in_clone = BranchNames(changes.graph.refs.branches)
    names = [branch.name for branch in changes.claims.branches()]
    names += changes.store.branch_crawls
    return BranchNames([*in_clone.names, *map(in_clone.column, names)])


class Rows:
    """Builds rows. `judged` are the branches of `--branch`, and `named` those of any request."""

    def __init__(
        self,
        changes: Changes,
        reader: RequestReader,
        doubts: Doubts,
        judged: Collection[str],
        named: Collection[str] = (),
    ) -> None:
        self._changes, self._reader, self._doubts = changes, reader, doubts
        self._judged, self._named = judged, {*judged, *named, changes.trunk}
        self._with_pulls = [branch for branch in changes.claims.branches() if branch.first_at]
        # A bot's comment gives a branch's real name, whereas a label may shorten it.
        self.named_by_bots: set[str] = set()

    def of(self, change: Change, requests: list[BackportRequest]) -> Row:
        trace = self._changes.trace(change)
        row, branches = empty_row(trace), self._branches_for(requests)
        named = self._named.union(branches.column(request.branch) for request in requests)

        def is_release(name: str) -> bool:
            return name in named or is_release_branch(name)

        # The branches that it was made for need no backport.
        homes = _homes(trace)
        targets = {name for step in trace.backports for name in trace.made_for(step)}
        if revert := whole_revert(trace, is_release):
            homes.add(revert.home)
            targets.update(_inheritors(trace))
        homes.discard(ANY)
        own = self._own_requests(trace, requests)
        due = (request for request in own if branches.column(request.branch) not in homes)
        standing = Standing(due, branches, {step.id.lower() for step in trace.backports})
        doubt = None
        if change.pull and change.is_local:
            doubt = self._doubts.hiding_copies(change.number)
        row.cells = Cells(trace, standing, targets - homes, doubt, is_release).by_column()
        if row.state in _UNMERGED_NOTES:
            row.note = _UNMERGED_NOTES[row.state]
            _cancel(row, list(row.cells))
        elif revert:
            _apply_revert(trace, row, revert, is_release)
        for column, cell in row.cells.items():
            if cell.is_unmet and not cell.owed_since:
                # A backport falls due when the original has both landed and been requested.
                cell.owed_since = max(trace.own.time, standing.since.get(column, "")) or None
        return row

    def _branches_for(self, requests: list[BackportRequest]) -> BranchNames:
        """Return the known branches, with those that only a bot's report names."""
        known = self._reader.branches
        names = set()
        for request in requests:
            if request.kind not in ("created", "failed"):
                continue
            if request.stated_by.place == "label":
                continue
            if not request.branch:
                continue
            if known.column(request.branch) not in self._changes.graph.branch_bits:
                names.add(request.branch)
        self.named_by_bots |= names
        if names.issubset(known.names):
            return known
        return BranchNames([*known.names, *names])

    def _own_requests(
        self, trace: Trace, requests: list[BackportRequest]
    ) -> Iterator[BackportRequest]:
        """Leave out the labels, milestone and description that a backport only repeats.

        A request for all branches becomes one for each, or for any if none is known.
        """
        originals = _originals(trace) if requests else []
        pulls = filter(None, (original.pull for original in originals))
        copied = {request.stated_by for pull in pulls for request in self._reader.read(pull)}
        for request in requests:
            is_repeated = request.stated_by in copied or request.branch in (None, ALL)
            if originals and is_repeated and request.stated_by.place != "comment":
                continue
            if request.branch != ALL:
                yield request
                continue
            names = {*filter(is_release_branch, self._live_branches(trace)), *self._judged}
            for name in sorted(names) or [ANY]:
                yield replace(request, branch=name)

    def _live_branches(self, trace: Trace) -> Iterator[str]:
        """Yield the branches that took the change, or that took others when it landed."""
        for step in trace.all:
            yield from trace.made_for(step)
        landed_at = trace.own.time
        if not landed_at:
            return
        for branch in self._with_pulls:
            # Without a clone, nothing shows that a later branch has the change from its start.
            if branch.first_at > landed_at and not trace.change.head:
                continue
            if shifted(branch.last_at, _RETIRED_AFTER) >= landed_at:
                yield branch.name


def empty_row(trace: Trace) -> Row:
    change = trace.change
    title, state = change.title, change.state
    if isinstance(record := trace.changes.lookup.record(change.id), Commit):
        title = subject_of(record.message)
    # It may have been pushed, or have landed with the top of its stack.
    if state == "closed" and any(step.has_landed for step in trace.all if step.is_own):
        state = "merged"
    return Row(id=change.id, url=change.url, title=title or None, author=change.author, state=state)


def whole_revert(
    trace: Trace, is_release: Callable[[str], bool] = is_release_branch
) -> Revert | None:
    homes = _homes(trace)
    # A change to a feature branch, or to the trunk under an old name, is reverted on the trunk.
    if not any(map(is_release, homes)):
        homes.add(trace.changes.trunk or ANY)
    for home in sorted(homes):
        holding = trace.holding(home)
        for revert in reversed(holding.reverted_by):
            if holding.is_reverted or revert.is_unproven_revert:
                name = trace.changes.name(revert.id)
                return Revert(revert, home, f"{name} reverted the original on {home}")
    return None


def _homes(trace: Trace) -> set[str]:
    """Return the branches that a change was made for, if its own page or the clone shows them."""
    return set(trace.homes) if trace.change.pull or trace.change.head else set()


def _inheritors(trace: Trace) -> Iterator[str]:
    """Yield the branches that have a copy, even if it was made for another branch."""
    for name in trace.branches:
        if not all(step.is_own for step in trace.holding(name).carried_by):
            yield name


def _originals(trace: Trace) -> list[Change]:
    """Return what the `relations` table says that a change is a backport of."""
    edges = trace.changes.edges.where("source = ? AND relation = 'backport_of'", trace.change.id)
    return [trace.changes.change(edge.target) for edge in edges]


def _apply_revert(
    trace: Trace, row: Row, revert: Revert, is_release: Callable[[str], bool]
) -> None:
    """Cancel the requests that were not met, and make each branch with a copy owe a revert."""
    # If the reverted change is itself a backport, the copies made from it are owed no revert.
    is_backport = _originals(trace)
    cancelled = []
    for column, cell in row.cells.items():
        holding = trace.holding(column)
        if is_backport or not (cell.asked or is_release(column)):
            cancelled.append(column)
        elif holding.is_present:
            _owe(trace.changes, cell, column, revert)
        elif holding.extent == "unknown" and not cell.unplaced:
            cell.asked = True
            cell.why += f"; if the branch has the change, it is owed the revert, as {revert.words}"
        else:
            cancelled.append(column)
    if revert.step.is_unproven_revert:
        return
    row.state = "reverted"
    if cancelled:
        what = "backport" if len(cancelled) == len(row.cells) else "further backport"
        row.note = f"needs no {what}: {revert.words}"
    _cancel(row, cancelled)


def _owe(changes: Changes, cell: Cell, branch: str, revert: Revert) -> None:
    step, lack = revert.step, "no backport of the revert was found"
    if attempt := best_cell(changes, outcomes(changes.trace(step.carrier), branch)):
        lack = f"the revert's backport {attempt.why}"
    cell.status, cell.asked, cell.owed_since = "owed", True, step.time
    cell.evidence = evidence_url(step)
    holder = changes.names(cell.backports[:1])
    cell.why = f"{revert.words}, and {holder} is still on the branch; {lack}"


def _cancel(row: Row, columns: list[str]) -> None:
    """Drop the requests for these columns. A backport that exists is still shown."""
    for column in columns:
        cell = row.cells[column]
        if not cell.backports:
            del row.cells[column]
            if cell.asked:
                row.waived.append(column)
        cell.asked = False
