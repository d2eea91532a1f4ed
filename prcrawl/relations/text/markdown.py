"""Extracts the author's own words from Markdown, leaving out code and quoted text."""

import logging
import re
from collections.abc import Iterable
from functools import cache
from html import unescape
from typing import TYPE_CHECKING, NamedTuple

from prcrawl.relations.text.phrases import (
    BLANK,
    pattern,
)

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

_MARKUP = pattern(r"<!--|<(/?)([a-z][a-z0-9]*+)(?:[\s/][^<>]*+)?>", re.I)
_HREF = pattern(r"""\bhref=["']?([^\s"'>]+)""", re.I)
_CODE_TAGS = frozenset({"code", "kbd", "samp", "tt"})
_STRUCK_TAGS = frozenset({"del", "s", "strike"})
_QUOTING_TAGS = frozenset({"blockquote", "pre"})
_BLOCK_TAGS = frozenset(
    {"details", "div", "hr", "li", "ol", "p", "summary", "table", "td", "tr", "ul"}
    | {f"h{level}" for level in range(1, 7)}
)
_CHANGELOG = pattern(r"\W*(?:release notes|change ?log|commits|what's changed)\b", re.I)
_FOLDED = pattern(
    r"(<details>\n<summary>(?:Release notes|Changelog|Commits)</summary>\n)"
    r"(?:[^<]++|<(?!/?details))*+(?=</details>)",
    re.NOFLAG,
)
_ITEM_ADDRESS = pattern(r"/(?:pull|issues|commits?)/\w", re.NOFLAG)
_SHORT_REFERENCE = pattern(
    r"((?:(?:pr|pull request|issue|commit) )?)"
    r"(?:[\w./-]*#\d+|gh-\d+|\d+|(?:[\w./-]+@)?[0-9a-f]{7,40})",
    re.I,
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


def prose(markdown: str) -> str:
    """The text without its code, quotes, HTML comments, struck words and pasted changelogs.

    A blank line separates blocks, and a list item starts with `- `. A link to a pull request, issue
    or commit gives its address. U+FFFC stands where words were taken out of a line.
    """
    return re.sub(f"{BLANK}+", BLANK, read_prose(markdown).stated)


def read_prose(markdown: str) -> Prose:
    writer = _Writer(comment_ends=markdown.count("-->"))
    writer.write(_parser().parse(markdown))
    writer.end_block()
    return Prose("\n\n".join(writer.stated), "\n\n".join(writer.shown))


def without_changelogs(markdown: str) -> str:
    """Empty the folded changelogs that bots paste. They state nothing, and are slow to parse."""
    return _FOLDED.sub(r"\1", markdown)


def plain(text: str) -> str:
    if text.isascii():
        return text
    return text.translate(_PLAIN)


def plain_prose(text: Prose) -> Prose:
    """Return both texts with plain punctuation, still of one length."""
    stated = ""
    for run in re.finditer(f"({BLANK}+)|[^{BLANK}]+", text.stated):
        words = plain(text.shown[run.start() : run.end()])
        stated += BLANK * len(words) if run[1] else words
    return Prose(stated, plain(text.shown))


@cache
def _parser() -> "MarkdownIt":
    """Return markdown-it, set up to take linear time. It is imported late, as that is slow."""
    from markdown_it import MarkdownIt

    # It logs every rule that it tries, and under Scrapy each of those records would be made.
    logging.getLogger("markdown_it").setLevel(logging.WARNING)
    # Link definitions are quadratic too, and the text that they define states nothing.
    parser = MarkdownIt("commonmark").enable("strikethrough").disable(["reference", "lheading"])
    parser.block.ruler.at("blockquote", _skip_quote, {"alt": ["paragraph", "list"]})
    parser.block.ruler.at("list", _shallow_list, {"alt": ["paragraph"]})
    return parser


def _skip_quote(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
    """Pass over a quote. The stock rule looks far ahead from each one, which is quadratic."""

    from markdown_it.rules_block import paragraph

    def text_of(line: int) -> str:
        return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]

    if state.is_code_block(start):
        return False
    if not text_of(start).startswith(">"):
        return False
    if silent:
        return True
    last = start
    while last + 1 < end and text_of(last + 1).startswith(">"):
        last += 1
    state.line = last + 1
    quoted = text_of(last).lstrip("> \t")
    if quoted and not quoted.startswith(("```", "~~~", "# ")):
        # A quoted paragraph runs on over lines that have no mark.
        kept = len(state.tokens)
        paragraph(state, last, end, False)
        del state.tokens[kept:]
    state.push("quote", "blockquote", 0)
    return True


def _shallow_list(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
    """At its nesting limit the parser drops the rest of the text, so deeper lists stay words."""
    from markdown_it.rules_block import list_block

    if state.level >= state.md.options.maxNesting - 4:
        return False
    return list_block(state, start, end, silent)


class _Writer:
    """Walks the tokens. HTML elements and comments may open in one token and close in another."""

    def __init__(self, comment_ends: int) -> None:
        self.stated: list[str] = []
        self.shown: list[str] = []
        # The pieces of the block that is being written, in both forms.
        self._stated: list[str] = []
        self._shown: list[str] = []
        self._bullet = ""
        self._link: tuple[str, int] | None = None
        self._comment_ends = comment_ends
        self._in_comment = self._in_code = self._is_struck = self._under_changelog = False
        self._quoting_tag = ""
        self._quoting_depth = 0

    def write(self, tokens: Iterable["Token"]) -> None:
        for token in tokens:
            if token.type == "inline":
                self.write(token.children or ())
            elif token.type == "html_block":
                self._html(token.content)
                self.end_block()
            elif token.type == "html_inline":
                self._html(token.content)
            elif token.type == "text":
                self._text(token.content)
            elif token.type == "softbreak":
                self._add("\n")
            elif token.type == "code_inline":
                self._add(token.content, is_code=True)
            elif token.type in ("fence", "code_block", "quote"):
                self._add(BLANK)
                self.end_block()
            elif token.nesting < 0:
                self._close(token.tag)
            else:
                self._open(token.tag, str(token.attrs.get("href", "")))

    def end_block(self) -> str:
        stated, shown = "".join(self._stated), "".join(self._shown)
        start, end = len(shown) - len(shown.lstrip()), len(shown.rstrip())
        if start < end:
            self.shown.append(self._bullet + shown[start:end])
            self.stated.append(self._bullet + stated[start:end])
            self._bullet = ""
        self._stated, self._shown, self._link = [], [], None
        self._in_code = self._is_struck = False
        return shown

    def _add(self, text: str, is_code: bool = False) -> None:
        if self._in_comment or self._quoting_depth or self._is_struck:
            return
        self._shown.append(text)
        self._stated.append(BLANK * len(text) if is_code or self._in_code else text)

    def _text(self, text: str) -> None:
        """A comment that opens within a line and spans paragraphs reaches here as text."""
        for piece in re.split("(<!--|-->)", text):
            if piece == "-->":
                self._comment_ends -= 1
            if piece == "<!--" and self._comment_ends > 0:
                self._in_comment = True
            elif piece == "-->" and self._in_comment:
                self._in_comment = False
            else:
                self._add(piece)

    def _html(self, html: str) -> None:
        at = 0
        while at < len(html):
            if self._in_comment:
                end = html.find("-->", max(at - 2, 0))
                if end < 0:
                    return
                self._comment_ends -= 1
                self._in_comment, at = False, end + 3
            tag = _MARKUP.search(html, at)
            if not tag:
                self._add(unescape(html[at:]))
                return
            self._add(unescape(html[at : tag.start()]))
            at = tag.end()
            if not tag[2]:
                self._in_comment = True
            elif tag[1]:
                self._close(tag[2].lower())
            else:
                href = _HREF.search(tag[0])
                self._open(tag[2].lower(), href[1] if href else "")

    def _open(self, tag: str, href: str) -> None:
        if self._in_comment:
            return
        if self._quoting_depth:
            self._quoting_depth += tag == self._quoting_tag
        elif tag in _QUOTING_TAGS or (tag == "details" and self._under_changelog):
            self._start_quoting(tag)
        elif tag in _BLOCK_TAGS:
            self.end_block()
            if tag == "li":
                self._bullet = "- "
        elif tag in _CODE_TAGS:
            self._in_code = True
        elif tag in _STRUCK_TAGS:
            self._add(BLANK)
            self._is_struck = True
        elif tag == "br":
            self._add("\n")
        elif tag == "a":
            self._link = (href, len(self._shown))

    def _close(self, tag: str) -> None:
        if self._in_comment:
            return
        if self._quoting_depth:
            self._quoting_depth -= tag == self._quoting_tag
        elif tag in _BLOCK_TAGS:
            is_changelog = bool(_CHANGELOG.match(self.end_block()))
            if tag == "summary" and is_changelog:
                self._start_quoting("details")
            elif tag == "li":
                self._bullet = ""
            elif tag.startswith("h"):
                self._under_changelog = is_changelog
        elif tag in _CODE_TAGS:
            self._in_code = False
        elif tag in _STRUCK_TAGS:
            self._is_struck = False
        elif tag == "a" and self._link:
            self._end_link(*self._link)
            self._link = None

    def _start_quoting(self, tag: str) -> None:
        self._add(BLANK)
        self.end_block()
        self._quoting_tag, self._quoting_depth = tag, 1

    def _end_link(self, href: str, start: int) -> None:
        """A linked `#12` means what its address names, which may be on another site."""
        label = "".join(self._shown[start:]).strip()
        if "://" not in href:
            return
        if label == href:
            return
        short = _SHORT_REFERENCE.fullmatch(label)
        if short and (_ITEM_ADDRESS.search(href) or "#" in label):
            del self._stated[start:], self._shown[start:]
            self._add(short[1] + href)
        elif _ITEM_ADDRESS.search(href):
            self._add(f" ({href})")
