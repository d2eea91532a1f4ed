"""The commits of the long-lived branches and the tags, and which of those hold each commit."""

import heapq
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

from prcrawl.git.clone import Clone, GitError
from prcrawl.git.long_lived import natural_key
from prcrawl.git.objects import Node, Objects
from prcrawl.git.remotes import read_layout


class Graph:
    """Holds all those commits in memory. `bits` gives each branch its bit in `Node.branches`."""

    def __init__(
        self, clone: Clone, objects: Objects, branches: list[str], more_tips: Iterable[str] = ()
    ) -> None:
        self.objects = objects
        self.bits = {name: 1 << place for place, name in enumerate(branches)}
        self.trunk_bit = self.bits.get(clone.trunk, 0)
        tags = {name: sha for name, sha in clone.tags.items() if objects.commit(sha)}
        tips = (*(clone.branches[name] for name in branches), *tags.values(), *more_tips)
        listed = clone.run("rev-list", "--date-order", "--reverse", "--stdin", lines=tips)
        self.nodes: dict[str, Node] = {}
        for sha in listed.split():
            if not (node := objects.commit(sha)):
                raise GitError(f"{clone.git_dir} lacks commit {sha}. Run `git fetch` there.")
            node.index = len(self.nodes)
            self.nodes[node.sha] = node
        self.ordered = list(self.nodes.values())
        self.tag_times = self._tag_times(clone, tags)
        self._tags = list(self.tag_times)
        for name, bit in self.bits.items():
            self.nodes[clone.branches[name]].branches |= bit
        for place, name in enumerate(self._tags):
            self.nodes[tags[name]].tags |= 1 << place
        for node in reversed(self.ordered):
            for parent in self.parents(node):
                parent.branches |= node.branches
                # Most commits then share one number with their child, which saves memory.
                parent.tags = parent.tags | node.tags if parent.tags else node.tags
        self._tags_on = dict.fromkeys(branches, 0)
        for place, name in enumerate(self._tags):
            for branch in self.branches_of(self.nodes[tags[name]]):
                self._tags_on[branch] |= 1 << place

    def _tag_times(self, clone: Clone, tags: dict[str, str]) -> dict[str, int]:
        """Date each tag, earliest first. A tag with no date of its own has its commit's."""
        times = {name: self.nodes[sha].committed for name, sha in tags.items()}
        for name, sha in read_layout(clone.git_dir).tags.items():
            if name in tags and (time := self.objects.tag_time(sha, tags[name])):
                times[name] = time
        names = sorted(times, key=lambda n: (times[n], self.nodes[tags[n]].index, natural_key(n)))
        return {name: times[name] for name in names}

    @cached_property
    def _sorted_shas(self) -> list[str]:
        return sorted(self.nodes)

    def find(self, prefix: str) -> Node | None:
        """Return the one commit of the graph whose SHA starts so."""
        if node := self.nodes.get(prefix):
            return node
        start = bisect_left(self._sorted_shas, prefix)
        found = [sha for sha in self._sorted_shas[start : start + 2] if sha.startswith(prefix)]
        return self.nodes[found[0]] if len(found) == 1 else None

    def read(self, sha: str | None) -> Node | None:
        """Return any commit that the clone has, in the graph or not."""
        return (self.nodes.get(sha) or self.objects.commit(sha)) if sha else None

    def parents(self, node: Node) -> list[Node]:
        return [self.nodes[sha] for sha in node.parents if sha in self.nodes]

    def first_parents(self, node: Node | None) -> Iterable[Node]:
        """Yield a commit, its first parent, and so on."""
        while node:
            yield node
            node = self.nodes.get(node.parents[0]) if node.parents else None

    def branches_of(self, node: Node) -> list[str]:
        return [name for name, bit in self.bits.items() if node.branches & bit]

    def first_tag(self, tags: int, branch: str) -> str | None:
        """Return the earliest of these tags that the branch reaches."""
        tags &= self._tags_on[branch]
        return self._tags[(tags & -tags).bit_length() - 1] if tags else None

    def between(self, old: Iterable[Node], new: Iterable[Node]) -> list[Node]:
        """Return the commits that `new` reaches and `old` does not, oldest first."""
        is_new = {node.index: True for node in new} | {node.index: False for node in old}
        queue = sorted(-index for index in is_new)
        waiting, found = sum(is_new.values()), []
        while waiting:
            node = self.ordered[-heapq.heappop(queue)]
            if wanted := is_new[node.index]:
                waiting -= 1
                found.append(node)
            for parent in self.parents(node):
                if parent.index not in is_new:
                    is_new[parent.index] = wanted
                    waiting += wanted
                    heapq.heappush(queue, -parent.index)
                elif is_new[parent.index] and not wanted:
                    is_new[parent.index] = False
                    waiting -= 1
        return found[::-1]

    def brought_by(self, merge: Node) -> list[Node]:
        """Return the commits that a merge added to its first parent, oldest first."""
        parents = self.parents(merge)
        return self.between(parents[:1], parents[1:])

    def is_ancestor(self, old: Node, new: Node) -> bool:
        """Whether `new` reaches `old`. Whatever holds a commit holds its ancestors too."""
        if not 0 <= old.index <= new.index or new.branches & ~old.branches or new.tags & ~old.tags:
            return False
        seen, waiting = {new}, [new]
        while waiting and old not in seen:
            parents = self.parents(waiting.pop())
            waiting += [node for node in parents if node.index >= old.index and node not in seen]
            seen.update(parents)
        return old in seen

    def outside(self, head: Node) -> tuple[list[Node], Node | None]:
        """Return the commits under `head` that the graph lacks, and the latest that it has."""
        found, waiting, bases = {head.sha: head}, [head], []
        if head.is_in_graph:
            return [], head
        while waiting:
            for sha in waiting.pop().parents:
                if sha in self.nodes:
                    bases.append(self.nodes[sha])
                elif sha not in found and (node := self.objects.commit(sha)):
                    found[sha] = node
                    waiting.append(node)
        return list(found.values())[::-1], max(bases, key=by_index, default=None)


def by_index(node: Node) -> int:
    return node.index
