"""Reads a page whole: fetches its fragments, renders it if need be, and calls its parser."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from prcrawl.browser.renderer import Renderer
from prcrawl.errors import FetchError
from prcrawl.items import Cause, Page, Record, Role
from prcrawl.middlewares.responses import html_of
from prcrawl.pages.commit import read_commit
from prcrawl.pages.issue import read_issue
from prcrawl.pages.pull import PullReader
from prcrawl.spiders.base import SiteSpider
from prcrawl.urls import Ref

if TYPE_CHECKING:
    from prcrawl.spiders.prs import PullsSpider

_FRAGMENT_HEADERS = {"Accept": "text/html"}
_renderer_of = cache(Renderer)


async def read_page(
    spider: "PullsSpider", ref: Ref, html: bytes, role_of: Callable[[Record], Role]
) -> Page:
    """Read a downloaded page. One that is neither selected nor followed costs no more requests."""
    url = spider.site.public_url(ref.path)
    requests_left = spider.settings.getint("PRCRAWL_MAX_FRAGMENTS")

    async def read(markup: bytes, limit: int) -> Page:
        nonlocal requests_left
        if ref.kind == "pull":
            page, requests_left = await read_whole_pull(
                spider, PullReader(markup, url), role_of, limit
            )
        else:
            page = read_commit(markup, url) if ref.kind == "commit" else read_issue(markup, url)
        page.role = role_of(page.record)
        return page

    plain = await read(html, requests_left)
    if not plain.role:
        return plain
    renderer = _renderer_of(spider, spider.arguments.render)
    return await renderer.improve(plain, ref, html, requests_left, read)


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
