"""Wraps Scrapy's HTTP handler, and starts a browser the first time that a request needs one."""

from typing import TYPE_CHECKING, Self

from scrapy import Request
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadFailedError, NotSupported
from scrapy.http import Response
from scrapy.utils.misc import build_from_crawler

from prcrawl.browser.certificates import add_roots

if TYPE_CHECKING:
    from prcrawl.browser.chromium import Chromium


class LazyBrowserHandler:
    lazy = False

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self._chromium: Chromium | None = None
        self._http = build_from_crawler(HTTP11DownloadHandler, crawler)
        if crawler.settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"):
            add_roots(self._http)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def download_request(self, request: Request) -> Response:
        if not request.meta.get("playwright"):
            return await self._download_plainly(request)
        if "tab" not in request.meta:
            raise NotSupported("name scrapy-playwright's handler in DOWNLOAD_HANDLERS to use it")
        if self._chromium is None:
            from prcrawl.browser.chromium import Chromium

            self._chromium = Chromium(self.crawler)
        return await self._chromium.open(request)

    async def _download_plainly(self, request: Request) -> Response:
        try:
            return await self._http.download_request(request)
        except DownloadFailedError as error:
            # Twisted reports a certificate for another host as if the connection had just broken.
            if "VerificationError" in str(error):
                raise DownloadFailedError(
                    f"the certificate is for another host: {error}"
                ) from error
            raise

    async def close(self) -> None:
        if self._chromium:
            await self._chromium.close()
        await self._http.close()
