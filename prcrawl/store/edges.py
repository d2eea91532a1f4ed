"""Joins the statements of all pages into one row per relation."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby

from prcrawl.items import Evidence, Relation
from prcrawl.store.database import Store


class Edges:
    """Built afresh from the statements, so it cannot depend on the order of the crawl."""

    def __init__(self, store: Store) -> None:
        self.store = store
        for sql in (
            "DROP TABLE IF EXISTS temp.edges",
            """CREATE TEMP TABLE edges (
                   source TEXT COLLATE NOCASE, relation, target TEXT COLLATE NOCASE,
                   branch, confidence, url, text, rule)""",
            """INSERT INTO edges
               SELECT s.source, relation, target, branch, confidence, url, text, rule
               FROM statements s JOIN items ON items.id = s.item WHERE role > 0""",
            "CREATE INDEX temp.edges_by_source ON edges (source, relation, target)",
            "CREATE INDEX temp.edges_by_target ON edges (target)",
        ):
            store.db.execute(sql)

    def __iter__(self) -> Iterator[Relation]:
        return _grouped(
            self.store.db.execute("SELECT * FROM edges ORDER BY source, relation, target")
        )

    def touching(self, item: str) -> list[Relation]:
        sql = "SELECT * FROM edges WHERE source = ?1 OR target = ?1 ORDER BY 1, 2, 3"
        return list(_grouped(self.store.db.execute(sql, (item,))))


def _grouped(rows: Iterable[sqlite3.Row]) -> Iterator[Relation]:
    for _, group in groupby(rows, lambda row: (row[0].lower(), row[1], row[2].lower())):
        stated = list(group)
        yield Relation(
            source=min(row["source"] for row in stated),
            relation=stated[0]["relation"],
            target=min(row["target"] for row in stated),
            branch=min((row["branch"] for row in stated if row["branch"]), default=None),
            confidence=min(row["confidence"] for row in stated),
            evidence=sorted({Evidence(row["url"], row["text"], row["rule"]) for row in stated}),
        )
