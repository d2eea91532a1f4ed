"""The release gate, which passes only if every request is met, cancelled or waived."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from prcrawl.changes.matrix import STATUSES, Matrix, Status, uncounted_warning
from prcrawl.errors import BadArgumentError
from prcrawl.store.nodes import short_id
from prcrawl.times import duration

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_AGE_PART = re.compile(
    r"([0-9]{1,7}(?:\.[0-9]+)?) *"
    r"(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?) *"
)


@dataclass(frozen=True)
class Verdict:
    has_passed: bool
    lines: list[str]


@dataclass(frozen=True)
class Counts:
    """The cells that the gate counts. `asked` is the sum of `by_status` and `waived`."""

    asked: int
    # In the order of STATUSES, without zeros, and without the cells that a waiver excuses.
    by_status: dict[Status, int]
    waived: int
    # How many fail the gate.
    outstanding: int


def count_cells(matrix: Matrix) -> Counts:
    """Count the requested backports and owed reverts."""
    cells = [cell for row in matrix.rows for cell in row.cells.values() if cell.asked]
    statuses = Counter(cell.status for cell in cells if not cell.waiver)
    return Counts(
        asked=len(cells),
        by_status={status: statuses[status] for status in STATUSES if statuses[status]},
        waived=len(cells) - statuses.total(),
        outstanding=sum(cell.is_outstanding for cell in cells),
    )


def tally(matrix: Matrix) -> str:
    """Give the counts in one sentence."""
    counts = count_cells(matrix)
    if matrix.pull is not None:
        reasons = [
            f"{short_id(row.id, matrix.repo)} {reason}."
            for row in matrix.rows
            for reason in row.reasons
        ]
        return " ".join([f"Only #{matrix.pull} was judged.", *reasons])
    if not counts.asked:
        return "No backport is asked for, and no revert is owed."
    parts = [f"{count:,} {status}" for status, count in counts.by_status.items()]
    waived = [f"{counts.waived:,} waived"] if counts.waived else []
    return f"{counts.asked:,} asked for: {', '.join([*parts, *waived])}."


def incomplete_warning(matrix: Matrix) -> list[str]:
    """Say what the crawl did not read and how to read it."""
    if not matrix.doubts:
        return matrix.advice
    return [
        f"Some pull requests were not read, or have changed, so more backports may have been "
        "requested: "
        f"{'; '.join(matrix.doubts)}.",
        *matrix.advice,
    ]


def parse_max_age(text: str) -> timedelta:
    """Read an age such as `2h`, `90 min` or `1h30m`."""
    lower = text.strip().lower()
    parts = _AGE_PART.findall(lower)
    if not 0 < len(parts) <= len(_SECONDS_IN) or _AGE_PART.sub("", lower):
        raise BadArgumentError(f"--max-age {text!r} needs a number and a unit, as in 30m, 2h or 1d")
    return timedelta(seconds=sum(float(count) * _SECONDS_IN[unit[0]] for count, unit in parts))


def check_age(matrix: Matrix, max_age: timedelta | None) -> Verdict:
    """Say how old the oldest relevant read is, and fail if it is older than `max_age`."""
    if matrix.oldest_read is None:
        return Verdict(True, []) if max_age is None else Verdict(False, ["No read has a time."])
    age = datetime.now(UTC) - datetime.fromisoformat(matrix.oldest_read)
    words = f"{age.days:,} days" if age.days > 2 else duration(age.total_seconds())
    said = f"The oldest relevant read is {words} old ({matrix.oldest_read})"
    if max_age is None or age <= max_age:
        return Verdict(True, [f"{said}."])
    remedy = f"Run `{matrix.refresh_command}` to refresh it."
    return Verdict(False, [f"{said}, which is more than --max-age allows.", remedy])


def check(matrix: Matrix, max_age: timedelta | None = None) -> Verdict:
    """Run the gate. An incomplete crawl fails it, since an unread page could hold a request."""
    age = check_age(matrix, max_age)
    if count_cells(matrix).outstanding:
        fault = tally(matrix)
    elif matrix.doubts:
        fault = "The crawl is incomplete."
    else:
        fault = "" if age.has_passed else "The crawl is too old."
    outcome = f"Check failed. {fault}" if fault else f"Check passed. {tally(matrix)}"
    return Verdict(not fault, [outcome, *incomplete_warning(matrix), *age.lines])


def conclude(
    whole: Matrix, matrix: Matrix, max_age: timedelta | None, *, is_check: bool
) -> Verdict:
    """Fill in the summary and the warnings, which every format shows, and return the verdict."""
    age, gate = check_age(matrix, max_age), check(matrix, max_age)
    matrix.summary = gate.lines[0] if is_check else tally(matrix)
    matrix.warnings = [
        *incomplete_warning(matrix),
        *uncounted_warning(whole, matrix),
        *matrix.unused_waivers,
    ]
    lines = [matrix.summary, *matrix.warnings, *age.lines]
    if not age.has_passed:
        matrix.warnings += age.lines
    return Verdict(gate.has_passed if is_check else age.has_passed, lines)
