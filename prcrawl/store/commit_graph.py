"""The clone's commits, patches, branches and tags, stored so that views need no clone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, lru_cache, partial
from itertools import repeat
from pathlib import PurePosixPath
from typing import NamedTuple

import msgspec

from prcrawl.git.graph import Graph, GraphCommit, by_place
from prcrawl.git.patches import Patch
from prcrawl.store.database import Store
from prcrawl.store.schema import FOUND_BY_GIT

_REFS = "graph_refs"
# A key that more commits than this share, such as the subject "Update README", tells nothing.
_MOST_ALIKE = 200


class Refs(msgspec.Struct, kw_only=True):
    """The branches and tags of the stored graph, by name, and what is known of their age."""

    trunk: str = ""
    # The long-lived branches, the trunk first.
    branches: dict[str, str] = {}
    # Earliest first.
    tags: dict[str, str] = {}
    # The version of the rules that read the commits. With 0 there are no patches.
    rules: int = 0
    read_at: str = ""
    # The run that read the clone.
    run: int = 0
    # Set if the clone was behind the site: what it lacked, and the command that mends it.
    staleness: str | None = None
    fetch_command: str | None = None
    why_not_compared: str | None = None
    # The branches whose tips on the site were others when a later run saw them.
    moved: list[str] = []
    # Set if the last run could not read the site's tips.
    may_have_moved: bool = False
    # The text of `.github/release.yml` on the trunk.
    release_config: str = ""


class Reach(NamedTuple):
    """One bit for each branch that reaches a commit, and for each tag, in the order of `Refs`."""

    branches: int
    tags: int


# Says whether a branch, a tag or a commit reaches a commit.
Reaches = Callable[[GraphCommit], bool]

_decode = msgspec.json.Decoder(GraphCommit).decode
_decode_patch = msgspec.msgpack.Decoder(Patch).decode


def load_refs(store: Store) -> Refs | None:
    """Return None if no crawl with a clone has saved a graph."""
    return msgspec.convert(store.fact(_REFS), Refs | None)


def save_refs(store: Store, refs: Refs) -> None:
    """Save what has been learnt about the stored graph's age, which changes what it shows."""
    old = load_refs(store)
    if old is None or (old.moved, old.staleness) != (refs.moved, refs.staleness):
        store.mark_tables_outdated()
    store.set_fact(_REFS, refs)


def load_commits(store: Store) -> dict[str, GraphCommit]:
    """Return every commit by its SHA, parents first."""
    rows = store.execute("SELECT sha, record FROM graph ORDER BY place")
    return {sha: _decode(record) for sha, record in rows}


def save_graph(store: Store, refs: Refs, commits: Mapping[str, GraphCommit]) -> None:
    """Replace the commits, which come parents first, and the refs in one transaction."""
    reaches: dict[Reach, int] = {}
    with store.transaction() as db:
        db.execute("DELETE FROM graph")
        db.execute("DELETE FROM graph_reach")
        for commit, reach in _reaches(refs, commits):
            id_ = reaches.setdefault(reach, len(reaches))
            row = (commit.place, commit.sha, commit.pull, id_, msgspec.json.encode(commit))
            db.execute("INSERT INTO graph VALUES (?, ?, ?, ?, ?)", row)
        for reach, id_ in reaches.items():
            store.execute("INSERT INTO graph_reach VALUES (?, ?, ?)", id_, *map(hex, reach))
        if refs.rules:
            db.execute(f"DELETE FROM statements WHERE {FOUND_BY_GIT}")
        store.mark_tables_outdated()
        store.set_fact(_REFS, refs)


def _reaches(refs: Refs, commits: Mapping[str, GraphCommit]) -> Iterator[tuple[GraphCommit, Reach]]:
    """Pass each tip's bit on to its parents. Only the commits just below those seen are held."""
    branches, tags = _bits(refs.branches.values()), _bits(refs.tags.values())
    for commit in reversed(list(commits.values())):
        reach = Reach(branches.pop(commit.sha, 0), tags.pop(commit.sha, 0))
        for parent in commit.parents:
            branches[parent] |= reach.branches
            tags[parent] |= reach.tags
        yield commit, reach


