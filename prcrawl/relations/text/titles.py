"""The marks that backports and reverts leave in a title."""

import re
from functools import lru_cache
from typing import NamedTuple

from prcrawl.branch_names import RELEASE
from prcrawl.relations.text.languages import REVERT_WORDS
from prcrawl.relations.text.markdown import Prose, plain
from prcrawl.relations.text.phrases import (
    BACKPORT,
    BLANK,
    BRANCH,
    NUMBER,
    RELAND,
    REVERT,
    Span,
    pattern,
    phrase,
)

_NUMBERS = r"(?:#|gh-)\d{1,9}+(?:(?:,|,? and| ?[&/+])? ?#\d{1,9}+){0,50}+"
_ONTO = r"(?:to|into|onto|on|for)(?: branch)?"
_MARK_WORDS = rf"(?:(?:manual|partial|automated|automatic) )?{BACKPORT}(?:s|ed)?"
_MARK = rf"(?P<mark>{_MARK_WORDS})"

# What is left of a title is the group `title`. The first pattern that fits is taken.
_MARKERS = [
    pattern(marker)
    for marker in (
        rf"(?P<title>.*?) ?[(\[]{_NUMBERS}[)\]]",
        rf"\[pr #\d+/\w+ {_MARK}\] ?\[(?P<branch>{BRANCH})\] ?(?P<title>.*)",
        rf"[\[(]{_MARK}(?:[ :/-]{{1,2}}(?:{_ONTO} )?(?:{_NUMBERS}|(?P<branch>{BRANCH})))?[\])]"
        r"[ :-]*+(?P<title>.*)",
        rf"[\[(](?P<branch>{BRANCH})[ :-]{_MARK}[\])][ :-]*+(?P<title>.*)",
        rf"[\[(](?P<branch>{RELEASE})[\])][ :-]*+(?P<title>.*)",
        rf"(?P<branch>(?=v?\d|release|stable){RELEASE}): (?P<title>.*)",
        rf"{_MARK} pr {_NUMBERS} on branch (?P<branch>{BRANCH}) \((?P<title>.*?)\)?",
        rf"{_MARK} (?:of )?(?:prs? )?{_NUMBERS}(?: {_ONTO} (?P<branch>{BRANCH}))?"
        r"[ :-]*+(?P<title>.*)",
        rf"{_MARK} of (?P<title>.*) into (?P<branch>{BRANCH})",
        rf"{_MARK} (?:of )?(?P<title>.*) {_ONTO} (?P<branch>{RELEASE})",
        rf"{_MARK}(?:(?: {_ONTO})?[ (]{{1,2}}(?P<branch>{RELEASE})\)?)?(?::| -) (?P<title>.*)",
        rf"(?P<title>.*?) ?[(\[](?P<mark>{_MARK_WORDS}|bp)(?: (?:of )?{_NUMBERS})?"
        rf"(?: (?:{_ONTO} )?(?P<branch>{RELEASE}))?[)\]]",
        rf"(?P<title>.*?) [(\[](?P<branch>{BRANCH}) {_MARK}[)\]]",
        rf"(?P<title>.*?) [(\[]{_MARK}[ :/-]{{1,2}}(?:{_ONTO} )?(?P<branch>{BRANCH})[)\]]",
        rf"(?P<title>.*?) ?\[(?P<branch>(?=v?\d|release|stable){RELEASE})\]",
    )
]
# Each marker starts like this or ends in a bracket, and most titles do neither.
_MAY_BE_MARKED = phrase(rf"[\[(]|v?\d|release|stable|{_MARK_WORDS}|.*+(?<=[)\]])")
# GitHub allows 256 characters. A commit's subject has no limit, but no marker lies further in.
LONGEST_TITLE = 1000
_MOST_MARKERS = 12

_QUOTING = pattern(r"""\b(?:revert(?:s|ed)?|re-?land|re-?apply)(?: of)?:? ?(["'])""")
_CODE = pattern(r"`[^`]++`")

# Tags, a ticket or a scope may come first, as in `[1.x] fix(ui): revert …`.
_PREFIX = (
    r"(?:[^\w\"'\[(]|[\[(][^\])\"]{0,60}+[\])]|[\w./!#-]{1,40}+(?:\([^)]{0,40}+\))?!?:|\w+-\d+ )"
)
_ADVERB = r"(?:(?:partial(?:ly)?|partly|temporar(?:y|ily)|manual(?:ly)?) )?"
_VERB = phrase(
    rf"{_PREFIX}{{0,12}}?[\[(]?{_ADVERB}"
    rf"(?:(?P<reland>{RELAND})|{REVERT}|reverted|{REVERT_WORDS})(?![\w-])"
    r"(?:\([^)#]{0,40}+\))?[\])]?!?(?: (?:of|the|pr|commit)\b)*+:? ?"
)
_LAST_NUMBER = phrase(rf"\((?P<number>{NUMBER})\) ?\Z")
_FIRST_NUMBER = phrase(rf"\((?P<number>{NUMBER})\)(?= ?(?:[(\[:–—-]|\Z))")
_MERGE = phrase(rf"merge (?:pull request |pr )?(?P<number>{NUMBER})")
_ANY_NUMBER = phrase(NUMBER)
_QUOTES = ('"', "'", "`")
_DEEPEST = 8


