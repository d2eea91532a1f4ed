"""The one answer to what a branch, or a tag, holds of a change. Every view asks here."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from functools import cached_property, lru_cache, partial
from typing import Literal

from msgspec import Struct

from prcrawl.branch_names import ANY, is_release_branch
from prcrawl.changes.catalogue import Catalogue, Change
from prcrawl.changes.leads import targets_of
from prcrawl.changes.releases import Release, Releases
from prcrawl.changes.steps import SOME, Parts, Step, Steps, union
from prcrawl.changes.trust import Trust
from prcrawl.git.graph import GraphCommit
from prcrawl.store.commit_graph import Reaches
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
    def held(self) -> Parts:
        return union(self.left.values())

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


class Trace(Steps):
    """The steps of one change, and what each branch and tag holds of it."""

    def __init__(self, changes: "Changes", change: Change) -> None:
        super().__init__(changes, change)
        self.changes = changes
        # The branches that the change itself was made for.
        self.homes = self.made_for(self.own)
        # Most branches and tags have the same steps, and so the same answer.
        self._holdings: dict[Hashable, Holding] = {}

    def holding(self, branch: str | GraphCommit) -> Holding:
        """Say how much of the change a branch has now, or how much the files of a commit have."""
        if isinstance(branch, GraphCommit):
            return self._holding_of_history(self.graph.reached_by(branch.sha))
        steps = [step for step in self.all if branch in step.branches]
        return self._holding(steps, lambda merge: self.graph.is_on(merge, branch))

    def is_on(self, branch: str | GraphCommit) -> bool:
        """Whether a branch, or the files of a commit, have all of the change."""
        return self.holding(branch).extent == "whole"

    def _holding_of_history(self, reaches: Reaches) -> Holding:
        steps = [step for step in self.all if step.head and reaches(step.head)]
        return self._holding(steps, reaches)

    def _holding(self, steps: list[Step], reaches: Reaches) -> Holding:
        arrived = {}
        for step in steps:
            arrived[step] = step.parts
            for merge, left_out in step.discards:
                if reaches(merge):
                    arrived[step] -= left_out
        key = tuple(arrived.items())
        if key not in self._holdings:
            self._holdings[key] = _Replay(self, arrived).holding
        return self._holdings[key]

    @property
    def branches(self) -> set[str]:
        """The branches on which anything has happened to the change."""
        # The branches of a backport's original are not the backport's.
        is_on_trunk = self.graph.trunk in self.graph.branches_of(self.change.head)
        steps = (step for step in self.all if is_on_trunk or not step.is_kin)
        return {name for step in steps if not step.removes for name in step.branches}

    @property
    def backports(self) -> list[Step]:
        """The copies and relands of this very change."""
        return [step for step in self.all if not (step.removes or step.is_own or step.is_kin)]

    def made_for(self, step: Step) -> list[str]:
        """Return the branches that a step was made for, which others may have it from."""
        names, base, trunk = step.branches, step.last_carrier.base, self.changes.trunk
        if base in names:
            return [base]
        # Any other branch has such a step from the trunk, and the trunk has a copy from them.
        if trunk in names and not step.is_copy:
            return [trunk]
        return [name for name in names if name != trunk] or names

    @cached_property
    def tags_holding(self) -> dict[Extent, int]:
        """For each extent, a bit for each tag that has so much of the change."""
        groups = {(1 << len(self.graph.refs.tags)) - 1}
        for step in self.all:
            groups = _split(groups, step.tags)
            for merge, _ in step.discards:
                groups = _split(groups, self.graph.reach(merge).tags)
        found: dict[Extent, int] = defaultdict(int)
        # The tags of a group have the same steps, so one answer serves them all.
        for group in groups:
            found[self._holding_of_history(self.graph.in_tags(group)).extent] |= group
        return found

    @cached_property
    def family(self) -> int:
        """A bit for each release in the family of the change's files."""
        return self.changes.releases.covering(self.change.edits)

    @property
    def finals(self) -> int:
        """A bit for each final release of that family which has all of the change."""
        return self.tags_holding["whole"] & self.family & self.changes.releases.finals

    def first_tag(self, branch: str) -> str | None:
        """Return the branch's earliest tag with all of the change, or else with a part of it."""
        graph = self.graph
        for tags in self._tags_to_search(self.holding(branch)):
            for name in graph.tag_names(tags):
                if graph.is_on(graph.commits[graph.refs.tags[name]], branch):
                    return name
        return None

    def first_release(self, branch: str) -> Release | None:
        """Return the first final release of the branch's line that has it, or a pre-release."""
        holding, releases = self.holding(branch), self.changes.releases
        line, with_steps = releases.on(branch), 0
        for step in holding.shown:
            with_steps |= step.tags
            bases = self.made_for(step)
            # If it was made for another release branch, that one's tags may have come with it.
            if branch not in bases and any(map(is_release_branch, bases)):
                line = releases.made_on(branch) or line
        for kind in (releases.finals, ~releases.finals):
            for tags in self._tags_to_search(holding):
                wanted = tags & self.family & kind & line
                if release := releases.first_on(branch, wanted, with_steps):
                    return release
        return None

    def _tags_to_search(self, holding: Holding) -> Iterator[int]:
        """A tag with a part of the change will do, unless the branch has all of it."""
        yield self.tags_holding["whole"]
        if holding.extent != "whole":
            yield self.tags_holding["part"]


