"""Turns the plan's requests into API calls for `source=api`, and their results into items."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias

from scrapy import Request
from scrapy.http import Response
from twisted.python.failure import Failure

from prcrawl.api.owners import list_repositories
from prcrawl.api.reading import BATCH_SIZES, ItemResult, read_refs
from prcrawl.api.repository import list_pulls, read_branches, read_repository
from prcrawl.api.schema_fallback import SchemaFallback
from prcrawl.errors import FetchError
from prcrawl.items import Page
from prcrawl.middlewares.responses import as_fetch_error
from prcrawl.plan.requests import (
    BranchesRequest,
    InfoRequest,
    ItemRequest,
    ListRequest,
    OwnerRequest,
    PlanRequest,
    RepoRequest,
)
from prcrawl.spiders.api_call import ApiCall, Reader
from prcrawl.spiders.source import Source

# What one API call is for. Items of one kind and repository are read together.
Planned: TypeAlias = list[ItemRequest] | InfoRequest[Any]


class ApiSource(Source):
    @cached_property
    def _schema(self) -> SchemaFallback:
        """What the server's schema has been found to lack during this crawl."""
        return SchemaFallback()

    def downloads(self, batch: Sequence[PlanRequest]) -> Iterator[Request]:
        alike: dict[tuple[str, str], list[ItemRequest]] = defaultdict(list)
        for planned in batch:
            match planned:
                case ItemRequest():
                    alike[planned.ref.kind, planned.ref.repo].append(planned)
                case BranchesRequest():
                    yield self._request(planned, partial(read_branches, commit_id=planned.commit))
                case ListRequest():
                    yield self._request(
                        planned, partial(list_pulls, repo=planned.repo, cursor=planned.cursor)
                    )
                case OwnerRequest():
                    yield self._request(planned, partial(list_repositories, owner=planned.owner))
                case RepoRequest():
                    yield self._request(planned, partial(read_repository, name=planned.repo))
        for (kind, _), items in alike.items():
            for start in range(0, len(items), BATCH_SIZES[kind]):
                yield self._items_request(items[start : start + BATCH_SIZES[kind]])

    def _items_request(self, items: list[ItemRequest]) -> Request:
        refs = [each.ref for each in items]
        request = self._request(items, partial(read_refs, refs=refs, origin=self.site.origin))
        request.meta["item_requests"] = items
        return request

    def _request(self, planned: Planned, reader: Reader) -> Request:
        call = ApiCall(self.spider, self._schema, reader)
        return call.start(
            callback=self._finish,
            errback=self._finish_after_failure,
            cb_kwargs={"call": call, "planned": planned},
        )

    async def _finish_after_failure(self, failure: Failure) -> list[Any]:
        """Hand the failure to the reader, which may go on with a smaller query."""
        assert failure.value is not None
        cb_kwargs = failure.request.cb_kwargs  # type: ignore[attr-defined]
        return await self._finish(as_fetch_error(failure.value), **cb_kwargs)

    async def _finish(
        self, response: Response | FetchError, call: ApiCall, planned: Planned
    ) -> list[Any]:
        """Complete the call, report its result to the plan, and return the items and requests."""
        with self.spider.job.stopping_on_error():
            try:
                result = await call.finish(response)
            except FetchError as error:
                result = error
            if isinstance(planned, list):
                results = [result] * len(planned) if isinstance(result, FetchError) else result
                return [self._item_output(*pair) for pair in zip(planned, results, strict=True)]
            if isinstance(result, FetchError):
                planned.error = result
            else:
                planned.result = result
        return []

    def _item_output(self, planned: ItemRequest, result: ItemResult) -> Page | Request | None:
        if isinstance(result, Page):
            return self.run.received(planned, result)
        if isinstance(result, FetchError):
            self.run.failed(planned, result)
        elif onward := self.run.redirected(planned, self.site.public_url(result.path)):
            # The number is of another kind, such as an issue where a pull request was expected.
            return self._items_request([onward])
        return None
