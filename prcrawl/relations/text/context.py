"""Reads the words around a match, which may deny it or limit it to a part of its target."""

import re

from prcrawl.relations.text.phrases import (
    BACKPORT,
    GAP,
    LEFT_OUT,
    REFERENCE,
    RELAND,
    REVERT,
    TARGETS,
    Span,
    pattern,
    phrase,
)

_LOOKBACK = 120
# A line end alone does not end a clause, since commit messages are wrapped.
_CLAUSE_END = pattern(r"[.!?:;,]\s|\s[-–—]\s|\n\n|\n(?=[A-Z])|\]", re.NOFLAG)
_NEGATION = pattern(
    r"(?:\b(?:not|never|cannot|without|nor|no\slonger|(?:does|do|did|wo|ca)nt)|n['’]t)"
    r"(?:\s(?:\w+ly|yet|quite|even|to|be|a))*+\s\Z"
)
_DOUBT = pattern(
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
# `If it breaks, ` and an unticked `[ ] `.
_UNDECIDED = pattern(r"\b(?:if|once|when|unless|until|todo)\b[^.!?\n]*[,:]\s\Z|\[ \] [^\n]*\Z")
_OWN_SUBJECT = pattern(
    r"(?:[\W_]|(?:this|it|i|we|pr|pull|request|commit|change|patch|is|a|an|the|just|also|now"
    r"|will|here|so|and|let['’]s|partial|manual|clean|simple|direct|final|urgent|straight|automat(?:ic|ed)"
    r"|\w+ly)\b)*+"
    # Before a second verb, as in `This mends the build by reverting`.
    r"|\W*this\s.*\s(?:by|and)\s(?:\w+ly\s)?",
    re.I | re.S,
)

_VERB_AFTER = phrase(
    r" (?:(?P<plural>are|were|have|need|remain)|is|was|has|needs|remains|will|would|should|can"
    r"|cannot|could|must|does|did|comes|follows|failed|fails|broke|caused|depends)(?:n?['’]t)?\b"
    rf"|\?| \({LEFT_OUT}\)"
)
_SEPARATOR = pattern(r",|\n|\sand\s")
_NOT_TAKEN = phrase(
    rf"\b(?:(?:skip(?:s|ped|ping)?|dropp(?:ed|ing)|exclud(?:e[sd]|ing)|omit(?:s|ted|ting)|deferred"
    rf"|without|except(?: for)?|but not|left out|leaves out|remaining"
    rf"|not (?:includ(?:e|ed|ing)|taken|{BACKPORT}(?:ed)?)):? {TARGETS})"
)
_SAID_TO_BE_LEFT_OUT = phrase(
    rf"(?P<targets>{REFERENCE}(?:{GAP}and{GAP}{REFERENCE}(?= (?:are|were|have)))?) "
    rf"(?:\(|(?:(?:is|was|are|were|has|have|been|will|be|does|did|could"
    r"|intentionally|deliberately) )*+)"
    rf"(?!reverted|removed|blocked|superseded){LEFT_OUT}"
    r"(?! (?:cleanly|[a-z]+s\b(?<!this)(?<!as)))"
)
_BACKGROUND = phrase(
    r"\b(?:regress\w++|introduced|caused|broken|follow[- ]?up|related|reported|refs?|issue"
    rf"|fix(?:e[sd])?|close[sd]?|resolve[sd]?):?(?: (?:to|in|by|from|of|for))? {TARGETS}"
)
_OTHER_CHANGE = phrase(
    r"\b(?:for(?!\sv?\d)|regressions?|bugs?|crash|issues?|problems?|top|follow-?up|instead|ahead|not|without"
    rf"|after|before|{REVERT}|(?!added|merged|landed|implemented)\w++(?<=ed)(?=\s\w+\s+\Z)"
    r"|found|seen|broken)\b"
)
_A_REVERT_OF = phrase(rf"\b(?:{REVERT}|reversion|reversal)\sof\s+\Z|\b{RELAND}\sin\s+\Z")

_PARTLY = r"(?:partial(?:ly)?|partly|in part|mostly|selective(?:ly)?|incomplete)"
_PIECE = r"(?:commits?|parts?|half|hunks?|portions?|pieces?|bits?)"
_PARTLY_BEFORE = pattern(rf"\b{_PARTLY}\W{{1,3}}(?:\w+ )?\Z")
_SAYS_PART = pattern(
    r"\b(?:parts?|partial|some|most|half|portions?|subset|only|just|one|two|three|few|first|second"
    r"|last|remaining|rest)\b"
)
# `without conflicts` and its like leave nothing of the change out.
_HARMLESS = r"(?:(?:any|the|merge|further) )*+(?:conflict|change|modification|issue|problem|edit)s?"
_NOTE = (
    rf"(?:but )?(?:{_PARTLY}\b(?! (?:{BACKPORT}|{REVERT})\w*+ (?:of|#))"
    rf"|(?:except|excluding|minus|without|apart from|omitting|skipping"
    rf"|keep(?:s|ing)|leav(?:es|ing))"
    rf" (?!{_HARMLESS}(?! (?:to|in)\b)\b|{REFERENCE})"
    rf"|(?:only|just) (?:the|one|its|part)\b|(?!(?:for|on|in|to)\b)(?:[a-z]++ ){{1,3}}only\b"
    r"|part \d|not (?:the|all)\b)"
)
PARTIAL_NOTE = pattern(rf"[\s,(\[:|–—-]{{0,4}}+{_NOTE}")
# After a rule's match, a note must be on the same line, and may follow the branch.
_ONTO = r" (?:to|into|onto|on|for) (?:the )?\S{1,100}(?<!,)(?: branch)?"
_NOTE_AFTER_MATCH = pattern(rf"(?>{_ONTO})?[ \t,(\[:|–—-]{{0,4}}+{_NOTE}")
# A description that ends in one of these words stands for the whole change.
_WHOLE = pattern(
    rf"(?:\A|\b(?:all|everything|fix(?:es)?|bugfix|patch|commits?|prs?|merge|{BACKPORT}|revert)\s"
    r"|\A(?:(?:all|of|the|these)\s)*+changes?\s)(?:(?:made|done|introduced|merged|landed)\s)?\w+\s+\Z"
)
_SOME_COMMITS = (
    rf"\bonly (?:the )?(?:\w++ ){{1,2}}{_PIECE} (?:(?:is|are|was|were) )?"
    rf"(?:appl(?:y|ies|ied)|taken|included|picked|{BACKPORT}ed|reverted)\b"
)
_REMARKS = {
    relation: pattern(
        rf"\b{_PARTLY}\W{{1,3}}{verb}\w*+(?!{GAP}(?:of{GAP})?(?:pr{GAP})?(?:#|http))"
        rf"|\b{verb}\w*+ (?:\(|is (?:only )?){_PARTLY}"
        rf"|\bnot a (?:full|complete) {verb}|{_SOME_COMMITS}"
    )
    for relation, verb in (("backport_of", BACKPORT), ("reverts", REVERT))
}
_TITLE_TAG = pattern(rf"[(\[]{_PARTLY}[)\]]")


def clause_before(text: str, at: int) -> str:
    start = max(at - _LOOKBACK, 0)
    # The keyword's first letter tells whether its line starts a sentence.
    for end in _CLAUSE_END.finditer(text, start, at + 1):
        start = end.end()
    return text[start:at]


def not_negated(text: str, at: int) -> bool:
    return not _NEGATION.search(clause_before(text, at))


def not_doubted(text: str, at: int) -> bool:
    """Whether the clause is not a proposal, a condition, history or about another change."""
    if _UNDECIDED.search(text[max(at - _LOOKBACK, 0) : at]):
        return False
    return not _DOUBT.search(clause_before(text, at))


def own_subject(text: str, at: int) -> bool:
    """Whether the clause starts with the keyword, or with words such as `This PR partially`."""
    if not _OWN_SUBJECT.fullmatch(clause_before(text, at)):
        return False
    return not_doubted(text, at)


def describes_another_change(relation: str, described: str) -> bool:
    """Whether the words before a reference make it something other than the target.

    `Backport the fix for the crash in #1` does not copy #1, and `Undo the revert of #1` keeps it.
    """
    if relation == "backport_of":
        return bool(_OTHER_CHANGE.search(described))
    if relation == "reverts":
        return bool(_A_REVERT_OF.search(described))
    return False


def end_of_targets(text: str, start: int, end: int) -> int:
    """Where a run of references ends, without those that start the next clause.

    In `Backport of #2, #1 is not included` that is before #1. In `Backport of #1 will follow`, no
    reference is left.
    """
    verb = _VERB_AFTER.match(text, end)
    if not verb:
        return end
    separators = [mark.start() for mark in _SEPARATOR.finditer(text, start, end)]
    if not verb["plural"]:
        return max(separators, default=start)
    return separators[0] if len(separators) > 1 else start


def left_out(text: str) -> list[Span]:
    """The spans of references that a sentence says are not taken."""
    matches = (*_NOT_TAKEN.finditer(text), *_SAID_TO_BE_LEFT_OUT.finditer(text))
    return [match.span("targets") for match in matches]


def background(text: str) -> list[Span]:
    """The spans of references that a sentence calls an issue, a cause or an earlier change."""
    return [match.span("targets") for match in _BACKGROUND.finditer(text)]


def is_partial(match: re.Match[str]) -> bool:
    """Whether the words in and around a rule's match limit it to a part of its targets."""
    text, groups = match.string, match.groupdict()
    if groups.get("part"):
        return True
    if _PARTLY_BEFORE.search(clause_before(text, match.start())):
        return True
    if described := groups.get("described"):
        if _SAYS_PART.search(described):
            return True
        if not _WHOLE.search(described):
            return True
    return bool(_NOTE_AFTER_MATCH.match(text, match.end()))


def all_are_partial(relation: str, title: str, body: str) -> bool:
    """Whether a remark such as "This is a partial revert" covers all that the change names."""
    if _TITLE_TAG.search(title):
        return True
    remarks = (*_REMARKS[relation].finditer(title), *_REMARKS[relation].finditer(body))
    return any(not_negated(remark.string, remark.start()) for remark in remarks)
