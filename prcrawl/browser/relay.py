"""Serves a page's requests through the crawler, so that the browser needs no network."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from prcrawl.errors import FetchError
from prcrawl.items import Cause, Gap
from prcrawl.middlewares.base import SiteCrawl
from prcrawl.middlewares.responses import header_of, is_broken
from prcrawl.pages.controls import holds_no_rows

if TYPE_CHECKING:
    from playwright.async_api import Request, Route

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


_T = TypeVar("_T")


async def run_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, _T]) -> _T:
    """Await `work` on `loop`. On Windows the browser and the crawler each have their own."""
    if loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


class Resource(NamedTuple):
    """What the browser needs of a response. Scrapy stops sending while many of its own are kept."""

    status: int
    body: bytes
    content_type: str


class Relay:
    """Serves one page's requests. `scripts` is a cache that all pages share."""

    def __init__(self, spider: SiteCrawl, html: bytes, scripts: dict[str, Resource]) -> None:
        self.spider = spider
        # The failed requests. A script may hide such a failure, and the page would then look whole.
        self.gaps: list[Gap] = []
        self.fetches_left = _FETCHES_PER_PAGE
        self._scripts_left = _SCRIPTS_PER_PAGE
        self._document: bytes | None = html
        self._scripts = scripts
        self._loop = asyncio.get_running_loop()
        self._lock = asyncio.Lock()
        self._waiting = 0
        self._is_closed = False

    @property
    def is_busy(self) -> bool:
        return self._waiting > 0

    async def close(self) -> None:
        """Drop the requests that are waiting, and wait for the one that is under way."""
        self._is_closed = True
        async with self._lock:
            pass

    async def serve(self, route: "Route") -> None:
        from playwright.async_api import Error

        request = route.request
        # The page may be gone by the time that its response comes.
        with suppress(Error):
            if request.is_navigation_request():
                html, self._document = self._document, None
                # On a 204 the browser stays where it is.
                status = 204 if html is None else 200
                await route.fulfill(
                    status=status, body=html or "", content_type="text/html; charset=utf-8"
                )
            elif _is_wanted(request) and (response := await run_on(self._loop, self._get(request))):
                await route.fulfill(
                    status=response.status,
                    body=response.body,
                    content_type=response.content_type,
                    headers={"Access-Control-Allow-Origin": "*"},
                )
            else:
                await route.abort()

    async def _get(self, request: "Request") -> Resource | None:
        if kept := self._scripts.get(request.url):
            return kept
        self._waiting += 1
        try:
            async with self._lock:
                return None if self._is_closed else await self._download(request)
        except FetchError as error:
            if error.cause in _DOWNLOAD_FAILURES:
                self.gaps.append(Gap("page", error.cause, self.spider.site.public_url(request.url)))
            return None
        finally:
            self._waiting -= 1

    async def _download(self, request: "Request") -> Resource | None:
        is_script = request.resource_type == "script"
        if not is_script and self.spider.site.request_url(request.url) is None:
            return None
        self._scripts_left -= is_script
        self.fetches_left -= not is_script
        if (self._scripts_left if is_script else self.fetches_left) < 0:
            raise FetchError(Cause.TOO_LARGE, "the page asks for too much")
        headers = {
            name: value
            for name, value in request.headers.items()
            if name.startswith(_FORWARDED_HEADERS)
        }
        meta = {"script": is_script}
        response = await self.spider.download(request.url, headers=headers, meta=meta)
        if response.status >= 500 or is_broken(response):
            raise FetchError(Cause.HTTP, f"HTTP {response.status}")
        content_type = header_of(response, "Content-Type") or "text/plain"
        resource = Resource(response.status, response.body, content_type)
        if is_script and response.status == 200 and len(response.body) <= _LARGEST_KEPT_SCRIPT:
            if len(self._scripts) >= _SCRIPTS_KEPT:
                oldest = next(iter(self._scripts))
                del self._scripts[oldest]
            self._scripts[request.url] = resource
        # The browser would follow a redirect by itself.
        return None if 300 <= response.status < 400 else resource


def _is_wanted(request: "Request") -> bool:
    return (
        request.method == "GET"
        and request.resource_type in ("script", "fetch", "xhr")
        and not holds_no_rows(request.url)
    )
