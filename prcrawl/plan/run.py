"""One repository's run: its store, its progress, and what each answer means for it."""

import sqlite3
from collections.abc import Iterable
from dataclasses import replace

from prcrawl.arguments import Arguments
from prcrawl.arguments.selection import Selection
from prcrawl.errors import FetchError
from prcrawl.items import ABSENT_CAUSES, Cause, Page, Pull, Record, Role
from prcrawl.plan.circuit_breaker import Health
from prcrawl.plan.progress import Progress
from prcrawl.plan.refresh import Refresh
from prcrawl.plan.requests import Visit
from prcrawl.store.crawl_state import CrawlState
from prcrawl.store.runs import Problem, RunReport
from prcrawl.times import now
from prcrawl.urls import Ref, host_of, same_repo
from prcrawl.urls.paths import is_login_url
from prcrawl.urls.site import Site

MAX_REDIRECTS = 5


class Run:
    def __init__(
        self,
        arguments: Arguments,
        selection: Selection,
        site: Site,
        ledger: CrawlState,
        report: RunReport,
        progress: Progress,
    ) -> None:
        self.arguments = arguments
        self.selection = selection
        self.repo = selection.repo
        self.site = site
        self.ledger = ledger
        self.report = report
        self.progress = progress
        self.refresh = Refresh(arguments.refresh, arguments.source, ledger, self.repo)
        self.health = Health()

    def pull(self, number: int) -> Ref:
        return Ref("pull", self.repo, number)

    def is_due(self, ref: Ref) -> bool:
        """Whether to ask the site about it, given that it is wanted."""
        return self.refresh.is_due(ref)

    def is_in_scope(self, ref: Ref) -> bool:
        return self.arguments.scope == "any" or same_repo(ref.repo, self.repo)

    def is_followed(self, ref: Ref) -> bool:
        wanted = ref.kind == "commit" or f"{ref.kind}s" in self.arguments.follow
        is_own_pull = ref.kind == "pull" and same_repo(ref.repo, self.repo)
        if is_own_pull and self.selection.is_for_another_shard(ref.number):
            # Its own shard cannot know of a new reference to it. The merge takes the newer read.
            return wanted and self.ledger.is_named_by_news(ref.id)
        return wanted and self.is_in_scope(ref)

    def selects(self, item: sqlite3.Row) -> bool:
        """Whether a stored item of this repository is one that the arguments ask for."""
        facts = (item["number"], item["state"], item["created_at"])
        is_there = item["kind"] == "pull" and not self.ledger.answer(item["id"])
        return is_there and self.selection.matches(*facts)

    def select(self, numbers: Iterable[int]) -> list[str]:
        """Mark those that are stored and asked for as selected, and return their ids."""
        rows = filter(None, (self.ledger.item(self.pull(number).id) for number in numbers))
        selected = [row["id"] for row in rows if self.selects(row)]
        self.ledger.promote(selected, Role.SELECTED)
        return selected

    def role_of(self, visit: Visit, record: Record) -> Role:
        if visit.purpose == "follow":
            return Role.FOLLOWED
        is_selected = (
            visit.purpose == "select"
            and isinstance(record, Pull)
            and same_repo(record.repo, self.repo)
            and self.selection.matches(record.number, record.state, record.created_at)
        )
        earlier = self.ledger.item(record.id)
        return Role.SELECTED if is_selected else Role(earlier["role"] if earlier else 0)

    def save(self, page: Page) -> None:
        record = page.record
        self.health.answered()
        if isinstance(record, Pull):
            listed = self.refresh.updated_at(Ref("pull", record.repo, record.number))
            page.updated_at = page.updated_at or listed
            if not self.ledger.failure(record.id):
                causes = {gap.cause for gap in record.gaps}
                self.health.read_pull(is_readable="layout" not in causes or "truncated" in causes)
        self.ledger.save(page)
        self.report.unknown_events += sum(event.kind == "unknown" for event in page.events)

    def redirected(self, visit: Visit, to: Ref) -> Visit | None:
        """Note where the site sends a visit, and say whether to go there."""
        if visit.redirects >= MAX_REDIRECTS or to == visit.ref:
            self.missed(visit, FetchError("redirect_loop", "it redirects without end"))
            return None
        url = self.site.public_url(to.path)
        if to.id.lower() != visit.ref.id.lower():
            self.ledger.note_answer(visit.ref, "moved", url, to.id)
            return None
        onward = replace(visit, ref=to, redirects=visit.redirects + 1)
        if to.kind == visit.ref.kind or (visit.unproven and to.kind == "issue"):
            return onward
        if visit.purpose == "follow" and self.is_followed(to):
            return onward
        if visit.redirects and to.kind == "pull":
            return onward
        stored = self.ledger.item(to.id)
        if not stored or stored["kind"] != to.kind:
            self.ledger.note_answer(to, to.kind, url)
        return None

    def sent_away(self, visit: Visit, url: str) -> None:
        """A redirect to something that is no pull request, issue or commit is never followed."""
        if host_of(url) != host_of(self.site.origin):
            miss = FetchError("offsite", f"it redirects to another host, {host_of(url)}")
        elif is_login_url(url):
            miss = FetchError("login", "the site asks visitors to sign in")
        elif "/discussions/" in url:
            self.ledger.note_answer(visit.ref, "discussion", url)
            return
        elif visit.ref.kind == "issue":
            miss = FetchError("not_found", "the repository shows no issues")
        else:
            miss = FetchError("http", f"it redirects to {url}")
        self.missed(visit, miss)

    def received(self, visit: Visit, page: Page) -> Page:
        """Make a page ready for the pipelines."""
        record = page.record
        record.fetched_at = now()
        page.role = self.role_of(visit, record)
        # It may go by another id than the one asked for, such as the whole of a short SHA.
        if record.id.lower() != visit.ref.id.lower():
            self.ledger.note_answer(visit.ref, "moved", record.url, record.id)
        self.progress.advance()
        return page

    def missed(self, visit: Visit, miss: FetchError) -> None:
        if miss.cause == Cause.STOPPED:
            return
        url = self.site.public_url(visit.ref.path)
        # A repository that hides one of its own pull requests hides part of what was asked for.
        is_walled = miss.cause == "login" and visit.purpose != "follow"
        is_promised = miss.cause == "not_found" and self.refresh.is_listed(visit.ref)
        if miss.cause in ABSENT_CAUSES and not (is_walled or is_promised):
            self.health.answered()
            self.ledger.note_answer(visit.ref, miss.cause, url)
        else:
            if not self.ledger.failure(visit.ref.id):
                self.health.failed(miss.cause, miss.detail)
            self.ledger.note_failure(visit.ref.id, url, miss.cause, miss.detail)

    def fail(self, item: str | None, path: str, cause: str, detail: str) -> None:
        """A failure of the run as a whole, with nothing to try again."""
        self.report.failures.append(Problem(item, self.site.public_url(path), cause, detail))
