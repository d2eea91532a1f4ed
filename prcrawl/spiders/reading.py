"""Fetches what a page leaves for later, and hands it all to the page's parser."""

from collections.abc import Callable

from prcrawl.items import Page, Record, Role
from prcrawl.misses import STOPPED, Miss
from prcrawl.pages.commit import read_commit
from prcrawl.pages.issue import read_issue
from prcrawl.pages.pull import PullReader
from prcrawl.spiders.answers import html_of
from prcrawl.spiders.base import SiteSpider
from prcrawl.urls import Ref

_FRAGMENT_HEADERS = {"Accept": "text/html"}


async def read_page(
    spider: SiteSpider, ref: Ref, html: str, role_of: Callable[[Record], Role]
) -> Page:
    url = spider.site.public_url(ref.path)
    if ref.kind == "pull":
        page = await _read_pull(spider, PullReader(html, url), role_of)
    else:
        page = read_commit(html, url) if ref.kind == "commit" else read_issue(html, url)
    page.role = role_of(page.record)
    return page


async def _read_pull(
    spider: SiteSpider, reader: PullReader, role_of: Callable[[Record], Role]
) -> Page:
    fragment = reader.next_fragment()
    if fragment and not role_of(reader.page().record):
        return reader.page()
    while fragment:
        try:
            response = await spider.download(fragment.url, headers=_FRAGMENT_HEADERS)
            reader.add(fragment, html_of(response))
        except Miss as miss:
            if miss.cause == STOPPED:
                raise
            reader.skip(fragment, miss.gap_cause)
        fragment = reader.next_fragment()
    return reader.page()
