"""Finds the project's refs in a clone, and says how to mend a clone that lacks some of them."""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from prcrawl.branch_names import is_release_branch
from prcrawl.errors import BadArgumentError
from prcrawl.git.clone import NO_GIT, Clone, GitError, ask_git
from prcrawl.git.remotes import Layout, Remote, SiteRefs, read_layout, remote_host
from prcrawl.words import command_line


def check_path(path: Path) -> None:
    """Raise `BadArgumentError` unless git is installed and `path` is in a clone."""
    _find_git_dir(path)


def open_clone(
    path: Path,
    repo: str,
    site_refs: SiteRefs | None,
    *,
    former_names: Collection[str] = (),
    default_branch: str | None = None,
    url: str | None = None,
) -> Clone:
    """Read the refs of `repo` from the clone at `path`, and change nothing there.

    `url` is the repository's address on the site. It tells a fork from a mirror on another
    host, and appears in the commands that messages give. Nothing is fetched from it.
    """
    git_dir = _find_git_dir(path)
    layout = read_layout(git_dir)
    # This runs git on the objects, before the refs are known.
    objects = Clone(git_dir, "", {})
    site = site_refs or SiteRefs()
    url = url or f"https://github.com/{repo}.git"
    found = _commits(objects, [*site.branches.values(), *site.tags.values()])
    named = [each for each in layout.remotes if any(map(each.is_named, [repo, *former_names]))]
    remote = _choose_remote(named, layout, site_refs, remote_host(url))
    if not named and not (
        found or _commits(objects, site.pull_heads.values()) or (remote and not site_refs)
    ):
        if not site_refs or layout.is_shallow:
            command = _fetch_command(git_dir, layout, None, url, site)
            mend = f"If it is one, run: {command}"
        else:
            mend = f"Give the path of one, or make one with: {command_line('git', 'clone', url)}"
        raise GitError(
            f"{path} does not seem to be a clone of {repo}: none of its remotes has that name, "
            f"and it shares no known commit with the site. {mend}"
        )
    # A mirror may be behind too, so only a remote on the site itself is sure to mend the clone.
    # Without the site's refs, the chosen remote is all that the clone is measured against.
    source = remote if remote and remote.name else None
    if source and site_refs and not (source in named and _is_on(source, remote_host(url))):
        source = None
    command = _fetch_command(git_dir, layout, source, url, site)
    own = remote.branches if remote else {}
    trunk = site.default_branch or default_branch or _guess_trunk(remote, site.branches or own)
    if not trunk:
        raise GitError(
            f"the clone at {path} does not say which branch is the default. Run: {command} && "
            + _git_command(git_dir, "remote", "set-head", _remote_name(source, layout), "-a")
        )

    missing = sorted(name for name, sha in site.branches.items() if sha not in found)
    if site_refs:
        branches = {name: sha for name, sha in site.branches.items() if sha in found}
        tags = {name: commit for name, sha in site.tags.items() if (commit := found.get(sha))}
    else:
        branches, tags = dict(own), {}
    # The trunk may have been renamed since the last fetch.
    old_trunk = own.get(trunk) or own.get(_guess_trunk(remote, own) or "")
    if trunk not in branches and site_refs and old_trunk:
        branches[trunk] = old_trunk

    if layout.is_shallow and not _is_whole(objects, [*branches.values(), *tags.values()]):
        raise GitError(f"the clone at {path} is shallow, so it lacks old commits. Run: {command}")
    if layout.is_partial and not _is_whole(objects, branches.values(), "--objects"):
        command = _fetch_command(git_dir, layout, source, url, site, refetch=True)
        raise GitError(f"the clone at {path} is partial, so it lacks some files. Run: {command}")
    if trunk not in branches:
        raise GitError(f"the clone at {path} lacks {repo}'s branch {trunk}. Run: {command}")

    behind = _needed_branches(objects, missing, own, site, trunk, branches[trunk], tags)
    unfetched = [name for name in behind if name not in own and name != trunk]
    if remote and remote.is_single_branch and (unfetched or not site_refs):
        lacks = f", and lacks {_first_few(unfetched)}" if unfetched else ""
        raise GitError(f"the clone at {path} is a single-branch clone{lacks}. Run: {command}")
    branches |= {name: own[name] for name in behind if name in own}

    lacking = [f"the latest commits of {_first_few(behind)}"] if behind else []
    if lost := [name for name, sha in site.tags.items() if sha not in found]:
        lacking.append(f"the tag{'s' * (len(lost) > 1)} {_first_few(lost)}")
    if remote and not site_refs:
        tags = _fetched_tags(objects, layout, remote)
        if remote.is_tagless and not tags:
            lacking.append("tags, since it was made with --no-tags")
            key = f"remote.{remote.name}.tagOpt"
            command += " && " + _git_command(git_dir, "config", "--unset", key)
    staleness = f"the clone at {path} lacks {' and '.join(lacking)}"
    return Clone(
        git_dir,
        trunk,
        branches,
        tags,
        pull_heads=remote.pull_heads if remote and not site_refs else site.pull_heads,
        staleness=staleness if lacking else None,
        fetch_command=command,
    )


