"""Converts rendered Markdown back to text that is close to its source.

Line breaks, quotes, code and lists keep their Markdown marks, and references to issues and commits
keep a form that can be recognized.
"""

import re

from selectolax.lexbor import LexborNode

from prcrawl.pages.document import attribute, classes_of
from prcrawl.urls import ref_of, same_repo

# Deeper markup is read as plain text, so that no body can exhaust the stack.
MAX_DEPTH = 60

_SKIPPED_TAGS = frozenset(
    {"-comment", "button", "clipboard-copy", "script", "style", "svg", "tool-tip"}
)
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_BLOCKS = frozenset(
    {"blockquote", "dd", "details", "div", "dl", "dt", "hr", "li", "markdown-accessiblity-table"}
    | {"ol", "p", "pre", "section", "summary", "table", "task-lists", "tbody", "thead", "tr", "ul"}
    | set(_HEADINGS)
)
_LINE_PER_CHILD = frozenset({"li", "ol", "table", "tbody", "thead", "ul"})
_SPACES = re.compile(r"[ \t\r\n]+")
_BACKTICKS = re.compile(r"`+")


def prose_of(body: LexborNode, page_url: str) -> str | None:
    """Return the text of a rendered body, or None if it is empty."""
    return "\n\n".join(_blocks(body, page_url, 0)) or None


def title_of(node: LexborNode) -> str:
    """Return a rendered title as it was typed. Code is the only markup that a title has."""
    title = ""
    for child in node.iter(include_text=True):
        if child.tag == "code":
            title += _code_span(child.text())
        elif child.tag not in _SKIPPED_TAGS:
            title += child.text()
    return _SPACES.sub(" ", title).strip()


def _blocks(parent: LexborNode, page_url: str, depth: int) -> list[str]:
    """Return the text of each block under `parent`. Inline content forms paragraphs."""
    if depth > MAX_DEPTH:
        return [parent.text().strip()]
    blocks: list[str] = []
    run: list[str] = []
    for child in parent.iter(include_text=True):
        if child.tag in _BLOCKS:
            blocks += [_paragraph(run), _block(child, page_url, depth + 1)]
            run = []
        else:
            run.append(_inline(child, page_url, depth + 1))
    return list(filter(None, [*blocks, _paragraph(run)]))


def _paragraph(run: list[str]) -> str:
    lines = "".join(run).split("\n")
    return "\n".join(_SPACES.sub(" ", line).strip() for line in lines).strip()


def _block(node: LexborNode, page_url: str, depth: int) -> str:
    tag = node.tag
    if tag == "pre":
        code = node.text().strip("\n")
        fence = _delimiter(code, 3)
        return f"{fence}\n{code}\n{fence}"
    if tag == "tr":
        cells = (" ".join(_blocks(cell, page_url, depth)) for cell in node.iter())
        return " | ".join(filter(None, cells))
    separator = "\n" if tag in _LINE_PER_CHILD else "\n\n"
    text = separator.join(_blocks(node, page_url, depth))
    if tag == "blockquote":
        return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))
    if tag == "li":
        return "- " + text.replace("\n", "\n  ")
    if tag in _HEADINGS:
        return f"{_HEADINGS[tag]} {text}"
    return text


def _inline(node: LexborNode, page_url: str, depth: int) -> str:
    tag = node.tag
    if tag in _SKIPPED_TAGS:
        return ""
    if tag == "-text" or depth > MAX_DEPTH:
        return _SPACES.sub(" ", node.text())
    if tag == "br":
        return "\n"
    if tag == "span" and attribute(node, "class") == "sr-only":
        return ""
    if tag in _BLOCKS:
        return f"\n{_block(node, page_url, depth)}\n"
    if tag in ("code", "tt"):
        return _code_span(_SPACES.sub(" ", node.text()))
    if tag == "input" and attribute(node, "type") == "checkbox":
        return "[x] " if "checked" in node.attributes else "[ ] "
    text = "".join(_inline(child, page_url, depth + 1) for child in node.iter(include_text=True))
    if tag == "a":
        return _link(node, text, page_url)
    if tag == "del":
        return f"~~{text}~~"
    return text


def _link(anchor: LexborNode, text: str, page_url: str) -> str:
    """Return a link's text, rebuilding a reference from its address.

    GitHub shortens or retitles the references that it links, so their text is not reliable.
    """
    href = attribute(anchor, "href")
    if href.startswith("#"):
        return text
    if text.strip() == href:
        return text
    ref = ref_of(href, page_url)
    if ref is None:
        return text
    if {"issue-link", "commit-link"}.isdisjoint(classes_of(anchor)):
        return f"[{text.strip()}]({href})"
    if "#" in href:
        return href
    here = ref_of(page_url, page_url)
    if here and same_repo(here.repo, ref.repo):
        return ref.sha or f"#{ref.number}"
    return ref.id


def _code_span(code: str) -> str:
    ticks = _delimiter(code, 1)
    padding = " " if "`" in code else ""
    return f"{ticks}{padding}{code}{padding}{ticks}"


def _delimiter(code: str, shortest: int) -> str:
    """Return a run of at least `shortest` backticks that is longer than any in `code`."""
    return "`" * max([shortest, *(len(run) + 1 for run in _BACKTICKS.findall(code))])
