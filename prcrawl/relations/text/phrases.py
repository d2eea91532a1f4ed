"""What the patterns are made of: the ways to name a change, and the words that rules share."""

import re
from collections.abc import Iterator
from functools import cache
from sys import maxsize
from typing import NamedTuple, cast

from prcrawl.urls import ref_of, same_repo

# Where a piece of a text starts and ends.
Span = tuple[int, int]

# Replaces removed text, so that the words on either side are not read as one phrase.
BLANK = "\N{OBJECT REPLACEMENT CHARACTER}"

# Repeats are bounded or possessive, here and in the rules, to keep reading linear.
_REPO = r"[a-z0-9][\w-]{0,38}+/[\w.-]{1,100}+"
_DIGITS = r"[1-9][0-9]{0,8}+(?!\w)"
_URL = (
    rf"https?://[\w.:-]{{1,100}}+/{_REPO}/(?:pull|issues|commit)/[0-9a-f]{{1,40}}+"
    r"(?:[/#?][\w/#?=&%-]{0,200}+)?"
)
# `/#2` ends an address and `&#2` starts an entity, unless a number comes first, as in `#1/#2`.
_AFTER_NUMBER = "|".join(rf"(?<=#\d{{{digits}}}[/&]#)" for digits in range(1, 8))
_SIGN = rf"(?:#(?:(?<![\w&/]#)|(?<=\bpr#)|{_AFTER_NUMBER})|\bgh-)"
NUMBER = rf"(?:{_URL}|(?<![\w/.-]){_REPO}#{_DIGITS}|{_SIGN}{_DIGITS})"
# Hex that is all digits or all letters is a bug number or a word, unless it is called a commit.
SHA = (
    r"(?:(?:(?<=commit\s)|(?<![\w/.#@=-])(?=[a-f]{0,39}[0-9])(?=[0-9]{0,39}[a-f]))"
    rf"|(?<![\w/.-]){_REPO}@)[0-9a-f]{{7,40}}+(?![\w/]|[.-]\w)"
)
REFERENCE = rf"(?:{NUMBER}|{SHA})"

BACKPORT = r"(?:back[- ]?port|cherry[-\s]?pick)"
BRANCH = r"[\w][\w./+-]{0,99}(?<![./-])"
REVERT = r"(?:revert(?:s|ing)?|undo(?:es|ing)?|roll(?:s|ing)?[\s-]?back|back(?:s|ing)?[\s-]?out)"
RELAND = (
    r"(?:(?:re-?(?:land|commit|submit)|un-?revert)(?:s|t?ed|t?ing)?|re-?appl(?:y|ies|ied|ying)"
    r"|(?:re-?introduc|re-?instat|re-?merg|restor)(?:e[sd]?|ing)|re-?do(?:es)?|re-?adds?"
    r"|(?:bring|put|add)s? back|rolls?[ -]?forward)"
)

# A space, or the line end of a wrapped message, but not the end of a paragraph.
GAP = r"(?:[ \t]{1,9}+\n?+|\n)[ \t]{0,9}+"
_NOUN = (
    rf"(?:(?:the|upstream|merge){GAP}){{0,2}}"
    rf"(?:(?:prs?|pull{GAP}requests?|commits?|change(?:set)?s?):?(?:{GAP})?)?"
)
_AND = rf"(?:,?{GAP}(?:and|&|\+|/){GAP}|[,/&+](?:{GAP})?|{GAP})"
# `#12 (abc1234)` names one change twice.
_ALIAS = (
    rf"(?:{GAP}(?:\((?:from{GAP})?{_NOUN}{REFERENCE}\)|(?:from|in|of){GAP}{_NOUN}{REFERENCE}))?"
)
# The first target has no `_AND`. The look ahead says so, as a second copy would be slow to compile.
TARGETS = rf"{_NOUN}(?![\s,/&+]|and\s)(?P<targets>(?:(?:{_AND}{_NOUN})?{REFERENCE}{_ALIAS})++)"
# A number with no `#` counts only where no noun can follow it.
BARE = (
    rf"(?:(?:prs?|pull{GAP}request){GAP}|(?=\d{{3}}))"
    r"(?P<bare>\d{1,6}+(?:(?:,|,? and) \d{3,6}+){0,50}+)"
    r"(?=[,:]\s|\)|\.?(?:\n|\Z)|\.\s| (?:to|into|on|for|from|and)\b| [(-])"
)
# Words that describe the change, up to its reference. Those that start a reason end them.
_REASON = rf"(?:to|as|so|because|since|due|which|that{GAP}(?:broke|caused?)|but|see|and)\b"
_WORD = rf"(?!{_REASON})[\w{BLANK}'’\"/().-]{{1,200}}+(?<!\.)"
DESCRIBED = rf"(?P<described>(?:{_WORD}{GAP}){{0,10}}?(?:in|from|of|by){GAP})"

