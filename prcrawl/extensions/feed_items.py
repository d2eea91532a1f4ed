"""The items of Scrapy's feed exports."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
from scrapy.settings import BaseSettings

from prcrawl.arguments.selection import Selection
from prcrawl.errors import PrcrawlError
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.folders import check_writable
from prcrawl.store.frontier import selected_ids
from prcrawl.store.pages import load_page


def nested_pulls(folder: Path, selection: Selection) -> Iterator[dict[str, Any]]:
    with Store(folder) as store:
        edges = Edges(store)
        for item in reversed(list(selected_ids(store, selection))):
            if page := load_page(store, item):
                nested = {"events": page.events, "links": page.links, "meta": page.meta}
                rest = msgspec.to_builtins(nested | {"relations": edges.touching(item)})
                yield msgspec.to_builtins(page.record) | rest


def check_feed_paths(settings: BaseSettings) -> None:
    """Feeds are written last, and hours are too long to wait for a typing mistake."""
    for uri in map(str, settings.getdict("FEEDS")):
        if not urlsplit(uri).scheme and "%(" not in uri:
            if Path(uri).is_dir():
                raise PrcrawlError(f"cannot write to {uri}: it is a folder")
            check_writable(Path(uri).parent)
