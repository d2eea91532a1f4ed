"""prcrawl leans on a few things that Scrapy and scrapy-playwright do not document.

Each test fails if one of them changes.
"""

import inspect
import io
from dataclasses import fields

import scrapy.cmdline
import scrapy.crawler
from pydispatch.dispatcher import getAllReceivers
from scrapy.commands import BaseRunSpiderCommand
from scrapy.exporters import CsvItemExporter
from scrapy.extensions.feedexport import apply_uri_params
from scrapy.settings import Settings, default_settings
from scrapy.signalmanager import SignalManager
from scrapy.utils.conf import feed_complete_default_values_from_settings
from scrapy_playwright._loop import _ThreadedLoopAdapter
from scrapy_playwright.handler import Config, ScrapyPlaywrightDownloadHandler
from scrapy_playwright.provider import PlaywrightBrowserProvider


def test_the_browser_handler_can_be_started_late():
    launch = ScrapyPlaywrightDownloadHandler._launch
    assert inspect.iscoroutinefunction(launch)
    assert list(inspect.signature(launch).parameters) == ["self"]


def test_the_browser_can_be_closed_without_ending_its_loop():
    assert inspect.iscoroutinefunction(ScrapyPlaywrightDownloadHandler._close)
    assert "_loop" in inspect.get_annotations(_ThreadedLoopAdapter)


def test_scrapys_command_line_can_be_called_and_gives_the_options_of_a_crawl():
    inspect.signature(scrapy.cmdline.execute).bind()
    assert {"add_options", "process_options"} <= vars(BaseRunSpiderCommand).keys()


def test_the_listeners_of_a_signal_can_be_found():
    signals, signal = SignalManager(), object()

    def listener():
        pass

    assert not any(getAllReceivers(signals.sender, signal))
    signals.connect(listener, signal)
    assert any(getAllReceivers(signals.sender, signal))


def test_scrapy_fills_in_a_feeds_options_and_name():
    options = feed_complete_default_values_from_settings({}, Settings(), "a.csv")
    assert (options["format"], options["mode"], options["store_empty"]) == ("csv", None, True)
    assert apply_uri_params("%(repo)s%20.csv", {"repo": "o/r"}) == "o/r%20.csv"


def test_the_csv_exporter_shows_its_writer():
    assert {"csv_writer", "include_headers_line"} <= vars(CsvItemExporter(io.BytesIO())).keys()


def test_settings_tell_whether_they_are_frozen():
    assert not Settings().frozen
    assert Settings().frozencopy().frozen


def test_a_spiders_default_start_is_told_by_its_module():
    assert scrapy.Spider.start.__module__.startswith("scrapy.")


def test_the_message_about_a_signal_is_told_by_its_first_word():
    assert '"Received %(signame)s' in inspect.getsource(scrapy.crawler)


def test_the_extension_that_is_slow_to_import_is_still_among_the_base_ones():
    assert any("remote_control" in path for path in default_settings.EXTENSIONS_BASE)


def test_the_handlers_options_can_be_set_apart_from_the_users_settings():
    ours = {"use_threaded_loop", "navigation_timeout_ms", "target_closed_max_retries"}
    assert ours | {"launch_options"} <= {field.name for field in fields(Config)}


def test_the_provider_tells_where_playwrights_own_browser_is():
    assert "browser_provider" in inspect.get_annotations(ScrapyPlaywrightDownloadHandler)
    assert hasattr(PlaywrightBrowserProvider(None), "browser_type")
