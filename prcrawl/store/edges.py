"""The `relations` table: what all pages state, joined into one row for each edge."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby

import msgspec

from prcrawl import __version__
from prcrawl.items import Relation
from prcrawl.relations.effects import Effects
from prcrawl.relations.facts import RELAND
from prcrawl.relations.inferred import inferred_backports, inferred_relands
from prcrawl.relations.join import joined
from prcrawl.relations.landed import OWN_LANDINGS
from prcrawl.relations.marked import CLOSING_MARKS, WRITTEN_LINK
from prcrawl.relations.pairs import Pair, pairs_of
from prcrawl.store.database import Store, sql_list
from prcrawl.store.lookup import Lookup
from prcrawl.store.pages import decode_relation, load_rows

_ORDER = "ORDER BY source, relation, target"
_STATEMENTS = "FROM statements s JOIN items ON items.id = s.item WHERE role > 0"
# The ends of these relations are resolved with the help of other pages. Others are used as stated.
_RESOLVED = "('backport_of', 'reverts', 'closes', 'merged_as')"
_CHANGES = "('backport_of', 'reverts')"
_TEMPORARY_TABLE = """CREATE TEMP TABLE IF NOT EXISTS relations (
    source TEXT COLLATE NOCASE, relation TEXT, target TEXT COLLATE NOCASE, record,
    PRIMARY KEY (source, relation, target))"""
_TEMPORARY_USES = """CREATE TEMP TABLE IF NOT EXISTS commit_uses (
    sha TEXT, use TEXT, item TEXT, PRIMARY KEY (sha, use, item))"""
# Git shortens a SHA to no fewer digits than this.
_SHORTEST_SHA = 4


class Edges:
    """Reads the joined relations.

    They are kept in the store, and joined again from all pages only after one has changed, so the
    order of crawls makes no difference. A reader that finds them out of date, as during a crawl,
    joins them into a temporary table of its own.
    """

    def __init__(self, store: Store) -> None:
        self._db = store.db
        self._table, self._uses = "main.relations", "main.commit_uses"
        if store.fact("joined_by") == __version__:
            return
        if store.is_writable:
            with store.transaction():
                self._fill(store)
                store.set_fact("joined_by", __version__)
        else:
            self._table, self._uses = "temp.relations", "temp.commit_uses"
            self._db.execute(_TEMPORARY_USES)
            self._db.execute(_TEMPORARY_TABLE)
            self._db.execute("CREATE INDEX IF NOT EXISTS temp.by_target ON relations (target)")
            self._fill(store)

    def _fill(self, store: Store) -> None:
        self._db.execute(f"DELETE FROM {self._table}")
        self._db.executemany(
            f"INSERT INTO {self._table} VALUES (?, ?, ?, ?)",
            ((r.source, r.relation, r.target, msgspec.json.encode(r)) for r in _Join(store).run()),
        )
        self._db.execute(f"DELETE FROM {self._uses}")
        add = f"INSERT OR IGNORE INTO {self._uses}"
        self._db.executemany(f"{add} VALUES (?, 'landed', ?)", _landed_commits(store))
        for end in ("source", "target"):
            self._db.execute(
                f"""{add} SELECT substr({end}, instr({end}, '@') + 1), 'end', {end}
                    FROM {self._table} WHERE relation IN {_CHANGES} AND instr({end}, '@')"""
            )

    def landed_as(self, sha: str) -> list[str]:
        """Return the pull requests whose own landings have this commit."""
        sql = f"SELECT item FROM {self._uses} WHERE sha = ? AND use = 'landed'"
        return [row[0] for row in self._db.execute(sql, (sha,))]

    def ids_of_commit(self, sha: str) -> list[str]:
        """Return the ids by which backports and reverts may name it: shortened, or in a fork."""
        starts = [sha[:length] for length in range(_SHORTEST_SHA, len(sha))] + [sha]
        sql = f"""SELECT item FROM {self._uses}
                  WHERE sha IN ({", ".join("?" * len(starts))}) AND use = 'end'"""
        return [row[0] for row in self._db.execute(sql, starts)]

    def __iter__(self) -> Iterator[Relation]:
        return self.where("1")

    def of_kind(self, *relations: str) -> Iterator[Relation]:
        return self.where(f"relation IN ({', '.join('?' * len(relations))})", *relations)

    def touching(self, item: str) -> list[Relation]:
        """Return the relations that have this item at either end."""
        return list(self.where("source = ?1 OR target = ?1", item))

    def where(self, condition: str, *parameters: str) -> Iterator[Relation]:
        sql = f"SELECT record FROM {self._table} WHERE {condition} {_ORDER}"
        return (decode_relation(row[0]) for row in self._db.execute(sql, parameters))


def _landed_commits(store: Store) -> Iterator[tuple[str, str]]:
    sql = """SELECT id FROM items CROSS JOIN page_rows ON item = id AND name = 'landings'
             WHERE kind = 'pull' AND repo = ? AND role > 0"""
    for (id_,) in store.db.execute(sql, (store.repo,)).fetchall():
        for row in load_rows(store, id_, "landings"):
            if row.how in OWN_LANDINGS:
                yield from ((sha, id_) for sha in row.commits)


class _Join:
    """Joins the statements in `temp.edges`, which has one row for each piece of evidence."""

    def __init__(self, store: Store) -> None:
        self._db = store.db
        self._lookup = Lookup(store)

    def run(self) -> Iterator[Relation]:
        db = self._db
        db.execute("DROP TABLE IF EXISTS temp.edges")
        db.execute(
            """CREATE TEMP TABLE edges (
                   source TEXT COLLATE NOCASE, relation TEXT, target TEXT COLLATE NOCASE,
                   state, inherited, rule, record)"""
        )
        db.execute(
            f"""INSERT INTO edges SELECT s.source, relation, target, NULL, 0, rule, s.record
                {_STATEMENTS} AND relation NOT IN {_RESOLVED}"""
        )
        stated = self._statements("relation = 'closes'")
        self._insert(filter(None, (joined(each, self._lookup) for each in stated)))
        merged = db.execute(f"SELECT DISTINCT item {_STATEMENTS} AND relation = 'merged_as'")
        self._insert(each for (item,) in merged for each in self._lookup.merges(item))
        pairs = Effects(self._pairs(), self._lookup).settled()
        self._insert(replace(p.edge, evidence=[each]) for p in pairs for each in p.edge.evidence)
        db.execute("CREATE INDEX temp.edges_by_source ON edges (source, relation, target)")
        self._add_cross_references_as_evidence()
        self._mark_inherited(pair.edge for pair in pairs if pair.edge.relation == "backport_of")
        return self._edges("1")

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

    def _insert(self, relations: Iterable[Relation]) -> None:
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
