"""The `relations` table: what all pages state, joined into one row for each edge."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, groupby
from typing import NamedTuple

import msgspec

from prcrawl import __version__
from prcrawl.items import Relation
from prcrawl.relations.facts import RELAND, is_in_repo
from prcrawl.relations.join import inferred_backports, inferred_relands, joined
from prcrawl.relations.pairs import Pair, pairs_of
from prcrawl.relations.stated import CLOSING_MARKS, WRITTEN_LINK
from prcrawl.store.database import Store, sql_list
from prcrawl.store.lookup import Lookup
from prcrawl.store.pages import decode_relation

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
    first_at: str | None
    last_at: str | None


class Edges:
    """Reads the joined tables. `changes.settling.settle` must have brought them up to date."""

    def __init__(self, store: Store) -> None:
        assert store.is_joined
        self._db = store.db

    def __iter__(self) -> Iterator[Relation]:
        return self.where("1")

    def of_kind(self, *relations: str) -> Iterator[Relation]:
        return self.where(f"relation IN ({', '.join('?' * len(relations))})", *relations)

    def touching(self, item: str) -> list[Relation]:
        """Return the relations that have this item at either end."""
        return list(self.where("source = ?1 OR target = ?1", item))

    def where(self, condition: str, *parameters: str) -> Iterator[Relation]:
        sql = f"SELECT record FROM relations WHERE {condition} {_ORDER}"
        return (decode_relation(row[0]) for row in self._db.execute(sql, parameters))


class Claims:
    """Reads what pages state of backports, reverts and branches, before content is compared."""

    def __init__(self, store: Store) -> None:
        self._db = store.db

    def about(self, ids: Collection[str]) -> list[Pair]:
        return self._select("target", ids)

    def by(self, ids: Collection[str]) -> list[Pair]:
        return self._select("source", ids)

    def targets(self) -> list[str]:
        return [row[0] for row in self._db.execute("SELECT DISTINCT target FROM claims")]

    def branches(self) -> list[Branch]:
        return [Branch(*row) for row in self._db.execute("SELECT * FROM branches")]

    def merges_of(self, branch: str) -> list[tuple[str, str, str | None]]:
        """Return the id, base and time of each pull request that merges it, the open ones last."""
        sql = """SELECT item, base, merged_at FROM branch_merges WHERE head = ?
                 ORDER BY merged_at IS NULL, merged_at, item"""
        return list(map(tuple, self._db.execute(sql, (branch,))))

    def _select(self, end: str, ids: Collection[str]) -> list[Pair]:
        sql = f"SELECT record FROM claims WHERE {end} = ?"
        return [_decode_pair(row[0]) for id_ in ids for row in self._db.execute(sql, (id_,))]


class Join:
    """Fills the joined tables afresh. A reader gets temporary ones, which hide the store's.

    The statements are gathered in `temp.edges`, which has one row for each piece of evidence.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._db = store, store.db
        self._lookup = Lookup(store)
        for table in _JOINED_TABLES:
            if not store.is_writable:
                self._hide(table)
            self._db.execute(f"DELETE FROM {table}")
        self._db.execute("DROP TABLE IF EXISTS temp.edges")
        self._db.execute(
            """CREATE TEMP TABLE edges (
                   source TEXT COLLATE NOCASE, relation TEXT, target TEXT COLLATE NOCASE,
                   state, inherited, rule, record)"""
        )

    def _hide(self, table: str) -> None:
        sql = "SELECT type, sql FROM main.sqlite_master WHERE tbl_name = ? AND sql NOT NULL"
        for kind, definition in self._db.execute(f"{sql} ORDER BY type DESC", (table,)).fetchall():
            start = f"CREATE {kind.upper()} "
            self._db.execute(definition.replace(start, f"{start}temp.", 1))

    def save_owners(self, owners: Mapping[str, str]) -> None:
        self._db.executemany("INSERT INTO owners VALUES (?, ?)", owners.items())

    def save_claims(self) -> None:
        """Join what the pages state. Backports and reverts wait in `claims` for their fate."""
        db, repo = self._db, self._store.repo
        db.execute(
            f"""INSERT INTO edges SELECT s.source, relation, target, NULL, 0, rule, s.record
                {_STATEMENTS} AND relation NOT IN {_RESOLVED}"""
        )
        stated = self._statements("relation = 'closes'")
        self.add(filter(None, (joined(each, self._lookup) for each in stated)))
        merged = db.execute(f"SELECT DISTINCT item {_STATEMENTS} AND relation = 'merged_as'")
        self.add(each for (item,) in merged for each in self._lookup.merges(item))
        pairs = self._pairs()
        rows = ((pair.edge.source, pair.edge.target, msgspec.json.encode(pair)) for pair in pairs)
        db.executemany("INSERT INTO claims VALUES (?, ?, ?)", rows)
        self.add(pair.edge for pair in pairs if pair.edge.relation == "references")
        self._save_branches(repo)
        own = (pair.edge for pair in pairs if is_in_repo(pair.edge.source, repo))
        names = {(edge.branch,) for edge in own if edge.relation == "backport_of" and edge.branch}
        db.executemany("INSERT OR IGNORE INTO branches (name) VALUES (?)", sorted(names))

    def _save_branches(self, repo: str) -> None:
        fields = ("base_ref", "head_ref", "head_repo", "default_branch", "merged_at")
        columns = (f"json_extract(CAST(record AS TEXT), '$.{name}') AS {name}" for name in fields)
        self._db.execute("DROP TABLE IF EXISTS temp.pulls")
        self._db.execute(
            f"""CREATE TEMP TABLE pulls AS SELECT id, state, created_at, fetched_at,
                {", ".join(columns)} FROM items WHERE kind = 'pull' AND repo = ? AND role > 0""",
            (repo,),
        )
        self._db.execute(
            """INSERT INTO branches SELECT base_ref, 0, min(created_at), max(created_at)
               FROM pulls WHERE base_ref NOT NULL GROUP BY base_ref"""
        )
        self._db.execute(
            """INSERT INTO branches (name, is_trunk)
               SELECT default_branch, 1 FROM pulls WHERE default_branch NOT NULL
               ORDER BY fetched_at DESC LIMIT 1 ON CONFLICT DO UPDATE SET is_trunk = 1"""
        )
        self._db.execute(
            """INSERT INTO branch_merges SELECT head_ref, id, base_ref, merged_at FROM pulls
               WHERE head_ref IN (SELECT name FROM branches) AND head_ref != base_ref
                 AND head_repo = ? COLLATE NOCASE
                 AND (merged_at NOT NULL OR state = 'open')""",
            (repo,),
        )

    def finish(self) -> None:
        """Make one row of `relations` from the pieces of each edge."""
        db = self._db
        db.execute("CREATE INDEX temp.edges_by_source ON edges (source, relation, target)")
        self._add_cross_references_as_evidence()
        self._mark_inherited(list(self._edges("relation = 'backport_of'")))
        rows = ((r.source, r.relation, r.target, msgspec.json.encode(r)) for r in self._edges("1"))
        db.executemany("INSERT INTO relations VALUES (?, ?, ?, ?)", rows)
        if self._store.is_writable:
            self._store.set_fact("joined_by", __version__)

    def _statements(self, condition: str) -> Iterator[Relation]:
        rows = self._db.execute(f"SELECT s.record {_STATEMENTS} AND {condition}")
        return (replace(decode_relation(row[0]), state=None) for row in rows)

    def _edges(self, condition: str, *parameters: str) -> Iterator[Relation]:
        rows = self._db.execute(f"SELECT * FROM edges WHERE {condition} {_ORDER}", parameters)
        groups = groupby(rows, lambda row: (row[0].lower(), row[1], row[2].lower()))
        return (_one_edge(list(group)) for _, group in groups)

    def _pairs(self) -> list[Pair]:
        """Return the backports, reverts and relands. A guess counts where nothing is stated."""
        references = self._statements(
            f"relation = 'references' AND rule != '{WRITTEN_LINK}' AND s.source LIKE repo || '#%'"
        )
        guesses = inferred_backports(references, self._lookup)
        stated = self._statements(f"(relation IN {_CHANGES} OR rule = '{RELAND}')")
        pairs = pairs_of(chain(stated, guesses), self._lookup)
        for edge in (pair.edge for pair in pairs if pair.edge.confidence == "high"):
            edge.evidence = [each for each in edge.evidence if each.rule != "same-title"]
        if reverted := {pair.target for pair in pairs if pair.edge.relation == "reverts"}:
            relands = inferred_relands(self._lookup.titled_as_relands(), reverted, self._lookup)
            pairs += pairs_of(relands, self._lookup)
        return pairs

    def add(self, relations: Iterable[Relation]) -> None:
        for r in relations:
            self._db.execute(
                "INSERT INTO edges VALUES (?, ?, ?, ?, 0, ?, CAST(? AS TEXT))",
                (
                    r.source,
                    r.relation,
                    r.target,
                    r.state,
                    r.evidence[0].rule,
                    msgspec.json.encode(r),
                ),
            )

    def _add_cross_references_as_evidence(self) -> None:
        """Use the cross-reference on the original's page as evidence of a backport or revert."""
        self._db.execute(
            f"""INSERT INTO edges
                SELECT DISTINCT e.source, e.relation, e.target, e.state, 0, seen.rule,
                       json_set(e.record, '$.evidence', json_extract(seen.record, '$.evidence'))
                FROM edges e JOIN edges seen ON (seen.source, seen.target) = (e.source, e.target)
                WHERE e.relation IN {_CHANGES} AND seen.relation = 'references'
                  AND seen.rule IN ('cross-reference', 'commit-reference')"""
        )

    def _mark_inherited(self, backports: Iterable[Relation]) -> None:
        """Mark each "Reverts" or "Fixes" that a backport only repeats from its original."""
        for backport in backports:
            # If the original was not read, assume that it says the same.
            self._db.execute(
                f"""UPDATE edges SET inherited = 1
                    WHERE source = ?1 AND relation IN ('reverts', 'closes') AND target != ?2
                      AND rule NOT IN {sql_list(CLOSING_MARKS)}
                      AND (?3 OR (relation, target) IN (
                           SELECT relation, target FROM edges WHERE source = ?2))""",
                (backport.source, backport.target, self._lookup.record(backport.target) is None),
            )


def _one_edge(rows: list[sqlite3.Row]) -> Relation:
    """Combine the rows of one edge. `min` keeps the result the same in any order of rows."""
    stated = [decode_relation(row["record"]) for row in rows]
    edge = stated[0]
    state = next((row["state"] for row in rows if row["rule"] != WRITTEN_LINK), None)
    edge.state, edge.inherited = state, all(row["inherited"] for row in rows)
    if len(stated) > 1:
        edge.source = min(each.source for each in stated)
        edge.target = min(each.target for each in stated)
        edge.branch = min((each.branch for each in stated if each.branch), default=None)
        edge.confidence = min(each.confidence for each in stated)
        edge.extent = min((each.extent for each in stated if each.extent), default=None)
        edge.evidence = sorted({evidence for each in stated for evidence in each.evidence})
    return edge
