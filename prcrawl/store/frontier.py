"""The selected pull requests, and what lies a given number of hops from them."""

from collections.abc import Collection, Iterator
from itertools import islice

from prcrawl.items import Role
from prcrawl.selection import Selection
from prcrawl.store.database import Store


def selected_ids(store: Store, selection: Selection) -> Iterator[str]:
    """Newest first."""
    rows = store.db.execute(
        "SELECT id, number, state, created_at FROM items "
        "WHERE kind = 'pull' AND repo = ? AND role = ? ORDER BY number DESC",
        (selection.repo, Role.SELECTED),
    )
    return islice((row[0] for row in rows if selection.matches(*row[1:])), selection.limit)


class Frontier:
    """Kept in a temporary table, so that memory does not grow with the repository."""

    def __init__(self, store: Store, selection: Selection) -> None:
        self.store = store
        with store.transaction() as db:
            db.execute("DROP TABLE IF EXISTS temp.reached")
            db.execute("CREATE TEMP TABLE reached (id TEXT UNIQUE COLLATE NOCASE, follow, hop)")
            db.executemany(
                "INSERT INTO reached VALUES (?, 'pulls', 0)",
                ((item,) for item in selected_ids(store, selection)),
            )

    def extend(self, hop: int, follow: Collection[str], only_repo: str | None) -> int:
        """Add what the last hop leads to, pull requests first, and say how many that is."""
        with self.store.transaction() as db:
            return db.execute(
                f"""INSERT OR IGNORE INTO reached
                    SELECT target, leads.follow, ?1
                    FROM reached JOIN leads ON leads.item = reached.id
                    WHERE hop = ?1 - 1
                      AND (?2 IS NULL OR substr(target, 1, length(?2) + 1) COLLATE NOCASE
                                         IN (?2 || '#', ?2 || '@'))
                      AND leads.follow IN ({", ".join("?" * len(follow))})
                    ORDER BY leads.follow != 'pulls', leads.follow != 'issues', target""",
                (hop, only_repo, *follow),
            ).rowcount

    def add(self, item: str, follow: str, hop: int) -> None:
        with self.store.transaction() as db:
            db.execute("INSERT OR IGNORE INTO reached VALUES (?, ?, ?)", (item, follow, hop))

    def batches(self, hop: int, size: int) -> Iterator[list[tuple[str, str]]]:
        """Ids with their `follow` value, those added meanwhile included."""
        last = 0
        sql = "SELECT rowid, id, follow FROM reached WHERE hop = ? AND rowid > ? LIMIT ?"
        while rows := self.store.db.execute(sql, (hop, last, size)).fetchall():
            last = rows[-1][0]
            yield [(row["id"], row["follow"]) for row in rows]
