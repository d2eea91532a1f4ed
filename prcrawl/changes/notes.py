"""Works out which changes a range of commits brings, for release notes."""

from dataclasses import dataclass, field
from difflib import get_close_matches

from prcrawl.changes.catalogue import Change
from prcrawl.changes.holding import Changes
from prcrawl.changes.steps import Step
from prcrawl.errors import BadArgumentError
from prcrawl.git.graph import GraphCommit
from prcrawl.git.patches import undone
from prcrawl.items import Extent
from prcrawl.relations.text import quoted_subject

_REMOTES = ("origin/", "upstream/")


@dataclass(kw_only=True)
class Entry:
    """One change of a release, as it was first written."""

    id: str
    url: str
    title: str
    author: str | None
    labels: list[str]
    # The backports and relands that carried it into the range.
    by: list[str] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)
    extent: Extent = "whole"
    reverted_by: list[str] = field(default_factory=list)
    # With `--skip-released`: the earlier tag that had it.
    released_in: str | None = None


@dataclass(kw_only=True)
class Notes:
    """What `old..new` brings. Each list is in the order of landing."""

    repo: str
    old: str
    new: str
    # When the clone's branches and tags were read.
    as_of: str
    changes: list[Entry] = field(default_factory=list)
    # Changes that were wholly reverted within the range.
    cancelled: list[Entry] = field(default_factory=list)
    # Commits with no pull request.
    commits: list[Entry] = field(default_factory=list)
    already_released: list[Entry] = field(default_factory=list)


def release_notes(changes: Changes, revs: str, *, skip_released: bool = False) -> Notes:
    """Return the notes of `A..B`. If the store cannot tell, the error names the crawl to run."""
    names = [name.strip() for name in revs.split("..")]
    if len(names) != 2 or not all(names) or "..." in revs:
        raise BadArgumentError(f"{revs!r} is not a range; give two ends, as in v1.2..v1.3")
    revs = "..".join(names)
    trust, graph = changes.trust, changes.graph
    trust.refuse(trust.about_clone(names), revs=revs)
    old, new = (_resolve(changes, name, revs) for name in names)
    if old != new and graph.is_ancestor(new, old):
        raise BadArgumentError(f"{names[0]} has all of {names[1]}; write {names[1]}..{names[0]}")
    span = _Range(changes, old, new)
    trust.refuse(trust.about_range(span.carriers, new), revs=revs)
    _refuse_unread_originals(
        changes, [each for each in span.listed if each.id not in span.carriers]
    )

    notes = Notes(repo=changes.repo, old=names[0], new=names[1], as_of=graph.refs.read_at)
    for change in span.listed:
        if not (entry := span.entry(change)):
            continue
        if not changes.holding(change, new).is_present:
            notes.cancelled.append(entry)
            continue
        entry.released_in = _earlier_tag(changes, change, new) if skip_released else None
        listed = notes.changes if change.ref.number else notes.commits
        (notes.already_released if entry.released_in else listed).append(entry)
    return notes


def _refuse_unread_originals(changes: Changes, originals: list[Change]) -> None:
    trust, graph = changes.trust, changes.graph
    if doubts := trust.about_pages(originals):
        numbers = sorted({low for doubt in doubts for low, _ in doubt.spans})
        trust.refuse(doubts, prs=",".join(map(str, numbers)))
    # An original that git cannot attribute may still have a pull request to credit.
    for original in originals:
        if original.ref.sha and (commit := original.head) and commit.parents:
            doubts = trust.about_range([original.id], *map(graph.tip, graph.branches_of(commit)))
            trust.refuse(doubts, revs=f"{commit.parents[0][:12]}..{commit.sha[:12]}")


def _resolve(changes: Changes, name: str, revs: str) -> GraphCommit:
    if commit := changes.graph.resolve(name):
        return commit
    refs = changes.graph.refs
    # No crawl would add these names, which mean something only in the user's own clone.
    if name == "HEAD":
        raise BadArgumentError("the store has no HEAD; name a tag or a branch")
    if (branch := name.partition("/")[2]) in refs.branches and name.startswith(_REMOTES):
        raise BadArgumentError(f"the store has no remotes; write {branch} for {name}")
    close = get_close_matches(name, [*refs.tags, *refs.branches], n=1)
    raise BadArgumentError(
        f"the store has no tag, long-lived branch or single commit called {name!r}"
        f"{f' (did you mean {close[0]}?)' if close else ''}. If it is newer than {refs.read_at}, "
        f"run `{changes.trust.crawl_command([], revs=revs)}`. "
        "Any other branch needs `-a branch=NAME`"
    )


