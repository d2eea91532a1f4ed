"""The marks that backports and reverts leave in a title."""

import re
from dataclasses import dataclass

from prcrawl.branch_names import RELEASE
from prcrawl.relations.text.languages import REVERT_WORDS
from prcrawl.relations.text.markdown import BLANK, Prose, plain
from prcrawl.relations.text.phrases import BACKPORT, BRANCH, FLAGS, RELAND, REVERT
from prcrawl.relations.text.references import NUMBER

_NUMBERS = r"(?:\#|gh-)\d{1,9}+(?:(?:,|,?\ and|\ ?[&/+])?\ ?\#\d{1,9}+){0,50}+"
_ONTO = r"(?:to|into|onto|on|for)(?:\ branch)?"
_MARK = rf"(?P<mark>(?:(?:manual|partial|automated|automatic)\ )?{BACKPORT}(?:s|ed)?)"

# What is left of a title is the group `title`. The first pattern that fits is taken.
_MARKERS = [
    re.compile(pattern, re.I | re.X)
    for pattern in (
        rf"(?P<title>.*?)\ ?[(\[]{_NUMBERS}[)\]]",
        rf"\[pr\ \#\d+/\w+\ {_MARK}\]\ ?\[(?P<branch>{BRANCH})\]\ ?(?P<title>.*)",
        rf"[\[(]{_MARK}(?:[\ :/-]{{1,2}}(?:{_ONTO}\ )?(?:{_NUMBERS}|(?P<branch>{BRANCH})))?[\])]"
        r"[\ :-]*+(?P<title>.*)",
        rf"[\[(](?P<branch>{BRANCH})[\ :-]{_MARK}[\])][\ :-]*+(?P<title>.*)",
        rf"[\[(](?P<branch>{RELEASE})[\])][\ :-]*+(?P<title>.*)",
        rf"(?P<branch>(?=v?\d|release|stable){RELEASE}):\ (?P<title>.*)",
        rf"{_MARK}\ pr\ {_NUMBERS}\ on\ branch\ (?P<branch>{BRANCH})\ \((?P<title>.*?)\)?",
        rf"{_MARK}\ (?:of\ )?(?:prs?\ )?{_NUMBERS}(?:\ {_ONTO}\ (?P<branch>{BRANCH}))?"
        r"[\ :-]*+(?P<title>.*)",
        rf"{_MARK}\ of\ (?P<title>.*)\ into\ (?P<branch>{BRANCH})",
        rf"{_MARK}\ (?:of\ )?(?P<title>.*)\ {_ONTO}\ (?P<branch>{RELEASE})",
        rf"{_MARK}(?:(?:\ {_ONTO})?[\ (]{{1,2}}(?P<branch>{RELEASE})\)?)?(?::|\ -)\ (?P<title>.*)",
        rf"(?P<title>.*?)\ ?[(\[](?:{_MARK}|(?P<short>bp))(?:\ (?:of\ )?{_NUMBERS})?"
        rf"(?:\ (?:{_ONTO}\ )?(?P<branch>{RELEASE}))?[)\]]",
        rf"(?P<title>.*?)\ [(\[](?P<branch>{BRANCH})\ {_MARK}[)\]]",
        rf"(?P<title>.*?)\ [(\[]{_MARK}[\ :/-]{{1,2}}(?:{_ONTO}\ )?(?P<branch>{BRANCH})[)\]]",
        rf"(?P<title>.*?)\ ?\[(?P<branch>(?=v?\d|release|stable){RELEASE})\]",
    )
]
# GitHub allows 256 characters. A commit's subject has no limit, but no marker lies further in.
LONGEST_TITLE = 1000
_MOST_MARKERS = 12

_QUOTING = re.compile(r"""\b(?:revert(?:s|ed)?|re-?land|re-?apply)(?:\ of)?:?\ ?(["'])""", re.I)
_CODE = re.compile(r"`[^`]++`")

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
class BareTitle:
    """A title without its markers, whether they called it a backport, and their branch."""

    title: str
    is_marked: bool
    branch: str | None


def bare_title(title: str, base: str | None = None) -> BareTitle:
    """A title without backport markers, backticks and case, to compare with an original's.

    A tag that names `base` is a marker too. Without it, `[humble]` looks like any other tag.
    """
    found = unmarked_title(plain(title[:LONGEST_TITLE]).replace("`", ""), base)
    return BareTitle(found.title.casefold(), found.is_marked, found.branch)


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
        rest, branch = rest.strip(), base if tags else None
    for _ in range(_MOST_MARKERS):
        match = next(filter(None, (marker.fullmatch(rest) for marker in _MARKERS)), None)
        if not match:
            break
        found = match.groupdict()
        rest = found["title"]
        is_marked = is_marked or bool(found.get("mark") or found.get("short"))
        # The outermost marker is the latest, when a backport is backported.
        branch = branch or found.get("branch")
    return BareTitle(rest, is_marked, branch)


def title_prose(title: str) -> Prose:
    """A title's own words. Code states nothing, nor does the title that a revert quotes."""
    stated = _CODE.sub(lambda code: BLANK * len(code[0]), title)
    if quoting := _QUOTING.search(stated):
        start = quoting.end()
        end = stated.rfind(quoting[1], start)
        end = len(stated) if end < 0 else end
        stated = stated[:start] + BLANK * (end - start) + stated[end:]
    return Prose(stated, title)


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
    # Where the words after the first verb start.
    start: int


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
        return Undoing(is_revert, None, None, None, outer_start)
    reverted = relanded = None
    # In `Revert "Revert Mend it (#1)"`, the number may belong to either title.
    if is_revert and (len(layers) == 1 or (is_quoted and layers[1][1])):
        reverted = _number(title, outer_start, outer_end, is_quoted)
    if sum(layer[0] for layer in layers) % 2 == 0:
        relanded = _number(title, start, end, layers[-1][1])
        if not relanded and (opening := _OPENING_NUMBER.match(title, start, end)):
            relanded = opening.span()
    quoted = title[outer_start:outer_end] if is_quoted else None
    return Undoing(is_revert, quoted, reverted, relanded, outer_start)


def _number(title: str, start: int, end: int, is_quoted: bool) -> tuple[int, int] | None:
    """The number of the title in a span: its last if it is quoted, and otherwise its first."""
    found = _MERGE.match(title, start, end)
    if not found and is_quoted:
        found = _LAST_NUMBER.search(title, start, end)
    elif not found and (found := _FIRST_NUMBER.search(title, start, end)):
        found = None if _ANY_NUMBER.search(title, start, found.start()) else found
    return found.span("number") if found else None
