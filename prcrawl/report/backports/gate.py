"""The release gate: is every backport that was asked for merged?"""

from collections import Counter
from dataclasses import dataclass

from prcrawl.report.backports.model import STATUSES, Matrix


@dataclass(frozen=True)
class Verdict:
    has_passed: bool
    lines: list[str]


def tally(matrix: Matrix) -> str:
    counts = Counter(
        cell.status for row in matrix.rows for cell in row.cells.values() if cell.asked
    )
    if not counts:
        return "No backport is owed."
    parts = ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if counts[status])
    return f"{counts.total():,} asked for: {parts}."


def doubt_lines(matrix: Matrix) -> list[str]:
    if not matrix.doubts:
        return []
    return [
        f"There may be more asks: {'; '.join(matrix.doubts)}.",
        f"`prcrawl crawl prs -a repo={matrix.repo}` reads what is left.",
    ]


def check(matrix: Matrix) -> Verdict:
    is_owing = any(cell.is_outstanding for row in matrix.rows for cell in row.cells.values())
    has_passed = not is_owing and not matrix.doubts
    outcome = "passed" if has_passed else "failed"
    counted = tally(matrix) if is_owing or has_passed else "The crawl is not whole."
    return Verdict(has_passed, [f"Check {outcome}. {counted}", *doubt_lines(matrix)])
