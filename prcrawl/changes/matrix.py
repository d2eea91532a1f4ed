"""The backport matrix, whose fields are the keys of its JSON, and the gate's verdict on it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from prcrawl.branch_names import ANY, BranchNames, newest_first
from prcrawl.errors import BadArgumentError
from prcrawl.items import Confidence
from prcrawl.times import duration
from prcrawl.words import short_id, short_ids

Status = Literal[
    "merged", "open", "partial", "owed", "abandoned", "reverted", "failed", "missing", "unknown"
]  # fmt: skip
STATUSES: tuple[Status, ...] = get_args(Status)
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_AGE_PART = re.compile(
    r"([0-9]{1,7}(?:\.[0-9]+)?) *"
    r"(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?) *"
)


class Cell(Struct, kw_only=True):
    """The status of one original on one branch."""

    status: Status
    # Ids of pull requests or commits. The first one decides the status.
    backports: list[str] = []
    # True if the gate counts it: a request for it stands, or the branch is owed a revert.
    asked: bool = False
    why: str
    # The URL of the label, comment or page that the status rests on.
    evidence: str | None = None
    # `medium` if the deciding backport is only inferred. None if there is no backport.
    confidence: Confidence | None = None
    # The reason that `--waivers` gives for letting it pass.
    waiver: str | None = None
    # True if a request could not be read, so that it may be meant for any branch.
    unplaced: bool = False
    # When it fell due, if it is unmet and the pages show that.
    owed_since: str | None = None

    @property
    def is_unmet(self) -> bool:
        """Whether it would fail the gate if it had no waiver."""
        return self.asked and self.status != "merged"

    @property
    def is_outstanding(self) -> bool:
        """Whether it fails the gate."""
        return self.is_unmet and self.waiver is None

    @property
    def explanation(self) -> str | None:
        """The reason to print, or None if the status and the backport's id say it all."""
        if self.waiver:
            return f"{self.why}. Waived: {self.waiver}"
        is_plain = self.status in ("merged", "open", "abandoned", "reverted")
        if is_plain and self.confidence != "medium":
            return None
        return self.why


class Row(Struct, kw_only=True):
    """An original, which is a change that was backported or should be, and its cells by branch."""

    id: str
    url: str
    title: str | None
    # A login, or the name in a pushed commit.
    author: str | None = None
    # open, closed, merged, or reverted on its own branch; None if it was not read.
    state: str | None
    cells: dict[str, Cell] = {}
    # Why the original needs no backport, or none yet.
    note: str | None = None
    # Requested branches that have no cell, for the reason in `note`. `--waivers` plays no part.
    waived: list[str] = []

    @property
    def is_outstanding(self) -> bool:
        return any(cell.is_outstanding for cell in self.cells.values())

    @property
    def full_note(self) -> str | None:
        if self.waived:
            return f"{self.note} (requested for {', '.join(self.waived)})"
        return self.note

    @property
    def reasons(self) -> list[str]:
        """The note and each cell's explanation, worded to follow the original's name."""
        reasons = [self.full_note] if self.full_note else []
        for branch, cell in self.cells.items():
            if cell.explanation:
                reasons.append(f"to {branch}, {cell.status}: {cell.explanation}")
        return reasons


class Matrix(Struct, kw_only=True):
    """A row for each original, and a column for each release branch."""

    repo: str = ""
    # The verdict and the totals, which `--missing` does not change.
    summary: str = ""
    # Whatever else a reader must know before relying on the rows, in sentences.
    warnings: list[str] = []
    # The branches of `--branch`. With none, all are judged.
    judged: list[str] = []
    # The columns: newest version first, then ANY if a row uses it.
    branches: list[str] = []
    # Newest first.
    rows: list[Row] = []
    # What the crawl did not read. Those pages may hold requests that no row shows.
    doubts: list[str] = []
    # What to do about the doubts, and which pull requests no crawl can read.
    advice: list[str] = []
    # Every branch that the store names, with a backport or not.
    known_branches: list[str] = []
    # Of the pages that the result rests on, the earliest time at which one was last checked.
    oldest_read: str | None = None
    # The command that brings all of those pages up to date.
    refresh_command: str | None = None
    # A sentence for each line of `--waivers` that excuses nothing.
    unused_waivers: list[str] = []
    # Sentences on the unmet requests that `--branch` left out, and that are for no known branch.
    uncounted: list[str] = []
    # By id: the reason for each waiver that excuses a page that cannot be read.
    waived_doubts: dict[str, str] = {}
    # With `--pull`: the number of the one pull request that was judged.
    pull: int | None = None

    def cells(self) -> Iterator[tuple[Row, str, Cell]]:
        """Yield each cell, after its row and its column."""
        for row in self.rows:
            for column, cell in row.cells.items():
                yield row, column, cell


