"""Decides which of the store's doubts could change an answer, and how old that answer is."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from typing import Any

from prcrawl.changes.catalogue import Catalogue, Change
from prcrawl.errors import PrcrawlError
from prcrawl.git.graph import GraphCommit
from prcrawl.items import Cause
from prcrawl.store.commit_graph import load_refs
from prcrawl.store.database import Store
from prcrawl.store.doubts import (
    ENDLESS,
    GONE_CAUSES,
    Doubt,
    Remedy,
    Span,
    find_doubts,
    spans_of,
    withheld_by_law,
)
from prcrawl.store.due import check_times
from prcrawl.store.pages import load_item
from prcrawl.store.remedies import describe, next_crawl, remedy_lines, span_names
from prcrawl.store.runs import last_search
from prcrawl.urls import number_id
from prcrawl.words import short_id

# These parts can hold a request. They cannot make their pull request a backport or a revert.
_COMMENT_PARTS = ("comment", "review")
# The upper end of a span.
_HIGH = itemgetter(1)


class Doubts:
    """Some of a store's doubts, which can be asked about one pull request after another."""

    def __init__(self, doubts: Iterable[Doubt]) -> None:
        self.all = list(doubts)
        self._of_numbers = [doubt for doubt in self.all if doubt.spans]

    def about(self, number: int) -> Iterator[Doubt]:
        """Yield those about this pull request, each narrowed to it."""
        for doubt in self._of_numbers:
            if _has(doubt.spans, number):
                yield _narrowed(doubt, [number])

    def hiding_copies(self, number: int) -> str | None:
        """Say what could hide a backport or revert of it: its own page, or a later number."""
        if own := describe(self.about(number)):
            return own[0]
        for doubt in self._of_numbers:
            start = bisect_left(doubt.spans, number, key=_HIGH)
            if start < len(doubt.spans) and doubt.part not in _COMMENT_PARTS:
                # To name them all for every pull request would take quadratic time.
                (words,) = describe([replace(doubt, spans=doubt.spans[start : start + 1])])
                return f"{words}, among others" if start + 1 < len(doubt.spans) else words
        return None

    def about_branches(self, branches: Collection[str]) -> Iterator[Doubt]:
        """Yield those that could change what the clone shows of these branches."""
        for doubt in self.all:
            if doubt.scope == "refs" or set(doubt.branches).intersection(branches):
                yield doubt

    @property
    def may_lack_pulls(self) -> bool:
        """Whether there may be pull requests of which the store knows nothing, or too little."""
        return any(doubt.part is None for doubt in filter(_may_hide_landing, self._of_numbers))


