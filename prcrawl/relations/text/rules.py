"""The conventions by which a text states a relation. To add one, add a row to `RULES`.

A pattern is verbose and ignores case. Its groups name the targets:

- `targets`: references, such as `#12`, `owner/name#12`, a URL or a hash;
- `bare`: numbers with no `#`, or hashes, as in a branch name;
- `items`: a list with a target in each item.

It may have a group `branch`. Of the rows that find a target, the first gives the evidence.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from prcrawl.relations.text.markdown import BLANK
from prcrawl.relations.text.negation import anywhere, not_doubted, not_negated, own_subject
from prcrawl.relations.text.references import NUMBER, REFERENCE, SHA
from prcrawl.relations.text.titles import BACKPORT, BRANCH

StatedRelation = Literal["backport_of", "reverts", "closes", "relands"]
# `whole-title` includes the title that a revert quotes, which `title` leaves out.
Place = Literal["title", "whole-title", "commit-title", "body", "head"]
# `off-trunk` leaves out picks from one pull request into another on the default branch.
Condition = Literal["always", "backport", "not-backport", "off-trunk"]

# A text is parsed only if it holds one of the words of a relation, so each rule needs one.
KEYWORDS: dict[StatedRelation, re.Pattern[str]] = {
    "backport_of": re.compile(r"back-?port|cherry|\bbp\b", re.I),
    "reverts": re.compile(r"revert|undo|roll(?:s|ing)?\s?back|back(?:s|ing)?\s?out", re.I),
    "closes": re.compile(r"(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?![a-z])", re.I),
}


@dataclass(frozen=True)
class Rule:
    """A pattern that states a relation, with the places and conditions in which it applies."""

    name: str
    relation: StatedRelation
    places: tuple[Place, ...]
    pattern: str
    context_check: Callable[[str, int], bool] = anywhere
    when: Condition = "always"

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.I | re.X | re.A)


_TEXT: tuple[Place, ...] = ("title", "body")

# A space, or the line end of a wrapped message, but not the end of a paragraph.
_ = r"(?:[\ \t]{1,9}+\n?+|\n)[\ \t]{0,9}+"
_NOUN = (
    rf"(?:(?:the|upstream|merge){_}){{0,2}}"
    rf"(?:(?:prs?|pull{_}requests?|commits?|changes?):?(?:{_})?)?"
)
_AND = rf"(?:,?{_}(?:and|&|\+){_}|[,/](?:{_})?|{_})"
# `#12 (abc1234)` names one change twice.
_ALIAS = rf"(?:{_}(?:\((?:from{_})?{_NOUN}{REFERENCE}\)|(?:from|in|of){_}{_NOUN}{REFERENCE}))?"
_TARGETS = rf"{_NOUN}(?P<targets>{REFERENCE}{_ALIAS}(?:{_AND}{_NOUN}{REFERENCE}{_ALIAS})*+)"
# A number with no `#` counts only where no noun can follow it.
_BARE = (
    rf"(?:(?:prs?|pull{_}request){_}|(?=\d{{3}}))"
    r"(?P<bare>\d{1,6}+(?:(?:,|,?\ and)\ \d{3,6}+){0,50}+)"
    r"(?=[,:]\s|\)|\.?(?:\n|\Z)|\.\s|\ (?:to|into|on|for|from|and)\b|\ [(-])"
)
_PART = rf"(?:(?:parts?|some|most|all|half|portions?){_}of{_})?"
# Words that describe the change, up to its reference. Those that start a reason end them.
_REASON = rf"(?:to|as|so|because|since|due|which|that{_}(?:broke|caused?)|but|see|and)\b"
_WORD = rf"(?!{_REASON})[\w{BLANK}'’\"/().-]{{1,200}}+(?<!\.)"
_DESCRIBED = rf"(?:{_WORD}{_}){{0,10}}?(?:in|from|of|by){_}"
_ITEMS = rf"(?P<items>(?:\n\n-\ [^\n]++(?:\n[^\n]++)*+|\n\n?+(?={REFERENCE})[^\n]++)++)"
_REVERT = r"(?:revert(?:s|ing)?|undo(?:es|ing)?|roll(?:s|ing)?\s?back|back(?:s|ing)?\s?out)"
_REVERT_QUOTE = r"^[^\"“]*?\brevert:?\ [\"“]"
_OF = rf"(?:{_}(?:of|from))?:?{_}"

RULES = (
    # Backport tools
    Rule(
        "cherry-pick-trailer",
        "backport_of",
        _TEXT,
        rf"\(cherry[-\s]pick(?:ed)?{_}from{_}{_TARGETS}\)?",
    ),
    Rule(
        "patchback",
        "backport_of",
        ("body",),
        rf"backport{_}of{_}pr{_}(?P<targets>{NUMBER}{_}as{_}merged{_}into{_}\S{{1,100}}+{_}\({SHA}\))",
    ),
    Rule(
        "patchback-title",
        "backport_of",
        ("title",),
        rf"\[pr\ \#(?P<bare>\d+/[0-9a-f]+)\ backport\]\[(?P<branch>{BRANCH})\]",
    ),
    Rule(
        "backport-assistant",
        "backport_of",
        ("body",),
        rf"auto-generated{_}from{_}{_TARGETS}{_}to{_}be{_}assessed{_}for{_}backporting",
    ),
    Rule("mergify-title", "backport_of", ("title",), rf"\((?:backport|bp)\ {_TARGETS}\)"),
    # Backports in words. korthout, tibdex, trop, MeeseeksDev and prow write as people do.
    Rule(
        "backport-of",
        "backport_of",
        _TEXT,
        rf"\bback-?port(?:s|ing|ed(?={_}from))?(?:{_}(?:to|for){_}\S{{1,100}}(?={_}(?:of|from)))?"
        rf"{_OF}{_PART}(?:{_TARGETS}|{_BARE})",
        not_doubted,
    ),
    Rule(
        "cherry-pick-of",
        "backport_of",
        _TEXT,
        rf"\bcherry[-\s]?pick(?:s|ing|ed)?{_OF}{_PART}(?:{_TARGETS}|{_BARE})",
        not_doubted,
        when="off-trunk",
    ),
    Rule(
        "backport-described",
        "backport_of",
        _TEXT,
        rf"\b{BACKPORT}(?:s|ing|ed)?{_}(?!(?:in|by|on)\b)(?:{_DESCRIBED})?{_TARGETS}",
        own_subject,
        when="off-trunk",
    ),
    Rule(
        "backport-list",
        "backport_of",
        ("body",),
        rf"\b{BACKPORT}(?:s|ing|ed)?\b(?!{_}(?:in|by|prs?:))(?:(?:[^\n]|\n(?!\n)){{0,120}}?:)?{_ITEMS}",
        not_doubted,
        when="off-trunk",
    ),
    # Branches of backport tools
    Rule(
        "backport-branch",
        "backport_of",
        ("head",),
        rf"^{BACKPORT}-(?P<bare>\d+)-to-(?P<branch>{BRANCH})$",
    ),
    Rule(
        "sorenlouv-branch",
        "backport_of",
        ("head",),
        rf"^backport/(?P<branch>{BRANCH})/(?P<bare>(?:_?(?:pr-\d+|commit-[0-9a-f]+))++)$",
    ),
    Rule(
        "cherry-picker-branch",
        "backport_of",
        ("head",),
        rf"^backport-(?P<bare>[0-9a-f]{{7}})-(?P<branch>\d{BRANCH}|\d\.\d+)$",
    ),
    Rule(
        "mergify-branch",
        "backport_of",
        ("head",),
        rf"^mergify/bp/(?P<branch>{BRANCH})/pr-(?P<bare>\d+)$",
    ),
    Rule(
        "meeseeksdev-branch",
        "backport_of",
        ("head",),
        rf"^auto-backport-of-pr-(?P<bare>\d+)-on-(?P<branch>{BRANCH})$",
    ),
    Rule(
        "patchback-branch",
        "backport_of",
        ("head",),
        rf"^patchback/backports/(?P<branch>{BRANCH})/(?P<bare>[0-9a-f]+/pr-\d+)$",
    ),
    Rule(
        "kubernetes-branch",
        "backport_of",
        ("head",),
        rf"cherry-pick-of-(?P<bare>(?:\#\d+-)++)(?:(?:upstream|origin)-)?(?P<branch>{BRANCH})$",
    ),
    # A backport keeps the number that ended its original's title.
    Rule(
        "inherited-number",
        "backport_of",
        ("title",),
        rf"[(\[](?P<targets>{NUMBER}(?:,\ ?{NUMBER}){{0,50}}+)[)\]]",
        when="backport",
    ),
    Rule(
        "inherited-merge",
        "backport_of",
        ("title",),
        rf"\bmerge\ pull\ request\ (?P<targets>{NUMBER})",
        when="backport",
    ),
    # Reverts
    Rule("git-revert", "reverts", _TEXT, rf"\bthis{_}reverts{_}(?=commit){_TARGETS}", not_negated),
    Rule(
        "revert-of",
        "reverts",
        _TEXT,
        rf"(?<![\w-]){_REVERT}{_OF}{_PART}(?:{_TARGETS}|{_BARE})",
        not_doubted,
    ),
    Rule(
        "revert-title",
        "reverts",
        ("whole-title",),
        rf"{_REVERT_QUOTE}.*\((?P<targets>{NUMBER})\)[\"”](?=[^\"”]*+$)",
    ),
    Rule(
        "revert-merge-title",
        "reverts",
        ("whole-title",),
        rf"{_REVERT_QUOTE}merge\ (?:pull\ request\ )?(?P<targets>{NUMBER})",
    ),
    Rule(
        "revert-described",
        "reverts",
        _TEXT,
        rf"(?<![\w-])(?:{_REVERT}|reverted(?!{_}(?:in|by)\b)){_}(?:{_DESCRIBED})?{_TARGETS}",
        own_subject,
    ),
    Rule(
        "revert-unquoted-title",
        "reverts",
        ("title",),
        rf"^revert:?\ (?!to\b)[^\"“(]+\((?P<targets>{NUMBER})\)",
        when="not-backport",
    ),
    Rule(
        "revert-list",
        "reverts",
        ("body",),
        rf"\b{_REVERT}(?:(?:{_}(?:the|these|following|prs|commits|changes|pull|requests)){{0,5}}):{_ITEMS}",
        own_subject,
    ),
    Rule("revert-branch", "reverts", ("head",), r"^revert-(?P<bare>\d{1,6})-."),
    # GitHub's closing keywords, which it does not read in a pull request's title
    Rule(
        "closing-keyword",
        "closes",
        ("commit-title", "body"),
        rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?::[\ \t]*+|[\ \t]++)(?P<targets>{NUMBER})",
        not_negated,
    ),
)