def _bits(tips: Iterable[str]) -> defaultdict[str, int]:
    """Give each commit one bit for each of the tips that it is."""
    bits: defaultdict[str, int] = defaultdict(int)
    for place, sha in enumerate(tips):
        bits[sha] |= 1 << place
    return bits


def save_patch(store: Store, name: str, patch: Patch) -> None:
    """Keep a patch under a commit's SHA, or `OLD..NEW`, within the caller's transaction."""
    store.execute("REPLACE INTO patches VALUES (?, ?)", name, msgspec.msgpack.encode(patch))


def save_keys(store: Store, sha: str, keys: Iterable[str]) -> None:
    """Let these keys find the commit, within the caller's transaction."""
    store.db.executemany("INSERT OR IGNORE INTO graph_keys VALUES (?, ?)", zip(keys, repeat(sha)))


def load_patch(store: Store, name: str) -> Patch | None:
    packed = store.one("SELECT record FROM patches WHERE name = ?", name)
    return None if packed is None else _decode_patch(packed)


def unmeasured_pulls(store: Store) -> list[tuple[str, str]]:
    """Return the base and head of each pull request whose patch no stored commit gives."""
    sql = """SELECT json_extract(fields, '$.base_sha') AS base,
                    json_extract(fields, '$.head_sha') AS head
             FROM (SELECT CAST(record AS TEXT) AS fields FROM items
                   WHERE kind = 'pull' AND repo = ? AND role > 0)
             WHERE base NOT NULL AND head NOT NULL
               AND NOT EXISTS (SELECT 1 FROM patches WHERE name = base || '..' || head)
               AND NOT EXISTS (SELECT 1 FROM graph
                               WHERE sha = json_extract(fields, '$.merge_commit'))"""
    return list(map(tuple, store.execute(sql, store.repo)))


def merge_graph(merged: Store, source: Store) -> None:
    """Keep the graph that was read last, and all that either store has measured."""
    merged.pulls_of_commits = {**merged.pulls_of_commits, **source.pulls_of_commits}
    ours, theirs = load_refs(merged), load_refs(source)
    if theirs is None:
        return
    with merged.transaction() as db:
        for table in ("patches", "graph_keys"):
            rows = source.execute(f"SELECT * FROM {table}")
            db.executemany(f"INSERT OR IGNORE INTO {table} VALUES (?, ?)", rows)
    if ours is None or ours.read_at <= theirs.read_at:
        save_graph(merged, theirs, load_commits(source))


