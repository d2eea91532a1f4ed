"""Runs one of the API's reader functions, with Scrapy sending its queries."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeAlias

import msgspec
from scrapy import Request
from scrapy.http import Response

from prcrawl.api.access import NEW_TOKEN
from prcrawl.api.client import Client, Query, TooHeavyError
from prcrawl.api.limits import decoded, errors_of
from prcrawl.api.schema_fallback import SchemaFallback
from prcrawl.errors import FetchError, PrcrawlError
from prcrawl.items import Cause
from prcrawl.spiders.base import SiteSpider

Reader: TypeAlias = Callable[[Client], Coroutine[Any, Any, Any]]

# The ways in which a query that is too heavy for the server can fail.
_SIGNS_OF_A_HEAVY_QUERY = frozenset(
    {Cause.HTTP, Cause.TIMEOUT, Cause.TRUNCATED, Cause.NETWORK, Cause.TOO_LARGE}
)


class _StoppedError(Exception):
    """The crawl is stopping. A reader would catch a `FetchError` and store a partial record."""


class ApiCall:
    """A reader whose first query is a scheduled request, and which finishes in its callback.

    The scheduler therefore limits how many readers are under way, and drops the waiting ones on
    Ctrl-C. Further queries are downloaded within the callback, so the spider is never idle while
    one is in flight.
    """

    _first_query: Query | None = None
    _first_response: Response | FetchError

    def __init__(self, spider: SiteSpider, schema: SchemaFallback, reader: Reader) -> None:
        self._spider = spider
        self._coroutine = reader(Client(self._send, schema))

    def start(self, **options: Any) -> Request:
        """Run the reader up to its first query, and return the request for that query."""
        self._coroutine.send(None)
        assert self._first_query is not None
        return self._spider.request(
            self._spider.api_url, **self._request_options(self._first_query), **options
        )

    async def finish(self, first_response: Response | FetchError) -> Any:
        """Run the rest of the reader, and return its result. Raises `FetchError` if it has none."""
        self._first_response = first_response
        try:
            # Python refuses to await a coroutine that has started, but a task can resume it.
            return await asyncio.create_task(self._coroutine)
        except _StoppedError as stop:
            raise FetchError(Cause.STOPPED, str(stop)) from None

    async def _send(self, query: Query) -> dict[str, Any]:
        try:
            return _json_body(await self._download(query))
        except FetchError as error:
            if error.cause == Cause.STOPPED:
                raise _StoppedError(error.detail) from None
            if query.can_shrink and error.cause in _SIGNS_OF_A_HEAVY_QUERY:
                raise TooHeavyError from None
            raise

    async def _download(self, query: Query) -> Response:
        if self._first_query is not None:
            return await self._spider.download(self._spider.api_url, **self._request_options(query))
        self._first_query = query
        # This returns control to `start`. The reader stays paused here until `finish`.
        await asyncio.sleep(0)
        if isinstance(self._first_response, FetchError):
            raise self._first_response
        return self._first_response

    def _request_options(self, query: Query) -> dict[str, Any]:
        # robots.txt applies to pages. The API has terms of its own.
        meta: dict[str, Any] = {"dont_obey_robotstxt": True, "dont_redirect": True}
        if self._spider.api_url.startswith("http://"):
            # Plain HTTP is allowed only on loopback, and a proxy would see the token.
            meta["proxy"] = None
        if query.can_shrink:
            # The smaller query takes the place of a retry.
            meta["max_retry_times"] = 0
        return {
            "method": "POST",
            "body": msgspec.json.encode({"query": query.text, "variables": query.variables}),
            "headers": {"Content-Type": "application/json", "Accept": "application/json"},
            "meta": meta,
        }


def _json_body(response: Response) -> dict[str, Any]:
    """Decode a response. Raises `PrcrawlError`, which ends the run, if no query could succeed."""
    if response.status == 401:
        raise PrcrawlError(f"the API refused the token as wrong, expired or revoked; {NEW_TOKEN}")
    if 300 <= response.status < 400:
        raise PrcrawlError(
            f"{response.url} redirects, and prcrawl never sends the token on; check base_url"
        )
    if response.status != 200:
        errors = errors_of(response.body)
        reason = f": {errors[0].get('message')}"[:200] if errors else ""
        cause = Cause.LOGIN if response.status == 403 else Cause.HTTP
        raise FetchError(cause, f"HTTP {response.status} from the API{reason}")
    if body := decoded(response.body):
        return body
    raise FetchError(Cause.TRUNCATED, "the API's response is not JSON")
