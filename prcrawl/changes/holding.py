"""The one answer to what a branch, or a tag, holds of a change. Every view asks here."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, lru_cache, partial
from typing import Literal

from msgspec import Struct

from prcrawl.branch_names import ANY, is_release_branch
from prcrawl.changes.catalogue import Catalogue, Change
from prcrawl.changes.leads import targets_of
from prcrawl.changes.releases import Release, Releases
from prcrawl.changes.steps import SOME, Parts, Step, Steps
from prcrawl.changes.trust import Trust
from prcrawl.git.graph import GraphCommit
from prcrawl.store.commit_graph import Reaches, StoredGraph
from prcrawl.store.database import Store

Extent = Literal["whole", "part", "none", "unknown"]


class Holding(Struct):
    """What one branch has of a change. Branches with the same steps share one, so only read it."""

    extent: Extent = "none"
    # What brought some of it, even if that was reverted since, in the order of landing.
    carried_by: list[Step] = []
    # The reverts of all or part of it that are in effect, and those that were undone.
    reverted_by: list[Step] = []
    once_reverted_by: list[Step] = []
    # Copies that are still open, and those that did not count for any other reason.
    proposed: list[Step] = []
    other_copies: list[Step] = []
    # For each step that landed: how much the branch had right after it.
    extent_after: dict[Step, Extent] = {}
    # For each step that brought some: the parts that are left of it.
    left: dict[Step, Parts] = {}

    @property
    def is_present(self) -> bool:
        return self.extent in ("whole", "part")

    @property
    def is_reverted(self) -> bool:
        """Whether a revert has taken all of it away."""
        if self.is_present or not self.reverted_by:
            return False
        return self.extent_after[self.reverted_by[-1]] == "none"

    @property
    def was_whole(self) -> bool:
        """Whether it has all of the change, or had until a revert took all of it away."""
        if self.is_reverted:
            return "whole" in self.extent_after.values()
        return self.extent == "whole"

    @property
    def shown(self) -> list[Step]:
        """What to name as having brought it: its own commits, or else copies, or else a reland."""
        if own := [step for step in self.carried_by if step.is_own]:
            return own
        return [step for step in self.carried_by if not step.is_reland] or self.carried_by


class Changes(Catalogue):
    """The changes of one store, and what each branch and tag holds of them."""

    def __init__(
        self, store: Store, tags: Collection[str] = (), merging: str | None = None
    ) -> None:
        """With `tags`, only the tags that match one of these globs are releases."""
        super().__init__(store, merging)
        self._globs = tags
        self.trust = Trust(self)
        self.tags_holding = lru_cache(maxsize=16)(self._tags_holding)
        self.steps = lru_cache(maxsize=1024)(partial(Steps, self))
        # Most branches and tags have the same steps of a change, and so the same answer.
        self._replay = lru_cache(maxsize=64)(partial(_Replay, self.graph))

    def remember(self, count: int) -> None:
        """Keep this many changes in memory, for a view that goes over one history many times."""
        self.change = lru_cache(maxsize=count)(self._read_change)
        self.steps = lru_cache(maxsize=count)(self.steps.__wrapped__)

    @cached_property
    def releases(self) -> Releases:
        return Releases(self.graph, self.repo, self._globs)

    def holding(self, change: Change, branch: str | GraphCommit) -> Holding:
        """Say how much of a change a branch has now, or how much the files of a commit have."""
        if isinstance(branch, str):
            return self._holding(change, branch, lambda commit: self.graph.is_on(commit, branch))
        return self._holding(change, None, self.graph.reached_by(branch.sha))

    def branches_with(self, change: Change) -> list[str]:
        """Return the branches on which anything has happened to a change."""
        is_on_trunk = change.head and self.graph.is_on_trunk(change.head)
        names: list[str] = []
        for step in self.steps(change).all:
            # The branches of a backport's original are not the backport's.
            is_of_original = step.is_kin and not is_on_trunk
            if not (step.removes or is_of_original):
                names += self._branches_of(step)
        return list(dict.fromkeys(names))

    def _branches_of(self, step: Step) -> list[str]:
        reached = self.graph.branches_of(step.head) if step.head else []
        return reached + [name or ANY for name in step.branches]

    def homes(self, change: Change) -> list[str]:
        """Return the branches that the change itself was made for."""
        return self.made_for(self.steps(change).own)

    def made_for(self, step: Step) -> list[str]:
        """Return the branches that a step was made for, which others may have it from."""
        names = self._branches_of(step)
        if step.last_carrier.base in names:
            return [step.last_carrier.base]
        # Any other branch has such a step from the trunk, and the trunk has a copy from them.
        starts_on_trunk = step.removes or step.is_own or step.is_reland
        if starts_on_trunk and self.trunk in names:
            return [self.trunk]
        return [name for name in names if name != self.trunk] or names

    def _tags_holding(self, change: Change) -> dict[Extent, int]:
        """For each extent, return a bit for each tag that has so much of a change."""
        groups = [(1 << len(self.graph.refs.tags)) - 1]
        for step in self.steps(change).all:
            if step.head:
                groups = _split(groups, self.graph.reach(step.head).tags)
            for merge, _ in step.discards:
                groups = _split(groups, self.graph.reach(merge).tags)
        found: dict[Extent, int] = defaultdict(int)
        # The tags of a group have the same steps, so one answer serves them all.
        for group in groups:
            found[self._holding(change, None, self.graph.in_tags(group)).extent] |= group
        return found

    def first_tag_with(self, change: Change, branch: str) -> str | None:
        """Return the branch's earliest tag with all of a change, or else with a part of it."""
        for extent in _extents_to_look_for(self.holding(change, branch)):
            for name in self.graph.tag_names(self.tags_holding(change)[extent]):
                if self.graph.is_on(self.graph.commits[self.graph.refs.tags[name]], branch):
                    return name
        return None

    def releases_with(self, change: Change, extent: Extent = "whole") -> int:
        """Return a bit for each release with so much of a change, in the family of its files."""
        family = self.releases.family_of(change.edits)
        return self.tags_holding(change)[extent] & self.releases.of_family(family)

    def first_release_with(self, change: Change, branch: str) -> Release | None:
        """Return the first final release of the branch's line with a change, or a pre-release."""
        holding = self.holding(change, branch)
        heads = [step.head for step in holding.shown if step.head]
        line = self.releases.on(branch)
        if any(self._was_merged_forward(step, branch) for step in holding.shown):
            line = self.releases.made_on(branch) or line
        for kind in (self.releases.finals, ~self.releases.finals):
            for extent in _extents_to_look_for(holding):
                tags = self.releases_with(change, extent) & kind & line
                if release := self.releases.first_on(branch, tags, heads):
                    return release
        return None

    def _was_merged_forward(self, step: Step, branch: str) -> bool:
        """Whether a step was made for another release branch, whose tags may have come with it."""
        bases = self.made_for(step)
        return branch not in bases and any(map(is_release_branch, bases))

    def taken_along(self, carrier: Change) -> list[Change]:
        """Return the pull requests whose commits a squash or a rebase of their base replaced."""
        found = []
        for change in self._merged_into_head(carrier, {carrier}):
            if carrier in (step.last_carrier for step in self.steps(change).all if step.is_own):
                found.append(change)
        return found

    def _merged_into_head(self, carrier: Change, seen: set[Change]) -> Iterator[Change]:
        """Yield what was merged into its branch, and before each what was merged into that's."""
        if carrier.pull is None:
            return
        for id_ in self.claims.merged_into_head(carrier.id, carrier.pull.head_ref):
            if (change := self.change(id_)) not in seen:
                seen.add(change)
                yield from self._merged_into_head(change, seen)
                yield change

    def acted_on(self, carrier: Change) -> Iterator[tuple[Change, Step]]:
        """Yield each change that this one copies, reverts or lands again, with its step."""
        for target in targets_of(self, carrier):
            for step in self.steps(target).all:
                if step.carrier == carrier and step.is_direct:
                    yield target, step

    def originals(self, change: Change, _through: tuple[Change, ...] = ()) -> list[Change]:
        """Follow copies back to the changes that were first written, which may be this one."""
        found = []
        for target, step in self.acted_on(change):
            is_copy = not (step.removes or step.is_reland)
            if is_copy and target not in _through:
                found += self.originals(target, (*_through, change))
        return list(dict.fromkeys(found)) or [change]

    def _holding(self, change: Change, branch: str | None, reaches: Reaches) -> Holding:
        steps, arrived = self.steps(change), []
        for step in steps.all:
            if not _is_there(step, branch, reaches):
                continue
            parts = step.parts
            for merge, left_out in step.discards:
                if reaches(merge):
                    parts -= left_out
            arrived.append((step, parts))
        return self._replay(steps, tuple(arrived), branch != ANY).holding


