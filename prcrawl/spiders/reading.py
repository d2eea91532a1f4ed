"""Reads a page whole: fetches its fragments, renders it if need be, and calls its parser."""

import logging
from collections.abc import Callable
from typing import Any

from scrapy.http import Response

from prcrawl.browser.renderer import Renderer
from prcrawl.errors import FetchError
from prcrawl.items import Cause, Page, Record, Role
from prcrawl.middlewares.responses import html_of
from prcrawl.pages.commit import read_commit
from prcrawl.pages.issue import read_issue
from prcrawl.pages.pull import PullReader
from prcrawl.pipelines.checks import check_extra
from prcrawl.spiders.base import SiteSpider
from prcrawl.urls import Ref

logger = logging.getLogger(__name__)

_FRAGMENT_HEADERS = {"Accept": "text/html"}

ParseExtra = Callable[[Response, Record], dict[str, Any] | None]


class PageReader:
    def __init__(self, spider: SiteSpider, render: str, parse_extra: ParseExtra) -> None:
        self._spider = spider
        self._renderer = Renderer(spider, render)
        self._parse_extra = parse_extra

    async def read(self, response: Response, ref: Ref, role_of: Callable[[Record], Role]) -> Page:
        """Read a downloaded page. One that is not selected or followed costs no more requests."""
        html, url = html_of(response), self._spider.site.public_url(ref.path)
        requests_left = self._spider.settings.getint("PRCRAWL_MAX_FRAGMENTS")

        async def parse(markup: bytes, limit: int) -> Page:
            nonlocal requests_left
            if ref.kind == "pull":
                reader = PullReader(markup, url)
                page, requests_left = await read_whole_pull(self._spider, reader, role_of, limit)
            elif ref.kind == "commit":
                page = read_commit(markup, url)
            else:
                page = read_issue(markup, url)
            page.role = role_of(page.record)
            return page

        page = await parse(html, requests_left)
        if page.role:
            page = await self._renderer.improve(page, ref, html, requests_left, parse)
        try:
            page.record.extra = self._parse_extra(response, page.record)
        except Exception as error:
            # Further up, an error such as a missing file would pass for one of the store.
            logger.exception("`parse_extra` failed on %s.", page.record.id)
            raise FetchError(Cause.BUG, self._spider.blame(error)) from None
        check_extra(page.record.id, page.record.extra)
        return page


async def read_whole_pull(
    spider: SiteSpider, reader: PullReader, role_of: Callable[[Record], Role], requests_left: int
) -> tuple[Page, int]:
    """Fetch a pull request's fragments, and return its page and how many requests are left."""
    fragment = reader.next_fragment()
    if fragment and not role_of(reader.header):
        return reader.page(), requests_left
    while fragment and requests_left > 0:
        requests_left -= 1
        try:
            response = await spider.download(fragment.url, headers=_FRAGMENT_HEADERS)
            reader.add(fragment, html_of(response))
        except FetchError as error:
            if error.cause == Cause.STOPPED:
                raise
            # A fragment that robots.txt forbids was never requested, so it does not count.
            requests_left += error.cause == Cause.ROBOTS
            reader.skip(fragment, error.gap_cause)
        fragment = reader.next_fragment()
    while fragment:
        reader.skip(fragment, Cause.TOO_LARGE)
        fragment = reader.next_fragment()
    return reader.page(), requests_left
