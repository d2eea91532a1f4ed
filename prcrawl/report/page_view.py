"""Prints one page's summary, meta tags and links, as tables."""

from typing import TextIO

from rich.table import Column, Table
from rich.text import Text

from prcrawl.inspection import Inspection, Summary
from prcrawl.items import Link
from prcrawl.words import print_rich, visible


def print_inspection(inspection: Inspection, file: TextIO) -> None:
    tables = (
        _table("Summary", ["Field", "Value"], _summary_rows(inspection.summary)),
        _table(
            f"Meta ({len(inspection.meta)})",
            ["Group", "Name", "Content"],
            [[_text(tag.group), _text(tag.name), _text(tag.content)] for tag in inspection.meta],
        ),
        _table(
            f"Links ({len(inspection.links)})",
            ["Zone", "Kind", "Text, target and URL"],
            [[_text(link.zone), _text(link.kind), _link(link)] for link in inspection.links],
        ),
    )
    for table in tables:
        print_rich(file, table, "")


def _summary_rows(summary: Summary) -> list[list[Text]]:
    fields = {
        "Title": summary.title,
        "Open Graph title": summary.og_title,
        "X title": summary.twitter_title,
        "Description": summary.description,
        "Open Graph description": summary.og_description,
        "X description": summary.twitter_description,
        "Open Graph URL": summary.og_url,
        "X handle": summary.twitter_site,
        "URL": summary.url,
        "Domain": summary.domain,
        "Viewport": summary.viewport,
    }
    return [
        [_text(name), _text(value) if value else _text("(none)", "dim")]
        for name, value in fields.items()
    ]


def _table(title: str, headers: list[str], rows: list[list[Text]]) -> Table:
    *labels, value = headers
    table = Table(
        *(Column(label, max_width=34, overflow="fold") for label in labels),
        Column(value, overflow="fold"),
        title=title,
        title_justify="left",
        title_style="bold",
        box=None,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*row)
    return table


def _link(link: Link) -> Text:
    cell = _text(link.text) if link.text else _text("(no text)", "dim")
    if link.target:
        cell.append_text(_text(f"  -> {link.target}", "green"))
    return Text("\n").join([cell, _text(link.url, "cyan")])


def _text(value: str, style: str = "") -> Text:
    return Text(visible(value), style=style)
