"""Runs git with no user's or machine's config."""

import os
import subprocess


def run_git(folder, *arguments, input=b"", env=None):
    """Run git in `folder` and return its output. Raises RuntimeError with its message."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    clean |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
    clean |= {"GIT_TERMINAL_PROMPT": "0"} | (env or {})
    command = ["git", "-C", str(folder), *map(str, arguments)]
    git = subprocess.run(command, input=input, capture_output=True, env=clean, check=False)
    if git.returncode:
        raise RuntimeError(f"{command} failed: {git.stderr.decode(errors='replace')}")
    return git.stdout
