"""markdown-it, set up to take linear time. It is slow to import, so import this module late."""

import logging

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, list_block, paragraph

# It logs every rule that it tries, and under Scrapy each of those records would be made.
logging.getLogger("markdown_it").setLevel(logging.WARNING)


def _skip_quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Pass over a quote. The stock rule looks far ahead from each one, which is quadratic."""

    def text_of(line: int) -> str:
        return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]

    if state.is_code_block(start) or not text_of(start).startswith(">"):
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


def _shallow_list(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """At its nesting limit the parser drops the rest of the text, so deeper lists stay words."""
    return state.level < state.md.options.maxNesting - 4 and list_block(state, start, end, silent)


# Link definitions are quadratic too, and the text that they define states nothing.
PARSER = MarkdownIt("commonmark").enable("strikethrough").disable(["reference", "lheading"])
PARSER.block.ruler.at("blockquote", _skip_quote, {"alt": ["paragraph", "list"]})
PARSER.block.ruler.at("list", _shallow_list, {"alt": ["paragraph"]})