def _find_git_dir(path: Path) -> Path:
    """The folder that holds the objects and refs, which linked worktrees share."""
    if not shutil.which("git"):
        raise BadArgumentError(NO_GIT)
    folder = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 - Path raises for ~nobody
    mend = "Give the path of a clone that `git clone` made, or use git=clone to have one kept"
    if not os.path.isdir(folder):  # noqa: PTH112 - Path raises if access is denied
        raise BadArgumentError(f"git={path} is not a folder. {mend}")
    try:
        return (folder / ask_git(folder, "rev-parse", "--git-common-dir")).resolve()
    except GitError as error:
        if "not a git repository" in str(error):
            raise BadArgumentError(f"git={path} is not a clone. {mend}") from None
        raise BadArgumentError(f"git={path} cannot be read: {error}") from None


def _is_on(remote: Remote, host: str) -> bool:
    """Whether the remote is on the site. A host with no dot is taken as an ssh alias for it."""
    own = remote_host(remote.url)
    return bool(own) and (host in own or "." not in own)


def _choose_remote(
    named: list[Remote], layout: Layout, site: SiteRefs | None, host: str
) -> Remote | None:
    """The remote with the project's branches. One with another name on the site is a fork."""
    if named:
        candidates = named
    elif site:
        candidates = [each for each in layout.remotes if not _is_on(each, host)]
    else:
        candidates = [
            each
            for each in layout.remotes
            if len(layout.remotes) == 1 and not remote_host(each.url)
        ]
    tips = {*site.branches.values(), *site.tags.values()} if site else set()

    def rank(remote: Remote) -> tuple[bool, int, int]:
        shared = len(tips.intersection(remote.branches.values()))
        return _is_on(remote, host), shared, len(remote.branches)

    return max(candidates, key=rank, default=None)


def _guess_trunk(remote: Remote | None, branches: Mapping[str, str]) -> str | None:
    names = [remote.default_branch if remote else None, "main", "master"]
    return next((name for name in names if name in branches), None)


def _commits(objects: Clone, shas: Iterable[str]) -> dict[str, str | None]:
    """For each object that the clone has, the commit that it leads to. A tag may lead to none."""
    wanted = list(set(shas))
    lines = (f"{sha}^{{}}" for sha in wanted)
    output = objects.run("cat-file", "--batch-check", "--buffer", lines=lines)
    return {
        sha: fields[0] if fields[1] == "commit" else None
        for sha, fields in zip(wanted, map(str.split, output.splitlines()), strict=True)
        if fields[1] != "missing"
    }


def _is_whole(objects: Clone, tips: Iterable[str], *options: str) -> bool:
    """Whether all history behind `tips` is there. A gap elsewhere in the clone does no harm."""
    try:
        objects.run("rev-list", "--quiet", *options, "--stdin", lines=tips)
    except GitError:
        return False
    return True


