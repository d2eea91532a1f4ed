"""The types of the backport matrix. Their fields are the keys of `backports --format json`."""

from dataclasses import dataclass, field
from typing import Literal, get_args

Status = Literal["merged", "open", "abandoned", "reverted", "failed", "missing", "unknown"]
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
    # True if a label or comment requested the backport, and the request is not waived.
    asked: bool = False
    why: str
    # The URL of the label, comment or page that the status rests on.
    evidence: str | None = None

    @property
    def is_outstanding(self) -> bool:
        return self.asked and self.status != "merged"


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
    # Requested branches that have no cell, for the reason in `note`.
    waived: list[str] = field(default_factory=list)

    @property
    def full_note(self) -> str | None:
        return f"{self.note} (requested for {', '.join(self.waived)})" if self.waived else self.note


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
