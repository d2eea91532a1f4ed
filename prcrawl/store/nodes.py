"""Names and describes each end of a relation, whether or not its own page was read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from prcrawl.items import KINDS, Cause, Commit
from prcrawl.relations.facts import subject_of
from prcrawl.store.database import Store
from prcrawl.store.pages import decode_commit, is_listed, load_absence, load_record, load_rows
from prcrawl.urls import RefKind, parse_id

_KIND_OF_CAUSE: dict[Cause, RefKind] = {Cause.ISSUE: "issue", Cause.DISCUSSION: "discussion"}


def kind_from_absence(store: Store, item: str) -> RefKind | None:
    """Return `issue` or `discussion` if the crawl found that at the number, and stored no page."""
    absence = load_absence(store, item)
    return _KIND_OF_CAUSE.get(absence.cause) if absence else None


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
    """Describes an item from its own page, or else from a timeline row that mentions it."""

    def __init__(self, store: Store, timelines: Iterable[str] | None = None) -> None:
        """Collect the mentions in the timelines of the given items, or by default of all items."""
        self._store = store
        self._origin = store.origin
        store.execute("""CREATE TEMP TABLE IF NOT EXISTS mentions (
                   id TEXT PRIMARY KEY COLLATE NOCASE, kind, title, state)""")
        if timelines is None:
            # Oldest first, so that a mention on a fresher page replaces an older one.
            sql = "SELECT id FROM items WHERE role > 0 ORDER BY fetched_at, id"
            timelines = store.column(sql)
        for item in timelines:
            for event in load_rows(store, item, "events"):
                if event.target and (title := event.title or subject_of(event.body)):
                    sql = "REPLACE INTO mentions VALUES (?, ?, ?, ?)"
                    store.execute(sql, event.target, event.target_kind, title, event.state)

    def __getitem__(self, item: str) -> Node:
        record = load_record(self._store, item)
        if record is None:
            return self._from_mention(item)
        title: str | None
        if isinstance(record, Commit):
            title, state = subject_of(record.message), None
        else:
            title, state = record.title, record.state
        node = Node(record.id, KINDS[type(record)], title or None, state, record.url)
        if is_listed(self._store, record.id):
            return replace(node, crawled=True, complete=record.complete)
        return node

    def _from_mention(self, item: str) -> Node:
        sql = "SELECT kind, title, state FROM mentions WHERE id = ?"
        kind, title, state = self._store.row(sql, item) or (None, None, None)
        ref = parse_id(item)
        if ref is None:
            return Node(item, "unknown", title, state, None)
        if ref.sha:
            title = title or self._subject_in_any_timeline(item)
            return Node(item, "commit", title, None, self._origin + ref.path)
        kind = kind or kind_from_absence(self._store, item)
        # An issue's URL serves for an unknown kind, because the site redirects it.
        path = replace(ref, kind=kind or "issue").path
        return Node(item, kind or "unknown", title, state, self._origin + path)

    def _subject_in_any_timeline(self, item: str) -> str | None:
        record = self._store.one("SELECT record FROM timeline_commits WHERE id = ?", item)
        return subject_of(decode_commit(record).message) if record else None


def node_ids(store: Store) -> Iterator[str]:
    """Yield the id of every listed record and of both ends of every relation, each once."""
    sql = """SELECT id FROM items WHERE role > 0
             UNION SELECT source FROM relations UNION SELECT target FROM relations ORDER BY 1"""
    return (spelling(store, item) for (item,) in store.execute(sql))


def spelling(store: Store, item: str) -> str:
    """Return an id in one letter case, since pages may differ in that. A record's own is best."""
    sql = """SELECT id FROM items WHERE id = ?1 AND role > 0
             UNION ALL SELECT source FROM relations WHERE source = ?1
             UNION ALL SELECT target FROM relations WHERE target = ?1"""
    return str(store.one(sql, item))
