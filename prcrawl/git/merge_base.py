"""Finds where two histories part. `git merge-base` would take a process for each pull request."""

from collections.abc import Callable, Collection
from heapq import heappop, heappush

from prcrawl.git.objects import CommitHeader

NodeOf = Callable[[str], CommitHeader]
_BASE, _HEAD, _BEHIND = 1, 2, 4


def merge_base(node_of: NodeOf, base: str, head: str) -> tuple[str | None, int]:
    """Return the best common ancestor, if any, and how many commits only `head` has."""
    marks = _mark(node_of, base, head)
    common = [sha for sha, mark in marks.items() if mark == _BASE | _HEAD]
    return latest(node_of, common), sum(mark == _HEAD for mark in marks.values())


def latest(node_of: NodeOf, shas: Collection[str]) -> str | None:
    """Return the newest of the commits that are no ancestor of another one."""
    if len(shas) == 1:
        return next(iter(shas))
    by_time = sorted(shas, key=lambda sha: (node_of(sha).time, sha), reverse=True)
    for sha in by_time:
        if not any(_mark(node_of, sha, other)[sha] & _HEAD for other in by_time if other != sha):
            return sha
    return None


def _mark(node_of: NodeOf, base: str, head: str) -> dict[str, int]:
    """Mark commits with the sides that reach them, newest first, until only shared ones remain.

    The ancestors of a shared commit are also marked as behind. A commit is visited again when it
    gains a mark, so wrong clocks cannot hide a common ancestor.
    """
    marks: dict[str, int] = {}
    queue: list[tuple[int, int, str]] = []
    undecided: set[str] = set()

    def add(sha: str, mark: int) -> None:
        if mark & ~marks.get(sha, 0):
            marks[sha] = marks.get(sha, 0) | mark
            heappush(queue, (-node_of(sha).time, len(marks), sha))
            (undecided.discard if marks[sha] & _BEHIND else undecided.add)(sha)

    add(base, _BASE)
    add(head, _HEAD)
    while undecided:
        sha = heappop(queue)[2]
        undecided.discard(sha)
        mark = marks[sha] | (_BEHIND if marks[sha] == _BASE | _HEAD else 0)
        for parent in node_of(sha).parents:
            add(parent, mark)
    return marks
