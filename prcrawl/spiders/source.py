"""What the two sources share in turning the plan's requests into Scrapy's."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.http import Response

from prcrawl.api.access import rest_url
from prcrawl.api.updates import read_updates, updates_path
from prcrawl.errors import FetchError
from prcrawl.git.fetching import update_clone
from prcrawl.git.opening import open_clone
from prcrawl.git.reader import CloneReader
from prcrawl.git.refs import read_refs
from prcrawl.items import Cause, Page
from prcrawl.middlewares.backoff import OPTIONAL
from prcrawl.middlewares.responses import header_of, served_at
from prcrawl.plan.requests import (
    CloneRequest,
    ItemRequest,
    PlanRequest,
    RefsRequest,
    ReplayRequest,
    UpdatesRequest,
)
from prcrawl.plan.run import Run
from prcrawl.urls.paths import refs_path

if TYPE_CHECKING:
    from prcrawl.spiders.prs import PullsSpider

logger = logging.getLogger(__name__)

# In the repository's output folder.
_OWN_CLONE = "clone.git"
_GIT_CACHE = ".git-cache"


def item_requests_of(request: Request | None) -> Sequence[ItemRequest]:
    """Return the plan's item requests that a Scrapy request stands for."""
    return request.meta.get("item_requests", ()) if request else ()


class Source(ABC):
    def __init__(self, spider: "PullsSpider") -> None:
        self.spider = spider
        self.site = spider.site
        self._is_quota_spent = False

    @property
    def run(self) -> Run:
        assert self.spider.job.run is not None
        return self.spider.job.run

    def requests(self, batch: Sequence[PlanRequest]) -> Iterator[Request]:
        """Yield the Scrapy requests for a batch of the plan."""
        others = []
        for planned in batch:
            match planned:
                case ReplayRequest():
                    yield self._local_request(self._replay, planned)
                case CloneRequest():
                    yield self._local_request(self._open_clone, planned)
                case RefsRequest():
                    yield self._local_request(self._read_refs, planned)
                case UpdatesRequest():
                    yield self._local_request(self._read_updates, planned)
                case _:
                    others.append(planned)
        yield from self.downloads(others)

    @abstractmethod
    def downloads(self, batch: Sequence[PlanRequest]) -> Iterator[Request]:
        """Yield the requests that go to the site."""

    def _local_request(self, callback: Callable[..., Any], planned: PlanRequest) -> Request:
        """Make a request that a middleware answers at once, so that Scrapy runs the callback.

        Only a callback can give Scrapy an item, or keep the spider busy while it waits.
        """
        meta = {"prefetched": b"local", "dont_obey_robotstxt": True, "dont_cache": True}
        return self.spider.request(
            f"/{self.run.repo}",
            callback=callback,
            # It fails only when the crawl is stopping.
            errback=lambda _: None,
            cb_kwargs={"planned": planned},
            meta=meta,
        )

    def _replay(self, response: Response, planned: ReplayRequest) -> Page:
        return planned.page

    async def _read_refs(self, _: Response, planned: RefsRequest) -> None:
        try:
            response = await self.spider.download(refs_path(planned.repo), meta=OPTIONAL)
            if response.status != 200:
                raise FetchError(Cause.HTTP, f"HTTP {response.status}")
            planned.result = read_refs(response.body)
        except ValueError as error:
            planned.error = FetchError(Cause.TRUNCATED, str(error))
        except FetchError as error:
            planned.error = error

    async def _read_updates(self, _: Response, planned: UpdatesRequest) -> None:
        try:
            if self._is_quota_spent:
                raise FetchError(Cause.RATE_LIMIT, "the API's quota for visitors is spent")
            url = rest_url(self.site.base_url) + updates_path(
                planned.repo, planned.since, planned.page
            )
            meta = OPTIONAL | {"rest": True, "dont_obey_robotstxt": True, "download_timeout": 20}
            headers = {"Accept": "application/vnd.github+json"}
            response = await self.spider.download(url, meta=meta, headers=headers)
            self._is_quota_spent = header_of(response, "x-ratelimit-remaining") == "0"
            if response.status in (403, 429):
                self._is_quota_spent = True
                raise FetchError(Cause.RATE_LIMIT, "the API's quota for visitors is spent")
            if response.status != 200:
                raise FetchError(Cause.HTTP, f"HTTP {response.status}")
            planned.result = read_updates(
                response.body, header_of(response, "link"), served_at(response)
            )
        except FetchError as error:
            planned.error = error

    async def _open_clone(self, _: Response, planned: CloneRequest) -> None:
        run, spider = self.run, self.spider
        with spider.job.stopping_on_error():
            path, url = run.arguments.git, f"{self.site.base_url}/{run.repo}.git"
            if not isinstance(path, Path):
                path = run.store.folder / _OWN_CLONE
                await update_clone(
                    path,
                    url,
                    token=spider.token or None,
                    user_agent=spider.settings["USER_AGENT"],
                    progress=self._show_git_progress,
                    is_stopping=spider.is_stopping,
                )
            clone = open_clone(
                path, run.repo, run.site_refs, former_names=[planned.former_name], url=url
            )
            also = [run.arguments.branch] if run.arguments.branch else []
            planned.result = CloneReader(clone, run.store.folder / _GIT_CACHE, also)

    def _show_git_progress(self, line: str) -> None:
        self.run.progress.begin(f"git: {line}", None)
        if line.rstrip().endswith("done."):
            logger.info("git: %s", line)
