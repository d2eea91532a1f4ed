"""The commits of the long-lived branches and the tags, and which commits reach which."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

import msgspec


class Claim(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a commit's message says that it does to a pull request or to another commit."""

    relation: str
    # A number, or a SHA that may be shortened.
    target: int | str
    rule: str
    text: str = ""
    is_partial: bool = False


class GraphCommit(msgspec.Struct, array_like=True, gc=False):
    """A commit. The store keeps the fields in this order, so a new one goes last."""

    sha: str
    parents: list[str]
    subject: str
    committed_at: str
    # The pull request that brought it, as far as git tells.
    pull: int | None = None
    claims: list[Claim] = []
    author: str = ""
    authored_at: str = ""
    # It came with another project's history, so the numbers in its message are not this one's.
    is_imported: bool = False
    # Parents have lower places than their children, and otherwise places go by date.
    place: int = 0
    # Who wrote it, as `@login` where an address shows one. Otherwise a co-author has a name.
    credits: list[str] = []
    # Its message has a breaking-change footer.
    is_breaking: bool = False

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1


def by_place(commit: GraphCommit) -> int:
    return commit.place


def without_merges(commits: Iterable[GraphCommit]) -> list[GraphCommit]:
    return [commit for commit in commits if not commit.is_merge]


class Graph:
    """Walks commits, whether they are in memory or are read from the store as they are needed."""

    def __init__(self, commits: Mapping[str, GraphCommit]) -> None:
        self.commits = commits

    def parents(self, commit: GraphCommit) -> list[GraphCommit]:
        return [self.commits[sha] for sha in commit.parents if sha in self.commits]

    def first_parents(self, commit: GraphCommit | None) -> Iterator[GraphCommit]:
        """Yield a commit, its first parent, and so on."""
        while commit:
            yield commit
            commit = self.commits.get(commit.parents[0]) if commit.parents else None

    def between(self, old: Iterable[GraphCommit], new: Iterable[GraphCommit]) -> list[GraphCommit]:
        """Return the commits that `new` reaches and `old` does not, oldest first."""
        is_new = {commit.sha: True for commit in new} | {commit.sha: False for commit in old}
        queue = sorted((-self.commits[sha].place, sha) for sha in is_new)
        waiting, found = sum(is_new.values()), []
        while waiting:
            commit = self.commits[heapq.heappop(queue)[1]]
            if is_wanted := is_new[commit.sha]:
                waiting -= 1
                found.append(commit)
            for parent in self.parents(commit):
                if parent.sha not in is_new:
                    is_new[parent.sha] = is_wanted
                    waiting += is_wanted
                    heapq.heappush(queue, (-parent.place, parent.sha))
                elif is_new[parent.sha] and not is_wanted:
                    is_new[parent.sha] = False
                    waiting -= 1
        return found[::-1]

    def cut(self, one: GraphCommit, other: GraphCommit) -> list[GraphCommit]:
        """Return the last commit that two lines of first parents share, if they share any."""
        lines = heapq.merge(
            self.first_parents(one), self.first_parents(other), key=by_place, reverse=True
        )
        for commit, following in pairwise(lines):
            if commit.sha == following.sha:
                return [commit]
        return []

    def brought_by(self, merge: GraphCommit) -> list[GraphCommit]:
        """Return the commits that a merge added to its first parent, oldest first."""
        parents = self.parents(merge)
        return self.between(parents[:1], parents[1:])
