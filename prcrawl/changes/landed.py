"""Finds the commits as which each pull request itself landed, before any copy was made."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import islice, takewhile

from prcrawl.changes.history import claim_key, subject_key
from prcrawl.git.graph import GraphCommit, without_merges
from prcrawl.git.patches import Overlap, Patch, combined, fingerprints, size_of
from prcrawl.items import Pull
from prcrawl.relations.text import are_alike, bare_subject
from prcrawl.store.commit_graph import StoredGraph
from prcrawl.store.lookup import Lookup
from prcrawl.times import shifted
from prcrawl.urls import same_repo

# The commits of one rebase are made within this time.
_REBASE_TIME = timedelta(seconds=60)
# A pull request that someone applied by hand is closed within this time.
_CLOSING_TIME = timedelta(days=1)
# A commit that someone pushed is the pull request's if they have this share of their lines alike.
_ALIKE = 0.6


def proposed_patch(graph: StoredGraph, pull: Pull) -> Patch | None:
    """Return a pull request's patch as its author wrote it, if that was measured."""
    return graph.measured_patch(f"{pull.base_sha}..{pull.head_sha}")


class Landed:
    """Gives each commit to at most one pull request, the surest landings first."""

    def __init__(self, lookup: Lookup) -> None:
        self._graph, self._lookup = lookup.graph, lookup
        # By SHA: the id of its pull request.
        self._owners: dict[str, str] = {}

    def owners(self, pulls: Iterable[Pull]) -> dict[str, str]:
        merges, others = [], []
        for pull in pulls:
            if merge := self._graph.commits.get(pull.merge_commit or ""):
                merges.append((merge.place, pull.id))
            elif pull.state in ("merged", "closed"):
                others.append((pull.state != "merged", pull.id))
        # The earliest merge comes first, since a later one may bring a whole branch.
        for _, id_ in (*sorted(merges), *sorted(others)):
            stored = self._lookup.pull(id_)
            assert stored is not None
            for commit in self._own_commits(stored):
                self._owners.setdefault(commit.sha, id_)
        return self._owners

    def _own_commits(self, pull: Pull) -> list[GraphCommit]:
        merged_as = None
        if pull.state == "merged":
            merged_as = pull.merge_commit
        elif not self._graph.refs.rules:
            # A graph from before format 6 has no patches, so what was found then must do.
            merged_as = pull.landed_as
        if last := self._graph.commits.get(merged_as or ""):
            if last.is_merge:
                return [*self._brought(pull, last), last]
            return self._rebased(pull, last) or [last]
        # The branch that it was merged into may be gone or rewritten, or it was applied by hand.
        named = self._free(pull, self._graph.of_pull(pull.number))
        if named and self._is_its_work(pull, named):
            return named
        return self._by_content(pull)

    def _rebased(self, pull: Pull, last: GraphCommit) -> list[GraphCommit]:
        """Return the commits of the rebase or push that ends with this one."""
        subjects = set(map(bare_subject, self._lookup.subjects(pull.id).values()))
        count = pull.commits_count or len(pull.commits)
        earliest = shifted(last.committed_at, -_REBASE_TIME)

        def is_own(commit: GraphCommit) -> bool:
            if commit.sha in pull.commits:
                return True
            if commit.committed_at < earliest:
                return False
            if commit.pull not in (None, pull.number):
                return False
            # A page may not list all of its commits.
            return bare_subject(commit.subject) in subjects or len(pull.commits) < count

        line = islice(self._graph.first_parents(last), count)
        return list(takewhile(is_own, line))[::-1]

    def _brought(self, pull: Pull, merge: GraphCommit) -> list[GraphCommit]:
        # The commits of a long-lived branch that it merges are changes of their own.
        is_own_head = same_repo(pull.head_repo or "", pull.repo)
        if is_own_head and pull.head_ref in self._graph.refs.branches:
            return []
        brought = self._graph.brought_by(merge)
        listed = [commit for commit in brought if commit.sha in pull.commits]
        # One merge can bring several pull requests.
        if listed and len(listed) == pull.commits_count:
            return listed
        return brought

    def _free(self, pull: Pull, commits: Iterable[GraphCommit]) -> list[GraphCommit]:
        """Keep the commits that are on its base, were made since it opened, and are no other's."""
        graph = self._graph
        free = []
        for commit in commits:
            if commit.sha in self._owners:
                continue
            if commit.pull not in (None, pull.number):
                continue
            if commit.committed_at < (pull.created_at or "") and commit.sha not in pull.commits:
                continue
            if pull.base_ref not in graph.branch_bits or graph.is_on(commit, pull.base_ref):
                free.append(commit)
        return [commit for commit in free if graph.is_on_trunk(commit)] or free

    def _is_its_work(self, pull: Pull, commits: list[GraphCommit]) -> bool:
        """Whether commits that name a pull request have its title or some of its content."""
        if pull.state == "merged":
            return True
        if any(self._is_titled_alike(pull, commit) for commit in commits):
            return True
        proposed = proposed_patch(self._graph, pull)
        if proposed is None:
            return True
        found = Overlap(proposed, self._patch(commits))
        return bool(found.size or found.adapted())

    def _by_content(self, pull: Pull) -> list[GraphCommit]:
        """Find its commits, or a squash of them, among those that name no pull request."""
        graph, proposed = self._graph, proposed_patch(self._graph, pull)
        keys = [*map(subject_key, self._titles(pull)), *map(claim_key, pull.commits)]
        keys += fingerprints(proposed or {})[:5]
        # What its page says that it landed as, and its own commits if they were pushed.
        shas = [*self._lookup.said_to_land_as(pull.id), *pull.commits]
        credited = list(filter(None, map(graph.find, shas)))
        alike = [*graph.with_keys(keys), *credited]
        candidates = self._free(pull, graph.in_order(commit.sha for commit in alike))
        if not proposed:
            return [commit for commit in candidates if self._may_be_applied(pull, commit)]
        found: list[GraphCommit] = []
        for commit in candidates:
            patch = self._patch([commit])
            if patch and Overlap(patch, proposed).size >= _ALIKE * size_of(patch):
                found.append(commit)
                if Overlap(proposed, self._patch(found)).size == size_of(proposed):
                    break
        if Overlap(proposed, self._patch(found)).size >= _ALIKE * size_of(proposed):
            return found
        # A closing commit may be a better fix by someone else, so it must be like this one.
        closers = self._free(pull, credited)
        return [commit for commit in closers if self._is_titled_alike(pull, commit)][:1]

    def _may_be_applied(self, pull: Pull, commit: GraphCommit) -> bool:
        """Without the pull request's patch, a commit with its title, made while it was open, is."""
        if bare_subject(commit.subject) not in map(bare_subject, self._titles(pull)):
            return False
        if pull.state == "merged":
            return True
        if not pull.closed_at:
            return True
        return commit.committed_at <= shifted(pull.closed_at, _CLOSING_TIME)

    def _titles(self, pull: Pull) -> list[str]:
        return [pull.title or "", *self._lookup.subjects(pull.id).values()]

    def _is_titled_alike(self, pull: Pull, commit: GraphCommit) -> bool:
        return any(are_alike(commit.subject, title) for title in self._titles(pull))

    def _patch(self, commits: list[GraphCommit]) -> Patch:
        return landed_patch(self._graph, commits) or {}


def landed_patch(graph: StoredGraph, commits: list[GraphCommit]) -> Patch | None:
    """Return what these commits do together, or None if they were not measured."""
    if not commits:
        return None
    if not graph.refs.rules:
        return None
    last = commits[-1]
    if len(last.parents) == 2:
        return graph.patch(last.sha)
    return combined(graph.patch(commit.sha) for commit in without_merges(commits))
