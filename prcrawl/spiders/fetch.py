"""Fetches single pages for `inspect` and `check`, under the same rules as a crawl."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Literal, TypeVar

from scrapy.crawler import AsyncCrawlerProcess

from prcrawl.arguments import configured, parse_value
from prcrawl.arguments.repo_names import RepoChoice
from prcrawl.errors import BadArgumentError, FetchError, PrcrawlError
from prcrawl.items import Cause, Page, Pull, Role
from prcrawl.pages.commit import read_branches, read_commit
from prcrawl.pages.issue import read_issue
from prcrawl.pages.listing import Listing, highest_number, read_listing
from prcrawl.pages.pull import PullReader
from prcrawl.pipelines.links import normalise_links
from prcrawl.plan.repo_checks import explain
from prcrawl.relations.stated import outlinks_of
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.html_source import read_whole_pull
from prcrawl.spiders.running import project_settings
from prcrawl.urls import GITHUB, Ref, host_of, parse_id, ref_of
from prcrawl.urls.site import Site, branch_commits_path, issues_path, pulls_path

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


# How many numbers to try, since some are deleted or of the other kind.
_TRIES = 8
_MOST_FRAGMENTS = 20


@dataclass(frozen=True)
class Finding:
    kind: str
    verdict: Literal["fits", "does not fit", "failed", "not checked"]
    detail: str
    url: str = ""


class Check:
    def __init__(self, spider: SiteSpider, choice: RepoChoice) -> None:
        self.spider = spider
        self.site = spider.site
        self.repo = choice.name
        self.named = [choice.numbers.lowest] if choice.numbers else []
        self.findings: list[Finding] = []

    async def run(self) -> list[Finding]:
        listing = await self._check_list()
        top = await self._highest_number(listing)
        newest = range(top, 0, -1)
        pull = await self._check_first_of("pull", self.named or chain(_numbers(listing), newest))
        outlinks = outlinks_of(pull) if pull else set()
        issues = (parse_id(item) for item, kind in sorted(outlinks) if kind == "issues")
        named = [ref.number for ref in issues if ref and ref.repo == self.repo]
        await self._check_first_of(
            "issue", chain(named, (n for n in newest if n not in _numbers(listing)))
        )
        await self._check_commit(pull)
        return self.findings

    def _note_failure(self, kind: str, path: str, error: FetchError) -> None:
        self.findings.append(Finding(kind, "failed", error.detail, self.site.public_url(path)))

    async def _check_list(self) -> Listing:
        try:
            html, url = await self.spider.fetch_html(pulls_path(self.repo))
        except FetchError as error:
            raise PrcrawlError(explain(self.repo, error, self.site)) from None
        listing = read_listing(html, url)
        self.repo, self.site.origin = listing.repo or self.repo, listing.origin or self.site.origin
        if listing.readable and None not in (listing.open_count, listing.closed_count):
            counts = f"{listing.open_count} open, {listing.closed_count} closed"
            self.findings.append(Finding("list", "fits", counts, url))
        else:
            self.findings.append(Finding("list", "does not fit", "rows or counts not found", url))
        return listing

    async def _highest_number(self, listing: Listing) -> int:
        total = (listing.open_count or 0) + (listing.closed_count or 0)
        try:
            of_issues = highest_number(*await self.spider.fetch_html(issues_path(self.repo)))
        except FetchError:
            of_issues = 0
        return max(total, of_issues, *_numbers(listing))

    async def _check_first_of(
        self, kind: Literal["pull", "issue"], numbers: Iterable[int]
    ) -> Page | None:
        for number in islice(numbers, _TRIES):
            path = Ref(kind, self.repo, number).path
            try:
                html, url = await self.spider.fetch_html(path)
            except FetchError as error:
                if error.cause in (Cause.NOT_FOUND, Cause.DELETED):
                    continue
                self._note_failure(kind, path, error)
                return None
            if (ref := ref_of(url, url)) and ref.kind == kind:
                page = await self._read(kind, html, url)
                self.findings.append(_judged(kind, page))
                return page
        self.findings.append(Finding(kind, "not checked", "none was found"))
        return None

    async def _read(self, kind: str, html: bytes, url: str) -> Page:
        if kind == "issue":
            return read_issue(html, url)
        reader = PullReader(html, url)
        page, _ = await read_whole_pull(
            self.spider, reader, lambda _: Role.SELECTED, _MOST_FRAGMENTS
        )
        page.links = normalise_links(page, "content")
        return page

    async def _check_commit(self, page: Page | None) -> None:
        pull = page.record if page else None
        sha = isinstance(pull, Pull) and (pull.merge_commit or next(iter(pull.commits), None))
        if not sha:
            self.findings.append(Finding("commit", "not checked", "no commit was found"))
            return
        ref = Ref("commit", self.repo, sha=sha)
        for kind, path in (("commit", ref.path), ("branches", branch_commits_path(ref.id))):
            try:
                html, url = await self.spider.fetch_html(path)
            except FetchError as error:
                self._note_failure(kind, path, error)
                continue
            if kind == "commit":
                self.findings.append(_judged(kind, read_commit(html, url)))
            elif (branches := read_branches(html, url)).readable:
                self.findings.append(Finding(kind, "fits", f"{len(branches.names)} named", url))
            else:
                self.findings.append(Finding(kind, "does not fit", "no branches found", url))


def _numbers(listing: Listing) -> list[int]:
    return [row.number for row in listing.rows]


def _judged(kind: str, page: Page) -> Finding:
    url = page.record.url
    # Fragments past this check's own small limit say nothing of the parsers.
    gaps = [
        g for g in page.record.gaps if g.is_failure and (g.cause != Cause.TOO_LARGE or g.url == url)
    ]
    faults = sorted({f"{gap.part} ({gap.cause})" for gap in gaps})
    faults += [f"unknown row: {e.text}" for e in page.events if e.kind == "unknown"][:3]
    if not faults:
        return Finding(kind, "fits", f"{len(page.events)} events, {len(page.links)} links", url)
    is_markup = not gaps or any(
        gap.cause in (Cause.LAYOUT, Cause.COUNT, Cause.LOOP) for gap in gaps
    )
    return Finding(kind, "does not fit" if is_markup else "failed", "; ".join(faults), url)
