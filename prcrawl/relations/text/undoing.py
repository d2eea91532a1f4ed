"""Reads a title such as `Revert "Revert "Mend it (#1)" (#2)"`, which nests other titles."""

import re
from dataclasses import dataclass

from prcrawl.relations.text.languages import REVERT_WORDS
from prcrawl.relations.text.phrases import FLAGS, RELAND, REVERT
from prcrawl.relations.text.references import NUMBER

# Tags, a ticket or a scope may come first, as in `[1.x] fix(ui): revert …`.
_PREFIX = (
    r"(?:[^\w\"'\[(]|[\[(][^\])\"]{0,60}+[\])]|[\w./!\#-]{1,40}+(?:\([^)]{0,40}+\))?!?:|\w+-\d+\ )"
)
_ADVERB = r"(?:(?:partial(?:ly)?|partly|temporar(?:y|ily)|manual(?:ly)?)\ )?"
_VERB = re.compile(
    rf"{_PREFIX}{{0,12}}?[\[(]?{_ADVERB}"
    rf"(?:(?P<reland>{RELAND})|{REVERT}|reverted|{REVERT_WORDS})(?![\w-])"
    r"(?:\([^)\#]{0,40}+\))?[\])]?!?(?:\ (?:of|the|pr|commit)\b)*+:?\ ?",
    FLAGS,
)
_LAST_NUMBER = re.compile(rf"\((?P<number>{NUMBER})\)\ ?\Z", FLAGS)
_FIRST_NUMBER = re.compile(rf"\((?P<number>{NUMBER})\)(?=\ ?(?:[(\[:–—-]|\Z))", FLAGS)
_MERGE = re.compile(rf"merge\ (?:pull\ request\ |pr\ )?(?P<number>{NUMBER})", FLAGS)
_OPENING_NUMBER = re.compile(rf"(?P<number>{NUMBER})", FLAGS)
_ANY_NUMBER = re.compile(NUMBER, FLAGS)
_QUOTES = ('"', "'", "`")
_DEEPEST = 8


@dataclass(slots=True, frozen=True)
class Undoing:
    """What a title reverts or lands again. Each number is a span of the title.

    `quoted` is the outermost title in quotes. With none, no number in the title can be trusted
    to be the original of a backport.
    """

    is_revert: bool
    quoted: str | None
    reverted: tuple[int, int] | None
    relanded: tuple[int, int] | None


def read_undoing(title: str) -> Undoing | None:
    """Return None unless the title opens with a word such as `Revert` or `Reland`."""
    # For each verb, outermost first: whether it reverts, whether a quote follows, and that span.
    layers: list[tuple[bool, bool, int, int]] = []
    start, end = 0, len(title)
    while len(layers) < _DEEPEST and (verb := _VERB.match(title, start, end)):
        start = verb.end()
        is_quoted = title.startswith(_QUOTES, start, end)
        if is_quoted:
            closing = title.rfind(title[start], start + 1, end)
            start, end = start + 1, end if closing < 0 else closing
        layers.append((not verb["reland"], is_quoted, start, end))
    if not layers:
        return None
    is_revert, is_quoted, outer_start, outer_end = layers[0]
    # `Revert to the old parser (#12)` names nothing that it takes back.
    if title.startswith("to ", outer_start):
        return Undoing(is_revert, None, None, None)
    reverted = relanded = None
    # In `Revert "Revert Mend it (#1)"`, the number may belong to either title.
    if is_revert and (len(layers) == 1 or (is_quoted and layers[1][1])):
        reverted = _number(title, outer_start, outer_end, is_quoted)
    if sum(layer[0] for layer in layers) % 2 == 0:
        relanded = _number(title, start, end, layers[-1][1])
        if not relanded and (opening := _OPENING_NUMBER.match(title, start, end)):
            relanded = opening.span()
    quoted = title[outer_start:outer_end] if is_quoted else None
    return Undoing(is_revert, quoted, reverted, relanded)


def _number(title: str, start: int, end: int, is_quoted: bool) -> tuple[int, int] | None:
    """The number of the title in a span: its last if it is quoted, and otherwise its first."""
    found = _MERGE.match(title, start, end)
    if not found and is_quoted:
        found = _LAST_NUMBER.search(title, start, end)
    elif not found and (found := _FIRST_NUMBER.search(title, start, end)):
        found = None if _ANY_NUMBER.search(title, start, found.start()) else found
    return found.span("number") if found else None
