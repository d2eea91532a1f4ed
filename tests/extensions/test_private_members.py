"""prcrawl uses one private member of another library. This fails if that member goes."""

import inspect

from scrapy_playwright.handler import ScrapyPlaywrightDownloadHandler


def test_the_browser_handler_can_be_started_late():
    launch = ScrapyPlaywrightDownloadHandler._launch
    assert inspect.iscoroutinefunction(launch)
    assert list(inspect.signature(launch).parameters) == ["self"]
