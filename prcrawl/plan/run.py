"""One run on one repository: what it wants, and what each response means for it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from time import monotonic

from prcrawl.arguments import Arguments
from prcrawl.arguments.selection import Selection
from prcrawl.errors import FetchError, PrcrawlError
from prcrawl.git.reader import CloneReader
from prcrawl.git.remotes import SiteRefs
from prcrawl.items import ABSENT_CAUSES, Cause, Page, Pull, Record, Role
from prcrawl.listings import ListedPull, Repository
from prcrawl.plan.circuit_breaker import CircuitBreaker
from prcrawl.plan.open_list import OpenList
from prcrawl.plan.requests import ItemRequest, PlanRequest, Purpose, ReplayRequest, Steps
from prcrawl.store.crawl_state import CrawlState, describe_gap
from prcrawl.store.due import DuePages, Freshness
from prcrawl.store.pages import StoredItem
from prcrawl.store.rereads import merge_reads
from prcrawl.store.runs import Problem, RunReport
from prcrawl.times import now
from prcrawl.urls import Ref, host_of, parse_id, ref_of, same_repo
from prcrawl.urls.site import Site, is_login_url


@dataclass
class Progress:
    phase: str = "Starting"
    total: int | None = None
    done: int = 0
    _fetched: int = 0
    _began: float = field(default_factory=monotonic)

    def begin(self, phase: str, total: int | None) -> None:
        self.phase, self.total, self.done = phase, total, 0
        self._fetched, self._began = 0, monotonic()

    def advance(self) -> None:
        self.done += 1
        self._fetched += 1

    def seconds_left(self) -> float | None:
        """Estimate from the pages that were fetched, since stored ones take no time."""
        if not self.total or not self._fetched:
            return None
        return max(0, self.total - self.done) * (monotonic() - self._began) / self._fetched


_MAX_REDIRECTS = 5

_INSTEAD_OF_A_PULL = {
    Cause.ISSUE: "is an issue",
    Cause.DISCUSSION: "is a discussion",
    Cause.MOVED: "is an issue that was moved to another repository",
    Cause.ROBOTS: "is forbidden by robots.txt",
    Cause.LEGAL: "is withheld for legal reasons",
}


class Run:
    """The spider reports each response to `received`, `redirected` or `failed`."""

    def __init__(
        self,
        arguments: Arguments,
        selection: Selection,
        repository: Repository,
        site: Site,
        state: CrawlState,
        report: RunReport,
        progress: Progress,
    ) -> None:
        self.arguments = arguments
        self.selection = selection
        self.repo = selection.repo
        self.site = site
        self.state = state
        self.store = state.store
        self.report = report
        self.progress = progress
        self.breaker = CircuitBreaker()
        # The repository as the last check of it found it.
        self.latest = repository
        # The numbers that were asked for as selected ones, and gave no page.
        self.unread: set[int] = set()
        # For the forecast: how many pull requests were read in each state, and how many selected.
        self.pulls_read: Counter[str | None] = Counter()
        self.selected_read = 0
        self.pages_due = 0
        # A page with any other repository id may be from a new repository that took over the name,
        # so it is held back until `recheck` has ruled that out.
        self.repository_ids = {report.repository_id} - {None}
        self.held_pages: list[tuple[ItemRequest, Page]] = []
        self.git: CloneReader | None = None
        self.begin_round()

    def begin_round(self) -> None:
        """Begin to compare the store with the site. A long run does so more than once."""
        self.repository = self.latest
        self.store.pulls_on_site = self.repository.total
        self.state.forget_numbers_above(
            max(self.state.highest_number(), self.store.highest_number or 0)
        )
        self.freshness = Freshness(self.state)
        self.open_list = OpenList(self.repository, self.freshness)
        self._due = DuePages(self.arguments, self.state, self.freshness)
        self.site_refs: SiteRefs | None = None
        self.refs_error: FetchError | None = None
        # By number: each pull request's head, if the site's list of refs is in use.
        self.heads: Mapping[int, str] = {}
        # Whether the stored landings were made from the branches and tags that the clone has now.

    def due(self, refs: Iterable[Ref], purpose: Purpose) -> list[ItemRequest]:
        """Return a request for each of these pages that has to be read."""
        selection = None if purpose == "follow" else self.selection
        requests = [ItemRequest(ref, purpose) for ref in refs if self._due.is_due(ref, selection)]
        self.pages_due += len(requests)
        return requests

    def close_clone(self) -> None:
        if self.git:
            with suppress(OSError, PrcrawlError):
                self.git.close()

    def pull(self, number: int) -> Ref:
        return Ref("pull", self.repo, number)

    @property
    def only_repo(self) -> str | None:
        """The repository that links are followed within, or None if they may lead anywhere."""
        return self.repo if self.arguments.scope == "repo" else None

    def is_in_scope(self, ref: Ref) -> bool:
        return self.arguments.scope == "any" or same_repo(ref.repo, self.repo)

    def is_followed(self, ref: Ref) -> bool:
        """Whether the arguments say to follow a link to this item."""
        wanted = ref.kind == "commit" or f"{ref.kind}s" in self.arguments.follow
        is_own_pull = ref.kind == "pull" and same_repo(ref.repo, self.repo)
        if is_own_pull and self.selection.is_for_another_shard(ref.number):
            # The other shard reads it, but cannot see that a page of this shard now refers to it.
            return wanted and self.state.is_linked_from_news(ref.id)
        return wanted and self.is_in_scope(ref)

    def selects(self, item: StoredItem) -> bool:
        """Whether a stored item of this repository is one that the arguments ask for."""
        is_there = item.kind == "pull" and not self.state.absence(item.id)
        return is_there and self.selection.matches(item.number, item.state, item.created_at)

    def select(self, numbers: Sequence[int]) -> Steps[list[str]]:
        """Select those of these numbers that are stored and asked for, and return their ids."""
        ids = [self.pull(number).id for number in numbers]
        selected = [
            item.id for item in filter(None, map(self.state.item, ids)) if self.selects(item)
        ]
        for number, id_ in zip(numbers, ids, strict=True):
            item = self.state.item(id_)
            if item is None or item.dropped or self.state.absence(id_):
                self.unread.add(number)
        self.report.unreachable += (
            Problem(absence.id, absence.url, absence.cause, "")
            for absence in map(self.state.absence, ids)
            if absence and absence.cause in ABSENT_CAUSES
        )
        yield from self.promote(selected, Role.SELECTED)
        return selected

    def promote(self, ids: Iterable[str], role: Role) -> Steps[None]:
        """Raise stored pages to this role, and send them through the pipelines again.

        A page that a pipeline dropped is not in the store, so it has to be downloaded again.
        """
        requests: list[PlanRequest] = []
        for item in filter(None, map(self.state.item, dict.fromkeys(ids))):
            if item.dropped and item.dropped <= role and (ref := parse_id(item.id)):
                purpose: Purpose = "select" if role == Role.SELECTED else "follow"
                requests.append(ItemRequest(replace(ref, kind=item.kind), purpose))
            elif item.role < role and not item.dropped and (page := self.state.page(item.id)):
                requests.append(ReplayRequest(_in_role(page, role)))
        yield requests

    def role_of(self, request: ItemRequest, record: Record) -> Role:
        """Return the role in which a record will be stored. A role is never lowered."""
        is_selected = (
            request.purpose == "select"
            and isinstance(record, Pull)
            and same_repo(record.repo, self.repo)
            and self.selection.matches(record.number, record.state, record.created_at)
        )
        if is_selected:
            return Role.SELECTED
        earlier = self.state.item(record.id)
        least = Role.FOLLOWED if request.purpose == "follow" else Role.SEEN
        return max(least, Role(earlier.role if earlier else 0))

    def received(self, request: ItemRequest, page: Page) -> Page | None:
        """Complete a parsed page, so that the pipelines see it as it will be stored.

        Returns None if it is not to be stored now, for example because the stored read is better.
        """
        record = page.record
        if same_repo(request.ref.repo, self.repo):
            if self.repository_ids and page.repository_id not in (None, *self.repository_ids):
                self.held_pages.append((request, page))
                return None
            if not same_repo(record.repo, self.repo):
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
        self.breaker.note_response()
        self.report.unknown_events += sum(event.kind == "unknown" for event in page.events)
        if isinstance(record, Pull):
            self._received_pull(page, record)
        old = self.state.page(record.id)
        if old and old.role and merge_reads(page, old) is old:
            flaw = next(gap for gap in record.gaps if gap.is_failure)
            detail = f"{describe_gap(flaw)}, so the read of {old.record.fetched_at} was kept"
            self.state.note_failure(record.id, flaw.url, flaw.cause, detail)
            return None
        self._add_from_git(page)
        return page

    def _received_pull(self, page: Page, pull: Pull) -> None:
        """Count a pull request, and add what the lists say of it."""
        self.pulls_read[pull.state] += 1
        self.selected_read += pull.selected
        absence = self.state.absence(pull.id)
        self.state.reappeared += bool(absence and absence.cause in ABSENT_CAUSES)
        if listed := self._listed(pull.repo, pull.number):
            page.updated_at = page.updated_at or listed.updated_at
        if self.site_refs and pull.state and same_repo(pull.repo, self.repo):
            pull.head_sha = pull.head_sha or self.site_refs.pull_heads.get(pull.number)
        if not self.state.failure(pull.id):
            causes = {gap.cause for gap in pull.gaps}
            is_readable = Cause.LAYOUT not in causes or Cause.TRUNCATED in causes
            self.breaker.note_pull(is_readable=is_readable)

    def _listed(self, repo: str, number: int) -> ListedPull | None:
        return self.freshness.listed.get(number) if same_repo(repo, self.repo) else None

    def _is_known_pull(self, ref: Ref) -> bool:
        """Whether a list shows it, or git shows that it has landed."""
        if self._listed(ref.repo, ref.number):
            return True
        has_ref = self.site_refs is not None and ref.number in self.site_refs.pull_heads
        return has_ref and same_repo(ref.repo, self.repo) and ref.number in self.selection.extra

    def _add_from_git(self, page: Page) -> None:
        pull = page.record
        if self.git and isinstance(pull, Pull) and same_repo(pull.repo, self.repo) and pull.state:
            self.git.add_changes(page)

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
        return (
            to.kind == request.ref.kind
            or (request.purpose == "follow" and self.is_followed(to))
            or (request.redirects > 0 and to.kind == "pull")
        )

    def _may_be_unused(self, request: ItemRequest) -> bool:
        if request.purpose != "follow":
            return request.may_be_unused
        is_own = same_repo(request.ref.repo, self.repo)
        return is_own and request.ref.number > self.state.highest_number()

    def _redirected_to_no_item(self, request: ItemRequest, url: str) -> None:
        if host_of(url) != host_of(self.site.origin):
            error = FetchError(Cause.OFFSITE, f"it redirects to another host, {host_of(url)}")
        elif is_login_url(url):
            error = FetchError(Cause.LOGIN, "the site asks visitors to sign in")
        elif "/discussions/" in url:
            return self._absent(request, Cause.DISCUSSION, url)
        elif request.ref.kind == "issue":
            error = FetchError(Cause.NOT_FOUND, "the repository shows no issues")
        else:
            error = FetchError(Cause.HTTP, f"it redirects to {url}")
        return self.failed(request, error)

    def failed(self, request: ItemRequest, error: FetchError) -> None:
        """Note a request that gave no page, as an absence or as a failure to try again."""
        if error.cause == Cause.STOPPED:
            return
        ref, url = request.ref, self.site.public_url(request.ref.path)
        # A selected pull request behind a sign-in is a part of the job that was not done.
        is_hidden = error.cause == Cause.LOGIN and request.purpose != "follow"
        # For a known pull request, the first "not found" is more likely an error of the site's.
        is_first = not (self.state.failure(ref.id) or self.state.absence(ref.id))
        is_surprise = error.cause == Cause.NOT_FOUND and is_first and self._is_known_pull(ref)
        if error.cause in ABSENT_CAUSES and not (is_hidden or is_surprise):
            self.breaker.note_response()
            self._absent(request, error.cause, url)
            return
        if error.cause in (*ABSENT_CAUSES, Cause.HTTP, Cause.API):
            self.breaker.note_absent(is_expected=False)
        if not self.state.failure(ref.id):
            self.breaker.note_failure(error.cause, error.detail)
        self.state.note_failure(ref.id, url, error.cause, error.detail)
        self.progress.advance()

    def _absent(
        self, request: ItemRequest, cause: Cause, url: str, moved_to: str | None = None
    ) -> None:
        self.state.note_absence(request.ref, cause, url, moved_to)
        if cause != Cause.ROBOTS:
            self.breaker.note_absent(is_expected=request.may_be_unused and not moved_to)
        self.progress.advance()

    def check_named_numbers(self) -> None:
        """Fail the run for each number that was named by itself and is not a pull request."""
        named = self.selection.named_numbers
        for ref in map(self.pull, filter(self.selection.has_number, sorted(named))):
            if absence := self.state.absence(ref.id):
                cause = absence.cause
            elif item := self.state.item(ref.id):
                cause = Cause(item.kind)
            elif self.selection.limit or self.state.failure(ref.id):
                continue
            elif self.selection.since and ref.number < self.state.highest_number():
                # The search ended at the date, before it came down to this number.
                continue
            else:
                cause = Cause.NOT_FOUND
            if cause != Cause.PULL:
                detail = f"it {_INSTEAD_OF_A_PULL.get(cause, 'does not exist')}"
                url = self.site.public_url(ref.path)
                self.report.failures.append(Problem(ref.id, url, cause, detail))


def _in_role(page: Page, role: Role) -> Page:
    page.role = role
    if isinstance(page.record, Pull):
        page.record.selected = role == Role.SELECTED
    return page
