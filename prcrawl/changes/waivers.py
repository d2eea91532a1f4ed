"""Reads a file of waivers, and lets the cells that they name pass the gate."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain
from pathlib import Path

from w3lib.encoding import html_to_unicode

from prcrawl.branch_names import ANY, BranchNames
from prcrawl.changes.matrix import Matrix
from prcrawl.changes.trust import Coverage
from prcrawl.errors import BadArgumentError
from prcrawl.store.nodes import short_id
from prcrawl.urls import commit_id, parse_id, ref_of, same_repo

_LARGEST_FILE = 5_000_000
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
_EXAMPLE = "write a line such as `#205 1.x the reason`"


@dataclass(frozen=True, slots=True)
class Waiver:
    """A person's decision that one original need not reach one branch."""

    item: str
    branch: str
    reason: str
    line: int

    def find_in(self, ids: Mapping[str, str]) -> str | None:
        """Return the id that it names, of these by their lower case. A SHA may be shortened."""
        item = self.item.lower()
        if "@" in item:
            item = next((id_ for id_ in ids if id_.startswith(item)), item)
        return ids.get(item)

    def unused(self, repo: str, why: str) -> str:
        return f"{self._name(repo)} no longer applies: {why}."

    def misspelt(self, repo: str, known: BranchNames) -> str:
        close = get_close_matches(self.branch, known.names, n=1)
        guess = f"; did you mean {close[0]}?" if close else "."
        return f"{self._name(repo)} names no branch in the crawl{guess}"

    def _name(self, repo: str) -> str:
        return f"The waiver on line {self.line} ({short_id(self.item, repo)} {self.branch})"


def read_waivers(path: Path, repo: str) -> list[Waiver]:
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise BadArgumentError(f"--waivers {path} cannot be read: {error.strerror}") from None
    if len(content) > _LARGEST_FILE:
        raise BadArgumentError(f"--waivers {path} is larger than 5 MB")
    # This honours a byte order mark, which Windows editors and PowerShell write.
    _, text = html_to_unicode("charset=utf-8", content)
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
        first_cell = _DELIMITER.match(line)
        if not (separator := delimiter or (first_cell and first_cell[1])):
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
        cells = [cell for cell in cells if cell.strip()]
        if cells and _FORMATTED_NUMBER.fullmatch(cells[0]):
            cells[0] = re.sub(r"\D", "", cells[0].removesuffix(".0"))
        yield number, " ".join([*cells[:2], separator.join(cells[2:])]).strip()


def _header(lines: list[str], repo: str) -> tuple[int, str | None, list[int]]:
    """Find a header above the first waiver. Return its line, delimiter and three columns."""
    for number, line in enumerate(lines, 1):
        if _COMMENT.match(line):
            continue
        if _item(re.split(r'[\s,;"]+', line.strip(' \t,;"-*'))[0].rstrip(":"), repo):
            break
        delimiter = max(",;\t", key=line.count)
        names = next(csv.reader([line.lower()], delimiter=delimiter))
        item, branch, reason = (_column(names, patterns) for patterns in _HEADINGS)
        if item is None or branch is None or reason is None:
            continue
        if len({item, branch, reason}) == 3:
            return number, delimiter, [item, branch, reason]
        return number, None, []
    return 0, None, []


def _column(names: list[str], patterns: Iterable[str]) -> int | None:
    for pattern in patterns:
        for column, name in enumerate(names):
            if re.search(pattern, name):
                return column
    return None


