"""What every kind of page shares: its tree, meta tags and embedded JSON."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.items import Cause, Gap, Meta, Zone
from prcrawl.pages.json_values import dig, id_in_avatar
from prcrawl.pages.limits import TooDeepError, decode_json, too_deep_at
from prcrawl.pages.refusals import is_cut_off
from prcrawl.times import stamp

LINK = "a[href]"

# The parser reads UTF-8, so passing a response's bytes saves decoding them.
Markup = str | bytes

_ACCOUNT_HREF = re.compile(
    r"(?:https?://[^/]+)?/(apps/|github-apps/)?([A-Za-z0-9][\w.-]*)/?(?:[?#].*)?", re.ASCII
)
_LOGIN = re.compile(r"[A-Za-z0-9][\w.-]*(?:\[bot\])?", re.ASCII)
# A number with a sign and commas, but not a rounded or capped one such as `1.2k` or `5,000+`.
_EXACT_NUMBER = re.compile(r"[+\N{MINUS SIGN}-]?([0-9][0-9,]{0,14})")
_END_MARKER = "<!--end of the response-->"
_NUMBER = re.compile(r"[0-9][0-9,]{0,11}")


@dataclass(slots=True)
class Document:
    """A parsed response: its HTML tree and the JSON payloads embedded in it."""

    tree: LexborHTMLParser
    payloads: list[dict[str, Any]]
    # Why part of the response is missing from the tree or payloads: TRUNCATED or TOO_LARGE.
    damage: Cause | None
    # These are found for a whole page only.
    meta: list[Meta] = field(default_factory=list)
    anchors: list[LexborNode] = field(default_factory=list)


def as_utf8(markup: Markup) -> bytes:
    html = markup.encode(errors="replace") if isinstance(markup, str) else markup
    return html.removeprefix(BOM_UTF8)


def parse(markup: Markup) -> LexborHTMLParser:
    """Parse HTML, stopping at the point where it nests too deep, if there is one."""
    html = as_utf8(markup)
    return LexborHTMLParser(html[: too_deep_at(html)])


def load_page(markup: Markup) -> Document:
    """Parse a whole page, and note whether it is cut off or nests too deep."""
    html = as_utf8(markup)
    end = too_deep_at(html)
    tree = LexborHTMLParser(html[:end])
    # A search of the whole tree costs a seventh as much as parsing it, so one search serves all.
    found: dict[str | None, list[LexborNode]] = {"a": [], "meta": [], "script": []}
    for node in tree.css(f"{LINK}, meta, script"):
        found[node.tag].append(node)
    payloads, is_too_deep = _read_payloads(found["script"])
    damage = Cause.TRUNCATED if is_cut_off(html) else None
    if end is not None or is_too_deep:
        damage = Cause.TOO_LARGE
    return Document(tree, payloads, damage, _read_meta(tree, found["meta"]), found["a"])


def load_fragment(markup: Markup) -> Document:
    """Parse a fragment of a page, and note whether it is cut off or nests too deep.

    A fragment has no closing `html` tag to look for, so a marker is appended to it. If the fragment
    was cut off, the marker ends up inside an element that was left open.
    """
    html = as_utf8(markup)
    if too_deep_at(html) is not None:
        return Document(LexborHTMLParser(""), [], Cause.TOO_LARGE)
    tree = LexborHTMLParser(html + _END_MARKER.encode())
    outermost = (tree.body, tree.head, tree.root and tree.root.parent)
    ends = (child for node in outermost if node for child in _children_reversed(node))
    is_whole = any(end.is_comment_node and end.html == _END_MARKER for end in ends)
    return Document(tree, [], None if is_whole and not html.endswith(b"<") else Cause.TRUNCATED)


def _children_reversed(parent: LexborNode) -> Iterator[LexborNode]:
    child = parent.last_child
    while child:
        yield child
        child = child.prev


def first_after(
    node: LexborNode, selector: str, known: dict[int, LexborNode | None] | None = None
) -> LexborNode | None:
    """Return the first match after the end of this element, without searching what is before it.

    `known` keeps results between calls with one selector, so that no part is searched twice.
    """
    known = {} if known is None else known
    passed, found = [], None
    current: LexborNode | None = node
    while current and found is None:
        if current.mem_id in known:
            found = known[current.mem_id]
            break
        passed.append(current.mem_id)
        if following := current.next:
            found = following.css_first(selector) if following.is_element_node else None
        current = following or current.parent
    known.update(dict.fromkeys(passed, found))
    return found


def with_damage(gaps: list[Gap], damage: Cause | None, url: str) -> list[Gap]:
    """Add a gap for a damaged page, and drop the layout and count gaps that damage explains."""
    if damage is None:
        return gaps
    return [
        Gap("page", damage, url),
        *(g for g in gaps if g.cause not in (Cause.LAYOUT, Cause.COUNT)),
    ]


def read_title(tree: LexborHTMLParser) -> str | None:
    """Return the page's title, ignoring the `title` elements of inline images."""
    title = tree.css_first("title:not(svg title)")
    return title.text() if title else None


