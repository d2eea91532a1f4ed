"""Checks the words around a match, to rule out phrases such as "do not backport #1"."""

import re

from prcrawl.relations.text.phrases import BACKPORT, FLAGS, GAP, LEFT_OUT, RELAND, REVERT, TARGETS
from prcrawl.relations.text.references import REFERENCE

_LOOKBACK = 120
# A line end alone does not end a clause, since commit messages are wrapped.
_CLAUSE_END = re.compile(r"[.!?:;,]\s|\s[-–—]\s|\n\n|\n(?=[A-Z])|\]")
_NEGATION = re.compile(
    r"(?:\b(?:not|never|cannot|without|nor|no\slonger|(?:does|do|did|wo|ca)nt)|n['’]t)"
    r"(?:\s(?:\w+ly|yet|quite|even|to|be|a))*+\s\Z",
    re.I,
)
_DOUBT = re.compile(
    r"n['’]t\b|\b(?:not|no|never|cannot|without|instead|rather|avoids?|alternative(?:ly)?"
    r"|should|could|would|may|might|can|must|maybe|perhaps|consider|please|todo|later|eventually"
    r"|needs?|requires?|wants?|plans?|tried|try|if|unless|once|until|when|after|before|since"
    r"|because|whether|was|were|been|had|which|who|see|depends|blocked"
    r"|skip(?:s|ped|ping)?|exclud\w+|except|omit\w*|pending|failed|awaiting|waiting|supersedes"
    r"|replaces|unlike|kein\w*|nicht|pas|sans|sin|sem|não|non|не|без)\b"
    r"|(?:['’]ll|(?<!this\s)(?<!pr\s)(?<!commit\s)(?<!change\s)(?<!it\s)\bwill)\s\Z"
    # The object of another verb, as in `Revert the backport of #1`.
    rf"|\b(?:{REVERT}|reverted|remov\w+|drop\w*|(?<!and\s)fix(?:es)?|breaks|broke|blocks)"
    r"(?:\sof)?(?:\s(?:the|a|my|our|this)(?:\s\S+)?|\s\S*\d\.\S+)?\s\Z"
    r"|\b(?:follow-?up|prepar\w+|prerequisite|fix|tests?)\s(?:to|for|of)\s\Z"
    r"|\b(?:to|in|by|from|with|for|of|on)\s(?:the|a|my|our)\s(?:\w+\s)?\Z"
    rf"|{REFERENCE}(?!.*\b(?:and|by)\s(?:\w+ly\s)?\Z)",
    re.I | re.S,
)
_CONDITION = re.compile(r"\b(?:if|once|when|unless|until|todo)\b[^.!?\n]*[,:]\s\Z", re.I)
_OWN_SUBJECT = re.compile(
    r"(?:[\W_]|(?:this|it|i|we|pr|pull|request|commit|change|patch|is|a|an|the|just|also|now"
    r"|will|here|so|and|let['’]s|partial|manual|clean|simple|direct|final|urgent|straight|automat(?:ic|ed)"
    r"|\w+ly)\b)*+",
    re.I,
)
_UNTICKED = re.compile(r"\[ \] [^\n]*\Z")
_OWN_SECOND_VERB = re.compile(r"\W*this\s.*\s(?:by|and)\s(?:\w+ly\s)?", re.I | re.S)

