"""Helpers that read a value from one HTML element."""

import re

from selectolax.lexbor import LexborNode

from prcrawl.pages.document import tidy, utc

_NUMBER = re.compile(r"[0-9][0-9,]{0,11}")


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
