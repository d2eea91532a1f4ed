"""The tags that are releases: their order, their families, and the lines that they belong to."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

from packaging.version import Version

from prcrawl.git.graph import GraphCommit
from prcrawl.store.commit_graph import StoredGraph
from prcrawl.tag_names import MAIN, TagName, plain_name, read_tag

# Folders that hold one package in each of their own folders.
_PACKAGE_FOLDERS = frozenset(
    {"packages", "crates", "libs", "modules", "plugins", "apps", "charts", "services", "sdk"}
)


@dataclass(frozen=True, eq=False)
class Release:
    name: str
    family: str
    version: Version
    commit: GraphCommit
    # Its bit in a set of tags, such as `Reach.tags`.
    bit: int

    @property
    def is_final(self) -> bool:
        return not self.version.is_prerelease


class Releases:
    """The releases of a stored graph. With `globs`, they are just the tags that match one."""

    def __init__(self, graph: StoredGraph, repo: str, globs: Collection[str] = ()) -> None:
        self._graph, self._project = graph, repo.rpartition("/")[2]
        found = list(self._read(globs))
        if not globs:
            found = _without_moving_tags(found)
        # Ancestors come first, and on one commit the lower version does.
        self.all = sorted(found, key=lambda release: (release.commit.place, release.version))
        self.by_name = {release.name: release for release in self.all}
        # A bit for each release of a family, and for each final one.
        self.families: dict[str, int] = defaultdict(int)
        self.finals = 0
        for release in self.all:
            self.families[release.family] |= release.bit
            if release.is_final:
                self.finals |= release.bit
        self.on, self.made_on = cache(self._on), cache(self._made_on)
        self._higher_beside = cache(self._find_higher_beside)
        self._fork = cache(self._find_fork)

    def among(self, tags: int) -> Iterator[Release]:
        """Yield the releases in a set of tags, ancestors first."""
        for name in self._graph.tag_names(tags):
            if name in self.by_name:
                yield self.by_name[name]

    def of_family(self, family: str | None) -> int:
        """Return a bit for each of its releases. None stands for every family."""
        if family is None:
            return sum(self.families.values())
        return self.families.get(family, 0)

    def family_of(self, paths: Iterable[str]) -> str | None:
        """Return the family that covers most of these files or folders, or None if none does."""
        if len(self.families) == 1:
            return next(iter(self.families))
        counts: Counter[str] = Counter()
        for path in paths:
            family = self._package_of(path)
            # A lock file or a workflow goes with the change to any package.
            if family == MAIN and ("/" not in path or path.startswith(".")):
                continue
            if family in self.families:
                counts[family] += 1
        if counts:
            return max(sorted(counts, reverse=True), key=counts.__getitem__)
        return MAIN if MAIN in self.families else None

    def previous(self, release: Release) -> Release | None:
        """Return the release that this one follows. A final one follows a final one."""
        tags = self.families[release.family]
        if release.is_final:
            tags &= self.finals
        earlier = []
        for other in self.all[: self.all.index(release)]:
            is_its_twin = other.version == release.version and other.commit == release.commit
            if other.bit & tags and not is_its_twin:
                earlier.append(other)
        return self._last(earlier, release.commit, release.version)

    def last_reached(self, commit: GraphCommit, family: str | None = None) -> Release | None:
        """Return the last final release before a commit or at it, by default of the main family."""
        tags = self.of_family(self.family_of([]) if family is None else family)
        return self._last(list(self.among(tags & self.finals)), commit, None)

    def first_on(self, branch: str, tags: int, heads: list[GraphCommit]) -> Release | None:
        """Return the first of these tags that is in a branch's line and reaches one of `heads`."""
        with_heads = 0
        for head in heads:
            with_heads |= self._graph.reach(head).tags
        line = self.on(branch)
        for release in self.among(tags & with_heads & line):
            # A merge brings the tags of an older line too. The branch's own have higher versions.
            lacking = line & self.families[release.family] & self.finals & ~with_heads
            if not lacking & self._higher_beside(release):
                return release
        return None

    def _find_higher_beside(self, release: Release) -> int:
        """Return a bit for each release with a higher version that this one does not reach."""
        tags = 0
        for other in self.all:
            if other.version > release.version and not self.precedes(other, release):
                tags |= other.bit
        return tags

    def precedes(self, old: Release, new: Release) -> bool:
        """Whether `new` reaches `old`, or is it."""
        return bool(self._graph.reach(old.commit).tags & new.bit)

    def _read(self, globs: Collection[str]) -> Iterator[Release]:
        for place, (name, sha) in enumerate(self._graph.refs.tags.items()):
            tag = read_tag(name, self._project)
            if any(fnmatchcase(name, glob) for glob in globs):
                tag = tag or TagName(MAIN, Version("0"))
            elif globs or tag is None or tag.is_marker:
                continue
            yield Release(name, tag.family, tag.version, self._graph.commits[sha], 1 << place)

    def _package_of(self, path: str) -> str:
        """Return the family that is named after the innermost folder of a path, or else MAIN."""
        folders = plain_name(path).strip("/").split("/")
        for depth in range(len(folders), 0, -1):
            names = ["/".join(folders[:depth]), "-".join(folders[:depth])]
            if depth > 1 and folders[depth - 2] in _PACKAGE_FOLDERS:
                folder = folders[depth - 1]
                names += [folder, f"{plain_name(self._project)}-{folder}"]
                names += (name for name in self.families if name.endswith(f"/{folder}"))
            for name in names:
                if name in self.families:
                    return name
        return MAIN

    def _on(self, branch: str) -> int:
        """Return the releases that a branch reaches, and those on a deleted branch cut from it."""
        graph, tags = self._graph, 0
        for release in self.all:
            fork = self._fork(release)
            if fork is None:
                continue
            if not graph.is_on(fork, branch):
                continue
            # A deleted branch that was cut from the trunk belongs to the trunk's line alone.
            is_from_trunk = fork != release.commit and graph.is_on_trunk(fork)
            if branch == graph.trunk or not is_from_trunk:
                tags |= release.bit
        return tags

    def _made_on(self, branch: str) -> int:
        """Return those of a branch's releases that no merge brought to it."""
        if branch not in self._graph.branch_bits:
            return 0
        shas = {commit.sha for commit in self._graph.first_parents(self._graph.tip(branch))}
        tags = 0
        for release in self.among(self.on(branch)):
            fork = self._fork(release)
            if fork and fork.sha in shas:
                tags |= release.bit
        return tags

    def _find_fork(self, release: Release) -> GraphCommit | None:
        """Return its commit, or else the last one before it that a branch has."""
        commits = self._graph.first_parents(release.commit)
        return next((commit for commit in commits if self._graph.reach(commit).branches), None)

    def _last(
        self, releases: list[Release], commit: GraphCommit, below: Version | None
    ) -> Release | None:
        """Return the latest that a commit reaches, unless a later one was cut from its history."""
        is_reached = self._graph.reached_by(commit.sha)
        last = None
        for release in releases:
            if not is_reached(release.commit):
                continue
            if last is None or release.version > last.version or self.precedes(last, release):
                last = release
        # Some projects tag only on release branches, so that the trunk reaches no release.
        if below is None and not self._graph.is_on_trunk(commit):
            return last
        for release in sorted(releases, key=lambda release: release.version, reverse=True):
            if last and release.version <= last.version:
                break
            if below and release.version >= below:
                continue
            if self._was_cut_between(release, last, commit):
                return release
        return last

    def _was_cut_between(self, release: Release, last: Release | None, commit: GraphCommit) -> bool:
        """Whether a release's branch left a commit's history after `last`, and lacks the commit."""
        if self._graph.is_ancestor(commit, release.commit):
            return False
        cut = self._graph.cut(release.commit, commit)
        if not cut:
            return False
        return last is None or cut[0].place > last.commit.place


def _without_moving_tags(releases: list[Release]) -> list[Release]:
    """Leave out `v1` where it has followed `v1.2`, and `sprint-12` beside real versions."""
    # For each family and start of a version: the place of the first final release that extends it.
    extended: dict[tuple[str, tuple[int, ...]], int] = {}
    for release in releases:
        numbers = release.version.release
        if release.is_final:
            for length in range(1, len(numbers)):
                extended.setdefault((release.family, numbers[:length]), release.commit.place)
    kept = []
    for release in releases:
        numbers = release.version.release
        has_moved = extended.get((release.family, numbers), math.inf) <= release.commit.place
        is_counter = extended and len(numbers) == 1 and release.family != MAIN
        if not has_moved and not is_counter:
            kept.append(release)
    return kept
