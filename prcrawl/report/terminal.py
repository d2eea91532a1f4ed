"""Prints with Rich: what the views share, and the tables of `prcrawl inspect`."""

import sys
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from prcrawl.words import visible

# The page parsers are slow to import, and only `inspect` needs them.
if TYPE_CHECKING:
    from prcrawl.inspection import Inspection

# Wide enough that a value in a file or a pipe stays on one line, where a search can find it.
_UNFOLDED_WIDTH = 100_000
_SUMMARY_LABELS = {
    "title": "Title",
    "og_title": "Open Graph title",
    "twitter_title": "X title",
    "description": "Description",
    "og_description": "Open Graph description",
    "twitter_description": "X description",
    "og_url": "Open Graph URL",
    "twitter_site": "X handle",
    "url": "URL",
    "domain": "Domain",
    "viewport": "Viewport",
}


def styled(words: str, style: str = "") -> Text:
    """Return text from the site in a form that is neither markup nor a control sequence."""
    return Text(visible(words), style)


def or_dimmed(words: str | None, stand_in: str) -> Text:
    if words:
        return styled(words)
    return Text(stand_in, "dim")


def print_rich(*renderables: object) -> None:
    """Print Rich's tables or trees, without the spaces that it pads their lines with."""
    console = Console(width=None if sys.stdout.isatty() else _UNFOLDED_WIDTH)
    with console.capture() as rendered:
        for renderable in renderables:
            console.print(renderable)
    print(*map(str.rstrip, rendered.get().splitlines()), sep="\n", flush=True)


def print_inspection(inspection: "Inspection") -> None:
    summary = _table("Summary", "Field", "Value")
    for name, label in _SUMMARY_LABELS.items():
        summary.add_row(label, or_dimmed(inspection.summary[name], "(none)"))

    meta = _table(f"Meta ({len(inspection.meta)})", "Group", "Name", "Content")
    for tag in inspection.meta:
        meta.add_row(tag.group, styled(tag.name), styled(tag.content))

    links = _table(f"Links ({len(inspection.links)})", "Zone", "Kind", "Text, target and URL")
    for link in inspection.links:
        words = or_dimmed(link.text, "(no text)")
        if link.target:
            words += styled(f"  -> {link.target}", "green")
        links.add_row(link.zone, link.kind, Text.assemble(words, "\n", styled(link.url, "cyan")))

    print_rich(summary, "", meta, "", links, "")


def _table(title: str, *headers: str) -> Table:
    table = Table(title=title, title_justify="left", title_style="bold", box=None, pad_edge=False)
    for header in headers[:-1]:
        table.add_column(header, max_width=34, overflow="fold")
    table.add_column(headers[-1], overflow="fold")
    return table
