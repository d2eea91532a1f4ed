"""The clone's commit graph, kept in the store so that views need no clone."""

from collections.abc import Iterable

import msgspec

from prcrawl.store.database import Store
from prcrawl.store.graph import StoredCommit, load_commits, write_commits

__all__ = [
    "Refs",
    "StoredCommit",
    "load_refs",
    "mark_landings_outdated",
    "merge_graph",
    "save_graph",
]

_REFS = "graph_refs"
# In a merged store: the fingerprint of the graph that each of its parts was crawled with.
_PARTS = "graph_parts"


class Refs(msgspec.Struct, kw_only=True):
    """The branches and tags of the stored graph, by name, and what is known of their age."""

    trunk: str
    # The long-lived branches, the trunk first.
    branches: dict[str, str]
    tags: dict[str, str]
    # Earliest first.
    tag_dates: dict[str, str]
    fingerprint: str
    read_at: str
    # Set if the clone was behind the site: what it lacked, and the command that mends it.
    staleness: str | None = None
    # False while some stored landings may come from another state of the clone.
    has_current_landings: bool = True

    @property
    def tips(self) -> tuple[list[str], list[str]]:
        """The commits of the branches, and those of the tags, earliest tag first."""
        return list(self.branches.values()), [self.tags[name] for name in self.tag_dates]


def load_refs(store: Store) -> Refs | None:
    """Return None if no crawl with a clone has saved a graph."""
    return msgspec.convert(store.fact(_REFS), Refs | None)


def save_graph(store: Store, refs: Refs, commits: Iterable[StoredCommit]) -> None:
    """Save the graph in one transaction. `commits` is read only if the clone has changed."""
    old = load_refs(store)
    with store.transaction() as db:
        if old is None:
            # `commit_uses` is empty in an upgraded store, until the relations are joined again.
            db.execute("DELETE FROM facts WHERE name IN ('joined_by', 'table_files')")
        if old is None or (old.fingerprint, old.tips) != (refs.fingerprint, refs.tips):
            write_commits(store, list(commits), *refs.tips)
        db.execute("DELETE FROM facts WHERE name = ?", (_PARTS,))
        store.set_fact(_REFS, refs)


def mark_landings_outdated(store: Store, fingerprint: str) -> None:
    """Note that landings are about to be stored from this state of the clone."""
    if (refs := load_refs(store)) and refs.fingerprint != fingerprint:
        refs.has_current_landings = False
        store.set_fact(_REFS, refs)


def merge_graph(merged: Store, source: Store) -> None:
    """Keep the graph that was read last, and note whether all parts were crawled with it."""
    merged.pulls_of_commits = {**merged.pulls_of_commits, **source.pulls_of_commits}
    ours, theirs = load_refs(merged), load_refs(source)
    if theirs is None:
        return
    parts = _parts_of(merged, ours) if ours else {}
    parts |= _parts_of(source, theirs)
    newest = ours if ours and ours.read_at > theirs.read_at else theirs
    newest.has_current_landings = set(parts.values()) == {newest.fingerprint}
    save_graph(merged, newest, load_commits(source))
    merged.set_fact(_PARTS, parts)


def _parts_of(store: Store, refs: Refs) -> dict[str, str | None]:
    own = refs.fingerprint if refs.has_current_landings else None
    parts: dict[str, str | None] = store.fact(_PARTS, {store.shard or str(store.folder): own})
    return parts
