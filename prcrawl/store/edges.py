"""The `relations` table: what all pages state, joined into one row for each edge."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, groupby
from typing import NamedTuple

import msgspec

from prcrawl import __version__
from prcrawl.items import Relation
from prcrawl.relations.facts import RELAND, is_in_repo
from prcrawl.relations.join import inferred_backports, inferred_relands, joined
from prcrawl.relations.pairs import Pair, one_edge, pairs_of
from prcrawl.relations.stated import CLOSING_MARKS, WRITTEN_LINK
from prcrawl.store.database import Store, sql_list
from prcrawl.store.lookup import Lookup
from prcrawl.store.pages import decode_relation, relation_columns

_ORDER = "ORDER BY source, relation, target"
_STATEMENTS = "FROM statements s JOIN items ON items.id = s.item WHERE role > 0"
# The ends of these relations are resolved with the help of other pages. Others are used as stated.
_RESOLVED = "('backport_of', 'reverts', 'closes', 'merged_as')"
_CHANGES = "('backport_of', 'reverts')"
_JOINED_TABLES = ("relations", "owners", "claims", "branches", "branch_merges")

_decode_pair = msgspec.json.Decoder(Pair).decode


class Branch(NamedTuple):
    """A row of `branches`, which schema.py describes."""

    name: str
    is_trunk: bool
    # Both are empty if no pull request was opened against it.
    first_at: str
    last_at: str


class Edges:
    """Reads the joined tables. `changes.settling.settle` must have brought them up to date."""

    def __init__(self, store: Store) -> None:
        assert store.is_joined
        self._store = store

    def __iter__(self) -> Iterator[Relation]:
        return self.where("1")

    def of_kind(self, *relations: str) -> Iterator[Relation]:
        return self.where(f"relation IN {sql_list(relations)}")

    def touching(self, item: str) -> list[Relation]:
        """Return the relations that have this item at either end."""
        return list(self.where("source = ?1 OR target = ?1", item))

    def where(self, condition: str, *parameters: str) -> Iterator[Relation]:
        sql = f"SELECT record FROM relations WHERE {condition} {_ORDER}"
        for (record,) in self._store.execute(sql, *parameters):
            yield decode_relation(record)


class Claims:
    """Reads what pages state of backports, reverts and branches, before content is compared."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def about(self, *ids: str) -> Iterator[Pair]:
        return self._select("target", ids)

    def by(self, *ids: str) -> Iterator[Pair]:
        return self._select("source", ids)

    def targets(self) -> list[str]:
        return self._store.column("SELECT DISTINCT target FROM claims")

    def branches(self) -> list[Branch]:
        sql = """SELECT name, is_trunk, coalesce(first_at, ''), coalesce(last_at, '')
                 FROM branches ORDER BY name"""
        return [Branch(*row) for row in self._store.execute(sql)]

    def merges_of(self, branch: str | None) -> list[sqlite3.Row]:
        """Return the id, base and time of each pull request that merges it, the open ones last."""
        sql = """SELECT item, base, merged_at FROM branch_merges WHERE head = ?
                 ORDER BY merged_at IS NULL, merged_at, item"""
        return self._store.execute(sql, branch).fetchall()

    def merged_into_head(self, item: str, head: str | None) -> list[str]:
        """Return what a pull request's branch gained since it was last merged into that base."""
        sql = """SELECT gained.item FROM branch_merges this
                 JOIN branch_merges gained ON gained.base = this.head
                  AND gained.merged_at <= this.merged_at
                  AND gained.merged_at >= (
                      SELECT coalesce(max(merged_at), '') FROM branch_merges
                      WHERE (head, base) = (this.head, this.base)
                        AND (merged_at, item) < (this.merged_at, this.item))
                 WHERE this.item = ? AND this.head = ? ORDER BY gained.merged_at, gained.item"""
        return self._store.column(sql, item, head)

    def _select(self, end: str, ids: Iterable[str]) -> Iterator[Pair]:
        for id_ in ids:
            sql = f"SELECT record FROM claims WHERE {end} = ?"
            yield from map(_decode_pair, self._store.column(sql, id_))


