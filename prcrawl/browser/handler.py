"""Scrapy's HTTP handler, until a request asks for a browser."""

from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.http import Response

if TYPE_CHECKING:
    from prcrawl.browser.chromium import Chromium


class LazyBrowserHandler(HTTP11DownloadHandler):
    _chromium: "Chromium | None" = None

    async def download_request(self, request: Request) -> Response:
        if not request.meta.get("playwright"):
            return await super().download_request(request)
        if self._chromium is None:
            from prcrawl.browser.chromium import Chromium

            self._chromium = Chromium(self._crawler)
        return await self._chromium.open(request)

    async def close(self) -> None:
        if self._chromium:
            await self._chromium.close()
        await super().close()
