"""Reads lists of changes: which of their items a backport or revert takes, and which it omits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from prcrawl.relations.text import extent
from prcrawl.relations.text.context import not_doubted, own_subject
from prcrawl.relations.text.languages import BACKPORT_WORDS
from prcrawl.relations.text.markdown import BLANK, Prose
from prcrawl.relations.text.phrases import BACKPORT, FLAGS, LEFT_OUT, REVERT, TARGETS
from prcrawl.relations.text.references import NUMBER, REFERENCE

# A lead-in is the sentence above a list. With none, or one such as `Contains:`, the items are only
# `included`, and they are backports if the title says that the change is one.
Verdict = Literal["backport_of", "reverts", "included", "left out", "unknown"]

_LONGEST_LEAD_IN = 300
# A list item, a table row or a line that opens with a reference; or else the lines of a paragraph.
_LOOSE_ITEM = rf"(?:[|•]|(?:pr\ )?{REFERENCE})"
_BLOCK = re.compile(
    rf"(?P<item>(?:\A|(?<=\n\n))-\ [^\n]++(?:\n[^\n]++)*+|{_LOOSE_ITEM}[^\n]*+)"
    rf"|[^\n]++(?:\n(?!{_LOOSE_ITEM})[^\n]++)*+",
    FLAGS,
)
_BULLET = re.compile(r"(?:[-|•]\ *+)?(?P<tick>(?:\[x\]|[✅✔✓☑]\ufe0f?)\ *+)?", FLAGS)
_OPENING = re.compile(TARGETS, FLAGS)
_ENDING = re.compile(
    rf"(?:\((?P<bracketed>{NUMBER})\)|(?P<word>[^\s(]{{1,40}}+)\ (?P<plain>{NUMBER}))"
    r"(?:\ \(https?:[^\s)]{1,200}+\))?(?:\ (?:by\ @[\w-]{1,40}+|\([^()\#]{1,80}+\)))?[.\ |]*+\Z",
    FLAGS,
)
_LINKING_WORD = re.compile(
    r"(?:in|by|on|of|to|for|from|with|after|before|see|also|and|not|as|like|issue|bug|needs|requires"
    r"|refs?|related|fix(?:e[sd])?|close[sd]?|resolve[sd]?|reverts?|replaces|supersedes),?:?",
    FLAGS,
)
_UNTICKED = re.compile(rf"\[\ ?\]|~|{BLANK}")
# The verdict must open a note, since a title may well say "Fix dropped frames".
_ITEM_LEFT_OUT = re.compile(
    rf"(?:\A|[(\[|,;:–—]|\ -|->|{REFERENCE})\ {{0,3}}+(?:(?:is|was|but|now|still|has\ been)\ )*+"
    rf"(?:{LEFT_OUT}|(?:todo|tbd|wip|n/a|no|skip|later|missing|failed|conflicts?|open)"
    r"\ ?(?:[)\]|;:]|\Z)"
    r"|(?:needs|requires)\ (?:a\ )?(?:manual|rebase|more|separate)|too\ \w"
    r"|already\ |wait(?:s|ing)\ )"
    r"|[❌✗✘🚫⛔⏳]|:x:",
    FLAGS,
)
_LEAD_IN_LEFT_OUT = re.compile(
    rf"\b(?:{LEFT_OUT}|(?:not|cannot|remain\w*+|skip\w*+|exclu\w++|except|omit\w*+|failed|missing|todo"
    r"|to\ do|outstanding|later|future|candidates?|conflicting|unable|still)\b)|n['’]t\b",
    FLAGS,
)
_ABOUT_OTHERS = re.compile(
    rf"\b(?:related|see|depend\w++|prerequisites?|previous\w*+|earlier|other|already|next|planned|open"
    r"|upcoming|proposed|requested|requires?|needs?|(?<!are\ )needed"
    rf"|after|before|blocks?|issues?|supersedes"
    rf"|replaces|(?:which|that|to|and)\ (?:fix|close|resolve|address)\w*+:|(?:to|for)\ {BACKPORT}"
    rf"|{BACKPORT}(?!ed\sprs?:)\w*+\s(?:in|by|prs?:)(?!\ this))(?!\w)|{REFERENCE}",
    FLAGS,
)
# Under such a heading an item is a task, which is done once it is ticked.
_TASKS = re.compile(rf"needs?\ (?:a\ )?manual\ {BACKPORT}(?:s|ing)?:?\Z", FLAGS)
_BACKPORT = re.compile(rf"\b{BACKPORT}(?:s|ing|ed)?\b", FLAGS)
_REVERT = re.compile(rf"\b(?:{REVERT}|reverted)\b", FLAGS)
_REVERT_LEAD_IN = re.compile(
    rf"{REVERT}(?:\s(?:of|the|these|following|two|three|prs|commits|changes|pull|requests|backports))*+:",
    FLAGS,
)
_PLAIN_LEAD_IN = re.compile(
    rf"(?:[\s:.,!()/{BLANK}-]|(?:{BACKPORT}(?:s|ing|ed)?|this|these|it|is|are|a|the|of|in|to|for|from"
    r"|and|also|following|here|below|list|prs?|pull|requests?|commits?|changes?|patches|batch|branch"
    r"|release|main|master|includ(?:e[sd]|ing)|contains?|contents|taken|picked|applied|currently"
    r"|clean(?:ly)?|manual(?:ly)?|additional(?:ly)?|summary|description|what|done|original|with"
    rf"|resolved|\w*\d[\w./-]*+)\b|(?<=\w\ )fixes\b|{BACKPORT_WORDS}|一覧|列表|목록|以下[のを]?)*+",
    FLAGS,
)
# In a lead-in, `were backported` tells of this change and not of history.
_PASSIVE = re.compile(r"\b(?:was|were|ha(?:s|ve) been) ", re.I)
_FOREIGN_BACKPORT = re.compile(BACKPORT_WORDS, FLAGS)
_SENTENCE_END = re.compile(r"[.!?]\s++(?=\S)|\n(?=[A-Z])")


@dataclass(slots=True, frozen=True)
class ListItem:
    """A list item that names a change. Its numbers are positions in the text.

    `start` and `lead_in_end` enclose the lead-in, and `targets` is the span that names the change.
    """

    verdict: Verdict
    start: int
    lead_in_end: int
    targets: tuple[int, int]
    is_partial: bool


def items(text: Prose) -> Iterator[ListItem]:
    """Yield each list item that names a change, with what its lead-in and notes say of it."""
    verdict: Verdict = "included"
    start = end = 0
    has_taken = False
    for block in _BLOCK.finditer(text.stated):
        bullet = _BULLET.match(text.stated, block.start())
        at = bullet.end() if bullet and block["item"] else block.start()
        words = text.stated[at : block.end()]
        is_left_out = bool(_UNTICKED.match(text.shown, at) or _ITEM_LEFT_OUT.search(words))
        span = _targets(words, is_left_out or verdict == "left out") if block["item"] else None
        if span:
            has_taken = has_taken or verdict in ("backport_of", "included")
            note = _partial_note(words, span[1])
            targets = (at + span[0], at + span[1])
            is_done = bullet and bullet["tick"] and _TASKS.match(text.stated, start, end)
            own: Verdict = "left out" if is_left_out else "backport_of" if is_done else verdict
            yield ListItem(own, start, end, targets, note)
        elif not block["item"] or words.endswith(":") or _is_left_out_heading(words):
            sentences = _SENTENCE_END.split(words)
            start, end = block.end() - len(sentences[-1]), block.end()
            verdict = _verdict(sentences, verdict, has_taken)


def _is_left_out_heading(words: str) -> bool:
    """An item such as `Skipped` heads the items nested in it."""
    return len(words.split()) <= 3 and "|" not in words and bool(_LEAD_IN_LEFT_OUT.search(words))


def _targets(words: str, anywhere: bool) -> tuple[int, int] | None:
    """The references that open an item, or else the one that ends it, as in `Title (#12)`."""
    if opening := (_OPENING.search if anywhere else _OPENING.match)(words):
        return opening.span("targets")
    ending = _ENDING.search(words, max(len(words) - _LONGEST_LEAD_IN, 0))
    if not ending or _LINKING_WORD.fullmatch(ending["word"] or ""):
        return None
    return ending.span("bracketed" if ending["bracketed"] else "plain")


def _partial_note(words: str, targets_end: int) -> bool:
    notes = (mark.start() for mark in re.finditer(r"[(\[|]|\s[-–—]\s", words))
    return any(extent.NOTE.match(words, at) for at in (targets_end, *notes))


def _verdict(sentences: list[str], before: Verdict, has_taken: bool) -> Verdict:
    """What a paragraph says of the list below it. Its last sentence counts most."""
    last = _PASSIVE.sub("", sentences[-1])
    if len(last) > _LONGEST_LEAD_IN:
        return "unknown"
    if (revert := _REVERT_LEAD_IN.search(last)) and own_subject(last, revert.start()):
        return "reverts"
    if _LEAD_IN_LEFT_OUT.search(last):
        return "left out"
    if _ABOUT_OTHERS.search(last) or _REVERT.search(last):
        return "unknown"
    is_plain = _PLAIN_LEAD_IN.fullmatch(last)
    if backport := _BACKPORT.search(last):
        # A second list is usually set apart for a reason, so all its lead-in must be understood.
        is_open = last.isascii() or BLANK in last
        is_known = is_plain or (is_open and not has_taken and before != "left out")
        return "backport_of" if is_known and not_doubted(last, backport.start()) else "unknown"
    if not is_plain:
        return "unknown"
    if _FOREIGN_BACKPORT.search(last):
        return "backport_of"
    if len(sentences) > 1:
        before = _verdict(sentences[-2:-1], before, has_taken)
    if before in ("left out", "unknown") and re.match("includ|taken|picked|applied", last, re.I):
        return "included"
    return before
