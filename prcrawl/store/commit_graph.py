"""The clone's commits, branches and tags, kept in the store so that views need no clone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import msgspec

from prcrawl.git.history import GraphCommit
from prcrawl.store.database import Store

_REFS = "graph_refs"
# In a merged store: for each store that went into it, the fingerprint of that one's clone.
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
    # The run that read the clone.
    run: int = 0
    # Set if the clone was behind the site: what it lacked, and the command that mends it.
    staleness: str | None = None
    fetch_command: str | None = None
    why_not_compared: str | None = None
    # The branches whose tips on the site were others when a later run saw them.
    moved: list[str] = []
    # False while some stored landings may come from another state of the clone.
    has_current_landings: bool = True

    @property
    def tips(self) -> tuple[list[str], list[str]]:
        """The commits of the branches, and those of the tags, earliest tag first."""
        return list(self.branches.values()), [self.tags[name] for name in self.tag_dates]


class Position(NamedTuple):
    """Where a commit is in the graph."""

    # Parents have lower places than their children.
    place: int
    # One bit for each branch that reaches it, and for each tag, in the order they were written in.
    branches: int
    tags: int


_decode = msgspec.json.Decoder(GraphCommit).decode


def load_refs(store: Store) -> Refs | None:
    """Return None if no crawl with a clone has saved a graph."""
    return msgspec.convert(store.fact(_REFS), Refs | None)


def save_graph(store: Store, refs: Refs, commits: Iterable[GraphCommit]) -> None:
    """Save the graph in one transaction. `commits` is read only if the clone has changed."""
    old = load_refs(store)
    with store.transaction() as db:
        if old is None:
            # `commit_uses` is empty in an upgraded store, until the relations are joined again.
            store.mark_tables_outdated()
        if old is None or (old.fingerprint, old.tips) != (refs.fingerprint, refs.tips):
            _write_commits(store, commits)
            _write_reach(store, *refs.tips)
        db.execute("DELETE FROM facts WHERE name = ?", (_PARTS,))
        save_refs(store, refs)


def save_refs(store: Store, refs: Refs) -> None:
    """Save what has been learnt about the stored graph's age."""
    store.set_fact(_REFS, refs)


def landed_numbers(store: Store, numbers: Iterable[int]) -> list[int]:
    """Return those of these pull requests to which git attributes a commit."""
    return [number for number in numbers if store.one("SELECT 1 FROM graph WHERE pull = ?", number)]


def merge_graph(merged: Store, source: Store) -> None:
    """Keep the graph that was read last, and note whether all parts were crawled with it."""
    merged.pulls_of_commits = {**merged.pulls_of_commits, **source.pulls_of_commits}
    ours, theirs = load_refs(merged), load_refs(source)
    if theirs is None:
        return
    parts = _fingerprints_of_parts(merged, ours) if ours else {}
    parts |= _fingerprints_of_parts(source, theirs)
    newest = ours if ours and ours.read_at > theirs.read_at else theirs
    newest.has_current_landings = set(parts.values()) == {newest.fingerprint}
    save_graph(merged, newest, _load_commits(source))
    merged.set_fact(_PARTS, parts)


def _fingerprints_of_parts(store: Store, refs: Refs) -> dict[str, str | None]:
    own = refs.fingerprint if refs.has_current_landings else None
    parts: dict[str, str | None] = store.fact(_PARTS, {store.shard or str(store.folder): own})
    return parts


def _load_commits(store: Store) -> Iterator[GraphCommit]:
    """Yield every commit, parents first."""
    return (_decode(row[0]) for row in store.db.execute("SELECT record FROM graph ORDER BY place"))


def _write_commits(store: Store, commits: Iterable[GraphCommit]) -> None:
    """Replace the graph, within the caller's transaction. Parents come first."""
    db = store.db
    for table in ("graph", "graph_reach", "graph_mentions"):
        db.execute(f"DELETE FROM {table}")
    for place, commit in enumerate(commits):
        row = (place, commit.sha, commit.pull, msgspec.json.encode(commit))
        db.execute("INSERT INTO graph VALUES (?, ?, ?, 0, ?)", row)
        for named in {*commit.copy_of, *commit.reverts}:
            db.execute("INSERT INTO graph_mentions VALUES (?, ?)", (named, place))


