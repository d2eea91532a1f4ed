"""The one way to run git, and a clone that is only read."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from prcrawl.errors import PrcrawlError
from prcrawl.times import stamp

NO_GIT = "git is not installed, or not on PATH; install git 2.36 or later, or leave out `git`"
# A bare clone that the user names is meant, and no clone's hooks are ever run.
_SETTINGS = ("-c", "safe.bareRepository=all", "-c", f"core.hooksPath={os.devnull}")


class GitError(PrcrawlError):
    """Git failed, or the clone cannot answer."""


def git_environment() -> dict[str, str]:
    """An environment in which git has none of the user's settings, and can reach no remote."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    if programs := os.environ.get("GIT_EXEC_PATH"):
        # A portable git cannot find its own parts without it.
        env["GIT_EXEC_PATH"] = programs
    return env | {
        "LC_ALL": "C",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_NO_REPLACE_OBJECTS": "1",
        "GIT_ALLOW_PROTOCOL": "none",
        "GIT_TERMINAL_PROMPT": "0",
    }


def start_git(
    folder: Path, *arguments: str, launcher: Iterable[str] = (), **options: Any
) -> "subprocess.Popen[bytes]":
    """Start git in a folder, with pipes and `git_environment` unless Popen's `options` differ."""
    command = [*launcher, "git", "--no-pager", "-C", str(folder), *_SETTINGS, *arguments]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    defaults: dict[str, Any] = {"env": git_environment(), **pipes}
    try:
        return subprocess.Popen(command, **defaults | options)
    except FileNotFoundError:
        raise GitError(NO_GIT) from None


def run_git(git_dir: Path, *arguments: str, **options: Any) -> str:
    """Run git in a repository, and return its output."""
    return output_of(start_git(git_dir, "--git-dir=.", *arguments, **options))


def ask_git(folder: Path, *question: str) -> str:
    """Ask git for one line, in any folder of a user's clone."""
    try:
        return output_of(start_git(folder, *question)).rstrip("\r\n")
    except GitError as error:
        if "safe.directory" not in str(error):
            raise
    # The clone is another user's, and only this user's config can say that they trust it.
    env = git_environment()
    del env["GIT_CONFIG_GLOBAL"], env["GIT_CONFIG_NOSYSTEM"]
    env |= {name: value for name, value in os.environ.items() if name.startswith("GIT_CONFIG_")}
    return output_of(start_git(folder, *question, env=env)).rstrip("\r\n")


def git_dir_of(folder: Path) -> Path:
    """Return the folder that holds a clone's objects and refs, which linked worktrees share."""
    return (folder / ask_git(folder, "rev-parse", "--git-common-dir")).resolve()


def output_of(git: "subprocess.Popen[bytes]", lines: Iterable[str] = ()) -> str:
    """Give git these lines and wait for its output. If it fails, raise its message."""
    with git:
        output, errors = git.communicate("".join(f"{line}\n" for line in lines).encode())
    if git.returncode:
        raise GitError(errors.decode(errors="replace").strip().removeprefix("fatal: "))
    return output.decode(errors="replace")


def write_bare_repository(folder: Path, config: str = "") -> None:
    """Make the folder a bare repository, keeping any objects and refs that it has.

    `git init` would take the hash and the format of refs from defaults that change with git 3.0.
    """
    for name in ("objects", "refs"):
        (folder / name).mkdir(exist_ok=True)
    if not (folder / "HEAD").exists():
        (folder / "HEAD").write_bytes(b"ref: refs/heads/main\n")
    (folder / "config").write_bytes(f"{config}[core]\nbare = true\nattributesFile =\n".encode())


def stamp_of_seconds(seconds: int) -> str:
    """Format one of git's times as the records do."""
    return stamp(datetime.fromtimestamp(seconds, UTC))


@cache
def _empty_repository() -> "tempfile.TemporaryDirectory[str]":
    """A bare repository with no refs or objects, which is removed when the process ends."""
    folder = tempfile.TemporaryDirectory(prefix="prcrawl-git-")
    write_bare_repository(Path(folder.name))
    return folder


@dataclass(frozen=True)
class Clone:
    """The project's refs in a clone, by their names on the site. Each value is a commit's SHA."""

    git_dir: Path
    trunk: str
    branches: Mapping[str, str]
    tags: Mapping[str, str] = field(default_factory=dict)
    # By number: the site's head of each pull request. The clone may lack these commits.
    pull_heads: Mapping[int, str] = field(default_factory=dict)
    # Set if the clone is behind the site: what it lacks, and the command that mends it.
    staleness: str | None = None
    # The command that fetches what it lacks, to be shown to the user.
    fetch_command: str = ""

    def start(self, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
        """Start git with pipes for its input and output. Give it SHAs: it sees no refs.

        Git runs in an empty repository that borrows the clone's objects. So the clone's config,
        attributes, hooks, remotes, grafts and replace refs can neither run a program nor change
        a result.
        """
        env = git_environment() | {"GIT_OBJECT_DIRECTORY": str(self.git_dir.absolute() / "objects")}
        # It also runs in that folder, since git reads a .gitattributes in the current one.
        empty = Path(_empty_repository().name)
        return start_git(empty, "--git-dir=.", *arguments, env=env, **options)

    def run(self, *arguments: str, lines: Iterable[str] = ()) -> str:
        """Run git to its end with these lines as its input, and return its output."""
        try:
            return output_of(self.start(*arguments), lines)
        except GitError as error:
            raise GitError(f"git failed in {self.git_dir}: {error}") from None
