"""Finds the commits as which a pull request itself landed, before any copy was made."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from prcrawl.git.graph import by_index
from prcrawl.git.matches import Basis, Matches, are_alike, bare_subject
from prcrawl.git.objects import Node, Patch
from prcrawl.items import Event, Pull


@dataclass
class Change:
    """A pull request's change, as the commits that are known to carry it."""

    # The commits that it landed as, oldest first. The last is its merge commit.
    own: list[Node]
    # Commits that each carry all of it.
    wholes: list[Node] = field(default_factory=list)
    # For each of its commits, the forms that it has: as it was written, and as it was rebased.
    parts: list[list[Node]] = field(default_factory=list)
    # The patch of all its commits together.
    total: Patch | None = None


class Proposal:
    """A pull request's commits as its author wrote them, as far as the clone and events tell."""

    def __init__(self, matches: Matches, pull: Pull, events: list[Event]) -> None:
        self.matches, self.graph, self.pull = matches, matches.graph, pull
        subjects = {
            _sha_of(event): (event.body or "").partition("\n")[0].strip()
            for event in events
            if event.kind == "committed" and event.target
        }
        self.closers = {_sha_of(event) for event in events if event.kind == "closed"}
        shas = pull.commits or list(subjects)
        self.head = self.graph.read(pull.head_sha or (shas[-1] if shas else None))
        outside, self.base = self.graph.outside(self.head) if self.head else ([], None)
        # The page's list may be cut short, so the clone's is used where there is one. A commit
        # that the clone lacks gets a node with only its subject, and with `committed` 0.
        nodes = outside or [
            self.graph.read(sha) or Node(sha, subjects.get(sha, "")) for sha in shas
        ]
        self.commits = [node for node in nodes if not node.is_merge]
        self.titles = [pull.title or "", *(node.subject for node in self.commits)]
        created = pull.created_at
        self.created = datetime.fromisoformat(created).timestamp() if created else 0

    def change(self) -> Change | None:
        """Return what landed, or None if git shows no landing."""
        if self.pull.state == "closed":
            return self._by_number() or self._by_content()
        if merge := self.graph.nodes.get(self.pull.merge_commit or ""):
            return self._ending_at(merge)
        # The branch that it was merged into may be gone, or may have been rewritten.
        if merge := self.graph.read(self.pull.merge_commit):
            return self._by_number() or self._squashed([merge])
        return self._by_number() or self._by_content()

    def _ending_at(self, last: Node) -> Change:
        """Return the change that landed as this merge, squash or last commit of a rebase."""
        if not last.is_merge:
            return self._rebased(last) or self._squashed([last])
        brought = self.graph.brought_by(last)
        # One merge can bring several pull requests.
        shas = set(self.pull.commits)
        listed = [node for node in brought if node.sha in shas]
        is_shared = bool(listed) and len(listed) == self.pull.commits_count
        own = listed if is_shared else brought
        parts = [[node] for node in own if not node.is_merge and self.matches.patch(node)]
        return Change([*own, last], [last], parts, self.graph.objects.patch(last))

    def _rebased(self, last: Node) -> Change | None:
        """Pair the commits that end at `last` with the pull request's, if there are several."""
        left, parts = list(self.commits), []
        for node in islice(self.graph.first_parents(last), len(left)):
            same = [each for each in left if self._is_rebased(each, node, last)]
            if node.is_merge or not same:
                break
            left.remove(same[-1])
            parts.append([node, same[-1]])
        if len(parts) < 2:
            return None
        own = [forms[0] for forms in reversed(parts)]
        base = next(iter(self.graph.parents(own[0])), None)
        total = self.graph.objects.patch(last, base) if base else None
        return Change(own, [], [forms for forms in parts if self.matches.patch(forms[0])], total)

    def _is_rebased(self, written: Node, node: Node, last: Node) -> bool:
        """Whether `node` is what the rebase that ends at `last` made of `written`."""
        if written.committed:
            is_same = (written.author, written.authored) == (node.author, node.authored)
            return is_same and bare_subject(written.subject) == bare_subject(node.subject)
        if self.matches.own_number(node) not in (None, self.pull.number):
            return False
        if written.subject:
            return bare_subject(written.subject) == bare_subject(node.subject)
        # Nothing is known of the written commit, but one rebase makes its commits at one time.
        return not last.marked("pull") and abs(last.committed - node.committed) <= 2

    def _squashed(self, own: list[Node]) -> Change:
        parts = [[node] for node in self.commits if self._is_new(node, own[0])]
        total = None
        if self.head and self.base and len(self.commits) > 1 and not self.head.is_in_graph:
            total = self.graph.objects.patch(self.head, self.base)
        return Change(own, own, parts, total)

    def _is_new(self, node: Node, landed: Node) -> bool:
        """False for an empty commit, and for one of an earlier pull request that this built on."""
        if not node.committed:
            return True
        patch = self.matches.patch(node)
        alike = (*self.matches.of_author(node), *self.matches.of_patch(patch, node))
        return bool(patch) and not any(
            match.node is not landed
            and not match.is_revert
            and self.graph.is_ancestor(match.node, landed)
            for match in alike
        )

    def _on_base(self, nodes: list[Node]) -> list[Node]:
        """Keep the commits on the base branch, or on the trunk or any branch if that is gone."""
        if bit := self.graph.bits.get(self.pull.base_ref or ""):
            return [node for node in nodes if node.branches & bit]
        return [node for node in nodes if node.branches & self.graph.trunk_bit] or nodes

    def _by_number(self) -> Change | None:
        """Find the commits whose messages say that they land this pull request."""
        number = self.pull.number
        named = [
            match.node
            for match in self.matches.of_number(number, self.titles, self.pull.repo)
            if not (match.is_revert or match.is_weak)
            and match.node.committed >= self.created
            and number in self.matches.stated_pulls(match.node)
        ]
        if not (named := sorted(set(self._on_base(named)), key=by_index)):
            return None
        # A change that was reverted and landed again bears the number twice.
        first = list({node.subject: node for node in reversed(named)}.values())[::-1]
        if len(first) == 1 or first[-1].is_merge:
            return self._ending_at(first[-1])
        first.sort(key=by_index)
        return self._rebased(first[-1]) or Change(first, [], [[node] for node in first])

    def _by_content(self) -> Change | None:
        """Find its commits, or a squash of them, on its base branch."""
        if not self.commits:
            return None
        forms = [self._pushed(node, self.matches.patch(node)) for node in self.commits]
        if all(forms) and max(Counter(forms).values()) == 1:
            pairs = [[new, old] for new, old in zip(forms, self.commits, strict=True) if new]
            own = sorted((pair[0] for pair in pairs), key=by_index)
            return Change(own, own if len(own) == 1 else [], pairs)
        if self.head and self.base and not self.head.is_in_graph and len(self.commits) > 1:
            total = self.graph.objects.patch(self.head, self.base)
            if squash := self._pushed(Node("", self.pull.title or ""), total):
                return self._squashed([squash])
        # A closing commit may be a better fix by someone else, so it must be like this one.
        closers = [self.graph.nodes[sha] for sha in sorted(self.closers & self.graph.nodes.keys())]
        for node in self._on_base(closers):
            if self._is_unclaimed(node) and self._is_like(node):
                return self._ending_at(node)
        return None

    def _is_like(self, node: Node) -> bool:
        """Whether a commit merges this pull request's head, or has one of its titles."""
        if node.is_merge:
            return bool(self.head and self.head.sha in node.parents[1:])
        if any(commit.author == node.author for commit in self.commits):
            return any(are_alike(node.subject, title) for title in self.titles)
        return bare_subject(node.subject) in map(bare_subject, self.titles)

    def _pushed(self, written: Node, patch: Patch | None) -> Node | None:
        """Return the copy of this commit that someone pushed to the base branch."""
        found = [written] if written.is_in_graph else []
        named = self.matches.of_sha(written.sha)
        alike = (*named, *self.matches.of_patch(patch, written), *self.matches.of_author(written))
        found += [
            match.node
            for match in alike
            if not match.is_revert
            and (not match.is_weak or match.node.sha in self.closers)
            and (match.node.committed >= self.created or match.basis == Basis.SHA)
            and not (self.base and self.graph.is_ancestor(match.node, self.base))
        ]
        return next(filter(self._is_unclaimed, self._on_base(found)), None)

    def _is_unclaimed(self, node: Node) -> bool:
        """False if this pull request was closed, and the commit says that it lands another."""
        pulls = self.matches.stated_pulls(node)
        return not pulls or self.pull.number in pulls or self.pull.state == "merged"


def _sha_of(event: Event) -> str:
    return (event.target or "").rpartition("@")[2]
