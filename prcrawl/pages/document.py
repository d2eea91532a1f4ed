"""What every kind of page shares: its tree, meta tags and embedded JSON."""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from datetime import datetime
from functools import partial
from typing import Any

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from prcrawl.items import Cause, Gap, Meta, Record
from prcrawl.pages.json_values import Node, as_app, dig_node, first_text, id_in_avatar
from prcrawl.pages.limits import decode_json, too_deep_at
from prcrawl.pages.refusals import is_cut_off
from prcrawl.times import stamp
from prcrawl.urls import Ref, ref_of

LINK = "a[href]"
PAYLOAD = 'script[data-target="react-app.embeddedData"]'
_DIALOGS = ("dialog", "details-dialog", "modal-dialog")
# Users can link any image to any profile, but cannot give either a class.
_AVATARS = "a.avatar > img, a > img.avatar"
# A search of the whole tree costs a fifth as much as parsing it, so one search serves all.
_SOUGHT = ", ".join([LINK, PAYLOAD, _AVATARS, "meta", *_DIALOGS])
# Mutation events only copy what a page has already, and take a seventh of the parser's time.
_build_tree = partial(LexborHTMLParser, options=LexborDocumentOptions.WO_EVENTS)

# The parser reads UTF-8, so passing a response's bytes saves decoding them.
Markup = str | bytes

_ACCOUNT_HREF = re.compile(
    r"(?:https?://[^/]+)?/(apps/|github-apps/)?([A-Za-z0-9][\w.-]*)/?(?:[?#].*)?", re.ASCII
)
_LOGIN = re.compile(r"[A-Za-z0-9][\w.-]*(?:\[bot\])?", re.ASCII)
# A number with a sign and commas, but not a rounded or capped one such as `1.2k` or `5,000+`.
_EXACT_NUMBER = re.compile(r"[+\N{MINUS SIGN}-]?([0-9][0-9,]{0,14})")
_END_MARKER = "end of the response"
_NUMBER = re.compile(r"([0-9][0-9,]{0,11})")


class Document:
    """A parsed response, with the things that every parser needs from all over its tree."""

    def __init__(self, tree: LexborHTMLParser, damage: Cause | None = None) -> None:
        self.tree = tree
        # Why part of the response is missing from the tree or payloads: TRUNCATED or TOO_LARGE.
        self.damage = damage
        found = defaultdict(list)
        for node in tree.css(_SOUGHT):
            found[node.tag].append(node)
        self.anchors = found["a"]
        self.dialogs = [dialog for tag in _DIALOGS for dialog in found[tag]]
        self.meta = _read_meta(tree, found["meta"])
        self.account_ids = _account_ids(found["img"])
        # The JSON data that a React page embeds.
        self.payloads: list[Node] = []
        for script in found["script"]:
            try:
                if payload := dig_node(decode_json(script.text()), "payload"):
                    self.payloads.append(payload)
            except RecursionError:
                self.damage = Cause.TOO_LARGE

    def content(self, name: str) -> str:
        """Return the content of the first meta tag of this name, or an empty string."""
        return next((tag.content.strip() for tag in self.meta if tag.name == name), "")

    def route(self, name: str) -> Node:
        """Return the data that a payload holds under this key, which is empty if none does."""
        for payload in self.payloads:
            if route := dig_node(payload, name):
                return route
        return {}


def as_utf8(markup: Markup) -> bytes:
    html = markup.encode(errors="replace") if isinstance(markup, str) else markup
    return html.removeprefix(BOM_UTF8)


def parse(markup: Markup) -> LexborHTMLParser:
    """Parse HTML, stopping at the point where it nests too deep, if there is one."""
    html = as_utf8(markup)
    return _build_tree(html[: too_deep_at(html)])


def load_page(markup: Markup) -> Document:
    """Parse a whole page, and note whether it is cut off or nests too deep."""
    html = as_utf8(markup)
    end = too_deep_at(html)
    tree = _build_tree(html[:end])
    if end is not None:
        return Document(tree, Cause.TOO_LARGE)
    return Document(tree, Cause.TRUNCATED if is_cut_off(html) else None)


def load_fragment(markup: Markup) -> Document:
    """Parse a fragment of a page, and note whether it is cut off or nests too deep.

    A fragment has no closing `html` tag to look for, so a marker is appended to it. If the fragment
    was cut off, the marker ends up inside an element that was left open.
    """
    html = as_utf8(markup)
    if too_deep_at(html) is not None:
        return Document(LexborHTMLParser(""), Cause.TOO_LARGE)
    tree = _build_tree(html + f"<!--{_END_MARKER}-->".encode())
    if _has_marker_at_top(tree) and not html.endswith(b"<"):
        return Document(tree)
    return Document(tree, Cause.TRUNCATED)


def _has_marker_at_top(tree: LexborHTMLParser) -> bool:
    for parent in filter(None, (tree.body, tree.head, tree.root and tree.root.parent)):
        for child in parent.iter(include_text=True):
            if child.comment_content == _END_MARKER:
                return True
    return False


