"""prcrawl uses a few private members of scrapy-playwright. This fails if one of them goes."""

import inspect

from scrapy_playwright._loop import _ThreadedLoopAdapter
from scrapy_playwright.handler import ScrapyPlaywrightDownloadHandler


def test_the_browser_handler_can_be_started_late():
    launch = ScrapyPlaywrightDownloadHandler._launch
    assert inspect.iscoroutinefunction(launch)
    assert list(inspect.signature(launch).parameters) == ["self"]


def test_the_browser_can_be_closed_without_ending_its_loop():
    assert inspect.iscoroutinefunction(ScrapyPlaywrightDownloadHandler._close)
    assert "_loop" in inspect.get_annotations(_ThreadedLoopAdapter)
