"""A clone that is only read, and the running of git on its objects."""

import os
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

from prcrawl.errors import PrcrawlError
from prcrawl.times import stamp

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


def stamp_of_seconds(seconds: int) -> str:
    """Format one of git's times as the records do."""
    return stamp(datetime.fromtimestamp(seconds, UTC))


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
    # The site's branches whose tips the clone lacks. A change may be on these without showing.
    missing_branches: Collection[str] = ()
    # The command that fetches them, to be shown to the user.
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

    def run(self, *arguments: str, lines: Iterable[str] = ()) -> str:
        """Run git to its end with these lines as its input, and return its output."""
        with self.start(*arguments, stderr=subprocess.PIPE) as git:
            output, errors = git.communicate("".join(f"{line}\n" for line in lines).encode())
        if git.returncode:
            raise GitError(
                f"git failed in {self.git_dir}: {errors.decode(errors='replace').strip()}"
            )
        return output.decode()


class BatchProcesses:
    """Git commands that answer one request after another. Each starts when it is first used.

    Read the whole of a reply before sending the next request, so that no pipe fills up.
    """

    def __init__(self, clone: Clone, *options: str) -> None:
        self._clone, self._options = clone, options
        self._running: dict[tuple[str, ...], subprocess.Popen[bytes]] = {}

    def send(self, command: tuple[str, ...], request: bytes) -> BufferedReader:
        """Send a request, and return the output to read. That is empty if git has exited."""
        if command not in self._running:
            self._running[command] = self._clone.start(
                *self._options, *command, stderr=subprocess.DEVNULL
            )
        git = self._running[command]
        assert git.stdin
        with suppress(OSError):
            git.stdin.write(request)
            git.stdin.flush()
        return cast(BufferedReader, git.stdout)

    def stop(self, command: tuple[str, ...]) -> None:
        with suppress(OSError), self._running.pop(command) as git:
            git.kill()

    def close(self) -> None:
        for command in list(self._running):
            self.stop(command)
