"""What one page of any kind says about itself, and where it links."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from prcrawl.items import Issue, Link, Meta, Page
from prcrawl.pages.commit import read_commit
from prcrawl.pages.document import load_page
from prcrawl.pages.identity import declared_repo, declared_url, public_origin
from prcrawl.pages.issue import read_issue
from prcrawl.pages.links import Anchors, plain_zones
from prcrawl.pages.pull import read_pull
from prcrawl.pipelines.links import normalise_links
from prcrawl.pipelines.meta import normalise_meta
from prcrawl.urls import GITHUB, origin_of, ref_of_path

_PARSERS: dict[str, Callable[[str, str], Page]] = {
    "pull": read_pull,
    "issue": read_issue,
    "commit": read_commit,
}
# The comment in which a browser notes the address of a page that it saves.
_SAVED_FROM = re.compile(
    r"<!-- saved from url=\(\d+\)(https?://[\w.-]+(?::\d{1,5})?/\S*) -->", re.ASCII
)
_SAVED_FROM_WITHIN = 4096


@dataclass(slots=True, frozen=True)
class Summary:
    """A page's address and its best-known meta tags."""

    title: str | None
    og_title: str | None
    twitter_title: str | None
    description: str | None
    og_description: str | None
    twitter_description: str | None
    og_url: str | None
    twitter_site: str | None
    url: str
    domain: str | None
    viewport: str | None


@dataclass(slots=True, frozen=True)
class Inspection:
    """The summary, meta tags and links of one page."""

    summary: Summary
    meta: list[Meta]
    links: list[Link]


def inspect_page(html: str, url: str | None = None) -> Inspection:
    """Read a page's meta tags and links. Without `url`, use the address that it gives."""
    document = load_page(html)
    if not url and (saved := _SAVED_FROM.search(html, 0, _SAVED_FROM_WITHIN)):
        url = saved[1]
    url = (url or declared_url(document) or f"{GITHUB}/").partition("#")[0]
    origin = public_origin(document, url)
    url = origin + url.removeprefix(origin_of(url))
    path = urlsplit(url).path.rstrip("/")
    ref = ref_of_path(path)
    # A pull request's other tabs are pages of another kind.
    if ref and ref.path == path and ref.kind in _PARSERS:
        page = _PARSERS[ref.kind](html, origin + path)
    else:
        # The pipelines need only a record's address and repository.
        blank = Issue(id="", url=url, repo=declared_repo(document) or "", number=0)
        links = Anchors(document).links(plain_zones(document.tree))
        page = Page(record=blank, meta=document.meta, links=links)
    meta = normalise_meta(page, "all")
    return Inspection(_summarise(meta, page.record.url), meta, normalise_links(page, "all"))


def with_saved_address(html: str, url: str) -> str:
    """Note in a page where it was saved from, as a browser does, for `inspect_page` to read."""
    address = quote(url, safe="%/:?&=#@+,")
    return f"<!-- saved from url=({len(address):04}){address} -->\n{html}"


def _summarise(meta: list[Meta], url: str) -> Summary:
    first = {tag.name: tag.content for tag in reversed(meta) if tag.content}
    return Summary(
        title=first.get("title"),
        og_title=first.get("og:title"),
        twitter_title=first.get("twitter:title"),
        description=first.get("description"),
        og_description=first.get("og:description"),
        twitter_description=first.get("twitter:description"),
        og_url=first.get("og:url"),
        twitter_site=first.get("twitter:site"),
        url=url,
        domain=urlsplit(url).hostname,
        viewport=first.get("viewport"),
    )
