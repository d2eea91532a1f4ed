"""The conventions by which a commit message names other changes. To add one, add a row to `RULES`.

A pattern is verbose and ignores case. Its group `shas` or `numbers` names the targets, and its
group `repo`, if any, names their repository.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from prcrawl.relations.text.titles import LONGEST_TITLE

# `pull` names the pull request that the commit landed, although a copy may keep that mark.
Meaning = Literal["pull", "copies", "reverts"]
# `subject` leaves out the title that a revert quotes. `whole-subject` includes it.
Place = Literal["subject", "whole-subject", "body"]


@dataclass(frozen=True)
class Rule:
    """A pattern, which is tried only on text that holds its keyword."""

    name: str
    meaning: Meaning
    place: Place
    keyword: str
    pattern: str
    # Whether people also write this of a change that they only refer to.
    is_loose: bool = False

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.I | re.X | re.M | re.A)


class Mark(NamedTuple):
    """A pull request's number or a SHA, perhaps shortened, that a message names."""

    rule: Rule
    target: int | str
    text: str
    repo: str | None


_SHA = r"[0-9a-f]{7,64}\b"
_SHAS = rf"(?P<shas>{_SHA}(?:(?:,?\s{{1,9}}(?:and\s)?){_SHA})*+)"
_NUMBERS = r"(?P<numbers>(?:\#|gh-)\d{1,9}\b(?:(?:,|,?\ and)?\ ?\#\d{1,9}\b)*+)"
_REPO = r"(?P<repo>[\w.-]{1,100}/[\w.-]{1,100})"
_PULL = rf"(?:(?:https?://[^/\s]+/)?{_REPO}(?:/pull/|\#)|\#)(?P<numbers>\d{{1,9}})\b"
_LINE = r"^[\ \t]{0,9}"
_REVERT = r"(?:^|[\]):]\ ?)(?:partial(?:ly)?\ )?revert(?:s|ed)?:?\ "
_RELAND = r"(?:^|[\]):]\ ?)(?:re-?land|re-?apply):?\ "

# Of the `pull` rules that match, the first names the commit's own pull request.
# fmt: off
RULES = (
    Rule("backport-pr-url", "pull", "body", "backport-pr-url",
         rf"{_LINE}backport-pr-url:\ *{_PULL}"),
    Rule("pr-url", "pull", "body", "pr-url", rf"{_LINE}pr-url:\ *{_PULL}"),
    Rule("pull-request-resolved", "pull", "body", "request",
         rf"{_LINE}(?:pull[\ -]request(?:\ resolved)?):\ *{_PULL}"),
    Rule("merge-subject", "pull", "subject", "merge",
         rf"^(?:auto\ |rollup\ )?merge\ (?:pull\ request\ |pr\ |of\ )?{_REPO}?{_NUMBERS}"),
    Rule("kept-number", "pull", "subject", ")", rf"\({_NUMBERS}\)\.?$", is_loose=True),
    Rule("cherry-pick-trailer", "copies", "body", "cherry",
         rf"(?:{_LINE}|\()cherry[-\ ]picked\ from\s(?:commits?\s)?{_SHAS}"),
    Rule("rebased-from", "copies", "body", "rebased-from", rf"{_LINE}rebased-from:\ *{_SHAS}"),
    Rule("upstream-commit", "copies", "body", "upstream",
         rf"{_LINE}(?:\[\ ?upstream\ commit\ |commit\ (?=\w+\ upstream\b)){_SHAS}"),
    Rule("github-pull", "copies", "body", "github-pull", rf"{_LINE}github-pull:\ *{_PULL}"),
    Rule("patchback-title", "copies", "subject", "backport]",
         r"\[pr\ \#(?P<numbers>\d{1,9})/\w+\ backport\]"),
    Rule("backport-subject", "copies", "subject", "",
         rf"\b(?:back-?port(?:s|ed)?|bp|cherry[-\ ]pick)(?:\ of)?:?\ (?:prs?\ )?{_NUMBERS}"),
    Rule("backport-line", "copies", "body", "backport",
         rf"{_LINE}(?:this\ is\ a\ )?backports?(?:[\ -]of)?:?\ (?:pr\ )?{_PULL}"),
    Rule("backport-line", "copies", "body", "backport",
         rf"{_LINE}\(?backport(?:ed|s)?(?:[\ -](?:of|from))?:?\ (?:commit\ )?{_SHAS}"),
    Rule("kept-number", "copies", "subject", ")", rf"\({_NUMBERS}\)(?!\.?$)", is_loose=True),
    # A squash lists the subjects of its commits.
    Rule("listed-number", "copies", "body", "* ",
         rf"^\*\ (?!revert|reapply)[^\n]{{1,300}}?\({_NUMBERS}\)(?=(?:\ \(\#\d+\))*$)",
         is_loose=True),
    Rule("reland", "copies", "whole-subject", "re", rf"{_RELAND}\"[^\"]*\({_NUMBERS}\)\""),
    Rule("git-revert", "reverts", "body", "reverts",
         rf"\bthis\s(?:\w+ly\s|commit\s)?reverts\s(?:parts?\sof\s)?(?:commits?\s)?{_SHAS}"),
    Rule("revert-line", "reverts", "body", "reverts", rf"{_LINE}(?:this\ )?reverts\ {_PULL}"),
    Rule("revert-title", "reverts", "whole-subject", "revert",
         rf"{_REVERT}\".*\({_NUMBERS}\)\"(?=[^\"]*$)"),
    Rule("revert-title", "reverts", "whole-subject", "revert",
         rf"{_REVERT}(?:\"merge\ pull\ request\ |pr\ )?{_NUMBERS}"),
    Rule("revert-title", "reverts", "subject", "revert",
         rf"{_REVERT}[^\"(]+\({_NUMBERS}\)(?=\ \(\#\d+\)$)", is_loose=True),
)
# fmt: on