# What is said of a change that was left out of a backport.
LEFT_OUT = (
    r"(?:skipped|dropped|excluded|omitted|deferred|postponed|rejected|declined|withdrawn|abandoned"
    r"|removed|reverted|superseded|pending|blocked|on hold|left (?:out|for|off)|held back"
    r"|(?:(?:not|never|cannot)|(?:ca|wo|is|was|are|were|do|does|did|could)n['’]?t)"
    r"(?: (?:yet|be|been|being))*+ "
    rf"(?:{BACKPORT}(?:ed)?|included?|taken|picked|ported|needed|appl(?:y|ied|icable)|part of"
    r"|required|relevant|necessary|done|merged|ready|here|in this|yet)"
    r"|(?:will|to) (?:follow|come|be (?:done|backported|handled|picked)))\b"
)


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> object:
        attribute = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, attribute)
        return attribute


def pattern(source: str, flags: int = re.I) -> re.Pattern[str]:
    """Return a pattern that is compiled on first use, since most commands use few or none."""
    return cast(re.Pattern[str], _LazyPattern(source, flags))


@cache
def phrase(source: str) -> re.Pattern[str]:
    """Return a pattern whose words are ASCII, so that it is found beside Chinese or Japanese."""
    return pattern(source, re.I | re.A)


_REFERENCE = phrase(REFERENCE)
_URL_PARTS = phrase(r"(\w+://[^/]+/[^/]+/[^/]+)(/.*)")
_NUMBER_PARTS = phrase(r"(.*)(?:#|^gh-)(\d+)")
_BARE = phrase(r"(?<![0-9a-z])(?:(?P<sha>[0-9a-f]{7,40}+)|[1-9][0-9]{0,5}+)(?![0-9a-z])")


class Reference(NamedTuple):
    """One mention of a pull request, issue or commit in a text."""

    # Empty where the text leaves it out.
    repo: str
    # `#12` or `@sha`.
    name: str
    # The position in the text just after it.
    end: int

    @property
    def number(self) -> int:
        """Its number, which is 0 for a commit."""
        return int(self.name[1:]) if self.name.startswith("#") else 0

    def is_in(self, repo: str) -> bool:
        """Whether, in a text of `repo`, it names something of that repository."""
        return not self.repo or same_repo(self.repo, repo)

    def id_from(self, repo: str) -> str:
        """Return the id that this means in a text of `repo`.

        That repository is spelt as the caller gave it, and any other as the text wrote it.
        """
        return (repo if self.is_in(repo) else self.repo) + self.name


def references(text: str, host: str, start: int = 0, end: int = maxsize) -> Iterator[Reference]:
    """Yield the references in a span of a text. A URL counts only if it is on `host`."""
    for match in _REFERENCE.finditer(text, start, end):
        if url := _URL_PARTS.fullmatch(match[0]):
            if ref := ref_of(url[1] + url[2].lower(), f"https://{host}/"):
                yield Reference(ref.repo, ref.id.removeprefix(ref.repo), match.end())
        elif number := _NUMBER_PARTS.fullmatch(match[0]):
            yield Reference(number[1], f"#{number[2]}", match.end())
        else:
            repo, _, sha = match[0].rpartition("@")
            yield Reference(repo, f"@{sha.lower()}", match.end())


def bare_references(text: str, start: int, end: int) -> Iterator[Reference]:
    """Numbers with no `#`, and hashes, where a convention leaves no doubt that they are targets."""
    for match in _BARE.finditer(text, start, end):
        sign = "@" if match["sha"] else "#"
        yield Reference("", sign + match[0].lower(), match.end())
