"""One run on one repository: what it wants, and what each response means for it."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf
from time import monotonic

from prcrawl.arguments import Arguments
from prcrawl.arguments.selection import Selection
from prcrawl.errors import FetchError, PrcrawlError
from prcrawl.git.reader import CloneReader
from prcrawl.git.remotes import SiteRefs
from prcrawl.items import ABSENT_CAUSES, Cause, Page, Pull, Record, Role
from prcrawl.listings import Repository
from prcrawl.plan.circuit_breaker import CircuitBreaker
from prcrawl.plan.open_list import OpenList
from prcrawl.plan.requests import ItemRequest, Purpose, ReplayRequest, Steps
from prcrawl.store.crawl_state import CrawlState, describe_gap
from prcrawl.store.due import DuePages, Freshness
from prcrawl.store.rereads import merge_reads
from prcrawl.store.runs import Problem, RunReport
from prcrawl.times import now
from prcrawl.urls import Ref, host_of, ref_of
from prcrawl.urls.site import Site, is_login_url

_MAX_REDIRECTS = 5


@dataclass
class Progress:
    """How far the present phase of a crawl has come."""

    phase: str = "Starting"
    total: int | None = None
    done: int = 0
    _fetched: int = 0
    _began: float = 0

    def begin(self, phase: str, total: int | None = None) -> None:
        self.phase, self.total, self.done = phase, total, 0
        self._fetched, self._began = 0, monotonic()

    def advance(self) -> None:
        self.done += 1
        self._fetched += 1

    def seconds_left(self) -> float | None:
        """Estimate from the pages that were fetched, since stored ones take no time."""
        if not self.total:
            return None
        if not self._fetched:
            return None
        return max(0, self.total - self.done) * (monotonic() - self._began) / self._fetched


@dataclass
class Run:
    """The spider reports each response to `received`, `redirected` or `failed`."""

    arguments: Arguments
    selection: Selection
    # The repository as the last check of it found it.
    latest: Repository
    site: Site
    state: CrawlState
    report: RunReport
    progress: Progress
    git: CloneReader | None = None
    pages_due: int = 0
    # For the forecast: how many pull requests were read, and how many of them are selected.
    pulls_read: int = 0
    selected_read: int = 0

    def __post_init__(self) -> None:
        self.repo = self.selection.repo
        self.store = self.state.store
        self.is_own = self.state.is_own
        self.uses_api = self.arguments.source == "api"
        self.breaker = CircuitBreaker()
        self.earlier_shortfall = self.store.shortfall
        # The numbers that were asked for as selected ones, whatever came of it.
        self.wanted: set[int] = set()
        # A page with any other repository id may be from a new repository that took over the name,
        # so it is held back until `recheck` has ruled that out.
        self.repository_ids = {self.report.repository_id} - {None}
        self.held_pages: list[tuple[ItemRequest, Page]] = []
        self.begin_round()

    def begin_round(self) -> None:
        """Begin to compare the store with the site. A long run does so more than once."""
        self.repository = self.latest
        # The site's counts, or 0 where it gives none.
        self.total = self.latest_total
        self.open_count = self.latest.open_count or 0
        self.store.pulls_on_site = self.latest.total
        # What failed in an earlier round is tried again in this one.
        self.report.failures.clear()
        self.has_searched_all = False
        highest = max(self.state.highest_number(), self.store.highest_number or 0)
        self.state.forget_numbers_above(highest)
        self.freshness = Freshness(self.state)
        self.open_list = OpenList(self.latest, self.freshness)
        self._due = DuePages(self.arguments, self.state, self.freshness)
        self.site_refs: SiteRefs | None = None
        self.refs_error: FetchError | None = None
        # By number: each pull request's head, if the search for numbers can rely on the refs.
        self.heads: Mapping[int, str] = {}

    def due(
        self, refs: Iterable[Ref], purpose: Purpose = "select", unused_above: float = inf
    ) -> list[ItemRequest]:
        """Return a request for each of these pages that has to be read."""
        selection = None if purpose == "follow" else self.selection
        requests = [
            ItemRequest(ref, purpose, may_be_unused=ref.number > unused_above)
            for ref in refs
            if self._due.is_due(ref, selection)
        ]
        self.pages_due += len(requests)
        return requests

    def close_clone(self) -> None:
        if self.git:
            with suppress(OSError, PrcrawlError):
                self.git.close()

    def pull(self, number: int) -> Ref:
        return Ref("pull", self.repo, number)

    @property
    def highest_known(self) -> int:
        """The highest number that the store or a list shows to be in use."""
        return max([self.state.highest_number(), *self.freshness.listed, *self.heads])

    @property
    def latest_total(self) -> int:
        return self.latest.total or 0

    def note_shortfall(self, count: int) -> None:
        """Record how many of those that the site counts a search of all has not found."""
        self.store.shortfall, self.store.searched_in = count, self.state.run
        self.has_searched_all = True

    def note_problem(self, id_: str | None, path: str, cause: Cause, detail: str) -> None:
        """Fail the run for something that is no failure of a page, which the store would keep."""
        self.report.failures.append(Problem(id_, self.site.public_url(path), cause, detail))

    @property
    def ref_heads(self) -> Mapping[int, str]:
        """Each pull request's head in the site's list of refs, even if that list lacks some."""
        return self.site_refs.pull_heads if self.site_refs else {}

    @property
    def has_list_of_updates(self) -> bool:
        """Whether a list shows which pull requests have changed."""
        return self.uses_api or self.freshness.has_all_updates

    @property
    def only_repo(self) -> str | None:
        """The repository that links are followed within, or None if they may lead anywhere."""
        return self.repo if self.arguments.scope == "repo" else None

    def is_in_scope(self, ref: Ref) -> bool:
        return self.arguments.scope == "any" or self.is_own(ref)

    def is_followed(self, ref: Ref) -> bool:
        """Whether the arguments say to follow a link to this item."""
        if not ref.sha and f"{ref.kind}s" not in self.arguments.follow:
            return False
        is_own_pull = ref.kind == "pull" and self.is_own(ref)
        if is_own_pull and self.selection.is_for_another_shard(ref.number):
            # The other shard reads it, but cannot see that a page of this shard now refers to it.
            return self.state.is_linked_from_news(ref.id)
        return self.is_in_scope(ref)

    def is_selected(self, number: int) -> bool:
        """Whether this is the number of a stored pull request that the arguments ask for."""
        pull = self.state.pull(number)
        return pull is not None and self.selection.matches(number, pull.state, pull.created_at)

    def read(self, numbers: Collection[int], unused_above: float = inf) -> Steps[list[int]]:
        """Request those of these numbers that are due, and return those that are then selected."""
        requests = self.due(map(self.pull, numbers), "select", unused_above)
        self.progress.done += len(numbers) - len(requests)
        yield requests
        self.wanted.update(numbers)
        selected = list(filter(self.is_selected, numbers))
        yield from self.promote(map(self.pull, selected), Role.SELECTED)
        return selected

    def promote(self, refs: Iterable[Ref], role: Role) -> Steps[None]:
        """Raise stored pages to this role, and send them through the pipelines again."""
        for ref in refs:
            item = self.state.item(ref.id)
            if item is None:
                continue
            if item.dropped:
                # A page that a pipeline dropped is not in the store, so it is downloaded again.
                if item.dropped <= role:
                    yield [ItemRequest(ref, "select" if role == Role.SELECTED else "follow")]
            elif item.role < role and (page := self.state.page(item.id)):
                yield [ReplayRequest(_in_role(page, role))]

    def role_of(self, request: ItemRequest, record: Record) -> Role:
        """Return the role in which a record will be stored. A role is never lowered."""
        if (
            request.purpose == "select"
            and isinstance(record, Pull)
            and self.is_own(record)
            and self.selection.matches(record.number, record.state, record.created_at)
        ):
            return Role.SELECTED
        role = Role.FOLLOWED if request.purpose == "follow" else Role.SEEN
        if earlier := self.state.item(record.id):
            return max(role, Role(earlier.role))
        return role

    def received(self, request: ItemRequest, page: Page) -> Page | None:
        """Complete a parsed page, so that the pipelines see it as it will be stored.

        Returns None if it is not to be stored now, for example because the stored read is better.
        """
        record = page.record
        if self.is_own(request.ref):
            if self.repository_ids and page.repository_id not in (None, *self.repository_ids):
                self.held_pages.append((request, page))
                return None
            if not self.is_own(record):
                # The repository has probably been renamed, which the next check will find.
                self._absent(request, Cause.MOVED, record.url, record.id)
                return None
        record.fetched_at = now()
        _in_role(page, self.role_of(request, record))
        # The page may give another id than was requested, such as the whole of a short SHA.
        if record.id.lower() != request.ref.id.lower():
            self.state.note_absence(request.ref, Cause.MOVED, record.url, record.id)
        self.breaker.note_present()
        self.progress.advance()
        self.report.unknown_events += sum(event.kind == "unknown" for event in page.events)
        if isinstance(record, Pull):
            self._count_pull(record)
            self._add_from_lists(page, record)
        old = self.state.page(record.id)
        if old and old.role and merge_reads(page, old) is old:
            flaw = next(gap for gap in record.gaps if gap.is_failure)
            detail = f"{describe_gap(flaw)}, so the read of {old.record.fetched_at} was kept"
            self.state.note_failure(record.id, flaw.url, flaw.cause, detail)
            return None
        if self.git and isinstance(record, Pull) and record.state and self.is_own(record):
            self.git.add_changes(page)
        return page

    def _count_pull(self, pull: Pull) -> None:
        self.pulls_read += 1
        self.selected_read += pull.selected
        if absence := self.state.absence(pull.id):
            self.state.reappeared += absence.cause in ABSENT_CAUSES
        if not self.state.failure(pull.id):
            causes = {gap.cause for gap in pull.gaps}
            is_readable = Cause.LAYOUT not in causes or Cause.TRUNCATED in causes
            self.breaker.note_pull(is_readable=is_readable)

    def _add_from_lists(self, page: Page, pull: Pull) -> None:
        if not self.is_own(pull):
            return
        if listed := self.freshness.listed.get(pull.number):
            page.updated_at = page.updated_at or listed.updated_at
        if pull.state and not pull.head_sha:
            pull.head_sha = self.ref_heads.get(pull.number)

    def redirected(self, request: ItemRequest, url: str) -> ItemRequest | None:
        """Note where the site sends a request, and return the request to make there, if any."""
        to = ref_of(url, self.site.origin)
        if to is None:
            self._redirected_to_no_item(request, url)
        elif request.redirects >= _MAX_REDIRECTS or to == request.ref:
            self.failed(request, FetchError(Cause.REDIRECT_LOOP, "it redirects without end"))
        elif to.id.lower() != request.ref.id.lower():
            self._absent(request, Cause.MOVED, self.site.public_url(to.path), to.id)
        elif self._is_worth_following(request, to):
            return replace(request, ref=to, redirects=request.redirects + 1)
        elif to.kind == "issue" and self._may_be_unused(request):
            # Some sites send any unused number to an issue's URL, so only that page can tell.
            return replace(request, ref=to, purpose="probe", redirects=request.redirects + 1)
        else:
            stored = self.state.item(to.id)
            if not stored or stored.kind != to.kind:
                self.state.note_absence(to, Cause(to.kind), self.site.public_url(to.path))
            self.breaker.note_present()
            self.progress.advance()
        return None

    def _is_worth_following(self, request: ItemRequest, to: Ref) -> bool:
        """Whether to read the page, when a number turns out to be of another kind."""
        if to.kind == request.ref.kind:
            return True
        if to.kind == "pull" and request.redirects:
            return True
        if request.purpose != "follow":
            return False
        return self.is_followed(to)

    def _may_be_unused(self, request: ItemRequest) -> bool:
        if request.purpose != "follow":
            return request.may_be_unused
        if not self.is_own(request.ref):
            return False
        return request.ref.number > self.state.highest_number()

    def _redirected_to_no_item(self, request: ItemRequest, url: str) -> None:
        if host_of(url) != host_of(self.site.origin):
            error = FetchError(Cause.OFFSITE, f"it redirects to another host, {host_of(url)}")
        elif is_login_url(url):
            error = FetchError(Cause.LOGIN, "the site asks visitors to sign in")
        elif request.ref.kind == "issue":
            error = FetchError(Cause.NOT_FOUND, "the repository shows no issues")
        else:
            error = FetchError(Cause.HTTP, f"it redirects to {url}")
        self.failed(request, error)

    def failed(self, request: ItemRequest, error: FetchError) -> None:
        """Note a request that gave no page, as an absence or as a failure to try again."""
        ref, cause = request.ref, error.cause
        if cause == Cause.STOPPED:
            return
        url = self.site.public_url(ref.path)
        if self._is_absence(request, cause):
            self.breaker.note_response()
            self._absent(request, cause, url)
            return
        if cause in (*ABSENT_CAUSES, Cause.HTTP, Cause.API):
            self.breaker.note_absent(is_expected=False)
        if not self.state.failure(ref.id):
            self.breaker.note_failure(cause, error.detail)
        self.state.note_failure(ref.id, url, cause, error.detail)
        self.progress.advance()

    def _is_absence(self, request: ItemRequest, cause: Cause) -> bool:
        ref = request.ref
        if cause == Cause.LOGIN:
            # A selected pull request behind a sign-in is a part of the job that was not done.
            return request.purpose == "follow"
        if cause != Cause.NOT_FOUND:
            return cause in ABSENT_CAUSES
        if self.state.failure(ref.id) or self.state.absence(ref.id):
            return True
        if not self.is_own(ref):
            return True
        # If a list shows it, or git shows that it has landed, the first "not found" is more
        # likely an error of the site's.
        if ref.number in self.freshness.listed:
            return False
        return ref.number not in self.selection.extra.intersection(self.ref_heads)

    def _absent(
        self, request: ItemRequest, cause: Cause, url: str, moved_to: str | None = None
    ) -> None:
        self.state.note_absence(request.ref, cause, url, moved_to)
        if cause != Cause.ROBOTS:
            self.breaker.note_absent(is_expected=request.may_be_unused and not moved_to)
        self.progress.advance()


def _in_role(page: Page, role: Role) -> Page:
    page.role = role
    if isinstance(page.record, Pull):
        page.record.selected = role == Role.SELECTED
    return page
