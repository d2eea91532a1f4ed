"""Reads a page's links as they are written, each with the zone of the page that holds it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.items import Link, Zone
from prcrawl.pages.document import LINK, first_after, parse, tidy

_CHROME = "nav, footer, [role=banner], .js-header-wrapper, #repository-container-header, .pagehead"

Zones = Mapping[Zone, Sequence[LexborNode]]


class Anchors:
    """The `a` elements of one tree in page order, and where any other element stands among them.

    Links in a `template` are not among them, since the parser keeps its content out of the tree.
    """

    def __init__(self, nodes: list[LexborNode]) -> None:
        self._nodes = nodes
        self._index = {node.mem_id: index for index, node in enumerate(nodes)}
        self._next: dict[int, LexborNode | None] = {}

    def index_after(self, node: LexborNode) -> int:
        """Return how many links come before the end of this element."""
        following = first_after(node, LINK, self._next)
        return self._index[following.mem_id] if following else len(self._nodes)

    def links(self, zones: Zones, default: Zone = "chrome") -> list[Link]:
        """A link inside two zones gets the later one in `zones`."""
        zone_at = [default] * len(self._nodes)
        for zone, nodes in zones.items():
            for node in nodes:
                if first := node.css_first(LINK):
                    start, end = self._index[first.mem_id], self.index_after(node)
                    zone_at[start:end] = [zone] * (end - start)
        return [
            Link(url=node.attrs.get("href") or "", text=node.text(), zone=zone)
            for node, zone in zip(self._nodes, zone_at, strict=True)
        ]


def read_links(tree: LexborHTMLParser, zones: Zones, default: Zone = "chrome") -> list[Link]:
    return Anchors(tree.css(LINK)).links(zones, default)


def plain_zones(tree: LexborHTMLParser) -> dict[Zone, list[LexborNode]]:
    """Guess the zones of an unknown layout: all but the site's navigation is the body."""
    return {"body": tree.css("main") or tree.css("body"), "chrome": tree.css(_CHROME)}


def with_embedded_links(rendered: list[Link], markup: Iterable[tuple[Zone, str]]) -> list[Link]:
    """Add the links from HTML in the page's JSON, except those that are already rendered."""
    unmatched = Counter((link.url, tidy(link.text or "")) for link in rendered)
    links = list(rendered)
    for zone, html in markup:
        for link in read_links(parse(html), {}, zone) if "href" in html else ():
            key = (link.url, tidy(link.text or ""))
            if unmatched[key]:
                unmatched[key] -= 1
            else:
                links.append(link)
    return links
