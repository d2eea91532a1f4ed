"""Reads lists of changes: which of their items a backport or revert takes, and which it omits."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from prcrawl.relations.text.context import PARTIAL_NOTE, not_doubted, own_subject
from prcrawl.relations.text.languages import BACKPORT_WORDS
from prcrawl.relations.text.markdown import Prose
from prcrawl.relations.text.phrases import (
    BACKPORT,
    BLANK,
    LEFT_OUT,
    NUMBER,
    REFERENCE,
    REVERT,
    TARGETS,
    Span,
    pattern,
    phrase,
)

# A lead-in is the sentence above a list. With none, or one such as `Contains:`, the items are only
# `included`, and they are backports if the title says that the change is one.
Verdict = Literal["backport_of", "reverts", "included", "left out", "unknown"]

_LONGEST_LEAD_IN = 300
# A list item, a table row or a line that opens with a reference; or else the lines of a paragraph.
_LOOSE_ITEM = rf"(?:[|•]|(?:pr )?{REFERENCE})"
_BLOCK = phrase(
    rf"(?P<item>(?:\A|(?<=\n\n))- [^\n]++(?:\n[^\n]++)*+|{_LOOSE_ITEM}[^\n]*+)"
    rf"|[^\n]++(?:\n(?!{_LOOSE_ITEM})[^\n]++)*+"
)
_BULLET = phrase(r"\A(?:[-|•] *+)?(?:(?:\[x\]|[✅✔✓☑]\ufe0f?) *+)?")
_TICK = phrase("[x✅✔✓☑]")
_OPENING = phrase(TARGETS)
_ENDING = phrase(
    rf"(?:\((?P<bracketed>{NUMBER})\)|(?P<word>[^\s(]{{1,40}}+) (?P<plain>{NUMBER}))"
    r"(?: \(https?:[^\s)]{1,200}+\))?(?: (?:by @[\w-]{1,40}+|\([^()#]{1,80}+\)))?[. |]*+\Z"
)
_LINKING_WORD = phrase(
    r"(?:in|by|on|of|to|for|from|with|after|before|see|also|and|not|as|like|issue|bug|needs|requires"
    r"|refs?|related|fix(?:e[sd])?|close[sd]?|resolve[sd]?|reverts?|replaces|supersedes),?:?"
)
_UNTICKED = pattern(rf"\[ ?\]|~|{BLANK}")
# The verdict must open a note, since a title may well say "Fix dropped frames".
_ITEM_LEFT_OUT = phrase(
    rf"(?:\A|[(\[|,;:–—]| -|->|{REFERENCE}) {{0,3}}+(?:(?:is|was|but|now|still|has been) )*+"
    rf"(?:{LEFT_OUT}|(?:todo|tbd|wip|n/a|no|skip|later|missing|failed|conflicts?|open)"
    r" ?(?:[)\]|;:]|\Z)"
    r"|(?:needs|requires) (?:a )?(?:manual|rebase|more|separate)|too \w"
    r"|already |wait(?:s|ing) )"
    r"|[❌✗✘🚫⛔⏳]|:x:"
)
_LEAD_IN_LEFT_OUT = phrase(
    rf"\b(?:{LEFT_OUT}|(?:not|cannot|remain\w*+|skip\w*+|exclu\w++|except|omit\w*+|failed|missing|todo"
    r"|to do|outstanding|later|future|candidates?|conflicting|unable|still)\b)|n['’]t\b"
)
_ABOUT_OTHERS = phrase(
    rf"\b(?:related|see|depend\w++|prerequisites?|previous\w*+|earlier|other|already|next|planned|open"
    r"|upcoming|proposed|requested|requires?|needs?|(?<!are )needed"
    rf"|after|before|blocks?|issues?|supersedes"
    rf"|replaces|(?:which|that|to|and) (?:fix|close|resolve|address)\w*+:|(?:to|for) {BACKPORT}"
    rf"|{BACKPORT}(?!ed\sprs?:)\w*+\s(?:in|by|prs?:)(?! this))(?!\w)|{REFERENCE}"
    rf"|\b(?:{REVERT}|reverted)\b"
)
# Under such a heading an item is a task, which is done once it is ticked.
_TASKS = phrase(rf"needs? (?:a )?manual {BACKPORT}(?:s|ing)?:?\Z")
_BACKPORT = phrase(rf"\b{BACKPORT}(?:s|ing|ed)?\b")
_REVERT_LEAD_IN = phrase(
    rf"{REVERT}(?:\s(?:of|the|these|following|two|three|prs|commits|changes|pull|requests|backports))*+:"
)
_PLAIN_LEAD_IN = phrase(
    rf"(?:[\s:.,!()/{BLANK}-]|(?:{BACKPORT}(?:s|ing|ed)?|this|these|it|is|are|a|the|of|in|to|for|from"
    r"|and|also|following|here|below|list|prs?|pull|requests?|commits?|changes?|patches|batch|branch"
    r"|release|main|master|includ(?:e[sd]|ing)|contains?|contents|taken|picked|applied|currently"
    r"|clean(?:ly)?|manual(?:ly)?|additional(?:ly)?|summary|description|what|done|original|with"
    rf"|resolved|\w*\d[\w./-]*+)\b|(?<=\w )fixes\b|{BACKPORT_WORDS}|一覧|列表|목록|以下[のを]?)*+"
)
# In a lead-in, `were backported` tells of this change and not of history.
_PASSIVE = pattern(r"\b(?:was|were|ha(?:s|ve) been) ")
_FOREIGN_BACKPORT = phrase(BACKPORT_WORDS)
_SENTENCE_END = pattern(r"[.!?]\s++(?=\S)|\n(?=[A-Z])", re.NOFLAG)


class ListItem(NamedTuple):
    """A list item that names a change. Its numbers are positions in the text.

    `start` and `lead_in_end` enclose the lead-in, and `targets` is the span that names the change.
    """

    verdict: Verdict
    start: int
    lead_in_end: int
    targets: Span
    is_partial: bool


def items(text: Prose) -> Iterator[ListItem]:
    """Yield each list item that names a change, with what its lead-in and notes say of it."""
    verdict: Verdict = "included"
    start = end = 0
    has_taken = False
    blocks = list(_BLOCK.finditer(text.stated))
    # A paragraph matters only to the items below it, and most texts have none.
    while blocks and not blocks[-1]["item"]:
        blocks.pop()
    for block in blocks:
        words = block[0]
        if block["item"]:
            words = _BULLET.sub("", words)
            at = block.end() - len(words)
            own = verdict
            if _UNTICKED.match(text.shown, at) or _ITEM_LEFT_OUT.search(words):
                own = "left out"
            elif _TICK.search(text.stated, block.start(), at):
                own = "backport_of" if _TASKS.match(text.stated, start, end) else verdict
            if span := _targets(words, anywhere="left out" in (own, verdict)):
                has_taken |= verdict in ("backport_of", "included")
                targets = (at + span[0], at + span[1])
                yield ListItem(own, start, end, targets, _has_partial_note(words, span[1]))
                continue
            if not _heads_nested_items(words):
                continue
        sentences = _SENTENCE_END.split(words)
        start, end = block.end() - len(sentences[-1]), block.end()
        verdict = _verdict(sentences, verdict, has_taken)


def _heads_nested_items(words: str) -> bool:
    """Whether an item is a lead-in itself, as `Taken:` and `Skipped` are."""
    if words.endswith(":"):
        return True
    if len(words.split()) > 3:
        return False
    if "|" in words:
        return False
    return bool(_LEAD_IN_LEFT_OUT.search(words))


def _targets(words: str, anywhere: bool) -> Span | None:
    """The references that open an item, or else the one that ends it, as in `Title (#12)`."""
    find = _OPENING.search if anywhere else _OPENING.match
    if opening := find(words):
        return opening.span("targets")
    ending = _ENDING.search(words, max(len(words) - _LONGEST_LEAD_IN, 0))
    if not ending:
        return None
    if ending["bracketed"]:
        return ending.span("bracketed")
    if _LINKING_WORD.fullmatch(ending["word"]):
        return None
    return ending.span("plain")


def _has_partial_note(words: str, targets_end: int) -> bool:
    notes = (mark.start() for mark in re.finditer(r"[(\[|]|\s[-–—]\s", words))
    return any(PARTIAL_NOTE.match(words, at) for at in (targets_end, *notes))


def _verdict(sentences: list[str], before: Verdict, has_taken: bool) -> Verdict:
    """What a paragraph says of the list below it. Its last sentence counts most."""
    last = _PASSIVE.sub("", sentences[-1])
    if len(last) > _LONGEST_LEAD_IN:
        return "unknown"
    revert = _REVERT_LEAD_IN.search(last)
    if revert and own_subject(last, revert.start()):
        return "reverts"
    if _LEAD_IN_LEFT_OUT.search(last):
        return "left out"
    if _ABOUT_OTHERS.search(last):
        return "unknown"
    backport = _BACKPORT.search(last)
    if not _PLAIN_LEAD_IN.fullmatch(last):
        # A second list is usually set apart for a reason, so all its lead-in must be understood.
        if not backport or has_taken or before == "left out":
            return "unknown"
        # The check for doubts knows English alone.
        if not last.isascii() and BLANK not in last:
            return "unknown"
    if backport:
        return "backport_of" if not_doubted(last, backport.start()) else "unknown"
    if _FOREIGN_BACKPORT.search(last):
        return "backport_of"
    if len(sentences) > 1:
        before = _verdict(sentences[-2:-1], before, has_taken)
    if before in ("left out", "unknown") and re.match("includ|taken|picked|applied", last, re.I):
        return "included"
    return before
