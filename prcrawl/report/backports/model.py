"""The backport matrix."""

from dataclasses import dataclass, field
from typing import Literal, get_args

Status = Literal["merged", "open", "abandoned", "reverted", "failed", "missing", "unknown"]
STATUSES: tuple[Status, ...] = get_args(Status)

# The column for what names no branch. The space keeps it apart from every branch that git allows.
ANY = "any branch"


@dataclass(slots=True, kw_only=True)
class Cell:
    status: Status
    # Ids of pull requests or commits, the one that gives the status first.
    backports: list[str] = field(default_factory=list)
    # A label or comment asked for it, and the original owes it.
    asked: bool = False
    why: str
    # The URL of what states it.
    evidence: str | None = None

    @property
    def is_outstanding(self) -> bool:
        return self.asked and self.status != "merged"


@dataclass(slots=True, kw_only=True)
class Row:
    """An original."""

    id: str
    url: str
    title: str | None
    # open, closed, merged, or reverted on its own branch; None if it was not read.
    state: str | None
    cells: dict[str, Cell] = field(default_factory=dict)
    # Why it owes no backport, or none yet.
    note: str | None = None
    # Branches that were asked for, and have no cell because of `note`.
    waived: list[str] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class Matrix:
    repo: str = ""
    # The columns: newest version first, then ANY if a row uses it.
    branches: list[str] = field(default_factory=list)
    # Newest first.
    rows: list[Row] = field(default_factory=list)
    # Why there may be asks that no row shows.
    doubts: list[str] = field(default_factory=list)
    # Every branch that the store names, with a backport or not.
    known_branches: list[str] = field(default_factory=list)


def note_of(row: Row) -> str | None:
    return f"{row.note} (asked for {', '.join(row.waived)})" if row.waived else row.note
