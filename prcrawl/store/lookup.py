"""The facts that joining relations asks of the store."""

from functools import lru_cache

from prcrawl.items import Fate, Record
from prcrawl.store.database import Store
from prcrawl.store.pages import record_of

# The lowest rank knows best which pull request a commit belongs to.
_INDEX_COMMITS = """
    INSERT INTO temp.shas
    SELECT substr(commit_id, instr(commit_id, '@') + 1), commit_id, pull, rank, number FROM (
        SELECT target AS commit_id, s.source AS pull, number,
               CASE WHEN relation = 'merged_as' THEN 0 WHEN items.state = 'merged' THEN 2 ELSE 3 END
               AS rank
        FROM statements s JOIN items ON items.id = s.item
        WHERE role > 0 AND relation IN ('merged_as', 'has_commit')
        UNION ALL
        SELECT id, json_extract(CAST(record AS TEXT), '$.pulls[0]') AS pull, 0,
               CASE WHEN json_extract(CAST(record AS TEXT), '$.pulls[0]') IS NULL THEN 4 ELSE 1 END
        FROM items WHERE kind = 'commit' AND role > 0
        UNION ALL
        SELECT s.source, NULL, 0, 5 FROM statements s JOIN items ON items.id = s.item
        WHERE role > 0 AND rule = 'commit-reference' AND s.source LIKE repo || '@%')
"""


class Lookup:
    def __init__(self, store: Store) -> None:
        self._db = store.db
        self._cached_record = lru_cache(maxsize=256)(self._record)
        for sql in (
            "DROP TABLE IF EXISTS temp.shas",
            "CREATE TEMP TABLE shas (sha TEXT, id, pull, rank, number)",
            _INDEX_COMMITS,
            "CREATE INDEX temp.shas_by_sha ON shas (sha)",
        ):
            self._db.execute(sql)

    def record(self, item: str) -> Record | None:
        return self._cached_record(item)

    def _record(self, item: str) -> Record | None:
        row = self._db.execute("SELECT * FROM items WHERE id = ? AND role > 0", (item,)).fetchone()
        return record_of(row) if row else None

    def commit(self, item: str) -> tuple[str, str | None]:
        """By SHA alone, since a fork's link names the same commit."""
        rows = self._db.execute(
            "SELECT * FROM shas WHERE sha >= ?1 AND sha < ?1 || 'g' ORDER BY rank, number, id",
            (item.partition("@")[2],),
        ).fetchall()
        is_certain = len({row["sha"] for row in rows}) == 1
        return (rows[0]["id"], rows[0]["pull"]) if is_certain else (item, None)

    def is_in_a_timeline(self, commit: str) -> bool:
        sql = "SELECT 1 FROM shas WHERE sha = ? AND number > 0"
        return bool(self._db.execute(sql, (commit.partition("@")[2],)).fetchone())

    def shown_state(self, item: str) -> Fate | None:
        # Pages read at different times may disagree, and the one read last knows best.
        row = self._db.execute(
            """SELECT s.state FROM statements s JOIN items ON items.id = s.item
               WHERE s.source = ? AND s.state IS NOT NULL AND role > 0
               ORDER BY fetched_at DESC, s.state""",
            (item,),
        ).fetchone()
        return row[0] if row else None
