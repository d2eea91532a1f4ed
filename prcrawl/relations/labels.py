"""Reads which labels request a backport, and to which branch."""

import re
from dataclasses import dataclass
from functools import lru_cache


@dataclass(slots=True, frozen=True)
class BackportLabel:
    """What a label says about a backport."""

    # As the label spells it. None means any branch.
    branch: str | None
    rule: str
    # The bot takes the label off once it has acted, so its removal is not a withdrawal.
    is_consumed: bool = False
    # The bot puts the label on when it gives up.
    is_failure: bool = False


_TOPIC = r"(?:back-?port|cherry[- ]?pick)"
_GAP = r"[ :/_-]+"
_BRANCH = r"(?P<branch>\w[\w./+-]*)"
# Only names that look like branches, so that `target/wasm` is not read as a request.
_VERSION = r"(?P<branch>v?\d[\w.-]*|(?:release|stable)[\w./-]*|main|master)"
_NEED = r"(?:needs?|requires?|should|please|pending|awaiting|for|auto)"
_NEEDED = r"(?:needed|required|requested|pending|wanted|me|all|all-open|auto|version|prev-\w+)"
# A label may sit in a group: `status: needs backport`.
_GROUP = r"(?:\w+ ?[:/] ?|\w-)?"

# The first that matches the whole label counts.
_RULES = [
    (re.compile(pattern, re.IGNORECASE), meaning)
    for pattern, meaning in [
        (rf"needs backport to {_BRANCH}", BackportLabel(None, "miss-islington", is_consumed=True)),
        (rf"target/{_VERSION}", BackportLabel(None, "trop", is_consumed=True)),
        (rf"in-flight/{_VERSION}", BackportLabel(None, "trop-in-flight")),
        (rf"needs-manual-bp/{_BRANCH}", BackportLabel(None, "trop-failed", is_failure=True)),
        (
            r"still needs manual backport",
            BackportLabel(None, "meeseeksdev-failed", is_failure=True),
        ),
        (
            rf"(?:{_TOPIC}{_GAP}failed|failed{_GAP}{_TOPIC})(?:{_GAP}{_BRANCH})?",
            BackportLabel(None, "failed", is_failure=True),
        ),
        (rf"{_GROUP}(?:{_NEED}|to){_GAP}{_TOPIC}(?:ing)?", BackportLabel(None, "any")),
        (rf"{_GROUP}{_TOPIC}{_GAP}{_NEEDED}", BackportLabel(None, "any")),
        (
            rf"{_GROUP}(?:to|should){_GAP}be{_GAP}{_TOPIC}ed(?:{_GAP}(?:to{_GAP})?{_BRANCH})?",
            BackportLabel(None, "to-be-backported"),
        ),
        (
            rf"(?:{_GROUP}{_NEED}{_GAP})?{_TOPIC}{_GAP}(?:{_NEEDED}{_GAP})?(?:to{_GAP})?{_BRANCH}",
            BackportLabel(None, "branch"),
        ),
    ]
]

# In place of a branch name, these words give a backport's status or say that none is wanted.
_STATUS_WORDS = re.compile(
    r"(?:^|[/_-])(?:no|not|none|never|skip|skipped|ignore|exclude|done|complete|completed|merged"
    r"|created|open|opened|approved|accepted|rejected|declined|denied|blocked|candidate|potential"
    r"|maybe|nominated|conflicts?|manual|manually|missing|assessed|reviewed|verified|label|pr"
    r"|bot|action|tool|tooling|workflow|to)(?:$|[/_-])",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)
def read_label(label: str) -> BackportLabel | None:
    """Return the label's meaning, or None for one such as `backported` or `no-backport`."""
    words = re.sub(r":[a-z_]+:(?= |$)|[^\w :/.+-]", "", label).strip()
    for pattern, meaning in _RULES:
        if match := pattern.fullmatch(words):
            branch = match.groupdict().get("branch")
            if branch and _STATUS_WORDS.search(branch):
                return None
            return BackportLabel(branch, meaning.rule, meaning.is_consumed, meaning.is_failure)
    return None
