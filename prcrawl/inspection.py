"""What one page of any kind says about itself, and where it links."""

import re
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

_PARSERS = {
    "pull": read_pull,
    "issue": read_issue,
    "commit": read_commit,
}
# The comment in which a browser notes the address of a page that it saves.
_SAVED_FROM = re.compile(
    r"<!-- saved from url=\(\d+\)(https?://[\w.-]+(?::\d{1,5})?/\S*) -->", re.ASCII
)
_SAVED_FROM_WITHIN = 4096
_BEST_KNOWN = (
    "title", "og:title", "twitter:title", "description", "og:description", "twitter:description",
    "og:url", "twitter:site",
)  # fmt: skip


@dataclass(slots=True, frozen=True)
class Inspection:
    """The summary, meta tags and links of one page."""

    # The page's address and its best-known meta tags.
    summary: dict[str, str | None]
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


def _summarise(meta: list[Meta], url: str) -> dict[str, str | None]:
    first = {tag.name: tag.content for tag in reversed(meta) if tag.content}
    summary = {name.replace(":", "_"): first.get(name) for name in _BEST_KNOWN}
    return summary | {
        "url": url,
        "domain": urlsplit(url).hostname,
        "viewport": first.get("viewport"),
    }
