"""A user's components add to prcrawl's, and a user's settings outrank its defaults."""

import json

import pytest
from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import Settings

from prcrawl import settings as defaults
from prcrawl.errors import BadArgumentError
from prcrawl.pipelines.links import LinksPipeline
from prcrawl.pipelines.store import StorePipeline
from prcrawl.spiders.prs import PullsSpider
from prcrawl.spiders.running import check_components

MINE = f"{__name__}.Mine"
ADDED = {
    "ITEM_PIPELINES": {MINE: 950},
    "DOWNLOADER_MIDDLEWARES": {MINE: 500},
    "EXTENSIONS": {MINE: 0},
    "DOWNLOAD_HANDLERS": {"mine": MINE},
    "ADDONS": {MINE: 0},
}


class Mine:
    pass


class Replacing:
    def update_settings(self, settings):
        settings.set("ITEM_PIPELINES", {MINE: 1}, "addon")
        settings.set("USER_AGENT", "another add-on's", "addon")


def resolved(given=None, priority="project", spider=PullsSpider, *, in_project=False):
    settings = Settings()
    if in_project:
        settings.setmodule(defaults)
    settings.update(given, priority)
    crawler = Crawler(spider, settings)
    crawler.addons.load_settings(crawler.settings)
    return crawler.settings


@pytest.mark.parametrize("name", ADDED)
def test_components_add_up_however_they_are_given(name):
    given = {name: ADDED[name]}
    subclass = type("Subclass", (PullsSpider,), {"custom_settings": given})
    for settings in (
        resolved(given),
        resolved(given, in_project=True),
        resolved({name: json.dumps(ADDED[name])}, "cmdline", in_project=True),
        resolved({name: getattr(defaults, name) | ADDED[name]}, in_project=True),
        resolved(spider=subclass),
    ):
        assert settings.getdict(name) == getattr(defaults, name) | ADDED[name]


def test_another_spider_of_the_project_keeps_the_middlewares():
    settings = resolved({"DOWNLOADER_MIDDLEWARES": {MINE: 1}}, "cmdline", Spider, in_project=True)
    assert set(defaults.DOWNLOADER_MIDDLEWARES) < set(settings["DOWNLOADER_MIDDLEWARES"])


def test_another_add_on_adds_too():
    settings = resolved({"ADDONS": {Replacing: 500}})
    assert settings.getdict("ITEM_PIPELINES") == defaults.ITEM_PIPELINES | {MINE: 1}
    assert settings["USER_AGENT"] == "another add-on's"


@pytest.mark.parametrize("key", [LinksPipeline, "prcrawl.pipelines.links.LinksPipeline"])
@pytest.mark.parametrize("order", [50, None])
def test_a_component_is_reordered_or_disabled_by_name_or_class(key, order):
    settings = resolved({"ITEM_PIPELINES": {key: order}})
    enabled = settings.get_component_priority_dict_with_base("ITEM_PIPELINES")
    assert (enabled[key], len(enabled)) == (order, 4 if order else 3)


def test_without_a_project_the_defaults_are_polite_and_can_be_changed():
    names = ("ROBOTSTXT_OBEY", "DOWNLOAD_DELAY", "USER_AGENT", "TELNETCONSOLE_ENABLED")
    assert [resolved()[name] for name in names] == [True, 1, defaults.USER_AGENT, False]
    assert resolved({"DOWNLOAD_DELAY": 3})["DOWNLOAD_DELAY"] == 3


def test_a_crawl_needs_the_store_or_a_subclass_of_it():
    with pytest.raises(BadArgumentError, match="StorePipeline"):
        check_components(resolved({"ITEM_PIPELINES": {StorePipeline: None}}))
    subclass = type("MyStore", (StorePipeline,), {})
    check_components(resolved({"ITEM_PIPELINES": {StorePipeline: None, subclass: 900}}))


@pytest.mark.parametrize("name", ["ITEM_PIPELINES", "EXTENSIONS", "SPIDER_MIDDLEWARES"])
@pytest.mark.parametrize("path", ["no.Such", "prcrawl.items.NoSuch", "NoDot"])
def test_a_misspelt_component_is_named(name, path):
    with pytest.raises(BadArgumentError, match=f"{name} names a class that cannot"):
        check_components(resolved({name: {path: 1}}))


def test_a_feed_needs_its_extension():
    off = {"prcrawl.extensions.feeds.ReplayFeedExporter": None}
    with pytest.raises(BadArgumentError, match="ReplayFeedExporter"):
        check_components(resolved({"FEEDS": {"a.json": {}}, "EXTENSIONS": off}))


def test_robots_txt_does_not_lapse_in_silence(caplog):
    off = {"prcrawl.middlewares.robots.StrictRobotsMiddleware": None}
    check_components(resolved({"DOWNLOADER_MIDDLEWARES": off}))
    assert "the middleware that obeys robots.txt is off" in caplog.text
