"""Says what each change is made of. A change is a pull request, or a commit that none brought."""

from collections.abc import Iterable
from functools import cache, cached_property, lru_cache, partial

from prcrawl.changes.landed import landed_patch, proposed_patch
from prcrawl.git.graph import GraphCommit, without_merges
from prcrawl.git.patches import Line, Patch, lines_of
from prcrawl.relations.stated import BORS_TITLE
from prcrawl.store.database import Store
from prcrawl.store.edges import Claims, Edges
from prcrawl.store.lookup import Lookup
from prcrawl.store.pages import load_absence
from prcrawl.urls import Ref, commit_id, number_id, parse_id, same_repo
from prcrawl.words import short_id, short_ids


class Change:
    """A pull request or a pushed commit, whether or not the store has read it."""

    title = ""
    # A pull request's login, or the name in a pushed commit.
    author: str | None = None
    # The branch that a pull request was opened against, and the state on its page.
    base: str | None = None
    state: str | None = None
    # The first commit that has all of it, and its place. A tag there has it, even before the merge.
    head: GraphCommit | None = None
    place = 0

    def __init__(self, lookup: Lookup, origin: str, id_: str) -> None:
        self._lookup, self._graph = lookup, lookup.graph
        ref = parse_id(id_)
        assert ref is not None
        # Set if it is a commit of the stored graph. A link into a fork names the same commit.
        self.commit = self._graph.find(ref.sha)
        self.pull = pull = None if ref.sha else lookup.pull(id_)
        if self.commit:
            ref = Ref("commit", lookup.repo, sha=self.commit.sha)
        elif pull:
            ref = Ref("pull", pull.repo, pull.number)
        self.ref, self.id, self.number, self.sha = ref, ref.id, ref.number, ref.sha
        self.name, self.url = short_id(self.id, lookup.repo), origin + ref.path
        # False if it is in another repository than the crawled one.
        self.is_local = same_repo(ref.repo, lookup.repo)
        self.is_local_pull = self.is_local and not self.sha
        # The commits that it landed as, oldest first, where the stored graph has them.
        self.commits = self._landed_as()
        if self.commits:
            *earlier, last = self.commits
            self.head = earlier[-1] if earlier and last.is_merge else last
            self.place, self.title, self.author = self.head.place, last.subject, self.head.author
        if pull:
            self.url, self.author = pull.url, pull.author
            self.title = (pull.title or "").removeprefix(BORS_TITLE)
            self.base, self.state = pull.base_ref, pull.state

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Change) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)

    def _landed_as(self) -> list[GraphCommit]:
        if not self.is_local_pull:
            return [self.commit] if self.commit else []
        if self.pull:
            return self._graph.in_order(self._lookup.landed_as(self.id))
        return self._graph.of_pull(self.number)

    @cached_property
    def patch(self) -> Patch | None:
        """None if no clone has measured it."""
        if self.commit:
            return self._graph.measured_patch(self.sha)
        patch = landed_patch(self._graph, self.commits)
        if patch is None and self.pull and self.is_local:
            patch = proposed_patch(self._graph, self.pull)
            if self.pull.changed_files == 0:
                return patch or {}
        return patch

    @cached_property
    def edits(self) -> Patch:
        """Its patch, which is empty if it was not measured."""
        return self.patch or {}

    @cached_property
    def lines(self) -> frozenset[Line]:
        return lines_of(self.edits)

    @cached_property
    def written(self) -> dict[str, str]:
        """The subjects of a pull request's commits as they were written, by SHA."""
        return self._lookup.subjects(self.id) if self.is_local_pull else {}

    @cached_property
    def subjects(self) -> list[str]:
        """Its title, and the subjects of its commits as they landed and as they were written."""
        own = (commit.subject for commit in without_merges(self.commits))
        return list(dict.fromkeys(filter(None, [self.title, *own, *self.written.values()])))

    @property
    def ids(self) -> list[str]:
        """The ids by which pages may name it. They know no pull request for some commits."""
        commits = [] if self.pull else self.commits
        return [self.id, *(commit_id(self.ref.repo, commit.sha) for commit in commits)]

    def patch_of(self, shas: set[str]) -> Patch:
        """Return what these of its commits do. With none named, it is all of it."""
        own = without_merges(self.commits)
        is_squash = len(own) == 1 and own[0].sha not in self.written
        # A squash or the last merge stands for the whole change.
        wholes = [commit.sha for commit in self.commits if commit.is_merge or is_squash]
        count = len(self.written if is_squash else own)
        if not 0 < len(shas) < count or shas.intersection(wholes[-1:]):
            return self.edits
        subjects = set(map(self.written.get, shas))
        named = [commit for commit in own if commit.sha in shas or commit.subject in subjects]
        return landed_patch(self._graph, named) or {}


class Catalogue:
    """The changes of one store, each read when it is asked for."""

    def __init__(self, store: Store, merging: str | None = None) -> None:
        """`merging` is the id of a pull request that is to count as if it were merged now."""
        self.store, self.repo, self.merging = store, store.repo, merging
        self.claims = Claims(store)
        self.merges_of = cache(self.claims.merges_of)
        self.lookup = Lookup(store)
        self.graph = self.lookup.graph
        # How a sentence names one id, and a few.
        self.name = partial(short_id, repo=self.repo)
        self.names = partial(short_ids, repo=self.repo)
        self._pulls_of_commits = store.pulls_of_commits
        # The change with an id. For a pull request's commit, that is the commit alone.
        self.change = lru_cache(maxsize=512)(partial(Change, self.lookup, store.origin))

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
        return self.owner(change.commit) if change.commit else change

    def owner(self, commit: GraphCommit) -> Change:
        """Return the change that a commit belongs to."""
        if id_ := self.lookup.owner(commit.sha):
            return self.change(id_)
        for number in filter(None, (commit.pull, *self._pulls_of_commits.get(commit.sha, ()))):
            if self._may_have_landed_unseen(number):
                return self.change(number_id(self.repo, number))
        return self.change(commit_id(self.repo, commit.sha))

    def is_uncredited(self, change: Change) -> bool:
        """Whether it is a commit of which neither git nor the site has said what brought it."""
        if change.commit is None:
            return False
        return not change.commit.pull and change.sha not in self._pulls_of_commits

    def stated_originals(self, change: Change) -> list[Change]:
        """Return what pages say that a change is a backport of."""
        pairs = self.claims.by(change.id)
        return [self.change(pair.edge.target) for pair in pairs if pair.is_backport]

    def holders(self, change: Change) -> list[Change]:
        """Return the merged pull requests that have its last commit, as the top of a stack does."""
        ids = []
        if change.commit:
            ids = self.lookup.merged_holders(change.id)
        elif change.pull and change.state != "open" and not change.commits:
            ids = self.lookup.holders_of(change.pull)
        return list(map(self.change, ids))

    def _may_have_landed_unseen(self, number: int) -> bool:
        """Whether it is a pull request that was not read, or was last read while it was open."""
        id_ = number_id(self.repo, number)
        if pull := self.lookup.pull(id_):
            return pull.state == "open" and self.lookup.has_changed(number)
        absence = load_absence(self.store, id_)
        return not self.lookup.is_issue(id_) and not (absence and absence.is_final)

    def grouped(self, commits: Iterable[GraphCommit]) -> dict[Change, list[GraphCommit]]:
        """Group commits by change, in the order of each one's last. Bare merges are left out."""
        groups: dict[Change, list[GraphCommit]] = {}
        for commit in commits:
            owner = self.owner(commit)
            if owner.number or not commit.is_merge:
                groups[owner] = [*groups.pop(owner, []), commit]
        return groups
