"""Looks up the stored facts that are needed to join relations."""

import sqlite3
from collections.abc import Iterator
from functools import lru_cache

from prcrawl.items import Commit, Fate, Pull, Record, Relation
from prcrawl.relations.facts import is_on_trunk, is_sync
from prcrawl.relations.stated import CLOSING_COMMIT, CREDITING_COMMIT, GIT_LANDED, MERGE_BOT
from prcrawl.store.commit_graph import StoredGraph
from prcrawl.store.database import Store
from prcrawl.store.pages import decode_relation, record_of
from prcrawl.urls import commit_id

# Every mention of the commits whose SHA starts with ?1. The lowest rank is the best evidence of
# which pull request a commit belongs to. Each `substr` must match its index to the letter.
_MENTIONS_OF_SHA = """
    SELECT target AS id, s.source AS pull, number, rule,
           CASE WHEN rule = 'merge' THEN 0 WHEN items.state = 'merged' THEN 2
                WHEN relation = 'merged_as' THEN 2.5 ELSE 3 END AS rank
    FROM statements s CROSS JOIN items ON items.id = s.item
    WHERE relation IN ('merged_as', 'has_commit') AND role > 0
      AND substr(target, instr(target, '@') + 1) BETWEEN ?1 AND ?1 || 'g'
    UNION ALL
    SELECT id, json_extract(CAST(record AS TEXT), '$.pulls[0]'), 0, NULL,
           CASE WHEN json_extract(CAST(record AS TEXT), '$.pulls[0]') IS NULL THEN 4 ELSE 1 END
    FROM items INDEXED BY commits_by_sha
    WHERE kind = 'commit' AND role > 0 AND substr(id, instr(id, '@') + 1) BETWEEN ?1 AND ?1 || 'g'
    UNION ALL
    SELECT s.source, NULL, 0, NULL, 5 FROM statements s CROSS JOIN items ON items.id = s.item
    WHERE rule = 'commit-reference' AND role > 0 AND s.source LIKE repo || '@%'
      AND substr(s.source, instr(s.source, '@') + 1) BETWEEN ?1 AND ?1 || 'g'
    ORDER BY rank, number, id
"""


def _sha_of(commit: str) -> str:
    return commit.partition("@")[2]


