"""The spider that prcrawl is measured against. With `-a takes=nothing` it only downloads."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

import scrapy
from itemloaders.processors import MapCompose, TakeFirst
from scrapy.http import Response
from scrapy.loader import ItemLoader
from w3lib.url import canonicalize_url


class Row(scrapy.Item):
    page = scrapy.Field()
    name = scrapy.Field()
    content = scrapy.Field()
    url = scrapy.Field()
    text = scrapy.Field()


class RowLoader(ItemLoader):
    default_item_class = Row
    default_input_processor = MapCompose(str.strip)
    default_output_processor = TakeFirst()


def rows(response: Any) -> Iterator[Row]:
    """Only meta and links, an item for each, the way Scrapy's tutorial would."""
    for tag in response.css("meta"):
        loader = RowLoader()
        loader.add_value("page", response.url)
        loader.add_value("name", tag.attrib.get("name") or tag.attrib.get("property"))
        loader.add_value("content", tag.attrib.get("content"))
        yield loader.load_item()
    for link in response.css("a[href]"):
        loader = RowLoader()
        loader.add_value("page", response.url)
        loader.add_value("url", canonicalize_url(response.urljoin(link.attrib["href"])))
        loader.add_value("text", link.xpath("string()").get())
        yield loader.load_item()


class Rival(scrapy.Spider):
    name = "rival"
    prefix: str
    pages: str
    takes: str

    async def start(self) -> AsyncIterator[scrapy.Request]:
        for number in range(1, int(self.pages) + 1):
            yield scrapy.Request(f"{self.prefix}{number}")

    def parse(self, response: Response) -> Iterator[Row]:
        if self.takes == "rows":
            yield from rows(response)