def only_branches(matrix: Matrix, branches: Collection[str]) -> Matrix:
    """Keep only these branches, and whatever could be meant for one of them."""
    known, judged = BranchNames([*matrix.known_branches, *branches]), set(branches)

    def is_wanted(column: str) -> bool:
        return not judged.isdisjoint(known.candidates(column))

    def may_concern(column: str, cell: Cell) -> bool:
        # A request that names no branch, and that no branch has met, may be meant for any.
        return is_wanted(column) or (column == ANY and cell.is_unmet)

    left_out = defaultdict(list)
    for row, column, cell in matrix.cells():
        if cell.is_outstanding and column != ANY and not known.candidates(column):
            left_out[column].append(row.id)
    narrowed = _filtered(matrix, may_concern, is_wanted)
    narrowed.judged = newest_first(branches)
    narrowed.branches = newest_first([*branches, *narrowed.branches])
    narrowed.uncounted = [
        f"Not counted: {len(ids):,} requested for {column}, which is no branch in the crawl "
        f"({short_ids(ids, matrix.repo, most=len(ids))})."
        for column, ids in left_out.items()
    ]
    if left_out:
        narrowed.uncounted.append(
            "To count them, use --label L --branch B, which makes the label L a request for B."
        )
    return narrowed


def _filtered(
    matrix: Matrix, keeps_cell: Callable[[str, Cell], bool], keeps_waived: Callable[[str], bool]
) -> Matrix:
    rows = []
    for row in matrix.rows:
        cells = {column: cell for column, cell in row.cells.items() if keeps_cell(column, cell)}
        waived = list(filter(keeps_waived, row.waived))
        if cells or waived:
            rows.append(replace(row, cells=cells, waived=waived))
    return replace(matrix, rows=rows, branches=columns_of(rows))


def columns_of(rows: Iterable[Row]) -> list[str]:
    return newest_first(column for row in rows for column in row.cells)


def only_unmet(matrix: Matrix) -> Matrix:
    """Keep only the backports that were requested and are not merged, waived or not."""
    return _filtered(matrix, lambda _, cell: cell.is_unmet, lambda _: False)


class Verdict(Struct):
    has_passed: bool
    lines: list[str]


def count_cells(matrix: Matrix) -> Counter[str]:
    """Count the requested backports and owed reverts, each by its status or as `waived`."""
    return Counter(
        "waived" if cell.waiver else cell.status for _, _, cell in matrix.cells() if cell.asked
    )


def _tally(matrix: Matrix) -> str:
    """Give the counts in one sentence."""
    if matrix.pull is not None:
        text = f"Only #{matrix.pull} was judged."
        for row in matrix.rows:
            for reason in row.reasons:
                text += f" {short_id(row.id, matrix.repo)} {reason}."
        return text
    counts = count_cells(matrix)
    if not counts:
        return "No backport is asked for, and no revert is owed."
    parts = [f"{counts[name]:,} {name}" for name in (*STATUSES, "waived") if counts[name]]
    return f"{counts.total():,} asked for: {', '.join(parts)}."


def parse_max_age(text: str | None) -> timedelta | None:
    """Read an age such as `2h`, `90 min` or `1h30m`."""
    if text is None:
        return None
    lower = text.strip().lower()
    parts = _AGE_PART.findall(lower)
    if not 0 < len(parts) <= len(_SECONDS_IN) or _AGE_PART.sub("", lower):
        raise BadArgumentError(f"--max-age {text!r} needs a number and a unit, as in 30m, 2h or 1d")
    return timedelta(seconds=sum(float(count) * _SECONDS_IN[unit[0]] for count, unit in parts))


def _check_age(matrix: Matrix, max_age: timedelta | None) -> Verdict:
    """Say how old the oldest relevant read is, and fail if it is older than `max_age`."""
    if matrix.oldest_read is None:
        if max_age is None:
            return Verdict(True, [])
        return Verdict(False, ["No read has a time."])
    age = datetime.now(UTC) - datetime.fromisoformat(matrix.oldest_read)
    words = f"{age.days:,} days" if age.days > 2 else duration(age.total_seconds())
    said = f"The oldest relevant read is {words} old ({matrix.oldest_read})"
    if max_age is None or age <= max_age:
        return Verdict(True, [f"{said}."])
    remedy = f"Run `{matrix.refresh_command}` to refresh it."
    return Verdict(False, [f"{said}, which is more than --max-age allows.", remedy])


def check(matrix: Matrix, max_age: timedelta | None = None, *, is_gate: bool = True) -> Verdict:
    """Fill in the summary and the warnings, which every format shows, and return the verdict.

    An incomplete crawl fails the gate, since an unread page could hold a request. Without the
    gate, only the age can fail.
    """
    age = _check_age(matrix, max_age)
    matrix.summary = reason = _tally(matrix)
    has_passed = age.has_passed
    if is_gate:
        if any(row.is_outstanding for row in matrix.rows):
            has_passed = False
        elif matrix.doubts:
            has_passed, reason = False, "The crawl is incomplete."
        elif not age.has_passed:
            reason = "The crawl is too old."
        matrix.summary = f"Check {'passed' if has_passed else 'failed'}. {reason}"
    matrix.warnings = [*matrix.advice, *matrix.uncounted, *matrix.unused_waivers]
    if matrix.doubts:
        matrix.warnings.insert(
            0,
            "Some pull requests were not read, or have changed, so more backports may have been "
            f"requested: {'; '.join(matrix.doubts)}.",
        )
    lines = [matrix.summary, *matrix.warnings, *age.lines]
    if not age.has_passed:
        matrix.warnings += age.lines
    return Verdict(has_passed, lines)