class Trust:
    """The doubts that count against an answer about releases, which rests on a clone."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._store = catalogue, catalogue.store
        # Each crawl that an answer has named, as its doubts and the arguments that narrow it.
        self.named_crawls: list[tuple[list[Doubt], Mapping[str, object]]] = []

    @cached_property
    def doubts(self) -> Doubts:
        return Doubts(find_doubts(self._store))

    @cached_property
    def _doubts_of_stored(self) -> Doubts:
        return Doubts(find_doubts(self._store, with_unread=False))

    def about_clone(self, branches: Collection[str]) -> list[Doubt]:
        """Say why the stored graph cannot be trusted for these branches."""
        if not self._catalogue.graph.trunk:
            why = "the store has no commits or tags, which only a crawl with `git` saves"
            return [Doubt(scope="refs", cause=Cause.CLONE, why=why)]
        return list(self._doubts_of_stored.about_branches(branches))

    def about_pages(self, changes: Iterable[Change]) -> list[Doubt]:
        """Say why the store may not know what these changes copy or revert."""
        doubts: list[Doubt] = []
        for change in changes:
            if change.is_local_pull:
                doubts += filter(_may_hide_landing, self.about_requests(change))
        return doubts

    def about_requests(self, change: Change) -> list[Doubt]:
        """Say why the store may not know all that a pull request's page asks for."""
        known = self._doubts_of_stored if change.pull else self.doubts
        return list(known.about(change.number))

    def about_range(self, changes: Collection[Change], *tips: GraphCommit) -> list[Doubt]:
        """Return the doubts about these changes, which are in the history of `tips`."""
        catalogue = self._catalogue
        doubts = self.about_pages(changes)
        # A commit that no page or message credits may still have come with a pull request.
        uncredited = list(filter(catalogue.is_uncredited, changes))
        if not uncredited:
            return doubts
        if not self.doubts.may_lack_pulls:
            return doubts
        line = {commit.sha for tip in tips for commit in catalogue.graph.first_parents(tip)}
        if pushed := [change.id for change in uncredited if change.sha in line]:
            why = f"a pull request that was not read may be behind {catalogue.names(pushed)}"
            doubts.append(Doubt(scope="refs", cause=Cause.UNREAD, why=why))
        return doubts

    def crawl_command(self, doubts: list[Doubt], **narrowing: object) -> str:
        """Return the crawl with git that removes these doubts."""
        self.named_crawls.append((doubts, narrowing))
        special = (doubt.remedy for doubt in doubts if doubt.remedy.first or doubt.remedy.arguments)
        return next_crawl(self._store, next(special, Remedy()), needs_git=True, **narrowing)

    def refuse(self, doubts: list[Doubt], **narrowing: object) -> None:
        """Raise an error if there is a doubt, and name the crawl that would clear it."""
        if doubts:
            command = self.crawl_command(doubts, **narrowing)
            raise PrcrawlError(f"{'; '.join(describe(doubts))}. Run `{command}`")


class Coverage:
    """How complete and how fresh the pages are that the release gate rests on."""

    def __init__(
        self,
        store: Store,
        doubts: list[Doubt],
        searched_at: str | None,
        numbers: Collection[int] | None = None,
        **narrowing: object,
    ) -> None:
        """It rests on the pages of `numbers`, or on all, and on the search that found them.

        `narrowing` has the arguments of a narrower crawl, if one would be enough.
        """
        self.store, self.doubts, self.narrowing = store, Doubts(doubts), narrowing
        times = [at for number, at in check_times(store) if numbers is None or number in numbers]
        if searched_at:
            times.append(searched_at)
        if refs := load_refs(store):
            times.append(refs.read_at)
        self.oldest_read = min(times, default=None)
        # Given a number, says whether its backport requests concern the branches that are judged.
        self.is_due: Callable[[int], bool] = lambda _: True
        self.hints: list[str] = []
        # By id: the reason of each waiver that has excused a doubt.
        self.waived: dict[str, str] = {}

    @property
    def refresh_command(self) -> str:
        if self.narrowing:
            return next_crawl(self.store, needs_git=True, **self.narrowing)
        # With no list of updates, no page shows which of the closed pull requests have changed.
        if _is_before(self.oldest_read, last_search(self.store)):
            return next_crawl(self.store, refresh="all")
        return next_crawl(self.store)

    def waive(self, number: int, reason: str, *, is_for_all_branches: bool) -> None:
        """Drop the lasting doubts about a number."""
        kept = []
        for doubt in self.doubts.all:
            may_waive = is_for_all_branches or doubt.cause in GONE_CAUSES
            if not (may_waive and _is_waivable(doubt) and _has(doubt.spans, number)):
                kept.append(doubt)
                continue
            self.waived[number_id(self.store.repo, number)] = reason
            spans = tuple(span for span in doubt.spans if span != (number, number))
            if spans and doubt.at_most != 1:
                at_most = doubt.at_most - 1 if doubt.at_most else None
                kept.append(replace(doubt, spans=spans, at_most=at_most))
        self.doubts = Doubts(kept)

    def relevant(self, branches: Collection[str] = ()) -> list[Doubt]:
        """Return the doubts that count against a gate whose cells rest on these branches."""
        doubts = [doubt for doubt in self.doubts.all if doubt.spans or doubt.scope == "everything"]
        return [*doubts, *self.doubts.about_branches(branches)]

    def advice(self, doubts: list[Doubt]) -> list[str]:
        """Say how to remove these doubts, and name the pages that are not counted."""
        advice = self.hints + remedy_lines(
            self.store, doubts, needs_git=bool(self.narrowing), **self.narrowing
        )
        if waivable := next(filter(_is_waivable, doubts), None):
            line = f"#{waivable.spans[0][0]} any branch REASON"
            advice.append(f"To release without it, give --waivers a line such as `{line}`.")
        for id_, reason in self.waived.items():
            advice.append(f"{short_id(id_, self.store.repo)} is not read in full. Waived: {reason}")
        if names := span_names(spans_of(withheld_by_law(self.store))):
            advice.append(f"Not counted, as the site withholds them for legal reasons: {names}.")
        return advice


