"""The types of the backport matrix. Their fields are the keys of `backports --format json`."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from prcrawl.items import Confidence

Status = Literal[
    "merged", "open", "partial", "owed", "abandoned", "reverted", "failed", "missing", "unknown"
]  # fmt: skip
STATUSES: tuple[Status, ...] = get_args(Status)

# The column for requests and backports with no named branch. No real branch can have this name,
# because git forbids spaces.
ANY = "any branch"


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
