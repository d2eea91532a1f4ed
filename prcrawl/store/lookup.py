"""Looks up the stored facts that are needed to join relations."""

from functools import lru_cache

from prcrawl.items import Fate, Record
from prcrawl.store.database import Store
from prcrawl.store.pages import record_of

# Every mention of the commits whose SHA starts with ?1. The lowest rank is the best evidence of
# which pull request a commit belongs to. Each `substr` is spelt as in its index.
_MENTIONS_OF_SHA = """
    SELECT target AS id, s.source AS pull, number,
           CASE WHEN relation = 'merged_as' THEN 0 WHEN items.state = 'merged' THEN 2 ELSE 3 END
           AS rank
    FROM statements s CROSS JOIN items ON items.id = s.item
    WHERE relation IN ('merged_as', 'has_commit') AND role > 0
      AND substr(target, instr(target, '@') + 1) BETWEEN ?1 AND ?1 || 'g'
    UNION ALL
    SELECT id, json_extract(CAST(record AS TEXT), '$.pulls[0]'), 0,
           CASE WHEN json_extract(CAST(record AS TEXT), '$.pulls[0]') IS NULL THEN 4 ELSE 1 END
    FROM items INDEXED BY commits_by_sha
    WHERE kind = 'commit' AND role > 0 AND substr(id, instr(id, '@') + 1) BETWEEN ?1 AND ?1 || 'g'
    UNION ALL
    SELECT s.source, NULL, 0, 5 FROM statements s CROSS JOIN items ON items.id = s.item
    WHERE rule = 'commit-reference' AND role > 0 AND s.source LIKE repo || '@%'
      AND substr(s.source, instr(s.source, '@') + 1) BETWEEN ?1 AND ?1 || 'g'
    ORDER BY rank, number, id
"""


class Lookup:
    """The store's side of `relations.join.Stored`."""

    def __init__(self, store: Store) -> None:
        self._db = store.db
        self._cached_record = lru_cache(maxsize=256)(self._record)

    def record(self, item: str) -> Record | None:
        return self._cached_record(item)

    def _record(self, item: str) -> Record | None:
        row = self._db.execute("SELECT * FROM items WHERE id = ? AND role > 0", (item,)).fetchone()
        return record_of(row) if row else None

    def commit(self, item: str) -> tuple[str, str | None]:
        """Return the commit's full id and its pull request, as far as they are known.

        Only the SHA is compared, because a link into a fork names the same commit.
        """
        rows = self._db.execute(_MENTIONS_OF_SHA, (item.partition("@")[2],)).fetchall()
        is_unambiguous = len({row["id"].partition("@")[2] for row in rows}) == 1
        return (rows[0]["id"], rows[0]["pull"]) if is_unambiguous else (item, None)

    def is_in_a_timeline(self, commit: str) -> bool:
        """Whether a stored pull request has this commit, or was merged as it."""
        rows = self._db.execute(_MENTIONS_OF_SHA, (commit.partition("@")[2],))
        return any(row["number"] for row in rows.fetchall())

    def shown_state(self, item: str) -> Fate | None:
        """Return a pull request's state as the most recently read cross-reference shows it."""
        row = self._db.execute(
            """SELECT s.state FROM statements s JOIN items ON items.id = s.item
               WHERE s.source = ? AND s.state IS NOT NULL AND role > 0
               ORDER BY fetched_at DESC, s.state""",
            (item,),
        ).fetchone()
        return row[0] if row else None