def gate_coverage(store: Store, branches: Sequence[str] = ()) -> Coverage:
    """Return the coverage for these branches, or for all if none is given.

    A whole crawl with no doubt is preferred to crawls of single branches, unless those have no
    doubt either and are fresher.
    """
    doubts, crawls = find_doubts(store), store.branch_crawls
    whole = Coverage(store, doubts, last_search(store))
    if not branches:
        if crawls and any(doubt.cause == Cause.UNREAD for doubt in doubts):
            names = ", ".join(sorted(crawls))
            whole.hints = [f"Only {names} was crawled as a branch. Give --branch to judge that."]
        return whole
    if set(branches).difference(crawls):
        if load_refs(store) and not last_search(store):
            whole.narrowing = {"branch": ",".join(branches)}
        return whole
    own = _branch_coverage(store, doubts, {name: crawls[name] for name in branches})
    if whole.relevant():
        return own
    if _is_before(whole.oldest_read, own.oldest_read) and not own.relevant():
        return own
    return whole


def _branch_coverage(
    store: Store, doubts: list[Doubt], crawls: Mapping[str, dict[str, Any]]
) -> Coverage:
    numbers = {number for crawl in crawls.values() for number in crawl["numbers"]}
    first_run = min(crawl["run"] for crawl in crawls.values())
    started_at = min(crawl["started_at"] for crawl in crawls.values())

    def is_due(number: int) -> bool:
        if number in numbers:
            return True
        # A later crawl may have stored one that landed after the branch was crawled.
        item = load_item(store, number_id(store.repo, number))
        return item is None or item.closed_at is None or item.closed_at >= started_at

    relevant = []
    for doubt in doubts:
        if doubt.scope in ("refs", "branches"):
            relevant.append(doubt)
        elif doubt.run <= first_run:
            if among := [number for number in numbers if _has(doubt.spans, number)]:
                relevant.append(_narrowed(doubt, among))
        elif doubt.scope == "everything":
            relevant.append(doubt)
        elif among := [low for low, high in doubt.spans if high < ENDLESS and is_due(low)]:
            relevant.append(_narrowed(doubt, among))
    coverage = Coverage(store, relevant, started_at, numbers, branch=",".join(crawls))
    coverage.is_due = is_due
    return coverage


def _has(spans: Sequence[Span], number: int) -> bool:
    index = bisect_left(spans, number, key=_HIGH)
    return index < len(spans) and spans[index][0] <= number


def _narrowed(doubt: Doubt, numbers: Iterable[int]) -> Doubt:
    if doubt.spans[-1][1] == ENDLESS:
        return Doubt(cause=Cause.UNREAD, spans=spans_of(numbers))
    return replace(doubt, spans=spans_of(numbers))


def _is_waivable(doubt: Doubt) -> bool:
    return doubt.is_lasting or doubt.at_most is not None


def _may_hide_landing(doubt: Doubt) -> bool:
    """Whether it could change what a pull request copies or reverts, or where it landed."""
    if doubt.part in _COMMENT_PARTS:
        return False
    return not (doubt.is_lasting and doubt.cause in GONE_CAUSES)


def _is_before(one: str | None, other: str | None) -> bool:
    """Compare two times, of which a missing one is the earliest."""
    return (one or "") < (other or "")
