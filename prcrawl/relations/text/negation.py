"""Checks the words before a keyword, to rule out phrases such as "do not backport #1"."""

import re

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
    r"|because|whether|was|were|been|had|which|who|see|depends|blocked)\b"
    r"|\b(?:to|in|by|from|with|for|of|on)\s(?:the|a|my|our)\s(?:\w+\s)?\Z"
    rf"|{REFERENCE}(?!.*\b(?:and|by)\s(?:\w+ly\s)?\Z)",
    re.I | re.S,
)
_CONDITION = re.compile(r"\b(?:if|once|when|unless|until|todo)\b[^.!?\n]*[,:]\s\Z", re.I)
_OWN_SUBJECT = re.compile(
    r"(?:[\W_]|(?:this|it|i|we|pr|pull|request|commit|change|patch|is|a|an|the|just|also|now"
    r"|will|here|so|and|let['’]s|partial|manual|clean|simple|direct|final|automat(?:ic|ed)"
    r"|\w+ly)\b)*+",
    re.I,
)
_OWN_SECOND_VERB = re.compile(r"\W*this\s.*\s(?:by|and)\s(?:\w+ly\s)?", re.I | re.S)


def _clause_before(text: str, at: int) -> str:
    start = max(at - _LOOKBACK, 0)
    # The keyword's first letter tells whether its line starts a sentence.
    for end in _CLAUSE_END.finditer(text, start, at + 1):
        start = end.end()
    return text[start:at]


def anywhere(text: str, at: int) -> bool:
    return True


def not_negated(text: str, at: int) -> bool:
    return not _NEGATION.search(_clause_before(text, at))


def not_doubted(text: str, at: int) -> bool:
    """Whether the clause is not a proposal, a condition, history or about another change."""
    before = text[max(at - _LOOKBACK, 0) : at]
    return not (_DOUBT.search(_clause_before(text, at)) or _CONDITION.search(before))


def own_subject(text: str, at: int) -> bool:
    """The clause starts with the keyword, or with words such as `This PR partially`."""
    clause = _clause_before(text, at)
    is_own = _OWN_SUBJECT.fullmatch(clause) or _OWN_SECOND_VERB.fullmatch(clause)
    return bool(is_own) and not_doubted(text, at)
