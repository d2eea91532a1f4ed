"""Carries out the plan's requests by downloading pages, for `source=html`."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from scrapy.http import Response

from prcrawl.api.access import rest_url
from prcrawl.api.repository import newest_path, read_updates, updates_path
from prcrawl.browser.renderer import Renderer
from prcrawl.errors import FetchError
from prcrawl.items import Cause, Gap, Page, Record, Role
from prcrawl.listings import PullList, Repository, repository_id_in
from prcrawl.middlewares.backoff import OPTIONAL
from prcrawl.middlewares.responses import check_status, header_of, html_of, location_of, served_at
from prcrawl.pages.commit import read_branches, read_commit
from prcrawl.pages.document import load_page
from prcrawl.pages.identity import declared_origin, declared_repo
from prcrawl.pages.issue import read_issue
from prcrawl.pages.listing import Listing, highest_number, read_listing
from prcrawl.pages.pull import PullReader
from prcrawl.pipelines.store import check_extra
from prcrawl.plan.requests import (
    BranchesRequest,
    HighestIssueRequest,
    InfoRequest,
    ItemRequest,
    ListRequest,
    NewestRequest,
    RepoRequest,
    UpdatesRequest,
)
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.source import Outcome, Source
from prcrawl.store.pages import RECORD_TYPES
from prcrawl.urls import Ref, repo_of_path
from prcrawl.urls.site import branch_commits_path, issues_path, pulls_path

logger = logging.getLogger(__name__)

_FRAGMENT_HEADERS = {"Accept": "text/html"}
# A list page that fails for one of these causes may simply not exist, as on a mirror.
_NO_LIST_CAUSES = (Cause.NOT_FOUND, Cause.ROBOTS, Cause.HTTP, Cause.IGNORED)
# The time-out is short, since a firewall may let the site through and not its API.
_REST_META = OPTIONAL | {"rest": True, "dont_obey_robotstxt": True, "download_timeout": 20}
_REST_HEADERS = {"Accept": "application/vnd.github+json"}


class PageReader:
    """Reads a page whole: fetches its fragments, renders it if need be, and calls its parser."""

    def __init__(self, spider: SiteSpider, render: str) -> None:
        self._spider = spider
        self._renderer = Renderer(spider, render)

    async def read(
        self,
        response: Response,
        ref: Ref,
        role_of: Callable[[Record], Role] = lambda _: Role.SELECTED,
    ) -> Page:
        """Read a downloaded page. One that is not selected or followed costs no more requests."""
        html, url = html_of(response), self._spider.site.public_url(ref.path)
        requests_left = self._spider.settings.getint("PRCRAWL_MAX_FRAGMENTS")

        async def parse(markup: bytes, limit: int) -> Page:
            nonlocal requests_left
            if ref.kind == "pull":
                reader = PullReader(markup, url)
                if role_of(reader.header):
                    requests_left = await self._add_fragments(reader, limit)
                page = reader.page()
            elif ref.kind == "commit":
                page = read_commit(markup, url)
            else:
                page = read_issue(markup, url)
            page.role = role_of(page.record)
            return page

        page = await parse(html, requests_left)
        if page.role:
            page = await self._renderer.improve(page, ref, html, requests_left, parse)
        try:
            page.record.extra = self._spider.parse_extra(response, page.record)
        except Exception as error:
            # Further up, an error such as a missing file would pass for one of the store.
            logger.exception("`parse_extra` failed on %s.", page.record.id)
            raise FetchError(Cause.BUG, self._spider.blame(error)) from None
        check_extra(page.record.id, page.record.extra)
        return page

    async def _add_fragments(self, reader: PullReader, requests_left: int) -> int:
        """Fetch a pull request's fragments, and return how many requests are left."""
        while fragment := reader.next_fragment():
            if requests_left <= 0:
                fragment.cause = Cause.TOO_LARGE
                continue
            requests_left -= 1
            try:
                response = await self._spider.download(fragment.url, headers=_FRAGMENT_HEADERS)
                reader.add(fragment, html_of(response))
            except FetchError as error:
                if error.cause == Cause.STOPPED:
                    raise
                # A fragment that robots.txt forbids was never requested, so it does not count.
                requests_left += error.cause == Cause.ROBOTS
                fragment.cause = error.gap_cause
                # Scrapy leaves the error in a cycle, where this frame would keep the page alive.
                error.__traceback__ = None
        return requests_left


