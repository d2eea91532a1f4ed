"""The queries that only the report and `show` need."""

from collections.abc import Iterator
from typing import Any

from prcrawl.store.database import Store
from prcrawl.store.pages import load_record


def is_listed(store: Store, item: str) -> bool:
    """Whether the item is in the tables. A page with the role `SEEN` is not."""
    return bool(store.one("SELECT role > 0 FROM items WHERE id = ?", item))


def newest_records(store: Store, kind: str) -> Iterator[Any]:
    """Yield the listed records of one kind, newest first, starting with the crawled repository."""
    rows = store.db.execute(
        """SELECT id FROM items WHERE kind = ? AND role > 0
           ORDER BY repo != ?, repo, number DESC, id""",
        (kind, store.repo),
    )
    return (load_record(store, item) for (item,) in rows)
