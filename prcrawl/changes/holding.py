"""The one answer to what a branch, or a tag, holds of a change. Every view asks here."""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal

from prcrawl.branch_names import ANY, is_release_branch
from prcrawl.changes.catalogue import Catalogue, Change
from prcrawl.changes.leads import targets_of
from prcrawl.changes.releases import Release, Releases
from prcrawl.changes.steps import SOME, Parts, Step, Steps
from prcrawl.changes.trust import Trust
from prcrawl.git.graph import GraphCommit
from prcrawl.store.database import Store
from prcrawl.store.pages import own_pulls

Extent = Literal["whole", "part", "none", "unknown"]
# Says whether a branch, a tag or a commit reaches a commit.
Reaches = Callable[[GraphCommit], bool]


@dataclass
class Holding:
    """What one branch has of a change."""

    extent: Extent = "none"
    # What brought some of it, even if that was reverted since, in the order of landing.
    carried_by: list[Step] = field(default_factory=list)
    # The reverts of all or part of it that are in effect, and those that were undone.
    reverted_by: list[Step] = field(default_factory=list)
    once_reverted_by: list[Step] = field(default_factory=list)
    # Copies that are still open, and those that did not count for any other reason.
    proposed: list[Step] = field(default_factory=list)
    other_copies: list[Step] = field(default_factory=list)
    # For each step that landed: how much the branch had right after it.
    extent_after: dict[Step, Extent] = field(default_factory=dict)
    # For each step that brought some: the parts that are left of it.
    left: dict[Step, Parts] = field(default_factory=dict)

    @property
    def is_present(self) -> bool:
        return self.extent in ("whole", "part")

    @property
    def is_reverted(self) -> bool:
        """Whether a revert has taken all of it away."""
        return (
            bool(self.reverted_by)
            and self.extent_after[self.reverted_by[-1]] == "none"
            and not self.is_present
        )

    @property
    def was_whole(self) -> bool:
        """Whether it has all of the change, or had until a revert took all of it away."""
        return "whole" in self.extent_after.values() if self.is_reverted else self.extent == "whole"

    @property
    def shown(self) -> list[Step]:
        """What to name as having brought it: its own commits, or else copies, or else a reland."""
        own = [step for step in self.carried_by if step.is_own]
        return own or [step for step in self.carried_by if not step.is_reland] or self.carried_by

    @property
    def copies(self) -> list[Step]:
        """What brought it, apart from the change's own commits."""
        return [step for step in self.carried_by if not step.is_own]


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
        self.steps = lru_cache(maxsize=1024)(lambda id_: Steps(self, self.change(id_)))

    def remember(self, count: int) -> None:
        """Keep this many changes in memory, for a view that goes over one history many times."""
        self._change = lru_cache(maxsize=count)(self._read_change)
        self.steps = lru_cache(maxsize=count)(self.steps.__wrapped__)

    @cached_property
    def releases(self) -> Releases:
        return Releases(self.graph, self.repo, self._globs)

    def holding(self, change: Change, branch: str | GraphCommit) -> Holding:
        """Say how much of a change a branch has now, or how much the files of a commit have."""
        if isinstance(branch, str):
            return self._holding(change, branch, lambda commit: self.graph.is_on(commit, branch))
        return self._holding(change, None, self._reaches(branch.sha))

    def branches_with(self, change: Change) -> list[str]:
        """Return the branches on which anything has happened to a change."""
        steps = self.steps(change.id).all
        head = change.head
        is_on_trunk = head is not None and self.graph.is_on(head, self.graph.refs.trunk)
        bits = 0
        names: list[str] = []
        for step in steps:
            # The branches of a backport's original are not the backport's.
            if step.removes or (step.is_kin and not is_on_trunk):
                continue
            bits |= self.graph.reach(step.head).branches if step.head else 0
            names += (name or ANY for name in step.branches)
        found = [name for name, bit in self.graph.branch_bits.items() if bits & bit]
        return list(dict.fromkeys([*found, *names]))

    def made_for(self, step: Step) -> list[str]:
        """Return the branches that a step was made for, which others may have it from."""
        pull, trunk = (step.via or step.carrier).pull, self.trunk
        reached = self.graph.branches_of(step.head) if step.head else []
        names = [*reached, *(name or ANY for name in step.branches)]
        if pull and pull.base_ref in names:
            return [pull.base_ref]
        # Any other branch has such a step from the trunk, and the trunk has a copy from them.
        if trunk in names and (step.removes or step.is_own or step.is_reland):
            return [trunk]
        return [name for name in names if name != trunk] or names

    def _tags_holding(self, change: Change) -> dict[Extent, int]:
        """For each extent, return a bit for each tag that has so much of a change."""
        groups = [(1 << len(self.graph.refs.tags)) - 1]
        for step in self.steps(change.id).all:
            for commit in filter(None, [step.head, *(merge for merge, _ in step.discards)]):
                tags = self.graph.reach(commit).tags
                halves = ((group & tags, group & ~tags) for group in groups)
                groups = [half for pair in halves for half in pair if half]
        found: dict[Extent, int] = defaultdict(int)
        # The tags of a group have the same steps, so one answer serves them all.
        for group in groups:
            found[self._holding(change, None, self._in_tags(group)).extent] |= group
        return found

    def first_tag_with(self, change: Change, branch: str) -> str | None:
        """Return the branch's earliest tag with all of a change, or else with a part of it."""
        tags = self.tags_holding(change)
        if self.holding(change, branch).extent == "whole":
            return self.first_tag(tags["whole"], branch)
        return self.first_tag(tags["whole"], branch) or self.first_tag(tags["part"], branch)

    def first_tag(self, tags: int, branch: str) -> str | None:
        """Return the earliest of these tags that the branch reaches."""
        for name in self.graph.tag_names(tags):
            if self.graph.is_on(self.graph.commits[self.graph.refs.tags[name]], branch):
                return name
        return None

    def releases_with(self, change: Change, extent: Extent = "whole") -> int:
        """Return a bit for each release with so much of a change, in the family of its files."""
        family = self.releases.family_of(change.patch or ())
        return self.tags_holding(change)[extent] & self.releases.of_family(family)

    def first_release_with(self, change: Change, branch: str) -> Release | None:
        """Return the first final release of the branch's line with a change, or a pre-release."""
        holding = self.holding(change, branch)
        heads = [step.head for step in holding.shown if step.head]
        extents: list[Extent] = ["whole"] if holding.extent == "whole" else ["whole", "part"]
        line = self.releases.on(branch)
        if any(self._was_merged_forward(step, branch) for step in holding.shown):
            line = self.releases.made_on(branch) or line
        for kind in (self.releases.finals, ~self.releases.finals):
            for extent in extents:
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
        for change in self._merged_into_head(carrier, {carrier.id}):
            vias = (step.via for step in self.steps(change.id).all if step.is_own)
            if any(via and via.id == carrier.id for via in vias):
                found.append(change)
        return found

    def _merged_into_head(self, carrier: Change, seen: set[str]) -> Iterator[Change]:
        """Yield what its branch gained since that was last merged into the same base."""
        pull = carrier.pull
        if not (pull and pull.head_ref and pull.merged_at):
            return
        since = ""
        for id_, base, merged_at in self.claims.merges_of(pull.head_ref):
            if id_ == pull.id:
                break
            if base == pull.base_ref:
                since = merged_at or since
        else:
            return
        for merged_at, id_ in self._merged_into[pull.head_ref]:
            if since <= merged_at <= pull.merged_at and id_ not in seen:
                seen.add(id_)
                yield from self._merged_into_head(self.change(id_), seen)
                yield self.change(id_)

    @cached_property
    def _merged_into(self) -> dict[str | None, list[tuple[str, str]]]:
        """For each branch, the time and id of each pull request that was merged into it."""
        found: dict[str | None, list[tuple[str, str]]] = defaultdict(list)
        for pull in own_pulls(self.store):
            if pull.merged_at:
                insort(found[pull.base_ref], (pull.merged_at, pull.id))
        return found

    def acted_on(self, carrier: Change) -> Iterator[tuple[Change, Step]]:
        """Yield each change that this one copies, reverts or lands again, with its step."""
        for target in targets_of(self, carrier):
            for step in self.steps(target.id).all:
                is_its_step = step.carrier.id == carrier.id and not step.via
                if is_its_step and step.parts and not (step.is_weak or step.is_kin):
                    yield target, step

    def originals(self, change: Change, _through: tuple[str, ...] = ()) -> list[Change]:
        """Follow copies back to the changes that were first written, which may be this one."""
        found: dict[str, Change] = {}
        for target, step in self.acted_on(change):
            if not (step.removes or step.is_reland or target.id in _through):
                for original in self.originals(target, (*_through, change.id)):
                    found[original.id] = original
        return list(found.values()) or [change]

    def _in_tags(self, tags: int) -> Reaches:
        return lambda commit: bool(self.graph.reach(commit).tags & tags)

    @lru_cache(maxsize=4)  # noqa: B019 - a command has one `Changes`
    def _reaches(self, sha: str) -> Reaches:
        if sha in (tags := list(self.graph.refs.tags.values())):
            return self._in_tags(1 << tags.index(sha))
        reached = {commit.sha for commit in self.graph.between([], [self.graph.commits[sha]])}
        return lambda commit: commit.sha in reached

    def _holding(self, change: Change, branch: str | None, reaches: Reaches) -> Holding:
        steps, holding = self.steps(change.id), Holding()
        # For each revert: the parts that it took away, and that have not come back.
        taken: dict[Step, Parts] = {}
        for step in steps.all:
            is_named = branch is not None and (None if branch == ANY else branch) in step.branches
            if not (is_named or (step.head and reaches(step.head))):
                continue
            parts = step.parts.difference(
                *(lost for merge, lost in step.discards if reaches(merge))
            )
            has_landed = step.state == "merged" and branch != ANY
            if step.removes and has_landed and parts:
                taken[step] = self._take_out(holding, step)
            elif step.removes:
                continue
            elif has_landed and not step.is_weak and _counts(parts, step):
                _put_in(holding, step, parts, taken)
            elif step.state == "open":
                holding.proposed.append(step)
                continue
            else:
                holding.other_copies.append(step)
                continue
            holding.extent = holding.extent_after[step] = _extent(steps, holding, taken)
        holding.reverted_by = [step for step in taken if taken[step]]
        holding.once_reverted_by = [
            step for step in taken if not taken[step] and holding.carried_by
        ]
        is_in_doubt = any(_may_have_brought_it(step, branch) for step in holding.other_copies)
        if is_in_doubt and not holding.carried_by:
            holding.extent = "unknown"
        return holding

    def _take_out(self, holding: Holding, revert: Step) -> Parts:
        """Apply a revert to what came before it. What another line brought later is not touched."""
        for step, left in holding.left.items():
            if not (step.head and revert.head) or self.graph.is_ancestor(step.head, revert.head):
                is_all = revert.parts >= left - SOME and revert.parts != SOME
                holding.left[step] = frozenset() if is_all else left - (revert.parts - SOME)
        if holding.left and revert.parts != SOME:
            return revert.parts.difference(*holding.left.values())
        return revert.parts


