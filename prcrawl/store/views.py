"""The queries that only the report and `show` need."""

from collections.abc import Iterator
from typing import Any

from prcrawl.items import Pull, Relation
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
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


def pulls_from_branch(store: Store, branch: str) -> list[Pull]:
    """Return the pull requests that merge this branch. No index has it, so all are searched."""
    sql = """SELECT id FROM items WHERE kind = 'pull' AND repo = ? AND role > 0
             AND json_extract(CAST(record AS TEXT), '$.head_ref') = ?"""
    records = (load_record(store, row[0]) for row in store.db.execute(sql, (store.repo, branch)))
    return [record for record in records if isinstance(record, Pull)]


class NearbyEdges(Edges):
    """Only the relations that bear on one item: its backports and reverts, and theirs in turn.

    It stands in for `Edges` where only `of_kind` is called.
    """

    def __init__(self, edges: Edges, item: str) -> None:
        self._found: dict[tuple[str, str, str], Relation] = {}
        waiting, seen = [item], {item.lower()}
        for current in waiting:
            touching = edges.touching(current)
            incoming = [edge for edge in touching if edge.target.lower() == current.lower()]
            # A reland may only mention the change that it lands again.
            is_reverted = any(edge.relation == "reverts" for edge in incoming)
            for edge in incoming:
                is_change = edge.relation in ("backport_of", "reverts")
                if (is_change or is_reverted) and edge.source.lower() not in seen:
                    seen.add(edge.source.lower())
                    waiting.append(edge.source)
            self._found |= {(e.source.lower(), e.relation, e.target.lower()): e for e in touching}
        originals = (edge.target for edge in self.of_kind("backport_of") if edge.source == item)
        self.items = list(dict.fromkeys([*waiting, *originals]))

    def of_kind(self, *relations: str) -> Iterator[Relation]:
        return (edge for key, edge in sorted(self._found.items()) if key[1] in relations)
