"""The relations table: the statements of all pages, joined into one row per edge."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import filterfalse, groupby

from prcrawl.items import Evidence, Relation
from prcrawl.relations.effects import Effects
from prcrawl.relations.join import inferred_backports, joined
from prcrawl.relations.marks import CLOSING_MARKS
from prcrawl.store.database import Store
from prcrawl.store.lookup import Lookup

_STATED = """SELECT s.source, relation, target, branch, confidence, NULL AS state, 0 AS inherited,
                    url, text, rule
             FROM statements s JOIN items ON items.id = s.item WHERE role > 0"""
_TO_JOIN = "('backport_of', 'reverts', 'closes')"
_ORDER = "ORDER BY source, relation, target"


class Edges:
    """Built afresh in a temporary table, so it cannot depend on the order of the crawl."""

    def __init__(self, store: Store) -> None:
        self._db = db = store.db
        self._lookup = lookup = Lookup(store)
        db.execute("DROP TABLE IF EXISTS temp.edges")
        db.execute(
            """CREATE TEMP TABLE edges (
                   source TEXT COLLATE NOCASE, relation TEXT, target TEXT COLLATE NOCASE,
                   branch, confidence, state, inherited, url, text, rule)"""
        )
        db.execute(f"INSERT INTO edges {_STATED} AND relation NOT IN {_TO_JOIN}")
        stated = self._statements(f"relation IN {_TO_JOIN}")
        self._insert(filter(None, (joined(each, lookup) for each in stated)))
        db.execute("CREATE INDEX temp.edges_by_source ON edges (source, relation, target)")
        db.execute("CREATE INDEX temp.edges_by_target ON edges (target)")
        references = self._statements("relation = 'references' AND s.source LIKE repo || '#%'")
        self._insert(filterfalse(self._is_stated, inferred_backports(references, lookup)))
        self._add_cross_references_as_evidence()
        self._mark_effects()

    def __iter__(self) -> Iterator[Relation]:
        return _grouped(self._db.execute(f"SELECT * FROM edges {_ORDER}"))

    def of_kind(self, *relations: str) -> Iterator[Relation]:
        sql = f"SELECT * FROM edges WHERE relation IN ({','.join('?' * len(relations))}) {_ORDER}"
        return _grouped(self._db.execute(sql, relations))

    def touching(self, item: str) -> list[Relation]:
        sql = f"SELECT * FROM edges WHERE source = ?1 OR target = ?1 {_ORDER}"
        return list(_grouped(self._db.execute(sql, (item,))))

    def _statements(self, condition: str) -> Iterator[Relation]:
        return (_relation([row]) for row in self._db.execute(f"{_STATED} AND {condition}"))

    def _is_stated(self, edge: Relation) -> bool:
        sql = "SELECT 1 FROM edges WHERE (source, relation, target, confidence) = (?, ?, ?, 'high')"
        return bool(self._db.execute(sql, (edge.source, edge.relation, edge.target)).fetchone())

    def _insert(self, relations: Iterable[Relation]) -> None:
        for r in relations:
            ends = (r.source, r.relation, r.target, r.branch, r.confidence, r.state)
            self._db.executemany(
                "INSERT INTO edges VALUES (?, ?, ?, ?, ?, ?, 0, ?, ?, ?)",
                ((*ends, each.url, each.text, each.rule) for each in r.evidence),
            )

    def _add_cross_references_as_evidence(self) -> None:
        """The row on the original's page is that end's half of a backport or revert."""
        self._db.execute(
            """INSERT INTO edges
               SELECT DISTINCT e.source, e.relation, e.target, e.branch, e.confidence, e.state, 0,
                      seen.url, seen.text, seen.rule
               FROM edges e JOIN edges seen
                    ON (seen.source, seen.target) = (e.source, e.target)
               WHERE e.relation IN ('backport_of', 'reverts') AND seen.relation = 'references'
                 AND seen.rule IN ('cross-reference', 'commit-reference')"""
        )

    def _mark_effects(self) -> None:
        effects = Effects(self.of_kind("backport_of", "reverts"), self._lookup)
        self._db.executemany(
            "UPDATE edges SET state = 'reverted' WHERE source = ? AND state = 'merged'",
            ((change,) for change in effects.undone()),
        )
        for backport, originals in effects.originals.items():
            for original in originals:
                # An original that was not read is taken to have said the same.
                self._db.execute(
                    f"""UPDATE edges SET inherited = 1
                       WHERE source = ?1 AND relation IN ('reverts', 'closes') AND target != ?2
                         AND rule NOT IN {CLOSING_MARKS}
                         AND (?3 OR (relation, target) IN (
                              SELECT relation, target FROM edges WHERE source = ?2))""",
                    (backport, original, self._lookup.record(original) is None),
                )


def _grouped(rows: Iterable[sqlite3.Row]) -> Iterator[Relation]:
    groups = groupby(rows, lambda row: (row[0].lower(), row[1], row[2].lower()))
    return (_relation(list(group)) for _, group in groups)


def _relation(rows: list[sqlite3.Row]) -> Relation:
    return Relation(
        source=min(row["source"] for row in rows),
        relation=rows[0]["relation"],
        target=min(row["target"] for row in rows),
        branch=min((row["branch"] for row in rows if row["branch"]), default=None),
        confidence=min(row["confidence"] for row in rows),
        state=rows[0]["state"],
        inherited=all(row["inherited"] for row in rows),
        evidence=sorted({Evidence(row["url"], row["text"], row["rule"]) for row in rows}),
    )
