"""The clone's commit graph, kept in the store so that views need no clone."""

from collections.abc import Iterable

import msgspec

from prcrawl.store.database import Store

_REFS = "graph_refs"
# In a merged store: the fingerprint of the graph that each of its parts was crawled with.
_PARTS = "graph_parts"


class StoredCommit(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A commit of a long-lived branch or a tag."""

    sha: str
    parents: list[str]
    subject: str
    committed_at: str
    # The pull request that brought it, as far as git tells.
    pull: int | None
    copy_of: list[str]
    reverts: list[str]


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


def load_refs(store: Store) -> Refs | None:
    """Return None if no crawl with a clone has saved a graph."""
    return msgspec.convert(store.fact(_REFS), Refs | None)


def load_commits(store: Store) -> list[StoredCommit]:
    """Return every commit, parents first."""
    decode = msgspec.json.Decoder(StoredCommit).decode
    return [decode(row[0]) for row in store.db.execute("SELECT record FROM graph ORDER BY place")]


def save_graph(store: Store, refs: Refs, commits: Iterable[StoredCommit]) -> None:
    """Save the graph in one transaction. `commits` is read only if the fingerprint is new."""
    old = load_refs(store)
    with store.transaction() as db:
        if old is None or old.fingerprint != refs.fingerprint:
            db.execute("DELETE FROM graph")
            rows = enumerate(map(msgspec.json.encode, commits))
            db.executemany("INSERT INTO graph VALUES (?, ?)", rows)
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


def own_pull_ids(store: Store) -> list[str]:
    """Return the ids of the repository's own pull requests that are in the tables."""
    sql = "SELECT id FROM items WHERE kind = 'pull' AND repo = ? AND role > 0 ORDER BY number"
    return [row[0] for row in store.db.execute(sql, (store.repo,))]
