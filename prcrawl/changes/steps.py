"""Follows a change through its copies and reverts, and measures how much of it each one moves."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from prcrawl.branch_names import ANY
from prcrawl.changes.catalogue import Catalogue, Change
from prcrawl.changes.history import discard_key
from prcrawl.changes.landed import landed_patch
from prcrawl.changes.leads import ENOUGH, Lead, leads_to, stated_leads, targets_of
from prcrawl.git.graph import GraphCommit, without_merges
from prcrawl.git.patches import Overlap, Patch, inverse, lines_of, size_of, undone
from prcrawl.items import Commit, Confidence, Fate
from prcrawl.relations.facts import landed_at
from prcrawl.relations.join import state_of
from prcrawl.relations.pairs import Pair
from prcrawl.urls import commit_id

# What a change is counted in: its lines if a clone has measured them, and else its commits.
Parts = frozenset[Hashable]
# Stands for a part of which only words tell.
SOME: Parts = frozenset({"some"})
# A copy that leaves out no file and no commit needs only this share of the lines.
_MOST = 0.6
# `lost` means merged into a branch on which the clone does not find it.
State = Fate | Literal["lost"] | None


class Step(Struct, eq=False, kw_only=True):
    """What one pull request or commit does to a change."""

    carrier: Change
    parts: Parts = frozenset()
    removes: bool = False
    state: State = "merged"
    # Whatever reaches this commit has the step.
    head: GraphCommit | None = None
    # A bit for each tag that reaches `head`.
    tags: int = 0
    # The branches that it is on, or is meant for. ANY is an unknown one.
    branches: list[str] = []
    # Those of them that pages give, where the stored graph cannot tell.
    by_pages: list[str] = []
    commits: list[GraphCommit] = []
    # The best reason for it, and the step of which it is a copy or revert. The change has neither.
    lead: Lead | None = None
    parent: "Step | None" = None
    pair: Pair | None = None
    # The pull request that merged the carrier's branch, if it came that way.
    via: Change | None = None
    # What share of the change's lines it has unchanged, if that was measured.
    share: float | None = None
    # It has some of the change in other lines.
    is_adapted: bool = False
    is_partial: bool = False
    is_reland: bool = False
    # It has the same content, but is no copy: it came first, or both copy a third change.
    is_kin: bool = False
    is_by_git: bool = False
    # Its best lead may be a coincidence, or rests on likeness alone.
    is_weak: bool = False
    is_likeness: bool = False
    confidence: Confidence = "high"
    # When it landed, or else when its parent did.
    time: str = ""
    # For each merge that brought it and left some of it out: the parts that it left out.
    discards: list[tuple[GraphCommit, Parts]] = []

    @property
    def is_own(self) -> bool:
        return self.lead is None

    @property
    def is_copy(self) -> bool:
        """Whether it is a copy, and not the change itself, a revert or a reland."""
        return not (self.is_own or self.removes or self.is_reland)

    @property
    def has_landed(self) -> bool:
        return self.state in ("merged", "lost")

    @property
    def is_sure(self) -> bool:
        """Whether it surely adds or removes some of the change, and is not merely its kin."""
        return bool(self.parts) and not self.is_weak and not self.is_kin

    @property
    def is_unproven_revert(self) -> bool:
        """Whether a page says that it reverts all of the change, and its content does not."""
        return bool(self.pair and self.pair.is_whole and (self.share, self.parts) == (0, SOME))

    @property
    def id(self) -> str:
        """Its pull request, or else the last of its commits."""
        if self.carrier.number or not self.commits:
            return self.carrier.id
        return commit_id(self.carrier.ref.repo, self.commits[-1].sha)

    @property
    def evidence(self) -> str:
        """What shows that it copies or reverts the change, and how much they share."""
        assert self.lead is not None
        if self.share is None or self.share == 1 or self.removes:
            return self.lead.text
        how = "was adapted, and shares" if self.is_adapted else "shares"
        return f"{self.lead.text}; it {how} {int(100 * self.share)}% of the lines"

    @property
    def last_carrier(self) -> Change:
        """What put it where it is: the merge that took it along, or else its own carrier."""
        return self.via or self.carrier

    @property
    def depth(self) -> int:
        """How many steps lie between the change and this one."""
        return self.parent.depth + 1 if self.parent else 0

    @property
    def order(self) -> tuple[bool, int, str, int, int]:
        """Sorts the steps of one branch as they happened. Copies outside the graph come last."""
        is_last = not (self.head or self.is_own)
        return is_last, self.last_carrier.place, self.time, self.depth, self.carrier.number


def union(sets: Iterable[Parts]) -> Parts:
    return frozenset().union(*sets)


def ids_of(steps: Iterable[Step]) -> list[str]:
    return list(dict.fromkeys(step.id for step in steps))


def shas_of(steps: Iterable[Step]) -> list[str]:
    return [commit.sha for step in steps for commit in step.commits]


class Steps:
    """Every pull request and commit that adds or removes some of one change."""

    def __init__(self, catalogue: Catalogue, change: Change) -> None:
        self._catalogue, self.graph, self.change = catalogue, catalogue.graph, change
        self.needed: Parts = change.lines
        if not self.needed:
            pairs = catalogue.claims.about(change.id)
            self.needed = union(pair.all_parts for pair in pairs) or frozenset({"all"})
        self.own = Step(carrier=change, parts=self.needed | SOME, commits=change.commits)
        self._place(self.own)
        # By its carrier, and whether it removes the change.
        self.found = {(change, False): self.own}
        followed = [self.own]
        # The list grows while it is read, so the nearest steps are followed first.
        for step in followed:
            followed += self._taken_along(step)
            followed += self._follow(step)
        self._mark_kin()
        carried = filter(attrgetter("via"), followed)
        self.all = sorted([*self.found.values(), *carried], key=attrgetter("order"))

    def is_enough(self, parts: Parts) -> bool:
        """Whether these parts are the whole change, for all that matters."""
        if self.change.lines:
            return len(parts & self.needed) >= ENOUGH * len(self.needed)
        return parts >= self.needed

    def _follow(self, parent: Step) -> Iterator[Step]:
        """Record the copies and reverts of a step, and yield those that may have more."""
        for leads in self._leads(parent):
            step = self._step(parent, leads)
            key = step.carrier, step.removes
            old = self.found.get(key)
            if step.is_sure:
                if old is None or not old.is_sure or step.parts > old.parts:
                    self.found[key] = step
                    yield step
            # A claim that the change itself is copied is kept, to say why it does not count.
            elif step.is_weak or (parent is self.own and leads[0].basis == "claim"):
                self.found.setdefault(key, step)

    def _leads(self, parent: Step) -> list[list[Lead]]:
        """Group the leads to a step by their carrier and whether they revert it, the best first."""
        content = None
        # What resembles a change that never landed has replaced it, and is no copy.
        if parent.has_landed and not parent.via:
            content = self._content(parent)
        # The carriers to which no lead can add, by whether they revert the step.
        complete = {False: {self.change}, True: {self.change}}
        for step in self.found.values():
            if step.share == 1:
                complete[step.removes != parent.removes].add(step.carrier)
        leads = leads_to(self._catalogue, parent.last_carrier, content, complete[False])
        if parent is self.own:
            leads = chain(leads, self._reverts_of_originals())
        groups = defaultdict(list)
        for lead in leads:
            if lead.carrier not in complete[lead.reverts] and self._is_in_order(parent, lead):
                groups[lead.carrier.id, lead.reverts].append(lead)
        return [sorted(groups[key], key=_rank) for key in sorted(groups)]

    def _reverts_of_originals(self) -> Iterator[Lead]:
        """A backport is also undone by a revert of its original on the same branch."""
        originals = self._catalogue.stated_originals(self.change)
        for original in originals:
            for lead in stated_leads(self._catalogue, original):
                if lead.reverts:
                    is_partial = lead.is_partial or len(originals) > 1
                    yield replace(lead, named=frozenset(), is_partial=is_partial, is_likeness=True)

    def _is_in_order(self, parent: Step, lead: Lead) -> bool:
        """Refuse a commit from before the step, and a revert by likeness that is older than it."""
        if lead.commit is None or parent.head is None:
            return True
        if lead.reverts and lead.is_likeness and lead.commit.place < parent.head.place:
            return False
        return not self.graph.is_ancestor(lead.commit, parent.head)

    def _content(self, step: Step) -> Patch:
        """Return the patch of those of a step's commits that concern the change."""
        if step.commits in ([], step.carrier.commits):
            return step.carrier.edits
        return landed_patch(self.graph, step.commits) or {}

    def _step(self, parent: Step, leads: list[Lead]) -> Step:
        """Make a step of the leads to one carrier, of which the best comes first."""
        best = leads[0]
        commits = self.graph.in_order(lead.commit.sha for lead in leads if lead.commit)
        step = Step(
            carrier=best.carrier,
            removes=parent.removes != best.reverts,
            commits=without_merges(commits) or best.carrier.commits,
            lead=best,
            parent=parent,
            pair=next((lead.pair for lead in leads if lead.pair), None),
            is_partial=any(lead.is_partial for lead in leads),
            is_by_git=bool(commits),
            is_weak=best.basis == "weak",
            is_likeness=best.is_likeness,
            time=parent.time,
            confidence=max(parent.confidence, best.confidence),
        )
        self._place(step)
        if not step.removes:
            step.is_reland = (
                parent.removes
                or parent.is_reland
                or any(lead.is_reland for lead in leads)
                or self.reaches(step, self.own)
            )
        if step.is_weak:
            step.parts = SOME
        elif self.change.lines and step.carrier.patch is not None:
            self._measure_lines(step, parent, leads)
            if best.reverts and not step.parts and self._may_undo_elsewhere(step):
                step.parts = SOME
        elif step.carrier.patch != {} and best.basis == "claim":
            step.parts = self._claimed_parts(step, parent)
        return step

    def _may_undo_elsewhere(self, step: Step) -> bool:
        """A change can be undone in other files, as by a switch, so a page's word still counts."""
        files = step.carrier.edits.keys()
        return bool(step.removes and step.pair and files and files.isdisjoint(self.change.edits))

    def reaches(self, step: Step, earlier: Step, *, otherwise: bool = False) -> bool:
        """Whether a step has the earlier in its history, or `otherwise` if the graph lacks one."""
        if step.head and earlier.head:
            return self.graph.is_ancestor(earlier.head, step.head)
        return otherwise

    def _claimed_parts(self, step: Step, parent: Step) -> Parts:
        """Return the parts that words alone give a step."""
        pair = step.pair
        if pair is None:
            return SOME if step.is_partial else parent.parts
        if pair.is_whole and not step.is_partial:
            return parent.parts
        if parent is self.own:
            return (pair.parts & self.needed) or SOME
        # It takes a part of a copy, which may be a batch that carries other changes too.
        others = self._other_originals(parent)
        if pair.parts and parent.pair and parent.pair.carriers:
            if pair.parts >= parent.pair.carriers:
                return parent.parts
            if others and pair.parts.isdisjoint(parent.pair.carriers):
                return frozenset()
        claimed = {claim.edge.target for claim in self._catalogue.claims.by(step.carrier.id)}
        return SOME if claimed.isdisjoint(other.id for other in others) else frozenset()

    def _measure_lines(self, step: Step, parent: Step, leads: list[Lead]) -> None:
        """Find which of the change's lines a step adds or removes, itself or in other words."""
        patch = _as_added(step.carrier.edits, step)
        equal = Overlap(self.change.edits, patch)
        step.share = equal.size / len(self.needed)
        if step.share == 1:
            step.parts = self.needed
            return
        step.parts = equal.shared
        if step.is_partial:
            return
        if self._has_lines_of_copy(patch, parent):
            step.parts |= parent.parts
        # A claim on a batch may be meant for another of its changes.
        if leads[0].basis == "claim" and (parent.is_own or not self._other_originals(parent)):
            named = {sha for lead in leads for sha in lead.named} if parent.is_own else set()
            step.parts |= self._adapted_lines(step, patch, named) & parent.parts
            if not step.removes and self._is_only_trimmed(step.parts):
                step.parts |= parent.parts
        # With no claim, common lines must be most of the change, or most of the step.
        elif len(step.parts) < ENOUGH * min(len(self.needed), size_of(self._content(step))):
            step.parts -= self.change.lines
        step.is_adapted = len(step.parts) > equal.size

    def _has_lines_of_copy(self, patch: Patch, copy: Step) -> bool:
        """A copy or revert of an adapted copy has that one's lines, and not the change's."""
        if copy.is_own:
            return False
        theirs = _as_added(self._content(copy), copy)
        return bool(theirs) and Overlap(theirs, patch).size >= ENOUGH * size_of(theirs)

    def _adapted_lines(self, step: Step, patch: Patch, named: set[str]) -> Parts:
        """Return the lines that a step has in its own way, of the `named` commits or of all."""
        explained = {line for other in self._other_originals(step) for line in other.lines}
        return Overlap(self.change.patch_of(named), patch).adapted(explained)

    def _is_only_trimmed(self, parts: Parts) -> bool:
        """Whether a copy has most of the lines, and some of every file and of every commit."""
        lines = self.change.lines
        held = lines & parts
        if len(held) < _MOST * len(lines):
            return False
        if dict(held).keys() != dict(lines).keys():
            return False
        for commit in without_merges(self.change.commits):
            lasting = lines & lines_of(self.graph.patch(commit.sha))
            if lasting and lasting.isdisjoint(held):
                return False
        return True

    def _other_originals(self, step: Step) -> list[Change]:
        """Return the further changes that a step's carrier copies or reverts, if it is a batch."""
        family = {carrier for carrier, _ in self.found}
        others = targets_of(self._catalogue, step.last_carrier)
        return [other for other in others if other not in family and not self._is_same(other)]

    def _is_same(self, other: Change) -> bool:
        """Whether it is this change again, as its original or another copy of that is."""
        return 2 * Overlap(self.change.edits, other.edits).size > len(self.needed)

    def _place(self, step: Step) -> None:
        """Say where a step is: by the stored graph where that can tell, and else by the pages."""
        self._place_by_pages(step)
        step.head = step.last_carrier.head
        if step.head:
            step.state, step.tags = "merged", self.graph.reach(step.head).tags
            step.by_pages = self._unseen_branches(step, step.head)
            step.discards = list(self._discards(step.last_carrier))
        elif step.state == "merged":
            if self._should_be_in_graph(step):
                step.state = "lost"
        elif step.last_carrier.id == self._catalogue.merging:
            step.state = "merged"
        step.branches = self.graph.branches_of(step.head) + step.by_pages

    def _place_by_pages(self, step: Step) -> None:
        pull, lookup = step.last_carrier.pull, self._catalogue.lookup
        record = pull or lookup.record(step.last_carrier.id)
        step.time = landed_at(record) or step.time
        # What pages say of a copy does not hold for the merge that took it along.
        pair = None if step.via else step.pair
        stated = pair.edge.branch if pair else None
        if pull:
            step.state, step.by_pages = state_of(pull, lookup), [pull.base_ref or stated or ANY]
        elif isinstance(record, Commit) and record.branches is not None:
            step.by_pages = record.branches
        elif pair:
            step.state, step.by_pages = pair.edge.state, [stated or ANY]

    def _unseen_branches(self, step: Step, head: GraphCommit) -> list[str]:
        """Return the branches that pages put a step on, and of which the graph knows nothing."""
        was_staged = self._catalogue.merges_of(step.last_carrier.base)
        # A branch that is gone, and was not merged into another, has the commit under a new name.
        if self.graph.reach(head).branches and not was_staged:
            return []
        return [name for name in step.by_pages if name not in (ANY, *self.graph.branch_bits)]

    def _should_be_in_graph(self, step: Step) -> bool:
        """Whether the clone was current on its branches, and was read after it was merged."""
        refs = self.graph.refs
        if refs.staleness:
            return False
        if step.time > refs.read_at:
            return False
        if step is self.own and self._catalogue.holders(step.carrier):
            return False
        current = refs.branches.keys() - refs.moved
        return bool(step.by_pages) and current.issuperset(step.by_pages)

    def _discards(self, carrier: Change) -> Iterator[tuple[GraphCommit, Parts]]:
        """Yield each merge that left out some of a carrier's files, with the parts in them."""
        if not self.change.patch:
            return
        for merge in self.graph.with_keys(discard_key(commit.sha) for commit in carrier.commits):
            files = self._files_left_out(merge, carrier.edits) & self.change.patch.keys()
            yield merge, lines_of({path: self.change.patch[path] for path in files})

    def _files_left_out(self, merge: GraphCommit, patch: Patch) -> set[str]:
        left_out = undone(patch, self.graph.patch(discard_key(merge.sha)))
        # A merge that keeps nothing also drops the lines that were edited again before it.
        if not self.graph.patch(merge.sha):
            return set(left_out.paths)
        # Where both sides had the change, the merge may still differ in a few of its lines.
        common = left_out.common
        return {path for path in common if 2 * len(common[path]) >= len(patch[path].lines)}

    def _taken_along(self, step: Step) -> Iterator[Step]:
        """Yield the step again for each pull request that took it along with its branch."""
        merges = [*self._catalogue.holders(step.last_carrier), *self._merges_of_branches(step)]
        for merge in dict.fromkeys(merges):
            if self._leaves_behind(merge, step):
                continue
            if _has_passed(step, merge):
                continue
            carried = replace(
                step, via=merge, parent=step, commits=merge.commits, tags=0, discards=[]
            )
            self._place(carried)
            if not self.reaches(carried, step):
                yield carried

    def _leaves_behind(self, merge: Change, step: Step) -> bool:
        """Whether a pull request that merges a step's branch changes none of the step's files."""
        # A revert needs no file there, since it and its change cancel within one merge.
        if not merge.patch or step.removes:
            return merge.patch == {}
        content = self._content(step)
        return bool(content) and not Overlap(content, merge.patch).paths

    def _merges_of_branches(self, step: Step) -> Iterable[Change]:
        """Return the next merge of a step's branches into each other branch."""
        if step.state != "merged":
            return []
        branches: list[str | None] = [*step.by_pages]
        if step.head:
            branches.append(step.last_carrier.base)
        by_base: dict[str, str] = {}
        for branch in branches:
            for id_, base, merged_at in self._catalogue.merges_of(branch):
                if merged_at is None or merged_at >= step.time:
                    by_base.setdefault(base, id_)
        return map(self._catalogue.change, by_base.values())

    def _mark_kin(self) -> None:
        """The original is the one that landed first, so only later ones can be its copies."""
        found = sorted(self.found.values(), key=attrgetter("depth"))
        alike = [step for step in found if step.is_likeness]
        if not alike:
            return
        earlier = (step for step in alike if step.carrier.place < self.change.place)
        kin = [step for step in earlier if step.head and not step.removes]
        if any(not step.is_weak for step in kin) or self._catalogue.stated_originals(self.change):
            # The change is itself a copy, so what resembles it copies its original.
            kin = alike
        for step in found:
            if step in kin or (step.parent and step.parent.is_kin):
                step.is_kin = not self._acts_on_change(step)

    def _acts_on_change(self, step: Step) -> bool:
        """Whether it is a revert or a reland that follows the change on its own branch."""
        if step.is_copy:
            return False
        shares_branch = not set(step.by_pages).isdisjoint(self.own.by_pages)
        return self.reaches(step, self.own, otherwise=shares_branch)


def _has_passed(step: Step, merge: Change) -> bool:
    """Whether the step has been on the merge's base already, as when that is merged back."""
    carrier = step.last_carrier
    if carrier == merge:
        return True
    if step.state == "merged" and carrier.pull and carrier.base == merge.base:
        return True
    if step.via and step.parent:
        return _has_passed(step.parent, merge)
    return False


def _as_added(patch: Patch, step: Step) -> Patch:
    """Turn the patch of a revert round, so that it can be compared with the change."""
    return inverse(patch) if step.removes else patch


def _rank(lead: Lead) -> tuple[int, bool, bool]:
    """What a message states is better evidence for a reader than a page or a likeness."""
    return ["claim", "content", "weak"].index(lead.basis), lead.is_likeness, lead.pair is not None
