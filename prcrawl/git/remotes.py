"""Reads a clone's config and refs: its remotes, and what it has fetched from each."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from prcrawl.git.clone import run_git
from prcrawl.git.refs import PULL_HEAD

_URL = re.compile(r"\w[\w+.-]*://(?:[^/]*@)?([^/:]*)|(?:[^/@]*@)?([^/\\:]{2,}):")


def remote_host(url: str) -> str:
    """The host in a URL or in ssh's `user@host:path`. A local path has none."""
    match = _URL.match(url)
    return (match[1] or match[2] or "").lower() if match else ""


@dataclass
class Remote:
    """A remote, with its refs under the names that they have there."""

    name: str
    url: str
    # The clone keeps the remote's branches under this prefix.
    prefix: str
    is_single_branch: bool = False
    is_tagless: bool = False
    # `git clone --bare` leaves none in the config.
    has_refspec: bool = True
    default_branch: str | None = None
    branches: dict[str, str] = field(default_factory=dict)
    pull_heads: dict[int, str] = field(default_factory=dict)

    def is_named(self, repo: str) -> bool:
        path = self.url.lower().replace("\\", "/").rstrip("/").removesuffix(".git")
        return path.endswith((f"/{repo.lower()}", f":{repo.lower()}"))


@dataclass
class Layout:
    """A clone's remotes and tags, and the ways in which it may be incomplete."""

    remotes: list[Remote]
    # Every tag, the user's own included. An annotated tag has the SHA of the tag object.
    tags: dict[str, str]
    is_shallow: bool
    is_partial: bool
    # The config keys that keep file contents out of later fetches.
    filter_keys: list[str]


def read_layout(git_dir: Path) -> Layout:
    config: dict[str, list[str]] = defaultdict(list)
    for entry in run_git(git_dir, "config", "--list", "-z").split("\0"):
        key, _, value = entry.partition("\n")
        config[key].append(value)
    refs, links = {}, {}
    listing = run_git(git_dir, "for-each-ref", "--format=%(objectname) %(refname) %(symref)")
    for line in listing.split("\n")[:-1]:
        sha, ref, target = line.split(" ")
        if target:
            links[ref] = target
        else:
            refs[ref] = sha
    is_bare = config["core.bare"][-1] == "true" if "core.bare" in config else git_dir.name != ".git"
    if is_bare:
        current = run_git(git_dir, "branch", "--show-current").strip()
        links["refs/heads/HEAD"] = f"refs/heads/{current}"
    names = [match[1] for key in config if (match := re.fullmatch(r"remote\.(.+)\.url", key))]
    remotes = []
    # A bare repository with no remote is taken as a copy of the site's.
    for name in names or [""] * is_bare:
        refspecs = [spec.lstrip("+") for spec in config[f"remote.{name}.fetch"] if ":" in spec]
        has_refspec = bool(refspecs)
        if is_bare and not has_refspec:
            refspecs = ["refs/*:refs/*"]
        remote = _remote(name, "".join(config[f"remote.{name}.url"][:1]), refspecs, refs)
        remote.has_refspec = has_refspec
        remote.is_tagless = "--no-tags" in config[f"remote.{name}.tagopt"]
        if head := links.get(f"{remote.prefix}HEAD"):
            remote.default_branch = head.removeprefix(remote.prefix)
        remotes.append(remote)
    return Layout(
        remotes,
        tags=_under("refs/tags/", refs),
        is_shallow=(git_dir / "shallow").exists(),
        is_partial=any(git_dir.glob("objects/pack/*.promisor")),
        filter_keys=[key for key in config if key.endswith(".partialclonefilter")],
    )


def _remote(name: str, url: str, refspecs: list[str], refs: dict[str, str]) -> Remote:
    remote = Remote(name, url, f"refs/remotes/{name}/", is_single_branch=True)
    for refspec in refspecs:
        source, _, target = refspec.partition(":")
        if source in ("refs/*", "refs/heads/*"):
            remote.prefix = target.removesuffix("*") + "heads/" * (source == "refs/*")
            remote.is_single_branch = False
    remote.branches = _under(remote.prefix, refs)
    for refspec in refspecs:
        source, _, target = refspec.partition(":")
        if not source.startswith(("refs/*", "refs/pull/")) or "*" not in target:
            continue
        pattern = re.compile(re.escape(target).replace(r"\*", "(.+)"))
        for ref, sha in refs.items():
            if not (match := pattern.fullmatch(ref)):
                continue
            if pull := PULL_HEAD.fullmatch(source.replace("*", match[1])):
                remote.pull_heads[int(pull[1])] = sha
                # Many people fetch pull requests to origin/pr/N, among the branches.
                remote.branches.pop(ref.removeprefix(remote.prefix), None)
    return remote


def _under(prefix: str, refs: dict[str, str]) -> dict[str, str]:
    return {ref.removeprefix(prefix): sha for ref, sha in refs.items() if ref.startswith(prefix)}
