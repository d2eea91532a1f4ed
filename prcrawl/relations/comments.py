"""Reads from a comment that a backport was requested, was created or failed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from prcrawl.relations.text.markdown import read_prose
from prcrawl.relations.text.references import references

StatementKind = Literal["created", "failed", "requested"]


@dataclass(slots=True, frozen=True)
class CommentStatement:
    """One thing that a comment says about a backport, with the rule and words that show it."""

    kind: StatementKind
    branch: str | None
    # The id of the backport. Only `created` has one, and not always.
    backport: str | None
    rule: str
    text: str


# Every repeat is bounded, so that a match costs the same in a comment of any length.
_NAME = r"\w[\w./+-]{0,199}+"
_QUOTED = rf"[`\"'“]?{_NAME}[`\"'”]?"
_REF = (
    r"(?:https?://[\w.:-]{1,99}+/[\w.-]{1,99}+/[\w.-]{1,100}+/(?:pull|issues)/"
    r"|[\w-]{1,39}+/[\w.-]{1,100}+#|#|GH-)[1-9][0-9]{0,8}+\b"
)
_AND = r"(?:,? and |, ?| & )"
_TO_IN = (
    r"(?:to|into|onto) (?:the )?(?:branch )?<B>(?: branch)?"
    r"(?: in| via| as| with|:|, see) (?:PR )?<M>"
)
_PARTS = {
    "<B>": rf"(?P<branches>{_QUOTED})",
    "<B, B>": rf"(?P<branches>{_QUOTED}(?:{_AND}{_QUOTED}){{0,19}})",
    "<B B>": rf"(?P<branches>{_QUOTED}(?:,? {_QUOTED}){{0,19}})",
    "<M>": rf"(?P<backports>{_REF})",
    "<M, M>": rf"(?P<backports>{_REF}(?:{_AND}{_REF}){{0,19}})",
    "<...>": r"[^\n]{0,300}?",
    # Only these words may precede "backported". Others could negate it or name another PR.
    "<done>": (
        r"(?:^|(?<=[.!,;:] )|(?<=\())(?:(?:this|that|it|these|the|pr|change|changes|fix|patch|i|we"
        r"|(?:i|we)['’]ve|it['’]s|is|was|were|has|have|been|being|got|now|also|already|just|and"
        r"|merged|manually|successfully|cleanly) ){0,8}"
    ),
    "<backported>": r"(?:back-?ported|cherry[- ]?picked)(?: (?:this|it|manually)){0,2}",
    "<no question>": r"(?!(?:[^.!?\n]|\.\w){0,200}\?)",
}


@dataclass(slots=True, frozen=True)
class Rule:
    """One way in which a bot or a person words a statement about a backport."""

    name: str
    kind: StatementKind
    # Lower-case words, with `|` between alternatives. A comment without them is not parsed.
    keywords: str
    wording: str
    # A pattern that may repeat after `wording`, each time naming a further branch.
    more: str | None = None
    # If set, the rule applies only when no other rule found a statement of the same kind.
    fallback: bool = False

    def matches(self, text: str) -> Iterator[re.Match[str]]:
        for match in compiled(self.wording).finditer(text):
            yield match
            while self.more and (further := compiled(self.more).match(text, match.end())):
                yield (match := further)


@cache
def compiled(wording: str) -> re.Pattern[str]:
    """Compile a rule's wording, after expanding placeholders such as `<B>`."""
    for part, pattern in _PARTS.items():
        wording = wording.replace(part, pattern)
    return re.compile(wording, re.IGNORECASE | re.MULTILINE)


