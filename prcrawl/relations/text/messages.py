"""Reads a commit's message, by the rules for a pull request and by its `(#N)` and trailers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from prcrawl.relations.text.change import Change
from prcrawl.relations.text.markdown import prose, without_changelogs
from prcrawl.relations.text.phrases import (
    FLAGS,
    NUMBER,
    pattern,
    references,
)
from prcrawl.relations.text.reading import Reader, Statement, key_of
from prcrawl.relations.text.rules import KEYWORDS, StatedRelation
from prcrawl.relations.text.titles import LONGEST_TITLE, bare_title, title_prose
from prcrawl.urls import parse_id

# People also write such a number for a change that they only refer to.
LOOSE_RULES = frozenset({"kept-number", "listed-number"})

_NUMBERS = r"(?P<targets>(?:\#|gh-)\d{1,9}+(?:(?:[,/]|,?\ and)?\ ?\#\d{1,9}+)*+)"
_TRAILER = rf":\ *+(?P<targets>{NUMBER})"
# The marks of a landing, by rule. The first that matches names the commit's own pull request.
_LANDING_TRAILERS = {
    rule: pattern(rf"^[\ \t]{{0,9}}+{key}{_TRAILER}", FLAGS | re.M)
    for rule, key in (
        ("backport-pr-url", "backport-pr-url"),
        ("pr-url", "pr-url"),
        ("pull-request-resolved", r"pull[\ -]request(?:[\ -]resolved)?"),
    )
}
_LANDING_SUBJECTS = {
    "merge-subject": pattern(
        r"^(?:auto\ |rollup\ )?merge\ (?:pull\ request\ |pr\ |of\ )?"
        rf"(?P<targets>{NUMBER}(?:(?:,|,?\ and)?\ \#\d{{1,9}}+)*+)"
    ),
    "kept-number": pattern(rf"\({_NUMBERS}\)\.?$"),
}
_WORDS = "|".join(KEYWORDS[name] for name in ("backport_of", "reverts", "relands"))
# In ASCII a keyword starts a word, and trying it only there is several times as fast.
_KEYWORD = pattern(rf"\b(?=[a-z])(?:{_WORDS})", re.X | re.A)
_KEPT_NUMBER = pattern(rf"\({_NUMBERS}\)(?!\.?$)")
# A squash lists the subjects of its commits.
_LISTED_NUMBER = pattern(
    rf"^\*\ (?!revert|reapply)[^\n]{{1,300}}?\({_NUMBERS}\)(?=(?:\ \(\#\d+\)){{0,9}}$)",
    FLAGS | re.M,
)
_LISTED_UNDOING = pattern(r'^\* (?:Revert "Revert|Reapply) "', re.M)
# A tool's line that a squash has indented is not the code that Markdown takes it for.
_INDENT = pattern(
    r"^[ \t]++(?=\(?cherry.picked from|this reverts|[\w-]{1,20}-(?:url|pull|from|of):)", re.I | re.M
)
# `landings` calls any other wording of a backport `backport-subject` or `backport-line`.
_TOOL_RULES = {
    "cherry-pick-trailer": "cherry-pick-trailer",
    "github-pull-trailer": "github-pull",
    "pr-url-trailer": "pr-url",
    "upstream-commit": "upstream-commit",
    "patchback-title": "patchback-title",
    "inherited-number": "kept-number",
    "inherited-merge": "kept-number",
}

_QUOTING = pattern(
    r'(?:^|[\]):] ?)(?:(?:partial(?:ly)? )?revert(?:s|ed)?:? "(?P<reverted>.*)"'
    r'|re-?(?:land|apply):? "(?P<reapplied>.*)")',
    re.I,
)
_ROUTINE = pattern(r"(?:\w+\(deps[\w-]*\): )?(?:bump|release|update \S+$)|v?\d+\.\d", re.I)
_MAY_BE_MARKED = pattern(r"^[\[(v\d]|^release|back-?port|cherry|[)\]]$", re.I)
# A form's unused field, such as `BREAKING CHANGE: none`, announces nothing.
_BREAKING = pattern(r"^BREAKING[ -]CHANGES?:\s*+(?!(?i:none|no|n/a)?\.?$)", re.M)
_LAST_NUMBERS = pattern(r"(?: ?\(#\d{1,9}\)){1,9}$", re.NOFLAG)


def read_message(repo: str, sha: str, message: str, *, host: str = "github.com") -> list[Statement]:
    """Return what a commit says that it lands, backports, reverts and lands again.

    The pull request that it landed comes first. A copy may keep that mark from its original.
    """
    message = without_changelogs(message.replace("\r\n", "\n"))
    subject, body = _split(message)
    found = read_landings(repo, message, host=host)
    if _may_state_more(message):
        own = parse_id(found[0].target) if found else None
        number = own.number if own else None
        found += _in_words(Change(repo, number, subject, _INDENT.sub("", body), host, sha))
    loose: list[Statement] = []
    if _KEPT_NUMBER.search(subject):
        stated = title_prose(subject).stated
        loose += _matches("backport_of", "kept-number", _KEPT_NUMBER.finditer(stated), repo, host)
    if "* " in body:
        loose += _matches("backport_of", "listed-number", _LISTED_NUMBER.finditer(body), repo, host)
    return _with_new_targets(found, loose)


def read_landings(repo: str, message: str, *, host: str = "github.com") -> list[Statement]:
    """Return only the statements with the relation "lands", the commit's own first."""
    subject, body = _split(message)
    found: list[Statement] = []
    if re.search("pr-url:|request", body.lower()):
        for rule, trailer in _LANDING_TRAILERS.items():
            found += _matches("lands", rule, trailer.finditer(body), repo, host)
    for rule, mark in _LANDING_SUBJECTS.items():
        found += _matches("lands", rule, mark.finditer(subject), repo, host)
    return _with_new_targets([], found)


