"""GitHub's published GraphQL schema, installed from npm on first use."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

from filelock import FileLock
from graphql import build_schema

from tests.shared import skip_outside_ci

PACKAGE, VERSION = "@octokit/graphql-schema", "16.0.0"
FOLDER = Path(__file__).resolve().parents[3] / ".cache" / f"graphql-schema-{VERSION}"


@cache
def github_schema():
    # GitHub's own file breaks rules that are newer than it, such as those on deprecation.
    return build_schema(_installed().read_text(encoding="utf-8"), assume_valid=True)


def _installed():
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / "schema.graphql"
    with FileLock(FOLDER / "install.lock"):
        if not path.exists():
            _install()
            (FOLDER / "node_modules" / PACKAGE / path.name).replace(path)
    return path


def _install():
    npm = shutil.which("npm")
    if not npm or not shutil.which("node"):
        skip_outside_ci(f"needs Node and npm, to install {PACKAGE}")
    flags = ["--ignore-scripts", "--no-save", "--no-package-lock", "--no-audit", "--no-fund"]
    command = [npm, "install", "--prefix", str(FOLDER), *flags, f"{PACKAGE}@{VERSION}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    if done.returncode:
        skip_outside_ci(f"npm could not install {PACKAGE}: {done.stderr.strip()}")
