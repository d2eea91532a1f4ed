"""Tidy and group a page's meta tags."""

import re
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
    stored = []
    added = {}
    for tag in page.meta:
        if tag.item:
            stored.append(tag)
            continue
        name, group, is_lasting = _describe(tag.name)
        if not is_lasting and keep != "all":
            continue
        content = " ".join(tag.content.split())
        if name == UNNAMED and not content:
            continue
        if name in _URL_NAMES and content:
            content = canonical(content, page.record.url) or content
        added[name, content] = Meta(item=page.record.id, name=name, content=content, group=group)
    return [*stored, *added.values()]


@lru_cache(maxsize=512)
def _describe(written: str) -> tuple[str, MetaGroup, bool]:
    """Return a tag's name, its group, and whether its content lasts from one read to the next."""
    name = written.strip().lower()
    if not name:
        return UNNAMED, "other", False
    groups = (group for group, pattern in _GROUPS.items() if pattern.fullmatch(name))
    return name, next(groups, "other"), not _VOLATILE.search(name)
