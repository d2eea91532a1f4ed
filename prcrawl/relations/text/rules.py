"""The conventions by which a text states a relation. To add one, add a row to its table.

A pattern ignores case. Its groups name the targets:

- `targets`: references, such as `#12`, `owner/name#12`, a URL or a hash;
- `bare`: numbers with no `#`, or hashes, as in a branch name.

These groups are optional:

- `branch`: where a backport goes;
- `onto`: a name that must be the base or a release branch, or else the match is ignored;
- `described`: words about the target, which may show it to be another change or a part of one;
- `part`: words that limit the statement to a part.

Of the rows that find a target, the first gives the evidence. Lists and the numbers in a title need
more than a pattern, and are read in `lists`, `titles` and `reading`.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from prcrawl.branch_names import RELEASE
from prcrawl.relations.text import languages
from prcrawl.relations.text.context import not_doubted, not_negated, own_subject
from prcrawl.relations.text.phrases import (
    BACKPORT,
    BARE,
    BLANK,
    BRANCH,
    DESCRIBED,
    GAP,
    NUMBER,
    RELAND,
    REVERT,
    SHA,
    TARGETS,
)

StatedRelation = Literal["backport_of", "reverts", "closes", "relands", "lands"]
Place = Literal["title", "commit-title", "body", "body-as-written", "head"]
# `off-trunk` leaves out picks from one pull request into another on the default branch.
# `on-branch` is for loose wording: the change must be known to be off the trunk, and be no revert.
Condition = Literal["always", "off-trunk", "on-branch", "revert"]

_CLOSES = r"(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)"
# A text is parsed only if it holds one of these words or is known to be off the trunk.
# They are for text in lower case, which is searched twice as fast as with `re.I`.
KEYWORDS: dict[StatedRelation, str] = {
    "backport_of": rf"{languages.BACKPORT_WORDS}|cherry|\bbp\b|upstream|github.pull|rebased-from",
    "reverts": rf"{REVERT}|{languages.REVERT_WORDS}|revers|(?:backed|rolled)\s(?:out|back)",
    "relands": rf"{RELAND}|{REVERT}|attempt|again",
    "closes": rf"{_CLOSES}(?![a-z])",
}


class Rule(NamedTuple):
    """A wording, with the places and conditions in which it applies."""

    name: str
    places: tuple[Place, ...]
    wording: str
    context_check: Callable[[str, int], bool] = lambda text, at: True
    when: Condition = "always"
    # Every match holds this, in lower case. Other texts are not searched, which saves compiling.
    keyword: str = ""


_TEXT: tuple[Place, ...] = ("title", "body")

# A short name for the gap between two words, so that the patterns can be read.
_ = GAP
_PART = (
    rf"(?:all{_}of{_}|(?P<part>(?:(?:only|just|a){_})?"
    rf"(?:parts?|some|most|half|portions?|subset){_}of{_}))?"
)
_OF = rf"(?:[ -](?:of|from)|{_}(?:of|from))?(?: ?:| -)?(?:{_}|(?=#))"
_LINE = r"(?<![^\n])[ \t]{0,9}+"
_TO_BRANCH = (
    rf"(?:to|into|onto|on|for|against){_}(?:the{_})?(?:branch{_})?`?(?P<onto>{BRANCH}|{BLANK}++)"
)

_BACKPORTS = (
    # Backport tools
    Rule(
        "cherry-pick-trailer",
        _TEXT,
        rf"\(cherry[-\s]pick(?:ed)?{_}from{_}{TARGETS}\)?",
        keyword="cherry",
    ),
    Rule(
        "patchback",
        ("body",),
        rf"backport{_}of{_}pr{_}(?P<targets>{NUMBER}{_}as{_}merged{_}into{_}\S{{1,100}}+{_}\({SHA}\))",
        keyword="merged",
    ),
    Rule(
        "patchback-title",
        ("title",),
        rf"\[pr #(?P<bare>\d+/[0-9a-f]+) backport\]\[(?P<branch>{BRANCH})\]",
    ),
    Rule(
        "backport-assistant",
        ("body",),
        rf"auto-generated{_}from{_}{TARGETS}{_}to{_}be{_}assessed{_}for{_}backporting",
        keyword="auto-generated",
    ),
    Rule("mergify-title", ("title",), rf"\((?:backport|bp) {TARGETS}\)"),
    Rule(
        "backport-short",
        ("commit-title",),
        rf"\bbp(?: of)?:? {TARGETS}",
        not_doubted,
    ),
    # Trailers
    Rule(
        "github-pull-trailer",
        ("body",),
        rf"{_LINE}github[- ]pull: *+(?:#(?=[a-z]))?(?:{TARGETS}|(?P<bare>\d{{1,6}}+)(?![\w.]))",
        when="off-trunk",
        keyword="pull:",
    ),
    Rule(
        "rebased-from-trailer",
        ("body",),
        rf"{_LINE}(?:x-)?rebased-from: *+{TARGETS}",
        when="off-trunk",
        keyword="rebased-from",
    ),
    Rule(
        "origin-trailer",
        ("body",),
        rf"{_LINE}(?:x-)?{BACKPORT}(?:ed)?-(?:of|from|commit): *+{TARGETS}",
        when="off-trunk",
    ),
    # `PR-URL` alone is in every commit that Node.js lands, so it needs its neighbour.
    Rule(
        "pr-url-trailer",
        ("body",),
        rf"{_LINE}pr-url: *+(?P<targets>{NUMBER})"
        rf"(?=(?:\n[^\n]{{0,300}}+){{0,30}}?\nbackport-pr-url:)",
        keyword="pr-url:",
    ),
    Rule(
        "pr-url-trailer",
        ("body",),
        rf"{_LINE}backport-pr-url:(?:[^\n]{{0,300}}+\n){{1,30}}?pr-url: *+(?P<targets>{NUMBER})",
        keyword="pr-url:",
    ),
    Rule(
        "upstream-commit",
        ("body",),
        rf"{_LINE}(?:[\[(] ?upstream (?=commit)|(?=commit \w{{7,40}}+ upstream\.?(?:\n|\Z)))"
        rf"{TARGETS}(?: ?[\])]| upstream)",
        when="off-trunk",
        keyword="upstream",
    ),
    Rule(
        "original-trailer",
        ("body",),
        rf"{_LINE}(?:- )?(?:x-)?(?:original|upstream|main|master|trunk)[- ]"
        rf"(?:prs?|pull[- ]request|commits?|change):? ++{TARGETS}(?=\.?(?:\n|\Z))",
        when="on-branch",
    ),
    # Backports in words. korthout, tibdex, trop, MeeseeksDev and prow write as people do.
    Rule(
        "backport-of",
        _TEXT,
        rf"\bback[- ]?port(?:s|ing|ed(?=[\s-]from))?(?:\]|\({RELEASE}\)| {RELEASE}(?=[:\]])\]?"
        rf"|{_}(?:to|for){_}\S{{1,100}}(?={_}(?:of|from))| (?:to|for) {RELEASE}(?=:))?"
        rf"{_OF}{_PART}(?:{TARGETS}|{BARE})",
        not_doubted,
        keyword="port",
    ),
    Rule(
        "cherry-pick-of",
        _TEXT,
        rf"\bcherry[-\s]?pick(?:s|ing|ed)?\]?{_OF}{_PART}(?:{TARGETS}|{BARE})",
        not_doubted,
        when="off-trunk",
        keyword="cherry",
    ),
    Rule(
        "backport-described",
        _TEXT,
        rf"\b{BACKPORT}(?:s|ing|ed)?{_}(?!(?:in|by|on)\b)(?:{DESCRIBED})?{TARGETS}",
        own_subject,
        when="off-trunk",
    ),
    Rule(
        "port-to",
        _TEXT,
        rf"(?<![\w-])(?:(?:port|pick|cp|appl(?:y|ie))(?:s|ed|ing)?|this{_}is"
        rf"|(?:clean{_}merge|rebase|copy|version)(?={_}of)"
        rf"|same{_}as){_OF}{_PART}{TARGETS}(?:{_}\([^\n]{{1,300}}?\))?,?{_}(?:but{_})?{_TO_BRANCH}",
        own_subject,
        when="on-branch",
    ),
    Rule(
        "version-of",
        _TEXT,
        rf"(?<![\w./{BLANK}-])(?P<onto>{BRANCH}|{BLANK}++){_}(?:branch{_})?"
        rf"(?:version|port|variant|counterpart|equivalent|copy|edition){_}of{_}{TARGETS}",
        own_subject,
        when="on-branch",
    ),
    Rule(
        "same-commit",
        _TEXT,
        rf"\b(?:identical{_}commits?(?:{_}ids?)?,?(?:{_}taken)?(?:{_}as-is)?|ported|picked){_}"
        rf"from{_}{TARGETS}",
        own_subject,
        when="on-branch",
    ),
    Rule(
        "backport-short",
        _TEXT,
        rf"(?<![\w-])(?:(?:bp|port){_}of{_}|{BACKPORT}{_}for{_}|{BACKPORT} \(){TARGETS}"
        r"(?=[.):]|\n|\Z)",
        own_subject,
        when="on-branch",
    ),
    Rule(
        "backported-to",
        _TEXT,
        rf"{_LINE}{TARGETS},? {BACKPORT}ed {_TO_BRANCH}(?=\.?(?:\n|\Z))",
        when="on-branch",
    ),
    *(
        Rule("backport-translated", _TEXT, clause, when="off-trunk")
        for clause in languages.BACKPORT_CLAUSES
    ),
    # Branches of backport tools
    Rule(
        "backport-branch",
        ("head",),
        rf"^(?:[\w-]+/)?(?:{BACKPORT}|bp|port)[/-](?:pr-)?(?P<bare>\d+)-to-(?P<branch>{BRANCH})$",
    ),
    Rule(
        "sorenlouv-branch",
        ("head",),
        rf"^backport/(?P<branch>{BRANCH})/(?P<bare>(?:_?(?:pr-\d+|commit-[0-9a-f]+))++)$",
    ),
    Rule(
        "cherry-picker-branch",
        ("head",),
        rf"^backport-(?P<bare>[0-9a-f]{{7}})-(?P<branch>\d{BRANCH}|\d\.\d+)$",
    ),
    Rule(
        "mergify-branch",
        ("head",),
        rf"^mergify/bp/(?P<branch>{BRANCH})/pr-(?P<bare>\d+)$",
    ),
    Rule(
        "meeseeksdev-branch",
        ("head",),
        rf"^auto-backport-of-pr-(?P<bare>\d+)-on-(?P<branch>{BRANCH})$",
    ),
    Rule(
        "patchback-branch",
        ("head",),
        rf"^patchback/backports/(?P<branch>{BRANCH})/(?P<bare>[0-9a-f]+/pr-\d+)$",
    ),
    Rule(
        "kubernetes-branch",
        ("head",),
        rf"cherry-pick-of-(?P<bare>(?:#\d+-)++)(?:(?:upstream|origin)-)?(?P<branch>{BRANCH})$",
    ),
)

_REVERTS = (
    Rule("git-revert", _TEXT, rf"\bthis{_}reverts{_}(?=commit){TARGETS}", not_negated),
    Rule(
        "revert-of",
        _TEXT,
        rf"(?<![\w-])(?:{REVERT}|rever(?:sion|sal)(?={_}of)){_OF}{_PART}(?:{TARGETS}|{BARE})",
        not_doubted,
    ),
    Rule(
        "revert-described",
        _TEXT,
        rf"(?<![\w-])(?:{REVERT}|(?:reverted|backed out|rolled back)(?!{_}(?:in|by)\b))"
        rf"(?:\]|(?:\([\w./-]{{1,40}}\))?!?:)?{_}(?:{DESCRIBED})?{TARGETS}",
        own_subject,
    ),
    # Conventional Commits names the reverted commits in a footer. A number there is an issue.
    Rule(
        "revert-footer",
        ("body",),
        rf"{_LINE}refs?: (?P<bare>[0-9a-f]{{7,40}}+(?:, ?[0-9a-f]{{7,40}}+)*+)(?=\n|\Z)",
        when="revert",
    ),
    *(Rule("revert-translated", _TEXT, clause) for clause in languages.REVERT_CLAUSES),
    Rule("revert-branch", ("head",), r"^revert-(?P<bare>\d{1,6})-."),
)

_RELANDS = (
    Rule(
        "reland-of",
        _TEXT,
        rf"(?<![\w-])(?:{RELAND}|(?:second|2nd|another|new){_}attempt{_}(?:at|of))\]?{_OF}"
        rf"(?!(?:in|by)\b){_PART}(?:{DESCRIBED})?{TARGETS}",
        not_doubted,
    ),
    Rule(
        "revert-of-revert",
        _TEXT,
        rf"(?<![\w-]){REVERT}{_OF}(?:(?:the|my|our){_}(?:\w++{_})??)?(?:{REVERT}|reversion|reversal)"
        rf"{_}of{_}{TARGETS}",
        not_doubted,
    ),
    Rule(
        "lands-again",
        _TEXT,
        rf"\b(?:land|appl(?:y|ie)|merge|bring)s?{_}{TARGETS}{_}(?:again|back)\b",
        not_doubted,
    ),
)

# GitHub reads its closing keywords only with ASCII punctuation, and in no pull request's title.
_CLOSING = Rule(
    "closing-keyword",
    ("commit-title", "body-as-written"),
    rf"\b{_CLOSES}(?::[ \t]*+|[ \t]++)(?P<targets>{NUMBER})",
    not_negated,
)

RULES: dict[StatedRelation, tuple[Rule, ...]] = {
    "backport_of": _BACKPORTS,
    "reverts": _REVERTS,
    "relands": _RELANDS,
    "closes": (_CLOSING,),
}
