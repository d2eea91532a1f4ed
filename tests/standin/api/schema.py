"""GitHub's published GraphQL schema, installed from npm on first use."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

from filelock import FileLock
from graphql import build_ast_schema, get_named_type, is_enum_type, is_union_type, parse

from tests.helpers.shared import skip_outside_ci

PACKAGE, VERSION = "@octokit/graphql-schema", "16.0.0"
FOLDER = Path(__file__).resolve().parents[3] / ".cache" / f"graphql-schema-{VERSION}"


@cache
def github_schema(lacks=frozenset()):
    """`lacks` takes out each `Type`, `Type.field` and `Enum.VALUE` that it names."""
    # GitHub's own file breaks rules that are newer than it, such as those on deprecation.
    schema = build_ast_schema(_parsed(), assume_valid=True)
    # A made-up repository's id may need more than the 32 bits that this library allows an Int.
    schema.type_map["Repository"].fields["databaseId"].type = schema.type_map["BigInt"]
    for name in sorted(lacks, reverse=True):
        owner, _, member = name.partition(".")
        holder = schema.type_map[owner]
        if member:
            del (holder.values if is_enum_type(holder) else holder.fields)[member]
        else:
            _remove_type(schema, holder)
    return schema


@cache
def _parsed():
    return parse(_installed().read_text(encoding="utf-8"), no_location=True)


def _remove_type(schema, gone):
    del schema.type_map[gone.name]
    for other in schema.type_map.values():
        if is_union_type(other):
            other.types = [member for member in other.types if member is not gone]
        for name, field in list(getattr(other, "fields", {}).items()):
            if get_named_type(field.type) is gone:
                del other.fields[name]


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
