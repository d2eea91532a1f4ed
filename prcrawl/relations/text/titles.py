"""The marks that backports and reverts leave in a title."""

import re
from dataclasses import dataclass

from prcrawl.relations.text.markdown import BLANK, Prose
from prcrawl.relations.text.phrases import BACKPORT, BRANCH, RELEASE
from prcrawl.relations.text.punctuation import plain

_NUMBERS = r"(?:\#|gh-)\d{1,9}+(?:(?:,|,?\ and|\ &)?\ ?\#\d{1,9}+){0,50}+"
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
    rest = " ".join(plain(title[:LONGEST_TITLE]).replace("`", "").split())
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
    return BareTitle(rest.casefold(), is_marked, branch)


def title_prose(title: str) -> Prose:
    """A title's own words. Code states nothing, nor does the title that a revert quotes."""
    stated = _CODE.sub(lambda code: BLANK * len(code[0]), title)
    if quoting := _QUOTING.search(stated):
        start = quoting.end()
        end = stated.rfind(quoting[1], start)
        end = len(stated) if end < 0 else end
        stated = stated[:start] + BLANK * (end - start) + stated[end:]
    return Prose(stated, title)
