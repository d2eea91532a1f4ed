"""Tells a backport or revert of a whole change from one of a part."""

import re

from prcrawl.relations.text.context import clause_before, not_negated
from prcrawl.relations.text.phrases import BACKPORT, GAP, REVERT
from prcrawl.relations.text.references import REFERENCE

_FLAGS = re.I | re.X
_PARTLY = r"(?:partial(?:ly)?|partly|in\ part|mostly|selective(?:ly)?|incomplete)"
_PIECE = r"(?:commits?|parts?|half|hunks?|portions?|pieces?|bits?)"
_BEFORE = re.compile(rf"\b{_PARTLY}\W{{1,3}}(?:\w+\ )?\Z", _FLAGS)
_WITHIN = re.compile(
    r"\b(?:parts?|partial|some|most|half|portions?|subset|only|just|one|two|three|few|first|second"
    r"|last|remaining|rest)\b",
    _FLAGS,
)
# `without conflicts` and its like leave nothing of the change out.
_HARMLESS = (
    r"(?:(?:any|the|merge|further)\ )*+(?:conflict|change|modification|issue|problem|edit)s?"
)
NOTE = re.compile(
    rf"[\s,(\[:|–—-]{{0,4}}+(?:but\ )?(?:{_PARTLY}\b(?!\ (?:{BACKPORT}|{REVERT})\w*+\ (?:of|\#))"
    rf"|(?:except|excluding|minus|without|apart\ from|omitting|skipping"
    rf"|keep(?:s|ing)|leav(?:es|ing))"
    rf"\ (?!{_HARMLESS}(?!\ (?:to|in)\b)\b|{REFERENCE})"
    rf"|(?:only|just)\ (?:the|one|its|part)\b|(?!(?:for|on|in|to)\b)(?:[a-z]++\ ){{1,3}}only\b"
    r"|part\ \d|not\ (?:the|all)\b)",
    _FLAGS,
)
_ONTO = re.compile(r"\ (?:to|into|onto|on|for)\ (?:the\ )?\S{1,100}(?<!,)(?:\ branch)?", _FLAGS)
# A description that ends in one of these words stands for the whole change.
_WHOLE = re.compile(
    rf"(?:\A|\b(?:all|everything|fix(?:es)?|bugfix|patch|commits?|prs?|merge|{BACKPORT}|revert)\s"
    r"|\A(?:(?:all|of|the|these)\s)*+changes?\s)(?:(?:made|done|introduced|merged|landed)\s)?\w+\s+\Z",
    _FLAGS,
)
_SOME_COMMITS = (
    rf"\bonly\ (?:the\ )?(?:\w++\ ){{1,2}}{_PIECE}\ (?:(?:is|are|was|were)\ )?"
    rf"(?:appl(?:y|ies|ied)|taken|included|picked|{BACKPORT}ed|reverted)\b"
)
_REMARKS = {
    relation: re.compile(
        rf"\b{_PARTLY}\W{{1,3}}{verb}\w*+(?!{GAP}(?:of{GAP})?(?:pr{GAP})?(?:\#|http))"
        rf"|\b{verb}\w*+\ (?:\(|is\ (?:only\ )?){_PARTLY}"
        rf"|\bnot\ a\ (?:full|complete)\ {verb}|{_SOME_COMMITS}",
        _FLAGS,
    )
    for relation, verb in (("backport_of", BACKPORT), ("reverts", REVERT))
}
_TITLE_TAG = re.compile(rf"[(\[]{_PARTLY}[)\]]", _FLAGS)


def is_partial(match: re.Match[str]) -> bool:
    """Whether the words in and around a rule's match limit it to a part of its targets."""
    text, groups = match.string, match.groupdict()
    if groups.get("part") or _BEFORE.search(clause_before(text, match.start())):
        return True
    described = groups.get("described")
    if described and (_WITHIN.search(described) or not _WHOLE.search(described)):
        return True
    onto = _ONTO.match(text, match.end())
    ends = (match.end(), onto.end()) if onto else (match.end(),)
    return any((note := NOTE.match(text, end)) and "\n" not in note[0] for end in ends)


def all_are_partial(relation: str, title: str, body: str) -> bool:
    """Whether a remark such as "This is a partial revert" covers all that the change names."""
    remark = _REMARKS.get(relation)
    if remark is None:
        return False
    return bool(_TITLE_TAG.search(title)) or any(
        not_negated(text, match.start())
        for text in (title, body)
        for match in remark.finditer(text)
    )
