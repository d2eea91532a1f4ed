"""Reads a page's links as they are written, each with its zone and whether a person wrote it."""

from collections import defaultdict
from collections.abc import Iterable

from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.items import Link, LinkRole, Zone
from prcrawl.pages.document import LINK, Document, first_after, parse, tidy

_CHROME = "nav, footer, [role=banner], .js-header-wrapper, #repository-container-header, .pagehead"

Zones = list[tuple[Zone, list[LexborNode]]]


class Anchors:
    """The `a` elements of one tree in page order, and where any other element stands among them.

    Links in a `template` are not among them, since the parser keeps its content out of the tree.
    """

    def __init__(self, document: Document) -> None:
        self._nodes = document.anchors
        self._dialogs = document.dialogs
        self._index = {node.mem_id: index for index, node in enumerate(self._nodes)}
        self._next: dict[int, LexborNode | None] = {}

    def index_after(self, node: LexborNode) -> int:
        """Return how many links come before the end of this element."""
        following = first_after(node, LINK, self._next)
        return self._index[following.mem_id] if following else len(self._nodes)

    def inside(self, node: LexborNode) -> slice:
        """Return the place of the links in this element, or its own if it is a link."""
        first = node.css_first(LINK)
        if first is None:
            return slice(0)
        return slice(self._index[first.mem_id], self.index_after(node))

    def links(self, zones: Zones, texts: Iterable[LexborNode] = ()) -> list[Link]:
        """A link inside two zones gets the later one. Those inside `texts` are `written`."""
        links = [_link(node, "chrome", "site") for node in self._nodes]
        dialogs: Zones = [("chrome", self._dialogs)]
        for zone, nodes in zones + dialogs:
            for node in nodes:
                for link in links[self.inside(node)]:
                    link.zone = zone
        for text in texts:
            for link in links[self.inside(text)]:
                link.role = "written"
        return links


def _link(node: LexborNode, zone: Zone, role: LinkRole) -> Link:
    return Link(url=node.attrs.sget("href"), text=node.text(), zone=zone, role=role)


def embedded_links(html: str, zone: Zone, role: LinkRole = "written") -> list[Link]:
    """Return the links in a person's rendered text, which the API or a page's JSON holds."""
    if "href" not in html:
        return []
    return [_link(node, zone, role) for node in parse(html).css(LINK)]


def plain_zones(tree: LexborHTMLParser) -> Zones:
    """Guess the zones of an unknown layout: all but the site's navigation is the body."""
    return [("body", tree.css("main") or tree.css("body")), ("chrome", tree.css(_CHROME))]


def with_embedded_links(rendered: list[Link], embedded: Iterable[Link]) -> list[Link]:
    """Add the links from the page's JSON. One that is also rendered keeps its place."""
    unmatched: defaultdict[tuple[str, str], list[Link]] = defaultdict(list)
    for link in rendered:
        if link.zone != "chrome":
            unmatched[_look_of(link)].append(link)
    for link in embedded:
        twins = unmatched[_look_of(link)]
        if not twins:
            rendered.append(link)
            continue
        twin = next((twin for twin in twins if twin.zone == link.zone), twins[0])
        twins.remove(twin)
        twin.zone, twin.role, twin.event = link.zone, link.role, link.event
    return rendered


def _look_of(link: Link) -> tuple[str, str]:
    return link.url, tidy(link.text or "")
