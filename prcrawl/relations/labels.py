"""Which labels ask for a backport, and to which branch."""

import re
from dataclasses import dataclass
from functools import lru_cache


@dataclass(slots=True, frozen=True)
class Ask:
    # As the label spells it. None asks for any branch.
    branch: str | None
    rule: str
    # The bot takes the label off once it has acted, so its removal withdraws nothing.
    is_consumed: bool = False
    # The bot puts the label on when it gives up.
    is_failure: bool = False


_TOPIC = r"(?:back-?port|cherry[- ]?pick)"
_GAP = r"[ :/_-]+"
_BRANCH = r"(?P<branch>\w[\w./+-]*)"
# `target/wasm` is no branch.
_VERSION = r"(?P<branch>v?\d[\w.-]*|(?:release|stable)[\w./-]*|main|master)"
_NEED = r"(?:needs?|requires?|should|please|pending|awaiting|for|auto)"
_NEEDED = r"(?:needed|required|requested|pending|wanted|me|all|all-open|auto|version|prev-\w+)"
# A label may sit in a group: `status: needs backport`.
_GROUP = r"(?:\w+ ?[:/] ?|\w-)?"

# The first that matches the whole label counts.
_RULES = [
    (re.compile(pattern, re.IGNORECASE), ask)
    for pattern, ask in [
        (rf"needs backport to {_BRANCH}", Ask(None, "miss-islington", is_consumed=True)),
        (rf"target/{_VERSION}", Ask(None, "trop", is_consumed=True)),
        (rf"in-flight/{_VERSION}", Ask(None, "trop-in-flight")),
        (rf"needs-manual-bp/{_BRANCH}", Ask(None, "trop-failed", is_failure=True)),
        (r"still needs manual backport", Ask(None, "meeseeksdev-failed", is_failure=True)),
        (
            rf"(?:{_TOPIC}{_GAP}failed|failed{_GAP}{_TOPIC})(?:{_GAP}{_BRANCH})?",
            Ask(None, "failed", is_failure=True),
        ),
        (rf"{_GROUP}(?:{_NEED}|to){_GAP}{_TOPIC}(?:ing)?", Ask(None, "any")),
        (rf"{_GROUP}{_TOPIC}{_GAP}{_NEEDED}", Ask(None, "any")),
        (
            rf"{_GROUP}(?:to|should){_GAP}be{_GAP}{_TOPIC}ed(?:{_GAP}(?:to{_GAP})?{_BRANCH})?",
            Ask(None, "to-be-backported"),
        ),
        (
            rf"(?:{_GROUP}{_NEED}{_GAP})?{_TOPIC}{_GAP}(?:{_NEEDED}{_GAP})?(?:to{_GAP})?{_BRANCH}",
            Ask(None, "branch"),
        ),
    ]
]

# Where a branch would stand, these tell how a backport went, or that none is wanted.
_STATUS_WORDS = re.compile(
    r"(?:^|[/_-])(?:no|not|none|never|skip|skipped|ignore|exclude|done|complete|completed|merged"
    r"|created|open|opened|approved|accepted|rejected|declined|denied|blocked|candidate|potential"
    r"|maybe|nominated|conflicts?|manual|manually|missing|assessed|reviewed|verified|label|pr"
    r"|bot|action|tool|tooling|workflow|to)(?:$|[/_-])",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)
def read_label(label: str) -> Ask | None:
    """None for a label that asks nothing, such as `backported`, `no-backport` or `backport`."""
    words = re.sub(r":[a-z_]+:(?= |$)|[^\w :/.+-]", "", label).strip()
    for pattern, ask in _RULES:
        if match := pattern.fullmatch(words):
            branch = match.groupdict().get("branch")
            if branch and _STATUS_WORDS.search(branch):
                return None
            return Ask(branch, ask.rule, ask.is_consumed, ask.is_failure)
    return None
