"""Reads a list of repositories from a text or CSV file."""

import csv
import re
from pathlib import Path

from w3lib.encoding import html_to_unicode

from prcrawl.arguments.repo_names import RepoChoice, parse_repo, without_repeats
from prcrawl.errors import BadArgumentError

MAX_BYTES = 1024 * 1024

# `o/r#969` and `o/r #969` name a pull request.
_COMMENT = re.compile(r"^\W*?#.*|^```.*|\s#(?!\d+\s*$).*")
_PLACEHOLDER = re.compile(r"owner/(?:name|repo|repository)", re.IGNORECASE)
_HEADING = re.compile(
    r"(?:(?:github|git|full|clone|html|owner|org)[\s_-]*)*"
    r"(?:repo|repositor(?:y|ie)|name|url|link|project|slug|nwo)s?(?:[\s_-]*(?:name|url|list))?:?",
    re.IGNORECASE,
)


def read_repo_list(path: Path) -> list[RepoChoice]:
    rows = [(number, cells) for number, line in _lines(path) if (cells := _cells(line))]
    if path.suffix.lower() == ".csv" and rows and _PLACEHOLDER.fullmatch(rows[0][1][0]):
        rows[0][1][0] = "repo"
    first_repo = next((n for n, cells in rows if _repos_in(cells)), float("inf"))
    headings = [n for n, cells in rows if n < first_repo and any(map(_HEADING.fullmatch, cells))]
    choices: list[RepoChoice] = []
    for number, cells in rows:
        # Only a heading shows that the lines above it are a title, and not misspelt names.
        if headings and number <= headings[-1]:
            continue
        found = _repos_in(cells)
        if not found or (len(found) < len(cells) and not headings):
            bad = next(cell for cell in cells if not _repos_in([cell]))
            raise BadArgumentError(
                f"{path}, line {number}: {bad[:80]!r} is not a repository; write OWNER/NAME or "
                "its URL, or start the line with #"
            )
        choices += found[:1] if headings else found
    if not choices:
        raise BadArgumentError(f"{path} names no repository")
    return without_repeats(choices)


def _lines(path: Path) -> list[tuple[int, str]]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise BadArgumentError(f"cannot read {path}: {reason}") from None
    if len(content) > MAX_BYTES:
        raise BadArgumentError(
            f"{path} is over 1 MiB, which is too long for a list of repositories"
        )
    text = html_to_unicode(None, content)[1]
    if "\0" in text or len(max(text.splitlines(), key=len, default="")) > csv.field_size_limit():
        raise BadArgumentError(f"{path} is not a list of repositories; save it as text or CSV")
    return list(enumerate(text.splitlines(), 1))


def _cells(line: str) -> list[str]:
    line = re.sub(r"[;\t]", ",", _COMMENT.sub("", line))
    cells = next(csv.reader([line], skipinitialspace=True), [])
    return [text for cell in cells if (text := re.sub(r"^[-*]\s+", "", cell.strip()))]


def _repos_in(cells: list[str]) -> list[RepoChoice]:
    found = []
    for cell in cells:
        try:
            found.append(parse_repo(cell))
        except BadArgumentError:
            continue
    return found
