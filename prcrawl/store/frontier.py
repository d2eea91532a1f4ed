"""The crawl's frontier: the selected pull requests, and what their links reach, hop by hop."""

from collections.abc import Collection, Iterator
from itertools import islice

from prcrawl.arguments.selection import Selection
from prcrawl.items import Kind, Role
from prcrawl.relations.facts import pull_number_in
from prcrawl.relations.stated import CREDITING_COMMIT
from prcrawl.store.database import Store
from prcrawl.store.history import changed_after
from prcrawl.store.lookup import Lookup
from prcrawl.store.pages import record_of


def selected_ids(store: Store, selection: Selection) -> Iterator[str]:
    """Return the stored pull requests that are selected and not gone, newest first."""
    spans = selection.numbers.spans if selection.numbers else {(0, 10**9)}
    rows = store.execute(
        """SELECT id, number, state, created_at FROM items
           WHERE kind = 'pull' AND repo = ? AND role = ? AND number BETWEEN ? AND ?
             AND id NOT IN (SELECT id FROM absences) ORDER BY number DESC""",
        selection.repo,
        Role.SELECTED,
        min(spans)[0],
        max(high for _, high in spans),
    )
    return islice((row[0] for row in rows if selection.matches(*row[1:])), selection.limit)


def ids_in_role(store: Store, role: Role, since: int | None) -> list[str]:
    """Return the pages that any run has selected, or followed, and that changed after this run."""
    sql = (
        f"SELECT id FROM items WHERE role = ? AND {changed_after(since)} ORDER BY repo, number, id"
    )
    return store.column(sql, role)


class Frontier:
    """Holds the ids that were reached in `temp.reached`, so that memory use stays flat.

    A store has one frontier at a time: making another empties the table.
    """

    def __init__(self, store: Store, selection: Selection) -> None:
        self.store = store
        self._handed_out = 0
        with store.transaction() as db:
            db.execute("DROP TABLE IF EXISTS temp.reached")
            db.execute("CREATE TEMP TABLE reached (id TEXT UNIQUE COLLATE NOCASE, follow, hop)")
            selected = zip(selected_ids(store, selection))
            db.executemany("INSERT INTO reached VALUES (?, 'pulls', 0)", selected)

    def extend(self, hop: int, follow: Collection[str], only_repo: str | None) -> int:
        """Add what the previous hop links to, pull requests first, and return how many that is."""
        sql = f"""INSERT OR IGNORE INTO reached
                  SELECT target, link.follow, ?1
                  FROM reached CROSS JOIN outlinks link ON link.item = reached.id
                  WHERE hop = ?1 - 1
                    AND (?2 IS NULL OR substr(target, 1, length(?2) + 1) COLLATE NOCASE
                                       IN (?2 || '#', ?2 || '@'))
                    AND link.follow IN ({", ".join("?" * len(follow))})
                  ORDER BY link.follow != 'pulls', link.follow != 'issues', target"""
        return self.store.commit(sql, hop, only_repo, *follow)

    def count_selected(self) -> tuple[int, int, int]:
        """Return how many are selected, how many of those are stale, and the lowest number."""
        sql = """SELECT count(*), coalesce(sum(stale), 0), coalesce(min(number), 0)
                 FROM reached CROSS JOIN items USING (id) WHERE hop = 0"""
        return tuple(self.store.row(sql))

    def at_hop(self, hop: int, *, only_unread: bool) -> Iterator[tuple[str, str]]:
        """Yield each id of this hop with its `follow` value. A stale page counts as unread."""
        sql = """SELECT id, follow FROM reached WHERE hop = ? AND NOT (? AND EXISTS (
                     SELECT 1 FROM items WHERE items.id = reached.id AND NOT stale))"""
        return map(tuple, self.store.execute(sql, hop, only_unread))

    def add(self, id_: str, follow: str, hop: int) -> None:
        self.store.commit("INSERT OR IGNORE INTO reached VALUES (?, ?, ?)", id_, follow, hop)

    def add_pulls_of_commits(self, hop: int) -> None:
        """Add the pull requests that brought this hop's commits to their branches."""
        sql = """INSERT OR IGNORE INTO reached
                 SELECT pull.value, 'pulls', ?1
                 FROM reached CROSS JOIN items ON items.id = reached.id,
                      json_each(CAST(record AS TEXT), '$.pulls') AS pull
                 WHERE hop = ?1 AND kind = 'commit' AND pull.value IS NOT NULL"""
        self.store.commit(sql, hop)

    def new_batches(self, size: int) -> Iterator[list[tuple[str, str]]]:
        """Yield the ids that were not handed out yet, each with its `follow` value.

        Ids that are added while this runs are yielded too.
        """
        sql = "SELECT rowid, id, follow FROM reached WHERE hop > 0 AND rowid > ? LIMIT ?"
        while rows := self.store.execute(sql, self._handed_out, size).fetchall():
            self._handed_out = rows[-1][0]
            yield [(row["id"], row["follow"]) for row in rows]

    def stale(self) -> list[tuple[str, Kind, int]]:
        """Return the id, kind and hop of each reached page that is marked stale."""
        sql = """SELECT items.id, kind, hop FROM reached CROSS JOIN items ON items.id = reached.id
                 WHERE stale"""
        return list(map(tuple, self.store.execute(sql)))

    def commits_without_branches(self, run: int) -> list[str]:
        """Return the commits whose branches the join needs, and which no pull request holds.

        They are backports and reverts, the commits that those name, and the commits that credit a
        closed pull request.
        """
        lookup = Lookup(self.store)
        sql = """SELECT target FROM statements
                 WHERE relation IN ('merged_as', 'has_commit') AND rule = ?"""
        needed, named = set(self.store.column(sql, CREDITING_COMMIT)), set()
        sql = """SELECT source, target FROM statements INDEXED BY statements_of_changes
                 WHERE relation IN ('backport_of', 'reverts') AND instr(source || target, '@')"""
        for source, target in self.store.execute(sql):
            needed.add(source)
            if "@" in target:
                named.add(lookup.commit(target)[0])
        sql = """SELECT * FROM items WHERE id = ? AND kind = 'commit' AND role > 0
                 AND (run = ? OR id IN (SELECT id FROM reached))
                 AND json_extract(CAST(record AS TEXT), '$.branches') IS NULL
                 AND NOT EXISTS (SELECT 1 FROM gaps WHERE item = id AND part = 'branches')"""
        found = set()
        for id_ in needed | named:
            row = self.store.row(sql, id_, run)
            if row is None or lookup.is_in_a_timeline(id_):
                continue
            # A commit that is only named needs no request if its subject gives its pull request.
            if id_ in needed or not pull_number_in(record_of(row).message):
                found.add(row["id"])
        return sorted(found)
