"""Says what each change is made of. A change is a pull request, or a commit that none brought."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from prcrawl.changes.landed import landed_patch, proposed_patch
from prcrawl.git.graph import GraphCommit, without_merges
from prcrawl.git.patches import Line, Patch, lines_of
from prcrawl.items import Pull
from prcrawl.store.database import Store
from prcrawl.store.edges import Claims, Edges
from prcrawl.store.lookup import Lookup
from prcrawl.store.pages import load_absence
from prcrawl.urls import Ref, commit_id, number_id, parse_id, same_repo
from prcrawl.words import short_id, short_ids


@dataclass(eq=False)
class Change:
    """A pull request or a pushed commit, whether or not the store has read it."""

    ref: Ref
    # False if it is in another repository than the crawled one.
    is_local: bool
    pull: Pull | None
    # The commits that it landed as, oldest first, where the stored graph has them.
    commits: list[GraphCommit]
    # None if no clone has measured it.
    patch: Patch | None
    # The subjects of a pull request's commits as they were written, by SHA.
    written: dict[str, str]

    def __post_init__(self) -> None:
        self.id, self.number, self.sha = self.ref.id, self.ref.number, self.ref.sha
        # Its patch, which is empty if it was not measured.
        self.edits = self.patch or {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Change) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def title(self) -> str:
        if self.pull:
            return self.pull.title or ""
        return self.commits[-1].subject if self.commits else ""

    @property
    def author(self) -> str | None:
        """A pull request's login, or the name in a pushed commit."""
        if self.pull:
            return self.pull.author
        return self.head.author if self.head else None

    @property
    def base(self) -> str | None:
        """The branch that a pull request was opened against."""
        return self.pull.base_ref if self.pull else None

    @cached_property
    def lines(self) -> frozenset[Line]:
        return lines_of(self.edits)

    @property
    def head(self) -> GraphCommit | None:
        """The first commit that has all of it. A tag there has it, even before the merge."""
        if len(self.commits) > 1 and self.commits[-1].is_merge:
            return self.commits[-2]
        return self.commits[-1] if self.commits else None

    @cached_property
    def subjects(self) -> list[str]:
        """Its title, and the subjects of its commits as they landed and as they were written."""
        own = (commit.subject for commit in without_merges(self.commits))
        return list(dict.fromkeys(filter(None, [self.title, *own, *self.written.values()])))


class Catalogue:
    """The changes of one store, each read when it is asked for."""

    def __init__(self, store: Store, merging: str | None = None) -> None:
        """`merging` is the id of a pull request that is to count as if it were merged now."""
        self.store, self.repo, self.merging = store, store.repo, merging
        self.claims = Claims(store)
        self.lookup = Lookup(store)
        self.graph = self.lookup.graph
        self._pulls_of_commits = store.pulls_of_commits
        # The change with an id. For a pull request's commit, that is the commit alone.
        self.change = lru_cache(maxsize=4096)(self._read_change)

    @cached_property
    def trunk(self) -> str | None:
        by_pages = (branch.name for branch in self.claims.branches() if branch.is_trunk)
        return self.graph.trunk or next(by_pages, None)

    @cached_property
    def edges(self) -> Edges:
        return Edges(self.store)

    def change_of(self, id_: str) -> Change:
        """Like `change`, but a commit stands for the pull request that brought it."""
        change = self.change(id_)
        if change.sha and change.commits:
            return self.owner(change.commits[0])
        return change

    def owner(self, commit: GraphCommit) -> Change:
        """Return the change that a commit belongs to."""
        if id_ := self.lookup.owner(commit.sha):
            return self.change(id_)
        for number in filter(None, (commit.pull, *self._pulls_of_commits.get(commit.sha, ()))):
            if self._may_have_landed_unseen(number):
                return self.change(number_id(self.repo, number))
        return self.change(commit_id(self.repo, commit.sha))

    def is_attributed(self, commit: GraphCommit) -> bool:
        """Whether git or the site has said which pull request brought it, if any did."""
        return bool(commit.pull) or commit.sha in self._pulls_of_commits

    def stated_originals(self, change: Change) -> list[Change]:
        """Return what pages say that a change is a backport of."""
        pairs = self.claims.by(change.id)
        return [self.change(pair.edge.target) for pair in pairs if pair.is_backport]

    def holders(self, change: Change) -> list[Change]:
        """Return the merged pull requests that have its last commit, as the top of a stack does."""
        if change.sha and change.commits:
            return list(map(self.change, self.lookup.merged_holders(change.id)))
        if change.commits or change.pull is None or change.pull.state == "open":
            return []
        return list(map(self.change, self.lookup.holders_of(change.pull)))

    def patch_of(self, change: Change, shas: Collection[str]) -> Patch:
        """Return what these commits of a change do. With none named, it is all of it."""
        own = without_merges(change.commits)
        is_squash = len(own) == 1 and own[0].sha not in change.written
        # A squash or the last merge stands for the whole change.
        wholes = [commit.sha for commit in change.commits if commit.is_merge or is_squash]
        if not shas:
            return change.edits
        if wholes and wholes[-1] in shas:
            return change.edits
        if len(shas) >= max(len(own), len(change.written) * is_squash):
            return change.edits
        subjects = set(map(change.written.get, shas))
        named = [commit for commit in own if commit.sha in shas or commit.subject in subjects]
        return landed_patch(self.graph, named) or {}

    def _may_have_landed_unseen(self, number: int) -> bool:
        """Whether it is a pull request that was not read, or was last read while it was open."""
        id_ = number_id(self.repo, number)
        if pull := self.lookup.pull(id_):
            return pull.state == "open" and self.lookup.has_changed(number)
        absence = load_absence(self.store, id_)
        return not self.lookup.is_issue(id_) and not (absence and absence.is_final)

    def _read_change(self, id_: str) -> Change:
        ref = parse_id(id_)
        assert ref is not None
        # Only the SHA is compared, because a link into a fork names the same commit.
        if commit := self.graph.find(ref.sha):
            ref = Ref("commit", self.repo, sha=commit.sha)
            return Change(ref, True, None, [commit], self.graph.measured_patch(commit.sha), {})
        pull, is_local = self.lookup.pull(id_), same_repo(ref.repo, self.repo)
        if pull:
            ref = Ref("pull", pull.repo, pull.number)
        if ref.sha or not is_local:
            return Change(ref, is_local, pull, [], None, {})
        if pull is None:
            commits = self.graph.of_pull(ref.number)
            return Change(ref, True, None, commits, landed_patch(self.graph, commits), {})
        commits = self.graph.in_order(self.lookup.landed_as(id_))
        patch = landed_patch(self.graph, commits)
        if patch is None:
            patch = proposed_patch(self.graph, pull)
        if patch is None and pull.changed_files == 0:
            patch = {}
        return Change(ref, True, pull, commits, patch, self.lookup.subjects(id_))

    def url(self, change: Change) -> str:
        return change.pull.url if change.pull else self.store.origin + change.ref.path

    def name(self, id_: str) -> str:
        return short_id(id_, self.repo)

    def names(self, ids: Iterable[str]) -> str:
        """Name a few changes in a sentence."""
        return short_ids(ids, self.repo)

    def grouped(self, commits: Iterable[GraphCommit]) -> dict[Change, list[GraphCommit]]:
        """Group commits by change, in the order of each one's last. Bare merges are left out."""
        groups: dict[Change, list[GraphCommit]] = {}
        for commit in commits:
            owner = self.owner(commit)
            if owner.number or not commit.is_merge:
                groups[owner] = [*groups.pop(owner, []), commit]
        return groups
