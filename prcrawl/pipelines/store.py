"""Stores each page, once every pipeline has passed it."""

import math
from collections.abc import Mapping
from functools import cache
from types import GenericAlias
from typing import Any, Protocol, runtime_checkable

import msgspec
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from prcrawl.errors import PrcrawlError
from prcrawl.items import KINDS, ROW_TABLES, Commit, Page, Relation
from prcrawl.middlewares.base import Component

_LISTS: dict[str, Any] = {**ROW_TABLES, "commits": Commit, "relations": Relation}
_NOT_A_PAGE = "a pipeline returned {}; it must return the Page or raise DropItem"
_decoder_of = cache(msgspec.json.Decoder)


class Job(Protocol):
    """What this pipeline needs of `plan.job.RepoJob`."""

    def save(self, page: Page) -> None: ...
    def drop(self, page: Page) -> None: ...
    def stop(self, error: str) -> None: ...


@runtime_checkable
class StoringSpider(Protocol):
    @property
    def job(self) -> Job: ...
    def finish_job(self) -> None: ...


class StorePipeline(Component):
    """Saves on `item_scraped`, so that a pipeline with a higher number can still change or drop."""

    def __init__(self, crawler: Crawler) -> None:
        if not isinstance(crawler.spider, StoringSpider):
            raise NotConfigured
        super().__init__(crawler)
        self.spider: StoringSpider = crawler.spider
        crawler.signals.connect(self._save, signals.item_scraped)
        crawler.signals.connect(self._drop, signals.item_dropped)

    def process_item(self, item: Any) -> Any:
        return item

    def close_spider(self) -> None:
        # Pipelines close first, so the tables are written before any `spider_closed` handler runs.
        self.spider.finish_job()

    def _save(self, item: Any) -> None:
        job = self.spider.job
        if isinstance(item, Page):
            try:
                check_page(item)
                job.save(item)
            except PrcrawlError as error:
                job.stop(str(error))
                return
            except Exception as error:
                # Scrapy would only log it, and the crawl would pass for whole.
                job.stop(f"a page could not be stored: {error!r}")
                raise
            self.crawler.stats.inc_value(f"prcrawl/stored/{type(item.record).__name__.lower()}")
        elif item is None:
            job.stop(_NOT_A_PAGE.format("nothing"))
        elif isinstance(item, Mapping) and {"record", "role"} <= item.keys():
            job.stop(_NOT_A_PAGE.format("a dict"))

    def _drop(self, item: Any) -> None:
        if isinstance(item, Page):
            self.spider.job.drop(item)
            self.crawler.stats.inc_value("prcrawl/dropped")


def check_page(page: Page) -> None:
    """Raise `PrcrawlError` unless the store can write the page and read it back."""
    record = page.record
    if type(record) not in KINDS:
        raise PrcrawlError(
            f"a page's record must be a Pull, an Issue or a Commit, not {type(record).__name__}; "
            "put fields of your own in its `extra`"
        )
    check_extra(record.id, record.extra)
    _check_types(record.id, "record", record, type(record))
    for name, row_type in _LISTS.items():
        _check_types(record.id, name, getattr(page, name), GenericAlias(list, row_type))


def check_extra(id_: str, extra: object) -> None:
    """Raise `PrcrawlError` unless `extra` is None or a dict of JSON values."""
    if extra is None:
        return
    if not isinstance(extra, dict):
        raise PrcrawlError(f"{id_}: extra must be a dict or None, not {type(extra).__name__}")
    _check_json(f"{id_}: extra", extra)


def _check_json(place: str, value: object) -> None:
    """Refuse also what msgspec would change in silence, such as a set, a date or NaN."""
    if isinstance(value, dict):
        for key, member in value.items():
            if type(key) is not str:
                raise PrcrawlError(f"{place} has the key {key!r}, but JSON's keys are text")
            _check_json(f"{place}[{key!r}]", member)
    elif isinstance(value, list | tuple):
        for index, member in enumerate(value):
            _check_json(f"{place}[{index}]", member)
    elif isinstance(value, float) and not math.isfinite(value):
        raise PrcrawlError(f"{place} is {value}, which JSON cannot hold; use None")
    elif value is not None and type(value) not in (str, int, float, bool):
        raise PrcrawlError(
            f"{place} is of type {type(value).__name__}, which JSON cannot hold; "
            "use str, int, float, bool, None, list or dict"
        )


def _check_types(id_: str, name: str, value: object, expected: Any) -> None:
    try:
        _decoder_of(expected).decode(msgspec.json.encode(value))
    except (msgspec.ValidationError, TypeError, UnicodeError) as error:
        detail = str(error).replace("`$", f"`{name}")
        raise PrcrawlError(f"{id_}: a wrong value was put into its {name} ({detail})") from None
