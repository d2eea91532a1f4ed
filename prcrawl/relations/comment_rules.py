"""The wordings in which bots and people say that a backport is promised, was created or failed.

Each bot's rules name the file and commit of its source that they were checked against.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

StatementKind = Literal["created", "failed", "requested", "unplaced"]

# Every repeat is bounded, so that a match costs the same in a comment of any length.
NAME = r"\w[\w./+-]{0,199}+"
_QUOTED = rf"[`\"'“]?{NAME}[`\"'”]?"
_REF = (
    r"(?:https?://[\w.:-]{1,99}+/[\w.-]{1,99}+/[\w.-]{1,100}+/(?:pull|issues)/"
    r"|[\w-]{1,39}+/[\w.-]{1,100}+#|#|GH-)[1-9][0-9]{0,8}+\b"
)
_AND = r"(?:,? and |, ?| & )"
_TO = r"(?:to|into|onto|on) (?:the )?(?:branch )?"
_IN = r"(?: branch)?(?: in| via| as| with| by|:|, see| -| –| ->| →) (?:PR )?<M>"
# Where any word could stand, only code or a name with a digit is taken for a branch.
_LIKE_BRANCH = r"(?=[`\"]|[\w./-]{0,40}\d)"
_FOR_BACKPORT = r"for (?:a )?back-?port(?:ing)?"
_PARTS = {
    # A line of a list: a pull request, with its branch before or after it. Nothing may follow, as
    # it could say that this one was not taken.
    "<row>": (
        rf"(?:\[x] )?(?:(?:{_TO})?<B>(?: branch)?(?: in| via| as|:| -| –| ->| →)? )?<M>"
        r"(?: \(\S{0,40}\d\S{0,40}\)| (?:to|for) \S{1,80})?[.,]?$"
    ),
    # prow's reply starts with the commenter's login, or says that a label caused it.
    "<prow>": r"(?:@[\w-]{1,39}: |In response to a cherrypick label: )",
    "<B>": rf"(?P<branches>{_QUOTED})",
    "<B, B>": rf"(?P<branches>{_QUOTED}(?:{_AND}{_QUOTED}){{0,19}})",
    "<M>": rf"(?P<backports>{_REF})",
    "<M, M>": rf"(?P<backports>{_REF}(?:(?:{_AND}| ?/ ?){_REF}){{0,19}})",
    "<...>": r"[^\n]{0,300}?",
    # Only these words may precede "backported". Others could negate it or name another PR.
    "<done>": (
        r"(?:^|(?<=[.!,;:] )|(?<=\())(?:(?:this|that|it|these|the|pr|change|changes|fix|patch|i|we"
        r"|(?:i|we)['’]ve|it['’]s|is|was|were|has|have|been|being|got|now|also|already|just|and"
        r"|merged|manually|successfully|cleanly) ){0,8}"
    ),
    "<backported>": r"(?:back-?ported|cherry[- ]?picked)(?: (?:this|it|manually|back)){0,2}",
    "<added>": r"(?:added|included)(?: this| it)?",
    "<no doubt>": (
        r"(?!(?:[^.!?\n]|\.\w){0,200}(?:\?|\b(?:I (?:think|guess|hope|believe)|maybe|perhaps"
        r"|probably|not sure|by mistake|if (?:needed|wanted|we|you)|would|but not)\b))"
    ),
}


class Rule(NamedTuple):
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
    # korthout/backport-action: src/legacy-comments.ts at 553846e.
    Rule("korthout-created", "created", "created backport",
         r"^(?:Successfully )?created backport PR for <B>:\s<M>"),
    Rule("korthout-failed", "failed", "backport failed for", r"^Backport failed for <B>"),
    Rule("korthout-push-failed", "failed", "git push to", r"^Git push to \w{1,40} failed for <B>"),
    Rule("korthout-no-pull", "failed", "failed to create pr",
         r"^Backport branch created but failed to create PR"),
    # korthout/backport-action: src/resolve-commits.ts at 553846e.
    Rule("korthout-merge-commits", "failed", "backport failed because",
         r"^Backport failed because\b"),
    # korthout/backport-action: src/comments.ts at 553846e. A target is skipped when its pull
    # request exists already, so that row shows a request too.
    Rule("korthout-summary-created", "created", "backport",
         r"^<B> \| (?:(?:\W{1,2}|:\w{1,20}:) )?(?:Created|Drafted with conflicts) <M>"),
    Rule("korthout-summary-failed", "failed", "backport-action",
         r"^<B> \| (?:(?:\W{1,2}|:x:) )?Failed\b"),
    Rule("korthout-summary-pending", "requested", "backport-action",
         r"^<B> \| (?:(?:\W{1,2}|:\w{1,20}:) )?(?:Pending|Skipped)\b"),
    Rule("korthout-summary-error", "failed", "backport-action",
         r"^Backport-action failed to backport\b", fallback=True),
    # sorenlouv/backport: src/lib/github/v3/create-status-comment.ts at 77217f6.
    Rule("sorenlouv-created", "created", "backports", r"^✅ \| <B> \|<...><M>"),
    Rule("sorenlouv-failed", "failed", "backports", r"^❌ \| <B> \|"),
    Rule("sorenlouv-all-failed", "failed", "💔",
         r"^💔 (?:All backports failed|Some backports could not be created|Backport failed)",
         fallback=True),
    # elastic/kibana-github-actions, which runs the same tool: on-merge/on-merge.ts at 096633e.
    Rule("sorenlouv-promise", "requested", "starting backport",
         r"^Starting backport for target branches: <B, B>"),
    # tibdex/backport: src/backport.ts at 7005ef8. Nextcloud's backportbot words it the same.
    Rule("tibdex-failed", "failed", "the backport to", r"^The backport to <B> failed"),
    # bedevere: bedevere/backport.py at 8f57a31.
    Rule("bedevere-created", "created", "is a backport of",
         r"^<M> is a backport of this pull request to the <B>"),
    # miss-islington: miss_islington/backport_pr.py at 387b8f9.
    Rule("miss-islington-promise", "requested", "working now to backport",
         r"I['’]m working now to backport this PR to:? <B, B>"),
    Rule("miss-islington-retry", "failed", "having trouble backporting",
         r"^I['’]m having trouble backporting to <B>"),
    # miss-islington: miss_islington/tasks.py at 387b8f9.
    Rule("miss-islington-conflict", "failed", "could not cleanly backport",
         r"I could not cleanly backport this to <B>"),
    Rule("miss-islington-trouble", "failed", "i had trouble",
         r"^Sorry\b<...>I had trouble (?:backporting to|checking out the(?= \S{1,200} backport))"
         r" <B>"),
    Rule("miss-islington-unfinished", "failed", "i had trouble",
         r"^Sorry\b<...>I had trouble completing the backport"
         r"(?:[\s\S]{0,300}?needs backport to <B>)?"),
    # Mergify: mergify_engine/actions/copy.py at 0bcd9e9, which its backport action extends.
    Rule("mergify-created", "created", "has been created for branch",
         r"^<M><...> has been created for branch <B>"),
    Rule("mergify-failed", "failed", "to branch", r"^(?:Backport|Copy) to branch <B> failed"),
    Rule("mergify-none", "failed", "no backport ha|no copy ha",
         r"^\W{0,3}No (?:backport|copy) ha(?:ve|s) been created", fallback=True),
    # MeeseeksDev: meeseeksdev/meeseeksbox/commands.py at 0975372. After a conflict, the branch
    # shows only in the manual steps, most of which are code.
    Rule("meeseeksdev-failed", "failed", "mrmeeseeks",
         r"^Owee, I['’]m MrMeeseeks(?:[\s\S]{0,2000}?a PR against branch <B>)?"),
    Rule("meeseeksdev-error", "failed", "something went wrong",
         r"^(?:Oops, something went wrong applying the patch"
         r"|Something went wrong\W{1,6}Please have a look at my logs)"),
    Rule("meeseeksdev-crash", "failed", "i actually crashed", r"^Hum, I actually crashed\b"),
    Rule("meeseeksdev-push-failed", "failed", "auto-backport-of-pr",
         r"^Could not push to auto-backport-of-pr-\d{1,9}-on-<B>"),
    # Patchback: patchback/event_handlers.py and github_reporter.py at 5bd473a. It edits one comment
    # as it works, so a promise that is still there means that it has not finished.
    Rule("patchback-promise", "requested", "create a backport of",
         r"asked me to create a backport of this pull request\sinto the <B> branch"),
    Rule("patchback-picked", "requested", "cherry-pick succeeded",
         r"^Backport to <B>: cherry-pick succeeded"),
    Rule("patchback-created", "created", "backport pr created",
         r"^Backport to <B>: 💚 backport PR created(?:[\s\S]{0,600}?^Backported as <M>)?"),
    Rule("patchback-failed", "failed", "💔", r"^Backport to <B>: 💔"),
    # trop: src/utils.ts and src/operations/update-manual-backport.ts at 666b47b.
    Rule("trop-created", "created", "backported this pr to",
         r"(?:automatically|manually) backported this PR to <B>, please check out <M>"),
    Rule("trop-failed", "failed", "unable to backport", r"I was unable to backport this PR to <B>"),
    Rule("trop-no-git", "failed", "unable to proceed with backporting",
         r"^Git not found - unable to proceed with backporting to <B>"),
    Rule("trop-commit-limit", "failed", "backport commit limit",
         r"^This PR has exceeded the automatic backport commit limit"),
    # prow: cmd/external-plugins/cherrypicker/server.go at a619408.
    Rule("prow-promise", "requested", "once the present pr merges",
         r"once the present PR merges, I will cherry-pick it on top of <B, B>"),
    Rule("prow-created", "created", "new pull request created",
         r"^<prow>?new pull request created: <M>"),
    Rule("prow-exists", "created", "already been cherry picked",
         r"^<prow>?Looks like \S{1,200} has already been cherry picked in <M>"),
    Rule("prow-conflict", "failed", "failed to apply on top",
         r"(?:#|/pull/)\d{1,9} failed to apply on top of branch <B>"),
    Rule("prow-no-branch", "failed", "cannot checkout", r"^<prow>cannot checkout <B>:"),
    Rule("prow-failed", "failed", "new pull request could not|cherry|cannot decide how to push",
         r"^<prow>?(?:new pull request could not be created|failed to push cherry-picked changes"
         r"|Failed to get PR patch from GitHub|cannot decide how to push into)"),
    # pytorchbot: .github/scripts/cherry_pick.py in pytorch/pytorch at 0a71d47.
    Rule("pytorchbot-created", "created", "cherry pick pr is at",
         r"^The cherry pick PR is at <M>"),
    # It posts any error, such as git's on a conflict, under the heading that a success has too.
    Rule("pytorchbot-failed", "failed", "cherry picking",
         r"\ACherry picking \S{0,300}(?:#|/pull/)\d{1,9}\n(?!The cherry pick PR is at)"),
    # People.
    Rule("backported-to-in", "created", "backported|back-ported|picked",
         rf"<done><backported> {_TO}<B>{_IN}<no doubt>",
         more=rf"(?:{_AND}|[.;] )(?:{_TO}|{_LIKE_BRANCH})<B>{_IN}<no doubt>"),
    Rule("backported-in", "created", "backported|back-ported|picked",
         r"<done><backported>(?: in| via| as| with| by|:) (?:PR )?<M, M>"
         rf"(?: (?:to|for) (?:the )?{_LIKE_BRANCH}<B>)?<no doubt>"),
    Rule("backport-list", "created", "backport|back-ported|picked",
         r"(?:<done><backported>(?: to| in)?|^Backport(?:s| PRs)):?\n<row>", more=r"\n<row>"),
    Rule("backport-is", "created", "backport",
         r"^(?:A |The |Up for )?backports?(?: PRs?)?(?: (?:to|for) <B>)?(?: (?:is|are)(?: open)?)?"
         r"(?::| in| at)\s<M, M><no doubt>"),
    Rule("added-to-for-backport", "created", "backport|back-port",
         rf"<done><added> (?:to|in) <M> (?:{_FOR_BACKPORT}|for \S{{1,40}}\d\S{{0,9}} backporting)"
         rf"(?: {_TO}<B>)?<no doubt>"),
    Rule("added-for-backport-in", "created", "backport|back-port",
         rf"<done><added> {_FOR_BACKPORT}(?: {_TO}<B>)?{_IN}<no doubt>"),
]
# fmt: on
