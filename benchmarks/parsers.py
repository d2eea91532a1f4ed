"""CPU to parse a real 1 MB page and list its links, with each HTML parser."""

import time
from collections.abc import Callable
from statistics import median

import lxml.html
from parsel import Selector
from selectolax.lexbor import LexborHTMLParser

from prcrawl.spiders.running import prepare_for_large_pages
from tests.helpers.shared import SHARED

PARSERS: dict[str, Callable[[bytes], list[object]]] = {
    "parsel": lambda page: Selector(body=page).css("a::attr(href)").getall(),
    "lxml": lambda page: lxml.html.fromstring(page).xpath("//a/@href"),
    "selectolax": lambda page: [a.attrs["href"] for a in LexborHTMLParser(page).css("a[href]")],
}


def main() -> None:
    page = (SHARED / "pages/pull/ArcReel__ArcReel__1817.html").read_bytes()
    prepare_for_large_pages()
    seconds: dict[str, list[float]] = {name: [] for name in PARSERS}
    for _ in range(50):
        for name, links_of in PARSERS.items():
            began = time.process_time()
            links_of(page)
            seconds[name].append(time.process_time() - began)
    for name, each in seconds.items():
        print(f"{name:<12}{median(each) / median(seconds['selectolax']):.1f}x")


if __name__ == "__main__":
    main()