class Lookup:
    """The store's side of `relations.join.Stored`."""

    def __init__(self, store: Store) -> None:
        self.repo = store.repo
        self._store = store
        self.graph = StoredGraph(store)
        self.record = lru_cache(maxsize=256)(self._record)

    def _record(self, item: str) -> Record | None:
        row = self._store.row("SELECT * FROM items WHERE id = ? AND role > 0", item)
        return record_of(row) if row else None

    def pull(self, item: str) -> Pull | None:
        record = self.record(item)
        return record if isinstance(record, Pull) else None

    def owner(self, sha: str) -> str | None:
        """Return the pull request that landed as this commit of the graph."""
        owner: str | None = self._store.one("SELECT item FROM owners WHERE sha = ?", sha)
        return owner

    def landed_as(self, item: str) -> list[str]:
        """Return the commits of the graph that a pull request landed as."""
        return self._store.column("SELECT sha FROM owners WHERE item = ?", item)

    def said_to_land_as(self, item: str) -> list[str]:
        return [_sha_of(stated.target) for stated in self._statements(item, "merged_as")]

    def holders_of(self, pull: Pull) -> list[str]:
        """Return the other merged pull requests that have its last commit."""
        if not pull.commits or len(pull.commits) < (pull.commits_count or 0):
            return []
        holders = self.merged_holders(commit_id(pull.repo, pull.commits[-1]))
        return [id_ for id_ in dict.fromkeys(holders) if id_ != pull.id]

    def has_changed(self, number: int) -> bool:
        """Whether a list, or the clone, has shown that the stored page is out of date."""
        return bool(self._store.one("SELECT has_changed FROM checks WHERE number = ?", number))

    def commit(self, item: str) -> tuple[str, str | None]:
        """Return the commit's full id and its pull request, as far as they are known.

        Only the SHA is compared, because a link into a fork names the same commit.
        """
        if commit := self.graph.find(_sha_of(item)):
            item = commit_id(self.repo, commit.sha)
            if owner := self.owner(commit.sha):
                return item, owner
        rows = list(filter(self._may_be_on_base, self._mentions(item)))
        if len({_sha_of(row["id"]) for row in rows}) != 1:
            return item, None
        return rows[0]["id"], rows[0]["pull"]

    def _mentions(self, commit: str) -> Iterator[sqlite3.Row]:
        for row in self._store.execute(_MENTIONS_OF_SHA, _sha_of(commit)).fetchall():
            if row["rule"] != "commit-row" or not is_sync(self.record(row["pull"])):
                yield row

    def _may_be_on_base(self, row: sqlite3.Row) -> bool:
        """Whether a commit that closes or credits a pull request may be on its base."""
        if row["rule"] not in (CLOSING_COMMIT, CREDITING_COMMIT):
            return True
        commit, pull = self.record(row["id"]), self.record(row["pull"])
        assert isinstance(pull, Pull)
        if isinstance(commit, Commit) and commit.branches is not None:
            return pull.base_ref in commit.branches
        # When in doubt, assume that an original has landed and a backport has not. The release
        # gate then cannot pass wrongly.
        return row["rule"] == CLOSING_COMMIT or is_on_trunk(pull)

    def merged_holders(self, commit: str) -> list[str]:
        """Return the merged pull requests that have this commit."""
        return [row["pull"] for row in self._mentions(commit) if row["rank"] == 2]

    def is_in_a_timeline(self, commit: str) -> bool:
        """Whether a stored pull request has this commit, or was surely merged as it."""
        return any(
            row["number"] and row["rule"] != CREDITING_COMMIT for row in self._mentions(commit)
        )

    def merges(self, item: str) -> list[Relation]:
        """Return the `merged_as` statements of a pull request that the other records support."""
        found, by_bot = [], []
        for stated in self._statements(item, "merged_as"):
            stated.target, pull = self.commit(stated.target)
            rule = stated.evidence[0].rule
            if rule == MERGE_BOT:
                by_bot.append(stated)
            elif rule in ("merge", GIT_LANDED) or self._is_landing(stated, item, pull):
                found.append(stated)
        return found or by_bot

    def _is_landing(self, stated: Relation, item: str, owner: str | None) -> bool:
        """Whether the stated commit is this pull request's, and may be on its base."""
        if owner is None or owner.lower() != item.lower():
            return False
        own = (stated.source, stated.evidence[0].rule)
        rows = filter(self._may_be_on_base, self._mentions(stated.target))
        return any((row["pull"], row["rule"]) == own for row in rows)

    def subjects(self, item: str) -> dict[str, str]:
        """Return the subjects of a pull request's commits, by SHA and in order."""
        rows = self._statements(item, "has_commit")
        return {_sha_of(stated.target): stated.evidence[0].text for stated in rows}

    def _statements(self, item: str, relation: str) -> Iterator[Relation]:
        sql = """SELECT s.record FROM items CROSS JOIN statements s ON s.item = items.id
                 WHERE items.id = ? AND relation = ? AND role > 0 ORDER BY s.rowid"""
        return map(decode_relation, self._store.column(sql, item, relation))

    def titled_as_relands(self) -> Iterator[Pull]:
        """Return the pull requests with a title that may be a reland's, and a few more."""
        rows = self._store.execute(
            """SELECT *, replace(json_extract(CAST(record AS TEXT), '$.title'), '-', '') AS title
               FROM items WHERE kind = 'pull' AND role > 0
                 AND (title LIKE '%reland%' OR title LIKE '%reapply%'
                      OR title LIKE '%revert%revert%')"""
        )
        return map(record_of, rows)

    def is_issue(self, item: str) -> bool:
        sql = """SELECT 1 FROM items WHERE id = ?1 AND kind = 'issue'
                 UNION ALL SELECT 1 FROM absences WHERE id = ?1 AND cause = 'issue'"""
        return bool(self._store.one(sql, item))

    def shown_state(self, item: str) -> Fate | None:
        """Return a pull request's state as the most recently read cross-reference shows it."""
        sql = """SELECT s.state FROM statements s JOIN items ON items.id = s.item
                 WHERE s.source = ? AND s.state IS NOT NULL AND role > 0
                 ORDER BY fetched_at DESC, s.state"""
        state: Fate | None = self._store.one(sql, item)
        return state
