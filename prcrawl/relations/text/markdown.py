"""Extracts the author's own words from Markdown, leaving out code and quoted text.

Markdown may hold HTML that means the same, so the text is rendered first and only HTML is read.
"""

import re
from collections.abc import Iterator
from html import unescape
from typing import NamedTuple

import pyromark

from prcrawl.relations.text.phrases import BLANK, pattern, phrase

# It stands on both sides of inline code until the two forms of `Prose` are made.
_CODE_MARK = "\0"
# That mark, what UTF-8 cannot hold, and the start of an entity that is too long to convert.
_UNUSABLE = phrase(r"[\0\ud800-\udfff]|&(?=#\d{99})")
# Changelogs link their numbers by definitions, and tell of other changes. So these stay text.
_DEFINITION = phrase(r"(?m)^ {0,3}+(?=\[[^\]\n]++\]:)")

_ATTRIBUTES = r"(?:[\s/][^<>]*+)?>"
_TAG = phrase(rf"</?[a-z][a-z0-9]*+{_ATTRIBUTES}")
_BLOCK_TAG = phrase(
    rf"<(/?(?:blockquote|details|div|h[1-6r]|li|[ou]l|p|pre|summary|table|t[dr])){_ATTRIBUTES}"
)
_LINE_BREAK = phrase(rf"<br />\n|<br{_ATTRIBUTES}")
# An element that is not closed ends with its block.
_CODE = phrase(rf"(?s)<(code|kbd|samp|tt){_ATTRIBUTES}(?P<code>.*?)(?:</\1>|\Z)")
_STRUCK = phrase(rf"(?s)<(del|s|strike){_ATTRIBUTES}.*?(?:</\1>|\Z)")
_LINK = phrase(
    r"""<a(?>\s[^<>]*?\bhref=["']?)(?=[^\s"'<>]*://)(?P<href>[^\s"'<>]++)[^<>]*+>"""
    r"(?P<label>(?:[^<]++|<(?!/?a\b))*+)</a>"
)
_COMMENT = phrase(r"(?s)<!(?=--).*?(?:-->|\Z)")
# A comment that opens within a line and spans paragraphs is rendered as text. One in code, and one
# that never ends, are kept.
_IN_COMMENT = r"(?:\0[^\0]*+\0?|(?!-->)[^\0])*+"
_RENDERED_COMMENT = phrase(rf"(?P<kept>\0[^\0]*+\0|<!--{_IN_COMMENT}\Z)|<!--{_IN_COMMENT}-->")

_CHANGELOG = pattern(r"\W*(?:release notes|change ?log|commits|what's changed)\b")
_FOLDED = pattern(
    r"(<details>\n<summary>(?:Release notes|Changelog|Commits)</summary>\n)"
    r"(?:[^<]++|<(?!/?details))*+(?=</details>)",
    re.NOFLAG,
)
_ITEM_ADDRESS = pattern(r"/(?:pull|issues|commits?)/\w")
_SHORT_REFERENCE = pattern(
    r"((?:(?:pr|pull request|issue|commit) )?)"
    r"(?:[\w./-]*#\d+|gh-\d+|\d+|(?:[\w./-]+@)?[0-9a-f]{7,40})"
)

# The spaces and punctuation of other scripts, and the ASCII that the rules expect for them.
_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_SPACES = dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000], " ")
_INVISIBLE = dict.fromkeys([0xAD, *range(0x200B, 0x2010), 0x2060, 0xFEFF], "")
_MARKS = str.maketrans("‐‑【】、“”„«»「」", '--[],"""""""')
# These marks hold the space that ends a clause.
_CLAUSE_ENDS = str.maketrans({"。": ". ", "，": ", ", "：": ": ", "；": "; "})
_PLAIN: dict[int, str | int] = {**_FULL_WIDTH, **_SPACES, **_INVISIBLE, **_MARKS, **_CLAUSE_ENDS}


