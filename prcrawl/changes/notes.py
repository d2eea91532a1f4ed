"""Works out which changes a range of commits brings, for release notes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from prcrawl.arguments.values import UNRELEASED
from prcrawl.changes.bots import looks_like_bot
from prcrawl.changes.catalogue import Change
from prcrawl.changes.filters import Filters, ReleaseConfig, has_label, read_release_config
from prcrawl.changes.holding import Changes, Holding, Trace
from prcrawl.changes.steps import Step, ids_of, shas_of, union
from prcrawl.errors import BadArgumentError
from prcrawl.git.graph import GraphCommit, without_merges
from prcrawl.git.patches import undone
from prcrawl.items import Extent
from prcrawl.relations.text import has_breaking_footer, quoted_subject, unmarked_title
from prcrawl.words import guess_or_stop

GROUPINGS = ("none", "label", "prefix")
# An emoji, or its name such as `:bug:`, may come first.
_PREFIX = re.compile(
    r"(?::[\w+-]+:|[^\x21-\x7e\w]|\u2139)*+(?P<type>[A-Za-z]+)(?:\([^()]*\))?(?P<breaking>!)?: "
)
_BREAKING, _OTHER, _COMMITS = "Breaking changes", "Other changes", "Commits without a pull request"
_HEADINGS = {
    "feat": "Features",
    "fix": "Fixes",
    "perf": "Performance",
    "revert": "Reverts",
    "docs": "Documentation",
    "refactor": "Refactoring",
    "style": "Style",
    "test": "Tests",
    "build": "Build",
    "ci": "Continuous integration",
    "chore": "Chores",
}


@dataclass(kw_only=True)
class Options:
    """What goes into the notes, and under which headings."""

    filters: Filters = field(default_factory=Filters)
    skip_released: bool = False
    # One of `GROUPINGS`. With None, the headings are those of `config`, if it has any.
    group_by: str | None = None
    # The labels to use as headings, if not all.
    labels: Sequence[str] = ()
    # With None, it is the trunk's `.github/release.yml` as the crawl stored it.
    config: ReleaseConfig | None = None


class Entry(Struct):
    """One change of a release, as it was first written."""

    id: str
    url: str
    title: str
    author: str | None = None
    # Its other authors, each as `@login`, or by name if git shows no login.
    coauthors: list[str] = []
    labels: list[str] = []
    # The conventional prefix of its title, such as `fix`.
    type: str | None = None
    is_breaking: bool = False
    # The backports, relands and squashed branches that carried it into the range.
    by: list[str] = []
    commits: list[str] = []
    extent: Extent = "whole"
    reverted_by: list[str] = []
    # With `--skip-released`: the earlier tag that had it.
    released_in: str | None = None
    # The option or file that left it out.
    skipped_by: str | None = None


class Notes(Struct):
    """What `old..new` brings. Each list is in the order of landing."""

    repo: str
    url: str
    # None if the notes start where the history does.
    old: str | None
    new: str
    # When the clone's branches and tags were read.
    as_of: str
    changes: list[Entry] = []
    # Changes that were wholly reverted within the range.
    cancelled: list[Entry] = []
    # Commits with no pull request.
    commits: list[Entry] = []
    already_released: list[Entry] = []
    skipped: list[Entry] = []
    # The ids in `cancelled`, `already_released` and `skipped`, by the reason in words.
    left_out: dict[str, list[str]] = {}
    # `changes` and `commits` again, by heading.
    sections: dict[str, list[Entry]] = {}


def release_notes(changes: Changes, revs: str | None, options: Options | None = None) -> Notes:
    """Return the notes of `A..B`, of the release `B`, or with None of what is unreleased.

    If the store cannot tell, the error names the crawl to run.
    """
    options = options or Options()
    trust, graph = changes.trust, changes.graph
    config = options.config or read_release_config(graph.refs.release_config)
    old_name, new_name = find_range(changes, revs, options)
    options.filters.check_paths(graph)
    revs = f"{old_name or ''}..{new_name}"
    old = _resolve(changes, old_name, revs) if old_name else None
    new = _resolve(changes, new_name, revs)
    if old and old != new and graph.is_ancestor(new, old):
        raise BadArgumentError(f"{old_name} has all of {new_name}; write {new_name}..{old_name}")
    span = _Range(changes, old, new)
    trust.refuse(trust.about_range(span.carriers, new), revs=revs)
    originals = [change for change in span.listed if change not in span.carriers]
    _refuse_unread_originals(changes, originals)

    url = f"{changes.store.origin}/{changes.repo}"
    notes = Notes(repo=changes.repo, url=url, old=old_name, new=new_name, as_of=graph.refs.read_at)
    released = _released_elsewhere(changes, new) if options.skip_released else 0
    for change in filter(options.filters.is_in_paths, span.listed):
        entry = span.entry(change)
        if entry is None:
            continue
        trace = changes.trace(change)
        if not trace.holding(new).is_present:
            notes.cancelled.append(entry)
            continue
        entry.skipped_by = options.filters.why_skipped(change)
        if config.heading(change, _OTHER) is None:
            entry.skipped_by = "release.yml"
        if released:
            earlier = changes.releases.among(released & trace.finals)
            entry.released_in = next((release.name for release in earlier), None)
        if entry.skipped_by:
            notes.skipped.append(entry)
        elif entry.released_in:
            notes.already_released.append(entry)
        elif change.number:
            notes.changes.append(entry)
        else:
            notes.commits.append(entry)
    for why, entries in (
        ("reverted", notes.cancelled),
        ("already released", notes.already_released),
        ("skipped", notes.skipped),
    ):
        if entries:
            notes.left_out[why] = [entry.id for entry in entries]
    notes.sections = _sections(changes, notes, options, config)
    return notes


def split_range(revs: str) -> list[str]:
    """Return the two ends of `A..B`, or the one of `B`. An end that was left out is empty."""
    ends = list(map(str.strip, revs.split("..")))
    if len(ends) > 2 or "..." in revs:
        raise BadArgumentError(f"{revs!r} is not a range; write v1.2..v1.3, or just v1.3")
    return ends


def find_range(changes: Changes, revs: str | None, options: Options) -> tuple[str | None, str]:
    """Return the names of a range's ends. The first is None where the history starts."""
    trust, releases = changes.trust, changes.releases
    names = split_range(revs or "")
    new_name = names[-1] or changes.graph.trunk
    trust.refuse(trust.about_clone([*names[:-1], new_name]), revs="..".join(names) or UNRELEASED)
    if len(names) == 2:
        return names[0] or None, new_name
    if release := releases.by_name.get(new_name.removeprefix("refs/tags/")):
        start = releases.previous(release)
    else:
        end = _resolve(changes, new_name, new_name)
        start = releases.last_reached(end, (f"{path}/" for path in options.filters.paths))
    return start.name if start else None, new_name


