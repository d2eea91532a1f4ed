"""What a clone says of where each pull request landed. docs/landings.md gives the rules."""

import hashlib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec

from prcrawl.git.clone import Clone, GitError, stamp_of_seconds
from prcrawl.git.graph import Graph, by_index
from prcrawl.git.landings import Spread
from prcrawl.git.long_lived import has_release_name, long_lived
from prcrawl.git.marks import RULES
from prcrawl.git.matches import Matches
from prcrawl.git.objects import Node, Objects
from prcrawl.git.proposal import Proposal
from prcrawl.items import Event, Landing, Pull

# Raise this when the same clone gives other rows, so that stored rows are made again.
LANDINGS_VERSION = 1


@dataclass(frozen=True, slots=True)
class Landed:
    """Where a pull request's change is. Unless `is_complete`, other branches may hold it too."""

    landings: list[Landing]
    landed_as: str | None
    is_complete: bool


@dataclass(frozen=True, slots=True)
class Span:
    """The pull requests behind a range of commits."""

    # These include the pull requests of the originals that the commits name or copy.
    numbers: set[int]
    # First-parent commits and originals whose pull request git cannot name.
    unattributed: list[str]
    # When the commit before the range was made.
    cut_at: str | None


class GraphCommit(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A commit of a long-lived branch or a tag. The store keeps the fields in this order."""

    sha: str
    parents: list[str]
    subject: str
    committed_at: str
    # The pull request that brought it, as far as git tells.
    pull: int | None
    copy_of: list[str]
    reverts: list[str]


class History:
    """A clone's history, read on first use. `cache` is a file that is safe to lose."""

    def __init__(self, clone: Clone, cache: Path, also_branches: Collection[str] = ()) -> None:
        self._clone, self._cache, self._also = clone, cache, sorted(also_branches)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """End git's processes, save the cache, and free the memory for writing the tables."""
        if "_objects" in vars(self):
            self._objects.close()
        for name in ("_matches", "_graph", "_objects"):
            vars(self).pop(name, None)

    @cached_property
    def _objects(self) -> Objects:
        return Objects(self._clone, self._cache)

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self._clone, self._objects, self.branches)

    @cached_property
    def _matches(self) -> Matches:
        return Matches(self._graph, self._clone.pull_heads)

    @cached_property
    def branches(self) -> list[str]:
        """The long-lived branches, the trunk first."""
        return long_lived(self._clone, self._objects, self._also)

    @cached_property
    def _stale_branches(self) -> list[str]:
        """The long-lived branches whose latest commits the clone lacks."""
        wanted = {*self.branches, *self._also}
        missing = self._clone.missing_branches
        return sorted(name for name in missing if name in wanted or has_release_name(name))

    @cached_property
    def fingerprint(self) -> str:
        """A hash that changes with a long-lived branch's tip, a tag or the rules."""
        tips = [(name, self._clone.branches[name]) for name in self.branches]
        facts = (
            LANDINGS_VERSION,
            RULES,
            tips,
            self._stale_branches,
            sorted(self._clone.tags.items()),
        )
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]

    def landed(self, pull: Pull, events: list[Event]) -> Landed:
        """Say which branches hold a pull request's change, from its own facts and git alone."""
        if pull.state not in ("merged", "closed"):
            return Landed([], None, pull.state == "open")
        proposal = Proposal(self._matches, pull, events)
        is_current = not self._stale_branches
        if not (change := proposal.change()):
            # Without a closed one's commits, a push that landed them cannot be ruled out.
            is_readable = proposal.head is not None or pull.commits_count == 0
            return Landed([], None, is_current and is_readable and pull.state == "closed")
        landings = list(Spread(proposal, change).landings())
        last = change.own[-1]
        if pull.base_ref in self.branches:
            is_placed = any(landing.branch == pull.base_ref for landing in landings)
        else:
            is_placed = last.is_in_graph or bool(landings)
        landed_as = last.sha if pull.state == "closed" else None
        return Landed(landings, landed_as, is_current and is_placed)

    def branches_holding(self, sha: str) -> list[str]:
        """Return the long-lived branches that hold this very commit."""
        node = self._graph.nodes.get(sha)
        return self._graph.branches_of(node) if node else []

    def pull_numbers_of(self, sha: str) -> list[int]:
        """Return the pull requests that brought a commit to its branches, as far as git tells."""
        node = self._graph.nodes.get(sha)
        return list(self._matches.pulls(node)) if node else []

    def since_cut(self, branch: str) -> Span:
        """Return what the trunk and a branch have gained since their first parents parted."""
        if branch not in self._clone.branches:
            raise GitError(
                f"The clone has no branch {branch!r}. Its long-lived branches are "
                f"{', '.join(self.branches)}. Run `git fetch` there if the branch is new."
            )
        graph = self._graph_with(self._clone.branches[branch])
        trunk, tip = (
            graph.nodes[self._clone.branches[name]] for name in (self._clone.trunk, branch)
        )
        on_trunk = set(graph.first_parents(trunk))
        cut = next((node for node in graph.first_parents(tip) if node in on_trunk), None)
        return self._span(graph, cut, [trunk, tip])

    def span(self, revs: str) -> Span:
        """Return what `A..B` holds, where each end is a tag, a branch or a SHA."""
        ends = [end.strip() for end in revs.split("..")]
        if len(ends) != 2 or not all(ends) or "..." in revs:
            raise GitError(f"{revs!r} is not a range. Give two ends, as in v1.2..v1.3.")
        old, new = map(self._resolve, ends)
        graph = self._graph_with(old, new)
        return self._span(graph, graph.nodes[old], [graph.nodes[new]])

    def _resolve(self, name: str) -> str:
        clone = self._clone
        sha = clone.tags.get(name.removeprefix("refs/tags/"))
        sha = sha or clone.branches.get(name.removeprefix("refs/heads/"))
        if not sha and re.fullmatch(r"[0-9a-fA-F]{4,64}", name):
            node = self._graph.find(name.lower()) or self._graph.read(name.lower())
            sha = node.sha if node else None
        if not sha or not self._graph.read(sha):
            raise GitError(
                f"The clone has no tag, branch or single commit called {name!r}. Use its name on "
                "the site, with no remote before it, and run `git fetch --tags` if it is new."
            )
        return sha

    def _graph_with(self, *shas: str) -> Graph:
        """Return the graph, or a wider one if these commits are on no long-lived branch or tag."""
        if all(sha in self._graph.nodes for sha in shas):
            return self._graph
        return Graph(self._clone, self._objects, self.branches, shas)

    def _span(self, graph: Graph, old: Node | None, tips: list[Node]) -> Span:
        matches = self._matches if graph is self._graph else Matches(graph, self._clone.pull_heads)
        nodes = graph.between([old] if old else [], tips)
        numbers: set[int] = set()
        seen, waiting = set(nodes), list(nodes)
        while waiting:
            node = waiting.pop()
            numbers.update(matches.pulls(node), matches.named_numbers(node))
            originals = set(matches.originals(node)) - seen
            seen |= originals
            waiting += originals
        line = {node for tip in tips for node in graph.first_parents(tip)}
        wanted = [node for node in nodes if node in line]
        wanted += sorted(seen - set(nodes), key=by_index)
        unattributed = [node.sha for node in wanted if not matches.pulls(node)]
        return Span(numbers, unattributed, stamp_of_seconds(old.committed) if old else None)

    def graph(self) -> Iterator[GraphCommit]:
        """Yield every commit of the long-lived branches and the tags, parents first."""
        matches = self._matches
        for node in self._graph.ordered:
            yield GraphCommit(
                sha=node.sha,
                parents=list(node.parents),
                subject=node.subject,
                committed_at=stamp_of_seconds(node.committed),
                pull=next(iter(matches.pulls(node)), None),
                copy_of=[each.sha for each in matches.originals(node)],
                reverts=[each.sha for each in matches.named_commits(node, is_revert=True)],
            )

    def tag_dates(self) -> dict[str, str]:
        """Return each tag's time, earliest first."""
        return {name: stamp_of_seconds(time) for name, time in self._graph.tag_times.items()}
