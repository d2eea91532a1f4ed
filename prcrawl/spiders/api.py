"""Requests and callbacks for `source=api`."""

from typing import TYPE_CHECKING, Any

import msgspec
from scrapy import Request
from scrapy.http import Response
from twisted.python.failure import Failure

from prcrawl.api.access import NEW_TOKEN
from prcrawl.api.limits import decoded, errors_of
from prcrawl.api.talk import Query, TooHeavyError
from prcrawl.errors import FetchError, PrcrawlError
from prcrawl.items import Cause, Page
from prcrawl.middlewares.responses import as_fetch_error
from prcrawl.plan.inquiries import as_inquiries
from prcrawl.plan.requests import Inquiry, Visit
from prcrawl.plan.run import Run
from prcrawl.urls import Ref

if TYPE_CHECKING:
    from prcrawl.spiders.prs import PullsSpider

_MAY_BE_WEIGHT = frozenset({"http", "timeout", "truncated", "network", "too_large"})


class ApiCallbacks:
    def __init__(self, spider: "PullsSpider") -> None:
        self.spider = spider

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
        job = self.spider.job
        with job.stopping_on_error():
            try:
                inquiry.result = await self._talk_out(inquiry, query, reply)
            except FetchError as miss:
                inquiry.miss = miss
            if job.run and inquiry.visits:
                results = inquiry.result or [inquiry.miss] * len(inquiry.visits)
                pairs = zip(inquiry.visits, results, strict=True)
                return [self._settle(job.run, *pair) for pair in pairs]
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
        self, run: Run, visit: Visit, result: Page | Ref | FetchError
    ) -> Page | Request | None:
        if isinstance(result, Page):
            return run.received(visit, result)
        if isinstance(result, FetchError):
            run.missed(visit, result)
        elif onward := run.redirected(visit, result):
            (inquiry,) = as_inquiries([onward], run.site.origin)
            assert isinstance(inquiry, Inquiry)
            return self.request(inquiry)
        run.progress.advance()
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
