"""What each sort of row always shows. A row that lacks it was changed or damaged."""

import re

from selectolax.lexbor import LexborNode

from prcrawl.items import Event
from prcrawl.pages.pull.sentence import Sentence

_REQUIRED = {
    "head_ref_force_pushed": ("ref",),
    "merged": ("ref",),
    "renamed": ("before", "after"),
    "cross_referenced": ("title",),
    "referenced": ("body",),
}
# Known wordings, less the thing that they name.
_NAMES_NOTHING = re.compile(
    r"(?:added|removed) (?:the )?(?:labels?\b|and |$)|(?:mentioned|referenced) this"
    r"|This was referenced|added (?:a|\d+) commits? .*that referenced"
)
_LOST_TERM = re.compile(r"(?:deleted|restored) the branch|merged commit into|.* from(?: as |$)")
_STARTS_WITH_VERB = re.compile(r"(?!auto-merge )[a-z]")
_PARTS_OF_KNOWN_ROWS = '.octicon-git-commit, .octicon-repo-push, .text-right code, [id^="ref-"]'


def is_sound_row(sentence: Sentence, events: list[Event]) -> bool:
    if not events or not sentence.wording:
        return False
    if any(not getattr(event, name) for event in events for name in _REQUIRED.get(event.kind, ())):
        return False
    row, kind = sentence.row, events[0].kind
    if kind == "unknown":
        # A new sort of row may lack anything.
        return not (_NAMES_NOTHING.match(sentence.wording) or row.css_first(_PARTS_OF_KNOWN_ROWS))
    if kind == "cross_referenced" and len(row.css('[id^="ref-"]')) > len(events):
        return False
    if kind == "cross_referenced" and any(e.target_kind and not e.state for e in events):
        return False
    # Where its commits are gone, a force-push does not say "from".
    if kind == "head_ref_force_pushed" and " from" in sentence.wording and not events[0].after:
        return False
    lost_doer = not sentence.has_doer and _STARTS_WITH_VERB.match(sentence.wording)
    return bool(sentence.at) and not lost_doer and not _LOST_TERM.match(sentence.wording)


def is_sound_commit(row: LexborNode, commit: Event) -> bool:
    """An author with no account has a picture, but no login."""
    return bool(commit.body and (commit.actor or row.css_first(".AvatarStack-body > .avatar")))


def is_sound_comment(node: LexborNode, comment: Event) -> bool:
    """A hidden comment shows only its notice, and an imported author's name is not a link."""
    return bool(comment.text or (comment.at and (comment.actor or node.css_first("span.author"))))
