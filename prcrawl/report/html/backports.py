"""Builds the report's data on backports, with the verdicts that `prcrawl backports` gives."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from prcrawl.branch_names import newest_first
from prcrawl.changes.gate import Gate
from prcrawl.changes.matrix import Matrix, Row, Status, only_branches, only_unmet, uncounted_warning
from prcrawl.changes.verdict import check

MEANINGS: dict[Status, str] = {
    "merged": "A whole backport is on the branch now. Only this status meets a request.",
    "open": "A backport is proposed, and not merged yet.",
    "partial": "The branch has only a part of the change.",
    "owed": "The branch has the change, and lacks the revert that undid it on its own branch.",
    "abandoned": "The backport was closed without merging.",
    "reverted": "The backport was merged, and then reverted on the branch.",
    "failed": "A bot reported that it could not make the backport.",
    "missing": "A backport was requested, and none was found.",
    "unknown": "A page was not read, or a request was not understood, so the crawl cannot tell.",
}


class Selections:
    """The gate's verdict and cells for each entry of the report's menu of branches."""

    def __init__(self, gate: Gate, crawled_branches: Sequence[str]) -> None:
        whole, shown = gate.matrices()
        self.rows: list[Row] = []
        self._choices: list[dict[str, Any]] = []
        positions = self._keep_rows(shown)
        self._add("", whole, shown, positions)
        # The two are one matrix unless `--branch` narrowed it, and then it names the branches.
        branches = {*shown.branches, *(crawled_branches if shown is whole else ())}
        for branch in newest_first(branches):
            # A crawl of one branch can be enough to judge it, where the whole store is not.
            if branch in crawled_branches:
                own_whole, own = gate.matrices([branch])
                self._add(branch, own_whole, own, self._keep_rows(own))
                branches.update(own.branches)
            else:
                self._add(branch, whole, only_branches(shown, [branch]), positions)
        self.columns = newest_first(branches)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self._choices)

    def _keep_rows(self, matrix: Matrix) -> dict[str, int]:
        """Add its rows to `rows`, and return where each of them is."""
        positions = {row.id: at for at, row in enumerate(matrix.rows, len(self.rows))}
        self.rows += matrix.rows
        return positions

    def _add(self, branch: str, whole: Matrix, matrix: Matrix, positions: dict[str, int]) -> None:
        # The file may be read long after it was written, so it gives a time and not an age.
        verdict = check(replace(matrix, oldest_read=None))
        self._choices.append(
            {
                "branch": branch,
                "has_passed": verdict.has_passed,
                "lines": [*verdict.lines, *matrix.unused_waivers],
                "oldest_read": matrix.oldest_read,
                "uncounted": uncounted_warning(whole, matrix),
                "rows": [(positions[row.id], [*row.cells]) for row in matrix.rows],
                "missing": [(positions[row.id], [*row.cells]) for row in only_unmet(matrix).rows],
            }
        )