def _sections(
    changes: Changes, notes: Notes, options: Options, config: ReleaseConfig
) -> dict[str, list[Entry]]:
    """Put each change under the first heading that fits it."""
    headings: Sequence[str] = ()
    other = _OTHER
    if options.group_by == "prefix":
        headings = [_BREAKING, *_HEADINGS.values()]
    elif options.group_by == "label":
        used = {label for entry in notes.changes for label in entry.labels}
        headings = options.labels or sorted(used, key=str.casefold)
    elif options.group_by is None and config.categories:
        headings = [category.title for category in config.categories]
    else:
        other = "Changes"

    sections = defaultdict(list)
    for entry in [*notes.changes, *notes.commits]:
        change = changes.change(entry.id)
        heading = None
        if options.group_by == "prefix":
            heading = _BREAKING if entry.is_breaking else _HEADINGS.get(entry.type or "")
        elif options.group_by == "label":
            heading = next((label for label in headings if has_label(change, [label])), None)
        elif headings and change.pull:
            heading = config.heading(change, other)
        if not heading:
            heading = other if change.number else _COMMITS
        sections[heading].append(entry)
    return {name: sections[name] for name in [*headings, other, _COMMITS] if name in sections}


def _refuse_unread_originals(changes: Changes, originals: list[Change]) -> None:
    trust, graph = changes.trust, changes.graph
    if doubts := trust.about_pages(originals):
        numbers = sorted({low for doubt in doubts for low, _ in doubt.spans})
        trust.refuse(doubts, prs=",".join(map(str, numbers)))
    # An original that git cannot attribute may still have a pull request to credit.
    for original in originals:
        if (commit := original.commit) and commit.parents:
            doubts = trust.about_range([original], *map(graph.tip, graph.branches_of(commit)))
            trust.refuse(doubts, revs=f"{commit.parents[0][:12]}..{commit.sha[:12]}")


