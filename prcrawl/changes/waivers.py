"""Reads a file of waivers, and lets the cells that they name pass the gate."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from w3lib.encoding import html_to_unicode

from prcrawl.branch_names import ANY, BranchNames
from prcrawl.changes.matrix import Matrix, Row
from prcrawl.changes.trust import Coverage
from prcrawl.errors import BadArgumentError
from prcrawl.store.nodes import short_id
from prcrawl.urls import commit_id, parse_id, ref_of, same_repo

_LARGEST_FILE = 5_000_000
_COMMENT = re.compile(r"#(?![0-9])|//|$")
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
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    return [_waiver(line, at, path, repo) for at, line in lines if not _COMMENT.match(line)]


def _waiver(line: str, number: int, path: Path, repo: str) -> Waiver:
    place = f"{path}, line {number}"
    match = _LINE.fullmatch(line)
    if not match:
        raise BadArgumentError(f"{place} needs an original, a branch and a reason; {_EXAMPLE}")
    item = _item(match["item"].rstrip(":"), repo)
    if item is None:
        raise BadArgumentError(f"{place} does not start with a pull request or commit; {_EXAMPLE}")
    reason = re.sub(r"^(?:[\s,:–—-]|#(?![0-9]))+", "", match["reason"])
    if not reason:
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
    rows = {row.id.lower(): row for row in matrix.rows}
    for waiver in waivers:
        row = rows.get(waiver.item.lower()) or _row_of_commit(matrix, waiver.item)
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
            item = short_id(waiver.item, matrix.repo)
            name = f"The waiver on line {waiver.line} ({item} {waiver.branch})"
            if cell and cell.waiver:
                why = "an earlier line waives the same"
            elif cell and cell.status == "merged":
                why = cell.why
            elif not cell and column not in (*known.names, *matrix.branches, ANY):
                close = get_close_matches(column, known.names, n=1)
                guess = f"; did you mean {close[0]}?" if close else "."
                matrix.unused_waivers.append(f"{name} names no branch in the crawl{guess}")
                continue
            else:
                why = (row and row.note) or "nothing is owed there"
            matrix.unused_waivers.append(f"{name} no longer applies: {why}.")


def _row_of_commit(matrix: Matrix, item: str) -> Row | None:
    """Find the row of a commit whose SHA may be shortened."""
    if "@" not in item:
        return None
    return next((row for row in matrix.rows if row.id.lower().startswith(item.lower())), None)