def _earlier_tag(changes: Changes, change: Change, new: GraphCommit) -> str | None:
    """Return the first release on another branch that had all of a change before this one."""
    graph, tags = changes.graph, changes.tags_holding(change)["whole"]
    for step in changes.holding(change, new).carried_by:
        tags &= ~graph.reach(step.head).tags if step.head else tags
    for place, (name, sha) in enumerate(graph.refs.tags.items()):
        if sha == new.sha:
            break
        if tags >> place & 1:
            return name
    return None


class _Range:
    """The changes that `old..new` brings. A backport stands for the originals that it carries."""

    def __init__(self, changes: Changes, old: GraphCommit, new: GraphCommit) -> None:
        self._changes, self._old, self._new = changes, old, new
        self.carriers = changes.grouped(changes.graph.between([old], [new]))
        # By id: each change, and its commits if they are only some of a backport's.
        self._found: dict[str, tuple[Change, list[GraphCommit] | None]] = {}
        for id_, commits in self.carriers.items():
            self._add(changes.change(id_), commits)
        self.listed = [change for change, _ in self._found.values()]

    def _add(self, carrier: Change, commits: list[GraphCommit]) -> None:
        copies: dict[Change, list[GraphCommit]] = {}
        for original in self._originals(carrier):
            steps = [step for step in self._steps(original) if step.carrier.id == carrier.id]
            if steps and original.id != carrier.id:
                copies[original] = [commit for step in steps for commit in step.commits]
        for original in sorted(copies, key=lambda each: _order(each, copies[each])):
            self._found.setdefault(original.id, (original, None))
        # A backport of several changes may have commits of its own beside the copies.
        copied = {commit.sha for some in copies.values() for commit in some}
        rest = [commit for commit in commits if not (commit.is_merge or commit.sha in copied)]
        if rest or not copies:
            self._found.setdefault(carrier.id, (carrier, rest if copies else None))

    def _originals(self, carrier: Change) -> list[Change]:
        """What was made for the trunk is listed as itself, even if it repeats another change."""
        changes = self._changes
        if carrier.pull and changes.made_for(changes.steps(carrier.id).own) == [changes.trunk]:
            return [carrier]
        return [each for each in changes.originals(carrier) if changes.is_own(each.ref)]

    def _steps(self, change: Change) -> list[Step]:
        """Return what brought the change within the range."""
        steps = self._changes.holding(change, self._new).left
        return [step for step in steps if (step.via or step.carrier).id in self.carriers]

    def entry(self, change: Change) -> Entry | None:
        """Describe a change, unless the range starts with it or it only acts within the range."""
        changes, (_, rest) = self._changes, self._found[change.id]
        before, after = (changes.holding(change, end) for end in (self._old, self._new))
        if before.extent == "whole" or (rest is None and self._acts_within(change)):
            return None
        steps = self._steps(change)
        commits = rest or [commit for step in steps for commit in step.commits]
        return Entry(
            id=change.id,
            url=changes.url(change),
            title=change.title,
            author=change.pull.author if change.pull else None,
            labels=change.pull.labels if change.pull else [],
            by=list(dict.fromkeys(step.id for step in steps if not step.is_own)),
            commits=[commit.sha for commit in commits],
            extent="whole" if after.was_whole else "part",
            reverted_by=list(dict.fromkeys(step.id for step in after.reverted_by)),
        )

    def _acts_within(self, change: Change) -> bool:
        """Whether it only reverts what the range brought, or restores what the range reverted."""
        changes = self._changes
        acted = [
            (target, step)
            for target, step in changes.acted_on(change)
            if step.removes or step.is_reland
        ]
        for target, step in acted:
            if step.is_reland and (
                self._is_new(target) or changes.holding(target, self._old).is_present
            ):
                return True
        reverts = {target: step for target, step in acted if step.removes}
        if not reverts or not all(map(self._is_new, reverts)):
            return False
        if not any(
            changes.steps(target.id).is_enough(step.parts) for target, step in reverts.items()
        ):
            return False
        # One that also makes another change is listed.
        lines = (undone(change.patch or {}, each.patch or {}).shared for each in reverts)
        is_mostly_undoing = 2 * len(frozenset().union(*lines)) >= len(change.lines)
        return is_mostly_undoing or bool(quoted_subject(change.title))

    def _is_new(self, change: Change) -> bool:
        """Whether the range brought it, as itself or as the originals that it copies."""
        for each in self._originals(change):
            if each.id not in self._found or self._changes.holding(each, self._old).is_present:
                return False
        return True


def _order(original: Change, copies: list[GraphCommit]) -> tuple[int, int]:
    """Order the originals of one backport by their copies, or else as they first landed."""
    return copies[-1].place if copies else 0, original.head.place if original.head else 0
