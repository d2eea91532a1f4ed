"""Decides the status of each of a change's cells, from its requests and its holdings."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from prcrawl.branch_names import ANY, newest_first
from prcrawl.changes.holding import Changes, Holding, Trace
from prcrawl.changes.matrix import Cell, Status
from prcrawl.changes.requests import BackportRequest, Standing
from prcrawl.changes.steps import Step
from prcrawl.urls import commit_id

# Best first. When a branch has several backports, the best one decides the status.
_RANK: list[Status] = ["merged", "open", "partial", "unknown", "reverted", "missing", "abandoned"]


class Outcome(NamedTuple):
    """What became of one backport."""

    step: Step
    status: Status
    words: str


@dataclass
class Cells:
    """Builds the cells of one original."""

    trace: Trace
    standing: Standing
    # The branches that a backport was made for.
    targets: set[str]
    # Names unread pages that could hide a backport. It turns `missing` into `unknown`.
    doubt: str | None
    # A request that names no branch is met on any branch for which this is true.
    is_release: Callable[[str], bool]

    def by_column(self) -> dict[str, Cell]:
        standing, cells = self.standing, {}
        for column in (self.targets | standing.withdrawn) - standing.requested.keys():
            if not (cell := self._of_backports(column)):
                continue
            # A backport that is still open shows that the work goes on, although its label is gone.
            if column in standing.withdrawn and cell.status == "open":
                cell.asked = True
                cell.why += ", although the request was withdrawn"
            elif column not in self.targets:
                continue
            cells[column] = cell
        for column, request in standing.requested.items():
            cell = self._of_backports(column) or self._without_backports(column, request)
            cell.asked = True
            if (request.kind, column, cell.status) == ("failed", ANY, "merged"):
                cell.status, cell.evidence = "unknown", request.url
                cell.why += (
                    f", but {request.stated_by} reports a failure that may be on another branch"
                )
            cells[column] = cell
        if standing.unplaced:
            cells[ANY] = unplaced_cell(standing)
        return {column: cells[column] for column in newest_first(cells)}

    def _of_backports(self, column: str) -> Cell | None:
        names = [column]
        if column == ANY and ANY in (*self.standing.requested, *self.standing.withdrawn):
            names += sorted(filter(self.is_release, self.targets))
        found = [outcome for name in names for outcome in outcomes(self.trace, name)]
        return best_cell(self.trace.changes, found)

    def _without_backports(self, column: str, request: BackportRequest) -> Cell:
        reports = self.standing.reports
        report = reports.get(column, reports.get(ANY))
        if column == ANY:
            report = reports.get(ANY, next(iter(reports.values()), None))
        if report and report.kind == "created":
            why = f"{report.stated_by} reports a backport that is not in the crawl"
            backports = [report.backport] if report.backport else []
            return Cell(status="unknown", backports=backports, why=why, evidence=report.url)
        cell = Cell(status="unknown", why=f"requested by {request.stated_by}", evidence=request.url)
        meanings = self.standing.known.candidates(column)
        if ANY in self.targets:
            ids = (step.id for step in self.trace.backports if ANY in step.branches)
            cell.why += f"; the branch of the backport {self.trace.changes.names(ids)} is not known"
        elif len(meanings) > 1 and self.targets.intersection(meanings):
            cell.why += f", which could mean {' or '.join(meanings)}"
        elif report:
            return Cell(status="failed", why=f"reported by {report.stated_by}", evidence=report.url)
        elif self.doubt:
            cell.why += f"; {self.doubt}"
        else:
            cell.status = "missing"
            cell.why += ", but no backport was found"
            if column == ANY and self.targets:
                cell.why += f" on a release branch, only on {', '.join(sorted(self.targets))}"
        return cell


def best_cell(changes: Changes, found: Iterable[Outcome]) -> Cell | None:
    """Build a cell whose status is that of the best backport, if there is any."""
    ranked = sorted(
        found, key=lambda outcome: (_RANK.index(outcome.status), outcome.step.confidence)
    )
    if not ranked:
        return None
    ids = [_id_of(outcome.step) for outcome in ranked]
    step, status, words = ranked[0]
    why = f"{changes.name(ids[0])} {words}"
    if step.via and step.lead and status != "open":
        why += f" (through {step.via.name})"
    if step.confidence == "medium" and not step.is_weak:
        why += "; that it is a backport is inferred, and no page says so"
    return Cell(
        status=status,
        backports=list(dict.fromkeys(ids)),
        why=why,
        evidence=evidence_url(step),
        confidence=step.confidence,
    )


def _id_of(step: Step) -> str:
    """A change that needed no copy is named by what took it along, or else by its commit."""
    if step.is_own:
        if step.via:
            return step.via.id
        if step.head:
            return commit_id(step.carrier.ref.repo, step.commits[-1].sha)
    return step.id


def evidence_url(step: Step) -> str | None:
    if step.pair:
        return step.pair.edge.evidence[0].url
    return None if step.is_own else step.carrier.url


def outcomes(trace: Trace, branch: str) -> Iterator[Outcome]:
    """Yield what became of each backport to a branch."""
    holding = trace.holding(branch)
    # What is left of the most parts comes first, and of those the latest.
    for step in sorted(holding.carried_by, key=lambda step: len(holding.left[step]))[::-1]:
        yield Outcome(step, *_of_landed(holding, step))
    for step in holding.proposed:
        words = "is open"
        if step.via:
            words = f"waits in its branch for {step.via.name}"
        yield Outcome(step, "open", words)
    for step in holding.other_copies:
        if step.lead or step.head:
            yield Outcome(step, *_of_other(step))


def _of_landed(holding: Holding, step: Step) -> tuple[Status, str]:
    if not (holding.is_present and holding.left[step]):
        return "reverted", "was merged, then reverted"
    if holding.extent == "whole":
        if step.is_own and not step.via:
            return "merged", "is in the branch's own history"
        return "merged", "is merged"
    if holding.reverted_by:
        return "partial", "was merged, then reverted in part"
    return "partial", "brought only a part of the change"


def _of_other(step: Step) -> tuple[Status, str]:
    """Say why a copy that is not open counts for nothing."""
    if step.state == "closed":
        return "abandoned", "was closed unmerged"
    if step.state == "lost":
        return "missing", "was merged, but the clone does not find it on the branch"
    if ANY in step.branches:
        return "unknown", "is a backport to an unknown branch"
    if step.state is None:
        return "unknown", "is a backport whose state is not known"
    if step.is_weak:
        return "unknown", "resembles the change, but the match is too weak to count"
    if step.parts:
        return "missing", "was discarded by the merge that brought it"
    if step.carrier.patch:
        return "unknown", "is called a backport, but has none of the change's content"
    return "missing", "was merged, but changes nothing"


def unplaced_cell(standing: Standing) -> Cell:
    """Build the cell of the requests that no rule can read, which may be for any branch."""
    remedy = f"if nothing is owed, waive it for “{ANY}” with --waivers"
    for place, text in standing.unplaced:
        if place == "label":
            name = shlex.quote(text)
            remedy = f"map it with --label {name} --branch B, or give --ignore-label {name}"
            break
    stated = " and ".join(map(str, standing.unplaced))
    why = f"{stated} may request a backport, and no rule can tell to which branch; {remedy}"
    first, *_ = standing.unplaced.values()
    return Cell(status="unknown", asked=True, why=why, evidence=first.url, unplaced=True)
