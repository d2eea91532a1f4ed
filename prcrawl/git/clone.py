"""A clone that is only read, and the one way in which git is run on it."""

import os
import subprocess
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from prcrawl.errors import PrcrawlError

NO_GIT = "git is not installed, or not on PATH; install git 2.36 or later, or leave out `git`"


class GitError(PrcrawlError):
    """Git failed, or the clone cannot answer."""


def git_environment() -> dict[str, str]:
    """An environment in which git reads none of the user's config, and can reach no remote."""
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {
        "LC_ALL": "C",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_NO_REPLACE_OBJECTS": "1",
        "GIT_ALLOW_PROTOCOL": "none",
        "GIT_TERMINAL_PROMPT": "0",
    }


@cache
def _empty_repository() -> "tempfile.TemporaryDirectory[str]":
    """A bare repository with no refs or objects, which is removed when the process ends."""
    folder = tempfile.TemporaryDirectory(prefix="prcrawl-git-")
    Path(folder.name, "refs").mkdir()
    Path(folder.name, "HEAD").write_bytes(b"ref: refs/heads/none\n")
    Path(folder.name, "config").write_bytes(b"[core]\nbare = true\nattributesFile =\n")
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
    # The site's branches whose tips the clone lacks. Nothing is known to be absent from these.
    missing_branches: Collection[str] = ()
    # The command that brings them, for a message.
    fetch_command: str = ""

    def start(self, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
        """Start git with pipes for its input and output. Give it SHAs: it sees no refs.

        Git runs in an empty repository that borrows the clone's objects. So the clone's config,
        attributes, hooks, remotes, grafts and replace refs can neither run a program nor change
        a result.
        """
        # It also runs in that folder, since git reads a .gitattributes in the current one.
        command = ["git", "--no-pager", "-C", _empty_repository().name, "--git-dir=.", *arguments]
        env = git_environment() | {"GIT_OBJECT_DIRECTORY": str(self.git_dir.absolute() / "objects")}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        try:
            return subprocess.Popen(command, env=env, **pipes | options)
        except FileNotFoundError:
            raise GitError(NO_GIT) from None

    def run(self, *arguments: str, input: bytes = b"") -> bytes:
        """Run git to its end, and return its output."""
        with self.start(*arguments, stderr=subprocess.PIPE) as git:
            output, errors = git.communicate(input)
        if git.returncode:
            raise GitError(
                f"git failed in {self.git_dir}: {errors.decode(errors='replace').strip()}"
            )
        return output
