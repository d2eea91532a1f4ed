"""Fetches single pages for `check` and `inspect`, under the same rules as a crawl."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, TypeVar

from scrapy.crawler import AsyncCrawlerProcess

from prcrawl.arguments import configured, parse_value
from prcrawl.errors import BadArgumentError, FetchError, PrcrawlError
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.running import project_settings
from prcrawl.urls import GITHUB, host_of
from prcrawl.urls.site import Site

Result = TypeVar("Result")


class CoroutineSpider(SiteSpider):
    """Runs one coroutine. It has no name of its own, so `scrapy list` leaves it out."""

    custom_settings = {"FEEDS": {}}  # noqa: RUF012
    work: Callable[[SiteSpider], Awaitable[Any]]
    result: Any = PrcrawlError("interrupted")

    async def start(self) -> AsyncIterator[Any]:
        try:
            self.result = await self.work(self)
        except PrcrawlError as error:
            self.result = error
        # Scrapy needs a generator here, although it yields nothing.
        return
        yield


def site_of(settings: Mapping[str, Any], base_url: str | None, host: str | None = None) -> Site:
    """Return where requests go. `host` is the one in the URL that the user pasted, if any."""
    chosen = base_url or configured("PRCRAWL_BASE_URL", settings)
    if not chosen and host not in (None, host_of(GITHUB)):
        raise BadArgumentError(
            f"the repository is on {host}, but requests would go to {host_of(GITHUB)}; "
            f"for Enterprise Server add --base-url https://{host}"
        )
    return Site(parse_value("base_url", chosen or GITHUB))


def run_coroutine(
    settings: Mapping[str, Any], site: Site, work: Callable[[SiteSpider], Awaitable[Result]]
) -> Result:
    process = AsyncCrawlerProcess(project_settings(settings))
    crawler = process.create_crawler(CoroutineSpider)
    process.crawl(crawler, name="fetch", site=site, work=work)
    process.start()
    assert isinstance(crawler.spider, CoroutineSpider)
    if isinstance(crawler.spider.result, PrcrawlError):
        raise crawler.spider.result
    result: Result = crawler.spider.result
    return result


def fetch_page(
    settings: Mapping[str, Any], url: str, base_url: str | None = None
) -> tuple[str, str]:
    """Return the page's HTML, and its public URL after redirects."""
    site = site_of(settings, base_url)
    if site.request_url(url) is None:
        raise BadArgumentError(
            f"{url} is not on {host_of(site.base_url)}; "
            f"for Enterprise Server add --base-url https://{host_of(url)}"
        )

    async def work(spider: SiteSpider) -> tuple[str, str]:
        try:
            html, final_url = await spider.fetch_html(url)
            return html.decode("utf-8-sig", "replace"), final_url
        except FetchError as error:
            raise PrcrawlError(f"cannot read {url}: {error.detail}") from None

    return run_coroutine(settings, site, work)
