"""Answers questions of ancestry from the commit graph in the store."""

import re
from collections.abc import Iterable
from functools import cached_property, reduce
from operator import and_

from prcrawl.store.commit_graph import Refs, StoredGraph


class CommitGraph:
    """The commits of the long-lived branches and the tags."""

    def __init__(self, refs: Refs, commits: StoredGraph) -> None:
        self.refs, self.commits = refs, commits
        self._branch_bits = {name: 1 << place for place, name in enumerate(refs.branches)}
        self._tags = list(refs.tag_dates)

    def find(self, prefix: str) -> str | None:
        """Return the SHA with this prefix, unless there is none or more than one."""
        found = self.commits.starting_with(prefix)
        return found[0] if len(found) == 1 else None

    def resolve(self, name: str) -> str | None:
        """Return the commit that a tag, a branch or a SHA names."""
        sha = self.refs.tags.get(name.removeprefix("refs/tags/"))
        sha = sha or self.refs.branches.get(name.removeprefix("refs/heads/"))
        return sha or (self.find(name.lower()) if re.fullmatch("[0-9a-fA-F]{4,}", name) else None)

    def place(self, sha: str) -> int:
        """Return a number that is higher for a commit than for its parents."""
        return self.commits.position(sha).place

    def is_merge(self, sha: str) -> bool:
        return len(self.commits[sha].parents) > 1

    def in_order(self, shas: Iterable[str]) -> list[str]:
        """Return those of the commits that the graph has, parents first."""
        return sorted({sha for sha in shas if sha in self.commits}, key=self.place)

    def reached_from(self, tip: str) -> set[str]:
        return set(self._walk(tip, set()))

    def between(self, old: str, new: str) -> list[str]:
        """Return the commits of `old..new` in the order in which they reached `new`."""
        seen = self.reached_from(old)
        line = self.first_parents(new)
        return [sha for tip in reversed(line) for sha in self.in_order(self._walk(tip, seen))]

    def first_parents(self, sha: str) -> list[str]:
        line = [sha]
        while (parents := self.commits[line[-1]].parents) and parents[0] in self.commits:
            line.append(parents[0])
        return line

    def _walk(self, tip: str, seen: set[str]) -> list[str]:
        found, waiting = [], [tip]
        while waiting:
            if (sha := waiting.pop()) not in seen and sha in self.commits:
                seen.add(sha)
                found.append(sha)
                waiting += self.commits[sha].parents
        return found

    def is_on(self, sha: str, branch: str) -> bool:
        return bool(self._branch_mask(sha) & self._branch_bits.get(branch, 0))

    def is_in_tag(self, sha: str, tag: str) -> bool:
        return tag in self._tags and bool(self._tag_mask(sha) >> self._tags.index(tag) & 1)

    def first_tag(self, shas: Iterable[str], branch: str) -> str | None:
        """Return the earliest tag on the branch that holds all of these commits."""
        tags = reduce(and_, (self._tag_mask(sha) for sha in shas), self._tags_on[branch])
        # Each tag is one bit, in order of date, so the lowest bit that is set is the earliest tag.
        return self._tags[(tags & -tags).bit_length() - 1] if tags else None

    @cached_property
    def _tags_on(self) -> dict[str, int]:
        tips = list(enumerate(self.refs.tags[name] for name in self._tags))
        return {
            branch: sum(1 << place for place, sha in tips if self.is_on(sha, branch))
            for branch in self.refs.branches
        }

    def _branch_mask(self, sha: str) -> int:
        return self.commits.position(sha).branches if sha in self.commits else 0

    def _tag_mask(self, sha: str) -> int:
        return self.commits.position(sha).tags if sha in self.commits else 0

    def copies_of(self, shas: Iterable[str]) -> list[str]:
        """Return the copies of these commits, and the copies of those."""
        found: set[str] = set()
        waiting = list(shas)
        while waiting:
            sha = waiting.pop()
            new = {c.sha for c in self.commits.naming(sha) if sha in c.copy_of}
            waiting += new - found
            found |= new
        return self.in_order(found)

    def reverts_of(self, shas: Iterable[str]) -> list[str]:
        """Return the commits that say they revert one of these."""
        return self.in_order(
            each.sha for sha in shas for each in self.commits.naming(sha) if sha in each.reverts
        )
