"""The release gate, which passes only if every requested backport is merged."""

from collections import Counter
from dataclasses import dataclass

from prcrawl.report.backports.model import STATUSES, Matrix


@dataclass(frozen=True)
class Verdict:
    has_passed: bool
    lines: list[str]


def tally(matrix: Matrix) -> str:
    """Count the requested backports by status, in one sentence."""
    counts = Counter(
        cell.status for row in matrix.rows for cell in row.cells.values() if cell.asked
    )
    if not counts:
        return "No backport is owed."
    parts = ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if counts[status])
    return f"{counts.total():,} asked for: {parts}."


def incomplete_warning(matrix: Matrix) -> list[str]:
    """Say what the crawl did not read and how to read it."""
    if not matrix.doubts:
        return matrix.advice
    return [
        "Some pull requests were not read, so more backports may have been requested: "
        f"{'; '.join(matrix.doubts)}.",
        *matrix.advice,
    ]


def check(matrix: Matrix) -> Verdict:
    """Run the gate. An incomplete crawl fails it, since an unread page could hold a request."""
    has_outstanding = any(cell.is_outstanding for row in matrix.rows for cell in row.cells.values())
    has_passed = not has_outstanding and not matrix.doubts
    outcome = "passed" if has_passed else "failed"
    counted = tally(matrix) if has_outstanding or has_passed else "The crawl is incomplete."
    return Verdict(has_passed, [f"Check {outcome}. {counted}", *incomplete_warning(matrix)])
