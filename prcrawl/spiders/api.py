"""Requests and callbacks for `source=api`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from scrapy import Request
from scrapy.http import Response
from twisted.python.failure import Failure

from prcrawl.api.access import NEW_TOKEN
from prcrawl.api.branches import inquire_branches
from prcrawl.api.limits import decoded, errors_of
from prcrawl.api.reading import BATCH_SIZES, read_refs
from prcrawl.api.repository import list_pulls, read_repository
from prcrawl.api.talk import Query, Talk, TooHeavyError
from prcrawl.errors import FetchError, PrcrawlError
from prcrawl.items import Cause, Page
from prcrawl.middlewares.responses import as_fetch_error
from prcrawl.plan.requests import (
    BranchesRequest,
    InfoRequest,
    ItemRequest,
    ListRequest,
    PlanRequest,
    RepoRequest,
)
from prcrawl.spiders.source import Source
from prcrawl.urls import Ref

_MAY_BE_WEIGHT = frozenset({"http", "timeout", "truncated", "network", "too_large"})


@dataclass
class Inquiry:
    talk: Talk[Any]
    planned: list[ItemRequest] | BranchesRequest | InfoRequest[Any]


class ApiSource(Source):
    def downloads(self, batch: Sequence[PlanRequest]) -> Iterator[Request]:
        alike: dict[tuple[str, str], list[ItemRequest]] = defaultdict(list)
        for planned in batch:
            match planned:
                case ItemRequest():
                    alike[planned.ref.kind, planned.ref.repo].append(planned)
                case BranchesRequest():
                    yield self.request(Inquiry(inquire_branches(planned.page.record.id), planned))
                case ListRequest():
                    yield self.request(Inquiry(list_pulls(planned.repo, planned.cursor), planned))
                case RepoRequest():
                    yield self.request(Inquiry(read_repository(planned.repo), planned))
        for (kind, _), items in alike.items():
            for start in range(0, len(items), BATCH_SIZES[kind]):
                yield self._items_request(items[start : start + BATCH_SIZES[kind]])

    def _items_request(self, items: list[ItemRequest]) -> Request:
        talk = read_refs([each.ref for each in items], self.site.origin)
        request = self.request(Inquiry(talk, items))
        request.meta["item_requests"] = items
        return request

    def request(self, inquiry: Inquiry) -> Request:
        query = next(inquiry.talk)
        return self.spider.request(
            self.spider.api_url,
            callback=self.answered,
            errback=self.failed,
            cb_kwargs={"order": inquiry, "query": query},
            **self._options(query),
        )

    async def answered(self, response: Response, order: Inquiry, query: Query) -> list[Any]:
        return await self._go_on(order, query, response)

    async def failed(self, failure: Failure) -> list[Any]:
        assert failure.value is not None
        context = failure.request.cb_kwargs  # type: ignore[attr-defined]
        return await self._go_on(context["order"], context["query"], as_fetch_error(failure.value))

    async def _go_on(
        self, inquiry: Inquiry, query: Query, reply: Response | FetchError
    ) -> list[Any]:
        planned = inquiry.planned
        with self.spider.job.stopping_on_error():
            try:
                result = await self._talk_out(inquiry, query, reply)
            except FetchError as error:
                result = error
            if isinstance(planned, list):
                results = [result] * len(planned) if isinstance(result, FetchError) else result
                return [self._settle(*pair) for pair in zip(planned, results, strict=True)]
            if isinstance(planned, BranchesRequest):
                return [self.run.received_branches(planned, result)]
            if isinstance(result, FetchError):
                planned.error = result
            else:
                planned.result = result
        return []

    async def _talk_out(self, inquiry: Inquiry, query: Query, reply: Response | FetchError) -> Any:
        while True:
            answer = _answer_of(reply)
            if isinstance(answer, FetchError) and answer.cause == Cause.STOPPED:
                raise answer
            try:
                if not isinstance(answer, FetchError):
                    query = inquiry.talk.send(answer)
                elif query.can_shrink and answer.cause in _MAY_BE_WEIGHT:
                    query = inquiry.talk.throw(TooHeavyError())
                else:
                    query = inquiry.talk.throw(answer)
            except StopIteration as end:
                return end.value
            try:
                reply = await self.spider.download(self.spider.api_url, **self._options(query))
            except FetchError as miss:
                reply = miss

    def _settle(
        self, planned: ItemRequest, result: Page | Ref | FetchError
    ) -> Page | Request | None:
        if isinstance(result, Page):
            return self.run.received(planned, result)
        if isinstance(result, FetchError):
            self.run.failed(planned, result)
        elif onward := self.run.redirected(planned, self.site.public_url(result.path)):
            return self._items_request([onward])
        return None

    def _options(self, query: Query) -> dict[str, Any]:
        # robots.txt speaks of pages, and the API has terms of its own.
        meta: dict[str, Any] = {"dont_obey_robotstxt": True, "dont_redirect": True}
        if self.spider.api_url.startswith("http://"):
            # It is on loopback, and a proxy would see the token.
            meta["proxy"] = None
        return {
            "method": "POST",
            "body": msgspec.json.encode({"query": query.text, "variables": query.variables}),
            "headers": {"Content-Type": "application/json", "Accept": "application/json"},
            "meta": meta | {"dont_retry": query.can_shrink},
        }


def _answer_of(reply: Response | FetchError) -> dict[str, Any] | FetchError:
    if isinstance(reply, FetchError):
        return reply
    if reply.status == 401:
        raise PrcrawlError(f"the API refused the token as wrong, expired or revoked; {NEW_TOKEN}")
    if 300 <= reply.status < 400:
        raise PrcrawlError(
            f"{reply.url} redirects, and the token follows no redirect; check base_url"
        )
    if reply.status == 200:
        return decoded(reply.body) or FetchError("truncated", "the API's answer is not JSON")
    said = "".join(f": {error.get('message')}"[:200] for error in errors_of(reply.body)[:1])
    return FetchError(
        "login" if reply.status == 403 else "http", f"HTTP {reply.status} from the API{said}"
    )
