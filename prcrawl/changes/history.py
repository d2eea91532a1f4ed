"""Copies a clone's history into the store: each commit, what it claims, and its patch."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain

from prcrawl.branch_names import (
    is_development_branch,
    is_release_branch,
    may_be_release_branch,
    natural_key,
)
from prcrawl.git.clone import Clone, stamp_of_seconds
from prcrawl.git.graph import Claim, Graph, GraphCommit, without_merges
from prcrawl.git.objects import CommitObject, MissingObject, Objects
from prcrawl.git.patches import Patch, fingerprints
from prcrawl.relations.text import bare_subject, has_breaking_footer, quoted_subject, read_message
from prcrawl.store.commit_graph import (
    Refs,
    StoredGraph,
    load_commits,
    load_patch,
    save_graph,
    save_keys,
    save_patch,
    save_refs,
    unmeasured_pulls,
)
from prcrawl.store.database import Store
from prcrawl.urls import Ref, host_of, parse_id, same_repo

# Raise this when the same commit gives other claims or keys, so that all are read again.
RULES = 1
# A branch with a code name is judged by at most this many of its own commits.
_COMMITS_TO_READ = 200


def claim_key(target: int | str) -> str:
    """The key of the commits that name this number or SHA."""
    return f"#{target}" if isinstance(target, int) else f"@{target[:7]}"


def subject_key(subject: str) -> str:
    """The key of the commits that have this subject, and of the reverts that quote it."""
    return f'"{bare_subject(subject)}'


def discard_key(sha: str) -> str:
    """The key of the merges that brought this commit, and left out some of its files."""
    return f"-{sha}"


class History:
    """Reads a clone into the store. A commit that the store has is not read again."""

    def __init__(self, store: Store, clone: Clone, objects: Objects) -> None:
        self._store, self._clone, self._objects = store, clone, objects
        self._repo, self._host = store.repo, host_of(store.origin)
        self._highest_pull = max(clone.pull_heads, default=math.inf)

    def save(self, refs: Refs, also_branches: Collection[str], also_shas: Collection[str]) -> bool:
        """Fill in the branches and tags, and save them. Returns whether any has changed."""
        clone, stored = self._clone, StoredGraph(self._store)
        old = stored.refs
        refs.trunk, refs.rules = clone.trunk, RULES
        refs.release_config = self._release_config()
        # A branch that an earlier crawl was asked for stays, so that its answers do.
        also_branches = {*also_branches, *self._store.branch_crawls}
        refs.branches = {name: clone.branches[name] for name in self._long_lived(also_branches)}
        is_same = (old.rules, old.trunk, old.branches) == (RULES, refs.trunk, refs.branches)
        if is_same and old.tags == clone.tags and all(map(stored.find, also_shas)):
            refs.tags = old.tags
            save_refs(self._store, refs)
            return False
        with self._store.transaction():
            tips = [*refs.branches.values(), *clone.tags.values(), *also_shas]
            commits = self._read_commits(tips, old.rules)
        tags = sorted(clone.tags.items(), key=lambda tag: natural_key(tag[0]))
        refs.tags = dict(sorted(tags, key=lambda tag: commits[tag[1]].place))
        save_graph(self._store, refs, commits)
        return True

    def measure_pulls(self) -> None:
        """Store the patches of the pull requests that are open, or landed in an unusual way."""
        with self._store.transaction():
            for base, head in unmeasured_pulls(self._store):
                with suppress(MissingObject):
                    save_patch(self._store, f"{base}..{head}", self._objects.patch(base, head))
                    self._store.mark_tables_outdated()

    def _release_config(self) -> str:
        trunk = self._clone.branches[self._clone.trunk]
        names = (".github/release.yml", ".github/release.yaml")
        found = self._clone.run("ls-tree", "--name-only", trunk, *names).split()
        return self._clone.run("show", f"{trunk}:{found[-1]}") if found else ""

    def _long_lived(self, also: Collection[str]) -> list[str]:
        """Return the branches that the project keeps and releases from, the trunk first."""
        clone = self._clone
        known = {clone.trunk, *filter(is_release_branch, clone.branches)}
        known.update(filter(is_development_branch, clone.branches))
        possible = filter(may_be_release_branch, clone.branches.keys() - known)
        found = known | {name for name in possible if self._has_releases(name, known)}
        found |= clone.branches.keys() & also
        return sorted(found, key=lambda name: (name != clone.trunk, natural_key(name)))

    def _has_releases(self, name: str, known: Collection[str]) -> bool:
        """Whether it has a tag of its own, or takes backports through pull requests or `-x`."""
        clone = self._clone
        tip, tagged = clone.branches[name], set(clone.tags.values())
        own = clone.run(
            *("rev-list", "--first-parent", f"--max-count={_COMMITS_TO_READ}", "--stdin"),
            lines=[tip, *(f"^{clone.branches[other]}" for other in known)],
        ).split()
        if not own:
            return name.isalpha() and tip in tagged
        if not tagged.isdisjoint(own):
            return True
        claims = [self._claims(self._objects.commit(sha)) for sha in own]
        if 2 * claims.count([]) > len(own):
            return False
        return name.isalpha() or any(claim.relation == "backport_of" for claim in chain(*claims))

    def _read_commits(self, tips: list[str], old_rules: int) -> dict[str, GraphCommit]:
        stored = load_commits(self._store) if old_rules == RULES else {}
        listed = self._clone.run("rev-list", "--date-order", "--reverse", "--stdin", lines=tips)
        commits: dict[str, GraphCommit] = {}
        graph = Graph(commits)
        for place, sha in enumerate(listed.split()):
            commit = commits[sha] = stored.get(sha) or self._read_commit(sha)
            commit.place, commit.pull = place, None
            if commit.is_merge and sha not in stored:
                self._inspect_merge(commit, graph.brought_by(commit))
        _attribute_by_messages(graph, self._clone.branches[self._clone.trunk])
        self._attribute_by_heads(graph)
        return commits

    def _read_commit(self, sha: str) -> GraphCommit:
        found = self._objects.commit(sha)
        commit = GraphCommit(
            sha=sha,
            parents=found.parents,
            subject=found.subject,
            committed_at=stamp_of_seconds(found.time),
            claims=self._claims(found),
            author=found.author,
            authored_at=stamp_of_seconds(found.author_time),
            credits=found.credits,
            is_breaking=has_breaking_footer(found.message),
        )
        patch = self._objects.patch(found.first_parent, sha)
        save_patch(self._store, sha, patch)
        save_keys(self._store, sha, _keys(commit, patch))
        return commit

    def _claims(self, commit: CommitObject) -> list[Claim]:
        claims = []
        for said in read_message(self._repo, commit.sha, commit.message, host=self._host):
            ref = parse_id(said.target)
            if ref and self._may_be_own(ref):
                target, is_partial = ref.sha or ref.number, said.extent == "part"
                claims.append(Claim(said.relation, target, said.rule, said.text, is_partial))
        return claims

    def _may_be_own(self, ref: Ref) -> bool:
        """A link into a fork names the same commit, but a number there is another's."""
        if ref.sha:
            return True
        return ref.number <= self._highest_pull and same_repo(ref.repo, self._repo)

    def _inspect_merge(self, merge: GraphCommit, brought: list[GraphCommit]) -> None:
        """Note if a merge imports another history, or leaves out what it seems to bring."""
        if any(not commit.parents for commit in brought):
            for commit in brought:
                commit.is_imported = True
        kept = self._files(merge)
        left_out = {commit.sha: self._files(commit) - kept for commit in without_merges(brought)}
        paths = set().union(*left_out.values())
        if not paths:
            return
        if len(merge.parents) > 2:
            return
        # The merge may have had no need of those files, as when both sides made the same change.
        undone = self._objects.patch(merge.parents[1], merge.sha, only=paths)
        if undone:
            save_patch(self._store, discard_key(merge.sha), undone)
            shas = (sha for sha, own in left_out.items() if not own.isdisjoint(undone))
            save_keys(self._store, merge.sha, map(discard_key, shas))

    def _files(self, commit: GraphCommit) -> set[str]:
        return set(load_patch(self._store, commit.sha) or ())

    def _attribute_by_heads(self, graph: Graph) -> None:
        """Match the site's heads with the commits that a rebase or a push made of them."""
        named = set()
        unattributed = defaultdict(list)
        for commit in graph.commits.values():
            named.add(commit.pull)
            if commit.pull is None:
                unattributed[commit.authored_at, commit.subject].append(commit)
        heads = self._clone.pull_heads
        for number in sorted(heads.keys() - named):
            with suppress(MissingObject):
                _attribute(self._rebased(graph, heads[number], unattributed), number)

    def _rebased(
        self, graph: Graph, head: str, unattributed: Mapping[tuple[str, str], list[GraphCommit]]
    ) -> Iterator[GraphCommit]:
        """Yield the commits that have the authorship of a head and of its parents, newest first."""
        if head in graph.commits:
            yield graph.commits[head]
            return
        written = self._objects.commit(head)
        alike = unattributed.get(_authorship(written), [])
        # A rebase comes after the head, and an original that the head copies comes before it.
        written_at = stamp_of_seconds(written.time)
        later = (commit for commit in alike if commit.committed_at >= written_at)
        for commit in graph.first_parents(next(later, None)):
            if (commit.authored_at, commit.subject) != _authorship(written):
                return
            yield commit
            if not written.first_parent:
                return
            if written.first_parent in graph.commits:
                return
            written = self._objects.commit(written.first_parent)


