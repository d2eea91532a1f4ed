"""Judges one pull request as if it were merged now, for `backports --pull`."""

from collections.abc import Iterator

from prcrawl.branch_names import ALL, ANY, is_release_branch
from prcrawl.changes.catalogue import Change
from prcrawl.changes.cells import best_cell, outcomes, unplaced_cell
from prcrawl.changes.history import subject_key
from prcrawl.changes.holding import Changes, Trace
from prcrawl.changes.matrix import Cell, Row, Status
from prcrawl.changes.requests import Standing
from prcrawl.changes.rows import empty_row, whole_revert
from prcrawl.git.patches import Overlap, has_conflict_markers
from prcrawl.relations.text import bare_title, is_routine
from prcrawl.store.doubts import Doubt

_NOT_LANDED = {
    "open": "the original is still open",
    "closed": "the original was closed unmerged",
}


class PullCheck:
    """One pull request, the originals that it claims, and what it would leave on its base."""

    def __init__(self, changes: Changes, id_: str) -> None:
        self.changes = changes = Changes(changes.store, merging=changes.change(id_).id)
        self.change = changes.change(id_)
        self.base = self.change.base or ANY
        self.originals = self._find_originals() or self._namesakes()

    def _find_originals(self) -> list[Change]:
        """Return what it claims to copy, and for a backport of a backport the first originals."""
        changes = self.changes
        found = []
        for stated in changes.stated_originals(self.change):
            claimed = changes.change_of(stated.id)
            found += [claimed, *changes.originals(claimed)]
        found += changes.originals(self.change)
        return [original for original in dict.fromkeys(found) if original != self.change]

    def _namesakes(self) -> list[Change]:
        """Return the trunk's latest change with its title and some of its lines, if any."""
        changes, graph, patch = self.changes, self.changes.graph, self.change.patch
        if self.base in (ANY, changes.trunk):
            return []
        if is_routine(self.change.title):
            return []
        alike = graph.with_keys([subject_key(self.change.title)])
        for commit in filter(graph.is_on_trunk, reversed(alike)):
            if graph.is_on(commit, self.base):
                continue
            namesake = changes.owner(commit)
            if patch is None or Overlap(namesake.edits, patch).size:
                return [namesake]
        return []

    def doubts(self, *, has_requests: bool = False) -> list[Doubt]:
        """Return the doubts that could change the answer."""
        trust, trunk = self.changes.trust, self.changes.graph.trunk
        if self.originals:
            pages, branches = [self.change, *self.originals], {self.base, trunk}
            for trace in map(self.changes.trace, self.originals):
                pages += _possible_reverts(trace)
                branches.update(trace.homes)
            return trust.about_pages(pages) + trust.about_clone(branches)
        doubts = trust.about_requests(self.change)
        # The clone says which branches exist.
        if has_requests and trunk:
            doubts += trust.about_clone(())
        return doubts

    def rows(self, standing: Standing) -> list[Row]:
        """Return a row for each original, or else one for the pull request itself."""
        if self.originals:
            return list(map(self._row_of_original, self.originals))
        row = empty_row(self.changes.trace(self.change))
        row.cells = dict(self._bad_requests(standing))
        if self.change.pull is None:
            row.cells[ANY] = _fault("unknown", "the store has no such pull request")
        elif self.base != self.changes.trunk and bare_title(self.change.title).is_marked:
            why = "its title calls it a backport, but names no original; add “Backport of #N”"
            row.cells[self.base] = _fault("unknown", why)
        if not row.cells:
            row.note = "is no backport"
            if standing.requested:
                row.note += ", and its requests name only branches that exist"
            row.cells[self.base] = Cell(status="merged", why=row.note)
        return [row]

    def _row_of_original(self, original: Change) -> Row:
        trace = self.changes.trace(original)
        row = empty_row(trace)
        cell = _fault_of_original(trace, row.state) or self._cell(trace)
        cell.asked, cell.backports = True, [self.change.id]
        row.cells = {self.base: cell}
        if cell.explanation is None:
            row.note = cell.why
        return row

    def _cell(self, trace: Trace) -> Cell:
        """Ask what the base would hold, and leave out what other pull requests have done there."""
        name, patch = self.change.name, self.change.patch
        if patch is None:
            fetch = f"git fetch REMOTE pull/{self.change.number}/head"
            return _fault("unknown", f"the clone lacks {name}; run `{fetch}` and crawl again")
        if has_conflict_markers(patch) and not has_conflict_markers(trace.change.patch):
            return _fault("failed", f"{name} has conflict markers")
        own = [
            outcome
            for outcome in outcomes(trace, self.base)
            if outcome.step.carrier == self.change and outcome.status != "open"
        ]
        cell = best_cell(self.changes, own)
        if cell is None:
            # No text links the two, so only equal lines count.
            if not trace.is_enough(Overlap(trace.change.edits, patch).shared):
                return _fault("unknown", f"{name} does not name it, and lacks some of its lines")
            cell = Cell(status="merged", why="", confidence="medium")
        if cell.status == "merged":
            cell.why = f"has landed and is not reverted, and {name} is a whole copy of it"
        elif self.change.head is None:
            cell.why = f"judged as if merged now, {cell.why}"
        return cell

    def _bad_requests(self, standing: Standing) -> Iterator[tuple[str, Cell]]:
        refs, known = self.changes.graph.refs, standing.known
        for column, request in standing.requested.items():
            # Pages still name a release branch that was deleted.
            is_deleted = refs.trunk and is_release_branch(column) and column not in refs.branches
            if column in (ANY, ALL, *known.names) and not is_deleted:
                continue
            fault = "but no branch is known by that name"
            if len(meanings := known.candidates(column)) > 1:
                fault = f"which could mean {' or '.join(meanings)}"
            why = f"requested by {request.stated_by}, {fault}"
            yield column, Cell(status="failed", asked=True, why=why, evidence=request.url)
        if standing.unplaced:
            yield ANY, unplaced_cell(standing)


def _possible_reverts(trace: Trace) -> Iterator[Change]:
    """Yield its known reverts, and what mentions it and landed after it on its own branch."""
    changes, original = trace.changes, trace.change
    for step in trace.all:
        if step.removes:
            yield step.carrier
    if original.head is None:
        return
    for edge in changes.edges.where("target = ?", original.id):
        source = changes.change_of(edge.source)
        if source.place < original.place:
            continue
        if set(trace.homes).intersection(trace.graph.branches_of(source.head)):
            yield source


def _fault_of_original(trace: Trace, state: str | None) -> Cell | None:
    if not trace.change.is_local:
        return _fault("unknown", "the original is in another repository")
    if state in _NOT_LANDED:
        return _fault("failed", _NOT_LANDED[state])
    if not (trace.own.tags or trace.graph.branches_of(trace.own.head)):
        return _fault("unknown", "the clone does not show that the original has landed")
    if revert := whole_revert(trace):
        return _fault("failed", revert.words)
    return None


def _fault(status: Status, why: str) -> Cell:
    return Cell(status=status, asked=True, why=why)