class Changes(Catalogue):
    """The changes of one store, each of which can be traced to the branches and tags."""

    def __init__(
        self, store: Store, tags: Collection[str] = (), merging: str | None = None
    ) -> None:
        """With `tags`, only the tags that match one of these globs are releases."""
        super().__init__(store, merging)
        self._globs = tags
        self.trust = Trust(self)
        self.trace = lru_cache(maxsize=64)(partial(Trace, self))

    def remember(self, count: int) -> None:
        """Keep this many changes in memory, for a view that goes over one history many times."""
        self.change = lru_cache(maxsize=count)(self.change.__wrapped__)
        self.trace = lru_cache(maxsize=count)(self.trace.__wrapped__)

    @cached_property
    def releases(self) -> Releases:
        return Releases(self.graph, self.repo, self._globs)

    def taken_along(self, carrier: Change) -> Iterator[Change]:
        """Yield the pull requests whose commits a squash or a rebase of their base replaced."""
        for change in self._merged_into_head(carrier, {carrier}):
            if carrier in (step.via for step in self.trace(change).all if step.is_own):
                yield change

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
            for step in self.trace(target).all:
                if step.carrier == carrier and step.is_sure and not step.via:
                    yield target, step

    def originals(self, change: Change, _through: tuple[Change, ...] = ()) -> list[Change]:
        """Follow copies back to the changes that were first written, which may be this one."""
        found = []
        for target, step in self.acted_on(change):
            if step.is_copy and target not in _through:
                found += self.originals(target, (*_through, change))
        return list(dict.fromkeys(found)) or [change]


class _Replay:
    """Applies the steps that have arrived on one branch in their order, to find its `holding`.

    `arrived` gives each with those of its parts that no merge left out on the way.
    """

    def __init__(self, steps: Steps, arrived: dict[Step, Parts]) -> None:
        self._steps = steps
        self.holding = holding = Holding()
        # For each revert: the parts that it took away, and that have not come back.
        self._taken: dict[Step, Parts] = {}
        for step, parts in arrived.items():
            self._apply(step, parts)
        if holding.carried_by:
            holding.once_reverted_by = [step for step in self._taken if not self._taken[step]]
        elif any(map(_may_have_brought_it, holding.other_copies)):
            holding.extent = "unknown"

    def _apply(self, step: Step, parts: Parts) -> None:
        holding = self.holding
        if _counts(step, parts):
            if step.removes:
                self._take_out(step)
            else:
                self._put_in(step, parts)
            holding.reverted_by = [revert for revert, missing in self._taken.items() if missing]
            holding.extent = holding.extent_after[step] = self._extent()
        elif step.removes:
            return
        elif step.state == "open":
            holding.proposed.append(step)
        else:
            holding.other_copies.append(step)

    def _take_out(self, revert: Step) -> None:
        """Apply a revert to what came before it. What another line brought later is not touched."""
        left = self.holding.left
        self._taken[revert] = revert.parts
        if revert.parts == SOME:
            return
        for step, parts in left.items():
            if not self._steps.reaches(revert, step, otherwise=True):
                continue
            left[step] = parts - (revert.parts - SOME)
            if left[step] == SOME:
                left[step] = frozenset()
        self._taken[revert] -= self.holding.held

    def _put_in(self, step: Step, parts: Parts) -> None:
        # A mere likeness is named only if it brings something.
        if not step.is_likeness or self.holding.reverted_by or parts - SOME - self.holding.held:
            self.holding.carried_by.append(step)
        self.holding.left[step] = parts
        for revert, missing in self._taken.items():
            brings_all_back = missing != SOME and parts >= missing - SOME
            if brings_all_back or step.parent is revert:
                self._taken[revert] = frozenset()
            else:
                self._taken[revert] = missing - parts

    def _extent(self) -> Extent:
        steps, left, held = self._steps, self.holding.left, self.holding.held
        if not left:
            # Pages do not show what came with a branch, but a revert there says that it is gone.
            return "none" if steps.is_enough(union(self._taken.values())) else "unknown"
        if not held:
            return "none"
        if self.holding.reverted_by:
            return "none" if self._is_mostly_reverted(held) else "part"
        if held >= steps.needed:
            return "whole"
        # Where its own author calls a copy partial, only all of the lines make it whole.
        sure = union(parts for step, parts in left.items() if not step.is_partial)
        return "whole" if steps.is_enough(sure) else "part"

    def _is_mostly_reverted(self, held: Parts) -> bool:
        """Whether so many lines are gone that the rest do not matter, and no revert says less."""
        for revert in self.holding.reverted_by:
            if revert.is_partial or revert.parts == SOME:
                return False
        return bool(self._steps.change.lines) and self._steps.is_enough(self._steps.needed - held)


def _counts(step: Step, parts: Parts) -> bool:
    """Whether a step has surely landed on a known branch, with something left of it."""
    if step.state != "merged":
        return False
    if ANY in step.branches:
        return False
    if step.is_weak:
        return step.removes
    # If merges have left out all lines of a copy, only the mark of its words is left.
    if parts == SOME and not step.removes:
        return step.parts == SOME
    return bool(parts)


def _may_have_brought_it(step: Step) -> bool:
    """Whether a copy that does not count may have brought the change all the same."""
    if step.state != "merged":
        return step.state is None
    if ANY in step.branches:
        return True
    # It only resembles the change, or claims to be a copy and has other content.
    return step.is_weak if step.parts else bool(step.carrier.patch)


def _split(groups: set[int], tags: int) -> set[int]:
    """Divide each set of tags into those that are among `tags`, and those that are not."""
    return {group & side for group in groups for side in (tags, ~tags)} - {0}
