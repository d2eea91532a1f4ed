"""Hashes the lines that a change adds and removes, and says how alike two changes are."""

import re
from collections import Counter
from collections.abc import Container, Iterable
from itertools import product
from zlib import crc32

import msgspec

# Of a file with more changed lines than this, a sample stands for all.
_MOST_LINES = 2000
# Moved files are looked for among at most this many pairs.
_MOST_RENAMES = 10_000
_CHANGED = re.compile(rb"\n([+-].*)")
# An unchanged line, or the function that a hunk is in. One with no word, such as `}`, is left out.
_CONTEXT = re.compile(rb"\n(?:@@.*?@@)? [ \t]*+((?=.*?\w{3}).*)")
# In a file that a copy adapted, at least this share of the copy's lines are its own.
_ADAPTED_SHARE = 0.25
# The hash of the added line `<<<<<<< HEAD`.
_CONFLICT = crc32(b"<<<<<<<HEAD") & ~1


class Edit(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a change does to one file. A line's hash is even if it is added, and odd if removed."""

    lines: frozenset[int]
    # The hashes of the unchanged lines beside them.
    context: frozenset[int]


# By path.
Patch = dict[str, Edit]
# A changed line, as its file's path and its hash.
Line = tuple[str, int]


class Overlap:
    """How much of an original another patch has."""

    def __init__(self, original: Patch, other: Patch) -> None:
        self._original, self._other = original, other
        # For each file that both change: its path in the original, and in the other.
        self.paths = _counterparts(original, other)
        # By the original's path: the lines that both have.
        self.common = {}
        for path, other_path in self.paths.items():
            if common := original[path].lines & other[other_path].lines:
                self.common[path] = common
        # How many lines they share.
        self.size = sum(map(len, self.common.values()))

    @property
    def shared(self) -> frozenset[Line]:
        return frozenset((path, line) for path, lines in self.common.items() for line in lines)

    @property
    def same_context(self) -> float:
        """What share of the context is the same, in the files that share lines."""
        same = total = 0
        for path in self.common:
            ours, theirs = self._original[path].context, self._other[self.paths[path]].context
            same += len(ours & theirs)
            total += min(len(ours), len(theirs))
        return same / total if total else 1

    def adapted(self, explained: Container[Line] = ()) -> frozenset[Line]:
        """Return all lines of the files that the other patch changes with lines of its own.

        `explained` are lines that it has for another reason.
        """
        adapted = {}
        for path, other_path in self.paths.items():
            ours, theirs = self._original[path].lines, self._other[other_path].lines
            opposite = (theirs & _flipped(ours)) - ours
            own = [line for line in theirs - ours - opposite if (other_path, line) not in explained]
            # To only remove lines is no other way of adding some, nor the other way round.
            if {line & 1 for line in own}.isdisjoint(line & 1 for line in ours):
                continue
            if len(own) > len(opposite) and _is_adaptation(len(own), len(ours & theirs), len(ours)):
                adapted[path] = self._original[path]
        return lines_of(adapted)


def read_patch(diffs: Iterable[bytes], only: Container[str] | None = None) -> Patch:
    """Hash git's diff of each file. White space and blank lines do not count."""
    patch = {}
    for diff in diffs:
        # With renames off, the first line has the same path twice.
        names, _, rest = diff.partition(b"\n")
        path = names[: len(names) // 2].strip(b'"').decode(errors="backslashreplace")
        if only is None or path in only:
            patch[path] = _edit(rest)
    return patch


def _edit(diff: bytes) -> Edit:
    header, start, hunks = diff.partition(b"\n@@")
    changed = Counter(b"\n".join(_CHANGED.findall(hunks)).translate(None, b" \t\r\f\v").split())
    changed.pop(b"+", None)
    changed.pop(b"-", None)
    hashes = []
    for line, count in (changed or _without_lines(header.splitlines())).items():
        is_removed = line.startswith(b"-")
        # A line that is repeated counts each time.
        for nth in range(count):
            hashes.append(crc32(line[1:], nth) & ~1 | is_removed)
    context = set(map(crc32, map(bytes.rstrip, _CONTEXT.findall(start + hunks))))
    return Edit(frozenset(sorted(hashes)[:_MOST_LINES]), frozenset(sorted(context)[:_MOST_LINES]))


def _without_lines(header: list[bytes]) -> Counter[bytes]:
    """Describe a change to a binary file, to white space or to a mode, as if it were two lines."""
    for line in header:
        if line.startswith(b"index "):
            old, _, new = line.split()[1].partition(b"..")
            return Counter([b"-" + old, b"+" + new])
    return Counter([b"-" + header[0].split()[-1], b"+" + header[-1].split()[-1]])


def inverse(patch: Patch) -> Patch:
    return {path: Edit(_flipped(edit.lines), edit.context) for path, edit in patch.items()}


def _flipped(lines: frozenset[int]) -> frozenset[int]:
    return frozenset([line ^ 1 for line in lines])


def combined(patches: Iterable[Patch]) -> Patch:
    """Return what these patches do together. What a later one takes back is left out."""
    total: Patch = {}
    for patch in patches:
        for path, edit in patch.items():
            if not (old := total.pop(path, None)):
                total[path] = edit
            elif lines := (old.lines - _flipped(edit.lines)) | (edit.lines - _flipped(old.lines)):
                total[path] = Edit(lines, old.context | edit.context)
    return total


def lines_of(patch: Patch) -> frozenset[Line]:
    lines: list[Line] = []
    for path, edit in patch.items():
        lines += product([path], edit.lines)
    return frozenset(lines)


def has_conflict_markers(patch: Patch | None) -> bool:
    """Whether it adds the line with which git opens a conflict."""
    return any(_CONFLICT in edit.lines for edit in (patch or {}).values())


def size_of(patch: Patch) -> int:
    return sum(len(edit.lines) for edit in patch.values())


def fingerprints(patch: Patch) -> list[str]:
    """Return a key for each file, the largest first. A copy or an exact revert has the same."""
    largest = sorted(patch.items(), key=lambda item: (-len(item[1].lines), item[0]))
    keys = []
    for path, edit in largest:
        # The lowest bit says whether a line was added, which a revert changes.
        total = sum([line >> 1 for line in edit.lines])
        keys.append(f"={crc32(path.encode()):x}.{total:x}")
    return keys


def _is_adaptation(own: int, common: int, original: int) -> bool:
    """Whether a copy's own lines in a file are enough to stand for those that it lacks there."""
    return own >= _ADAPTED_SHARE * (own + common) or 2 * own >= original - common


def undone(original: Patch, other: Patch) -> Overlap:
    """Like `Overlap`, for the lines that the other patch takes back."""
    same_files = {path: other[path] for path in original.keys() & other.keys()}
    return Overlap(original, inverse(same_files))


def _counterparts(original: Patch, other: Patch) -> dict[str, str]:
    """Pair each file with the same one in the other patch, where it may be moved or renamed."""
    pairs = {path: path for path in original if path in other}
    ours, theirs = original.keys() - other, sorted(other.keys() - original)
    if not ours or not theirs or len(ours) * len(other) > _MOST_RENAMES:
        return pairs
    by_name = {path.rpartition("/")[2]: path for path in theirs}
    for path in ours:
        lines = original[path].lines
        alike = (moved for moved in theirs if 2 * len(lines & other[moved].lines) > len(lines))
        if found := by_name.get(path.rpartition("/")[2]) or next(alike, None):
            pairs[path] = found
    return pairs
