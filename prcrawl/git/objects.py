"""Reads commits, lists of changed files and patches from a clone."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import lru_cache
from io import BufferedReader
from typing import Literal, cast

from prcrawl.git.clone import Clone, GitError
from prcrawl.git.patches import Patch, read_patch
from prcrawl.items import File

_SHA = re.compile(r"[0-9a-f]{4,64}")
_PERSON = re.compile(rb"(.*?) ?<([^<>]*)> +(\d{1,11}) [^<>]*$")
_NOREPLY = re.compile(r"(?:\d+\+)?([\w-]+(?:\[bot\])?)@users\.noreply\.github\.com", re.I | re.A)
_COAUTHOR = re.compile(r"^co-authored-by:([^<>\n]*)<([^<>\n]*)>", re.I | re.M)
_Command = tuple[str, ...]
_DIFF_TREE = (
    *("-c", f"core.attributesFile={os.devnull}", "-c", "core.bigFileThreshold=512m"),
    *("diff-tree", "--stdin", "-r", "--no-ext-diff", "--no-textconv"),
    *("--diff-algorithm=myers", "--ignore-submodules=none"),
)
_LIST_FILES = (*_DIFF_TREE, "-z", "--raw", "--numstat", "--find-renames", "-l1000")
_SHOW_PATCH = (*_DIFF_TREE, "-p", "-U1", "--full-index", "--no-renames", "--no-prefix")
# By default git maps whole packs and keeps every tree that it has read, which takes much memory.
_LIMITS = (
    *("-c", "core.packedGitWindowSize=1m", "-c", "core.packedGitLimit=16m"),
    *("-c", "core.deltaBaseCacheLimit=16m"),
)
_PATCHES_PER_PROCESS = 2000
# Git knows this tree in every repository.
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
# diff-tree echoes a line that names no object. No path starts with a slash, so this marks the end.
_END = b"/end\n"
_NEXT_FILE = b"\ndiff --git "
_CHANGES: dict[bytes, Literal["added", "modified", "removed", "renamed", "changed"]] = {
    b"A": "added",
    b"M": "modified",
    b"D": "removed",
    b"R": "renamed",
    b"T": "changed",
}


class MissingObject(GitError):
    """The clone lacks a commit, tree or file."""


class CommitObject:
    """A commit, parsed from the content that git stores."""

    def __init__(self, sha: str, content: bytes) -> None:
        header, _, message = content.partition(b"\n\n")
        fields: dict[bytes, bytes] = defaultdict(bytes, {b"encoding": b"utf-8"})
        self.parents = []
        for line in header.split(b"\n"):
            name, _, value = line.partition(b" ")
            fields[name] = value
            if name == b"parent":
                self.parents.append(value.decode())
        self.sha, self.tree = sha, fields[b"tree"].decode()
        self.first_parent = next(iter(self.parents), None)
        self.message = _decode(message, fields[b"encoding"]).replace("\r\n", "\n")
        self.subject = self.message.strip().partition("\n")[0].strip()
        # When it was committed, or 0 if that is garbled.
        _, _, self.time = _person(fields[b"committer"])
        author, address, self.author_time = _person(fields[b"author"])
        self.author = _decode(author, fields[b"encoding"])
        self._address = address.decode(errors="replace")
        self.login = _login_in(self._address)

    @property
    def credits(self) -> list[str]:
        """Its author's `@login`, and each co-author's `@login` or name. Never an address."""
        people = [f"@{self.login}"] if self.login else []
        for name, address in _COAUTHOR.findall(self.message):
            if address == self._address or name.strip() == self.author:
                continue
            if login := _login_in(address):
                people.append(f"@{login}")
            elif name.strip() and "@" not in name:
                people.append(name.strip())
        return people


class Objects:
    """Reads commits, and what differs between two of them.

    Each git command starts when it is first needed, and answers request after request until
    `close`. The whole of a reply is read before the next request is sent, so no pipe fills up.
    """

    def __init__(self, clone: Clone) -> None:
        self._clone = clone
        self._running: dict[_Command, subprocess.Popen[bytes]] = {}
        self.commit = lru_cache(256)(self._read_commit)
        # A pull request of one commit has that commit's diff.
        self._diff_output = lru_cache(4)(self._list_files)
        self._patches_read = 0

    def close(self) -> None:
        for command in list(self._running):
            self._stop(command)

    def _stop(self, command: _Command) -> None:
        with suppress(OSError), self._running.pop(command) as git:
            git.kill()

    def _send(self, command: _Command, request: bytes) -> BufferedReader:
        """Send a request, and return the output to read. That is empty if git has exited."""
        if command not in self._running:
            self._running[command] = self._clone.start(
                *_LIMITS, *command, stderr=subprocess.DEVNULL
            )
        git = self._running[command]
        assert git.stdin
        with suppress(OSError):
            git.stdin.write(request)
            git.stdin.flush()
        return cast(BufferedReader, git.stdout)

    def _read_commit(self, sha: str) -> CommitObject:
        """Read the commit with this SHA or unique abbreviation, or raise `MissingObject`."""
        sha = sha.lower()
        if not _SHA.fullmatch(sha):
            raise MissingObject(f"{sha!r} is no SHA")
        command = ("cat-file", "--batch")
        output = self._send(command, f"{sha}^{{commit}}\n".encode())
        match output.readline().decode().split():
            case [full, "commit", size]:
                content = output.read(int(size) + 1)[:-1]
                # Git also resolves an annotated tag's SHA to a commit, which is not wanted.
                if full.startswith(sha):
                    return CommitObject(full, content)
            case []:
                self._stop(command)
                raise GitError(f"git stopped while reading {sha} in {self._clone.git_dir}")
        raise MissingObject(f"the clone lacks the commit {sha}")

    def files(self, base: str | None, head: str) -> list[File]:
        """List what differs between two commits, or all that `head` has if `base` is None."""
        return _parse_diff(self._diff_output(self._pair(base, head)))

    def patch(self, base: str | None, head: str, only: Container[str] | None = None) -> Patch:
        """Like `files`, but return the hashes of the changed lines, of all files or only some."""
        self._patches_read += 1
        if self._patches_read % _PATCHES_PER_PROCESS == 0:
            self._stop(_SHOW_PATCH)
        return read_patch(self._diffs(self._pair(base, head)), only)

    def _pair(self, base: str | None, head: str) -> str:
        old_tree = self.commit(base).tree if base else _EMPTY_TREE
        return f"{old_tree} {self.commit(head).tree}"

    def _diffs(self, pair: str) -> Iterator[bytes]:
        """Yield git's diff of each file, from the paths in its first line on."""
        rest = bytearray(b"\n")
        for chunk in self._reply(_SHOW_PATCH, pair, b"\n"):
            start = max(len(rest) - len(_NEXT_FILE), 0)
            rest += chunk
            if (end := rest.rfind(_NEXT_FILE, start)) > 0:
                yield from bytes(rest[:end]).split(_NEXT_FILE)[1:]
                del rest[:end]
        yield from bytes(rest).removesuffix(_END).split(_NEXT_FILE)[1:]

    def _list_files(self, pair: str) -> bytes:
        return b"".join(self._reply(_LIST_FILES, pair, b"\0")).removesuffix(_END)

    def _reply(self, command: _Command, pair: str, separator: bytes) -> Iterator[bytes]:
        """Yield what diff-tree says of a pair, in chunks. The last `separator` precedes `_END`."""
        output = self._send(command, f"{pair}\n".encode() + _END)
        # Git echoes a pair of trees before their diff, unless one of them is missing.
        if output.readline() != _END:
            tail = separator
            while chunk := output.read1():
                yield chunk
                tail = tail[-len(_END) :] + chunk
                if tail.endswith(separator + _END):
                    return
        # Git exits when it meets a missing file. The next request starts it again.
        self._stop(command)
        raise MissingObject(
            f"the clone lacks files of {pair}. Run `git fsck` in {self._clone.git_dir}"
        )


