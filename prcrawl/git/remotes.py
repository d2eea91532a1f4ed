"""Reads the refs that the site has, and those that a clone has fetched from each of its remotes."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from prcrawl.branch_names import is_release_branch
from prcrawl.errors import BadArgumentError
from prcrawl.git.clone import GitError, ask_git, git_dir_of, run_git
from prcrawl.urls import GITHUB, REPO_PATTERN

_URL = re.compile(r"\w[\w+.-]*://(?:[^/]*@)?([^/:]*)|(?:[^/@]*@)?([^/\\:]{2,}):")
# A fork is usually `origin`, and the project then has one of the earlier names.
_USUAL_REMOTES = ("upstream", "github", "origin")
_REPO_AT_END = re.compile(rf"[/:]({REPO_PATTERN})$")
_REF = re.compile(rb"([0-9a-f]{40}|[0-9a-f]{64}) ([^\0\n]+)(?:\0(.*))?\n?", re.DOTALL)
_PULL_HEAD = re.compile(r"refs/pull/([1-9][0-9]{0,8})/head")
_URL_KEY = re.compile(r"remote\.(.+)\.url")
_LENGTH = re.compile(rb"[0-9a-f]{4}")
_GREETING = b"001e# service=git-upload-pack\n0000"


class SiteRefs(Struct):
    """The SHA of each branch, tag and pull request's head on the site."""

    default_branch: str | None = None
    branches: dict[str, str] = {}
    # The commit that each tag leads to.
    tags: dict[str, str] = {}
    pull_heads: dict[int, str] = {}


def read_refs(body: bytes) -> SiteRefs:
    """Parse the "smart" advertisement of refs that gitprotocol-http describes, with no git program.

    Raises `ValueError` unless it is one, whole to its last packet.
    """
    if not body.startswith(_GREETING):
        raise ValueError("the response is not a list of refs")
    refs, start = SiteRefs(), len(_GREETING)
    while body[start : start + 5] != b"0000":
        size = body[start : start + 4]
        end = start + int(size, 16) if _LENGTH.fullmatch(size) else start
        line = body[start + 4 : end]
        ref = _REF.fullmatch(line)
        if ref and end <= len(body):
            _add(refs, *(part.decode(errors="replace") for part in ref.groups(b"")))
        elif line != b"version 1\n":
            raise ValueError("the list of refs is cut off or damaged")
        start = end
    return refs


def _add(refs: SiteRefs, sha: str, name: str, capabilities: str) -> None:
    if head := re.search(r"symref=HEAD:refs/heads/(\S+)", capabilities):
        refs.default_branch = head[1]
    if pull := _PULL_HEAD.fullmatch(name):
        refs.pull_heads[int(pull[1])] = sha
    elif name.startswith("refs/heads/"):
        refs.branches[name.removeprefix("refs/heads/")] = sha
    elif name.startswith("refs/tags/"):
        # An annotated tag is followed by a line for its commit, whose name ends in ^{}.
        refs.tags[name.removeprefix("refs/tags/").removesuffix("^{}")] = sha


def remote_host(url: str) -> str:
    """The host in a URL or in ssh's `user@host:path`. A local path has none."""
    match = _URL.match(url)
    return "".join(match.groups("")).lower() if match else ""


class Layout:
    """A clone's config, refs and remotes, and the ways in which it may be incomplete."""

    def __init__(self, git_dir: Path) -> None:
        self.config: dict[str, list[str]] = defaultdict(list)
        for entry in run_git(git_dir, "config", "--list", "-z").split("\0"):
            key, _, value = entry.partition("\n")
            self.config[key].append(value)
        # By full name: the SHA of each ref, and the target of each symbolic one.
        self._refs, self.links = {}, {}
        listing = run_git(git_dir, "for-each-ref", "--format=%(objectname) %(refname) %(symref)")
        for line in listing.split("\n")[:-1]:
            sha, ref, target = line.split(" ")
            if target:
                self.links[ref] = target
            else:
                self._refs[ref] = sha
        # Every tag, the user's own included. An annotated tag has the SHA of the tag object.
        self.tags = self.refs_under("refs/tags/")

        self.is_shallow = (git_dir / "shallow").exists()
        self.is_partial = any(git_dir.glob("objects/pack/*.promisor"))
        # The config keys that keep file contents out of later fetches.
        self.filter_keys = [key for key in self.config if key.endswith(".partialclonefilter")]
        self.is_bare = git_dir.name != ".git"
        if values := self.config["core.bare"]:
            self.is_bare = values[-1] == "true"

        names = [match[1] for match in map(_URL_KEY.fullmatch, self.config) if match]
        if self.is_bare:
            current = run_git(git_dir, "branch", "--show-current").strip()
            self.links["refs/heads/HEAD"] = f"refs/heads/{current}"
            # With no remote, it is taken as a copy of the site's.
            names = names or [""]
        self.remotes = [Remote(name, self) for name in names]

    def refs_under(self, prefix: str) -> dict[str, str]:
        refs = self._refs.items()
        return {ref.removeprefix(prefix): sha for ref, sha in refs if ref.startswith(prefix)}


