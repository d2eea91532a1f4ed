"""Reads a commit's message, by the rules for a pull request and by its `(#N)` and trailers."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from prcrawl.relations.text.change import Change
from prcrawl.relations.text.markdown import prose
from prcrawl.relations.text.phrases import FLAGS
from prcrawl.relations.text.reading import Reader
from prcrawl.relations.text.references import NUMBER, references
from prcrawl.relations.text.rules import KEYWORDS
from prcrawl.relations.text.statements import Statement, key_of
from prcrawl.relations.text.titles import LONGEST_TITLE, bare_title, title_prose
from prcrawl.urls import parse_id

# People also write such a number for a change that they only refer to.
LOOSE_RULES = frozenset({"kept-number", "listed-number"})

_NUMBERS = r"(?P<targets>(?:\#|gh-)\d{1,9}+(?:(?:[,/]|,?\ and)?\ ?\#\d{1,9}+)*+)"
_TRAILER = rf":\ *+(?P<targets>{NUMBER})"
# The marks of a landing, by rule. The first that matches names the commit's own pull request.
_LANDING_TRAILERS = {
    rule: re.compile(rf"^[\ \t]{{0,9}}+{key}{_TRAILER}", FLAGS | re.M)
    for rule, key in (
        ("backport-pr-url", "backport-pr-url"),
        ("pr-url", "pr-url"),
        ("pull-request-resolved", r"pull[\ -]request(?:[\ -]resolved)?"),
    )
}
_LANDING_SUBJECTS = {
    "merge-subject": re.compile(
        r"^(?:auto\ |rollup\ )?merge\ (?:pull\ request\ |pr\ |of\ )?"
        rf"(?P<targets>{NUMBER}(?:(?:,|,?\ and)?\ \#\d{{1,9}}+)*+)",
        FLAGS,
    ),
    "kept-number": re.compile(rf"\({_NUMBERS}\)\.?$", FLAGS),
}
_WORDS = "|".join(KEYWORDS[name].pattern for name in ("backport_of", "reverts", "relands"))
# In ASCII a keyword starts a word, and trying it only there is several times as fast.
_KEYWORD = re.compile(rf"\b(?=[a-z])(?:{_WORDS})", re.X | re.A)
_KEPT_NUMBER = re.compile(rf"\({_NUMBERS}\)(?!\.?$)", FLAGS)
# A squash lists the subjects of its commits.
_LISTED_NUMBER = re.compile(
    rf"^\*\ (?!revert|reapply)[^\n]{{1,300}}?\({_NUMBERS}\)(?=(?:\ \(\#\d+\)){{0,9}}$)",
    FLAGS | re.M,
)
_LISTED_UNDOING = re.compile(r'^\* (?:Revert "Revert|Reapply) "', re.M)
# A tool's line that a squash has indented is not the code that Markdown takes it for.
_INDENT = re.compile(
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

_QUOTING = re.compile(
    r'(?:^|[\]):] ?)(?:(?P<revert>(?:partial(?:ly)? )?revert(?:s|ed)?)|re-?land|re-?apply):? "'
    r'(?P<subject>.*)"',
    re.I,
)
_ROUTINE = re.compile(r"(?:\w+\(deps[\w-]*\): )?(?:bump|release|update \S+$)|v?\d+\.\d", re.I)
_MAY_BE_MARKED = re.compile(r"^[\[(v\d]|^release|back-?port|cherry|[)\]]$", re.I)
# A form's unused field, such as `BREAKING CHANGE: none`, announces nothing.
_BREAKING = re.compile(r"^BREAKING[ -]CHANGES?:\s*+(?!(?i:none|no|n/a)?\.?$)", re.M)
_LAST_NUMBERS = re.compile(r"(?: ?\(#\d{1,9}\)){1,9}$")


def read_message(repo: str, sha: str, message: str, *, host: str = "github.com") -> list[Statement]:
    """Return what a commit says that it lands, backports, reverts and lands again.

    The pull request that it landed comes first. A copy may keep that mark from its original.
    """
    subject, _, body = message.replace("\r\n", "\n").partition("\n")
    subject = subject[:LONGEST_TITLE].strip()
    found = read_landings(repo, message, host=host)
    if _may_state_more(message):
        own = parse_id(found[0].target) if found else None
        change = Change(
            repo, own.number if own else None, subject, _INDENT.sub("", body), sha, host
        )
        found += _in_words(change)
    named = {key_of(statement.target) for statement in found}
    for statement in _loose_numbers(repo, subject, body, host):
        if key_of(statement.target) not in named:
            named.add(key_of(statement.target))
            found.append(statement)
    return found


def read_landings(repo: str, message: str, *, host: str = "github.com") -> list[Statement]:
    """Return only the statements with the relation "lands", the commit's own first."""
    subject, _, body = message.partition("\n")
    found: list[Statement] = []
    lowered = body.lower()
    if "pr-url:" in lowered or "request" in lowered:
        for rule, pattern in _LANDING_TRAILERS.items():
            found += _matches(Statement("lands", "", rule, ""), pattern, body, repo, host)
    for rule, pattern in _LANDING_SUBJECTS.items():
        said = Statement("lands", "", rule, "")
        found += _matches(said, pattern, subject[:LONGEST_TITLE].strip(), repo, host)
    distinct: dict[str, Statement] = {}
    for statement in found:
        distinct.setdefault(key_of(statement.target), statement)
    return list(distinct.values())


