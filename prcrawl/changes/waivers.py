"""Reads a file of waivers, and lets the cells that they name pass the gate."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from prcrawl.arguments.values import read_text
from prcrawl.branch_names import ANY, BranchNames
from prcrawl.changes.catalogue import Change
from prcrawl.changes.holding import Changes
from prcrawl.changes.matrix import Cell, Matrix
from prcrawl.changes.trust import Coverage
from prcrawl.errors import BadArgumentError
from prcrawl.urls import Ref, parse_id, ref_of, same_repo
from prcrawl.words import guess_or_stop, short_id

_COMMENT = re.compile(r"[\s\",;]*(?:#(?![0-9])|//|sep=|$)")
# What ends the first cell of a spreadsheet's row.
_DELIMITER = re.compile(r'(?:"[^"]*"|[^\s,;"]*)([,;\t])')
# A number as a spreadsheet shows it: `1,231`, `1 231` or `1231.0`.
_FORMATTED_NUMBER = re.compile(r"[0-9]{1,3}[,.\s][0-9]{3}|[0-9]+\.0")
# The headings of the original, the branch and the reason, the surest first.
_HEADINGS = (
    (r"original|\bprs?\b|pull|number|#", r"\bid\b|url|link|commit|sha|change|item"),
    ("branch",),
    ("reason|justification|rationale", "waiver", "why|comment|note"),
)
_LINE = re.compile(
    rf"(?:[-*]\s+)?(?P<item>[^\s,]+)[\s,]+(?P<branch>[\"']?{ANY}\b[\"']?|[^\s,]+)(?P<reason>.*)",
    re.IGNORECASE,
)
# Stands for a cell that the matrix does not have.
_NOT_ASKED = Cell(status="missing", why="")
_EXAMPLE = "write a line such as `#205 1.x the reason`"


@dataclass(frozen=True, slots=True)
class Waiver:
    """A person's decision that one original need not reach one branch."""

    ref: Ref
    branch: str
    reason: str
    # How a warning names it.
    name: str

    def id_among(self, ids: Iterable[str]) -> str:
        """Return its id, with a shortened SHA completed from `ids`. All are in lower case."""
        wanted = self.ref.id.lower()
        if self.ref.sha:
            return next((id_ for id_ in ids if id_.startswith(wanted)), wanted)
        return wanted

    def unused(self, why: str) -> str:
        return f"{self.name} no longer applies: {why}."

    def misspelt(self, known: BranchNames) -> str:
        guess = guess_or_stop(self.branch, known.names)
        return f"{self.name} names no branch in the crawl{guess}"


def read_waivers(path: Path | None, repo: str) -> list[Waiver]:
    if path is None:
        return []
    text = read_text(path, most_mib=5)
    try:
        return [_waiver(line, number, path, repo) for number, line in _lines(text, repo)]
    except csv.Error as error:
        raise BadArgumentError(f"{path}, {error}") from None


def _lines(text: str, repo: str) -> Iterator[tuple[int, str]]:
    """Yield each waiver with its line number. A spreadsheet's row becomes a plain line."""
    lines = text.splitlines()
    start, delimiter, columns = _header(lines, repo)
    numbered = enumerate(lines[start:], start + 1)
    for number, line in numbered:
        if _COMMENT.match(line):
            continue
        if delimiter:
            separator = delimiter
        elif first_cell := _DELIMITER.match(line):
            separator = first_cell[1]
        else:
            yield number, line.strip()
            continue
        # A quoted cell may go on in the next lines.
        source = chain([line], (f" {more}" for _, more in numbered))
        try:
            cells = next(csv.reader(source, delimiter=separator, strict=True))
        except csv.Error:
            raise csv.Error(f"line {number} has a quote that does not end its cell") from None
        if columns:
            cells = [cells[column] for column in columns if column < len(cells)]
        cells = list(filter(str.strip, cells))
        if cells and _FORMATTED_NUMBER.fullmatch(cells[0]):
            cells[0] = re.sub(r"\D", "", cells[0].removesuffix(".0"))
        yield number, " ".join([*cells[:2], separator.join(cells[2:])]).strip()


def _header(lines: list[str], repo: str) -> tuple[int, str | None, list[int]]:
    """Find a header above the first waiver. Return its line, delimiter and three columns."""
    for number, line in enumerate(lines, 1):
        if _COMMENT.match(line):
            continue
        if _original(re.split(r'[\s,;"]+', line.strip(' \t,;"-*'))[0], repo):
            break
        delimiter = max(",;\t", key=line.count)
        names = next(csv.reader([line.lower()], delimiter=delimiter))
        columns = [_column(names, patterns) for patterns in _HEADINGS]
        if -1 in columns:
            continue
        if len(set(columns)) == len(_HEADINGS):
            return number, delimiter, columns
        return number, None, []
    return 0, None, []


def _column(names: list[str], patterns: Iterable[str]) -> int:
    """Return the place of the heading that fits best, or -1 if none does."""
    for pattern in patterns:
        for column, name in enumerate(names):
            if re.search(pattern, name):
                return column
    return -1