def _commits_beyond(objects: Clone, tips: Iterable[str], others: Iterable[str]) -> set[str]:
    lines = [*tips, *(f"^{sha}" for sha in others)]
    return set(objects.run("rev-list", "--stdin", lines=lines).split())


def _needed_branches(
    objects: Clone,
    names: list[str],
    own: Mapping[str, str],
    site: SiteRefs,
    trunk: str,
    trunk_tip: str,
    tags: Mapping[str, str],
) -> list[str]:
    """The trunk and the release branches among `names`.

    A release branch with a code name is known by a tag that no other release branch holds.
    """
    pull_heads = set(site.pull_heads.values())
    releases = set(filter(is_release_branch, site.branches))
    known = [trunk_tip, *(own[name] for name in releases if name in own)]

    def has_own_tag(name: str) -> bool:
        if name not in own or site.branches[name] in pull_heads:
            return False
        return not _commits_beyond(objects, [own[name]], known).isdisjoint(tags.values())

    return [name for name in names if name == trunk or name in releases or has_own_tag(name)]


def _fetched_tags(objects: Clone, layout: Layout, remote: Remote) -> dict[str, str]:
    """The clone's tags, less those on commits that the remote's branches do not hold.

    Git does not record where a tag came from, so this is as near as the clone alone can tell.
    """
    commits = _commits(objects, layout.tags.values())
    tags = {name: commit for name, sha in layout.tags.items() if (commit := commits.get(sha))}
    if remote.prefix == "refs/heads/":
        return tags
    unpushed = _commits_beyond(objects, tags.values(), remote.branches.values())
    return {name: commit for name, commit in tags.items() if commit not in unpushed}


def _remote_name(remote: Remote | None, layout: Layout) -> str:
    """The remote's name, or a free name for a new one."""
    if remote:
        return remote.name
    taken = {each.name for each in layout.remotes}
    names = ("upstream", *(f"upstream{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


def _fetch_command(
    git_dir: Path,
    layout: Layout,
    remote: Remote | None,
    url: str,
    site: SiteRefs,
    refetch: bool = False,
) -> str:
    """One shell line that mends all that the clone may lack, so that one try is enough."""
    name = _remote_name(remote, layout)
    steps = [["config", "--unset", key] for key in layout.filter_keys]
    if not remote:
        steps.append(["remote", "add", "--", name, url])
    elif remote.is_single_branch:
        steps.append(["remote", "set-branches", "--", name, "*"])
    fetch = ["fetch", "--tags"]
    if layout.is_shallow:
        fetch.append("--unshallow")
    if layout.filter_keys or refetch:
        fetch.append("--refetch")
    commits = _commits(Clone(git_dir, "", {}), layout.tags.values())
    if any(
        site.tags.get(tag) not in (None, commits.get(sha), sha) for tag, sha in layout.tags.items()
    ):
        # Git refuses to update a tag that the site has moved.
        fetch.append("--force")
    if remote and remote.prefix.startswith("refs/remotes/"):
        # A deleted branch `a` would block a new `a/b`.
        fetch.append("--prune")
    fetch += ["--", name]
    if remote and not remote.has_refspec:
        # Not into refs/heads, where the user may have commits of their own.
        fetch.append(f"+refs/heads/*:refs/remotes/{name}/*")
    return " && ".join(_git_command(git_dir, *step) for step in [*steps, fetch])


def _git_command(git_dir: Path, *words: str) -> str:
    """Write a command for the user to paste, without a `--` that is not needed."""
    if "--" in words and not words[words.index("--") + 1].startswith("-"):
        words = tuple(word for word in words if word != "--")
    if git_dir.name == ".git":
        return command_line("git", "-C", str(git_dir.parent), *words)
    # With `safe.bareRepository=explicit`, git finds a bare repository in no other way.
    return command_line("git", "-C", str(git_dir), "--git-dir=.", *words)


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
