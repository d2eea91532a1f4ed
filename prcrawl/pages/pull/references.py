"""Reads the rows that show commits, pull requests or issues, by markup rather than wording."""

import re
from dataclasses import replace

from selectolax.lexbor import LexborNode

from prcrawl.items import Event
from prcrawl.pages.document import LINK, attribute, closest, login_of
from prcrawl.pages.prose import title_of
from prcrawl.urls import Ref, ref_of

SUBJECT_LINE = "code:not(.text-right code)"
_SHA_LINK = ".text-right code a[href]"
_NUMBER_AFTER_TITLE = re.compile(r"(?:^| )(?:[\w.-]+/[\w.-]+)?#\d+$")
_STATES = {"open": "open", "draft": "open", "queued": "open", "merged": "merged"}


def with_ref_as_target(event: Event, ref: Ref | None) -> Event:
    if ref is None:
        return event
    return replace(event, target=ref.id, target_kind=None if ref.kind == "discussion" else ref.kind)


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