def read_meta(tree: LexborHTMLParser) -> list[Meta]:
    """Return the title, then each meta tag as written. A nameless tag gets an empty name."""
    return _read_meta(tree, tree.tags("meta"))


def _read_meta(tree: LexborHTMLParser, tags: list[LexborNode]) -> list[Meta]:
    title = read_title(tree)
    rows = [] if title is None else [Meta(name="title", content=title)]
    for tag in tags:
        given = tag.attributes
        if charset := given.get("charset"):
            rows.append(Meta(name="charset", content=charset))
        else:
            name = given.get("name") or given.get("property") or given.get("http-equiv") or ""
            rows.append(Meta(name=name, content=given.get("content") or given.get("value") or ""))
    return rows


def embedded_payloads(tree: LexborHTMLParser) -> list[dict[str, Any]]:
    """Return the JSON data that a React page embeds."""
    return _read_payloads(tree.tags("script"))[0]


def _read_payloads(scripts: list[LexborNode]) -> tuple[list[dict[str, Any]], bool]:
    """Return the embedded payloads, and whether one was left out for nesting too deep."""
    payloads, is_too_deep = [], False
    for script in scripts:
        if script.attrs.get("data-target") != "react-app.embeddedData":
            continue
        try:
            payload = dig(decode_json(script.text()), "payload")
        except ValueError as error:
            is_too_deep |= isinstance(error, TooDeepError)
            continue
        if isinstance(payload, dict):
            payloads.append(payload)
    return payloads, is_too_deep


def embedded_damage(markup: Iterable[tuple[Zone, str]]) -> Cause | None:
    """Return TOO_LARGE if any of these pieces of HTML from JSON nests too deep."""
    return (
        Cause.TOO_LARGE
        if any(too_deep_at(as_utf8(html)) is not None for _, html in markup)
        else None
    )


def tidy(text: str) -> str:
    """Collapse each run of whitespace to one space, and strip both ends."""
    return " ".join(text.split())


def count_before(word: str, text: str) -> int | None:
    """Return the number before `word` in a phrase such as `3,078 Closed`."""
    match = re.search(rf"(?<![\d,.])(\d[\d,]{{0,14}})\s+{word}", text, re.ASCII | re.IGNORECASE)
    return int(match[1].replace(",", "")) if match else None


def exact_number(text: str | None) -> int | None:
    """Return the size of a number that a page shows in full, or else None."""
    match = _EXACT_NUMBER.fullmatch((text or "").strip())
    return int(match[1].replace(",", "")) if match else None


def utc(text: object) -> str | None:
    """Convert an ISO time to UTC, to the second. Return None if it is invalid or has no offset."""
    if not isinstance(text, str):
        return None
    try:
        moment = datetime.fromisoformat(text.strip())
        if moment.tzinfo is None:
            return None
        return stamp(moment)
    except (ValueError, OverflowError):
        return None


def login_of(anchor: LexborNode | None) -> str | None:
    """Return the login that a link names. The address is preferred, as it marks an app."""
    if anchor is None:
        return None
    if match := _ACCOUNT_HREF.fullmatch(anchor.attributes.get("href") or ""):
        return f"{match[2]}[bot]" if match[1] else match[2]
    text = anchor.text().strip().removeprefix("@")
    return text if _LOGIN.fullmatch(text) else None


def account_ids(root: LexborHTMLParser | LexborNode) -> dict[str | None, int]:
    """Return the number of each account whose avatar is shown, by login."""
    ids: dict[str | None, int] = {}
    # Users can link any image to any profile, but cannot give either a class.
    for image in root.css("a.avatar > img, a > img.avatar"):
        login = login_of(image.parent)
        if image.attrs.get("alt") != f"@{login}":
            continue
        if number := id_in_avatar(login, image.attrs.get("src")):
            ids[login] = number
    return ids


def attribute(node: LexborNode | None, name: str) -> str:
    return (node.attrs.get(name) or "") if node else ""


def classes_of(node: LexborNode) -> list[str]:
    return attribute(node, "class").split()


def text_of(node: LexborNode | None) -> str:
    return tidy(node.text()) if node else ""


def time_in(node: LexborNode) -> str | None:
    """Return the first time shown in an element, in UTC."""
    return utc(attribute(node.css_first("[datetime]"), "datetime"))


def number_in(text: str) -> int | None:
    match = _NUMBER.search(text)
    return int(match[0].replace(",", "")) if match else None


def closest(node: LexborNode, class_name: str) -> LexborNode | None:
    """Return the element itself or its nearest ancestor with that class."""
    current: LexborNode | None = node
    while current and current.is_element_node:
        if class_name in classes_of(current):
            return current
        current = current.parent
    return None


def branch_of(node: LexborNode) -> str:
    """Return a branch's name without a fork's `owner:` prefix. No name contains a colon."""
    return text_of(node).rpartition(":")[2].strip()
