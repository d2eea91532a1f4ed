"""Reads commits and hashes of their patches from a clone, to find copies and reverts."""

import hashlib
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from prcrawl.files import replacing
from prcrawl.git.clone import BatchProcesses, Clone, GitError
from prcrawl.git.marks import Mark, Meaning, read_marks, says_partial

_SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_PARENT = re.compile(r"^parent (\w+)$", re.M)
_PERSON = re.compile(r"^(author|committer|tagger) (.*?) ?<.*> (\d{1,11}) ", re.M)
_DIFF = (
    *("diff-tree", "--stdin", "--root", "--no-commit-id", "-r", "-p"),
    *("-U0", "--full-index", "--no-renames", "--no-ext-diff", "--no-textconv"),
)
# By default git maps whole packs and keeps every tree that it has read, which takes much memory.
_LIMITS = (
    *("-c", "core.packedGitWindowSize=1m", "-c", "core.packedGitLimit=16m"),
    *("-c", "core.deltaBaseCacheLimit=16m"),
)
_DIFFS_PER_PROCESS = 2000
# diff-tree repeats a line that is not a SHA, which shows where a patch ends.
_END = b"~end\n"
# Unrelated commits often make the same change of up to this many different lines.
_TRIVIAL_LINES = 4
# Change this when a patch's id is computed in another way.
_CACHE_FORMAT = b"prcrawl patches 1"


@dataclass(slots=True, eq=False)
class Node:
    """A commit. `index`, `branches` and `tags` are set if it is in the graph."""

    sha: str
    subject: str
    parents: tuple[str, ...] = ()
    author: str = ""
    authored: int = 0
    committed: int = 0
    marks: tuple[Mark, ...] = ()
    # Its message says that it copies or reverts only a part of a change.
    is_partial: bool = False
    # Its place in the graph, after its parents and otherwise by date. -1 if it is not in it.
    index: int = -1
    # One bit for each branch or tag that holds it.
    branches: int = 0
    tags: int = 0

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1

    @property
    def is_in_graph(self) -> bool:
        return self.index >= 0

    def marked(self, meaning: Meaning) -> list[Mark]:
        return [mark for mark in self.marks if mark.rule.meaning == meaning]


class Patch(NamedTuple):
    """Hashes of the lines that a change removes and adds, without context or white space."""

    removed: str
    added: str
    is_trivial: bool

    @property
    def inverse(self) -> "Patch":
        return Patch(self.added, self.removed, self.is_trivial)


class Objects:
    """A clone's commits and patches. Patches are kept in a cache file between runs."""

    def __init__(self, clone: Clone, cache: Path) -> None:
        self._clone, self._cache = clone, cache
        self._git = BatchProcesses(clone, *_LIMITS)
        self._patches = _read_cache(cache)
        self._saved = len(self._patches)

    def commit(self, sha: str) -> Node | None:
        """Read a commit, or return None if the clone lacks it."""
        content = self._read(sha, b"commit")
        return _parse(sha, content) if content else None

    def tag_time(self, sha: str, commit: str) -> int | None:
        """Return when a tag object was made, if `sha` is one and it names this commit."""
        header = self._read(sha, b"tag").partition("\n\n")[0]
        tagger = _PERSON.search(header)
        return int(tagger[3]) if tagger and header.startswith(f"object {commit}") else None

    def patch(self, node: Node, base: Node | None = None) -> Patch | None:
        """Return a commit's change from `base` or its first parent, or None if that is empty."""
        key = f"{node.sha} {base.sha}" if base else node.sha
        if key not in self._patches:
            line = f"{key} {node.parents[0]}" if node.is_merge and not base else key
            self._patches[key] = self._read_patch(line)
            if len(self._patches) % _DIFFS_PER_PROCESS == 0:
                self._git.stop(_DIFF)
        return self._patches[key]

    def close(self) -> None:
        """End the processes and save the cache. A cache that cannot be written only costs time."""
        self._git.close()
        if len(self._patches) > self._saved:
            content = msgspec.msgpack.encode(self._patches)
            with suppress(OSError), replacing(self._cache) as file:
                file.write(_checksum(content) + content)
            self._saved = len(self._patches)

    def _read(self, sha: str, kind: bytes) -> str:
        if not _SHA.fullmatch(sha):
            return ""
        output = self._git.send(("cat-file", "--batch"), f"{sha}\n".encode())
        if not (header := output.readline().split()):
            raise self._stopped(sha)
        content = output.read(int(header[2]) + 1) if len(header) == 3 else b""
        return content.decode(errors="replace") if header[1] == kind else ""

    def _read_patch(self, commits: str) -> Patch | None:
        removed, added = hashlib.blake2b(digest_size=8), hashlib.blake2b(digest_size=8)
        sides = {ord("-"): removed, ord("+"): added}
        lines: set[bytes] = set()
        blobs, in_hunk, is_empty = b"", False, True
        for line in self._git.send(_DIFF, f"{commits}\n".encode() + _END):
            if in_hunk and (side := sides.get(line[0])):
                text = line[1:].translate(None, b" \t\r")
                side.update(text)
                if len(lines) <= _TRIVIAL_LINES:
                    lines.add(text)
            elif line.startswith(b"@@"):
                in_hunk = True
            elif line.startswith(b"diff "):
                in_hunk = is_empty = False
                removed.update(line)
                added.update(line)
            elif line.startswith(b"index "):
                blobs = line.split()[1]
            elif line.startswith(b"Binary "):
                old, _, new = blobs.partition(b"..")
                removed.update(old)
                added.update(new)
            elif line == _END:
                is_trivial = len(lines) <= _TRIVIAL_LINES
                patch = Patch(removed.hexdigest(), added.hexdigest(), is_trivial)
                return None if is_empty else patch
        raise self._stopped(commits.split()[0])

    def _stopped(self, sha: str) -> GitError:
        return GitError(
            f"git could not read commit {sha} in {self._clone.git_dir}. "
            "Run `git fsck` there to see what the clone lacks."
        )


def _parse(sha: str, content: str) -> Node:
    header, _, message = content.replace("\r\n", "\n").partition("\n\n")
    subject, _, body = message.strip().partition("\n")
    people = {role: (name, int(time)) for role, name, time in _PERSON.findall(header)}
    author, authored = people.get("author", ("", 0))
    return Node(
        sha=sys.intern(sha),
        subject=subject.strip(),
        parents=tuple(map(sys.intern, _PARENT.findall(header))),
        author=sys.intern(author),
        authored=authored,
        committed=people.get("committer", ("", 0))[1],
        marks=read_marks(subject.strip(), body),
        # Further down, a message may quote release notes or the commits of a squash.
        is_partial=says_partial(message[:400]),
    )


def _checksum(content: bytes) -> bytes:
    return hashlib.blake2b(content, key=_CACHE_FORMAT).digest()


def _read_cache(path: Path) -> dict[str, Patch | None]:
    try:
        saved = path.read_bytes()
    except OSError:
        return {}
    checksum, content = saved[:64], saved[64:]
    if checksum != _checksum(content):
        return {}
    return msgspec.msgpack.decode(content, type=dict[str, Patch | None])