class Join:
    """Fills the joined tables afresh.

    The statements are gathered in `temp.edges`, which has one row for each piece of evidence.
    """

    def __init__(self, store: Store, lookup: Lookup) -> None:
        self._store = store
        self._lookup = lookup
        for table in _JOINED_TABLES:
            store.execute(f"DELETE FROM {table}")
        store.execute("DROP TABLE IF EXISTS temp.edges")
        store.execute(
            """CREATE TEMP TABLE edges (
                   source TEXT COLLATE NOCASE, relation TEXT, target TEXT COLLATE NOCASE,
                   state, rule, record, inherited)"""
        )

    def save_owners(self, owners: Mapping[str, str]) -> None:
        self._store.db.executemany("INSERT INTO owners VALUES (?, ?)", owners.items())

    def save_claims(self) -> None:
        """Join what the pages state. Backports and reverts wait in `claims` for their fate."""
        store, repo = self._store, self._store.repo
        store.execute(
            f"""INSERT INTO edges SELECT s.source, relation, target, NULL, rule, s.record, 0
                {_STATEMENTS} AND relation NOT IN {_RESOLVED}"""
        )
        for stated in self._statements("relation = 'closes'"):
            if edge := joined(stated, self._lookup):
                self.add([edge])
        for item in store.column(f"SELECT DISTINCT item {_STATEMENTS} AND relation = 'merged_as'"):
            self.add(self._lookup.merges(item))
        self._save_branches()
        for pair in self._pairs():
            edge, record = pair.edge, msgspec.json.encode(pair)
            store.execute("INSERT INTO claims VALUES (?, ?, ?)", edge.source, edge.target, record)
            if edge.relation == "references":
                self.add([edge])
            elif pair.is_backport and edge.branch and is_in_repo(edge.source, repo):
                store.execute("INSERT OR IGNORE INTO branches (name) VALUES (?)", edge.branch)

    def _save_branches(self) -> None:
        store = self._store
        store.execute("DROP TABLE IF EXISTS temp.pulls")
        store.execute(
            """CREATE TEMP TABLE pulls AS SELECT id, state, created_at, fetched_at,
                   json_extract(CAST(record AS TEXT), '$.base_ref') AS base_ref,
                   json_extract(CAST(record AS TEXT), '$.head_ref') AS head_ref,
                   json_extract(CAST(record AS TEXT), '$.head_repo') AS head_repo,
                   json_extract(CAST(record AS TEXT), '$.default_branch') AS default_branch,
                   json_extract(CAST(record AS TEXT), '$.merged_at') AS merged_at
               FROM items WHERE kind = 'pull' AND repo = ? AND role > 0""",
            store.repo,
        )
        store.execute(
            """INSERT INTO branches SELECT base_ref, 0, min(created_at), max(created_at)
               FROM pulls WHERE base_ref NOT NULL GROUP BY base_ref"""
        )
        store.execute(
            """INSERT INTO branches (name, is_trunk)
               SELECT default_branch, 1 FROM pulls WHERE default_branch NOT NULL
               ORDER BY fetched_at DESC LIMIT 1 ON CONFLICT DO UPDATE SET is_trunk = 1"""
        )
        store.execute(
            """INSERT INTO branch_merges
               SELECT iif(head_ref IN (SELECT name FROM branches) AND head_ref != base_ref
                          AND head_repo = ? COLLATE NOCASE, head_ref, NULL), id, base_ref, merged_at
               FROM pulls WHERE merged_at NOT NULL OR state = 'open'""",
            store.repo,
        )

    def finish(self) -> None:
        """Make one row of `relations` from the pieces of each edge."""
        self._store.execute("CREATE INDEX temp.edges_by_source ON edges (source, relation, target)")
        self._add_cross_references_as_evidence()
        self._mark_inherited()
        for edge in self._edges("1"):
            save_edge(self._store, edge)
        self._store.set_fact("joined_by", __version__)

    def _statements(self, condition: str) -> Iterator[Relation]:
        for (record,) in self._store.execute(f"SELECT s.record {_STATEMENTS} AND {condition}"):
            yield replace(decode_relation(record), state=None)

    def _edges(self, condition: str) -> Iterator[Relation]:
        rows = self._store.execute(f"SELECT * FROM edges WHERE {condition} {_ORDER}")
        for _, group in groupby(rows, lambda row: (row[0].lower(), row[1], row[2].lower())):
            yield _edge_of(list(group))

    def _pairs(self) -> list[Pair]:
        """Return the backports, reverts and relands. A guess counts where nothing is stated."""
        references = self._statements(
            f"relation = 'references' AND rule != '{WRITTEN_LINK}' AND s.source LIKE repo || '#%'"
        )
        guesses = inferred_backports(references, self._lookup)
        stated = self._statements(f"(relation IN {_CHANGES} OR rule = '{RELAND}')")
        pairs = pairs_of(chain(stated, guesses), self._lookup)
        for pair in pairs:
            edge = pair.edge
            if edge.confidence == "high":
                edge.evidence = [piece for piece in edge.evidence if piece.rule != "same-title"]
        reverts = (pair.edge for pair in pairs if pair.edge.relation == "reverts")
        if reverted := {revert.target.lower() for revert in reverts}:
            relands = inferred_relands(self._lookup.titled_as_relands(), reverted, self._lookup)
            pairs += pairs_of(relands, self._lookup)
        return pairs

    def add(self, relations: Iterable[Relation]) -> None:
        sql = "INSERT INTO edges VALUES (?, ?, ?, ?, ?, CAST(? AS TEXT), 0)"
        self._store.db.executemany(sql, map(relation_columns, relations))

    def _add_cross_references_as_evidence(self) -> None:
        """Use the cross-reference on the original's page as evidence of a backport or revert."""
        self._store.execute(
            f"""INSERT INTO edges
                SELECT DISTINCT e.source, e.relation, e.target, e.state, seen.rule,
                       json_set(e.record, '$.evidence', json_extract(seen.record, '$.evidence')), 0
                FROM edges e JOIN edges seen ON (seen.source, seen.target) = (e.source, e.target)
                WHERE e.relation IN {_CHANGES} AND seen.relation = 'references'
                  AND seen.rule IN ('cross-reference', 'commit-reference')"""
        )

    def _mark_inherited(self) -> None:
        """Mark each "Reverts" or "Fixes" that a backport only repeats from its original."""
        for backport in list(self._edges("relation = 'backport_of'")):
            # If the original was not read, assume that it says the same.
            self._store.execute(
                f"""UPDATE edges SET inherited = 1
                    WHERE source = ?1 AND relation IN ('reverts', 'closes') AND target != ?2
                      AND rule NOT IN {sql_list(CLOSING_MARKS)}
                      AND (?3 OR (relation, target) IN (
                           SELECT relation, target FROM edges WHERE source = ?2))""",
                backport.source,
                backport.target,
                self._lookup.record(backport.target) is None,
            )


def save_edge(store: Store, edge: Relation) -> None:
    sql = "REPLACE INTO relations VALUES (?, ?, ?, ?)"
    store.execute(sql, edge.source, edge.relation, edge.target, msgspec.json.encode(edge))


def _edge_of(rows: list[sqlite3.Row]) -> Relation:
    edge = one_edge([decode_relation(row["record"]) for row in rows])
    edge.state = next((row["state"] for row in rows if row["rule"] != WRITTEN_LINK), None)
    edge.inherited = all(row["inherited"] for row in rows)
    return edge