def _write_reach(store: Store, branch_tips: Iterable[str], tag_tips: Iterable[str]) -> None:
    """Note which branches and tags reach each stored commit, by passing their bits to parents."""
    db = store.db
    # Children come first, so only the commits just below those already seen are held in memory.
    branches, tags = _bits(branch_tips), _bits(tag_tips)
    reaches: dict[tuple[int, int], int] = {}
    for place, record in db.execute("SELECT place, record FROM graph ORDER BY place DESC"):
        commit = _decode(record)
        own = branches.pop(commit.sha, 0), tags.pop(commit.sha, 0)
        for parent in commit.parents:
            branches[parent] |= own[0]
            tags[parent] |= own[1]
        reach = reaches.setdefault(own, len(reaches))
        db.execute("UPDATE graph SET reach = ? WHERE place = ?", (reach, place))
    rows = ((id_, *map(hex, masks)) for masks, id_ in reaches.items())
    db.executemany("INSERT INTO graph_reach VALUES (?, ?, ?)", rows)


def _bits(tips: Iterable[str]) -> defaultdict[str, int]:
    """Give each commit one bit for each of the tips that it is."""
    bits: defaultdict[str, int] = defaultdict(int)
    for place, sha in enumerate(tips):
        bits[sha] |= 1 << place
    return bits


class StoredGraph(Mapping[str, GraphCommit]):
    """The commits by SHA. Each is read when it is first needed."""

    def __init__(self, store: Store) -> None:
        self._store, self._db = store, store.db
        self._read: dict[str, tuple[GraphCommit, Position]] = {}
        self._reaches: dict[int, tuple[int, int]] = {}

    def __getitem__(self, sha: str) -> GraphCommit:
        return self._entry(sha)[0]

    def __iter__(self) -> Iterator[str]:
        return (row[0] for row in self._db.execute("SELECT sha FROM graph ORDER BY place"))

    def __len__(self) -> int:
        return int(self._store.one("SELECT coalesce(max(place) + 1, 0) FROM graph"))

    def position(self, sha: str) -> Position:
        return self._entry(sha)[1]

    def _entry(self, sha: str) -> tuple[GraphCommit, Position]:
        if sha not in self._read:
            sql = "SELECT record, place, reach FROM graph WHERE sha = ?"
            if not (row := self._db.execute(sql, (sha,)).fetchone()):
                raise KeyError(sha)
            self._read[sha] = _decode(row[0]), Position(row[1], *self._reach(row[2]))
        return self._read[sha]

    def _reach(self, id_: int) -> tuple[int, int]:
        if id_ not in self._reaches:
            sql = "SELECT branches, tags FROM graph_reach WHERE id = ?"
            branches, tags = self._db.execute(sql, (id_,)).fetchone()
            self._reaches[id_] = int(branches, 16), int(tags, 16)
        return self._reaches[id_]

    def starting_with(self, prefix: str) -> list[str]:
        """Return at most two SHAs that start so, which shows whether the prefix is ambiguous."""
        sql = "SELECT sha FROM graph WHERE sha BETWEEN ?1 AND ?1 || 'g' LIMIT 2"
        return [row[0] for row in self._db.execute(sql, (prefix,))]

    def of_pull(self, number: int) -> list[str]:
        """Return the commits that git attributes to a pull request, oldest first."""
        sql = "SELECT sha FROM graph WHERE pull = ? ORDER BY place"
        return [row[0] for row in self._db.execute(sql, (number,))]

    def naming(self, sha: str) -> list[GraphCommit]:
        """Return the commits that copy or revert this one."""
        sql = "SELECT record FROM graph_mentions CROSS JOIN graph USING (place) WHERE named = ?"
        return [_decode(row[0]) for row in self._db.execute(sql, (sha,))]
