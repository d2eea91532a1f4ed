"""Draws the matrix for a terminal: as a grid if the branches fit side by side, else as a list."""

import textwrap
from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from prcrawl.changes.matrix import Matrix, Row, Status
from prcrawl.store.nodes import short_id
from prcrawl.words import visible

_STYLES: dict[Status, str] = {
    "merged": "green",
    "open": "cyan",
    "partial": "red",
    "owed": "bold red",
    "abandoned": "red",
    "reverted": "red",
    "failed": "bold red",
    "missing": "bold red",
    "unknown": "yellow",
}
_GUTTER = Text("  ")
_NARROWEST_TITLE = 20


def rendered(matrix: Matrix, is_terminal: bool) -> Iterator[str]:
    """Yield the lines to print, in colour if they go to a terminal."""
    console = Console(force_terminal=is_terminal, highlight=False, soft_wrap=True)
    for line in _lines(matrix, console.width):
        line.rstrip()
        with console.capture() as captured:
            console.print(line)
        yield captured.get()


def _lines(matrix: Matrix, width: int) -> Iterator[Text]:
    table = [
        [Text(visible(name), "bold") for name in ("Original", "Title", *matrix.branches)],
        *(
            [
                Text(short_id(row.id, matrix.repo)),
                _title(row),
                *(_status(row, branch, matrix.repo) for branch in matrix.branches),
            ]
            for row in matrix.rows
        ),
    ]
    widths = [max(text.cell_len for text in column) for column in zip(*table, strict=True)]
    room = width - (sum(widths) - widths[1]) - len(_GUTTER) * (len(widths) - 1)
    if room < min(widths[1], _NARROWEST_TITLE):
        yield from _list(matrix, width)
        return
    widths[1] = min(widths[1], room)
    for texts in table:
        yield _GUTTER.join(map(_fitted, texts, widths))
    reasons = [
        f"{short_id(row.id, matrix.repo)} {each}" for row in matrix.rows for each in row.reasons
    ]
    if reasons:
        yield Text()
    for reason in reasons:
        yield from _wrapped(reason, width, "")


def _list(matrix: Matrix, width: int) -> Iterator[Text]:
    column = max((cell_len(visible(branch)) for branch in matrix.branches), default=0)
    for row in matrix.rows:
        name = Text(short_id(row.id, matrix.repo), "bold")
        yield _fitted(_GUTTER.join([name, _title(row)]), width)
        if note := row.full_note:
            yield from _wrapped(note, width, "  ")
        for branch, cell in row.cells.items():
            padded = _fitted(Text(visible(branch)), column)
            yield _GUTTER.join([Text(), padded, _status(row, branch, matrix.repo)])
            if cell.explanation:
                yield from _wrapped(cell.explanation, width, "    ")


def _title(row: Row) -> Text:
    return Text(visible(row.title)) if row.title else Text("(not read)", "dim")


def _status(row: Row, branch: str, repo: str) -> Text:
    cell = row.cells.get(branch)
    if cell is None:
        return Text("-", "dim")
    words = [cell.status, *(short_id(each, repo) for each in cell.backports[:1])]
    if len(cell.backports) > 1:
        words.append(f"+{len(cell.backports) - 1}")
    if cell.waiver:
        return Text(" ".join([*words, "(waived)"]), "dim")
    # Otherwise a red `abandoned` would stand unexplained beside a check that passed.
    if cell.status != "merged" and not cell.asked and not row.note:
        return Text(" ".join([*words, "(not requested)"]), "dim")
    return Text(" ".join(words), _STYLES[cell.status])


def _fitted(text: Text, width: int) -> Text:
    """Cut or pad the text to exactly this width."""
    text.truncate(width, overflow="ellipsis", pad=True)
    return text


def _wrapped(words: str, width: int, indent: str) -> Iterator[Text]:
    lines = textwrap.wrap(
        visible(words),
        max(width, _NARROWEST_TITLE),
        initial_indent=indent,
        subsequent_indent=f"{indent}  ",
        break_on_hyphens=False,
    )
    return map(Text, lines)