class HtmlSource(Source):
    def __init__(self, spider: SiteSpider, reader: PageReader) -> None:
        super().__init__(spider)
        self._reader = reader
        # A pull request's page that was fetched to learn the repository's name, by its path.
        self._already_fetched: dict[str, Response] = {}
        # Why the REST API is not asked again in this crawl.
        self._rest_error: FetchError | None = None

    async def read_items(self, items: Sequence[ItemRequest]) -> list[Outcome]:
        [planned] = items
        ref = planned.ref
        try:
            response = self._already_fetched.pop(ref.path.lower(), None)
            if response is None:
                # Where a number redirects to is often all that the plan needs to know.
                response = await self.spider.download_page(ref.path, dont_redirect=True)
            if location := location_of(response):
                return [location]
            page = await self._reader.read(response, ref, partial(self.run.role_of, planned))
        except FetchError as error:
            if error.cause != Cause.TOO_LARGE:
                raise
            # Its record says only that the page exists, and why it was not read.
            url = self.site.public_url(ref.path)
            gaps = [Gap("page", Cause.TOO_LARGE, url)]
            page = Page(record=RECORD_TYPES[ref.kind](**ref.naming_fields(url), gaps=gaps))
        page.repository_id = repository_id_in(page.meta)
        return [page]

    async def look_up(self, planned: InfoRequest[Any]) -> Any:
        fetch_html = self.spider.fetch_html
        match planned:
            case BranchesRequest():
                return read_branches(*await fetch_html(branch_commits_path(planned.commit)))
            case ListRequest():
                html, url = await fetch_html(pulls_path(planned.repo, planned.page))
                return read_listing(html, url).pulls
            case HighestIssueRequest():
                return highest_number(*await fetch_html(issues_path(planned.repo)))
            case RepoRequest():
                return await self._read_repository(planned)
            case UpdatesRequest():
                return await self._read_rest(
                    updates_path(planned.repo, planned.since, planned.page)
                )
            case NewestRequest():
                rows = (await self._read_rest(newest_path(planned.repo))).rows
                pulls = [row for row in rows if not row.is_issue]
                return max((row.number for row in pulls or rows), default=0)
        raise NotImplementedError(planned)

    async def _read_repository(self, planned: RepoRequest) -> Repository:
        try:
            html, url = await self.spider.fetch_html(pulls_path(planned.repo))
        except FetchError as error:
            if planned.numbers and error.cause in _NO_LIST_CAUSES:
                return await self._repository_of(Ref("pull", planned.repo, planned.numbers.lowest))
            if error.cause != Cause.NOT_FOUND:
                raise
            # The home page tells a missing repository from one with pull requests switched off.
            await self.spider.fetch_html(f"/{planned.repo}")
            raise FetchError(Cause.UNAVAILABLE, "it has no list of pull requests") from None
        found = self._identify(html, url, planned.repo)
        listing = read_listing(html, found.origin + pulls_path(found.name))
        if not listing.readable and not urlsplit(url).path.rstrip("/").endswith("/pulls"):
            raise FetchError(Cause.UNAVAILABLE, "the list redirects to another page")
        return replace(
            found,
            total=total_of(listing),
            open_count=listing.open_count,
            open_pulls=listing.pulls,
        )

    async def _repository_of(self, pull: Ref) -> Repository:
        """Learn the repository's name from a pull request's page, which is kept for its turn."""
        response = await self.spider.download_page(pull.path)
        url = self.site.public_url(response.url)
        found = self._identify(html_of(response), url, pull.repo)
        self._already_fetched = {urlsplit(url).path.lower(): response}
        return found

    def _identify(self, html: bytes, url: str, given_name: str) -> Repository:
        document = load_page(html)
        origin = declared_origin(document)
        name = declared_repo(document) or repo_of_path(urlsplit(url).path) or given_name
        id_ = repository_id_in(document.meta)
        return Repository(name, origin or self.site.origin, None, None, id=id_)

    async def _read_rest(self, path: str) -> PullList:
        """Read a page of the REST API's list of issues and pull requests, as a visitor."""
        if self._rest_error:
            raise self._rest_error
        url = rest_url(self.site.base_url) + path
        try:
            response = await self.spider.download(url, meta=_REST_META, headers=_REST_HEADERS)
        except FetchError as error:
            if error.cause == Cause.TIMEOUT:
                self._rest_error = error
            raise
        is_refused = response.status in (403, 429)
        if is_refused or header_of(response, "x-ratelimit-remaining") == "0":
            self._rest_error = FetchError(Cause.RATE_LIMIT, "the API's quota for visitors is spent")
            if is_refused:
                raise self._rest_error
        check_status(response)
        return read_updates(response.body, header_of(response, "link"), served_at(response))


def total_of(listing: Listing) -> int | None:
    """Return how many pull requests a list page counts, or None if it lacks a count."""
    if listing.open_count is None or listing.closed_count is None:
        return None
    return listing.open_count + listing.closed_count
