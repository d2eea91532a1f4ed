"""Decides which pages are worth a browser, and renders them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING

from prcrawl.errors import FetchError
from prcrawl.items import Cause, Gap, Page
from prcrawl.middlewares.base import SiteCrawl
from prcrawl.pages.controls import has_scripts
from prcrawl.pages.pull import PullReader
from prcrawl.store.rereads import is_blank
from prcrawl.urls import Ref

if TYPE_CHECKING:
    from prcrawl.browser.chromium import Chromium

logger = logging.getLogger(__name__)

_USELESS_IN_A_ROW = 5
# A layout gap in these parts means unknown markup, which a browser would not change.
_NOT_LOADABLE = {"comment", "labels"}


def could_help(page: Page, html: bytes) -> bool:
    """Whether the page's scripts might load what the plain read lacks."""
    gaps = page.record.gaps
    if any(gap.cause in (Cause.TRUNCATED, Cause.TOO_LARGE) for gap in gaps):
        return False
    unknown_parts = {gap.part for gap in gaps if gap.cause == Cause.LAYOUT}
    return bool(unknown_parts - _NOT_LOADABLE) and has_scripts(html)


class Renderer:
    def __init__(self, spider: SiteCrawl, mode: str) -> None:
        self._spider = spider
        self._mode = mode
        self._lock = asyncio.Lock()
        self._useless = 0
        self._has_no_browser = False

    @cached_property
    def _chromium(self) -> "Chromium":
        from prcrawl.browser.chromium import Chromium

        return Chromium(self._spider)

    async def improve(
        self,
        plain: Page,
        ref: Ref,
        html: bytes,
        presses: int,
        read: Callable[[bytes, int], Awaitable[Page]],
    ) -> Page:
        """Return the better of `plain` and the browser's read of the same page.

        `presses` is how often "Load more" may be pressed. `read` parses the rendered HTML, and is
        told how many presses were not used.
        """
        is_auto = self._mode == "auto"
        if self._mode == "never":
            return plain
        if is_auto and not could_help(plain, html):
            return plain
        url = plain.record.url
        async with self._lock:
            if self._has_no_browser:
                return _with_gaps(plain, [Gap("page", Cause.NO_BROWSER, url)])
            if self._useless == _USELESS_IN_A_ROW:
                return plain
            try:
                dom, tab = await self._chromium.render(ref, html, presses)
            except FetchError as error:
                if error.cause == Cause.STOPPED:
                    raise
                logger.warning("%s was not rendered: %s.", plain.record.id, error.detail)
                self._has_no_browser = error.cause == Cause.NO_BROWSER
                self._count_useless()
                cause = Cause.NO_BROWSER if self._has_no_browser else Cause.BROWSER
                return _with_gaps(plain, [Gap("page", cause, url)])
            rendered = _with_gaps(await read(dom, tab.presses_left), tab.gaps)
            if tab.unpressed and not any(gap.part == "timeline" for gap in rendered.record.gaps):
                _with_gaps(rendered, PullReader(tab.unpressed, url).shortfall_of(dom))
            if _rank(rendered) > _rank(plain):
                self._useless = 0
                return rendered
            self._count_useless()
            if not is_auto and _rank(rendered) == _rank(plain):
                return rendered
            return plain

    def _count_useless(self) -> None:
        if self._mode == "auto":
            self._useless += 1
        if self._useless == _USELESS_IN_A_ROW:
            logger.warning(
                "The browser did not help with %d pages in a row, so this run goes on without it.",
                _USELESS_IN_A_ROW,
            )


def _with_gaps(page: Page, gaps: list[Gap]) -> Page:
    """Add gaps to a page, at the front, since run.json names only the first."""
    record = page.record
    record.gaps = list(dict.fromkeys([*gaps, *record.gaps]))
    if gaps:
        record.complete = False
    return page


def _rank(page: Page) -> tuple[bool, int, int]:
    """Rank a read: by whether it has a header, then by more events, then by fewer gaps."""
    return not is_blank(page), len(page.events), -sum(gap.is_failure for gap in page.record.gaps)