def first_after(
    node: LexborNode, selector: str, known: dict[int, LexborNode | None]
) -> LexborNode | None:
    """Return the first match after the end of this element, without searching what is before it.

    `known` keeps results between calls with one selector, so that no part is searched twice.
    """
    passed, found = [], None
    current: LexborNode | None = node
    while current and found is None:
        if current.mem_id in known:
            found = known[current.mem_id]
            break
        passed.append(current.mem_id)
        following = current.next
        if following and following.is_element_node:
            found = following.css_first(selector)
        current = following or current.parent
    known.update(dict.fromkeys(passed, found))
    return found


def set_gaps(record: Record, gaps: list[Gap], damage: Cause | None = None) -> None:
    """Give a record its gaps. That of a damaged page replaces those which the damage explains."""
    if damage:
        unexplained = [gap for gap in gaps if gap.cause not in (Cause.LAYOUT, Cause.COUNT)]
        gaps = [Gap("page", damage, record.url), *unexplained]
    record.gaps, record.complete = gaps, not gaps


def _read_meta(tree: LexborHTMLParser, tags: list[LexborNode]) -> list[Meta]:
    """Return the title, then each meta tag as written. A nameless tag gets an empty name."""
    rows = []
    if title := tree.css_first("title:not(svg title)"):
        rows.append(Meta(name="title", content=title.text()))
    for tag in tags:
        given = tag.attributes
        if charset := given.get("charset"):
            rows.append(Meta(name="charset", content=charset))
        else:
            name = first_text(given, "name", "property", "http-equiv")
            rows.append(Meta(name=name, content=first_text(given, "content", "value")))
    return rows


def _account_ids(avatars: list[LexborNode]) -> dict[str | None, int]:
    """Return the number of each account whose avatar is shown, by login."""
    ids = {}
    for image in avatars:
        login = login_of(image.parent)
        if attribute(image, "alt") != f"@{login}":
            continue
        if number := id_in_avatar(login, attribute(image, "src")):
            ids[login] = number
    return ids


def embedded_damage(*pieces: str) -> Cause | None:
    """Return TOO_LARGE if any of these pieces of HTML from JSON nests too deep."""
    for html in pieces:
        if too_deep_at(as_utf8(html)) is not None:
            return Cause.TOO_LARGE
    return None


def tidy(text: str) -> str:
    """Collapse each run of whitespace to one space, and strip both ends."""
    return " ".join(text.split())


def count_before(word: str, text: str) -> int | None:
    """Return the number before `word` in a phrase such as `3,078 Closed`."""
    pattern = rf"(?<![\d,.])(\d[\d,]{{0,14}})\s+{word}"
    return _number(re.search(pattern, text, re.ASCII | re.IGNORECASE))


def exact_number(text: str) -> int | None:
    """Return the size of a number that a page shows in full, or else None."""
    return _number(_EXACT_NUMBER.fullmatch(text.strip()))


def utc(text: Any) -> str | None:
    """Convert an ISO time to UTC, to the second. Return None if it is invalid or has no offset."""
    try:
        moment = datetime.fromisoformat(str.strip(text))
        return stamp(moment) if moment.tzinfo else None
    except (TypeError, ValueError, OverflowError):
        return None


def login_of(anchor: LexborNode | None) -> str | None:
    """Return the login that a link names. The address is preferred, as it marks an app."""
    if match := _ACCOUNT_HREF.fullmatch(attribute(anchor, "href")):
        return as_app(match[2]) if match[1] else match[2]
    text = text_of(anchor).removeprefix("@")
    return text if _LOGIN.fullmatch(text) else None


def linked_ref(link: LexborNode | None, page_url: str) -> Ref | None:
    return ref_of(attribute(link, "href"), page_url)


def linked_refs(root: LexborHTMLParser | LexborNode, selector: str, page_url: str) -> list[Ref]:
    """Return what the matching links name, in page order."""
    return [ref for link in root.css(selector) if (ref := linked_ref(link, page_url))]


def attribute(node: LexborNode | None, name: str) -> str:
    """Return the value of an element's attribute, or an empty string."""
    if node and node.is_element_node:
        return node.attrs.sget(name)
    return ""


def classes_of(node: LexborNode | None) -> list[str]:
    return attribute(node, "class").split()


def text_of(node: LexborNode | None) -> str:
    return tidy(node.text()) if node else ""


def time_in(node: LexborNode) -> str | None:
    """Return the first time shown in an element, in UTC."""
    return utc(attribute(node.css_first("[datetime]"), "datetime"))


def full_text(node: LexborNode | None, name: str) -> str:
    """Return the attribute that has an element's text in full, or else the text as shown."""
    return attribute(node, name) or text_of(node)


def number_in(text: str) -> int | None:
    return _number(_NUMBER.search(text))


def _number(match: re.Match[str] | None) -> int | None:
    return int(match[1].replace(",", "")) if match else None


def closest(node: LexborNode | None, class_name: str) -> LexborNode | None:
    """Return the element itself or its nearest ancestor with that class."""
    while node:
        if class_name in classes_of(node):
            return node
        node = node.parent
    return None


def join_message(subject: str, rest: str) -> str:
    """Join the two parts of a commit's message. GitHub continues a long subject in the second."""
    if subject.endswith("…") and rest.startswith("…"):
        return subject[:-1] + rest[1:]
    return f"{subject}\n\n{rest}".rstrip()


def branch_of(node: LexborNode) -> str:
    """Return a branch's name without a fork's `owner:` prefix. No name contains a colon."""
    return text_of(node).rpartition(":")[2].strip()
