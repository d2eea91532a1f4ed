"""Turns the plan's requests into page downloads for `source=html`, and the pages into items."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.http import Response
from twisted.python.failure import Failure

from prcrawl.errors import FetchError
from prcrawl.items import Cause, Commit, Gap, Issue, Page, Pull
from prcrawl.listings import ListedPull, PullList, Repository, repository_id_in
from prcrawl.middlewares.responses import as_fetch_error, html_of, location_of
from prcrawl.pages.branches import read_branches
from prcrawl.pages.document import parse, read_meta
from prcrawl.pages.listing import Listing, highest_number, identify, read_listing
from prcrawl.plan.requests import (
    BranchesRequest,
    HighestIssueRequest,
    InfoRequest,
    ItemRequest,
    ListRequest,
    PlanRequest,
    RepoRequest,
)
from prcrawl.spiders.source import Source
from prcrawl.urls import Ref
from prcrawl.urls.paths import branch_commits_path, issues_path, pulls_path, repo_of_url

if TYPE_CHECKING:
    from prcrawl.spiders.prs import PullsSpider

# A list page that fails for one of these causes may simply not exist, as on a mirror.
_NO_LIST_CAUSES = (Cause.NOT_FOUND, Cause.ROBOTS, Cause.HTTP, Cause.IGNORED)


class HtmlSource(Source):
    def __init__(self, spider: "PullsSpider") -> None:
        super().__init__(spider)
        # A pull request's page that was fetched to learn the repository's name, by its URL.
        self._prefetched: dict[str, bytes] = {}

    def downloads(self, batch: Sequence[PlanRequest]) -> Iterator[Request]:
        for planned in batch:
            match planned:
                case ItemRequest():
                    yield self._item_request(planned)
                case BranchesRequest():
                    yield self._request(branch_commits_path(planned.commit), planned)
                case ListRequest():
                    yield self._request(pulls_path(planned.repo, planned.page), planned)
                case RepoRequest():
                    yield self._request(pulls_path(planned.repo), planned)
                case HighestIssueRequest():
                    yield self._request(issues_path(planned.repo), planned)

    def _request(self, path: str, planned: PlanRequest, **meta: object) -> Request:
        return self.spider.request(
            path,
            callback=self.parse,
            errback=self.errback,
            cb_kwargs={"planned": planned},
            meta=meta,
        )

    def _item_request(self, planned: ItemRequest) -> Request:
        path = planned.ref.path
        return self._request(
            path,
            planned,
            item_requests=[planned],
            # Where a number redirects to is often all that the plan needs to know.
            dont_redirect=True,
            prefetched=self._prefetched.pop(self.site.public_url(path).lower(), None),
        )

    async def parse(self, response: Response, planned: PlanRequest) -> Page | Request | None:
        with self.spider.job.stopping_on_error():
            try:
                if isinstance(planned, ItemRequest):
                    return await self._parse_item(response, planned)
                html = html_of(response)
                if response.meta.get("is_repo_home"):
                    # The repository is there although its list is not.
                    raise FetchError(Cause.UNAVAILABLE, "it has no list of pull requests")
                self._parse_info(html, response.url, planned)
            except FetchError as error:
                return self._failed(planned, error)
        return None

    def errback(self, failure: Failure) -> Page | Request | None:
        assert failure.value is not None
        planned = failure.request.cb_kwargs["planned"]  # type: ignore[attr-defined]
        with self.spider.job.stopping_on_error():
            return self._failed(planned, as_fetch_error(failure.value))
        return None

    async def _parse_item(self, response: Response, planned: ItemRequest) -> Page | Request | None:
        if location := location_of(response):
            onward = self.run.redirected(planned, self.site.public_url(location))
            return self._item_request(onward) if onward else None
        role_of = partial(self.run.role_of, planned)
        page = await self.spider.read_response(response, planned.ref, role_of)
        page.repository_id = repository_id_in(page.meta)
        return self.run.received(planned, page)

    def _parse_info(self, html: bytes, request_url: str, planned: PlanRequest) -> None:
        url = self.site.public_url(request_url)
        match planned:
            case BranchesRequest():
                planned.result = read_branches(html, url)
            case ListRequest():
                planned.result = _pull_list(read_listing(html, url))
            case HighestIssueRequest():
                planned.result = highest_number(html, url)
            case RepoRequest():
                planned.result = self._repository(html, url, planned)

    def _repository(self, html: bytes, url: str, planned: RepoRequest) -> Repository:
        origin, name = identify(html)
        origin, name = origin or self.site.origin, name or repo_of_url(url) or planned.repo
        id_ = repository_id_in(read_meta(parse(html)))
        if planned.error:
            # The list page failed, and this is the page of a pull request in its place.
            self._prefetched = {(origin + url.removeprefix(self.site.origin)).lower(): html}
            return Repository(name, origin, None, None, id=id_)
        listing = read_listing(html, origin + pulls_path(name))
        if not listing.readable and not urlsplit(url).path.rstrip("/").endswith("/pulls"):
            raise FetchError(Cause.UNAVAILABLE, "the list redirects to another page")
        opened, closed = listing.open_count, listing.closed_count
        total = None if opened is None or closed is None else opened + closed
        return Repository(name, origin, total, opened, _pull_list(listing), id_)

    def _failed(self, planned: PlanRequest, error: FetchError) -> Page | Request | None:
        match planned:
            case ItemRequest() if error.cause == Cause.TOO_LARGE:
                url = self.site.public_url(planned.ref.path)
                return self.run.received(planned, _unread_page(planned.ref, url, error.cause))
            case ItemRequest():
                self.run.failed(planned, error)
            # Without the list, a pull request's page can still give the repository's name.
            case RepoRequest(fallback_number=int(number), error=None) if (
                error.cause in _NO_LIST_CAUSES
            ):
                planned.error = error
                return self._request(Ref("pull", planned.repo, number).path, planned)
            # The home page tells a missing repository from one with pull requests switched off.
            case RepoRequest(error=None) if error.cause == Cause.NOT_FOUND:
                planned.error = error
                return self._request(f"/{planned.repo}", planned, is_repo_home=True)
            case InfoRequest():
                planned.error = error
        return None


def _pull_list(listing: Listing) -> PullList:
    rows = [ListedPull(row.number, row.updated_at) for row in listing.rows]
    return PullList(rows, open_count=listing.open_count)


def _unread_page(ref: Ref, url: str, cause: Cause) -> Page:
    """Make a record that says only that the page exists, and why it was not read."""
    gaps = [Gap("page", cause, url)]
    if ref.sha:
        return Page(record=Commit(id=ref.id, url=url, repo=ref.repo, sha=ref.sha, gaps=gaps))
    record_type = Pull if ref.kind == "pull" else Issue
    return Page(record=record_type(id=ref.id, url=url, repo=ref.repo, number=ref.number, gaps=gaps))
