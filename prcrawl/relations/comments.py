"""Reads from a comment that a backport was requested, was created or failed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from prcrawl.relations.comment_commands import KEYWORDS, Command, read_commands, read_wishes
from prcrawl.relations.comment_rules import NAME, RULES, Rule, StatementKind
from prcrawl.relations.text.markdown import read_prose
from prcrawl.relations.text.references import references


@dataclass(slots=True, frozen=True)
class CommentStatement:
    """One thing that a comment says about a backport, with the rule and words that show it."""

    kind: StatementKind
    branch: str | None
    # The id of the backport. Only `created` has one, and not always.
    backport: str | None
    rule: str
    text: str


_KEYWORDS = {word for rule in RULES for word in rule.keywords.split("|")} | {*KEYWORDS}
_SHORTEST_KEYWORDS = [
    word for word in _KEYWORDS if not any(other in word for other in _KEYWORDS - {word})
]
_NOT_A_BRANCH = frozenset({"and", "to", "please", "cancel"})
_LONGEST_TEXT = 200


def may_mention_backport(text: str) -> bool:
    """Whether the text has a keyword of any rule, so that most texts need no parsing."""
    lowered = text.lower()
    return any(word in lowered for word in _SHORTEST_KEYWORDS)


def read_comment(repo: str, body: str | None, host: str = "github.com") -> list[CommentStatement]:
    """Return the comment's statements without repeats: its commands, then the rest in order."""
    if not body or not may_mention_backport(body):
        return []
    # A branch may be inline code, but the words around it may not.
    prose = read_prose(body)
    rules, text = _rules_with_keywords_in(prose.stated), _plain_lines(prose.shown)
    found = [(-1, statement) for statement in _requests(read_commands(prose), "command")]
    for rule in sorted(rules, key=lambda rule: rule.fallback):
        if not (rule.fallback and any(statement.kind == rule.kind for _, statement in found)):
            for match in rule.matches(text):
                found += ((match.start(), each) for each in _statements(rule, match, repo, host))
    # A bot that reports a failure also says "please backport this by hand", which asks nothing new.
    if all(statement.kind == "created" for _, statement in found):
        found += [(-1, statement) for statement in _requests(read_wishes(prose), "sentence")]
    with_branch = {
        statement.backport.lower()
        for _, statement in found
        if statement.branch and statement.backport
    }
    distinct: dict[tuple[object, ...], CommentStatement] = {}
    for _, statement in sorted(found, key=lambda pair: pair[0]):
        backport = (statement.backport or "").lower()
        if statement.branch or backport not in with_branch:
            distinct.setdefault((statement.kind, statement.branch, backport), statement)
    return list(distinct.values())


def _requests(commands: Iterable[Command], rule: str) -> Iterator[CommentStatement]:
    for command in commands:
        text = command.line[:_LONGEST_TEXT]
        for branch in command.branches:
            yield CommentStatement("requested", branch, None, rule, text)
        if not command.is_understood:
            yield CommentStatement("unplaced", None, None, rule, text)
        elif not command.branches:
            yield CommentStatement("requested", None, None, rule, text)


def _rules_with_keywords_in(text: str) -> list[Rule]:
    lowered = text.lower()
    return [rule for rule in RULES if any(word in lowered for word in rule.keywords.split("|"))]


def _plain_lines(text: str) -> str:
    """Remove bullets and empty lines, and even out the spacing, as the rules expect."""
    text = text.replace("|", " | ")
    lines = (" ".join(line.split()).removeprefix("- ").strip("| ") for line in text.split("\n"))
    return "\n".join(filter(None, lines))


def _statements(
    rule: Rule, match: re.Match[str], repo: str, host: str
) -> Iterator[CommentStatement]:
    groups = match.groupdict()
    names = (name.rstrip("./") for name in re.findall(NAME, groups.get("branches") or ""))
    branches = [name for name in names if name.lower() not in _NOT_A_BRANCH]
    written = groups.get("backports") or ""
    backports = [reference.id_from(repo) for reference in references(written, host)]
    if (written and not backports) or (groups.get("branches") and not branches):
        return
    words = " ".join(match[0].split())[:_LONGEST_TEXT]
    named: Sequence[str | None] = backports
    for backport in named or [None]:
        for branch in branches if branches and len(backports) < 2 else [None]:
            yield CommentStatement(rule.kind, branch, backport, rule.name, words)
