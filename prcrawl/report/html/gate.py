"""Gives the report what `prcrawl backports` selects and says, so that no script counts anew."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from prcrawl.report.backports import ANY, Matrix, Status
from prcrawl.report.backports.filters import on_branches, outstanding
from prcrawl.report.backports.gate import check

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


def selections(whole: Matrix) -> Iterator[dict[str, Any]]:
    """Yield the verdict and the cells of the whole matrix, and then those of each `--branch`."""
    positions = {row.id: at for at, row in enumerate(whole.rows)}

    def cells(matrix: Matrix) -> list[tuple[int, list[str]]]:
        return [(positions[row.id], list(row.cells)) for row in matrix.rows]

    for branch in ["", *whole.branches]:
        matrix = on_branches(whole, [branch]) if branch else whole
        # The file may be read long after it was written, so it gives a time and not an age.
        verdict = check(replace(matrix, oldest_read=None))
        yield {
            "branch": branch,
            "has_passed": verdict.has_passed,
            "lines": verdict.lines,
            "oldest_read": matrix.oldest_read,
            "uncounted": _unmet_without_branch(whole) - _unmet_without_branch(matrix),
            "rows": cells(matrix),
            "missing": cells(outstanding(matrix)),
        }


def _unmet_without_branch(matrix: Matrix) -> int:
    return sum(ANY in row.cells and row.cells[ANY].is_outstanding for row in matrix.rows)