class BareTitle(NamedTuple):
    """A title without its markers, whether they called it a backport, and their branch."""

    title: str
    is_marked: bool
    branch: str | None

    @property
    def is_for_branch(self) -> bool:
        """Whether it had any marker of a backport, be it only a branch's name."""
        return self.is_marked or bool(self.branch)


@lru_cache(maxsize=4096)
def bare_title(title: str | None, base: str | None = None) -> BareTitle:
    """A title without backport markers, backticks and case, to compare with an original's.

    A tag that names `base` is a marker too. Without it, `[humble]` looks like any other tag.
    """
    found = unmarked_title(plain(title or "").replace("`", ""), base)
    return found._replace(title=found.title.casefold())


def unmarked_title(title: str, base: str | None = None) -> BareTitle:
    """Like `bare_title`, but what is left stays as it was written."""
    rest = " ".join(title[:LONGEST_TITLE].split())
    is_marked, branch = False, None
    if base:
        name = f"(?:{re.escape(base)}|{re.escape(base.rpartition('/')[2])})"
        tag = rf" ?[(\[]{name}[)\]]:?"
        # A tag inside quotes belongs to the title that a revert names.
        outside = rf'^{name}: |^([^"]*?){tag}|{tag}(?=[^"]*$)'
        rest, tags = re.subn(outside, r"\1", rest, count=1, flags=re.I)
        if tags:
            rest, branch = rest.strip(), base
    for _ in range(_MOST_MARKERS):
        if not _MAY_BE_MARKED.match(rest):
            break
        match = next(filter(None, (marker.fullmatch(rest) for marker in _MARKERS)), None)
        if not match:
            break
        found = match.groupdict()
        rest = found["title"]
        is_marked |= "mark" in found
        # The outermost marker is the latest, when a backport is backported.
        branch = branch or found.get("branch")
    return BareTitle(rest, is_marked, branch)


def title_prose(title: str) -> Prose:
    """A title's own words. Code states nothing, nor does the title that a revert quotes."""
    title = plain(title[:LONGEST_TITLE].strip())
    stated = _CODE.sub(lambda code: BLANK * len(code[0]), title)
    if quoting := _QUOTING.search(stated):
        start = quoting.end()
        end = _closing(stated, start, len(stated))
        stated = stated[:start] + BLANK * (end - start) + stated[end:]
    return Prose(stated, title)


def _closing(title: str, start: int, end: int) -> int:
    """Return where the quote that opened before `start` closes, or `end` if it is cut off."""
    closing = title.rfind(title[start - 1], start, end)
    return end if closing < 0 else closing


class Undoing(NamedTuple):
    """What a title reverts or lands again. Each number is a span of the title."""

    is_revert: bool = False
    is_reland: bool = False
    # Where the words after the first verb start, or 0 if the title opens with no such verb.
    start: int = 0
    # The outermost title in quotes. With none, no number in the title can be trusted to be the
    # original of a backport.
    quoted: str = ""
    reverted: Span | None = None
    relanded: Span | None = None


class _Layer(NamedTuple):
    """A verb such as `Revert`, and the span of the title that follows it."""

    is_revert: bool
    is_quoted: bool
    start: int
    end: int


def read_undoing(title: str) -> Undoing:
    """Read a title that opens with a word such as `Revert` or `Reland`. Any other is neither."""
    layers = _layers(title)
    if not layers:
        return Undoing()
    outer, inner = layers[0], layers[-1]
    quoted, reverted, relanded = "", None, None
    # `Revert to the old parser (#12)` names nothing that it takes back.
    if title.startswith("to ", outer.start):
        return Undoing(outer.is_revert, not outer.is_revert, outer.start)
    if outer.is_quoted:
        quoted = title[outer.start : outer.end]
    # In `Revert "Revert Mend it (#1)"`, the number may belong to either title.
    is_clear = len(layers) == 1 or (outer.is_quoted and layers[1].is_quoted)
    if outer.is_revert and is_clear:
        reverted = _number(title, outer)
    if sum(layer.is_revert for layer in layers) % 2 == 0:
        relanded = _number(title, inner)
        if not relanded and (opening := _ANY_NUMBER.match(title, inner.start, inner.end)):
            relanded = opening.span()
    return Undoing(outer.is_revert, not outer.is_revert, outer.start, quoted, reverted, relanded)


def _layers(title: str) -> list[_Layer]:
    """Return the verbs that open a title, the outermost first."""
    layers = []
    start, end = 0, len(title)
    for _ in range(_DEEPEST):
        verb = _VERB.match(title, start, end)
        if not verb:
            break
        start = verb.end()
        is_quoted = title.startswith(_QUOTES, start, end)
        if is_quoted:
            start += 1
            end = _closing(title, start, end)
        layers.append(_Layer(not verb["reland"], is_quoted, start, end))
    return layers


def _number(title: str, layer: _Layer) -> Span | None:
    """The number of the title after a verb: its last if it is quoted, and otherwise its first."""
    if merge := _MERGE.match(title, layer.start, layer.end):
        return merge.span("number")
    wanted = _LAST_NUMBER if layer.is_quoted else _FIRST_NUMBER
    found = wanted.search(title, layer.start, layer.end)
    if not found:
        return None
    if not layer.is_quoted and _ANY_NUMBER.search(title, layer.start, found.start()):
        return None
    return found.span("number")
