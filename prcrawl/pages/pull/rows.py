"""Reads a timeline row that is not a comment or review, and checks that it is intact.

Each kind of row always shows certain things. A row that lacks one was damaged or has a new layout.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from selectolax.lexbor import LexborNode

from prcrawl.items import Event
from prcrawl.pages.document import (
    LINK,
    attribute,
    closest,
    join_message,
    linked_ref,
    login_of,
    text_of,
    tidy,
)
from prcrawl.pages.header_fields import PULL_STATES, pull_status
from prcrawl.pages.json_values import as_app
from prcrawl.pages.prose import title_of
from prcrawl.pages.pull.sentence import Sentence, read_sentence
from prcrawl.pages.pull.wordings import read_events, with_ref_as_target
from prcrawl.urls import commit_id, ref_of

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
_SUBJECT_LINE = "code:not(.text-right code)"
_AVATAR = ".AvatarStack-body > .avatar"
_REFERENCE = '[id^="ref-"]'
_COMMIT_REFERENCE = '[id^="ref-commit-"]'
_SHA_LINK = ".text-right code a[href]"
_NUMBER_AFTER_TITLE = re.compile(r"(?:^| )(?:[\w.-]+/[\w.-]+)?#\d+$")


def read_row(row: LexborNode, page_url: str) -> tuple[list[Event], bool]:
    """Return the row's events, and whether the row is intact."""
    if commit := _read_own_commit(row, page_url):
        # Its subject line may be empty, and its author may be only an avatar.
        has_message = commit.body or row.css_first(_SUBJECT_LINE)
        return [commit], bool(has_message and row.css_first(_AVATAR))
    sentence = read_sentence(row, page_url)
    anchor = row.id or attribute(row.css_first('[id^="event-"]'), "id") or None
    unknown = Event(kind="unknown", actor=sentence.actor, at=sentence.at, anchor=anchor)
    events = read_events(sentence, anchor) or _read_references(row, unknown, page_url)
    if not events:
        unknown.text = tidy(row.text(separator=" "))
        if not unknown.text:
            return [], False
        return [unknown], _is_new_kind(sentence)
    return events, _is_whole_sentence(sentence) and _has_all_parts(sentence, events)


def parts_of_row(row: LexborNode, events: list[Event]) -> Iterator[tuple[LexborNode, Event]]:
    """Yield the element that shows each event of a row that has several."""
    if events[0].kind == "referenced":
        yield from zip(row.css(".js-details-container"), events, strict=False)
        return
    parts = {mark.id: mark for mark in row.css(_REFERENCE)}
    parts |= {text_of(link): link for link in row.css(LINK)}
    for event in events:
        if part := parts.get(event.label or event.subject or event.milestone or event.anchor):
            yield part, event


def _is_new_kind(sentence: Sentence) -> bool:
    """Return whether an unknown row is a new kind, rather than the remains of a known one."""
    if not sentence.wording:
        return False
    if _MISSING_TARGET.match(sentence.wording):
        return False
    return not sentence.row.css_first(_PARTS_OF_KNOWN_ROWS)


def _is_whole_sentence(sentence: Sentence) -> bool:
    """Return whether a sentence has its time, its actor and the terms of its wording."""
    if not sentence.wording:
        return False
    if not sentence.at:
        return False
    if not sentence.has_actor and _STARTS_WITH_VERB.match(sentence.wording):
        return False
    return not _MISSING_TERM.match(sentence.wording)


def _has_all_parts(sentence: Sentence, events: list[Event]) -> bool:
    """Return whether a row shows everything that a row of its kind always does."""
    for event in events:
        if not all(getattr(event, name) for name in _REQUIRED.get(event.kind, ())):
            return False
    row, first = sentence.row, events[0]
    if first.kind == "referenced":
        return len(row.css(_SUBJECT_LINE)) >= len(events)
    if first.kind == "cross_referenced":
        has_states = all(event.state for event in events if event.target_kind)
        return has_states and len(row.css(_REFERENCE)) <= len(events)
    # A force-push names its commits after "from". If they are gone, it omits that word too.
    if first.kind == "head_ref_force_pushed" and " from" in sentence.wording:
        return bool(first.after)
    return True