def _matches(
    said: Statement, pattern: re.Pattern[str], text: str, repo: str, host: str
) -> Iterator[Statement]:
    for match in pattern.finditer(text):
        words = " ".join(match[0][:400].split())
        for reference in references(text, host, *match.span("targets")):
            yield Statement(said.relation, reference.id_from(repo), said.rule, words)


def _may_state_more(message: str) -> bool:
    # A tag such as `[1.x]` lets looser wordings count, and they have no keyword.
    if message.startswith("["):
        return True
    return not message.isascii() or bool(_KEYWORD.search(message.lower()))


def _in_words(change: Change) -> Iterator[Statement]:
    # A squash may list a revert together with the commit that undid it.
    is_undone = not change.undoing and _LISTED_UNDOING.search(change.body)
    for statement in Reader(change).read("reverts", "backport_of", "relands"):
        if statement.relation == "backport_of":
            yield replace(statement, rule=_how_copied(statement, change.title))
        elif statement.relation == "relands":
            yield replace(statement, rule="reland")
        elif not (is_undone and statement.rule == "git-revert"):
            yield statement


def _how_copied(statement: Statement, subject: str) -> str:
    """Return the name that `landings` has for the rule."""
    if statement.rule in _TOOL_RULES:
        return _TOOL_RULES[statement.rule]
    if statement.text.lower().startswith("rebased-from"):
        return "rebased-from"
    return "backport-subject" if statement.text in subject else "backport-line"


def _loose_numbers(repo: str, subject: str, body: str, host: str) -> Iterator[Statement]:
    if _KEPT_NUMBER.search(subject):
        said = Statement("backport_of", "", "kept-number", "")
        yield from _matches(said, _KEPT_NUMBER, title_prose(subject).stated, repo, host)
    if "* " in body:
        said = Statement("backport_of", "", "listed-number", "")
        yield from _matches(said, _LISTED_NUMBER, body, repo, host)


def quoted_subject(subject: str) -> str | None:
    """Return the subject that a revert's subject quotes."""
    quoting = _quoting(subject)
    return quoting["subject"] if quoting and quoting["revert"] else None


def reapplied_subject(subject: str) -> str | None:
    """Return the subject that one such as `Reapply "Mend it"` quotes."""
    quoting = _quoting(subject)
    return quoting["subject"] if quoting and not quoting["revert"] else None


def _quoting(subject: str) -> re.Match[str] | None:
    return _QUOTING.search(subject[:LONGEST_TITLE]) if '"' in subject else None


@lru_cache(maxsize=4096)
def bare_subject(subject: str) -> str:
    """Return a subject without its numbers, backport markers and case."""
    subject = _LAST_NUMBERS.sub("", subject)
    if _MAY_BE_MARKED.search(subject):
        return bare_title(subject).title
    return " ".join(subject.replace("`", "").casefold().split())


def has_breaking_footer(text: str) -> bool:
    """Whether the author's own words have the footer that Conventional Commits defines."""
    return "BREAKING" in text and bool(_BREAKING.search(prose(text)))


def are_alike(one: str, other: str) -> bool:
    """Whether two titles share more than half of the words of the shorter."""
    words = set(re.findall(r"\w+", bare_subject(one)))
    other_words = set(re.findall(r"\w+", bare_subject(other)))
    return 2 * len(words & other_words) > min(len(words), len(other_words))


def is_routine(subject: str) -> bool:
    """Whether it is a version bump or the like, which tools make for each branch on its own."""
    return bool(_ROUTINE.match(bare_subject(subject)))
