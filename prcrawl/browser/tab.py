"""Serves an open page's requests through the crawler, and presses its "Load more" buttons."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from playwright.async_api import Error, Page, Request, Route

from prcrawl.errors import FetchError
from prcrawl.items import Cause, Gap
from prcrawl.middlewares.base import SiteCrawl
from prcrawl.middlewares.responses import header_of, is_broken
from prcrawl.pages import controls
from prcrawl.urls import Ref

_SCRIPTS_PER_PAGE = 500
# Each press of "Load more" adds one. The limit stops a page that polls from holding up the crawl.
_FETCHES_PER_PAGE = 50
_SCRIPTS_KEPT = 256
_LARGEST_KEPT_SCRIPT = 2 * 1024 * 1024
_FORWARDED_HEADERS = ("accept", "x-", "github-")
_DOWNLOAD_FAILURES = frozenset(
    {
        Cause.NETWORK,
        Cause.TIMEOUT,
        Cause.TLS,
        Cause.HTTP,
        Cause.TRUNCATED,
        Cause.TOO_LARGE,
        Cause.RATE_LIMIT,
    }
)

POLL_SECONDS = 0.05
_QUIET_SECONDS = 0.3

_COUNT_ROWS = """rows => new Set(
    [...document.querySelectorAll(rows)].map(row => row.id || row.dataset.gid || row.textContent)
).size"""
_ACTIONS = "forms => [...document.querySelectorAll(forms)].map(form => form.getAttribute('action'))"
_PRESS = """([forms, action, button]) => [...document.querySelectorAll(forms)]
    .find(form => form.getAttribute('action') === action)?.querySelector(button)?.click()"""
_ROWS_ARE_MORE = f"([rows, before]) => ({_COUNT_ROWS})(rows) > before"
_IS_THERE = "selector => document.querySelector(selector) !== null"

# The arguments of Playwright's `fulfill`. Scrapy would stop sending if its responses were kept.
Reply = dict[str, Any]
_T = TypeVar("_T")


async def run_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, _T]) -> _T:
    """Await `work` on `loop`. On Windows the browser and the crawler each have their own."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