def _split(message: str) -> tuple[str, str]:
    subject, _, body = message.partition("\n")
    return subject[:LONGEST_TITLE].strip(), body


def _with_new_targets(found: list[Statement], more: list[Statement]) -> list[Statement]:
    named = {key_of(statement.target) for statement in found}
    for statement in more:
        if key_of(statement.target) not in named:
            named.add(key_of(statement.target))
            found.append(statement)
    return found


def _matches(
    relation: StatedRelation, rule: str, matches: Iterable[re.Match[str]], repo: str, host: str
) -> Iterator[Statement]:
    for match in matches:
        words = " ".join(match[0][:400].split())
        for reference in references(match.string, host, *match.span("targets")):
            yield Statement(relation, reference.id_from(repo), rule, words)


def _may_state_more(message: str) -> bool:
    # A tag such as `[1.x]` lets looser wordings count, and they have no keyword.
    if message.startswith("["):
        return True
    if not message.isascii():
        return True
    return bool(_KEYWORD.search(message.lower()))


def _in_words(change: Change) -> Iterator[Statement]:
    for statement in Reader(change).read("backport_of", "reverts", "relands"):
        if statement.relation == "backport_of":
            yield replace(statement, rule=_how_copied(statement, change.title))
        elif statement.relation == "relands":
            yield replace(statement, rule="reland")
        elif statement.rule != "git-revert" or not _lists_undone_revert(change):
            yield statement


def _lists_undone_revert(change: Change) -> bool:
    """Whether it is a squash that lists a revert together with the commit that undid it."""
    if change.undoing.is_revert or change.undoing.is_reland:
        return False
    return bool(_LISTED_UNDOING.search(change.body))


def _how_copied(statement: Statement, subject: str) -> str:
    """Return the name that `landings` has for the rule."""
    if statement.rule in _TOOL_RULES:
        return _TOOL_RULES[statement.rule]
    if statement.text.lower().startswith("rebased-from"):
        return "rebased-from"
    return "backport-subject" if statement.text in subject else "backport-line"


def quoted_subject(subject: str) -> str | None:
    """Return the subject that a revert's subject quotes."""
    return _quoted(subject, "reverted")


def reapplied_subject(subject: str) -> str | None:
    """Return the subject that one such as `Reapply "Mend it"` quotes."""
    return _quoted(subject, "reapplied")


def _quoted(subject: str, group: str) -> str | None:
    if '"' not in subject:
        return None
    quoting = _QUOTING.search(subject[:LONGEST_TITLE])
    return quoting[group] if quoting else None


@lru_cache(maxsize=4096)
def bare_subject(subject: str) -> str:
    """Return a subject without its numbers, backport markers and case."""
    subject = _LAST_NUMBERS.sub("", subject)
    if _MAY_BE_MARKED.search(subject):
        return bare_title(subject).title
    return " ".join(subject.replace("`", "").casefold().split())


def has_breaking_footer(text: str) -> bool:
    """Whether the author's own words have the footer that Conventional Commits defines."""
    if "BREAKING" not in text:
        return False
    return bool(_BREAKING.search(prose(text)))


def are_alike(one: str, other: str) -> bool:
    """Whether two titles share more than half of the words of the shorter."""
    words = set(re.findall(r"\w+", bare_subject(one)))
    other_words = set(re.findall(r"\w+", bare_subject(other)))
    return 2 * len(words & other_words) > min(len(words), len(other_words))


def is_routine(subject: str) -> bool:
    """Whether it is a version bump or the like, which tools make for each branch on its own."""
    return bool(_ROUTINE.match(bare_subject(subject)))
