"""Reads a timeline row that is not a comment or review, and checks that it is intact.

Each kind of row always shows certain things. A row that lacks one was damaged or has a new layout.
"""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from prcrawl.items import Event
from prcrawl.pages.document import LINK, attribute, text_of
from prcrawl.pages.pull.references import SUBJECT_LINE, read_own_commit, read_references
from prcrawl.pages.pull.sentence import Sentence, read_sentence
from prcrawl.pages.pull.wordings import read_events

# The fields that an event of each kind always has.
_REQUIRED = {
    "head_ref_force_pushed": ("ref",),
    "merged": ("ref",),
    "renamed": ("before", "after"),
    "cross_referenced": ("title",),
}
# Known wordings from which the label, item or commit has gone missing.
_MISSING_TARGET = re.compile(
    r"(?:added|removed) (?:the )?(?:labels?\b|and |$)|(?:mentioned|referenced) this"
    r"|This was referenced|added (?:a|\d+) commits? .*that referenced"
)
_MISSING_TERM = re.compile(r"(?:deleted|restored) the branch|merged commit into|.* from(?: as |$)")
_STARTS_WITH_VERB = re.compile(r"(?!auto-merge )[a-z]")
_PARTS_OF_KNOWN_ROWS = '.octicon-git-commit, .octicon-repo-push, .text-right code, [id^="ref-"]'


def read_row(row: LexborNode, page_url: str) -> tuple[list[Event], bool]:
    """Return the row's events, and whether the row is intact."""
    if commit := read_own_commit(row, page_url):
        return [commit], is_intact_commit(row, commit)
    sentence = read_sentence(row, page_url)
    anchor = row.id or attribute(row.css_first('[id^="event-"]'), "id") or None
    unknown = Event(kind="unknown", actor=sentence.actor, at=sentence.at, anchor=anchor)
    events = read_events(sentence, anchor) or read_references(row, unknown, page_url)
    if not events:
        unknown.text = " ".join(row.text(separator=" ").split())
        events = [unknown] if unknown.text else []
    return events, is_intact_row(sentence, events)


def parts_of_row(row: LexborNode, events: list[Event]) -> Iterator[tuple[LexborNode, Event]]:
    """Yield the element that shows each event of a row that has several."""
    if events[0].kind == "referenced":
        yield from zip(row.css(".js-details-container"), events, strict=False)
        return
    by_anchor = {mark.id: mark for mark in row.css('[id^="ref-"]')}
    by_text = {text_of(link): link for link in row.css(LINK)}
    for event in events:
        name = event.label or event.subject or event.milestone
        if part := by_text.get(name) if name else by_anchor.get(event.anchor):
            yield part, event


def is_intact_row(sentence: Sentence, events: list[Event]) -> bool:
    """Return whether a row shows everything that a row of its kind always does."""
    if not events or not sentence.wording:
        return False
    if any(not getattr(event, name) for event in events for name in _REQUIRED.get(event.kind, ())):
        return False
    row, kind = sentence.row, events[0].kind
    if kind == "unknown":
        # A new kind of row is accepted, unless it looks like the remains of a known kind.
        return not (_MISSING_TARGET.match(sentence.wording) or row.css_first(_PARTS_OF_KNOWN_ROWS))
    if kind == "referenced" and len(row.css(SUBJECT_LINE)) < len(events):
        return False
    if kind == "cross_referenced" and len(row.css('[id^="ref-"]')) > len(events):
        return False
    if kind == "cross_referenced" and any(e.target_kind and not e.state for e in events):
        return False
    # A force-push names its commits after "from". If they are gone, it omits that word too.
    if kind == "head_ref_force_pushed" and " from" in sentence.wording and not events[0].after:
        return False
    lacks_actor = not sentence.has_actor and _STARTS_WITH_VERB.match(sentence.wording)
    return bool(sentence.at) and not lacks_actor and not _MISSING_TERM.match(sentence.wording)


def is_intact_commit(row: LexborNode, commit: Event) -> bool:
    """Check for a subject line, which may be empty, and an author, who may be only an avatar."""
    has_author = commit.actor or row.css_first(".AvatarStack-body > .avatar")
    return bool(has_author and (commit.body or row.css_first(SUBJECT_LINE)))
