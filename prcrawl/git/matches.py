"""Finds the commits that copy or revert a given commit, and the pull requests behind commits."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

from prcrawl.git.graph import Graph
from prcrawl.git.marks import Mark, reverted_subject
from prcrawl.git.objects import Node, Patch
from prcrawl.relations.text import bare_title

_ROUTINE = re.compile(r"(?:\w+\(deps[\w-]*\): )?(?:bump|release|update \S+$)|v?\d+\.\d", re.I)
_MAY_BE_MARKED = re.compile(r"^[\[(v\d]|^release|back-?port|cherry", re.I)
_LAST_NUMBERS = re.compile(r"(?: ?\(#\d{1,9}\)){1,9}$")
_TITLE_MATCH_SECONDS = 180 * 24 * 3600


class Basis(IntEnum):
    """What a match rests on. The lowest says best which part of a change a commit carries."""

    SHA = 0
    PATCH = 1
    AUTHOR = 2
    NUMBER = 3
    TITLE = 4


class Match(NamedTuple):
    """A commit that copies or reverts another."""

    node: Node
    basis: Basis
    rule: str
    evidence: str
    is_revert: bool = False
    # It may be a coincidence, so a landing that rests on it has `medium` confidence.
    is_weak: bool = False

    @property
    def is_stated(self) -> bool:
        """Whether the message says so. Mere likeness does not tell which is the original."""
        return self.basis in (Basis.SHA, Basis.NUMBER)


class Matches:
    """Indexes the graph's commits by what their messages name, by patch, author and title."""

    def __init__(self, graph: Graph, pull_heads: Mapping[int, str]) -> None:
        self.graph, self._pull_heads = graph, pull_heads
        # By number, or by the first seven digits of a SHA.
        self._named: dict[int | str, list[tuple[Node, Mark]]] = defaultdict(list)
        self._by_author: dict[tuple[str, int], list[Node]] = defaultdict(list)
        self._by_quote: dict[str, list[Node]] = defaultdict(list)
        self._by_title: dict[str, list[Node]] = defaultdict(list)
        repos: Counter[str] = Counter()
        for node in graph.ordered:
            for mark in node.marks:
                key = mark.target if isinstance(mark.target, int) else mark.target[:7]
                self._named[key].append((node, mark))
                if mark.repo and mark.rule.meaning == "pull":
                    repos[mark.repo.lower()] += 1
            if node.is_merge:
                continue
            self._by_author[node.author, node.authored].append(node)
            if quote := reverted_subject(node.subject):
                self._by_quote[quote].append(node)
            if _MAY_BE_MARKED.search(node.subject):
                title = bare_title(node.subject)
                if (title.is_marked or title.branch) and len(title.title.split()) > 2:
                    self._by_title[title.title].append(node)
        # Vendored commits name other repositories, so the one named most is taken as the project.
        self._repo = max(repos, key=repos.__getitem__, default=None)

    @cached_property
    def _by_patch(self) -> dict[Patch, list[Node]]:
        found = defaultdict(list)
        for node in self.graph.ordered:
            if patch := self.patch(node):
                found[patch].append(node)
        return found

    def patch(self, node: Node) -> Patch | None:
        """Return a commit's patch. A merge has one only if it merges a pull request."""
        if not node.committed or (node.is_merge and not node.marked("pull")):
            return None
        return self.graph.objects.patch(node)

    def of_commit(self, source: Node) -> Iterator[Match]:
        """Yield the commits that name this one or are like it."""
        yield from self.of_sha(source.sha)
        yield from self.of_patch(self.patch(source), source)
        yield from self.of_author(source)
        for node in self._by_quote.get(source.subject, ()):
            if node.index > source.index and not self._reverts_a_known_sha(node):
                yield Match(node, Basis.TITLE, "revert-title", node.subject, is_revert=True)
        for node in self._by_title.get(bare_subject(source.subject), ()):
            is_near = 0 <= node.committed - source.committed < _TITLE_MATCH_SECONDS
            if is_near and not node.marked("copies") and not _is_routine(node):
                yield Match(node, Basis.TITLE, "backport-title", node.subject, is_weak=True)

    def of_sha(self, sha: str) -> Iterator[Match]:
        for node, mark in self._named.get(sha[:7], ()):
            is_revert = mark.rule.meaning == "reverts"
            # A squash also lists the reverts among its own commits, which never landed.
            if is_revert and sha not in self.graph.nodes and not reverted_subject(node.subject):
                continue
            if sha.startswith(str(mark.target)):
                yield Match(node, Basis.SHA, mark.rule.name, mark.text, is_revert)

    def of_patch(self, patch: Patch | None, source: Node) -> Iterator[Match]:
        """Yield the commits with this patch or its inverse. A trivial one needs more in common."""
        if not patch:
            return
        for node in self._by_patch.get(patch, ()):
            has_title = bare_subject(node.subject) == bare_subject(source.subject)
            has_author = node.author == source.author
            if patch.is_trivial and not (has_title or has_author):
                continue
            is_same = has_title and has_author and node.authored == source.authored
            is_weak = patch.is_trivial and (not is_same or _is_routine(node))
            evidence = f"the same patch as {source.sha[:7]}"
            yield Match(node, Basis.PATCH, "patch-id", evidence, is_weak=is_weak)
        for node in self._by_patch.get(patch.inverse, ()):
            is_telling = not patch.is_trivial or "revert" in node.subject.lower()
            if is_telling and node.index > source.index and patch != patch.inverse:
                evidence = f"the inverse of {source.sha[:7]}"
                yield Match(node, Basis.PATCH, "inverse-patch", evidence, is_revert=True)

    def of_author(self, source: Node) -> Iterator[Match]:
        for node in self._by_author.get((source.author, source.authored), ()):
            if bare_subject(node.subject) == bare_subject(source.subject):
                evidence = f"the same author, date and subject as {source.sha[:7]}"
                is_weak = _is_routine(node)
                yield Match(node, Basis.AUTHOR, "author-date-subject", evidence, is_weak=is_weak)

    def of_number(self, number: int, titles: list[str], repo: str | None) -> Iterator[Match]:
        """Yield the commits that name a pull request, whose title and subjects are `titles`."""
        for node, mark in self._named.get(number, ()):
            is_revert = mark.rule.meaning == "reverts"
            if is_revert and self._reverts_a_known_sha(node):
                continue
            is_foreign = bool(mark.repo and repo and mark.repo.lower() != repo.lower())
            is_weak = False
            if is_foreign or mark.rule.is_loose:
                words = mark.text if mark.rule.name == "listed-number" else node.subject
                is_weak = not any(are_alike(words, title) for title in titles)
            if not (is_weak and (is_foreign or is_revert or mark.rule.place == "body")):
                yield Match(node, Basis.NUMBER, mark.rule.name, mark.text, is_revert, is_weak)

    def _reverts_a_known_sha(self, node: Node) -> bool:
        """A SHA says exactly what was reverted, so the number or title beside it is not used."""
        return any(
            isinstance(mark.target, str) and self.graph.find(mark.target)
            for mark in node.marked("reverts")
        )

    def named_numbers(self, node: Node) -> list[int]:
        """Return the pull requests of this project that a commit lands or copies, its own first."""
        return [
            mark.target
            for mark in node.marks
            if isinstance(mark.target, int)
            and mark.rule.meaning != "reverts"
            and (not mark.repo or not self._repo or mark.repo.lower() == self._repo)
        ]

    def own_number(self, node: Node) -> int | None:
        """Return the pull request that a message says it lands, unless a copy only kept that."""
        marks = node.marked("pull")
        if not marks or marks[0].target not in self.named_numbers(node):
            return None
        number = int(marks[0].target)
        if not node.branches & self.graph.trunk_bit:
            for other, mark in self._named[number]:
                is_first = other.index < node.index or other.branches & self.graph.trunk_bit
                if mark.rule.meaning == "pull" and is_first and self._is_apart(other, node):
                    return None
        return number

    def _is_apart(self, other: Node, node: Node) -> bool:
        """Whether two commits with one number are copies, and not parts of one pull request."""
        return other.branches != node.branches or other.subject == node.subject

    @cached_property
    def merge_of(self) -> dict[Node, Node]:
        """For each commit, the first merge of a pull request that brought it."""
        found: dict[Node, Node] = {}
        for merge in self.graph.ordered:
            if merge.is_merge and merge.marked("pull"):
                for node in self.graph.brought_by(merge):
                    found.setdefault(node, merge)
        return found

    def stated_pulls(self, node: Node) -> list[int]:
        """Return the pull requests that brought a commit, by its message or else its merge's."""
        for each in (node, self.merge_of.get(node)):
            if each and self.own_number(each):
                marks = each.marked("pull")
                return [int(mark.target) for mark in marks if mark.rule is marks[0].rule]
        return []

    def pulls(self, node: Node) -> list[int]:
        """Return the pull requests that brought a commit, by messages or else by pull refs."""
        return self.stated_pulls(node) or self._pulls_by_head.get(node, [])

    @cached_property
    def _pulls_by_head(self) -> dict[Node, list[int]]:
        """Match the site's heads with the commits that a rebase or a push made of them."""
        found: dict[Node, list[int]] = defaultdict(list)
        for number, sha in sorted(self._pull_heads.items()):
            if number in self._named or not (head := self.graph.read(sha)):
                continue
            if head.is_in_graph:
                found[head].append(number)
                continue
            # A rebase comes after the head, and an original that the head copies comes before it.
            later = [m.node for m in self.of_author(head) if m.node.committed >= head.committed]
            if not later:
                continue
            own = {(node.authored, node.subject) for node in self.graph.outside(head)[0]}
            for node in self.graph.first_parents(later[0]):
                if (node.authored, node.subject) not in own:
                    break
                found[node].append(number)
        return found

    def named_commits(self, node: Node, is_revert: bool) -> list[Node]:
        """Return the commits that a message says it copies, or reverts."""
        marks = [mark for mark in node.marks if (mark.rule.meaning == "reverts") == is_revert]
        found = [self.graph.find(mark.target) for mark in marks if isinstance(mark.target, str)]
        if not any(found):
            found = [
                other
                for mark in marks
                if isinstance(mark.target, int) and mark.target != self.own_number(node)
                for other, _ in self._named[mark.target]
                if self.own_number(other) == mark.target
                and (not mark.repo or mark.repo.lower() == (self._repo or mark.repo.lower()))
                and (not mark.rule.is_loose or are_alike(node.subject, other.subject))
            ]
        return [other for other in dict.fromkeys(found) if other and other is not node]

    def originals(self, node: Node, landed: Node | None = None) -> list[Node]:
        """Return the commits that this one copies: those that it names, or else the first alike.

        `landed` is the commit that landed it, for one that is not in the graph itself.
        """
        landed = landed if landed and not node.is_in_graph else node
        if named := self.named_commits(node, is_revert=False):
            return named
        alike = [
            match.node
            for match in (*self.of_patch(self.patch(node), node), *self.of_author(node))
            if not (match.is_revert or match.is_weak)
            and match.node.index < landed.index
            and not self.graph.is_ancestor(match.node, landed)
        ]
        return sorted(alike, key=lambda n: (not n.branches & self.graph.trunk_bit, n.index))[:1]


@lru_cache(maxsize=4096)
def bare_subject(subject: str) -> str:
    """Return a subject without its numbers, backport markers and case."""
    subject = _LAST_NUMBERS.sub("", subject)
    if _MAY_BE_MARKED.search(subject) or subject.endswith((")", "]")):
        return bare_title(subject).title
    return " ".join(subject.replace("`", "").casefold().split())


def are_alike(one: str, other: str) -> bool:
    """Whether two titles share more than half of the words of the shorter."""
    words = [set(re.findall(r"\w+", bare_subject(title))) for title in (one, other)]
    return 2 * len(words[0] & words[1]) > min(map(len, words))


def _is_routine(node: Node) -> bool:
    """Whether it is a bump or the like, which tools make for each branch on its own."""
    return bool(_ROUTINE.match(bare_subject(node.subject)))
