"""What is known of each end of a relation, whether or not its own page was read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import msgspec

from prcrawl.items import Commit, Role
from prcrawl.relations.marks import subject_of
from prcrawl.store.database import Store
from prcrawl.store.pages import load_rows, record_of
from prcrawl.urls import GITHUB, parse_id


@dataclass(slots=True, frozen=True)
class Node:
    id: str
    # `unknown` is a bare number, which may be a pull request or an issue.
    kind: str
    title: str | None
    state: str | None
    url: str | None
    crawled: bool = False
    complete: bool | None = None


class Nodes:
    """Describes an item from its own page, else from a timeline row that names it."""

    def __init__(self, store: Store, timelines: Iterable[str] | None = None) -> None:
        """Only the `timelines` of these items are read, if given."""
        self.store = store
        self.origin: str = store.fact("origin", GITHUB)
        store.db.execute(
            """CREATE TEMP TABLE IF NOT EXISTS sightings (
                   id TEXT PRIMARY KEY COLLATE NOCASE, kind, title, state)"""
        )
        if timelines is None:
            # The page that was read last has the last word.
            sql = "SELECT id FROM items WHERE role > 0 ORDER BY fetched_at, id"
            timelines = (row[0] for row in store.db.execute(sql))
        for item in timelines:
            self._note_sightings(item)

    def _note_sightings(self, item: str) -> None:
        self.store.db.executemany(
            "REPLACE INTO sightings VALUES (?, ?, ?, ?)",
            (
                (event.target, event.target_kind, title, event.state)
                for event in load_rows(self.store, item, "events")
                if event.target and (title := event.title or subject_of(event.body))
            ),
        )

    def __getitem__(self, item: str) -> Node:
        db = self.store.db
        if row := db.execute("SELECT * FROM items WHERE id = ?", (item,)).fetchone():
            record = record_of(row)
            title = subject_of(record.message) if isinstance(record, Commit) else record.title
            crawled = row["role"] > Role.SEEN
            return Node(
                record.id,
                row["kind"],
                title or None,
                row["state"],
                record.url,
                crawled,
                record.complete if crawled else None,
            )

        sql = "SELECT kind, title, state FROM sightings WHERE id = ?"
        kind, title, state = db.execute(sql, (item,)).fetchone() or (None, None, None)
        ref = parse_id(item)
        if ref is None:
            return Node(item, "unknown", title, state, None)
        if ref.sha:
            title = title or self._subject_in_any_timeline(item)
            return Node(item, "commit", title, None, self.origin + ref.path)
        answer = self.store.one("SELECT cause FROM answers WHERE id = ?", item)
        kind = kind or (answer if answer in ("issue", "discussion") else None)
        # The site redirects a number to what it really is.
        path = replace(ref, kind=kind or "issue").path
        return Node(item, kind or "unknown", title, state, self.origin + path)

    def _subject_in_any_timeline(self, item: str) -> str | None:
        record = self.store.one("SELECT record FROM timeline_commits WHERE id = ?", item)
        return subject_of(msgspec.json.decode(record, type=Commit).message) if record else None