_QUOTING = re.compile(rf"(?:(?P<revert>{_REVERT})|{_RELAND})\"(?P<title>.*)\"", re.I | re.X)
_PARTIAL = re.compile(
    r"\bpart(?:ial|ially|ly)\ (?:revert|back-?port|cherry)|\b(?:reverts?|backports?)\ parts?\ of\b",
    re.I,
)
_UNDONE_REVERT = re.compile(r'^\* (?:Revert "Revert|Reapply) "', re.M)


def read_marks(subject: str, body: str) -> tuple[Mark, ...]:
    """Return all that a message names, in the order of `RULES`."""
    own_words = subject = subject[:LONGEST_TITLE]
    if quoting := _QUOTING.search(subject):
        own_words = subject[: quoting.start("title")] + subject[quoting.end("title") :]
    texts = {"subject": own_words, "whole-subject": subject, "body": body}
    lowered = {place: text.lower() for place, text in texts.items()}
    marks = []
    for rule in RULES:
        if rule.keyword not in lowered[rule.place]:
            continue
        # A squash may list a revert together with the commit that undid it.
        if rule.name == "git-revert" and not quoting and _UNDONE_REVERT.search(body):
            continue
        for match in rule.regex.finditer(texts[rule.place]):
            found = match.groupdict()
            targets: list[int | str] = re.findall(_SHA, (found.get("shas") or "").lower())
            targets += map(int, re.findall(r"\d+", found.get("numbers") or ""))
            text = " ".join(match[0].split())[:300]
            marks += [Mark(rule, target, text, found.get("repo")) for target in targets]
    return tuple(marks)


def reverted_subject(subject: str) -> str | None:
    """Return the subject that a revert's subject quotes."""
    quoting = _QUOTING.search(subject[:LONGEST_TITLE]) if '"' in subject else None
    return quoting["title"] if quoting and quoting["revert"] else None


def says_partial(message: str) -> bool:
    """Whether a message says that it copies or reverts only a part of a change."""
    return "art" in message and bool(_PARTIAL.search(message))
