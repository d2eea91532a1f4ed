"""Joins the stored graph with the pages: whose commit is whose, and what copies or reverts what.

A change is a pull request, or a commit that no pull request brought. It is known by its id.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

from prcrawl.changes.trust import Doubts
from prcrawl.errors import PrcrawlError
from prcrawl.items import Cause, Extent, Landing, Pull, Relation
from prcrawl.relations.facts import is_in_repo
from prcrawl.relations.landed import OWN_LANDINGS
from prcrawl.relations.marked import WRITTEN_LINK
from prcrawl.relations.stated import relands_of
from prcrawl.report.releases.ancestry import CommitGraph
from prcrawl.report.writing import listed
from prcrawl.store.commit_graph import Refs, StoredGraph, load_refs
from prcrawl.store.database import Store
from prcrawl.store.doubts import Doubt, Remedy, find_doubts
from prcrawl.store.edges import Edges
from prcrawl.store.nodes import short_id
from prcrawl.store.pages import load_item, load_record, load_rows
from prcrawl.store.remedies import describe, remedy_command
from prcrawl.urls import commit_id, number_id, parse_id

_MOST_NAMED = 5
_NO_REFS = Refs(trunk="", branches={}, tags={}, tag_dates={}, fingerprint="", read_at="")


class Changes:
    """The changes of one store, each read when it is asked for.

    Without a stored graph, `graph` is empty and `clone_doubts` says so.
    """

    def __init__(self, store: Store, edges: Edges) -> None:
        self.store, self.repo, self.edges = store, store.repo, edges
        self.refs = load_refs(store) or _NO_REFS
        self.graph = CommitGraph(self.refs, StoredGraph(store))
        self._pulls_of_commits = store.pulls_of_commits
        self._pulls: dict[str, Pull | None] = {}
        self._own: dict[str, list[str]] = {}
        self._edges_by_change: dict[str, list[tuple[str, str, Relation]]] = {}

    @cached_property
    def doubts(self) -> Doubts:
        return Doubts(find_doubts(self.store))

    @cached_property
    def _doubts_of_stored(self) -> Doubts:
        return Doubts(find_doubts(self.store, with_unread=False))

    def clone_doubts(self, branches: Collection[str]) -> list[Doubt]:
        """Say why the stored graph cannot be trusted for these branches."""
        if self.refs is _NO_REFS:
            why = "the store has no commits or tags, which only a crawl with `git` saves"
            return [Doubt(scope="refs", cause=Cause.CLONE, why=why)]
        return self._doubts_of_stored.about_branches(branches)

    def page_doubts(self, ids: Iterable[str]) -> list[Doubt]:
        """Say why the store may not know what these changes copy or revert."""
        doubts = []
        for ref in filter(None, map(parse_id, filter(self.is_own, ids))):
            if ref.number:
                known = self._doubts_of_stored if self.pull(ref.id) else self.doubts
                doubts += known.about_landing(ref.number)
        return doubts

    def crawl_command(self, doubts: list[Doubt], **narrowing: object) -> str:
        """Return the crawl with git that removes these doubts."""
        remedy = next((d.remedy for d in doubts if d.remedy.first or d.remedy.arguments), Remedy())
        return remedy_command(self.store, remedy, needs_git=True, **narrowing)

    def refuse_if_in_doubt(self, doubts: list[Doubt], **narrowing: object) -> None:
        """Raise an error if there is a doubt, and name the crawl that would clear it."""
        if doubts:
            command = self.crawl_command(doubts, **narrowing)
            raise PrcrawlError(f"{'; '.join(describe(doubts))}. Run `{command}`")

    def pull(self, id_: str) -> Pull | None:
        """Return the pull request, if it is in the tables."""
        if id_ not in self._pulls:
            item = load_item(self.store, id_) if "#" in id_ else None
            record = load_record(self.store, id_) if item and item.role else None
            self._pulls[id_] = record if isinstance(record, Pull) else None
        return self._pulls[id_]

    def is_unread(self, id_: str) -> bool:
        """Whether the id may be a pull request of this repository that a crawl could still read."""
        return not self.pull(id_) and bool(self.page_doubts([id_]))

    def is_own(self, id_: str) -> bool:
        return is_in_repo(id_, self.repo)

    def landings(self, id_: str) -> list[Landing]:
        return load_rows(self.store, id_, "landings") if self.pull(id_) else []

    def title(self, id_: str) -> str:
        if pull := self.pull(id_):
            return pull.title or ""
        commit = self.graph.commits.get(id_.partition("@")[2])
        return commit.subject if commit else ""

    def url(self, id_: str) -> str:
        ref = parse_id(id_)
        return self.store.origin + ref.path if ref else ""

    def names(self, ids: Iterable[str]) -> str:
        """Name a few changes in a sentence."""
        names = [short_id(id_, self.repo) for id_ in dict.fromkeys(ids)]
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1:,} more"]
        return listed(names)

    def _own_commits(self, id_: str) -> list[str]:
        if id_ not in self._own:
            rows = self.landings(id_) if self.is_own(id_) else []
            own = (sha for row in rows if row.how in OWN_LANDINGS for sha in row.commits)
            self._own[id_] = self.graph.in_order(own)
        return self._own[id_]

    def _landing_order(self, id_: str) -> tuple[int, int, int]:
        """Rank the pull requests that brought one commit, so that one merging a branch is last."""
        own = self._own_commits(id_)
        return self.graph.place(own[-1]), len(own), int(id_.partition("#")[2])

    def owner(self, sha: str) -> str:
        """Return the change that a commit belongs to."""
        if sha in self.graph.commits and (owners := self.edges.landed_as(sha)):
            return min(owners, key=self._landing_order)
        commit = self.graph.commits.get(sha)
        for number in (commit and commit.pull, *self._pulls_of_commits.get(sha, ())):
            id_ = number_id(self.repo, number or 0)
            pull = self.pull(id_) if number else None
            # A pull request whose own commits are known did not bring this one, whatever it says.
            is_unplaced = pull and pull.state == "merged" and not self._own_commits(id_)
            is_in_doubt = number and not self._own_commits(id_) and self.page_doubts([id_])
            if is_unplaced or is_in_doubt:
                return id_
        return commit_id(self.repo, sha)

    def commits_of(self, id_: str) -> list[str]:
        """Return the commits that a change itself landed as, oldest first."""
        if not (ref := parse_id(id_)):
            return []
        if ref.sha:
            return list(filter(None, [self.graph.find(ref.sha)]))
        named = self.graph.commits.of_pull(ref.number) if self.is_own(id_) else []
        return self._own_commits(id_) or named

    def grouped(self, shas: Iterable[str]) -> dict[str, list[str]]:
        """Group commits by change, in the order of each one's last. Bare merges are left out."""
        found: dict[str, list[str]] = {}
        for sha in shas:
            id_ = self.owner(sha)
            if "#" in id_ or not self.graph.is_merge(sha):
                found[id_] = found.pop(id_, [])
                found[id_].append(sha)
        return found

    def unread_in(self, groups: dict[str, list[str]], *tips: str) -> list[Doubt]:
        """Return doubts about the changes in `groups`, which are in the history of `tips`."""
        doubts = self.page_doubts(groups)
        pulls = filter(None, map(self.pull, groups))
        if unplaced := [pull.id for pull in pulls if pull.landings_complete is None]:
            why = f"the last read of {self.names(unplaced)} was without `git`"
            doubts.append(Doubt(scope="refs", cause=Cause.CLONE, why=why))
        line = {sha for tip in tips for sha in self.graph.first_parents(tip)}
        # A commit that no page or message credits may still have come with a pull request.
        uncredited = [
            id_
            for id_, (sha, *_) in groups.items()
            if "@" in id_
            and sha in line
            and sha not in self._pulls_of_commits
            and not self.graph.commits[sha].pull
        ]
        if uncredited and self.doubts.may_lack_pulls:
            why = f"a pull request that was not read may be behind {self.names(uncredited)}"
            doubts.append(Doubt(scope="refs", cause=Cause.UNREAD, why=why))
        return doubts

    def change_of(self, id_: str) -> str:
        """Return the change that one end of a relation belongs to."""
        if "@" in id_:
            sha = self.graph.find(id_.partition("@")[2])
            return self.owner(sha) if sha else id_
        pull = self.pull(id_)
        return pull.id if pull else id_

    @cached_property
    def _commits_by_site(self) -> dict[str, list[str]]:
        """The commits that the site, and not git, attributes to each pull request."""
        found = defaultdict(list)
        for sha, numbers in self._pulls_of_commits.items():
            for number in numbers:
                found[number_id(self.repo, number)].append(sha)
        return dict(found)

    def _edges_near(self, id_: str) -> list[tuple[str, str, Relation]]:
        """Return each backport or revert at a change or its commits, as (source, target, edge)."""
        if id_ not in self._edges_by_change:
            shas = {*self.commits_of(id_), *self._commits_by_site.get(id_, ())}
            ends = {id_, *(end for sha in shas for end in self.edges.ids_of_commit(sha))}
            edges = {
                (edge.source.lower(), edge.relation, edge.target.lower()): edge
                for end in ends
                for edge in self.edges.touching(end)
                if edge.relation in ("backport_of", "reverts")
            }
            self._edges_by_change[id_] = [
                (self.change_of(edge.source), self.change_of(edge.target), edge)
                for _, edge in sorted(edges.items())
            ]
        return self._edges_by_change[id_]

    def edges_from(self, id_: str, relation: str) -> list[Relation]:
        near = self._edges_near(id_)
        return [
            e for source, target, e in near if e.relation == relation and source == id_ != target
        ]

    def edges_to(self, id_: str, relation: str) -> list[Relation]:
        near = self._edges_near(id_)
        return [
            e for source, target, e in near if e.relation == relation and target == id_ != source
        ]

    def referrers(self, id_: str) -> list[str]:
        """Return whatever mentions a change, by more than a link in its talk."""
        edges = [
            edge
            for edge in self.edges.touching(id_)
            if any(evidence.rule != WRITTEN_LINK for evidence in edge.evidence)
        ]
        return [e.source for e in edges if e.relation == "references" and e.source != id_]

    def copied(self, id_: str) -> dict[str, Extent]:
        """Return the changes that this one directly copies, and how much of each."""
        found: dict[str, Extent] = {}
        for edge in self.edges_from(id_, "backport_of"):
            target = self.change_of(edge.target)
            if self.commits_of(target) or self.pull(target) or self.is_unread(target):
                found[target] = min(found.get(target, "whole"), edge.extent or "whole")
        for sha in self.commits_of(id_):
            for original in self.graph.commits[sha].copy_of:
                found.setdefault(self.owner(original), "whole")
        return {each: extent for each, extent in found.items() if each != id_ and self.is_own(each)}

    def originals(self, id_: str, _through: tuple[str, ...] = ()) -> dict[str, Extent]:
        """Follow copies back to the changes that were first written, which may be this one."""
        pull, own = self.pull(id_), self.commits_of(id_)
        is_on_trunk = any(self.graph.is_on(sha, self.refs.trunk) for sha in own)
        # The first of the branches is the trunk.
        if is_on_trunk and (not pull or pull.base_ref not in list(self.refs.branches)[1:]):
            return {id_: "whole"}
        found: dict[str, Extent] = {}
        for each, extent in self.copied(id_).items():
            if each not in _through:
                for original, inner in self.originals(each, (*_through, id_)).items():
                    found[original] = max(found.get(original, "part"), min(extent, inner))
        # A lone copy names its original twice: by pull request, and by a commit that carried it.
        if any("#" in each for each in found):
            stated = {self.change_of(e.target) for e in self.edges_from(id_, "backport_of")}
            found = {k: v for k, v in found.items() if "#" in k or k in stated or len(own) > 1}
        return found or {id_: "whole"}

    def reverted(self, id_: str) -> dict[str, Extent]:
        """Return the changes that this one directly reverts, and how much of each."""
        found: dict[str, Extent] = {}
        for edge in self.edges_from(id_, "reverts"):
            target = self.change_of(edge.target)
            found[target] = min(found.get(target, "whole"), edge.extent or "whole")
        shas = {sha for own in self.commits_of(id_) for sha in self.graph.commits[own].reverts}
        for target in sorted(set(map(self.owner, shas)) - {id_} - found.keys()):
            own = self.commits_of(target)
            merges = set(filter(self.graph.is_merge, own))
            is_whole = set(own) - merges <= shas or bool(merges & shas)
            found[target] = "whole" if is_whole else "part"
        return found

    def relanded(self, id_: str) -> list[str]:
        """Return the changes that this one says it lands again, or that its commits copy."""
        pull = self.pull(id_)
        said = relands_of(pull) if pull else []
        named = [self.change_of(statement.target) for statement in said]
        return [each for each in dict.fromkeys([*named, *self.copied(id_)]) if each != id_]
