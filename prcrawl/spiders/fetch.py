"""Fetches single pages for `inspect` and `check`, under the same rules as a crawl."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, Literal, TypeVar

from scrapy.crawler import AsyncCrawlerProcess

from prcrawl.arguments import configured, parse_value
from prcrawl.arguments.repo_names import RepoChoice
from prcrawl.errors import BadArgumentError, FetchError, PrcrawlError
from prcrawl.items import Cause, Page, Pull
from prcrawl.middlewares.responses import html_of
from prcrawl.pages.commit import read_branches
from prcrawl.pages.listing import highest_number, read_listing
from prcrawl.pipelines.links import normalise_links
from prcrawl.plan.repo_checks import explain
from prcrawl.relations.stated import outlinks_of
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.html_source import PageReader, total_of
from prcrawl.spiders.running import project_settings
from prcrawl.urls import GITHUB, Ref, host_of, parse_id
from prcrawl.urls.site import Site, branch_commits_path, issues_path, pulls_path

Result = TypeVar("Result")


class CoroutineSpider(SiteSpider):
    """Runs one coroutine. It has no name of its own, so `scrapy list` leaves it out."""

    # A few fragments are enough to tell whether the parsers fit.
    custom_settings = {"FEEDS": {}, "PRCRAWL_MAX_FRAGMENTS": 20}  # noqa: RUF012
    work: Callable[[SiteSpider], Awaitable[Any]]
    result: Any = PrcrawlError("interrupted")

    async def start(self) -> AsyncIterator[Any]:
        try:
            self.result = await self.work(self)
        except (PrcrawlError, FetchError) as error:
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
    result: Result | Exception = crawler.spider.result
    if isinstance(result, Exception):
        raise result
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
    try:
        html, final_url = run_coroutine(settings, site, lambda spider: spider.fetch_html(url))
    except FetchError as error:
        raise PrcrawlError(f"cannot read {url}: {error.detail}") from None
    return html.decode("utf-8-sig", "replace"), final_url


# How many numbers to try, since some are deleted or of the other kind.
_TRIES = 8
_MARKUP_CAUSES = (Cause.LAYOUT, Cause.COUNT, Cause.LOOP)


@dataclass(frozen=True)
class Finding:
    kind: str
    verdict: Literal["fits", "does not fit", "failed", "not checked"]
    detail: str
    url: str = ""
    page: Page | None = None


async def check_repository(spider: SiteSpider, choice: RepoChoice) -> list[Finding]:
    """Read one page of each kind, to tell whether the parsers still fit the site."""
    try:
        html, url = await spider.fetch_html(pulls_path(choice.name))
    except FetchError as error:
        raise PrcrawlError(explain(choice.name, error, spider.site)) from None
    listing = read_listing(html, url)
    repo, total = listing.repo or choice.name, total_of(listing)
    spider.site.origin = listing.origin or spider.site.origin
    of_list = Finding("list", "does not fit", "rows or counts not found", url)
    if listing.readable and total is not None:
        counts = f"{listing.open_count} open, {listing.closed_count} closed"
        of_list = Finding("list", "fits", counts, url)
    listed = [row.number for row in listing.rows]
    highest = max([total or 0, *listed])
    with suppress(FetchError):
        highest = max(highest, highest_number(*await spider.fetch_html(issues_path(repo))))
    newest = range(highest, 0, -1)
    numbers = [choice.numbers.lowest] if choice.numbers else chain(listed, newest)
    of_pull = await _check_first(spider, "pull", (Ref("pull", repo, number) for number in numbers))
    issues, commits = _linked(of_pull.page) if of_pull.page else ([], [])
    unlisted = (Ref("issue", repo, number) for number in newest if number not in listed)
    return [
        of_list,
        of_pull,
        await _check_first(spider, "issue", chain(issues, unlisted)),
        await _check_first(spider, "commit", commits),
        *[await _check_branches(spider, commit) for commit in commits],
    ]


def _linked(page: Page) -> tuple[list[Ref], list[Ref]]:
    """Return the repository's issues that a pull request links to, and one of its commits."""
    pull = page.record
    assert isinstance(pull, Pull)
    refs = (parse_id(id_) for id_, kind in sorted(outlinks_of(page)) if kind == "issues")
    issues = [replace(ref, kind="issue") for ref in filter(None, refs) if ref.repo == pull.repo]
    shas = filter(None, [pull.merge_commit, *pull.commits])
    return issues, [Ref("commit", pull.repo, sha=sha) for sha in islice(shas, 1)]


async def _check_first(spider: SiteSpider, kind: str, refs: Iterable[Ref]) -> Finding:
    """Judge the first of these pages that is there, and does not redirect to another kind."""
    for ref in islice(refs, _TRIES):
        try:
            response = await spider.download_page(ref.path)
            # This raises the error of a response that is no page.
            html_of(response)
            found = spider.ref_at(response.url)
            if found and found.kind == kind:
                return _judged(kind, await PageReader(spider, "never").read(response, found))
        except FetchError as error:
            # The site itself has named the commit, so that must be there.
            if ref.sha or error.cause not in (Cause.NOT_FOUND, Cause.DELETED):
                return Finding(kind, "failed", error.detail, spider.site.public_url(ref.path))
    return Finding(kind, "not checked", "none was found")


async def _check_branches(spider: SiteSpider, commit: Ref) -> Finding:
    url = spider.site.public_url(branch_commits_path(commit.id))
    try:
        branches = read_branches(*await spider.fetch_html(url))
    except FetchError as error:
        return Finding("branches", "failed", error.detail, url)
    if branches.readable:
        return Finding("branches", "fits", f"{len(branches.names)} named", url)
    return Finding("branches", "does not fit", "no branches found", url)


def _judged(kind: str, page: Page) -> Finding:
    url = page.record.url
    page.links = normalise_links(page, "content")
    # Fragments past this check's own small limit say nothing of the parsers.
    gaps = [gap for gap in page.record.gaps if gap.cause != Cause.TOO_LARGE or gap.url == url]
    flaws = {(gap.part, gap.cause) for gap in gaps if gap.is_failure}
    faults = [f"{part} ({cause})" for part, cause in sorted(flaws)]
    faults += [f"unknown row: {event.text}" for event in page.events if event.kind == "unknown"][:3]
    if not faults:
        counts = f"{len(page.events)} events, {len(page.links)} links"
        return Finding(kind, "fits", counts, url, page)
    is_of_markup = not flaws or any(cause in _MARKUP_CAUSES for _, cause in flaws)
    return Finding(kind, "does not fit" if is_of_markup else "failed", "; ".join(faults), url, page)