class Prose(NamedTuple):
    """An author's own words, in two forms of the same length, so that a position fits both.

    `stated` has inline code blanked out, since a keyword in code states nothing. `shown` keeps the
    code, for the names of branches and for evidence.
    """

    stated: str
    shown: str


def read_prose(markdown: str, *, is_plain: bool = False) -> Prose:
    """Return the text without its quotes, HTML comments, struck words and pasted changelogs.

    A blank line separates blocks, and a list item starts with `- `. A link to a pull request, issue
    or commit gives its address. BLANK stands where words were taken out. If `is_plain`, the
    punctuation is that of `plain`.
    """
    usable = _UNUSABLE.sub("\N{REPLACEMENT CHARACTER}", markdown)
    usable = _DEFINITION.sub(r"\\", usable)
    html = pyromark.html(usable, options=pyromark.Options.ENABLE_STRIKETHROUGH)
    words = "\n\n".join(_own_blocks(_COMMENT.sub("", html)))
    if "<!--" in words:
        words = _RENDERED_COMMENT.sub(r"\g<kept>", words)
    if is_plain:
        words = plain(words)
    pieces = words.split(_CODE_MARK)
    shown = "".join(pieces)
    pieces[1::2] = [BLANK * len(code) for code in pieces[1::2]]
    return Prose("".join(pieces), shown)


def without_changelogs(markdown: str) -> str:
    """Empty the folded changelogs that bots paste. They state nothing, and are long."""
    return _FOLDED.sub(r"\1", markdown)


def plain(text: str) -> str:
    """Return the text with ASCII in place of the spaces and punctuation of other scripts."""
    if text.isascii():
        return text
    return text.translate(_PLAIN)


def _own_blocks(html: str) -> Iterator[str]:
    """Yield the words of each block. BLANK stands for a quote, a block of code or a changelog."""
    pieces = iter(_BLOCK_TAG.split(f"<p>{html}")[1:])
    blocks = zip(map(str.lower, pieces), pieces, strict=True)
    bullet = words = heading = ""
    for tag, content in blocks:
        if tag == "li":
            bullet = "- "
        elif tag == "/li":
            bullet = ""
        elif tag.startswith("/h"):
            heading = words
        if quoting := _quoting_element(tag, words, heading):
            yield bullet + BLANK
            bullet, content = "", _skip_element(quoting, blocks)
        if words := _words(content):
            yield bullet + words
            bullet = ""


def _quoting_element(tag: str, words_before: str, heading: str) -> str | None:
    """Return the element whose rest is not the author's, if this tag shows that there is one."""
    if tag in ("blockquote", "pre"):
        return tag
    titles = {"details": heading, "/summary": words_before}
    if tag in titles and _CHANGELOG.match(titles[tag]):
        return "details"
    return None


def _skip_element(name: str, blocks: Iterator[tuple[str, str]]) -> str:
    """Use up the blocks of an element that is open, and return what follows its closing tag."""
    depth = 1
    for tag, content in blocks:
        depth += (tag == name) - (tag == f"/{name}")
        if not depth:
            return content
    return ""


def _words(html: str) -> str:
    """Return the text of one block, with marks around its code."""
    if "<" in html:
        html = _LINK.sub(_with_address, _STRUCK.sub(BLANK, html))
        html = _CODE.sub(r"\0\g<code>\0", html)
        html = _TAG.sub("", _LINE_BREAK.sub("\n", html))
    return unescape(html).strip()


def _with_address(link: re.Match[str]) -> str:
    """A linked `#12` means what its address names, which may be on another site."""
    href, label = link["href"], _TAG.sub("", link["label"]).strip()
    if label == href:
        return link[0]
    is_item = _ITEM_ADDRESS.search(href)
    short = _SHORT_REFERENCE.fullmatch(label)
    if short and (is_item or "#" in label):
        return short[1] + href
    return f"{link[0]} ({href})" if is_item else link[0]
