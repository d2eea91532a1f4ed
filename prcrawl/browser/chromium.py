"""Starts scrapy-playwright, watches over it, and throws it away when it fails."""

import asyncio
import logging
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from scrapy import Request, signals
from scrapy.http import Response
from scrapy_playwright._loop import _ThreadedLoopAdapter  # type: ignore[import-untyped]
from scrapy_playwright.handler import (  # type: ignore[import-untyped]
    ScrapyPlaywrightDownloadHandler,
)
from scrapy_playwright.page import PageMethod  # type: ignore[import-untyped]

from prcrawl.browser.tab import POLL_SECONDS, Reply, Tab, run_on
from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.middlewares.base import SiteCrawl, stopping_error
from prcrawl.middlewares.responses import html_of
from prcrawl.urls import Ref

_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    # macOS and Windows do not put Chrome on PATH.
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
)
_INSTALL = "install Chromium (Debian: apt install chromium), or run `playwright install chromium`"
_FLAGS = [
    # What slips past the page's routes, such as a preconnect, finds no address.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]
_CLOSE_SECONDS = 3


class Chromium:
    """Opens one page at a time. It sends nothing itself, since `Tab` serves every request."""

    def __init__(self, spider: SiteCrawl) -> None:
        self._spider = spider
        self._settings = spider.crawler.settings
        self._handler: Any = None
        self._loop = asyncio.get_running_loop()
        self._scripts: dict[str, Reply] = {}
        spider.crawler.signals.connect(self.close, signals.spider_closed)
        # It logs tracebacks for what becomes a gap here.
        logging.getLogger("scrapy-playwright").setLevel(logging.ERROR)

    async def render(self, ref: Ref, html: bytes, presses: int) -> tuple[bytes, Tab]:
        """Return the HTML that the page's scripts leave, and the tab, which knows what failed."""
        tab = Tab(self._spider, ref, html, presses, self._scripts)
        work = asyncio.ensure_future(self._open(tab, ref))
        try:
            await self._watch(work, tab)
            return html_of(work.result()), tab
        except BaseException as error:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
            await tab.close()
            await self.close()
            if isinstance(error, FetchError | asyncio.CancelledError):
                raise
            reason = str(error).partition("\n")[0] or type(error).__name__
            raise FetchError(Cause.BROWSER, f"the browser failed ({reason})") from None

    async def _watch(self, work: asyncio.Future[Response], tab: Tab) -> None:
        while not work.done():
            await asyncio.sleep(POLL_SECONDS)
            if self._spider.is_stopping():
                raise stopping_error()
            # Time spent waiting for the site, which may be hours, is not the browser's.
            if not tab.busy.locked():
                tab.stalled_for += POLL_SECONDS
            if tab.stalled_for > self._settings.getfloat("PRCRAWL_BROWSER_TIMEOUT"):
                raise FetchError(Cause.BROWSER, "the browser did not answer in time")

    async def _open(self, tab: Tab, ref: Ref) -> Response:
        if self._handler is None:
            await self._start()
        meta = {
            "playwright": True,
            "playwright_include_page": True,
            "playwright_context_kwargs": {"service_workers": "block", "accept_downloads": False},
            "playwright_page_init_callback": tab.prepare,
            "playwright_page_methods": [PageMethod(tab.unfold)],
        }
        request = Request(self._spider.site.base_url + ref.path, meta=meta)
        response: Response = await run_on(self._loop, self._handler.download_request(request))
        await tab.close()
        await run_on(self._loop, request.meta["playwright_page"].context.close())
        return response

    async def _start(self) -> None:
        path = self._installed_browser()
        self._handler = handler = ScrapyPlaywrightDownloadHandler(self._spider.crawler)
        if handler.config.use_threaded_loop:
            # On Windows, Playwright needs a loop of its own, which the handler has just started.
            # We pass work to it ourselves: the handler's way cannot cancel a hung page, and ends
            # the loop for good when the first browser closes.
            self._loop = _ThreadedLoopAdapter._loop
            handler.config.use_threaded_loop = False
        handler.config.navigation_timeout_ms = 0
        handler.config.target_closed_max_retries = 0
        # The handler starts on `engine_started`, which is long past, and has no public way to do
        # it now. tests/extensions/test_private_members.py pins each contact.
        await run_on(self._loop, handler._launch())
        path = path or self._handler.browser_provider.browser_type.executable_path
        if not Path(path).exists():
            raise FetchError(Cause.NO_BROWSER, f"no browser was found; {_INSTALL}")
        handler.config.launch_options = {
            "executable_path": path,
            "args": _FLAGS,
            "handle_sigint": False,
        }

    def _installed_browser(self) -> str | None:
        chosen: str = self._settings["PRCRAWL_BROWSER"]
        if not chosen:
            return next(filter(None, map(shutil.which, _NAMES)), None)
        if path := shutil.which(chosen):
            return path
        raise FetchError(
            Cause.NO_BROWSER, f"PRCRAWL_BROWSER names no program ({chosen}); {_INSTALL}"
        )

    async def close(self) -> None:
        handler, self._handler = self._handler, None
        if handler is None:
            return
        with suppress(Exception):
            await asyncio.wait_for(run_on(self._loop, handler._close()), _CLOSE_SECONDS)
            return
        # Playwright's driver kills a browser that is still there when it is told to stop.
        with suppress(Exception):
            closing = run_on(self._loop, handler.browser_provider.close())
            await asyncio.wait_for(closing, _CLOSE_SECONDS)
