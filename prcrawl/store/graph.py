"""The tables of the commit graph, which answer for one commit without reading the others."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import msgspec

from prcrawl.store.database import Store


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


class Position(NamedTuple):
    """Where a commit is in the graph."""

    # Parents have lower places than their children.
    place: int
    # One bit for each branch that reaches it, and for each tag, in the order they were written in.
    branches: int
    tags: int


_decode = msgspec.json.Decoder(StoredCommit).decode


def load_commits(store: Store) -> Iterator[StoredCommit]:
    """Yield every commit, parents first."""
    return (_decode(row[0]) for row in store.db.execute("SELECT record FROM graph ORDER BY place"))


def write_commits(
    store: Store, commits: list[StoredCommit], branch_tips: Iterable[str], tag_tips: Iterable[str]
) -> None:
    """Replace the graph, within the caller's transaction. Parents come first."""
    db = store.db
    for table in ("graph", "graph_reach", "graph_mentions"):
        db.execute(f"DELETE FROM {table}")
    branches, tags = _masks(commits, branch_tips), _masks(commits, tag_tips)
    reaches: dict[tuple[int, int], int] = {}
    for place, commit in enumerate(commits):
        sha = commit.sha
        reach = reaches.setdefault((branches.get(sha, 0), tags.get(sha, 0)), len(reaches))
        row = (place, sha, commit.pull, reach, msgspec.json.encode(commit))
        db.execute("INSERT INTO graph VALUES (?, ?, ?, ?, ?)", row)
        for named in {*commit.copy_of, *commit.reverts}:
            db.execute("INSERT INTO graph_mentions VALUES (?, ?)", (named, place))
    rows = ((id_, *map(hex, masks)) for masks, id_ in reaches.items())
    db.executemany("INSERT INTO graph_reach VALUES (?, ?, ?)", rows)


def _masks(commits: list[StoredCommit], tips: Iterable[str]) -> dict[str, int]:
    """Give each commit a number that has one bit for each of the tips that reach it."""
    masks: dict[str, int] = {}
    for place, sha in enumerate(tips):
        masks[sha] = masks.get(sha, 0) | 1 << place
    for commit in reversed(commits):
        mask = masks.get(commit.sha, 0)
        for parent in commit.parents:
            # Most commits then share one number with their child, which saves memory.
            masks[parent] = masks[parent] | mask if parent in masks else mask
    return masks


class StoredGraph(Mapping[str, StoredCommit]):
    """The commits by SHA. Each is read when it is first needed."""

    def __init__(self, store: Store) -> None:
        self._store, self._db = store, store.db
        self._read: dict[str, tuple[StoredCommit, Position]] = {}
        self._reaches: dict[int, tuple[int, int]] = {}

    def __getitem__(self, sha: str) -> StoredCommit:
        return self._entry(sha)[0]

    def __iter__(self) -> Iterator[str]:
        return (row[0] for row in self._db.execute("SELECT sha FROM graph ORDER BY place"))

    def __len__(self) -> int:
        return int(self._store.one("SELECT coalesce(max(place) + 1, 0) FROM graph"))

    def position(self, sha: str) -> Position:
        return self._entry(sha)[1]

    def _entry(self, sha: str) -> tuple[StoredCommit, Position]:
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

    def naming(self, sha: str) -> list[StoredCommit]:
        """Return the commits that copy or revert this one."""
        sql = "SELECT record FROM graph_mentions CROSS JOIN graph USING (place) WHERE named = ?"
        return [_decode(row[0]) for row in self._db.execute(sql, (sha,))]
