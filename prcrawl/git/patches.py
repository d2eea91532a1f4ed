"""Hashes the lines that a change adds and removes, and says how alike two changes are."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from zlib import crc32

import msgspec

# Of a file with more changed lines than this, a sample stands for all.
_MOST_LINES = 2000
# Moved files are looked for among at most this many pairs.
_MOST_RENAMES = 10_000
# A line of context with no such word, such as `}`, could be anywhere.
_WORD = re.compile(rb"\w{3}")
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


@dataclass(frozen=True, slots=True)
class Overlap:
    """How much of an original another patch has."""

    shared: frozenset[Line]
    # All lines of the files that the other patch changes too, with lines of its own.
    adapted: frozenset[Line]
    # What share of the context is the same, in the files that share lines.
    same_context: float


def read_patch(diff: Iterable[bytes]) -> Patch:
    """Hash git's diff. White space and blank lines do not count."""
    return {path: _edit(lines) for path, lines in _files(diff)}


def _files(diff: Iterable[bytes]) -> Iterator[tuple[str, list[bytes]]]:
    path = None
    lines: list[bytes] = []
    for line in diff:
        if not line.startswith(b"diff --git "):
            lines.append(line)
            continue
        if path is not None:
            yield path, lines
        # With renames off, the header has the same path twice.
        names = line.removeprefix(b"diff --git ").rstrip(b"\n")
        path = names[: len(names) // 2].strip(b'"').decode(errors="backslashreplace")
        lines = []
    if path is not None:
        yield path, lines


def _edit(diff: list[bytes]) -> Edit:
    start = next((at for at, line in enumerate(diff) if line.startswith(b"@@")), len(diff))
    changed: Counter[bytes] = Counter()
    context = set()
    for line in diff[start:]:
        if line[0] in b"+-":
            changed[line.translate(None, b" \t\r\n")] += 1
        elif line[0] in b" @" and _WORD.search(text := line.rpartition(b"@@")[2].strip()):
            context.add(crc32(text))
    changed.pop(b"+", None)
    changed.pop(b"-", None)
    hashes: list[int] = []
    for line, count in (changed or _without_lines(diff[:start])).items():
        # A line that is repeated counts each time.
        hashes += (crc32(line[1:], nth) & ~1 | (line[0] == ord("-")) for nth in range(count))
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
    return frozenset((path, line) for path, edit in patch.items() for line in edit.lines)


def has_conflict_markers(patch: Patch | None) -> bool:
    """Whether it adds the line with which git opens a conflict."""
    return any(_CONFLICT in edit.lines for edit in (patch or {}).values())


def size_of(patch: Patch) -> int:
    return sum(len(edit.lines) for edit in patch.values())


def fingerprints(patch: Patch) -> list[str]:
    """Return a key for each file, the largest first. A copy or an exact revert has the same."""
    largest = sorted(patch.items(), key=lambda item: (-len(item[1].lines), item[0]))
    return [
        f"={crc32(path.encode()):x}.{sum(line >> 1 for line in edit.lines):x}"
        for path, edit in largest
    ]


def overlap(original: Patch, other: Patch, explained: frozenset[Line] = frozenset()) -> Overlap:
    """Compare two patches. `explained` are lines that `other` has for another reason."""
    shared: set[Line] = set()
    adapted: set[Line] = set()
    same_context = all_context = 0
    for path, other_path in _counterparts(original, other):
        edit, theirs = original[path], other[other_path]
        common = edit.lines & theirs.lines
        shared.update((path, line) for line in common)
        if common:
            same_context += len(edit.context & theirs.context)
            all_context += min(len(edit.context), len(theirs.context))
        opposite = (theirs.lines & _flipped(edit.lines)) - common
        own = sum((other_path, line) not in explained for line in theirs.lines - common - opposite)
        if own > len(opposite) and _is_adaptation(own, len(common), len(edit.lines)):
            adapted.update((path, line) for line in edit.lines)
    share = same_context / all_context if all_context else 1
    return Overlap(frozenset(shared), frozenset(adapted), share)


def _is_adaptation(own: int, common: int, original: int) -> bool:
    """Whether a copy's own lines in a file are enough to stand for those that it lacks there."""
    return own >= _ADAPTED_SHARE * (own + common) or 2 * own >= original - common


def undone(original: Patch, other: Patch) -> Overlap:
    """Like `overlap`, for the lines that the other patch takes back."""
    same_files = {path: other[path] for path in original.keys() & other.keys()}
    return overlap(original, inverse(same_files))


def _counterparts(original: Patch, other: Patch) -> Iterator[tuple[str, str]]:
    """Pair each file with the same one in the other patch, where it may be moved or renamed."""
    yield from ((path, path) for path in original.keys() & other.keys())
    ours = original.keys() - other.keys()
    if not ours or len(ours) * len(other) > _MOST_RENAMES:
        return
    theirs = sorted(other.keys() - original.keys())
    by_name = {path.rpartition("/")[2]: path for path in theirs}
    for path in ours:
        lines = original[path].lines
        alike = (each for each in theirs if 2 * len(lines & other[each].lines) > len(lines))
        if found := by_name.get(path.rpartition("/")[2]) or next(alike, None):
            yield path, found