def _waiver(line: str, number: int, path: Path, repo: str) -> Waiver:
    place = f"{path}, line {number}"
    if "\N{REPLACEMENT CHARACTER}" in line:
        raise BadArgumentError(f"{place} is not in UTF-8; save the file as UTF-8 or “CSV UTF-8”")
    match = _LINE.fullmatch(line)
    if not match:
        raise BadArgumentError(f"{place} needs an original, a branch and a reason; {_EXAMPLE}")
    item = _item(match["item"].rstrip(":"), repo)
    if item is None:
        raise BadArgumentError(f"{place} does not start with a pull request or commit; {_EXAMPLE}")
    reason = re.sub(r"^(?:[\s,:–—-]|#(?![0-9]))+", "", match["reason"])
    if not reason.strip("\"' "):
        raise BadArgumentError(f"{place} gives no reason; {_EXAMPLE}")
    branch = match["branch"].strip("\"'`:")
    return Waiver(item, ANY if branch.lower() == ANY else branch, reason, number)


def _item(text: str, repo: str) -> str | None:
    """Return the id that a number, a SHA, an id or a URL names."""
    if re.fullmatch(r"#[0-9]{1,9}|[0-9]{1,6}", text):
        return f"{repo}#{int(text.lstrip('#'))}"
    if re.fullmatch(r"[0-9a-fA-F]{7,40}", text):
        return commit_id(repo, text.lower())
    ref = ref_of(text, text) if "://" in text else parse_id(text)
    return ref.id if ref else None


def waive_doubts(
    coverage: Coverage, waivers: Collection[Waiver], judged: Collection[str], known: BranchNames
) -> None:
    """Let waivers excuse the pages that no rerun can read."""
    waived_for = defaultdict(set)
    for waiver in waivers:
        waived_for[waiver.item].add(known.column(waiver.branch))
    for waiver in waivers:
        ref, columns = parse_id(waiver.item), waived_for[waiver.item]
        if ref is None or not same_repo(ref.repo, coverage.store.repo):
            continue
        if judged and columns.isdisjoint([*judged, ANY]):
            continue
        is_for_all = ANY in columns or bool(judged and columns.issuperset(judged))
        coverage.waive(ref.number, waiver.reason, is_for_all_branches=is_for_all)


def apply_waivers(
    matrix: Matrix, waivers: Iterable[Waiver], branches: Collection[str] = ()
) -> None:
    """Mark the waived cells, and list the waivers that excuse nothing.

    With `branches`, the waivers for other branches are not listed, as those were not judged.
    """
    known = BranchNames(matrix.known_branches)
    rows = {row.id: row for row in matrix.rows}
    ids = {id_.lower(): id_ for id_ in rows}
    for waiver in waivers:
        row = rows.get(waiver.find_in(ids) or "")
        is_exact = row is not None and waiver.branch in row.cells
        column = waiver.branch if is_exact else known.column(waiver.branch)
        if row and column not in row.cells:
            column = BranchNames(row.cells.keys() - set(known.names)).column(column)
        cell = row.cells.get(column) if row else None
        if cell and cell.is_outstanding:
            cell.waiver = waiver.reason
        elif waiver.item in matrix.waived_doubts:
            continue
        elif not branches or column in branches or column not in known.names:
            if cell and cell.waiver:
                why = "an earlier line waives the same"
            elif cell and cell.status == "merged":
                why = cell.why
            elif not cell and column not in (*known.names, *matrix.branches, ANY):
                matrix.unused_waivers.append(waiver.misspelt(matrix.repo, known))
                continue
            else:
                why = (row and row.note) or "nothing is owed there"
            matrix.unused_waivers.append(waiver.unused(matrix.repo, why))


def waive_candidates(
    lacking: Iterable[str], waivers: Iterable[Waiver], repo: str, branch: str, known: BranchNames
) -> tuple[dict[str, str], list[str]]:
    """Return the reason for each declined change, and a sentence for each idle waiver."""
    ids = {id_.lower(): id_ for id_ in lacking}
    waived: dict[str, str] = {}
    unused = []
    for waiver in waivers:
        column = known.column(waiver.branch)
        if column not in (*known.names, ANY):
            unused.append(waiver.misspelt(repo, known))
        elif column != branch:
            continue
        elif id_ := waiver.find_in(ids):
            waived.setdefault(id_, waiver.reason)
        else:
            unused.append(waiver.unused(repo, "it is no candidate"))
    return waived, unused