def _waiver(line: str, number: int, path: Path, repo: str) -> Waiver:
    place = f"{path}, line {number}"
    if "\N{REPLACEMENT CHARACTER}" in line:
        raise BadArgumentError(f"{place} is not in UTF-8; save the file as UTF-8 or “CSV UTF-8”")
    match = _LINE.fullmatch(line)
    if not match:
        raise BadArgumentError(f"{place} needs an original, a branch and a reason; {_EXAMPLE}")
    ref = _original(match["item"], repo)
    if ref is None:
        raise BadArgumentError(f"{place} does not start with a pull request or commit; {_EXAMPLE}")
    reason = re.sub(r"^(?:[\s,:–—-]|#(?![0-9]))+", "", match["reason"])
    if not reason.strip("\"' "):
        raise BadArgumentError(f"{place} gives no reason; {_EXAMPLE}")
    branch = match["branch"].strip("\"'`:")
    if branch.lower() == ANY:
        branch = ANY
    name = f"The waiver on line {number} ({short_id(ref.id, repo)} {branch})"
    return Waiver(ref, branch, reason, name)


def _original(text: str, repo: str) -> Ref | None:
    """Return what a number, a SHA, an id or a URL names."""
    text = text.rstrip(":")
    if re.fullmatch(r"#[0-9]{1,9}|[0-9]{1,6}", text):
        return Ref("pull", repo, int(text.lstrip("#")))
    if re.fullmatch(r"[0-9a-fA-F]{7,40}", text):
        return Ref("commit", repo, sha=text.lower())
    if "://" in text:
        return ref_of(text, text)
    return parse_id(text)


def waive_doubts(
    coverage: Coverage, waivers: Collection[Waiver], judged: Collection[str], known: BranchNames
) -> None:
    """Let waivers excuse the pages that no rerun can read."""
    waived_for = defaultdict(set)
    for waiver in waivers:
        waived_for[waiver.ref.id].add(known.column(waiver.branch))
    for waiver in waivers:
        if not same_repo(waiver.ref.repo, coverage.store.repo):
            continue
        columns = waived_for[waiver.ref.id]
        if judged and columns.isdisjoint([*judged, ANY]):
            continue
        is_for_all = ANY in columns or columns.issuperset(judged or [ANY])
        coverage.waive(waiver.ref.number, waiver.reason, is_for_all_branches=is_for_all)


def apply_waivers(
    matrix: Matrix, waivers: Iterable[Waiver], changes: Changes, branches: Collection[str] = ()
) -> None:
    """Mark the waived cells, and list the waivers that excuse nothing.

    With `branches`, the waivers for other branches are not listed, as those were not judged.
    """
    known = BranchNames(matrix.known_branches)
    not_judged = set(known.names).difference(branches or known.names)
    rows = {row.id.lower(): row for row in matrix.rows}
    for waiver in waivers:
        cells, note = {}, None
        if row := rows.get(waiver.id_among(rows)):
            cells, note = row.cells, row.note
        column = _waived_column(waiver, cells, known)
        cell = cells.get(column, _NOT_ASKED)
        if cell.is_outstanding:
            cell.waiver = waiver.reason
            continue
        if waiver.ref.id in matrix.waived_doubts:
            continue
        if column in not_judged:
            continue
        if cell.waiver:
            warning = waiver.unused("an earlier line waives the same")
        elif cell.status == "merged":
            warning = waiver.unused(cell.why)
        elif column not in (*known.names, *matrix.branches, ANY):
            warning = waiver.misspelt(known)
        elif _declines_candidate(waiver, changes, column):
            continue
        else:
            warning = waiver.unused(note or "nothing is owed there")
        matrix.unused_waivers.append(warning)


def _waived_column(waiver: Waiver, columns: Collection[str], known: BranchNames) -> str:
    if waiver.branch in columns:
        return waiver.branch
    column = known.column(waiver.branch)
    if column in columns:
        return column
    # A request may be for a branch that does not exist.
    return BranchNames(set(columns).difference(known.names)).column(column)


def _declines_candidate(waiver: Waiver, changes: Changes, branch: str) -> bool:
    """Whether `--candidates`, which may share the file, would list the change without it."""
    change = changes.change(waiver.ref.id)
    if change.head is None:
        return False
    if branch not in changes.graph.branch_bits:
        return False
    return not changes.trace(change).is_on(branch)


def waive_candidates(
    lacking: Iterable[Change], waivers: Iterable[Waiver], changes: Changes, branch: str
) -> tuple[dict[str, str], list[str]]:
    """Return the reason for each declined change, and a sentence for each idle waiver."""
    refs = changes.graph.refs
    known = BranchNames(refs.branches)
    ids = {change.id.lower(): change.id for change in lacking}
    waived: dict[str, str] = {}
    unused = []
    for waiver in waivers:
        column = known.column(waiver.branch)
        if column not in (*known.names, ANY):
            unused.append(waiver.misspelt(known))
        elif column != branch:
            continue
        elif id_ := ids.get(waiver.id_among(ids)):
            waived.setdefault(id_, waiver.reason)
        # The gate, which may share the file, needs the waiver of a revert that is owed.
        elif not changes.trace(changes.change(waiver.ref.id)).holding(refs.trunk).reverted_by:
            unused.append(waiver.unused("it is no candidate"))
    return waived, unused
