"""The items of Scrapy's feed exports."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from prcrawl.arguments.selection import Selection
from prcrawl.items import ROW_TABLES, Pull
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.frontier import selected_ids
from prcrawl.store.pages import load_page

FEED_FIELDS = (*(each.name for each in fields(Pull)), *ROW_TABLES, "relations")
IN_EXTRA = "extra."


class NestedPull(dict[str, Any]):
    """A pull request's row, with its rows of the other tables inside it."""

    def __missing__(self, name: str) -> Any:
        """Give one of the user's own fields, which a feed's `fields` names as `extra.KEY`."""
        if not name.startswith(IN_EXTRA):
            raise KeyError(name)
        return (self["extra"] or {}).get(name.removeprefix(IN_EXTRA))


def nested_pulls(folder: Path, selection: Selection) -> Iterator[NestedPull]:
    with Store(folder) as store:
        edges = Edges(store)
        for item in reversed(list(selected_ids(store, selection))):
            if page := load_page(store, item):
                nested = {table: getattr(page, table) for table in ROW_TABLES}
                rest = msgspec.to_builtins(nested | {"relations": edges.touching(item)})
                yield NestedPull(msgspec.to_builtins(page.record) | rest)
