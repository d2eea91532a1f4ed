"""Reads a timeline row that is not a comment or review, and checks that it is intact.

Each kind of row always shows certain things. A row that lacks one was damaged or has a new layout.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from selectolax.lexbor import LexborNode

from prcrawl.items import Event
from prcrawl.pages.document import LINK, attribute, closest, login_of, text_of
from prcrawl.pages.prose import title_of
from prcrawl.pages.pull.sentence import Sentence, read_sentence
from prcrawl.pages.pull.wordings import read_events, with_ref_as_target
from prcrawl.urls import ref_of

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


SUBJECT_LINE = "code:not(.text-right code)"
_SHA_LINK = ".text-right code a[href]"
_NUMBER_AFTER_TITLE = re.compile(r"(?:^| )(?:[\w.-]+/[\w.-]+)?#\d+$")
_STATES = {"open": "open", "draft": "open", "queued": "open", "merged": "merged"}


def read_own_commit(row: LexborNode, page_url: str) -> Event | None:
    """Return the event of a row that is one of the pull request's commits, or else None."""
    href = attribute(row.css_first(_SHA_LINK), "href")
    ref = ref_of(href, page_url) if href else None
    here = ref_of(page_url, page_url)
    if not (ref and ref.sha and here) or row.css_first('[id^="ref-commit-"]'):
        return None
    if "/pull/" not in href and not row.css_first(".TimelineItem-badge .octicon-git-commit"):
        return None
    return Event(
        kind="committed",
        actor=_first_author(row),
        body=_message(row),
        target=replace(ref, repo=here.repo).id,
        target_kind="commit",
    )


def links_in_message(commit: LexborNode) -> list[LexborNode]:
    """Return the links in a commit's message. The rest of its subject links to the commit."""
    own = attribute(commit.css_first(_SHA_LINK), "href")
    links = commit.css(f"{SUBJECT_LINE} {LINK}, .Details-content--hidden pre {LINK}")
    return [link for link in links if attribute(link, "href") != own]


def read_references(row: LexborNode, shared: Event, page_url: str) -> list[Event]:
    """Return an event for each item or commit that refers to the pull request.

    Each is a copy of `shared`, which holds the row's actor and time.
    """
    events = []
    for mark in row.css('[id^="ref-"]:not([id^="ref-commit-"])'):
        link = mark.css_first('a[href]:not([href*="#"])')
        if link and (ref := ref_of(attribute(link, "href"), page_url)):
            title = _NUMBER_AFTER_TITLE.sub("", title_of(link))
            event = replace(shared, kind="cross_referenced", anchor=mark.id, title=title or None)
            events.append(with_ref_as_target(replace(event, state=_state_beside(mark)), ref))
    anchors = [attribute(mark, "id") for mark in row.css('[id^="ref-commit-"]')]
    for link in row.css(_SHA_LINK) if anchors else ():
        if ref := ref_of(attribute(link, "href"), page_url):
            own = f"ref-commit-{ref.sha[:7]}"
            event = replace(
                shared,
                kind="referenced",
                anchor=own if own in anchors else anchors[0],
                body=_message(closest(link, "js-details-container") or row),
            )
            events.append(with_ref_as_target(event, ref))
    return events


def _state_beside(mark: LexborNode) -> str | None:
    """Return a referring item's state, from the badge between it and the next reference."""
    node: LexborNode | None = mark
    while node:
        if node.is_element_node:
            if node is not mark and node.css_first('[id^="ref-"]'):
                break
            if badge := node.css_first(".State[title]"):
                status = attribute(badge, "title").removeprefix("Status: ").lower()
                return "closed" if status.startswith("closed") else _STATES.get(status)
        node = node.next
    return None


def _first_author(commit: LexborNode) -> str | None:
    avatar = commit.css_first(".AvatarStack-body > .avatar")
    href = attribute(avatar, "href")
    if avatar and href.startswith("/marketplace/"):
        # A Marketplace listing may be named differently from its app, so use the avatar's text.
        name = attribute(avatar.css_first("img"), "alt").removeprefix("@").removesuffix("[bot]")
        return f"{name}[bot]" if name else None
    return login_of(avatar) if href else None


def _message(commit: LexborNode) -> str | None:
    """Return a commit's whole message, rejoining a subject that GitHub cut with an ellipsis."""
    if whole := attribute(commit.css_first("code a.markdown-title[title]"), "title"):
        return whole
    line = commit.css_first(SUBJECT_LINE)
    subject = title_of(line) if line else ""
    hidden = commit.css_first(".Details-content--hidden pre")
    rest = hidden.text().strip() if hidden else ""
    if subject.endswith("…") and rest.startswith("…"):
        return subject[:-1] + rest[1:]
    return f"{subject}\n\n{rest}".strip() or None
