"""Fetches single pages for `inspect` and `check`, under the same rules as a crawl."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Literal, TypeVar

from scrapy.crawler import AsyncCrawlerProcess

from prcrawl.arguments import configured, parse_value
from prcrawl.arguments.repo_names import RepoChoice
from prcrawl.errors import BadArgumentError, FetchError, PrcrawlError
from prcrawl.items import Cause, Page, Pull
from prcrawl.middlewares.responses import html_of
from prcrawl.pages.commit import read_branches
from prcrawl.pages.listing import Listing, highest_number, read_listing
from prcrawl.pipelines.links import normalise_links
from prcrawl.plan.repo_checks import explain
from prcrawl.relations.stated import outlinks_of
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.html_source import PageReader, total_of
from prcrawl.spiders.running import project_settings
from prcrawl.urls import GITHUB, Ref, host_of, parse_id, ref_of
from prcrawl.urls.refs import RefKind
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
    result: Result | PrcrawlError = crawler.spider.result
    if isinstance(result, PrcrawlError):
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

    async def work(spider: SiteSpider) -> tuple[str, str]:
        try:
            html, final_url = await spider.fetch_html(url)
            return html.decode("utf-8-sig", "replace"), final_url
        except FetchError as error:
            raise PrcrawlError(f"cannot read {url}: {error.detail}") from None

    return run_coroutine(settings, site, work)


# How many numbers to try, since some are deleted or of the other kind.
_TRIES = 8
_MARKUP_CAUSES = (Cause.LAYOUT, Cause.COUNT, Cause.LOOP)


@dataclass(frozen=True)
class Finding:
    kind: str
    verdict: Literal["fits", "does not fit", "failed", "not checked"]
    detail: str
    url: str = ""


class Check:
    """Reads one page of each kind, to tell whether the parsers still fit the site."""

    def __init__(self, spider: SiteSpider, choice: RepoChoice) -> None:
        self.spider = spider
        self.site = spider.site
        self.repo = choice.name
        self.numbers = choice.numbers
        self.findings: list[Finding] = []

    async def run(self) -> list[Finding]:
        listing = await self._check_list()
        listed = [row.number for row in listing.rows]
        highest = max(total_of(listing) or 0, await self._highest_issue(), *listed)
        newest = range(highest, 0, -1)
        pulls = [self.numbers.lowest] if self.numbers else chain(listed, newest)
        pull = await self._check_first_of("pull", pulls)
        unlisted = (number for number in newest if number not in listed)
        await self._check_first_of("issue", chain(self._linked_issues(pull), unlisted))
        if sha := _commit_of(pull):
            await self._check_commit(Ref("commit", self.repo, sha=sha))
        else:
            self.findings.append(Finding("commit", "not checked", "no commit was found"))
        return self.findings

    def _note_failure(self, kind: str, path: str, error: FetchError) -> None:
        self.findings.append(Finding(kind, "failed", error.detail, self.site.public_url(path)))

    async def _check_list(self) -> Listing:
        try:
            html, url = await self.spider.fetch_html(pulls_path(self.repo))
        except FetchError as error:
            raise PrcrawlError(explain(self.repo, error, self.site)) from None
        listing = read_listing(html, url)
        self.repo = listing.repo or self.repo
        self.site.origin = listing.origin or self.site.origin
        if listing.readable and total_of(listing) is not None:
            counts = f"{listing.open_count} open, {listing.closed_count} closed"
            self.findings.append(Finding("list", "fits", counts, url))
        else:
            self.findings.append(Finding("list", "does not fit", "rows or counts not found", url))
        return listing

    async def _highest_issue(self) -> int:
        try:
            return highest_number(*await self.spider.fetch_html(issues_path(self.repo)))
        except FetchError:
            return 0

    def _linked_issues(self, pull: Page | None) -> Iterator[int]:
        if pull is None:
            return
        for id_, kind in sorted(outlinks_of(pull)):
            ref = parse_id(id_)
            if ref and kind == "issues" and ref.repo == self.repo:
                yield ref.number

    async def _check_first_of(self, kind: RefKind, numbers: Iterable[int]) -> Page | None:
        for number in islice(numbers, _TRIES):
            ref = Ref(kind, self.repo, number)
            try:
                if page := await self._check_page(ref):
                    return page
            except FetchError as error:
                if error.cause not in (Cause.NOT_FOUND, Cause.DELETED):
                    self._note_failure(kind, ref.path, error)
                    return None
        self.findings.append(Finding(kind, "not checked", "none was found"))
        return None

    async def _check_page(self, ref: Ref) -> Page | None:
        """Read and judge a page, unless it redirects to one of another kind."""
        response = await self.spider.download_page(ref.path)
        # This raises the error of a response that is no page.
        html_of(response)
        found = ref_of(self.site.public_url(response.url), self.site.origin)
        if found is None or found.kind != ref.kind:
            return None
        page = await PageReader(self.spider, "never").read(response, found)
        page.links = normalise_links(page, "content")
        self.findings.append(_judged(ref.kind, page))
        return page

    async def _check_commit(self, commit: Ref) -> None:
        try:
            if not await self._check_page(commit):
                raise FetchError(Cause.HTTP, "it redirects to another page")
        except FetchError as error:
            self._note_failure("commit", commit.path, error)
        path = branch_commits_path(commit.id)
        try:
            html, url = await self.spider.fetch_html(path)
        except FetchError as error:
            self._note_failure("branches", path, error)
            return
        if (branches := read_branches(html, url)).readable:
            self.findings.append(Finding("branches", "fits", f"{len(branches.names)} named", url))
        else:
            self.findings.append(Finding("branches", "does not fit", "no branches found", url))


def _commit_of(page: Page | None) -> str | None:
    if page is None:
        return None
    assert isinstance(page.record, Pull)
    return page.record.merge_commit or next(iter(page.record.commits), None)


def _judged(kind: str, page: Page) -> Finding:
    url = page.record.url
    gaps = []
    for gap in page.record.gaps:
        # Fragments past this check's own small limit say nothing of the parsers.
        if gap.cause == Cause.TOO_LARGE and gap.url != url:
            continue
        if gap.is_failure:
            gaps.append(gap)
    faults = sorted({f"{gap.part} ({gap.cause})" for gap in gaps})
    faults += [f"unknown row: {event.text}" for event in page.events if event.kind == "unknown"][:3]
    if not faults:
        return Finding(kind, "fits", f"{len(page.events)} events, {len(page.links)} links", url)
    if gaps and not any(gap.cause in _MARKUP_CAUSES for gap in gaps):
        return Finding(kind, "failed", "; ".join(faults), url)
    return Finding(kind, "does not fit", "; ".join(faults), url)