class Tab:
    """One open page. `scripts` is a cache that all pages share."""

    # The HTML before the first press, since a press removes the count of hidden items.
    unpressed: str | None = None
    # Seconds of the browser's own time since it last responded.
    stalled_for = 0.0
    _is_closed = False

    def __init__(
        self, spider: SiteCrawl, ref: Ref, html: bytes, presses: int, scripts: dict[str, Reply]
    ) -> None:
        self.presses_left = presses
        # What failed on this page. A script may hide a failure, and the page would then look whole.
        self.gaps: list[Gap] = []
        self._spider = spider
        self._ref = ref
        self._document = html
        self._scripts = scripts
        self._requests_left = {"script": _SCRIPTS_PER_PAGE, "data": _FETCHES_PER_PAGE}
        self._loop = asyncio.get_running_loop()
        # It is held while the crawler downloads for the page.
        self.busy = asyncio.Lock()

    async def prepare(self, page: Page, request: object) -> None:
        # The later route wins, so scrapy-playwright's own, which goes to the network, never runs.
        await page.route("**", self._serve)
        await page.context.route("**", lambda route: route.abort())
        await page.context.route_web_socket("**", lambda socket: None)

    async def close(self) -> None:
        """Drop the requests that are waiting, and wait for the one that is under way."""
        self._is_closed = True
        async with self.busy:
            pass

    async def _serve(self, route: Route) -> None:
        # The page may be gone by the time that its response comes.
        with suppress(Error):
            if reply := await run_on(self._loop, self._reply(route.request)):
                await route.fulfill(**reply, headers={"Access-Control-Allow-Origin": "*"})
            else:
                await route.abort()

    async def _reply(self, request: Request) -> Reply | None:
        if request.is_navigation_request():
            html, self._document = self._document, b""
            # On a 204 the browser stays where it is.
            status = 200 if html else 204
            return {"status": status, "body": html, "content_type": "text/html; charset=utf-8"}
        if not self._is_wanted(request):
            return None
        if request.url in self._scripts:
            return self._scripts[request.url]
        try:
            async with self.busy:
                if not self._is_closed:
                    return await self._download(request)
        except FetchError as error:
            if error.cause in _DOWNLOAD_FAILURES:
                self._add_gap("page", error.cause, request.url)
        return None

    def _is_wanted(self, request: Request) -> bool:
        if request.method != "GET":
            return False
        if controls.holds_no_rows(request.url):
            return False
        if request.resource_type in ("fetch", "xhr"):
            return self._spider.site.request_url(request.url) is not None
        return request.resource_type == "script"

    async def _download(self, request: Request) -> Reply | None:
        is_script = request.resource_type == "script"
        kind = "script" if is_script else "data"
        self._requests_left[kind] -= 1
        if self._requests_left[kind] < 0:
            raise FetchError(Cause.TOO_LARGE, "the page asks for too much")
        headers = {
            name: value
            for name, value in request.headers.items()
            if name.startswith(_FORWARDED_HEADERS)
        }
        meta = {"script": is_script}
        response = await self._spider.download(request.url, headers=headers, meta=meta)
        if response.status >= 500 or is_broken(response):
            raise FetchError(Cause.HTTP, f"HTTP {response.status}")
        if 300 <= response.status < 400:
            # The browser would follow the redirect by itself.
            return None
        content_type = header_of(response, "Content-Type") or "text/plain"
        reply = {"status": response.status, "body": response.body, "content_type": content_type}
        if is_script and response.status == 200 and len(response.body) <= _LARGEST_KEPT_SCRIPT:
            if len(self._scripts) >= _SCRIPTS_KEPT:
                self._scripts.clear()
            self._scripts[request.url] = reply
        return reply

    async def unfold(self, page: Page) -> None:
        await self._wait(page, _IS_THERE, controls.READY[self._ref.kind])
        if self._ref.kind != "pull":
            return
        pressed: set[str] = set()
        while self.presses_left > 0:
            actions = await page.evaluate(_ACTIONS, controls.LOAD_MORE)
            unused = [action for action in actions if action not in (None, "", *pressed)]
            if not unused:
                return
            action = unused[0]
            if not pressed:
                self.unpressed = await page.content()
            pressed.add(action)
            if await self._press(page, action):
                continue
            # The parser makes a gap of a form that stays. One that vanished leaves no trace.
            if action not in await page.evaluate(_ACTIONS, controls.LOAD_MORE):
                self._add_gap("timeline", Cause.LAYOUT, self._ref.path)
                return

    async def _press(self, page: Page, action: str) -> bool:
        """Press one button, and return whether that brought new rows."""
        self.presses_left -= 1
        self._requests_left["data"] += 1
        before = await page.evaluate(_COUNT_ROWS, controls.ROWS)
        await page.evaluate(_PRESS, [controls.LOAD_MORE, action, controls.BUTTON])
        return await self._wait(page, _ROWS_ARE_MORE, [controls.ROWS, before])

    async def _wait(self, page: Page, condition: str, argument: object) -> bool:
        """Wait until `condition` holds and no more rows come. Return whether it held in time."""
        patience = self._spider.crawler.settings.getfloat("PRCRAWL_BROWSER_WAIT")
        waited = quiet = 0.0
        rows = None
        while True:
            await asyncio.sleep(POLL_SECONDS)
            is_met = bool(await page.evaluate(condition, argument))
            earlier, rows = rows, await page.evaluate(_COUNT_ROWS, controls.ROWS)
            self.stalled_for = 0
            if self.busy.locked():
                quiet = 0
                continue
            waited += POLL_SECONDS
            quiet += POLL_SECONDS
            if rows != earlier:
                quiet = 0
            if is_met and quiet >= _QUIET_SECONDS:
                return True
            if waited > patience + _QUIET_SECONDS:
                if is_met:
                    # Rows were still coming.
                    self._add_gap("timeline", Cause.BROWSER, self._ref.path)
                return is_met

    def _add_gap(self, part: str, cause: Cause, url: str) -> None:
        self.gaps.append(Gap(part, cause, self._spider.site.public_url(url)))
