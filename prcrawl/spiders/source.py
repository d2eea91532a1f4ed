"""What the two sources share in carrying out a batch of the plan."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Sequence
from pathlib import Path
from typing import Any

from prcrawl.errors import FetchError
from prcrawl.git.fetching import update_clone
from prcrawl.git.opening import open_clone
from prcrawl.git.reader import CloneReader
from prcrawl.git.remotes import SiteRefs, read_refs
from prcrawl.items import Cause, Page
from prcrawl.middlewares.backoff import OPTIONAL
from prcrawl.middlewares.responses import check_status
from prcrawl.plan.requests import (
    CloneRequest,
    InfoRequest,
    ItemRequest,
    PlanRequest,
    RefsRequest,
    ReplayRequest,
)
from prcrawl.plan.run import Run
from prcrawl.spiders.base import SiteSpider
from prcrawl.urls.site import refs_path

logger = logging.getLogger(__name__)

# In the repository's output folder.
_OWN_CLONE = "clone.git"

# What came of reading an item: its page, the URL that it redirects to, or an error.
Outcome = Page | str | FetchError
_Work = InfoRequest[Any] | Sequence[ItemRequest]
# The pages that one task gave, with the requests to fail if a pipeline raises an error on them.
_TaskResult = tuple[Sequence[ItemRequest], list[Page]]


class Source(ABC):
    def __init__(self, spider: SiteSpider) -> None:
        self.spider = spider
        self.site = spider.site
        # The requests behind the page that is in the pipelines. A replayed page has none.
        self.being_stored: Sequence[ItemRequest] = ()
        self._tasks: list[asyncio.Task[_TaskResult]] = []

    @property
    def run(self) -> Run:
        assert self.spider.job.run is not None
        return self.spider.job.run

    def groups(self, items: list[ItemRequest]) -> Iterable[Sequence[ItemRequest]]:
        """Split the items into those that are read together."""
        return zip(items)

    @abstractmethod
    async def read_items(self, items: Sequence[ItemRequest]) -> Sequence[Outcome]:
        """Read one group. Raises `FetchError` if that fails as a whole."""

    @abstractmethod
    async def look_up(self, planned: InfoRequest[Any]) -> Any:
        """Return the result of a request that does not go to git. Raises `FetchError`."""

    async def pages(self, batch: Sequence[PlanRequest]) -> AsyncIterator[Page]:
        """Carry out a batch, several requests at a time, and yield its pages as they arrive."""
        # In Scrapy's setting, 0 means no limit.
        places = asyncio.Semaphore(self.spider.settings.getint("CONCURRENT_REQUESTS") or len(batch))
        lookups = [planned for planned in batch if isinstance(planned, InfoRequest)]
        groups = self.groups([planned for planned in batch if isinstance(planned, ItemRequest)])
        works: list[_Work] = [*lookups, *groups]
        self._tasks = [asyncio.create_task(self._carry_out(work, places)) for work in works]
        try:
            for planned in batch:
                if isinstance(planned, ReplayRequest) and not self.spider.is_stopping():
                    self.being_stored = ()
                    yield planned.page
            for finished in asyncio.as_completed(self._tasks):
                self.being_stored, pages = await finished
                while pages:
                    # The task keeps its list until the batch ends, and a page may be large.
                    yield pages.pop(0)
        finally:
            await self.cancel()

    async def cancel(self) -> None:
        """End the tasks that are left, as after Ctrl-C."""
        tasks, self._tasks = self._tasks, []
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _carry_out(self, work: _Work, places: asyncio.Semaphore) -> _TaskResult:
        job = self.spider.job
        items: Sequence[ItemRequest] = ()
        async with places:
            try:
                with job.stopping_on_error():
                    if isinstance(work, InfoRequest):
                        await self._answer(work)
                    else:
                        items = work
                        return items, await self._pages_to_store(items)
            except Exception as error:
                logger.exception("Reading from %s failed.", job.report.repo)
                job.crashed(items, self.spider.blame(error))
        return items, []

    async def _pages_to_store(self, items: Sequence[ItemRequest]) -> list[Page]:
        """Read a group, and tell the run what came of each item."""
        try:
            outcomes = await self.read_items(items)
        except FetchError as error:
            outcomes = [error] * len(items)
        pages = []
        for planned, outcome in zip(items, outcomes, strict=True):
            if isinstance(outcome, FetchError):
                self.run.failed(planned, outcome)
            elif isinstance(outcome, str):
                if onward := self.run.redirected(planned, self.site.public_url(outcome)):
                    pages += await self._pages_to_store([onward])
            elif self.run.received(planned, outcome):
                pages.append(outcome)
        return pages

    async def _answer(self, planned: InfoRequest[Any]) -> None:
        try:
            match planned:
                case CloneRequest():
                    planned.result = await self._open_clone()
                case RefsRequest():
                    planned.result = await self._read_refs(planned.repo)
                case _:
                    planned.result = await self.look_up(planned)
        except FetchError as error:
            planned.error = error

    async def _read_refs(self, repo: str) -> SiteRefs:
        meta = OPTIONAL | self.spider.token_meta("git") if self.spider.token else OPTIONAL
        response = await self.spider.download(refs_path(repo), meta=meta)
        check_status(response)
        try:
            return read_refs(response.body)
        except ValueError as error:
            raise FetchError(Cause.TRUNCATED, str(error)) from None

    async def _open_clone(self) -> CloneReader:
        run, spider = self.run, self.spider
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
            path, run.repo, run.site_refs, former_names=[spider.job.choice.name], url=url
        )
        return CloneReader(clone)

    def _show_git_progress(self, line: str) -> None:
        self.run.progress.begin(f"git: {line}")
        if line.rstrip().endswith("done."):
            logger.info("git: %s", line)