_VERB_AFTER = re.compile(
    r"\ (?:(?P<plural>are|were|have|need|remain)|is|was|has|needs|remains|will|would|should|can"
    r"|cannot|could|must|does|did|comes|follows|failed|fails|broke|caused|depends)(?:n?['’]t)?\b"
    rf"|\?|\ \({LEFT_OUT}\)",
    FLAGS,
)
_SEPARATOR = re.compile(r",|\n|\sand\s")
_NOT_TAKEN = re.compile(
    rf"\b(?:(?:skip(?:s|ped|ping)?|dropp(?:ed|ing)|exclud(?:e[sd]|ing)|omit(?:s|ted|ting)|deferred"
    rf"|without|except(?:\ for)?|but\ not|left\ out|leaves\ out|remaining"
    rf"|not\ (?:includ(?:e|ed|ing)|taken|{BACKPORT}(?:ed)?)):?\ {TARGETS})",
    FLAGS,
)
_SAID_TO_BE_LEFT_OUT = re.compile(
    rf"(?P<targets>{REFERENCE}(?:{GAP}and{GAP}{REFERENCE}(?=\ (?:are|were|have)))?)\ "
    rf"(?:\(|(?:(?:is|was|are|were|has|have|been|will|be|does|did|could"
    r"|intentionally|deliberately)\ )*+)"
    rf"(?!reverted|removed|blocked|superseded){LEFT_OUT}"
    r"(?!\ (?:cleanly|[a-z]+s\b(?<!this)(?<!as)))",
    FLAGS,
)
_BACKGROUND = re.compile(
    r"\b(?:regress\w++|introduced|caused|broken|follow[-\ ]?up|related|reported|refs?|issue"
    rf"|fix(?:e[sd])?|close[sd]?|resolve[sd]?):?(?:\ (?:to|in|by|from|of|for))?\ {TARGETS}",
    FLAGS,
)
_OTHER_CHANGE = re.compile(
    r"\b(?:for(?!\sv?\d)|regressions?|bugs?|crash|issues?|problems?|top|follow-?up|instead|ahead|not|without"
    rf"|after|before|{REVERT}|(?!added|merged|landed|implemented)\w++(?<=ed)(?=\s\w+\s+\Z)"
    r"|found|seen|broken)\b",
    FLAGS,
)
_A_REVERT_OF = re.compile(rf"\b(?:{REVERT}|reversion|reversal)\sof\s+\Z|\b{RELAND}\sin\s+\Z", FLAGS)


def clause_before(text: str, at: int) -> str:
    start = max(at - _LOOKBACK, 0)
    # The keyword's first letter tells whether its line starts a sentence.
    for end in _CLAUSE_END.finditer(text, start, at + 1):
        start = end.end()
    return text[start:at]


def anywhere(text: str, at: int) -> bool:
    return True


def not_negated(text: str, at: int) -> bool:
    return not _NEGATION.search(clause_before(text, at))


def not_doubted(text: str, at: int) -> bool:
    """Whether the clause is not a proposal, a condition, history or about another change."""
    before = text[max(at - _LOOKBACK, 0) : at]
    is_open = _CONDITION.search(before) or _UNTICKED.search(before)
    return not (is_open or _DOUBT.search(clause_before(text, at)))


def own_subject(text: str, at: int) -> bool:
    """Whether the clause starts with the keyword, or with words such as `This PR partially`."""
    clause = clause_before(text, at)
    is_own = _OWN_SUBJECT.fullmatch(clause) or _OWN_SECOND_VERB.fullmatch(clause)
    return bool(is_own) and not_doubted(text, at)


def describes_another_change(relation: str, described: str) -> bool:
    """Whether the words before a reference make it something other than the target.

    `Backport the fix for the crash in #1` does not copy #1, and `Undo the revert of #1` keeps it.
    """
    words = {"backport_of": _OTHER_CHANGE, "reverts": _A_REVERT_OF}.get(relation)
    return bool(words and words.search(described))


def end_of_targets(text: str, start: int, end: int) -> int:
    """Where a run of references ends, without those that start the next clause.

    In `Backport of #2, #1 is not included` that is before #1. In `Backport of #1 will follow`, no
    reference is left.
    """
    verb = _VERB_AFTER.match(text, end)
    if not verb:
        return end
    separators = [mark.start() for mark in _SEPARATOR.finditer(text, start, end)]
    if verb["plural"]:
        return separators[0] if len(separators) > 1 else start
    return separators[-1] if separators else start


def left_out(text: str) -> list[tuple[int, int]]:
    """The spans of references that a sentence says are not taken."""
    patterns = (_NOT_TAKEN, _SAID_TO_BE_LEFT_OUT)
    return [match.span("targets") for pattern in patterns for match in pattern.finditer(text)]


def background(text: str) -> list[tuple[int, int]]:
    """The spans of references that a sentence calls an issue, a cause or an earlier change."""
    return [match.span("targets") for match in _BACKGROUND.finditer(text)]
