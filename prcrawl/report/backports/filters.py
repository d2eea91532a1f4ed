"""Narrows the matrix to what `--branch` and `--missing` select."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from difflib import get_close_matches

from prcrawl.branch_names import BranchNames, newest_first
from prcrawl.errors import BadArgumentError
from prcrawl.report.backports.model import ANY, Cell, Matrix

_BRANCHES_NAMED = 8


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


def only_branches(matrix: Matrix, branches: Collection[str]) -> Matrix:
    """Keep only these branches, and whatever could be meant for one of them."""
    known = BranchNames([*matrix.known_branches, *branches])

    def is_wanted(column: str) -> bool:
        return any(each in branches for each in known.candidates(column))

    def may_concern(column: str, cell: Cell) -> bool:
        # An unknown status with no branch is a request, or a backport, that could not be placed.
        is_unplaced = column == ANY and cell.asked and cell.status == "unknown"
        return is_unplaced or is_wanted(column)

    narrowed = _filtered(matrix, may_concern, is_wanted)
    narrowed.branches = newest_first([*branches, *narrowed.branches])
    return narrowed


def uncounted_warning(whole: Matrix, narrowed: Matrix) -> list[str]:
    """Name the unmet requests that `--branch` left out, and that are for no known branch."""
    kept = {(row.id, column) for row in narrowed.rows for column in row.cells}
    left_out = Counter(
        column
        for row in whole.rows
        for column, cell in row.cells.items()
        if cell.is_outstanding and (row.id, column) not in kept
    )
    known = BranchNames(whole.known_branches)
    lines = [
        f"Not counted: {count:,} requested without naming a branch, and not merged on any branch."
        if column == ANY
        else f"Not counted: {count:,} requested for {column}, which is no branch in the crawl."
        for column, count in left_out.items()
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
