"""Scrapy's HTTP handler, which starts a browser the first time that a request needs one."""

from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadFailedError, NotSupported
from scrapy.http import Response

from prcrawl.browser.certificates import PolicyWithRoots

if TYPE_CHECKING:
    from prcrawl.browser.chromium import Chromium


class LazyBrowserHandler(HTTP11DownloadHandler):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.crawler = crawler
        self._chromium: Chromium | None = None
        # A user's own context factory decides for itself whom to trust.
        is_scrapys = not crawler.settings.getpriority("DOWNLOADER_CLIENTCONTEXTFACTORY")
        if is_scrapys and crawler.settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"):
            self._contextFactory = PolicyWithRoots(self._contextFactory)  # type: ignore[assignment]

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
            return await super().download_request(request)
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
        await super().close()
