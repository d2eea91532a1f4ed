"""A spider middleware that lets the plan rely on the store."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from prcrawl.middlewares.base import Middleware


class ItemByItemMiddleware(Middleware):
    """Resumes `start` only once the item that it yielded has left the pipelines.

    The spider cannot wait by itself, since no signal comes for an item that a middleware drops.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._item_done = asyncio.Event()
        for signal in (signals.item_scraped, signals.item_dropped, signals.item_error):
            crawler.signals.connect(self._note_done, signal)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for output in start:
            self._item_done.clear()
            yield output
            if self.site_crawl and not isinstance(output, Request):
                await self._item_done.wait()

    def _note_done(self, response: Response | None) -> None:
        # Only an item from `start` has no response.
        if response is None:
            self._item_done.set()
