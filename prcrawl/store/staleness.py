"""Marks stored pages as stale, which makes `refresh=auto` read them again."""

import sqlite3
from collections import Counter
from math import ceil

from prcrawl.items import PARSER_VERSIONS, Page, Pull
from prcrawl.store.database import Store
from prcrawl.store.frontier import Frontier

# Some changes show on no list and no other page, so each run reads this share of the oldest reads.
_OLDEST_SHARE = 0.02
# Of the pages that an older parser read, each run reads this share, and at least this many.
_OUTDATED_SHARE = 0.1
_LEAST_OUTDATED = 200


def outdated_condition() -> str:
    """The SQL condition on `items` for a page that an older parser read."""
    versions = " ".join(f"WHEN '{kind}' THEN {n}" for kind, n in PARSER_VERSIONS.items())
    return f"parser_version < CASE kind {versions} END"


def mark_referred_to(db: sqlite3.Connection, new: Page, old: Page | None, since_run: int) -> None:
    """Mark the pages, read before `since_run`, that `new` newly refers to or closes.

    A reference adds a row to its target's timeline but leaves that page's update time alone, so
    nothing else would show the change.
    """
    mentions = _mentions(new) - _mentions(old)
    # A cross-reference row adds one link to its source, so one link alone is no new mention.
    sources = {event.target for event in new.events if event.kind == "cross_referenced"}
    db.executemany(
        """UPDATE items SET stale = 1 WHERE id = ?1 AND run < ?2 AND CASE WHEN ?4
               THEN NOT EXISTS (SELECT 1 FROM outlinks WHERE item = ?1 AND target = ?3)
               ELSE NOT EXISTS (SELECT 1 FROM statements WHERE item = ?1 AND source = ?3) END""",
        (
            (target, since_run, new.record.id, target in sources and count == 1)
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
    """Count the page's links to each other pull request or issue."""
    if page is None:
        return Counter()
    linked = Counter(link.target for link in page.links if link.target)
    return Counter({t: n for t, n in linked.items() if "#" in t and t != page.record.id})


def mark_oldest_reads(frontier: Frontier) -> None:
    """Mark a share of the reached pages: those read longest ago, and those with missing fields."""
    # A commit never changes, so only a newer parser is a reason to read it again.
    _mark_share(frontier.store, "kind != 'commit'", _OLDEST_SHARE, 0)
    _mark_share(frontier.store, outdated_condition(), _OUTDATED_SHARE, _LEAST_OUTDATED)


def _mark_share(store: Store, condition: str, share: float, least: int) -> None:
    rows = f"FROM reached CROSS JOIN items USING (id) WHERE role > 0 AND {condition}"
    count = max(least, ceil(store.one(f"SELECT count(*) {rows}") * share))
    with store.transaction() as db:
        db.execute(
            f"""UPDATE items SET stale = 1
                WHERE id IN (SELECT id {rows} ORDER BY run, role DESC, number, id LIMIT ?)""",
            (count,),
        )
