"""Finds the pull requests through the API, whose list also shows which have changed."""

from typing import Any

from prcrawl.api.access import NEW_TOKEN
from prcrawl.api.repository import PullRow, Repository, list_pulls, read_repository
from prcrawl.api.talk import Talk
from prcrawl.errors import PrcrawlError
from prcrawl.items import Role
from prcrawl.plan.named import check_named
from prcrawl.plan.requests import Inquiry, Steps, Visit
from prcrawl.plan.resolve_repo import explain
from prcrawl.plan.run import Run
from prcrawl.urls import Ref
from prcrawl.urls.paths import pulls_path
from prcrawl.urls.site import Site

# Up to this many numbers cost less to read than the list does.
_FEW_NUMBERS = 20


def _ask(talk: Talk[Any], repo: str, site: Site) -> Steps[Any]:
    inquiry = Inquiry(talk)
    yield [inquiry]
    if inquiry.miss and inquiry.miss.cause in ("not_found", "login"):
        raise PrcrawlError(
            f"the token cannot see {repo} ({inquiry.miss.detail.rstrip('.')}); check the name, and "
            f"authorise the token for its organisation or {NEW_TOKEN}"
        )
    if inquiry.miss:
        raise PrcrawlError(explain(repo, inquiry.miss, site))
    return inquiry.result


def survey_by_api(repo: str, site: Site) -> Steps[Repository]:
    found: Repository = yield from _ask(read_repository(repo), repo, site)
    site.origin = found.origin
    return found


class Sweep:
    def __init__(self, run: Run, total: int) -> None:
        self.run = run
        self.ledger = run.ledger
        self.selection = run.selection
        self.total = total
        self._listed = 0

    def steps(self) -> Steps[None]:
        selection = self.selection
        numbers = selection.numbers
        is_few = numbers and sum(high - low + 1 for low, high in numbers.spans) <= _FEW_NUMBERS
        if numbers and is_few and not selection.limit:
            yield from self._read_few(
                [n for n in numbers.descending(10**9) if selection.has_number(n)]
            )
        else:
            yield from self._read_listed()
        check_named(self.run)

    def _read_few(self, numbers: list[int]) -> Steps[None]:
        self.run.progress.begin("Pull requests", len(numbers))
        refs = [self.run.pull(number) for number in numbers]
        refresh = self.run.refresh
        yield [
            Visit(ref, "select") for ref in refs if refresh.mode != "none" or refresh.is_due(ref)
        ]
        self.run.select(numbers)

    def _read_listed(self) -> Steps[None]:
        selection, limit = self.selection, self.selection.limit
        self.run.progress.begin("Pull requests", limit or self.total)
        lowest = selection.numbers.spans[0][0] if selection.numbers else 1
        cursor, above, taken, cursors = None, None, 0, set()
        while True:
            page = yield from _ask(list_pulls(self.run.repo, cursor), self.run.repo, self.run.site)
            rows: list[PullRow] = page.rows
            self._listed += len(rows)
            wanted = [r for r in rows if selection.matches(r.number, r.state, r.created_at)]
            wanted = wanted[: limit - taken] if limit else wanted
            taken += len(wanted)
            visits = self._visits(rows, wanted)
            self.run.progress.done += len(wanted if limit else rows) - len(visits)
            yield visits
            self.run.select(row.number for row in wanted)
            numbers = [row.number for row in rows]
            if page.is_whole and numbers:
                yield self._note_others(numbers, above, is_last=page.next_cursor is None)
            above = min(numbers) if page.is_whole and numbers else 0
            cursor = page.next_cursor
            if cursor is None or cursor in cursors:
                self._check_count()
                return
            cursors.add(cursor)
            is_past = any(
                selection.is_too_old(r.created_at) or r.number < lowest for r in rows[-1:]
            )
            if is_past or taken == limit:
                return

    def _visits(self, rows: list[PullRow], wanted: list[PullRow]) -> list[Visit]:
        refresh = self.run.refresh
        for row in rows:
            refresh.note_listed(self.run.pull(row.number), row)
        # One that no longer matches is read again too, or its record would say that it does.
        left = [
            row
            for row in rows
            if row not in wanted
            and (item := self.ledger.item(self.run.pull(row.number).id))
            and item["role"] == Role.SELECTED
            and item["state"] != row.state
            and self.run.selects(item)
        ]
        refs = (self.run.pull(row.number) for row in (*wanted, *left))
        return [Visit(ref, "select") for ref in refs if self.run.is_due(ref)]

    def _note_others(self, numbers: list[int], above: int | None, *, is_last: bool) -> list[Visit]:
        """The numbers between listed ones are no pull requests, and so can hide no backport."""
        if above is None:
            self.ledger.store.set_fact("walked_to", max(numbers))
        between = set(range(1 if is_last else min(numbers), above or max(numbers))) - set(numbers)
        refs = [Ref("issue", self.run.repo, number) for number in sorted(between)]
        self.ledger.note_not_pulls(refs, self.run.site.origin)
        # A stored one among them may have been deleted.
        stored = filter(None, (self.ledger.item(ref.id) for ref in refs))
        return [
            Visit(self.run.pull(item["number"]), "select")
            for item in stored
            if self.run.selects(item)
        ]

    def _check_count(self) -> None:
        shortfall = max(0, self.total - self._listed)
        self.ledger.store.set_fact("shortfall", shortfall)
        if shortfall:
            detail = f"the API counts {self.total:,} pull requests, and listed {self._listed:,}"
            self.run.fail(None, pulls_path(self.run.repo), "count", detail)