def _resolve(changes: Changes, name: str, revs: str) -> GraphCommit:
    if commit := changes.graph.resolve(name):
        return commit
    refs = changes.graph.refs
    # No crawl would add these names, which mean something only in the user's own clone.
    if name == "HEAD":
        raise BadArgumentError("the store has no HEAD; name a tag or a branch")
    remote, _, branch = name.partition("/")
    if remote in ("origin", "upstream") and branch in refs.branches:
        raise BadArgumentError(f"the store has no remotes; write {branch} for {name}")
    guess = guess_or_stop(name, [*refs.tags, *refs.branches])
    crawl = changes.trust.crawl_command([], revs=revs)
    raise BadArgumentError(
        f"the store has no tag, long-lived branch or single commit called {name!r}{guess} "
        f"If it is newer than {refs.read_at}, run `{crawl}`. "
        "Any other branch needs `-a branch=NAME`"
    )


def _released_elsewhere(changes: Changes, new: GraphCommit) -> int:
    """Return a bit for each release that another line made before this commit."""
    own_line = {commit.sha for commit in changes.graph.first_parents(new)}
    earlier = (release for release in changes.releases.all if release.commit.place < new.place)
    return sum(release.bit for release in earlier if release.commit.sha not in own_line)


class _Range:
    """The changes that `old..new` brings. A backport stands for the originals that it carries."""

    def __init__(self, changes: Changes, old: GraphCommit | None, new: GraphCommit) -> None:
        self._changes, self._old, self._new = changes, old, new
        self.carriers = changes.grouped(changes.graph.between(filter(None, [old]), [new]))
        # Each change, with its commits if they are only some of a backport's.
        self.listed: dict[Change, list[GraphCommit]] = {}
        for carrier, commits in self.carriers.items():
            for inner in changes.taken_along(carrier):
                for original in self._originals(inner):
                    self.listed.setdefault(original, [])
            self._add(carrier, commits)

    def _add(self, carrier: Change, commits: list[GraphCommit]) -> None:
        copies = defaultdict[Change, list[GraphCommit]](list)
        for original in self._originals(carrier):
            if original == carrier or self._only_repeats(carrier, original):
                continue
            for step in self._steps(original):
                if step.carrier == carrier:
                    copies[original] += step.commits
        if not copies:
            self.listed.setdefault(carrier, [])
            return
        rest = without_merges(commits)
        for original, copied in sorted(copies.items(), key=lambda pair: _order(*pair)):
            self.listed.setdefault(original, [])
            rest = [commit for commit in rest if commit not in copied]
        # A backport of several changes may have commits of its own beside the copies.
        if rest:
            self.listed.setdefault(carrier, rest)

    def _only_repeats(self, carrier: Change, original: Change) -> bool:
        """Whether it is mostly new, and shares some lines with what was released before."""
        is_mostly_new = 2 * len(carrier.lines & original.lines) < len(carrier.lines)
        return is_mostly_new and self._before(original).extent == "whole"

    def _originals(self, carrier: Change) -> list[Change]:
        """What was made for the trunk is listed as itself, even if it repeats another change."""
        changes = self._changes
        if carrier.pull and changes.trace(carrier).homes == [changes.trunk]:
            return [carrier]
        return [original for original in changes.originals(carrier) if original.is_local]

    def _steps(self, change: Change) -> list[Step]:
        """Return what brought the change within the range."""
        return [step for step in self._after(change).left if step.last_carrier in self.carriers]

    def entry(self, change: Change) -> Entry | None:
        """Describe a change, unless the range starts with it or it only acts within the range."""
        rest = self.listed[change]
        if self._before(change).extent == "whole":
            return None
        if not rest and self._acts_within(change):
            return None
        entry, steps = _entry(self._changes.trace(change)), self._steps(change)
        carriers = []
        for step in steps:
            if step.via:
                carriers.append(step.via.id)
            elif not step.is_own:
                carriers.append(step.id)
        entry.by = list(dict.fromkeys(carriers))
        entry.commits = [commit.sha for commit in rest] or shas_of(steps)
        after = self._after(change)
        entry.reverted_by = ids_of(after.reverted_by)
        if not after.was_whole:
            entry.extent = "part"
        return entry

    def _before(self, change: Change) -> Holding:
        return self._changes.trace(change).holding(self._old) if self._old else Holding()

    def _after(self, change: Change) -> Holding:
        return self._changes.trace(change).holding(self._new)

    def _acts_within(self, change: Change) -> bool:
        """Whether it only reverts what the range brought, or restores what the range reverted."""
        reverts = {}
        for target, step in self._changes.acted_on(change):
            if step.removes:
                reverts[target] = step.parts
            if not step.is_reland:
                continue
            if self._only_repeats(change, target):
                continue
            if self._is_new(target):
                return True
            if self._before(target).is_present:
                return True
        if not all(map(self._is_new, reverts)):
            return False
        if not any(self._changes.trace(target).is_enough(reverts[target]) for target in reverts):
            return False
        undone_lines = union(undone(change.edits, target.edits).shared for target in reverts)
        # One that also makes another change is listed.
        return 2 * len(undone_lines) >= len(change.lines) or bool(quoted_subject(change.title))

    def _is_new(self, change: Change) -> bool:
        """Whether the range brought it, as itself or as the originals that it copies."""
        for original in self._originals(change):
            if original not in self.listed:
                return False
            if self._before(original).is_present:
                return False
        return True


