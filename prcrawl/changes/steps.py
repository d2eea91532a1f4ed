"""Follows a change through its copies and reverts, and measures how much of it each one moves."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from prcrawl.changes.catalogue import Catalogue, Change
from prcrawl.changes.history import discard_key
from prcrawl.changes.landed import landed_patch
from prcrawl.changes.leads import ENOUGH, Lead, leads_to, targets_of
from prcrawl.git.graph import GraphCommit, by_place
from prcrawl.git.patches import Line, Overlap, Patch, inverse, lines_of, size_of, undone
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


@dataclass(eq=False, kw_only=True)
class Step:
    """What one pull request or commit does to a change."""

    carrier: Change
    parts: Parts
    removes: bool = False
    state: State = "merged"
    # Whatever reaches this commit has the step.
    head: GraphCommit | None = None
    # The branches that pages put it on, where the stored graph cannot tell. None is an unknown one.
    branches: tuple[str | None, ...] = ()
    commits: list[GraphCommit] = field(default_factory=list)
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
    confidence: Confidence = "high"
    time: str = ""
    # For each merge that brought it and left some of it out: the parts that it left out.
    discards: list[tuple[GraphCommit, Parts]] = field(default_factory=list)

    @property
    def is_own(self) -> bool:
        return self.lead is None

    @property
    def is_weak(self) -> bool:
        return self.lead is not None and self.lead.basis == "weak"

    @property
    def is_unproven_revert(self) -> bool:
        """Whether a page says that it reverts all of the change, and its content does not."""
        return self.share == 0 and self.parts == SOME and bool(self.pair and self.pair.is_whole)

    @property
    def id(self) -> str:
        """Its pull request, or else the last of its commits."""
        if self.carrier.ref.number or not self.commits:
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
    def order(self) -> tuple[bool, int, str, int, int]:
        """Sorts the steps of one branch as they happened."""
        depth = self.parent.order[3] + 1 if self.parent else 0
        place = self.head.place if self.head else 0
        return (
            self.head is None and not self.is_own,
            place,
            self.time,
            depth,
            self.carrier.ref.number,
        )


class Steps:
    """Every pull request and commit that adds or removes some of one change."""

    def __init__(self, catalogue: Catalogue, change: Change) -> None:
        self._catalogue, self._graph, self.change = catalogue, catalogue.graph, change
        self.needed: Parts = change.lines or self._parts_by_pages()
        self.own = own = Step(carrier=change, parts=self.needed | SOME, commits=change.commits)
        self._found: dict[tuple[str, bool], Step] = {(change.id, False): self._placed(own, None)}
        self._carried: list[Step] = []
        self._follow(own)
        self.all = sorted([*self._found.values(), *self._carried], key=lambda step: step.order)

    def is_enough(self, parts: Parts) -> bool:
        """Whether these parts are the whole change, for all that matters."""
        return len(parts & self.needed) >= len(self.needed) * (ENOUGH if self.change.lines else 1)

    def _parts_by_pages(self) -> Parts:
        pairs = self._catalogue.claims.about([self.change.id])
        return frozenset().union(*(pair.all_parts for pair in pairs)) or frozenset({"all"})

    def _follow(self, own: Step) -> None:
        waiting = deque([own])
        while waiting:
            parent = waiting.popleft()
            self._carried += (carried := list(self._carried_on(parent)))
            waiting += carried
            for leads in self._leads(parent):
                step = self._measured(parent, leads)
                key = step.carrier.id, step.removes
                old = self._found.get(key)
                # A claim that the change itself is copied is kept, to say why it does not count.
                is_stated = parent is own and leads[0].basis == "claim"
                if not (step.parts or is_stated) or (old and not _is_better(step, old)):
                    continue
                self._found[key] = step
                if step.parts and not step.is_weak:
                    waiting.append(step)
        self._mark_kin()

    def _leads(self, parent: Step) -> Iterator[list[Lead]]:
        """Yield the leads to a step, grouped by what they lead to, the best of each first."""
        carrier = parent.via or parent.carrier
        # What resembles a change that never landed has replaced it, and is no copy.
        has_landed = parent.state in ("merged", "lost")
        content = self._content(parent) if has_landed and not parent.via else None
        groups: dict[tuple[str, bool], list[Lead]] = defaultdict(list)
        for lead in leads_to(self._catalogue, carrier, content):
            if lead.carrier.id != self.change.id and self._is_in_order(parent, lead):
                groups[lead.carrier.id, lead.reverts].append(lead)
        if parent.is_own and not parent.via:
            for lead in self._reverts_of_originals():
                groups[lead.carrier.id, True].append(lead)
        for key in sorted(groups):
            yield sorted(groups[key], key=_rank)

    def _reverts_of_originals(self) -> Iterator[Lead]:
        """A backport is also undone by a revert of its original on the same branch."""
        catalogue = self._catalogue
        pairs = [pair for pair in catalogue.claims.by([self.change.id]) if pair.is_backport]
        for pair in pairs:
            for lead in leads_to(catalogue, catalogue.change(pair.edge.target), None):
                if lead.reverts and lead.pair and lead.carrier.id != self.change.id:
                    is_partial = lead.is_partial or len(pairs) > 1
                    yield replace(lead, named=frozenset(), is_partial=is_partial, is_likeness=True)

    def _is_in_order(self, parent: Step, lead: Lead) -> bool:
        """Refuse a commit from before the step, and a revert by likeness that is older than it."""
        if lead.commit is None or parent.head is None:
            return True
        if lead.reverts and lead.is_likeness and lead.commit.place < parent.head.place:
            return False
        return not self._graph.is_ancestor(lead.commit, parent.head)

    def _content(self, step: Step) -> Patch | None:
        """The patch of those of a step's commits that concern the change."""
        if step.commits and step.commits != step.carrier.commits:
            return landed_patch(self._graph, step.commits)
        return step.carrier.patch

    def _measured(self, parent: Step, leads: list[Lead]) -> Step:
        best, carrier = leads[0], leads[0].carrier
        pair = next((lead.pair for lead in leads if lead.pair), None)
        found = {lead.commit.sha: lead.commit for lead in leads if lead.commit}
        commits = sorted(found.values(), key=by_place)
        step = Step(
            carrier=carrier,
            parts=frozenset(),
            removes=parent.removes != best.reverts,
            commits=[commit for commit in commits if not commit.is_merge] or carrier.commits,
            lead=best,
            parent=parent,
            pair=pair,
            is_partial=any(lead.is_partial for lead in leads),
            is_by_git=bool(commits),
            confidence=max(parent.confidence, _confidence(best)),
        )
        self._placed(step, pair)
        step.is_reland = not step.removes and self._lands_again(parent, step, leads)
        if step.is_weak:
            step.parts = SOME
        elif self.change.lines and carrier.patch is not None:
            self._measure_lines(step, parent, leads)
            # A change can be undone in other files, as by a switch, so a page's word still counts.
            if (
                pair
                and best.reverts
                and step.removes
                and not step.parts
                and self._is_unrelated(carrier)
            ):
                step.parts = SOME
        elif carrier.patch != {} and best.basis == "claim":
            step.parts = self._claimed_parts(parent, step)
        return step

    def _is_unrelated(self, other: Change) -> bool:
        return bool(other.patch) and set(other.patch or ()).isdisjoint(self.change.patch or ())

    def _lands_again(self, parent: Step, step: Step, leads: list[Lead]) -> bool:
        if parent.removes or parent.is_reland or any(lead.is_reland for lead in leads):
            return True
        own = self.change.head
        return bool(own and step.head and self._graph.is_ancestor(own, step.head))

    def _claimed_parts(self, parent: Step, step: Step) -> Parts:
        """Return the parts that words alone give a step."""
        pair = step.pair
        if not step.is_partial and (pair is None or pair.is_whole):
            return parent.parts
        if pair is None or (parent.is_own and not parent.via):
            named = pair.parts & self.needed if pair else frozenset()
            return named or SOME
        # It takes a part of a copy, which may be a batch that carries other changes too.
        carriers = parent.pair.carriers if parent.pair else frozenset()
        others = self._other_originals(parent)
        if pair.parts and carriers and pair.parts >= carriers:
            return parent.parts
        if pair.parts and carriers and others and pair.parts.isdisjoint(carriers):
            return frozenset()
        targets = {claim.edge.target for claim in self._catalogue.claims.by([step.carrier.id])}
        return SOME if targets.isdisjoint(other.id for other in others) else frozenset()

    def _measure_lines(self, step: Step, parent: Step, leads: list[Lead]) -> None:
        """Find which of the change's lines a step adds or removes, itself or in other words."""
        assert self.change.patch is not None and step.carrier.patch is not None
        patch = inverse(step.carrier.patch) if step.removes else step.carrier.patch
        parts: Parts = Overlap(self.change.patch, patch).shared
        step.share = len(parts) / len(self.needed)
        if step.share == 1 or step.is_partial:
            step.parts = parts
            return
        if parent.lead and (content := self._content(parent)):
            # A copy or revert of an adapted copy has that one's lines.
            theirs = inverse(content) if parent.removes else content
            if Overlap(theirs, patch).size >= ENOUGH * size_of(theirs):
                parts |= parent.parts
        if leads[0].basis == "claim" and not (parent.lead and self._other_originals(parent)):
            named = self._named_patch(leads) if parent.is_own else self.change.patch
            explained = self._explained(step)
            parts |= Overlap(named, patch).adapted(explained) & parent.parts
            if not step.removes and self._is_only_trimmed(parts):
                parts |= parent.parts
        elif step.share < ENOUGH and len(parts) < ENOUGH * size_of(self._content(step) or {}):
            # With no claim, a few common lines are chance.
            parts -= self.change.lines if len(parts) < ENOUGH * len(self.needed) else frozenset()
        step.parts = parts
        step.is_adapted = len(parts) / len(self.needed) > step.share

    def _is_only_trimmed(self, parts: Parts) -> bool:
        """Whether a copy has most of the lines, and some of every file and of every commit."""
        change = self.change
        held = change.lines & parts
        if len(held) < _MOST * len(change.lines):
            return False
        if {path for path, _ in held} != {path for path, _ in change.lines}:
            return False
        patches = (
            self._graph.patch(each.sha) or {} for each in change.commits if not each.is_merge
        )
        lasting = (change.lines & lines_of(patch) for patch in patches)
        return all(lines & held for lines in lasting if lines)

    def _named_patch(self, leads: list[Lead]) -> Patch:
        """Return the patch of those of the change's commits that the leads name, or all of it."""
        change, named = self.change, frozenset().union(*(lead.named for lead in leads))
        assert change.patch is not None
        own = [commit for commit in change.commits if not commit.is_merge]
        is_squash = len(own) == 1 and own[0].sha not in change.written
        wholes = [commit for commit in change.commits if commit.is_merge or is_squash]
        if not named or any(commit.sha in named for commit in wholes[-1:]):
            return change.patch
        subjects = {change.written.get(sha) for sha in named}
        some = [commit for commit in own if commit.sha in named or commit.subject in subjects]
        if len(named) >= max(len(own), len(change.written) * is_squash):
            return change.patch
        return landed_patch(self._graph, some) or {}

    def _other_originals(self, step: Step) -> list[Change]:
        """Return the further changes that a step's carrier copies or reverts, if it is a batch."""
        family = {id_ for id_, _ in self._found}
        others = targets_of(self._catalogue, step.via or step.carrier)
        return [other for other in others if other.id not in family and not self._is_same(other)]

    def _is_same(self, other: Change) -> bool:
        """Whether it is this change again, as its original or another copy of that is."""
        if not (self.change.patch and other.patch):
            return False
        return 2 * Overlap(self.change.patch, other.patch).size > len(self.needed)

    def _explained(self, step: Step) -> frozenset[Line]:
        lines: set[Line] = set()
        for other in self._other_originals(step):
            lines |= other.lines
        return frozenset(lines)

    def _placed(self, step: Step, pair: Pair | None) -> Step:
        """Say where a step is: by the stored graph where that can tell, and else by the pages."""
        carrier, refs = step.via or step.carrier, self._graph.refs
        record = self._catalogue.lookup.record(carrier.id)
        step.head = carrier.head
        step.time = landed_at(record) or (step.parent.time if step.parent else "")
        if carrier.pull:
            step.state = state_of(carrier.pull, self._catalogue.lookup)
            step.branches = (carrier.pull.base_ref or (pair.edge.branch if pair else None),)
        elif isinstance(record, Commit) and record.branches is not None:
            step.branches = tuple(record.branches)
        elif pair:
            step.state, step.branches = pair.edge.state, (pair.edge.branch,)
        if step.head:
            step.state = "merged"
            # A branch that was renamed has the commit under its new name.
            is_found = bool(self._graph.reach(step.head).branches)
            unseen = (name for name in step.branches if name and name not in refs.branches)
            step.branches = () if is_found and not self._was_staged(carrier) else tuple(unseen)
            step.discards = list(self._discards(carrier))
        elif carrier.id == self._catalogue.merging and step.state != "merged":
            step.state = "merged"
        elif step.state == "merged" and self._should_be_in_graph(step):
            step.state = "lost"
        return step

    def _was_staged(self, carrier: Change) -> bool:
        """Whether its base was merged into another branch, and so was not just renamed."""
        base = carrier.pull.base_ref if carrier.pull else None
        return bool(base and self._catalogue.claims.merges_of(base))

    def _should_be_in_graph(self, step: Step) -> bool:
        """Whether the clone was current on its branches, and was read after it was merged."""
        refs = self._graph.refs
        if refs.staleness or step.time > refs.read_at or not step.branches:
            return False
        if step.is_own and not step.via and self._holders(step.carrier):
            return False
        return all(name in refs.branches and name not in refs.moved for name in step.branches)

    def _discards(self, carrier: Change) -> Iterator[tuple[GraphCommit, Parts]]:
        if not (self.change.patch and self._graph.refs.rules):
            return
        patch = carrier.patch or {}
        for merge in self._graph.with_keys([discard_key(commit.sha) for commit in carrier.commits]):
            left_out = undone(patch, self._graph.patch(discard_key(merge.sha)) or {})
            # Where both sides had the change, the merge may still differ in a few of its lines.
            counts = Counter(path for path, _ in left_out.shared)
            paths = {path for path in counts if 2 * counts[path] >= len(patch[path].lines)}
            yield merge, frozenset(line for line in self.change.lines if line[0] in paths)

    def _holders(self, carrier: Change) -> list[Change]:
        """Return the merged pull requests that have its last commit, as the top of a stack does."""
        pull, lookup = carrier.pull, self._catalogue.lookup
        if carrier.ref.sha and carrier.commits:
            return list(map(self._catalogue.change, lookup.merged_holders(carrier.id)))
        if pull is None or pull.state == "open" or carrier.commits:
            return []
        return list(map(self._catalogue.change, lookup.holders_of(pull)))

    def _carried_on(self, step: Step) -> Iterator[Step]:
        """Yield the step again for each pull request that took it along with its branch."""
        carrier = step.via or step.carrier
        merges = {holder.id: holder for holder in self._holders(carrier)}
        branches = list(filter(None, step.branches))
        if step.head and carrier.pull and carrier.pull.base_ref:
            branches.append(carrier.pull.base_ref)
        bases = set()
        for branch in branches if step.state == "merged" else ():
            for id_, base, merged_at in self._catalogue.claims.merges_of(branch):
                if base not in bases and (merged_at is None or merged_at >= step.time):
                    bases.add(base)
                    merges[id_] = self._catalogue.change(id_)
        for merge in merges.values():
            if merge.patch == {} or self._has_passed(step, merge):
                continue
            carried = self._placed(replace(step, via=merge, parent=step, discards=[]), None)
            if not (
                step.head and carried.head and self._graph.is_ancestor(step.head, carried.head)
            ):
                carried.commits = merge.commits
                yield carried

    @staticmethod
    def _has_passed(step: Step | None, merge: Change) -> bool:
        """Whether the step has been on the merge's base already, as when that is merged back."""
        base = merge.pull.base_ref if merge.pull else None
        while step:
            carrier = step.via or step.carrier
            if carrier.id == merge.id or (
                step.state == "merged" and carrier.pull and carrier.pull.base_ref == base
            ):
                return True
            step = step.parent if step.via else None
        return False

    def _mark_kin(self) -> None:
        """The original is the one that landed first, so only later ones can be its copies."""
        own = self.change.head
        found = sorted(self._found.values(), key=lambda step: step.order[3])
        alike = [step for step in found if step.lead and step.lead.is_likeness]
        if not alike:
            return
        copies = (step for step in alike if not step.removes)
        earlier = [step for step in copies if own and step.head and step.head.place < own.place]
        is_copy = any(not step.is_weak for step in earlier) or any(
            pair.is_backport for pair in self._catalogue.claims.by([self.change.id])
        )
        kin = set(alike if is_copy else earlier)
        for step in found:
            if step.parent and (step in kin or step.parent.is_kin):
                acts_on_it = (step.removes or step.is_reland) and self._follows(step, self.own)
                step.is_kin = not acts_on_it

    def _follows(self, step: Step, earlier: Step) -> bool:
        if step.head and earlier.head:
            return self._graph.is_ancestor(earlier.head, step.head)
        return not set(step.branches).isdisjoint(earlier.branches)


def _is_better(new: Step, old: Step) -> bool:
    if old.is_own or new.is_weak:
        return False
    return bool(new.parts) and (old.is_weak or new.parts > old.parts)


def _rank(lead: Lead) -> tuple[int, bool, bool]:
    """What a message states is better evidence for a reader than a page or a likeness."""
    return ["claim", "content", "weak"].index(lead.basis), lead.is_likeness, lead.pair is not None


def _confidence(lead: Lead) -> Confidence:
    if lead.basis == "weak":
        return "medium"
    return lead.pair.edge.confidence if lead.pair else "high"
