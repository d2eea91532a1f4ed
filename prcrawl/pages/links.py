"""Reads a page's links as they are written, each with its zone and whether a person wrote it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.items import Link, LinkRole, Zone
from prcrawl.pages.document import LINK, first_after, parse, tidy

_CHROME = "nav, footer, [role=banner], .js-header-wrapper, #repository-container-header, .pagehead"

_DIALOGS = "dialog, details-dialog, modal-dialog"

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

    def inside(self, node: LexborNode) -> range:
        """Return the indexes of the links in this element, or its own if it is a link."""
        first = node.css_first(LINK)
        return range(self._index[first.mem_id], self.index_after(node)) if first else range(0)

    def links(
        self, zones: Zones, texts: Iterable[LexborNode] = (), default: Zone = "chrome"
    ) -> list[Link]:
        """A link inside two zones gets the later one. Those inside `texts` are `written`."""
        links = [_link(node, default, "site") for node in self._nodes]
        for zone, nodes in zones.items():
            for node in nodes:
                for index in self.inside(node):
                    links[index].zone = zone
        for dialog in self._dialogs():
            for index in self.inside(dialog):
                links[index].zone = "chrome"
        for text in texts:
            for index in self.inside(text):
                links[index].role = "written"
        return links

    def _dialogs(self) -> list[LexborNode]:
        return self._nodes[0].parser.css(_DIALOGS) if self._nodes else []


def _link(node: LexborNode, zone: Zone, role: LinkRole) -> Link:
    return Link(url=node.attrs.get("href") or "", text=node.text(), zone=zone, role=role)


def read_links(tree: LexborHTMLParser, zones: Zones) -> list[Link]:
    return Anchors(tree.css(LINK)).links(zones)


def written_links(html: str | None, zone: Zone, event: int | None = None) -> list[Link]:
    """Return the links in a person's rendered text, which the API or a page's JSON holds."""
    if not html or "href" not in html:
        return []
    return [replace(_link(node, zone, "written"), event=event) for node in parse(html).css(LINK)]


def plain_zones(tree: LexborHTMLParser) -> dict[Zone, list[LexborNode]]:
    """Guess the zones of an unknown layout: all but the site's navigation is the body."""
    return {"body": tree.css("main") or tree.css("body"), "chrome": tree.css(_CHROME)}


def with_embedded_links(rendered: list[Link], embedded: Iterable[Link]) -> list[Link]:
    """Add the links from the page's JSON. One that is also rendered keeps its place."""
    unmatched: defaultdict[tuple[str, str], list[Link]] = defaultdict(list)
    for link in rendered:
        if link.zone != "chrome":
            unmatched[link.url, tidy(link.text or "")].append(link)
    links = list(rendered)
    for link in embedded:
        twins = unmatched[link.url, tidy(link.text or "")]
        if not twins:
            links.append(link)
            continue
        twin = next((twin for twin in twins if twin.zone == link.zone), twins[0])
        twins.remove(twin)
        twin.zone, twin.role, twin.event = link.zone, link.role, link.event
    return links