class _StoredCommits(Mapping[str, GraphCommit]):
    """The commits by SHA. Each is read when it is first needed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._read: dict[str, GraphCommit] = {}
        self.reach_ids: dict[str, int] = {}

    def __getitem__(self, sha: str) -> GraphCommit:
        if sha not in self._read:
            sql = "SELECT record, reach FROM graph WHERE sha = ?"
            if not (row := self._store.row(sql, sha)):
                raise KeyError(sha)
            self._read[sha], self.reach_ids[sha] = _decode(row[0]), row[1]
        return self._read[sha]

    def __iter__(self) -> Iterator[str]:
        return iter(self._store.column("SELECT sha FROM graph ORDER BY place"))

    def __len__(self) -> int:
        return int(self._store.one("SELECT coalesce(max(place) + 1, 0) FROM graph"))


class StoredGraph(Graph):
    """The stored commits. In a store with no clone's graph, it is empty."""

    commits: _StoredCommits

    def __init__(self, store: Store) -> None:
        super().__init__(_StoredCommits(store))
        self._store = store
        self.refs = load_refs(store) or Refs()
        # Empty if no crawl had a clone.
        self.trunk = self.refs.trunk
        self.branch_bits = {name: 1 << place for place, name in enumerate(self.refs.branches)}
        self._tag_names = list(self.refs.tags)
        self._reach = cache(self._read_reach)
        self.reached_by = lru_cache(maxsize=4)(self._reached_by)
        # None if the patch with this name was not measured.
        self.measured_patch = lru_cache(maxsize=512)(partial(load_patch, store))

    def patch(self, name: str) -> Patch:
        return self.measured_patch(name) or {}

    def reach(self, commit: GraphCommit) -> Reach:
        return self._reach(self.commits.reach_ids[commit.sha])

    def _read_reach(self, id_: int) -> Reach:
        branches, tags = self._store.row("SELECT branches, tags FROM graph_reach WHERE id = ?", id_)
        return Reach(int(branches, 16), int(tags, 16))

    def is_on(self, commit: GraphCommit, branch: str) -> bool:
        return bool(self.reach(commit).branches & self.branch_bits.get(branch, 0))

    def is_on_trunk(self, commit: GraphCommit) -> bool:
        return self.is_on(commit, self.trunk)

    def in_tags(self, tags: int) -> Reaches:
        return lambda commit: bool(self.reach(commit).tags & tags)

    def _reached_by(self, sha: str) -> Reaches:
        """Return a test for the ancestors of a commit. A tag's are known without a walk."""
        if sha in (tags := list(self.refs.tags.values())):
            return self.in_tags(1 << tags.index(sha))
        reached = {commit.sha for commit in self.between([], [self.commits[sha]])}
        return lambda commit: commit.sha in reached

    def branches_of(self, commit: GraphCommit | None) -> list[str]:
        bits = self.reach(commit).branches if commit else 0
        return [name for name, bit in self.branch_bits.items() if bits & bit]

    def tag_names(self, tags: int) -> Iterator[str]:
        """Yield the name of each tag whose bit is set, earliest first."""
        while tags:
            lowest = tags & -tags
            yield self._tag_names[lowest.bit_length() - 1]
            tags ^= lowest

    def is_ancestor(self, old: GraphCommit, new: GraphCommit) -> bool:
        """Whether `new` reaches `old`, or is it."""
        # Whatever holds a commit holds its ancestors too, which settles most cases at once.
        below, above = self.reach(old), self.reach(new)
        if old.place > new.place:
            return False
        if above.branches & ~below.branches or above.tags & ~below.tags:
            return False
        return not self.between([new], [old])

    def find(self, prefix: str) -> GraphCommit | None:
        """Return the commit whose SHA starts so, unless there is none or more than one."""
        if len(prefix) < 4:
            return None
        found = self._select("sha BETWEEN ?1 AND ?1 || 'g' LIMIT 2", prefix.lower())
        return found[0] if len(found) == 1 else None

    def resolve(self, name: str) -> GraphCommit | None:
        """Return the commit that a tag, a branch or a SHA names."""
        sha = self.refs.tags.get(name.removeprefix("refs/tags/"))
        sha = sha or self.refs.branches.get(name.removeprefix("refs/heads/"))
        return self.commits[sha] if sha else self.find(name)

    def tip(self, branch: str) -> GraphCommit:
        return self.commits[self.refs.branches[branch]]

    def of_pull(self, number: int) -> list[GraphCommit]:
        """Return the commits that git attributes to a pull request, oldest first."""
        return self._select("pull = ?", number)

    def has_touched(self, path: PurePosixPath) -> bool:
        """Whether any stored patch changes this file, or a file under this folder."""
        # A packed patch holds its paths as they are spelt, so few need to be decoded.
        sql = "SELECT record FROM patches WHERE instr(record, ?)"
        spelt = "/".join(path.parts).encode(errors="replace")
        for (packed,) in self._store.execute(sql, spelt):
            if any(PurePosixPath(file).is_relative_to(path) for file in _decode_patch(packed)):
                return True
        return False

    def with_keys(self, keys: Iterable[str]) -> list[GraphCommit]:
        """Return the commits that have any of these keys, oldest first."""
        sql = "SELECT sha FROM graph_keys CROSS JOIN graph USING (sha) WHERE key = ? LIMIT ?"
        found = []
        for key in set(keys):
            alike = self._store.column(sql, key, _MOST_ALIKE + 1)
            if len(alike) <= _MOST_ALIKE:
                found += alike
        return self.in_order(found)

    def in_order(self, shas: Iterable[str]) -> list[GraphCommit]:
        """Return the commits with these SHAs, each once and oldest first."""
        return sorted((self.commits[sha] for sha in set(shas)), key=by_place)

    def _select(self, condition: str, value: object) -> list[GraphCommit]:
        return self.in_order(self._store.column(f"SELECT sha FROM graph WHERE {condition}", value))