def _counts(parts: Parts, step: Step) -> bool:
    """Whether anything is left of a step, after the merges that left some of it out."""
    return bool(parts) and (parts == step.parts or bool(parts - SOME))


def _put_in(holding: Holding, step: Step, parts: Parts, taken: dict[Step, Parts]) -> None:
    is_new = not parts - SOME <= frozenset().union(*holding.left.values()) or any(taken.values())
    if is_new or not (step.lead and step.lead.is_likeness):
        holding.carried_by.append(step)
    holding.left[step] = parts
    for revert, missing in taken.items():
        is_undone = step.parent is revert or (missing != SOME and parts >= missing - SOME)
        taken[revert] = frozenset() if is_undone else missing - parts


def _extent(steps: Steps, holding: Holding, taken: dict[Step, Parts]) -> Extent:
    held = frozenset().union(*holding.left.values())
    reverts = [step for step, missing in taken.items() if missing]
    if not holding.left:
        # Pages do not show what came with a branch, but a revert there says that it is gone.
        return "none" if steps.is_enough(frozenset().union(*taken.values())) else "unknown"
    if not held:
        return "none"
    if reverts:
        is_called_partial = any(step.is_partial or step.parts == SOME for step in reverts)
        is_gone = steps.is_enough(steps.needed - held) and not is_called_partial
        return "none" if is_gone and steps.change.lines else "part"
    # Where its own author calls a copy partial, only all of the lines make it whole.
    sure = frozenset().union(*(left for step, left in holding.left.items() if not step.is_partial))
    return "whole" if steps.is_enough(sure) or held >= steps.needed else "part"


def _may_have_brought_it(step: Step, branch: str | None) -> bool:
    """Whether a copy that does not count may have brought the change all the same."""
    if step.state is None or (branch == ANY and step.state == "merged"):
        return True
    is_unrelated = not step.parts and bool(step.carrier.patch) and not step.is_own
    return step.state == "merged" and (step.is_weak or is_unrelated)
