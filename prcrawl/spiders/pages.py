"""Requests and callbacks for `source=html`."""

from functools import partial
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.http import Response
from twisted.python.failure import Failure

from prcrawl.errors import FetchError
from prcrawl.items import Commit, Gap, Issue, Page, Pull
from prcrawl.middlewares.responses import as_fetch_error, html_of, location_of
from prcrawl.plan.requests import Look, Visit
from prcrawl.plan.run import Run
from prcrawl.spiders.reading import read_page
from prcrawl.urls import Ref, ref_of

if TYPE_CHECKING:
    from prcrawl.spiders.prs import PullsSpider


class PageCallbacks:
    def __init__(self, spider: "PullsSpider") -> None:
        self.spider = spider
        self.site = spider.site
        self._last_look: dict[str, bytes] = {}

    def request(self, order: Visit | Look) -> Request:
        request = partial(self.spider.request, errback=self.failed, cb_kwargs={"order": order})
        if isinstance(order, Look):
            return request(order.path, callback=self.looked)
        prefetched = self._last_look.pop(order.ref.path.lower(), None)
        # Where a number redirects to is often all that the plan needs to know.
        meta = {"dont_redirect": True, "prefetched": prefetched}
        return request(order.ref.path, callback=self.visited, meta=meta)

    def looked(self, response: Response, order: Look) -> None:
        order.url = self.site.public_url(response.url)
        try:
            order.html = html_of(response)
            self._last_look = {order.url.removeprefix(self.site.origin).lower(): order.html}
        except FetchError as miss:
            order.miss = miss

    async def visited(self, response: Response, order: Visit) -> Page | Request | None:
        job = self.spider.job
        run = job.run
        assert run is not None
        with job.stopping_on_error():
            try:
                if location := location_of(response):
                    return self._redirected(run, order, self.site.public_url(location))
                role_of = partial(run.role_of, order)
                page = await read_page(self.spider, order.ref, html_of(response), role_of)
            except FetchError as miss:
                return self._missed(run, order, miss)
            return run.received(order, page)
        return None

    def failed(self, failure: Failure) -> Page | None:
        order = failure.request.cb_kwargs["order"]  # type: ignore[attr-defined]
        assert failure.value is not None
        miss, job = as_fetch_error(failure.value), self.spider.job
        if isinstance(order, Look):
            order.miss = miss
        elif job.run:
            with job.stopping_on_error():
                return self._missed(job.run, order, miss)
        return None

    def _redirected(self, run: Run, visit: Visit, url: str) -> Request | None:
        to = ref_of(url, self.site.origin)
        if to is None:
            run.sent_away(visit, url)
        elif onward := run.redirected(visit, to):
            return self.request(onward)
        run.progress.advance()
        return None

    def _missed(self, run: Run, visit: Visit, miss: FetchError) -> Page | None:
        if miss.cause == "too_large":
            url = self.site.public_url(visit.ref.path)
            return run.received(visit, unread_page(visit.ref, url, miss.cause))
        run.missed(visit, miss)
        run.progress.advance()
        return None


def unread_page(ref: Ref, url: str, cause: str) -> Page:
    """A record that says only that the page is there, and why it was not read."""
    gaps = [Gap("page", cause, url)]
    if ref.sha:
        return Page(record=Commit(id=ref.id, url=url, repo=ref.repo, sha=ref.sha, gaps=gaps))
    record_type = Pull if ref.kind == "pull" else Issue
    return Page(record=record_type(id=ref.id, url=url, repo=ref.repo, number=ref.number, gaps=gaps))
