"""Reads a commit's message, by the rules for a pull request and by its `(#N)` and trailers."""

import re
from collections.abc import Mapping
from dataclasses import replace

from prcrawl.relations.text.change import Change
from prcrawl.relations.text.markdown import read_prose, without_changelogs
from prcrawl.relations.text.phrases import NUMBER, pattern, phrase, references
from prcrawl.relations.text.reading import Statement, key_of, statements_of
from prcrawl.relations.text.rules import StatedRelation
from prcrawl.relations.text.titles import LONGEST_TITLE, bare_title
from prcrawl.urls import parse_id

# People also write such a number for a change that they only refer to.
LOOSE_RULES = frozenset({"kept-number", "listed-number", "merge-subject", "pull-request-resolved"})

_NUMBERS = r"(?P<targets>(?:#|gh-)\d{1,9}+(?:(?:[,/]|,? and)? ?#\d{1,9}+)*+)"
_LINE = r"(?m)^[ \t]{0,9}+"
_NAMES = rf": *+(?P<targets>{NUMBER})"
# The marks of a landing, by rule. The first that matches names the commit's own pull request.
_LANDING_TRAILERS = {
    "backport-pr-url": phrase(f"{_LINE}backport-pr-url{_NAMES}"),
    "pr-url": phrase(f"{_LINE}pr-url{_NAMES}"),
    "pull-request-resolved": phrase(rf"{_LINE}pull[ -]request(?:[ -]resolved)?{_NAMES}"),
}
_LANDING_SUBJECTS = {
    "merge-subject": phrase(
        r"^(?:auto |rollup )?merge (?:pull request |pr |of )?"
        rf"(?P<targets>{NUMBER}(?:(?:,|,? and)? #\d{{1,9}}+)*+)"
    ),
    "kept-number": phrase(rf"\({_NUMBERS}\)\.?$"),
}
_KEPT_NUMBER = {"kept-number": phrase(rf"\({_NUMBERS}\)(?!\.?$)")}
# A squash lists the subjects of its commits.
_LISTED_NUMBER = {
    "listed-number": phrase(
        rf"(?m)\* (?<=^\* )(?!revert|reapply)[^\n]{{1,300}}?\({_NUMBERS}\)(?=(?: \(#\d+\)){{0,9}}$)"
    )
}
_LISTED_UNDOING = pattern(r'^\* (?:Revert "Revert|Reapply) "', re.M)
# A tool's line that a squash has indented is not the code that Markdown takes it for.
_INDENT = pattern(
    r"\n[ \t]++(?=\(?cherry.picked from|this reverts|[\w-]{1,20}-(?:url|pull|from|of):)"
)
# `landings` calls any other wording of a backport `backport-subject` or `backport-line`.
_TOOL_RULES = {
    "cherry-pick-trailer": "cherry-pick-trailer",
    "github-pull-trailer": "github-pull",
    "rebased-from-trailer": "rebased-from",
    "pr-url-trailer": "pr-url",
    "upstream-commit": "upstream-commit",
    "patchback-title": "patchback-title",
    "inherited-number": "kept-number",
    "inherited-merge": "kept-number",
}

_QUOTING = pattern(
    r'(?:^|[\]):] ?)(?:(?:partial(?:ly)? )?revert(?:s|ed)?:? "(?P<reverted>.*)"'
    r'|re-?(?:land|apply):? "(?P<reapplied>.*)")'
)
_ROUTINE = pattern(r"(?:\w+\(deps[\w-]*\): )?(?:bump|release|update \S+$)|v?\d+\.\d")
# A form's unused field, such as `BREAKING CHANGE: none`, announces nothing.
_BREAKING = pattern(r"^BREAKING[ -]CHANGES?:\s*+(?!(?i:none|no|n/a)?\.?$)", re.M)


def read_message(repo: str, sha: str, message: str, *, host: str = "github.com") -> list[Statement]:
    """Return what a commit says that it lands, backports, reverts and lands again.

    The pull request that it landed comes first. A copy may keep that mark from its original.
    """
    message = _INDENT.sub("\n", without_changelogs(message.replace("\r\n", "\n")))
    subject, _, body = message.partition("\n")
    found = read_landings(repo, message, host=host)
    own = parse_id(found[0].target) if found else None
    change = Change(repo, own.number if own else None, subject, body, host, sha)
    for said in statements_of(change, "backport_of", "reverts", "relands"):
        if said.rule != "git-revert" or not _lists_undone_revert(change):
            found.append(replace(said, rule=_how(said)))
    _add_marks(found, "backport_of", _KEPT_NUMBER, change.titles[0].stated, repo, host)
    _add_marks(found, "backport_of", _LISTED_NUMBER, body, repo, host)
    return found


def read_landings(repo: str, message: str, *, host: str = "github.com") -> list[Statement]:
    """Return only the statements with the relation "lands", the commit's own first."""
    subject, _, body = message.partition("\n")
    found: list[Statement] = []
    if re.search("pr-url:|request", body.lower()):
        _add_marks(found, "lands", _LANDING_TRAILERS, body, repo, host)
    _add_marks(found, "lands", _LANDING_SUBJECTS, subject[:LONGEST_TITLE].strip(), repo, host)
    return found


def _add_marks(
    found: list[Statement],
    relation: StatedRelation,
    marks: Mapping[str, re.Pattern[str]],
    text: str,
    repo: str,
    host: str,
) -> None:
    """Add a statement for each target that these marks name, unless it has one."""
    named = {key_of(statement.target) for statement in found}
    for rule, mark in marks.items():
        for match in mark.finditer(text):
            words = " ".join(match[0][:400].split())
            for reference in references(text, host, *match.span("targets")):
                target = reference.id_from(repo)
                if key_of(target) not in named:
                    named.add(key_of(target))
                    found.append(Statement(relation, target, rule, words))


def _lists_undone_revert(change: Change) -> bool:
    """Whether it is a squash that lists a revert together with the commit that undid it."""
    if change.undoing.start:
        return False
    return bool(_LISTED_UNDOING.search(change.description))


def _how(said: Statement) -> str:
    """Return the name that `landings` has for the statement's rule."""
    if said.relation == "relands":
        return "reland"
    if said.relation == "reverts":
        return said.rule
    return _TOOL_RULES.get(said.rule, "backport-line" if said.is_in_body else "backport-subject")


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


def bare_subject(subject: str) -> str:
    """Return a subject without its numbers, backport markers and case."""
    return bare_title(subject).title


def has_breaking_footer(text: str) -> bool:
    """Whether the author's own words have the footer that Conventional Commits defines."""
    if "BREAKING" not in text:
        return False
    return bool(_BREAKING.search(read_prose(text).stated))


def are_alike(one: str, other: str) -> bool:
    """Whether two titles share more than half of the words of the shorter."""
    words = set(re.findall(r"\w+", bare_subject(one)))
    other_words = set(re.findall(r"\w+", bare_subject(other)))
    return 2 * len(words & other_words) > min(len(words), len(other_words))


def is_routine(subject: str) -> bool:
    """Whether it is a version bump or the like, which tools make for each branch on its own."""
    return bool(_ROUTINE.match(bare_subject(subject)))
