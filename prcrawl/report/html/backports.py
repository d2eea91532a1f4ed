"""Builds the report's data on backports, with the verdicts that `prcrawl backports` gives."""

from dataclasses import replace
from typing import Any

from prcrawl.branch_names import ANY, is_release_branch, newest_first
from prcrawl.changes.gate import Gate
from prcrawl.changes.matrix import Matrix, Row, Status, check, only_unmet, uncounted_warning
from prcrawl.errors import BadArgumentError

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

    def __init__(self, gate: Gate) -> None:
        self.rows: list[Row] = []
        self.choices: list[dict[str, Any]] = []
        whole, shown = gate.matrices()
        self._add("", whole, shown)
        branches = set(shown.branches)
        # The two are one matrix unless `--branch` narrowed it, and then it names the branches.
        if shown is whole:
            branches.update(gate.changes.store.branch_crawls)
            branches.update(filter(is_release_branch, whole.known_branches))
        for branch in newest_first(branches - {ANY}):
            try:
                self._add(branch, *gate.for_branch(branch).matrices([branch]))
            except BadArgumentError as error:
                self.choices.append({"branch": branch, "refusal": str(error)})
        self.columns = newest_first({column for row in self.rows for column in row.cells})

    def _add(self, branch: str, whole: Matrix, matrix: Matrix) -> None:
        positions = {row.id: at for at, row in enumerate(matrix.rows, len(self.rows))}
        self.rows += matrix.rows
        # The file may be read long after it was written, so it gives a time and not an age.
        verdict = check(replace(matrix, oldest_read=None))
        self.choices.append(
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