class Remote:
    """A remote, with its refs under the names that they have there."""

    def __init__(self, name: str, layout: Layout) -> None:
        config = layout.config
        self.name, self.url = name, next(iter(config[f"remote.{name}.url"]), "")
        self.is_tagless = "--no-tags" in config[f"remote.{name}.tagopt"]
        fetched = config[f"remote.{name}.fetch"]
        refspecs = [spec.lstrip("+").split(":", 1) for spec in fetched if ":" in spec]
        # `git clone --bare` leaves none in the config.
        self.has_refspec = bool(refspecs)
        if layout.is_bare and not refspecs:
            refspecs = [["refs/*", "refs/*"]]

        # The clone keeps the remote's branches under this prefix.
        self.prefix, self.is_single_branch = f"refs/remotes/{name}/", True
        for source, target in refspecs:
            if source in ("refs/*", "refs/heads/*"):
                self.prefix = target.removesuffix("*") + "heads/" * (source == "refs/*")
                self.is_single_branch = False
        self.branches = layout.refs_under(self.prefix)
        # Empty if the clone does not say.
        self.default_branch = layout.links.get(f"{self.prefix}HEAD", "").removeprefix(self.prefix)
        self.pull_heads: dict[int, str] = {}
        for source, target in refspecs:
            if "*" in target and source.startswith(("refs/*", "refs/pull/")):
                self._find_pull_heads(source, target, layout)

    def _find_pull_heads(self, source: str, target: str, layout: Layout) -> None:
        before, _, after = target.partition("*")
        for rest, sha in layout.refs_under(before).items():
            pull = _PULL_HEAD.fullmatch(source.replace("*", rest.removesuffix(after)))
            if pull and rest.endswith(after):
                self.pull_heads[int(pull[1])] = sha
                # Many people fetch pull requests to origin/pr/N, among the branches.
                self.branches.pop((before + rest).removeprefix(self.prefix), None)

    @property
    def repo(self) -> str | None:
        """The `OWNER/NAME` in its URL. A local path names none."""
        match = _REPO_AT_END.search(self.url.rstrip("/").removesuffix(".git"))
        return match[1] if match and remote_host(self.url) else None

    @property
    def site(self) -> str:
        """The address of its site. An ssh host such as `work` or `github.com-work` is an alias."""
        host = remote_host(self.url)
        if re.fullmatch(r"(www\.|ssh\.)?github\.com([-_][\w-]+)?", host):
            return GITHUB
        parts = urlsplit(self.url)
        if parts.scheme in ("http", "https"):
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        return f"https://{host}" if "." in host else GITHUB

    def is_named(self, repo: str) -> bool:
        path = self.url.lower().replace("\\", "/").rstrip("/").removesuffix(".git")
        return path.endswith((f"/{repo.lower()}", f":{repo.lower()}"))


class Checkout:
    """The clone that a command runs in, with the repository and the site that its remote names."""

    def __init__(self, folder: Path) -> None:
        self._here = folder
        try:
            git_dir = git_dir_of(folder)
        except GitError as error:
            reason = str(error).partition("\n")[0]
            raise BadArgumentError(
                f"give OWNER/NAME, or run this in a clone of the repository ({reason})"
            ) from None
        self.folder = git_dir.parent if git_dir.name == ".git" else git_dir
        layout = Layout(git_dir)
        self._remote, self._tags = _project_remote(layout.remotes), layout.tags
        self.repo = self._remote.repo or ""
        self.site = self._remote.site

    def commit(self, name: str) -> str | None:
        """Return the commit that git takes a name for, here or else on the project's remote."""
        for candidate in (name, self._remote.prefix + name):
            with suppress(GitError):
                question = ("rev-parse", "--verify", "--end-of-options")
                found = ask_git(self._here, *question, candidate)
                return ask_git(self._here, *question, f"{found}^{{commit}}")
        return None

    def end(self, name: str) -> str:
        """Return the site's name for one end of a range, if it has one, and else the SHA."""
        sha = self.commit(name) if name else None
        if sha is None or name in self._tags:
            return name
        branch = self.branch(name)
        is_long_lived = branch == self._remote.default_branch or is_release_branch(branch)
        if is_long_lived and self._remote.branches.get(branch) == sha:
            return branch
        return sha[:12]

    def branch(self, name: str) -> str:
        """Return the site's name for a branch, which is `1.x` for `origin/1.x`."""
        if name in self._remote.branches:
            return name
        return name.removeprefix(f"{self._remote.name}/")


def _project_remote(remotes: list[Remote]) -> Remote:
    hosted = {remote.name: remote for remote in remotes if remote.repo}
    for name in _USUAL_REMOTES:
        if name in hosted:
            return hosted[name]
    if len({remote.repo for remote in hosted.values()}) == 1:
        return next(iter(hosted.values()))
    if hosted:
        raise BadArgumentError(
            f"the remotes {', '.join(hosted)} name different repositories; "
            "call the project's `upstream`, or give OWNER/NAME"
        )
    raise BadArgumentError("no remote of this clone names a repository on a site; give OWNER/NAME")
