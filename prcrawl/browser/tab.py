"""Waits for an open page's content, and presses each of its "Load more" buttons."""

import asyncio
from typing import TYPE_CHECKING

from scrapy import Request

from prcrawl.browser.relay import Relay
from prcrawl.items import Cause, Gap
from prcrawl.pages import controls

if TYPE_CHECKING:
    from playwright.async_api import Page

POLL_SECONDS = 0.05
_QUIET_SECONDS = 0.3

_COUNT_ROWS = """rows => new Set(
    [...document.querySelectorAll(rows)].map(row => row.id || row.dataset.gid || row.textContent)
).size"""
_ACTIONS = "forms => [...document.querySelectorAll(forms)].map(form => form.getAttribute('action'))"
_PRESS = """([forms, action, button]) => [...document.querySelectorAll(forms)]
    .find(form => form.getAttribute('action') === action)?.querySelector(button)?.click()"""
_ROWS_ARE_MORE = f"([rows, before]) => ({_COUNT_ROWS})(rows) > before"
_IS_THERE = "selector => document.querySelector(selector) !== null"


class Tab:
    def __init__(self, relay: Relay, url: str, kind: str, presses_left: int) -> None:
        self.relay = relay
        self.presses_left = presses_left
        self.gaps: list[Gap] = []
        # The HTML before the first press, since a press removes the count of hidden items.
        self.unpressed: str | None = None
        # Seconds of the browser's own time since it last responded.
        self.stalled_for = 0.0
        self._url = url
        self._kind = kind
        self._patience = relay.spider.crawler.settings.getfloat("PRCRAWL_BROWSER_WAIT")

    async def prepare(self, page: "Page", request: Request) -> None:
        # The later route wins, so scrapy-playwright's own, which goes to the network, never runs.
        await page.route("**", self.relay.serve)
        await page.context.route("**", lambda route: route.abort())
        await page.context.route_web_socket("**", lambda socket: None)

    async def unfold(self, page: "Page") -> None:
        await self._wait(page, _IS_THERE, controls.READY[self._kind])
        pressed: set[str] = set()
        while self._kind == "pull" and self.presses_left > 0:
            actions = await page.evaluate(_ACTIONS, controls.LOAD_MORE)
            action = next((one for one in actions if one and one not in pressed), None)
            if action is None:
                return
            if not pressed:
                self.unpressed = await page.content()
            pressed.add(action)
            if await self._press(page, action):
                continue
            # The parser makes a gap of a form that stays. One that vanished leaves no trace.
            if action not in await page.evaluate(_ACTIONS, controls.LOAD_MORE):
                self.gaps.append(Gap("timeline", Cause.LAYOUT, self._url))
                return

    async def _press(self, page: "Page", action: str) -> bool:
        """Press one button, and return whether that brought new rows."""
        self.presses_left -= 1
        self.relay.fetches_left += 1
        before = await page.evaluate(_COUNT_ROWS, controls.ROWS)
        await page.evaluate(_PRESS, [controls.LOAD_MORE, action, controls.BUTTON])
        return await self._wait(page, _ROWS_ARE_MORE, [controls.ROWS, before])

    async def _wait(self, page: "Page", condition: str, argument: object) -> bool:
        """Wait until `condition` holds and no more rows come. Return whether it held in time."""
        waited = quiet = 0.0
        rows = None
        while True:
            await asyncio.sleep(POLL_SECONDS)
            is_met = bool(await page.evaluate(condition, argument))
            earlier, rows = rows, await page.evaluate(_COUNT_ROWS, controls.ROWS)
            self.stalled_for = 0
            quiet = 0 if self.relay.is_busy or rows != earlier else quiet + POLL_SECONDS
            waited += 0 if self.relay.is_busy else POLL_SECONDS
            if is_met and quiet >= _QUIET_SECONDS:
                return True
            if waited > self._patience + _QUIET_SECONDS:
                if is_met:
                    # Rows were still coming.
                    self.gaps.append(Gap("timeline", Cause.BROWSER, self._url))
                return is_met