def _keys(commit: GraphCommit, patch: Patch) -> Iterator[str]:
    """Yield the keys that find a commit: what it claims, its subject and its edits."""
    for claim in commit.claims:
        yield claim_key(claim.target)
    if not commit.is_merge:
        yield subject_key(quoted_subject(commit.subject) or commit.subject)
    # Any other merge repeats the patches of a whole branch.
    if not commit.is_merge or _landed_number(commit):
        yield from fingerprints(patch)


def _authorship(commit: CommitObject) -> tuple[str, str]:
    return stamp_of_seconds(commit.author_time), commit.subject


def _landed_number(commit: GraphCommit) -> int | None:
    """Return the pull request that a commit's message says it lands."""
    if commit.is_imported:
        return None
    for claim in commit.claims:
        if claim.relation == "lands" and isinstance(claim.target, int):
            return claim.target
    return None


def _attribute_by_messages(graph: Graph, trunk: str) -> None:
    """Give each commit the pull request that its message names, or else that of its merge."""
    on_trunk = graph.between([], [graph.commits[trunk]])
    last_of_number: dict[int, GraphCommit] = {}
    for commit in (*on_trunk, *graph.commits.values()):
        if commit.pull:
            continue
        if not (number := _landed_number(commit)):
            continue
        # A copy keeps its original's number. The further commits of one landing follow each other.
        last = last_of_number.get(number)
        if last is None or last.sha in commit.parents[:1]:
            commit.pull, last_of_number[number] = number, commit
    for commit in graph.commits.values():
        if commit.is_merge and commit.pull:
            _attribute(graph.brought_by(commit), commit.pull)


def _attribute(commits: Iterable[GraphCommit], number: int) -> None:
    """Give a pull request those of the commits that have none yet."""
    for commit in commits:
        if not commit.pull:
            commit.pull = number
