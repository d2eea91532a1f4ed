"""Carries out the plan's requests through the GraphQL API, for `source=api`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
from scrapy.http import Response

from prcrawl.api.access import NEW_TOKEN
from prcrawl.api.client import Client, Query, TooHeavyError, decoded, errors_of
from prcrawl.api.reading import BATCH_SIZES, read_refs
from prcrawl.api.repository import list_pulls, list_repositories, read_branches, read_repository
from prcrawl.api.schema_fallback import SchemaFallback
from prcrawl.errors import FetchError, PrcrawlError
from prcrawl.items import Cause
from prcrawl.middlewares.base import stopping_error
from prcrawl.plan.requests import (
    BranchesRequest,
    InfoRequest,
    ItemRequest,
    ListRequest,
    OwnerRequest,
    RepoRequest,
)
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.source import Outcome, Source
from prcrawl.urls import Ref

# The ways in which a query that is too heavy for the server can fail.
_SIGNS_OF_A_HEAVY_QUERY = frozenset(
    {Cause.HTTP, Cause.TIMEOUT, Cause.TRUNCATED, Cause.NETWORK, Cause.TOO_LARGE}
)


class _StoppedError(Exception):
    """The crawl is stopping. A reader would catch a `FetchError` and store a partial record."""


class ApiSource(Source):
    def __init__(self, spider: SiteSpider) -> None:
        super().__init__(spider)
        # What the server's schema has been found to lack during this crawl.
        self._schema = SchemaFallback()

    def groups(self, items: list[ItemRequest]) -> Iterator[list[ItemRequest]]:
        """One query reads several items of one kind and repository."""
        alike = defaultdict(list)
        for planned in items:
            alike[planned.ref.kind, planned.ref.repo].append(planned)
        for (kind, _), group in alike.items():
            for start in range(0, len(group), BATCH_SIZES[kind]):
                yield group[start : start + BATCH_SIZES[kind]]

    async def read_items(self, items: Sequence[ItemRequest]) -> list[Outcome]:
        refs = [planned.ref for planned in items]
        with self._client() as client:
            results = await read_refs(client, refs=refs, origin=self.site.origin)
        # A ref says that the number is of another kind, such as an issue.
        return [result.path if isinstance(result, Ref) else result for result in results]

    async def look_up(self, planned: InfoRequest[Any]) -> Any:
        with self._client() as client:
            match planned:
                case BranchesRequest():
                    return await read_branches(client, planned.commit)
                case ListRequest():
                    return await list_pulls(client, planned.repo, planned.cursor)
                case OwnerRequest():
                    return await list_repositories(client, planned.repo)
                case RepoRequest():
                    return await read_repository(client, planned.repo)
        raise NotImplementedError(planned)

    @contextmanager
    def _client(self) -> Iterator[Client]:
        try:
            yield Client(self._send, self._schema)
        except _StoppedError:
            raise stopping_error() from None

    async def _send(self, query: Query) -> dict[str, Any]:
        meta = self.spider.token_meta("api")
        if query.can_shrink:
            # The smaller query takes the place of a retry.
            meta["max_retry_times"] = 0
        try:
            response = await self.spider.download(
                self.spider.api_url,
                method="POST",
                body=msgspec.json.encode({"query": query.text, "variables": query.variables}),
                headers={"Content-Type": "application/json", "Accept": "application/json"},
                meta=meta,
            )
            return _json_body(response)
        except FetchError as error:
            if error.cause == Cause.STOPPED:
                raise _StoppedError from None
            if query.can_shrink and error.cause in _SIGNS_OF_A_HEAVY_QUERY:
                raise TooHeavyError from None
            raise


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
        reason = f": {errors[0].message}"[:200] if errors else ""
        cause = Cause.LOGIN if response.status == 403 else Cause.HTTP
        raise FetchError(cause, f"HTTP {response.status} from the API{reason}")
    if body := decoded(response.body):
        return body
    raise FetchError(Cause.TRUNCATED, "the API's response is not JSON")
