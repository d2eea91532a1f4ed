"""Tidy and group a page's meta tags."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from prcrawl.items import Meta, MetaGroup, Page
from prcrawl.pipelines import Pipeline
from prcrawl.urls import canonical

UNNAMED = "(unnamed)"

_GROUPS: dict[MetaGroup, re.Pattern[str]] = {
    "page": re.compile(
        r"title|description|viewport|charset|author|keywords|robots|referrer"
        r"|theme-color|color-scheme|content-.*"
    ),
    "opengraph": re.compile(r"og:.*"),
    "twitter": re.compile(r"twitter:.*"),
    "github": re.compile(
        r"(?:analytics|browser|current-catalog|github|hovercard|js|octolytics|optimizely|pjax"
        r"|react|route|turbo|visitor|voltron|x-pjax)-.*"
        r"|.*-nonce|(?:expected-)?hostname|request-id|release|ui-target|user-login|selected-link"
        r"|disable-turbo|enabled-features|diff-view|go-import"
    ),
}
# These differ from one request or build of the site to the next, and say nothing of the page.
_VOLATILE = re.compile(
    r"nonce|csrf|hmac|request[-_]id|region_|-(?:hash|payload|timing)$"
    r"|^(?:visitor-|x-pjax-|optimizely-)"
    r"|^(?:release|ui-target|enabled-features|react-import-map|react-profiling)$"
)
_URL_NAMES = frozenset({"og:url", "og:image", "twitter:image", "twitter:image:src"})


class MetaPipeline(Pipeline):
    def process_item(self, item: Any) -> Any:
        if isinstance(item, Page):
            item.meta = normalise_meta(item, self.keep)
        return item


def normalise_meta(page: Page, keep: str) -> list[Meta]:
    """Return the page's meta rows. Those with `item` set are from the store, and stay as is."""
    written = [tag for tag in page.meta if not tag.item]
    added = tidy_meta(written, page.record.url, keep, item=page.record.id)
    return [tag for tag in page.meta if tag.item] + added


def tidy_meta(tags: Iterable[Meta], page_url: str, keep: str, item: str = "") -> list[Meta]:
    """The rows for a page's tags as written, each once."""
    rows: dict[tuple[str, str], Meta] = {}
    for tag in tags:
        name, group, is_lasting = _describe(tag.name)
        if not is_lasting and keep != "all":
            continue
        content = " ".join(tag.content.split())
        if name == UNNAMED and not content:
            continue
        if name in _URL_NAMES and content:
            content = canonical(content, page_url) or content
        rows[name, content] = Meta(item=item, name=name, content=content, group=group)
    return list(rows.values())


@lru_cache(maxsize=512)
def _describe(written: str) -> tuple[str, MetaGroup, bool]:
    name = written.strip().lower() or UNNAMED
    groups = (group for group, pattern in _GROUPS.items() if pattern.fullmatch(name))
    return name, next(groups, "other"), name != UNNAMED and not _VOLATILE.search(name)
