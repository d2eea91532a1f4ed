"""What a comment on an original says about its backports: asked for, created or failed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from prcrawl.relations.text.markdown import read_prose
from prcrawl.relations.text.references import references

NoticeKind = Literal["created", "failed", "asked"]


@dataclass(slots=True, frozen=True)
class Notice:
    kind: NoticeKind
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
    # A person's own account starts a clause. Any other word could negate, wish or name another PR.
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
    name: str
    kind: NoticeKind
    # Lower-case words, with `|` between alternatives. A comment without them is not parsed.
    cue: str
    wording: str
    # What may follow it, any number of times, and say the same of another branch.
    more: str | None = None
    # A heading that names no branch counts only if nothing beneath it does.
    fallback: bool = False

    def matches(self, text: str) -> Iterator[re.Match[str]]:
        for match in compiled(self.wording).finditer(text):
            yield match
            while self.more and (further := compiled(self.more).match(text, match.end())):
                yield (match := further)


@cache
def compiled(wording: str) -> re.Pattern[str]:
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
    Rule("sorenlouv-promise", "asked", "starting backport",
         r"^Starting backport for target branches: <B, B>"),
    Rule("tibdex-failed", "failed", "the backport to", r"^The backport to <B> failed"),
    Rule("bedevere-created", "created", "is a backport of this",
         r"^<M> is a backport of this pull request to the <B>"),
    Rule("miss-islington-promise", "asked", "working now to backport",
         r"I['’]m working now to backport this PR to:? <B, B>"),
    Rule("miss-islington-conflict", "failed", "could not cleanly backport",
         r"I could not cleanly backport this to <B>"),
    Rule("miss-islington-trouble", "failed", "i had trouble",
         r"^Sorry\b<...>I had trouble (?:checking out the <B> backport branch"
         r"|completing the backport)"),
    Rule("mergify-command", "asked", "@mergify", r"^@Mergify(?:io)? backport <B B>"),
    Rule("mergify-created", "created", "has been created for branch",
         r"^<M><...> has been created for branch <B>"),
    Rule("mergify-failed", "failed", "backport to branch", r"^Backport to branch <B> failed"),
    Rule("mergify-none", "failed", "no backport ha",
         r"^\W{0,3}No backport ha(?:ve|s) been created", fallback=True),
    Rule("meeseeksdev-command", "asked", "@meeseeks",
         r"^@meeseeks(?:dev|box|machine)(?:\[bot\])?,? (?:please )?backport (?:to )?<B, B>"),
    # The branch shows only in the manual steps, most of which are code.
    Rule("meeseeksdev-failed", "failed", "mrmeeseeks",
         r"^Owee, I['’]m MrMeeseeks(?:[\s\S]{0,2000}?Make a PR against branch <B>)?"),
    Rule("patchback-created", "created", "backport pr created",
         r"^Backport to <B>: 💚 backport PR created(?:[\s\S]{0,600}?^Backported as <M>)?"),
    Rule("patchback-failed", "failed", "💔", r"^Backport to <B>: 💔"),
    Rule("trop-command", "asked", "/trop run", r"^/trop run backport(?:-to <B B>|$)"),
    Rule("trop-created", "created", "backported this pr to",
         r"(?:automatically|manually) backported this PR to <B>, please check out <M>"),
    Rule("trop-failed", "failed", "unable to backport", r"I was unable to backport this PR to <B>"),
    Rule("prow-command", "asked", "/cherry", r"^/cherry-?pick <B B>$"),
    Rule("prow-promise", "asked", "once the present pr merges",
         r"once the present PR merges, I will cherry-pick it on top of <B>"),
    Rule("prow-created", "created", "new pull request created",
         r"^(?:@[\w-]{1,39}: )?new pull request created: <M>"),
    Rule("prow-conflict", "failed", "failed to apply on top",
         r"#\d{1,9} failed to apply on top of branch <B>"),
    Rule("prow-failed", "failed", "new pull request could not",
         r"^(?:@[\w-]{1,39}: )?new pull request could not be created"),
    Rule("backport-command", "asked", "/backport", r"^/backport(?: (?:to )?<B B>)?$"),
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

_CUES = {cue for rule in RULES for cue in rule.cue.split("|")}
_SHORTEST_CUES = [cue for cue in _CUES if not any(other in cue for other in _CUES - {cue})]
_NOT_A_BRANCH = frozenset({"and", "to", "please", "cancel"})
_LONGEST_TEXT = 200


def may_state(text: str) -> bool:
    """False if no comment within the text can hold a notice."""
    lowered = text.lower()
    return any(cue in lowered for cue in _SHORTEST_CUES)


def read_comment(repo: str, body: str | None, host: str = "github.com") -> list[Notice]:
    """What the comment states, in its order and each thing once."""
    if not body or not may_state(body) or not _cued_by(body):
        return []
    # A branch may be inline code, but the words around it may not.
    words = read_prose(body)
    rules, text = _cued_by(words.stated), _plain_lines(words.shown)
    found: list[tuple[int, Notice]] = []
    for rule in sorted(rules, key=lambda rule: rule.fallback):
        if not (rule.fallback and any(notice.kind == rule.kind for _, notice in found)):
            for match in rule.matches(text):
                found += ((match.start(), each) for each in _notices(rule, match, repo, host))
    with_branch = {
        notice.backport.lower() for _, notice in found if notice.branch and notice.backport
    }
    distinct: dict[tuple[object, ...], Notice] = {}
    for _, notice in sorted(found, key=lambda pair: pair[0]):
        backport = (notice.backport or "").lower()
        if notice.branch or backport not in with_branch:
            distinct.setdefault((notice.kind, notice.branch, backport), notice)
    return list(distinct.values())


def _cued_by(text: str) -> list[Rule]:
    lowered = text.lower()
    return [rule for rule in RULES if any(cue in lowered for cue in rule.cue.split("|"))]


def _plain_lines(text: str) -> str:
    text = text.replace("|", " | ")
    lines = (" ".join(line.split()).removeprefix("- ").strip("| ") for line in text.split("\n"))
    return "\n".join(filter(None, lines))


def _notices(rule: Rule, match: re.Match[str], repo: str, host: str) -> Iterator[Notice]:
    groups = match.groupdict()
    names = (name.rstrip("./") for name in re.findall(_NAME, groups.get("branches") or ""))
    branches = [name for name in names if name.lower() not in _NOT_A_BRANCH]
    written = groups.get("backports") or ""
    backports = [reference.id_from(repo) for reference in references(written, host)]
    if (written and not backports) or (groups.get("branches") and not branches):
        return
    words = " ".join(match[0].split())[:_LONGEST_TEXT]
    told: Sequence[str | None] = backports
    for backport in told or [None]:
        for branch in branches if branches and len(backports) < 2 else [None]:
            yield Notice(rule.kind, branch, backport, rule.name, words)
