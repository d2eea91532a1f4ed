"""Chooses the changes that go into notes and candidates, by options and by `release.yml`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import msgspec

from prcrawl.changes.bots import looks_like_bot
from prcrawl.changes.catalogue import Change
from prcrawl.errors import BadArgumentError
from prcrawl.store.commit_graph import StoredGraph

# YAML reads a label such as 2024 as a number, and a key with nothing after it as null.
_Names = list[str | int | float] | str | None


@dataclass(kw_only=True)
class Filters:
    """The command line's choice of changes. Labels and titles are compared without case."""

    labels: Sequence[str] = ()
    titles: Sequence[str] = ()
    paths: Sequence[str] = ()
    skip_labels: Sequence[str] = ()
    skip_titles: Sequence[str] = ()
    skip_bots: bool = False
    # The earliest time of landing. Empty text comes before every time.
    since: str = ""

    def __post_init__(self) -> None:
        texts = [*self.labels, *self.titles, *self.paths, *self.skip_labels, *self.skip_titles]
        if not all(map(str.strip, texts)):
            raise BadArgumentError("a filter needs some text, and one is empty")
        self.paths = [path.strip().replace("\\", "/").strip("/") for path in self.paths]

    def check_paths(self, graph: StoredGraph) -> None:
        """Refuse a path that no commit touched, as a typo would seem to have no changes."""
        if self.paths and not graph.refs.rules:
            raise BadArgumentError("--path needs the commits' files; crawl again with `-a git`")
        for path in self.paths:
            if not graph.has_touched(PurePosixPath(path)):
                raise BadArgumentError(
                    f"--path {path!r} is in no stored commit. Give a folder or a file from the "
                    "repository's root, in its own case and with no wildcard"
                )

    def is_in_scope(self, change: Change, landed_at: str) -> bool:
        return landed_at >= self.since and self.is_in_paths(change)

    def is_in_paths(self, change: Change) -> bool:
        """Whether it touches one of the paths. A change whose files are not known may."""
        if not self.paths:
            return True
        if change.patch is None:
            return True
        for file in map(PurePosixPath, change.patch):
            if any(map(file.is_relative_to, self.paths)):
                return True
        return False

    def why_skipped(self, change: Change) -> str | None:
        """Return the option that leaves a change out, if one does. Paths are asked apart."""
        if self.labels and not has_label(change, self.labels):
            return "--label"
        if self.titles and not _has_in_title(change, self.titles):
            return "--title"
        if has_label(change, self.skip_labels):
            return "--skip-label"
        if _has_in_title(change, self.skip_titles):
            return "--skip-title"
        if self.skip_bots and looks_like_bot(change.author or ""):
            return "--skip-bots"
        return None


class Exclusions(msgspec.Struct):
    labels: _Names = None
    authors: _Names = None


def _excludes(exclusions: Exclusions | None, change: Change) -> bool:
    if exclusions is None:
        return False
    if has_label(change, _folded(exclusions.labels)):
        return True
    return _login(change.author or "") in map(_login, _folded(exclusions.authors))


def _login(name: str) -> str:
    """Projects name an app both with and without its suffix."""
    return name.casefold().removeprefix("@").removesuffix("[bot]")


class Category(msgspec.Struct):
    title: str
    labels: _Names
    exclude: Exclusions | None = None


class ReleaseConfig(msgspec.Struct):
    """What `.github/release.yml` has under `changelog`."""

    exclude: Exclusions | None = None
    categories: list[Category] | None = None

    def heading(self, change: Change, otherwise: str) -> str | None:
        """Return the first category that takes a change, or None if the file leaves it out."""
        if _excludes(self.exclude, change):
            return None
        fallback: str | None = otherwise
        for category in self.categories or ():
            labels = _folded(category.labels)
            if _excludes(category.exclude, change):
                if "*" in labels:
                    fallback = None
            elif "*" in labels or has_label(change, labels):
                return category.title
        return fallback


class _File(msgspec.Struct):
    changelog: ReleaseConfig | None = None


def read_release_config(text: str, name: str = ".github/release.yml") -> ReleaseConfig:
    """Read the settings of GitHub's generated release notes."""
    import yaml

    try:
        file = msgspec.convert(yaml.safe_load(text) or {}, _File)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        why = " ".join(str(error).split())
        raise BadArgumentError(
            f"cannot read {name}: {why}. Mend it, or name another file with --config"
        ) from None
    return file.changelog or ReleaseConfig()


def has_label(change: Change, names: Iterable[str]) -> bool:
    if not change.pull:
        return False
    return not _folded([*names]).isdisjoint(map(str.casefold, change.pull.labels))


def _has_in_title(change: Change, texts: Iterable[str]) -> bool:
    return any(text.casefold() in change.title.casefold() for text in texts)


def _folded(names: _Names) -> set[str]:
    if isinstance(names, str):
        names = [names]
    return {str(name).strip().casefold() for name in names or ()}