class _Replay:
    """Applies the steps that have arrived on one branch in their order, to find its `holding`.

    Each comes with those of its parts that no merge left out on the way.
    """

    def __init__(
        self,
        graph: StoredGraph,
        steps: Steps,
        arrived: Iterable[tuple[Step, Parts]],
        is_branch_known: bool,
    ) -> None:
        self._graph, self._steps, self._is_branch_known = graph, steps, is_branch_known
        self.holding = holding = Holding()
        # For each revert: the parts that it took away, and that have not come back.
        self._taken: dict[Step, Parts] = {}
        for step, parts in arrived:
            self._apply(step, parts)
        for revert, missing in self._taken.items():
            if missing:
                holding.reverted_by.append(revert)
            elif holding.carried_by:
                holding.once_reverted_by.append(revert)
        if not holding.carried_by and any(map(self._may_have_brought_it, holding.other_copies)):
            holding.extent = "unknown"

    def _apply(self, step: Step, parts: Parts) -> None:
        holding = self.holding
        if self._counts(step, parts):
            if step.removes:
                self._take_out(step)
            else:
                self._put_in(step, parts)
            holding.extent = holding.extent_after[step] = self._extent()
        elif step.removes:
            return
        elif step.state == "open":
            holding.proposed.append(step)
        else:
            holding.other_copies.append(step)

    def _counts(self, step: Step, parts: Parts) -> bool:
        """Whether a step has surely landed here, with something left of it."""
        if step.state != "merged":
            return False
        if not self._is_branch_known:
            return False
        if not parts:
            return False
        if step.removes:
            return True
        if step.is_weak:
            return False
        # If merges have left out all of its lines, only the mark of its words is left.
        return parts != SOME or step.parts == SOME

    def _held(self) -> Parts:
        return _union(self.holding.left.values())

    def _take_out(self, revert: Step) -> None:
        """Apply a revert to what came before it. What another line brought later is not touched."""
        left = self.holding.left
        self._taken[revert] = revert.parts
        if revert.parts == SOME:
            return
        for step, parts in left.items():
            if step.head and revert.head and not self._graph.is_ancestor(step.head, revert.head):
                continue
            left[step] = parts - (revert.parts - SOME)
            if left[step] == SOME:
                left[step] = frozenset()
        self._taken[revert] -= self._held()

    def _put_in(self, step: Step, parts: Parts) -> None:
        # A mere likeness is named only if it brings something.
        if not step.is_likeness or any(self._taken.values()) or parts - SOME - self._held():
            self.holding.carried_by.append(step)
        self.holding.left[step] = parts
        for revert, missing in self._taken.items():
            brings_all_back = missing != SOME and parts >= missing - SOME
            if brings_all_back or step.parent is revert:
                self._taken[revert] = frozenset()
            else:
                self._taken[revert] = missing - parts

    def _extent(self) -> Extent:
        steps, left, held = self._steps, self.holding.left, self._held()
        if not left:
            # Pages do not show what came with a branch, but a revert there says that it is gone.
            return "none" if steps.is_enough(_union(self._taken.values())) else "unknown"
        if not held:
            return "none"
        if any(self._taken.values()):
            return "none" if self._is_mostly_reverted(held) else "part"
        if held >= steps.needed:
            return "whole"
        # Where its own author calls a copy partial, only all of the lines make it whole.
        sure = _union(parts for step, parts in left.items() if not step.is_partial)
        return "whole" if steps.is_enough(sure) else "part"

    def _is_mostly_reverted(self, held: Parts) -> bool:
        """Whether so many lines are gone that the rest do not matter, and no revert says less."""
        for revert, missing in self._taken.items():
            if missing and (revert.is_partial or revert.parts == SOME):
                return False
        return bool(self._steps.change.lines) and self._steps.is_enough(self._steps.needed - held)

    def _may_have_brought_it(self, step: Step) -> bool:
        """Whether a copy that does not count may have brought the change all the same."""
        if step.state != "merged":
            return step.state is None
        if step.is_weak:
            return True
        if not self._is_branch_known:
            return True
        # It claims to be a copy, and has other content.
        return not step.parts and bool(step.carrier.patch)


def _is_there(step: Step, branch: str | None, reaches: Reaches) -> bool:
    """Whether the graph or a page puts a step on a branch. For a commit, `branch` is None."""
    if step.head and reaches(step.head):
        return True
    if branch == ANY:
        return None in step.branches
    return branch is not None and branch in step.branches


def _union(sets: Iterable[Parts]) -> Parts:
    return frozenset().union(*sets)


def _split(groups: list[int], tags: int) -> list[int]:
    """Divide each set of tags into those that are among `tags`, and those that are not."""
    halves = []
    for group in groups:
        halves += [group & tags, group & ~tags]
    return list(filter(None, halves))


def _extents_to_look_for(holding: Holding) -> list[Extent]:
    """A tag with a part of a change will do, unless the branch has all of it."""
    return ["whole"] if holding.extent == "whole" else ["whole", "part"]