# A wording is matched against lines with no bullets, emphasis or link markup.
# fmt: off
RULES = [
    Rule("korthout-created", "created", "created backport",
         r"^(?:Successfully )?created backport PR for <B>:\s<M>"),
    Rule("korthout-failed", "failed", "backport failed for", r"^Backport failed for <B>"),
    Rule("korthout-push-failed", "failed", "git push to", r"^Git push to \w{1,40} failed for <B>"),
    Rule("korthout-summary-created", "created", "backport",
         r"^<B> \| (?:(?:\W{1,2}|:\w{1,20}:) )?(?:Created|Drafted with conflicts) <M>"),
    Rule("korthout-summary-failed", "failed", "backport-action",
         r"^<B> \| (?:❌|:x:) Failed\b"),
    Rule("sorenlouv-created", "created", "backports", r"^✅ \| <B> \|<...><M>"),
    Rule("sorenlouv-failed", "failed", "backports", r"^❌ \| <B> \|"),
    Rule("sorenlouv-all-failed", "failed", "💔",
         r"^💔 (?:All backports failed|Some backports could not be created|Backport failed)",
         fallback=True),
    Rule("sorenlouv-promise", "requested", "starting backport",
         r"^Starting backport for target branches: <B, B>"),
    Rule("tibdex-failed", "failed", "the backport to", r"^The backport to <B> failed"),
    Rule("bedevere-created", "created", "is a backport of this",
         r"^<M> is a backport of this pull request to the <B>"),
    Rule("miss-islington-promise", "requested", "working now to backport",
         r"I['’]m working now to backport this PR to:? <B, B>"),
    Rule("miss-islington-conflict", "failed", "could not cleanly backport",
         r"I could not cleanly backport this to <B>"),
    Rule("miss-islington-trouble", "failed", "i had trouble",
         r"^Sorry\b<...>I had trouble (?:checking out the <B> backport branch"
         r"|completing the backport)"),
    Rule("mergify-command", "requested", "@mergify", r"^@Mergify(?:io)? backport <B B>"),
    Rule("mergify-created", "created", "has been created for branch",
         r"^<M><...> has been created for branch <B>"),
    Rule("mergify-failed", "failed", "backport to branch", r"^Backport to branch <B> failed"),
    Rule("mergify-none", "failed", "no backport ha",
         r"^\W{0,3}No backport ha(?:ve|s) been created", fallback=True),
    Rule("meeseeksdev-command", "requested", "@meeseeks",
         r"^@meeseeks(?:dev|box|machine)(?:\[bot\])?,? (?:please )?backport (?:to )?<B, B>"),
    # The branch shows only in the manual steps, most of which are code.
    Rule("meeseeksdev-failed", "failed", "mrmeeseeks",
         r"^Owee, I['’]m MrMeeseeks(?:[\s\S]{0,2000}?Make a PR against branch <B>)?"),
    Rule("patchback-created", "created", "backport pr created",
         r"^Backport to <B>: 💚 backport PR created(?:[\s\S]{0,600}?^Backported as <M>)?"),
    Rule("patchback-failed", "failed", "💔", r"^Backport to <B>: 💔"),
    Rule("trop-command", "requested", "/trop run", r"^/trop run backport(?:-to <B B>|$)"),
    Rule("trop-created", "created", "backported this pr to",
         r"(?:automatically|manually) backported this PR to <B>, please check out <M>"),
    Rule("trop-failed", "failed", "unable to backport", r"I was unable to backport this PR to <B>"),
    Rule("prow-command", "requested", "/cherry", r"^/cherry-?pick <B B>$"),
    Rule("prow-promise", "requested", "once the present pr merges",
         r"once the present PR merges, I will cherry-pick it on top of <B>"),
    Rule("prow-created", "created", "new pull request created",
         r"^(?:@[\w-]{1,39}: )?new pull request created: <M>"),
    Rule("prow-conflict", "failed", "failed to apply on top",
         r"#\d{1,9} failed to apply on top of branch <B>"),
    Rule("prow-failed", "failed", "new pull request could not",
         r"^(?:@[\w-]{1,39}: )?new pull request could not be created"),
    Rule("backport-command", "requested", "/backport", r"^/backport(?: (?:to )?<B B>)?$"),
    Rule("backported-to-in", "created", "backported|back-ported|picked",
         rf"<done><backported> {_TO_IN}<no question>", more=f"{_AND}{_TO_IN}"),
    Rule("backported-in", "created", "backported|back-ported|picked",
         r"<done><backported>(?: in| via| as| with|:) (?:PR )?<M, M>"
         r"(?: (?:to|for) (?:the )?(?=[`\"]|[\w./-]{0,40}\d)<B>)?<no question>"),
    Rule("backport-is", "created", "backport",
         r"^(?:A |The )?backport(?: PR)?(?: (?:to|for) <B>)?(?: is(?: open)?)?(?::| in| at)\s<M>"
         r"<no question>"),
]
# fmt: on

_KEYWORDS = {word for rule in RULES for word in rule.keywords.split("|")}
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
    """Return the comment's statements in the order written, without repeats."""
    if not body or not may_mention_backport(body) or not _rules_with_keywords_in(body):
        return []
    # A branch may be inline code, but the words around it may not.
    words = read_prose(body)
    rules, text = _rules_with_keywords_in(words.stated), _plain_lines(words.shown)
    found: list[tuple[int, CommentStatement]] = []
    for rule in sorted(rules, key=lambda rule: rule.fallback):
        if not (rule.fallback and any(statement.kind == rule.kind for _, statement in found)):
            for match in rule.matches(text):
                found += ((match.start(), each) for each in _statements(rule, match, repo, host))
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
    names = (name.rstrip("./") for name in re.findall(_NAME, groups.get("branches") or ""))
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
