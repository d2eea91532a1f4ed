"""The selected pull requests, and what lies a given number of hops from them."""

from collections.abc import Collection, Iterator
from itertools import islice

from prcrawl.arguments.selection import Selection
from prcrawl.items import Role
from prcrawl.store.database import Store
from prcrawl.store.lookup import Lookup
from prcrawl.store.pages import record_of


def selected_ids(store: Store, selection: Selection) -> Iterator[str]:
    """Newest first, less those that are gone."""
    rows = store.db.execute(
        "SELECT id, number, state, created_at FROM items "
        "WHERE kind = 'pull' AND repo = ? AND role = ? "
        "AND id NOT IN (SELECT id FROM answers) ORDER BY number DESC",
        (selection.repo, Role.SELECTED),
    )
    return islice((row[0] for row in rows if selection.matches(*row[1:])), selection.limit)


class Frontier:
    """Kept in a temporary table, so that memory does not grow with the repository."""

    def __init__(self, store: Store, selection: Selection) -> None:
        self.store = store
        self._handed_out = 0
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

    def add_pulls_of_commits(self, hop: int) -> None:
        with self.store.transaction() as db:
            db.execute(
                """INSERT OR IGNORE INTO reached
                   SELECT pull.value, 'pulls', ?1
                   FROM reached JOIN items ON items.id = reached.id,
                        json_each(CAST(record AS TEXT), '$.pulls') AS pull
                   WHERE hop = ?1 AND kind = 'commit' AND pull.value IS NOT NULL""",
                (hop,),
            )

    def new_batches(self, size: int) -> Iterator[list[tuple[str, str]]]:
        """Ids not handed out yet, with their `follow` value, those added meanwhile included."""
        sql = "SELECT rowid, id, follow FROM reached WHERE hop > 0 AND rowid > ? LIMIT ?"
        while rows := self.store.db.execute(sql, (self._handed_out, size)).fetchall():
            self._handed_out = rows[-1][0]
            yield [(row["id"], row["follow"]) for row in rows]


def commits_without_pull(store: Store, run: int) -> list[str]:
    """Backport and revert commits that the last `Frontier` reached, whose branch is not known."""
    with store.transaction() as db:
        lookup = Lookup(store)
        rows = db.execute(
            """SELECT * FROM items WHERE kind = 'commit' AND role > 0
               AND id IN (SELECT source FROM statements
                          WHERE relation IN ('backport_of', 'reverts'))
               AND (run = ? OR id IN (SELECT id FROM reached)) ORDER BY id""",
            (run,),
        )
        return [
            commit.id
            for commit in map(record_of, rows)
            if commit.branches is None
            and not any(gap.part == "branches" for gap in commit.gaps)
            and lookup.commit(commit.id)[1] is None
        ]
