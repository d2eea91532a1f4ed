"""Scrapy's HTTP handler, which starts a browser the first time that a request needs one."""

from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import NotSupported
from scrapy.http import Response

if TYPE_CHECKING:
    from prcrawl.browser.chromium import Chromium


class LazyBrowserHandler(HTTP11DownloadHandler):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.crawler = crawler
        self._chromium: Chromium | None = None

    async def download_request(self, request: Request) -> Response:
        if not request.meta.get("playwright"):
            return await super().download_request(request)
        if "tab" not in request.meta:
            raise NotSupported("name scrapy-playwright's handler in DOWNLOAD_HANDLERS to use it")
        if self._chromium is None:
            from prcrawl.browser.chromium import Chromium

            self._chromium = Chromium(self.crawler)
        return await self._chromium.open(request)

    async def close(self) -> None:
        if self._chromium:
            await self._chromium.close()
        await super().close()
