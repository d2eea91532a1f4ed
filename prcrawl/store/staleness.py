"""Marks stored pages that are worth reading again."""

import sqlite3
from collections import Counter
from math import ceil

from prcrawl.arguments.selection import Selection
from prcrawl.items import Page, Pull
from prcrawl.store.database import Store
from prcrawl.store.frontier import Frontier


def mark_referred_to(db: sqlite3.Connection, new: Page, old: Page | None, since_run: int) -> None:
    """A reference adds a row to its target's page, and leaves that page's update time alone."""
    item = new.record.id
    mentions = _mentions(new) - _mentions(old)
    # A row that another page caused links to that page once.
    shown = {event.target for event in new.events if event.kind == "cross_referenced"}
    db.executemany(
        """UPDATE items SET stale = 1 WHERE id = ?1 AND run < ?2 AND CASE WHEN ?4
               THEN NOT EXISTS (SELECT 1 FROM leads WHERE item = ?1 AND target = ?3)
               ELSE NOT EXISTS (SELECT 1 FROM statements WHERE item = ?1 AND source = ?3) END""",
        (
            (target, since_run, item, target in shown and count == 1)
            for target, count in mentions.items()
        ),
    )
    was_merged = old is not None and getattr(old.record, "state", None) == "merged"
    if isinstance(new.record, Pull) and new.record.state == "merged" and not was_merged:
        db.executemany(
            "UPDATE items SET stale = 1 WHERE id = ? AND run < ? AND state = 'open'",
            ((issue, since_run) for issue in new.record.closes or ()),
        )


def _mentions(page: Page | None) -> Counter[str]:
    if page is None:
        return Counter()
    linked = Counter(link.target for link in page.links if link.target)
    return Counter({t: n for t, n in linked.items() if "#" in t and t != page.record.id})


def mark_longest_unvisited(store: Store, selection: Selection, share: float) -> None:
    frontier = Frontier(store, selection)
    frontier.extend(1, ("pulls", "issues"), None)
    with store.transaction() as db:
        rows = "FROM items WHERE role > 0 AND id IN (SELECT id FROM reached)"
        count = ceil(store.one(f"SELECT count(*) {rows}") * share)
        oldest = db.execute(
            f"SELECT id {rows} ORDER BY run, role DESC, number, id LIMIT ?", (count,)
        )
        db.executemany("UPDATE items SET stale = 1 WHERE id = ?", oldest.fetchall())


def stale_reached(store: Store) -> list[tuple[str, str, int]]:
    """Id, kind and hop of the stale pages that the last `Frontier` reached."""
    sql = "SELECT items.id, kind, hop FROM reached JOIN items ON items.id = reached.id WHERE stale"
    return [tuple(row) for row in store.db.execute(sql)]
