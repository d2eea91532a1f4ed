"""A clone that is only read, and the one way in which git is run on it."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from prcrawl.errors import PrcrawlError


class GitError(PrcrawlError):
    """Git failed, or the clone cannot answer."""


@dataclass(frozen=True)
class Clone:
    """The project's refs in a clone, by their names on the site. Each value is a commit's SHA."""

    git_dir: Path
    trunk: str
    branches: Mapping[str, str]
    tags: Mapping[str, str] = field(default_factory=dict)
    # By number: the site's head of each pull request. The clone may lack these commits.
    pull_heads: Mapping[int, str] = field(default_factory=dict)

    def start(self, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
        """Start git with pipes for its input and output. Give it SHAs, never a user's text."""
        command = ["git", "--no-pager", f"--git-dir={self.git_dir}", *arguments]
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen(command, env=env | {"LC_ALL": "C"}, **pipes | options)

    def run(self, *arguments: str, input: bytes = b"") -> bytes:
        """Run git to its end, and return its output."""
        with self.start(*arguments, stderr=subprocess.PIPE) as git:
            output, errors = git.communicate(input)
        if git.returncode:
            raise GitError(
                f"git failed in {self.git_dir}: {errors.decode(errors='replace').strip()}"
            )
        return output