def _entry(trace: Trace) -> Entry:
    """Describe a change as it was written."""
    change = trace.change
    entry = Entry(id=change.id, url=change.url, title=change.title)
    entry.is_breaking = any(commit.is_breaking for commit in change.commits)
    if pull := change.pull:
        entry.author, entry.labels = pull.author, pull.labels
        entry.is_breaking |= has_breaking_footer(pull.body or "")
    entry.coauthors = _coauthors(change, entry.author)
    if trace.changes.trunk not in trace.homes:
        # Take off the tag of the branch that it was made for, such as `[1.3]`.
        found = unmarked_title(change.title, change.base)
        if found.branch and found.title:
            entry.title = found.title
    if prefix := _PREFIX.match(entry.title):
        entry.type = prefix["type"].lower()
        entry.is_breaking |= bool(prefix["breaking"])
    elif entry.title.startswith("Revert "):
        entry.type = "revert"
    return entry


def _coauthors(change: Change, opener: str | None) -> list[str]:
    """Return the people whom its commits name, apart from the one who opened it."""
    people: dict[str, str] = {}
    # Whoever merges has not written it.
    for commit in without_merges(change.commits):
        for person in commit.credits:
            name = person.removeprefix("@").casefold()
            if not looks_like_bot(name):
                people.setdefault(name, person)
    if opener:
        people.pop(opener.casefold(), None)
    return list(people.values())


def _order(original: Change, copies: list[GraphCommit]) -> tuple[int, int]:
    """Order the originals of one backport by their copies, or else as they first landed."""
    return copies[-1].place if copies else 0, original.place
