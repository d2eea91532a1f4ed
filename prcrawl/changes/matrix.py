"""The backport matrix, and its parts by branch. The fields are the keys of its JSON."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from typing import Literal, get_args

from prcrawl.branch_names import ANY, BranchNames, newest_first
from prcrawl.errors import BadArgumentError
from prcrawl.items import Confidence
from prcrawl.store.nodes import short_id, short_ids
from prcrawl.times import duration

Status = Literal[
    "merged", "open", "partial", "owed", "abandoned", "reverted", "failed", "missing", "unknown"
]  # fmt: skip
STATUSES: tuple[Status, ...] = get_args(Status)
_BRANCHES_NAMED = 8


@dataclass(slots=True, kw_only=True)
class Cell:
    """The status of one original on one branch."""

    status: Status
    # Ids of pull requests or commits. The first one decides the status.
    backports: list[str] = field(default_factory=list)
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
        return None if is_plain and self.confidence != "medium" else self.why


@dataclass(slots=True, kw_only=True)
class Row:
    """An original, which is a change that was backported or should be, and its cells by branch."""

    id: str
    url: str
    title: str | None
    # A login, or the name in a pushed commit.
    author: str | None = None
    # open, closed, merged, or reverted on its own branch; None if it was not read.
    state: str | None
    cells: dict[str, Cell] = field(default_factory=dict)
    # Why the original needs no backport, or none yet.
    note: str | None = None
    # Requested branches that have no cell, for the reason in `note`. `--waivers` plays no part.
    waived: list[str] = field(default_factory=list)

    @property
    def full_note(self) -> str | None:
        return f"{self.note} (requested for {', '.join(self.waived)})" if self.waived else self.note

    @property
    def reasons(self) -> list[str]:
        """The note and each cell's explanation, worded to follow the original's name."""
        explained = [
            f"to {branch}, {cell.status}: {cell.explanation}"
            for branch, cell in self.cells.items()
            if cell.explanation
        ]
        return [self.full_note, *explained] if self.full_note else explained


@dataclass(slots=True, kw_only=True)
class Matrix:
    """A row for each original, and a column for each release branch."""

    repo: str = ""
    # The verdict and the totals, which `--missing` does not change.
    summary: str = ""
    # Whatever else a reader must know before relying on the rows, in sentences.
    warnings: list[str] = field(default_factory=list)
    # The branches of `--branch`. With none, all are judged.
    judged: list[str] = field(default_factory=list)
    # The columns: newest version first, then ANY if a row uses it.
    branches: list[str] = field(default_factory=list)
    # Newest first.
    rows: list[Row] = field(default_factory=list)
    # What the crawl did not read. Those pages may hold requests that no row shows.
    doubts: list[str] = field(default_factory=list)
    # What to do about the doubts, and which pull requests no crawl can read.
    advice: list[str] = field(default_factory=list)
    # Every branch that the store names, with a backport or not.
    known_branches: list[str] = field(default_factory=list)
    # Of the pages that the result rests on, the earliest time at which one was last checked.
    oldest_read: str | None = None
    # The command that brings all of those pages up to date.
    refresh_command: str | None = None
    # A sentence for each line of `--waivers` that excuses nothing.
    unused_waivers: list[str] = field(default_factory=list)
    # By id: the reason for each waiver that excuses a page that cannot be read.
    waived_doubts: dict[str, str] = field(default_factory=dict)
    # With `--pull`: the number of the one pull request that was judged.
    pull: int | None = None


def find_branch(matrix: Matrix, name: str, *, may_be_new: bool = False) -> str:
    """Return the branch that `--branch` means.

    An unknown name is refused, because a misspelt branch has no requests and would pass the gate.
    """
    named = {*matrix.branches, *(each for row in matrix.rows for each in row.waived)} - {ANY}
    found = BranchNames(matrix.known_branches).candidates(name)
    if len(found) != 1:
        found = BranchNames(named).candidates(name) if not found or name in named else found
    if len(found) == 1:
        return found[0]
    if found:
        raise BadArgumentError(f"--branch {name!r} could mean {' or '.join(found)}")
    if may_be_new:
        return name
    known = newest_first([*named, *matrix.known_branches])
    message = f"--branch {name!r} matches no branch in the crawl of {matrix.repo}"
    if close := get_close_matches(name, known, n=1, cutoff=0.5):
        message += f"; did you mean {close[0]}?"
    elif known:
        more = ", …" if len(known) > _BRANCHES_NAMED else ""
        message += f"; its branches are {', '.join(known[:_BRANCHES_NAMED])}{more}"
    raise BadArgumentError(message)


def refuse_trunk(matrix: Matrix, trunk: str) -> None:
    """Refuse to gate a trunk that takes no backports, which would pass whatever is owed."""
    requested = {name for row in matrix.rows for name in row.waived}
    for row in matrix.rows:
        requested.update(name for name, cell in row.cells.items() if cell.asked)
    # A stray forward port does not make it a release branch.
    if trunk in requested or (trunk in matrix.branches and not requested):
        return
    raise BadArgumentError(
        f"--branch {trunk!r} is the trunk, to which no backport is requested; "
        "name a release branch, or leave out --branch to judge them all"
    )


def only_branches(matrix: Matrix, branches: Collection[str]) -> Matrix:
    """Keep only these branches, and whatever could be meant for one of them."""
    known = BranchNames([*matrix.known_branches, *branches])

    def is_wanted(column: str) -> bool:
        return any(each in branches for each in known.candidates(column))

    def may_concern(column: str, cell: Cell) -> bool:
        # A request that names no branch, and that no branch has met, may be meant for any.
        return is_wanted(column) or (column == ANY and cell.is_unmet)

    narrowed = _filtered(matrix, may_concern, is_wanted)
    narrowed.judged = newest_first(branches)
    narrowed.branches = newest_first([*branches, *narrowed.branches])
    return narrowed


def uncounted_warning(whole: Matrix, narrowed: Matrix) -> list[str]:
    """Name the unmet requests that `--branch` left out, and that are for no known branch."""
    kept = {(row.id, column) for row in narrowed.rows for column in row.cells}
    known = BranchNames(whole.known_branches)
    left_out = defaultdict(list)
    for row in whole.rows:
        for column, cell in row.cells.items():
            if cell.is_outstanding and (row.id, column) not in kept:
                left_out[column].append(row.id)
    lines = [
        f"Not counted: {len(ids):,} requested for {column}, which is no branch in the crawl "
        f"({short_ids(ids, whole.repo, most=len(ids))})."
        for column, ids in left_out.items()
        if not known.candidates(column)
    ]
    how = "To count them, use --label L --branch B, which makes the label L a request for B."
    return [*lines, how] if lines else []


def only_unmet(matrix: Matrix) -> Matrix:
    """Keep only the backports that were requested and are not merged, waived or not."""
    return _filtered(matrix, lambda _, cell: cell.is_unmet, lambda _: False)


def _filtered(
    matrix: Matrix, keeps_cell: Callable[[str, Cell], bool], keeps_waived: Callable[[str], bool]
) -> Matrix:
    rows = [
        replace(
            row,
            cells={column: cell for column, cell in row.cells.items() if keeps_cell(column, cell)},
            waived=list(filter(keeps_waived, row.waived)),
        )
        for row in matrix.rows
    ]
    rows = [row for row in rows if row.cells or row.waived]
    columns = newest_first(column for row in rows for column in row.cells)
    return replace(matrix, rows=rows, branches=columns)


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
