"""Finds the project's refs in a clone, and says how to mend a clone that lacks some of them."""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from prcrawl.branch_names import is_release_branch
from prcrawl.errors import BadArgumentError
from prcrawl.git.clone import NO_GIT, Clone, GitError, git_dir_of
from prcrawl.git.remotes import Layout, Remote, SiteRefs, remote_host
from prcrawl.words import command_line, first_few


def open_clone(
    path: Path,
    repo: str,
    site_refs: SiteRefs | None,
    *,
    former_names: Collection[str] = (),
    url: str | None = None,
) -> Clone:
    """Read the refs of `repo` from the clone at `path`, and change nothing there.

    `url` is the repository's address on the site. It tells a fork from a mirror on another
    host, and appears in the commands that messages give. Nothing is fetched from it.
    """
    url = url or f"https://github.com/{repo}.git"
    return _Opening(path, repo, former_names, site_refs, url).clone()


class _Opening:
    """Compares a clone with the site's refs. If those are not known, its remote stands for them."""

    def __init__(
        self, path: Path, repo: str, former_names: Collection[str], site: SiteRefs | None, url: str
    ) -> None:
        self._path, self._repo, self._url = path, repo, url
        self._knows_site, self._site = site is not None, site or SiteRefs()
        self._git_dir = check_path(path)
        self._layout = Layout(self._git_dir)
        # This runs git on the objects, before the refs are known.
        self._objects = Clone(self._git_dir, "", {})
        self._site_tips = {*self._site.branches.values(), *self._site.tags.values()}
        self._found = self._commits({*self._site_tips, *self._layout.tags.values()})
        names = [repo, *former_names]
        self._named = [
            remote for remote in self._layout.remotes if any(map(remote.is_named, names))
        ]
        self._remote = max(self._possible_remotes(), key=self._rank, default=None)
        # The project's branches as the clone last fetched them.
        self._fetched = self._remote.branches if self._remote else {}

    def clone(self) -> Clone:
        self._check_is_of_repo()
        trunk = self._site.default_branch or self._own_trunk()
        branches, tags = self._branches(trunk), self._commits_of(self._site.tags)
        self._check_is_whole(branches, tags)
        if trunk not in branches:
            raise self._error(f"lacks {self._repo}'s branch {trunk}")

        # A branch that is behind the site is read as far as the clone has it.
        behind = self._branches_behind(trunk, branches[trunk], tags)
        self._check_fetches_all(set(behind) - {trunk})
        branches |= {name: self._fetched[name] for name in behind if name in self._fetched}

        command, pull_heads, lacking = self._fetch_command(), self._site.pull_heads, []
        if behind:
            lacking.append(f"the latest commits of {first_few(behind)}")
        if lost := self._lacking(self._site.tags):
            lacking.append(f"the tag{'s' * (len(lost) > 1)} {first_few(lost)}")
        if self._remote and not self._knows_site:
            tags, pull_heads = self._fetched_tags(self._remote), self._remote.pull_heads
            if self._remote.is_tagless and not tags:
                lacking.append("tags, since it was made with --no-tags")
                key = f"remote.{self._remote.name}.tagOpt"
                command += " && " + self._git_command("config", "--unset", key)
        staleness = None
        if lacking:
            staleness = f"the clone at {self._path} lacks {', and '.join(lacking)}"
        return Clone(self._git_dir, trunk, branches, tags, pull_heads, staleness, command)

    def _possible_remotes(self) -> list[Remote]:
        """Those that may have the project's branches. Another name on the site is a fork's."""
        remotes = self._layout.remotes
        if self._named:
            return self._named
        if self._knows_site:
            return [remote for remote in remotes if not self._is_on_site(remote)]
        if len(remotes) == 1 and not remote_host(remotes[0].url):
            return remotes
        return []

    def _rank(self, remote: Remote) -> tuple[bool, int, int]:
        shared = self._site_tips.intersection(remote.branches.values())
        return self._is_on_site(remote), len(shared), len(remote.branches)

    def _is_on_site(self, remote: Remote) -> bool:
        """A host with no dot is taken as an ssh alias for the site."""
        if not (host := remote_host(remote.url)):
            return False
        return remote_host(self._url) in host or "." not in host

    def _check_is_of_repo(self) -> None:
        if self._named or self._commits({*self._site_tips, *self._site.pull_heads.values()}):
            return
        if self._remote and not self._knows_site:
            return
        mend = f"Give the path of one, or make one with: {command_line('git', 'clone', self._url)}"
        if self._layout.is_shallow or not self._knows_site:
            mend = f"If it is one, run: {self._fetch_command()}"
        raise GitError(
            f"{self._path} does not seem to be a clone of {self._repo}: none of its remotes has "
            f"that name, and it shares no known commit with the site. {mend}"
        )

    def _own_trunk(self) -> str:
        if trunk := self._guess_trunk(self._site.branches or self._fetched):
            return trunk
        set_head = self._git_command("remote", "set-head", self._source_name(), "-a")
        error = self._error("does not say which branch is the default")
        raise GitError(f"{error} && {set_head}")

    def _guess_trunk(self, branches: Mapping[str, str]) -> str:
        own = self._remote.default_branch if self._remote else ""
        return next((name for name in (own, "main", "master") if name in branches), "")

    def _branches(self, trunk: str) -> dict[str, str]:
        if not self._knows_site:
            return dict(self._fetched)
        branches = self._commits_of(self._site.branches)
        # The trunk may have been renamed since the last fetch.
        if tip := self._fetched.get(trunk) or self._fetched.get(self._guess_trunk(self._fetched)):
            branches.setdefault(trunk, tip)
        return branches

    def _check_is_whole(self, branches: Mapping[str, str], tags: Mapping[str, str]) -> None:
        if self._layout.is_shallow and not self._has_history([*branches.values(), *tags.values()]):
            raise self._error("is shallow, so it lacks old commits")
        if self._layout.is_partial and not self._has_history(branches.values(), "--objects"):
            raise self._error("is partial, so it lacks some files", refetch=True)

    def _has_history(self, tips: Iterable[str], *options: str) -> bool:
        """Whether all behind `tips` is there. A gap elsewhere in the clone does no harm."""
        try:
            self._objects.run("rev-list", "--quiet", *options, "--stdin", lines=tips)
        except GitError:
            return False
        return True

    def _check_fetches_all(self, needed: set[str]) -> None:
        if not (self._remote and self._remote.is_single_branch):
            return
        if unfetched := sorted(needed - self._fetched.keys()):
            raise self._error(f"is a single-branch clone, and lacks {first_few(unfetched)}")
        if not self._knows_site:
            raise self._error("is a single-branch clone")

    def _branches_behind(self, trunk: str, trunk_tip: str, tags: Mapping[str, str]) -> list[str]:
        """Return the trunk and the release branches, where the clone lacks their tips."""
        site, fetched = self._site, self._fetched
        pull_heads = set(site.pull_heads.values())
        releases = set(filter(is_release_branch, site.branches))
        known = [trunk_tip, *(fetched[name] for name in releases if name in fetched)]

        def is_needed(name: str) -> bool:
            if name == trunk or name in releases:
                return True
            if name not in fetched:
                return False
            if site.branches[name] in pull_heads:
                return False
            # A release branch with a code name is known by a tag that no other one holds.
            return not self._commits_beyond([fetched[name]], known).isdisjoint(tags.values())

        return sorted(filter(is_needed, self._lacking(site.branches)))

    def _lacking(self, site_refs: Mapping[str, str]) -> list[str]:
        return [name for name, sha in site_refs.items() if sha not in self._found]

    def _fetched_tags(self, remote: Remote) -> dict[str, str]:
        """The clone's tags, less those on commits that the remote's branches do not hold.

        Git does not record where a tag came from, so this is as near as the clone alone can tell.
        """
        tags = self._commits_of(self._layout.tags)
        if remote.prefix == "refs/heads/":
            return tags
        unpushed = self._commits_beyond(tags.values(), remote.branches.values())
        return {name: commit for name, commit in tags.items() if commit not in unpushed}

    def _commits_of(self, refs: Mapping[str, str]) -> dict[str, str]:
        """Return the commit of each ref that leads to one in the clone."""
        return {name: commit for name, sha in refs.items() if (commit := self._found.get(sha))}

    def _commits(self, shas: set[str]) -> dict[str, str | None]:
        """For each object in the clone, the commit that it leads to. A tag may lead to none."""
        lines = (f"{sha}^{{}}" for sha in shas)
        output = self._objects.run("cat-file", "--batch-check", "--buffer", lines=lines)
        found = {}
        for sha, line in zip(shas, output.splitlines(), strict=True):
            peeled, kind, *_ = line.split()
            if kind != "missing":
                found[sha] = peeled if kind == "commit" else None
        return found

    def _commits_beyond(self, tips: Iterable[str], others: Iterable[str]) -> set[str]:
        lines = [*tips, *(f"^{sha}" for sha in others)]
        return set(self._objects.run("rev-list", "--stdin", lines=lines).split())

    def _error(self, fault: str, refetch: bool = False) -> GitError:
        return GitError(f"the clone at {self._path} {fault}. Run: {self._fetch_command(refetch)}")

    def _source(self) -> Remote | None:
        """Return the remote from which a fetch is sure to mend the clone, if it has one."""
        remote = self._remote
        if remote is None or not remote.name:
            return None
        # Without the site's refs, the chosen remote is all that the clone is measured against.
        if not self._knows_site:
            return remote
        # A mirror may be behind too.
        return remote if self._named and self._is_on_site(remote) else None

    def _source_name(self) -> str:
        """Return the name of that remote, or a free name for a new one."""
        if source := self._source():
            return source.name
        taken = {remote.name for remote in self._layout.remotes}
        name = "upstream"
        while name in taken:
            name += "2"
        return name

    def _fetch_command(self, refetch: bool = False) -> str:
        """One shell line that mends all that the clone may lack, so that one try is enough."""
        layout, source, name = self._layout, self._source(), self._source_name()
        # Without `--`, git would take such a name for an option.
        named = ["--", name] if name.startswith("-") else [name]
        steps = [["config", "--unset", key] for key in layout.filter_keys]
        if not source:
            steps.append(["remote", "add", *named, self._url])
        elif source.is_single_branch:
            steps.append(["remote", "set-branches", *named, "*"])
        fetch = ["fetch", "--tags"]
        if layout.is_shallow:
            fetch.append("--unshallow")
        if layout.filter_keys or refetch:
            fetch.append("--refetch")
        if self._has_moved_tag():
            # Git refuses to update a tag that the site has moved.
            fetch.append("--force")
        if source and source.prefix.startswith("refs/remotes/"):
            # A deleted branch `a` would block a new `a/b`.
            fetch.append("--prune")
        fetch += named
        if source and not source.has_refspec:
            # Not into refs/heads, where the user may have commits of their own.
            fetch.append(f"+refs/heads/*:refs/remotes/{name}/*")
        return " && ".join(self._git_command(*step) for step in [*steps, fetch])

    def _has_moved_tag(self) -> bool:
        for name, sha in self._layout.tags.items():
            if self._site.tags.get(name) not in (None, self._found.get(sha), sha):
                return True
        return False

    def _git_command(self, *words: str) -> str:
        """Write a command for the user to paste."""
        if self._git_dir.name == ".git":
            return command_line("git", "-C", str(self._git_dir.parent), *words)
        # With `safe.bareRepository=explicit`, git finds a bare repository in no other way.
        return command_line("git", "-C", str(self._git_dir), "--git-dir=.", *words)


def check_path(path: Path) -> Path:
    """Return the git folder, or raise unless git is installed and `path` is in a clone."""
    if not shutil.which("git"):
        raise BadArgumentError(NO_GIT)
    folder = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 - Path raises for ~nobody
    mend = "Give the path of a clone that `git clone` made, or use git=clone to have one kept"
    if not os.path.isdir(folder):  # noqa: PTH112 - Path raises if access is denied
        raise BadArgumentError(f"git={path} is not a folder. {mend}")
    try:
        return git_dir_of(folder)
    except GitError as error:
        if "not a git repository" in str(error):
            raise BadArgumentError(f"git={path} is not a clone. {mend}") from None
        raise BadArgumentError(f"git={path} cannot be read: {error}") from None
