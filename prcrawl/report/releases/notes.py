"""Works out which changes a range of commits brings, for release notes."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches

from prcrawl.errors import BadArgumentError
from prcrawl.items import Extent
from prcrawl.relations.landed import OWN_LANDINGS
from prcrawl.report.releases.changes import Changes
from prcrawl.report.releases.on_branch import on_branches

_UNDOING = re.compile(
    r"\b(?:revert|undo|back(?:s|ed)? ?out|roll(?:s|ed)? ?back|re-?land|re-?appl)", re.I
)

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
    changes.refuse_if_in_doubt(changes.clone_doubts(names), revs=revs)
    old, new = (_resolve(changes, name, revs) for name in names)
    graph = changes.graph
    before = graph.reached_from(old)
    if old != new and new in before:
        raise BadArgumentError(f"{names[0]} has all of {names[1]}; write {names[1]}..{names[0]}")
    groups = changes.grouped(graph.between(old, new))
    originals = [each for id_ in groups for each in changes.originals(id_) if each not in groups]
    changes.refuse_if_in_doubt(changes.unread_in(groups, new), revs=revs)
    if doubts := changes.page_doubts(originals):
        numbers = sorted({low for doubt in doubts for low, _ in doubt.spans})
        changes.refuse_if_in_doubt(doubts, prs=",".join(map(str, numbers)))
    # An original that git cannot attribute may still have a pull request to credit.
    for id_ in originals:
        for sha in changes.commits_of(id_) if "@" in id_ else ():
            if parents := graph.commits[sha].parents:
                doubts = changes.unread_in({id_: [sha]}, *changes.refs.branches.values())
                changes.refuse_if_in_doubt(doubts, revs=f"{parents[0][:12]}..{sha[:12]}")

    net = _NetChanges(changes, before)
    for id_, shas in groups.items():
        net.add(id_, shas)
    notes = Notes(repo=changes.repo, old=names[0], new=names[1], as_of=changes.refs.read_at)
    notes.cancelled = list(net.cancelled.values())
    for entry in net.standing.values():
        entry.released_in = _earlier_tag(changes, entry, new) if skip_released else None
        listed = notes.changes if "#" in entry.id else notes.commits
        (notes.already_released if entry.released_in else listed).append(entry)
    return notes


def _resolve(changes: Changes, name: str, revs: str) -> str:
    if sha := changes.graph.resolve(name):
        return sha
    refs = changes.refs
    # No crawl would add these names, which mean something only in the user's own clone.
    if name == "HEAD":
        raise BadArgumentError("the store has no HEAD; name a tag or a branch")
    if (branch := name.partition("/")[2]) in refs.branches and name.startswith(_REMOTES):
        raise BadArgumentError(f"the store has no remotes; write {branch} for {name}")
    close = get_close_matches(name, [*refs.tags, *refs.branches], n=1)
    raise BadArgumentError(
        f"the store has no tag, long-lived branch or single commit called {name!r}"
        f"{f' (did you mean {close[0]}?)' if close else ''}. If it is newer than {refs.read_at}, "
        f"run `{changes.crawl_command([], revs=revs)}`. Any other branch needs `-a branch=NAME`"
    )


def _earlier_tag(changes: Changes, entry: Entry, new: str) -> str | None:
    """Return the first release on another branch that had all of a change before this one."""
    graph, tags = changes.graph, changes.refs.tags
    order = list(changes.refs.tag_dates)
    earlier = order[: next((place for place, tag in enumerate(order) if tags[tag] == new), None)]
    found = {
        each.first_tag
        for each in on_branches(changes, entry.id).values()
        if each.has_all
        and each.first_tag
        and not any(graph.is_in_tag(sha, each.first_tag) for sha in entry.commits)
    }
    return next((tag for tag in earlier if tag in found), None)


class _NetChanges:
    """Takes the changes of a range in order, and lets reverts and relands act on earlier ones."""

    def __init__(self, changes: Changes, before: set[str]) -> None:
        self._changes, self._before = changes, before
        self.standing: dict[str, Entry] = {}
        self.cancelled: dict[str, Entry] = {}
        # For each revert and reland of the range: the changes that it cancelled or brought back.
        self._acted_on: dict[str, list[str]] = {}

    def add(self, carrier: str, shas: list[str]) -> None:
        """Take the range's next change. A backport is listed as the originals that it carries."""
        originals = self._changes.originals(carrier)
        copies = {id_: self._copies(id_, shas) for id_ in originals}
        if carrier not in originals and all(copies.values()):
            # A backport of several changes may have commits of its own beside the copies.
            copied = {sha for each in copies.values() for sha in each}
            merges = set(filter(self._changes.graph.is_merge, shas))
            if not copied & merges and (rest := [s for s in shas if s not in copied | merges]):
                originals[carrier], copies[carrier] = "whole", rest
        place = {sha: place for place, sha in enumerate(shas)}
        for id_ in sorted(originals, key=lambda id_: self._order(id_, copies[id_], place)):
            if id_ == carrier or not self._was_there(id_):
                self._add(id_, carrier, copies[id_] or shas, originals[id_])

    def _order(self, id_: str, copies: list[str], place: dict[str, int]) -> tuple[int, int]:
        """Order the originals of one backport by their copies, or else as they first landed."""
        own = self._changes.commits_of(id_)
        return place[copies[-1]] if copies else 0, self._changes.graph.place(own[-1]) if own else 0

    def _copies(self, id_: str, shas: list[str]) -> list[str]:
        """Return those of the commits that git shows to carry this change."""
        changes = self._changes
        known = {sha for row in changes.landings(id_) for sha in row.commits}
        known.update(changes.graph.copies_of(changes.commits_of(id_)))
        return [sha for sha in shas if sha in known]

    def _was_there(self, id_: str) -> bool:
        """Whether the range starts with the change, as when a branch that copied it is merged."""
        changes = self._changes
        return not changes.edges_to(id_, "reverts") and any(
            row.how in OWN_LANDINGS and self._before.issuperset(row.commits)
            for row in changes.landings(id_)
        )

    def _add(self, id_: str, carrier: str, shas: list[str], extent: Extent) -> None:
        if id_ in self.cancelled:
            self._restore(id_, carrier)
        elif id_ not in self.standing and self._acts_only_on_the_range(id_, carrier, extent):
            return
        if id_ not in self.standing:
            self.standing[id_] = self._entry(id_, extent)
        entry = self.standing[id_]
        entry.extent = max(entry.extent, extent)
        entry.commits += shas
        if carrier != id_ and carrier not in entry.by:
            entry.by.append(carrier)

    def _entry(self, id_: str, extent: Extent) -> Entry:
        changes, pull = self._changes, self._changes.pull(id_)
        return Entry(
            id=id_,
            url=changes.url(id_),
            title=changes.title(id_),
            author=pull.author if pull else None,
            labels=pull.labels if pull else [],
            extent=extent,
        )

    def _acts_only_on_the_range(self, id_: str, carrier: str, extent: Extent) -> bool:
        """Apply a revert or reland, and return whether that leaves nothing to list for it."""
        acted = self._acted_on[id_] = []
        relanded = self._originals(self._changes.relanded(id_))
        for target in relanded:
            if target in self.cancelled:
                acted.append(self._restore(target, carrier))
            # This also undoes the revert of something that an earlier release had.
            for revert in [each for each in self.standing if target in self._targets(each)]:
                if target not in self.standing:
                    acted.append(self._cancel(revert, carrier))
        is_reland, has_more = bool(acted), False
        for target, how_much in self._targets(id_).items():
            if target in acted or (is_reland and self._acted_on.get(target)):
                continue
            if "part" in (extent, how_much):
                has_more = True
                if entry := self.standing.get(target):
                    entry.extent = "part"
                    entry.reverted_by.append(carrier)
                continue
            for each in self._acted_on.get(target, ()):
                if each in self.cancelled:
                    acted.append(self._restore(each, carrier))
                elif each in self.standing:
                    acted.append(self._cancel(each, carrier))
            if target in self.standing:
                acted.append(self._cancel(target, carrier))
            elif target in self.cancelled and target not in acted:
                # Each commit of one pull request may have a revert of its own.
                self.cancelled[target].reverted_by.append(carrier)
                acted.append(target)
            elif not self._acted_on.get(target):
                has_more = True
        return bool(acted) and not has_more and (is_reland or self._only_undoes(id_))

    def _originals(self, ids: list[str]) -> list[str]:
        return list(dict.fromkeys(each for id_ in ids for each in self._changes.originals(id_)))

    def _targets(self, id_: str) -> dict[str, Extent]:
        """Return the originals that a change reverts."""
        reverted = self._changes.reverted(id_)
        found: dict[str, Extent] = {}
        for target, extent in reverted.items():
            originals = self._changes.originals(target)
            if extent == "part" and len(originals) > 1 and originals.keys() & reverted.keys():
                # It reverts a part of a batch, and that part is known.
                continue
            for each in [*originals, *({target} & self.standing.keys())]:
                found[each] = reverted.get(each, extent)
        return found

    def _only_undoes(self, id_: str) -> bool:
        """Whether it does nothing but revert. One that also makes another change is listed."""
        changes = self._changes
        if not (pull := changes.pull(id_)) or _UNDOING.search(pull.title or ""):
            return True
        commits = [changes.graph.commits[sha] for sha in changes.commits_of(id_)]
        if all(_UNDOING.search(each.subject) for each in commits if len(each.parents) == 1):
            return True
        return pull.additions is not None and any(
            (each.deletions, each.additions) == (pull.additions, pull.deletions)
            for each in filter(None, map(changes.pull, changes.reverted(id_)))
        )

    def _cancel(self, id_: str, by: str) -> str:
        entry = self.cancelled[id_] = self.standing.pop(id_)
        entry.reverted_by.append(by)
        return id_

    def _restore(self, id_: str, by: str) -> str:
        entry = self.standing[id_] = self.cancelled.pop(id_)
        entry.reverted_by = []
        entry.by += [by] if by != id_ else []
        return id_