def _read_own_commit(row: LexborNode, page_url: str) -> Event | None:
    """Return the event of a row that is one of the pull request's commits, or else None."""
    href = attribute(row.css_first(_SHA_LINK), "href")
    ref = ref_of(href, page_url)
    if not ref:
        return None
    if not ref.sha:
        return None
    if row.css_first(_COMMIT_REFERENCE):
        return None
    if "/pull/" not in href and not row.css_first(".TimelineItem-badge .octicon-git-commit"):
        return None
    # The link may lead to the fork, but the commit is named in the pull request's repository.
    here = ref_of(page_url, page_url) or ref
    return Event(
        kind="committed",
        actor=_first_author(row),
        body=_message(row),
        target=commit_id(here.repo, ref.sha),
        target_kind="commit",
    )


def links_in_message(commit: LexborNode) -> list[LexborNode]:
    """Return the links in a commit's message. The rest of its subject links to the commit."""
    own = attribute(commit.css_first(_SHA_LINK), "href")
    links = commit.css(f"{_SUBJECT_LINE} {LINK}, .Details-content--hidden pre {LINK}")
    return [link for link in links if attribute(link, "href") != own]


def _read_references(row: LexborNode, shared: Event, page_url: str) -> list[Event]:
    """Return an event for each item or commit that refers to the pull request.

    Each is a copy of `shared`, which holds the row's actor and time.
    """
    events = []
    for mark in row.css(f"{_REFERENCE}:not({_COMMIT_REFERENCE})"):
        link = mark.css_first('a[href]:not([href*="#"])')
        if link and (ref := linked_ref(link, page_url)):
            event = replace(shared, kind="cross_referenced", anchor=mark.id)
            event.title = _NUMBER_AFTER_TITLE.sub("", title_of(link)) or None
            event.state = _state_beside(mark)
            events.append(with_ref_as_target(event, ref))
    anchors = [mark.id for mark in row.css(_COMMIT_REFERENCE)]
    if not anchors:
        return events
    for link in row.css(_SHA_LINK):
        if ref := linked_ref(link, page_url):
            event = replace(shared, kind="referenced", anchor=f"ref-commit-{ref.sha[:7]}")
            if event.anchor not in anchors:
                event.anchor = anchors[0]
            event.body = _message(closest(link, "js-details-container") or row)
            events.append(with_ref_as_target(event, ref))
    return events


def _state_beside(mark: LexborNode) -> str | None:
    """Return a referring item's state, from the badge between it and the next reference."""
    node: LexborNode | None = mark
    while node:
        if node.is_element_node:
            if node is not mark and node.css_first(_REFERENCE):
                break
            if badge := node.css_first(".State[title]"):
                # A reason may follow the state, as in "Closed as not planned".
                status = pull_status(attribute(badge, "title"))
                return "closed" if status.startswith("closed") else PULL_STATES.get(status)
        node = node.next
    return None


def _first_author(commit: LexborNode) -> str | None:
    avatar = commit.css_first(_AVATAR)
    href = attribute(avatar, "href")
    if not (avatar and href):
        return None
    if not href.startswith("/marketplace/"):
        return login_of(avatar)
    # A Marketplace listing may be named differently from its app, so use the avatar's text.
    name = attribute(avatar.css_first("img"), "alt").removeprefix("@")
    return as_app(name) if name else None


def _message(commit: LexborNode) -> str | None:
    """Return a commit's whole message."""
    if whole := attribute(commit.css_first("code a.markdown-title[title]"), "title"):
        return whole
    subject = rest = ""
    if line := commit.css_first(_SUBJECT_LINE):
        subject = title_of(line)
    if hidden := commit.css_first(".Details-content--hidden pre"):
        rest = hidden.text().strip()
    return join_message(subject, rest).lstrip() or None