def _login_in(address: str) -> str | None:
    """Return the login, if the address is one that GitHub made from it."""
    match = _NOREPLY.fullmatch(address)
    return match[1] if match else None


def _person(field: bytes) -> tuple[bytes, bytes, int]:
    """Return a name, an address and a time, which are empty if the field is garbled."""
    if match := _PERSON.search(field):
        return match[1], match[2], int(match[3])
    return b"", b"", 0


def _decode(text: bytes, encoding: bytes) -> str:
    try:
        return text.decode(encoding.decode(), "replace")
    except (LookupError, ValueError):
        return text.decode(errors="replace")


def _parse_diff(output: bytes) -> list[File]:
    """Read `--raw` records, and then the `--numstat` records of the same files."""
    fields = iter(output.split(b"\0")[:-1])
    files: dict[bytes, File] = {}
    for field in fields:
        if field.startswith(b":"):
            change = _CHANGES[field.rpartition(b" ")[2][:1]]
            old_path = _path(next(fields)) if change == "renamed" else None
            path = next(fields)
            files[path] = File(path=_path(path), old_path=old_path, change=change)
        else:
            added, deleted, path = field.split(b"\t", 2)
            if not path:
                _, path = next(fields), next(fields)
            # A binary file has a dash for each count.
            files[path].additions = int(added.replace(b"-", b"0"))
            files[path].deletions = int(deleted.replace(b"-", b"0"))
    return list(files.values())


def _path(raw: bytes) -> str:
    # Escapes keep two names apart that differ only in bytes which are not UTF-8.
    return raw.decode(errors="backslashreplace")
