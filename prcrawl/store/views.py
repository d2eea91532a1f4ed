"""The queries that only the report, `show` and the graph export need."""

from collections.abc import Iterable, Iterator
from typing import Any

from prcrawl.items import Relation
from prcrawl.store.database import Store
from prcrawl.store.pages import load_record


def is_listed(store: Store, item: str) -> bool:
    """Whether the item is in the tables. A page that the crawl only passed by is not."""
    return bool(store.one("SELECT role > 0 FROM items WHERE id = ?", item))


def newest_records(store: Store, kind: str) -> Iterator[Any]:
    """Yield the listed records of one kind, newest first, starting with the crawled repository."""
    rows = store.db.execute(
        """SELECT id FROM items WHERE kind = ? AND role > 0
           ORDER BY repo != ?, repo, number DESC, id""",
        (kind, store.repo),
    )
    return (load_record(store, item) for (item,) in rows)


class GraphIds:
    """The id of every listed record and of both ends of every relation, each once.

    They are kept in a temporary table, so that memory does not grow with the graph.
    """

    def __init__(self, store: Store, relations: Iterable[Relation]) -> None:
        self._store = store
        db = store.db
        db.execute("CREATE TEMP TABLE IF NOT EXISTS graph_ids (id PRIMARY KEY COLLATE NOCASE)")
        db.execute("INSERT OR IGNORE INTO graph_ids SELECT id FROM items WHERE role > 0")
        ends = ((end,) for each in relations for end in (each.source, each.target))
        db.executemany("INSERT OR IGNORE INTO graph_ids VALUES (?)", ends)

    def __iter__(self) -> Iterator[str]:
        return (item for (item,) in self._store.db.execute("SELECT id FROM graph_ids ORDER BY id"))

    def spelling(self, item: str) -> str:
        """Return the id in the letter case that the graph uses, since pages may differ in that."""
        return str(self._store.one("SELECT id FROM graph_ids WHERE id = ?", item))
