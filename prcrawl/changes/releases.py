"""The tags that are releases: their order, their families, and the lines that they belong to."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property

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

    @property
    def order(self) -> tuple[int, Version]:
        """Ancestors come first, and on one commit the lower version does."""
        return self.commit.place, self.version


class Releases:
    """The releases of a stored graph. With `globs`, they are just the tags that match one."""

    def __init__(self, graph: StoredGraph, repo: str, globs: Collection[str] = ()) -> None:
        self._graph, self._project = graph, repo.rpartition("/")[2]
        found = list(self._read(globs))
        if not globs:
            found = _without_moving_tags(found)
        self.all = sorted(found, key=lambda release: release.order)
        self.by_name = {release.name: release for release in self.all}
        # A bit for each release of a family, and for each final one.
        self.families: dict[str, int] = defaultdict(int)
        for release in self.all:
            self.families[release.family] |= release.bit
        self.finals = sum(release.bit for release in self.all if release.is_final)
        self.on, self.made_on = cache(self._on), cache(self._made_on)
        self._higher_beside = cache(self._find_higher_beside)

    def among(self, tags: int) -> Iterator[Release]:
        """Return the releases in a set of tags, ancestors first."""
        return filter(None, map(self.by_name.get, self._graph.tag_names(tags)))

    def covering(self, paths: Iterable[str]) -> int:
        """Return the releases of the family that covers most of these files or folders, or all."""
        counts: Counter[str] = Counter()
        if len(self.families) > 1:
            for path in paths:
                family = self._package_of(path)
                # A lock file or a workflow goes with the change to any package.
                if family == MAIN and ("/" not in path or path.startswith(".")):
                    continue
                if family in self.families:
                    counts[family] += 1
        family = max(sorted(counts, reverse=True), key=counts.__getitem__, default=MAIN)
        return self.families.get(family, sum(self.families.values()))

    def previous(self, release: Release) -> Release | None:
        """Return the release that this one follows. A final one follows a final one."""
        tags = self.families[release.family]
        if release.is_final:
            tags &= self.finals
        # A twin on the same commit, with the same version, is not before it.
        earlier = [other for other in self.all if other.bit & tags and other.order < release.order]
        return self._last(earlier, release.commit, release.version)

    def last_reached(self, commit: GraphCommit, paths: Iterable[str] = ()) -> Release | None:
        """Return the last final release before a commit or at it, in the family of the paths."""
        return self._last(list(self.among(self.covering(paths) & self.finals)), commit, None)

    def first_on(self, branch: str, tags: int, with_change: int) -> Release | None:
        """Return the first of these tags that is in a branch's line and among `with_change`."""
        line = self.on(branch)
        for release in self.among(tags & with_change & line):
            # A merge brings the tags of an older line too. The branch's own have higher versions.
            lacking = line & self.families[release.family] & self.finals & ~with_change
            if not lacking & self._higher_beside(release):
                return release
        return None

    def _find_higher_beside(self, release: Release) -> int:
        """Return a bit for each release with a higher version that this one does not reach."""
        higher = (other for other in self.all if other.version > release.version)
        return sum(other.bit for other in higher if not self.precedes(other, release))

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
        for release, fork in self._forks.items():
            # A deleted branch that was cut from the trunk belongs to the trunk's line alone.
            is_from_trunk = fork != release.commit and graph.is_on_trunk(fork)
            if branch == graph.trunk if is_from_trunk else graph.is_on(fork, branch):
                tags |= release.bit
        return tags

    def _made_on(self, branch: str) -> int:
        """Return those of a branch's releases that no merge brought to it."""
        if branch not in self._graph.branch_bits:
            return 0
        shas = {commit.sha for commit in self._graph.first_parents(self._graph.tip(branch))}
        own = sum(release.bit for release, fork in self._forks.items() if fork.sha in shas)
        return own & self.on(branch)

    @cached_property
    def _forks(self) -> dict[Release, GraphCommit]:
        """For each release: its commit, or else the last one before it that a branch has."""
        forks = {}
        for release in self.all:
            for commit in self._graph.first_parents(release.commit):
                if self._graph.reach(commit).branches:
                    forks[release] = commit
                    break
        return forks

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
