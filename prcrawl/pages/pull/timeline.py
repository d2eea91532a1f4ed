"""Finds the rows, reviews, threads and "Load more" forms of one response, in page order."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Literal
from urllib.parse import urljoin, urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.items import Cause, Event, Gap, Link
from prcrawl.pages.limits import TooDeepError
from prcrawl.pages.pull.comments import hidden_notice, read_author, read_body, read_comment
from prcrawl.pages.pull.fragments import Fragment, Part, Slot, Thread
from prcrawl.pages.pull.nodes import attribute, classes_of, closest, number_in, text_of, time_in
from prcrawl.pages.pull.row_checks import is_sound_comment
from prcrawl.pages.pull.rows import read_row
from prcrawl.pages.pull.sentence import read_sentence
from prcrawl.pages.pull.wordings import read_verdict
from prcrawl.urls import origin_of

Landmark = Literal["row", "review", "thread", "comment", "form", "unreadable"]

_THREAD = "js-resolvable-timeline-thread-container"
_FORM = "js-ajax-pagination"
_REVIEW_ID = re.compile(r"pullrequestreview-\d+")
_COMMENT_ID = re.compile(r"(issuecomment-|commitcomment-|discussion_r)\d+")
_COMMENT_KINDS = {
    "issuecomment-": "commented",
    "commitcomment-": "commit_commented",
    "discussion_r": "review_commented",
}
# A row that holds any of these is only their frame.
_FRAMED = f'.{_THREAD}, form.{_FORM}, [id^="discussion_r"], [id^="commitcomment-"]'
_ROW_TEXTS = ("issuecomment-", "pullrequestreview-")
_FRAMED_OR_ROW_TEXT = ", ".join([_FRAMED, *(f'[id^="{prefix}"]' for prefix in _ROW_TEXTS)])
# No landmark lies inside these, and they are most of a page.
_LEAVES = frozenset({"a", "button", "form", "include-fragment", "summary", "svg", "table"})


class TimelineWalk:
    """One response's entries. `seen` is shared by a page's responses, and keeps out repeats."""

    def __init__(self, page_url: str, seen: set[Hashable]) -> None:
        self.entries: list[Event | Gap | Slot] = []
        self._page_url = page_url
        self._seen = seen
        self._slots: dict[int, Slot] = {}
        self._unnamed_in_group: Counter[str] = Counter()
        self.repeats: list[LexborNode] = []

    def read(self, root: LexborNode, description: LexborNode | None = None) -> None:
        for landmark, node in _landmarks(root):
            if description and node.mem_id == description.mem_id:
                continue
            if landmark == "review":
                self._review(node)
            elif landmark == "row":
                self._row(node)
            else:
                self._conversation_part(landmark, node)

    def read_thread(self, root: LexborNode, thread: Thread, *, from_start: bool) -> None:
        parts = [part for part in _landmarks(root) if part[0] in ("comment", "form")]
        if from_start and parts and parts[0][0] == "comment":
            thread = replace(thread, anchor=parts[0][1].id or thread.anchor)
        for landmark, node in parts:
            if landmark == "form":
                self._form(node, thread)
            else:
                self._comment(node, node.id, "review_commented", thread)

    def place_slots(self, root: LexborHTMLParser, links: list[Link]) -> list[Link | Slot]:
        """`links`, which are those under `root`, with each slot where its own links belong."""
        if not self._slots:
            return list(links)
        before: dict[int, list[Slot]] = {}
        passed = 0
        for node in root.css(f"a[href], form.{_FORM}, .{_THREAD}"):
            if node.tag == "a":
                passed += 1
            elif slot := self._slots.get(node.mem_id):
                before.setdefault(passed + len(node.css("a[href]")), []).append(slot)
        placed: list[Link | Slot] = list(links)
        for index in sorted(before, reverse=True):
            placed[index:index] = before[index]
        return placed

    def _conversation_part(self, landmark: Landmark, node: LexborNode) -> None:
        if landmark == "thread":
            self._thread(node)
        elif landmark == "form":
            self._form(node, None)
        elif landmark == "comment":
            match = _COMMENT_ID.fullmatch(node.id or "")
            self._comment(node, node.id, _COMMENT_KINDS[match[1]] if match else "commented", None)
        elif landmark == "unreadable":
            self._layout_gap("timeline")

    def _row(self, row: LexborNode) -> None:
        comment = row.css_first('[id^="issuecomment-"], .minimized-comment')
        if comment or "js-comment-container" in classes_of(row):
            match = _COMMENT_ID.match(attribute(comment, "id"))
            self._comment(row, match[0] if match else None, "commented", None)
        else:
            events, is_sound = read_row(row, self._page_url)
            if not is_sound:
                self._layout_gap("row")
            self._add(row, events)

    def _comment(
        self, node: LexborNode, anchor: str | None, kind: str, thread: Thread | None
    ) -> None:
        try:
            event, cause = read_comment(node, kind, anchor, self._page_url), Cause.LAYOUT
        except TooDeepError:
            event, cause = None, Cause.TOO_LARGE
        if event is None or not is_sound_comment(node, event):
            self.entries.append(Gap("comment", cause, self._page_url))
        if event is None:
            event = Event(kind=kind, anchor=anchor, actor=read_author(node), at=time_in(node))
        self._add(node, [thread.claim(event) if thread else event])

    def _review(self, review: LexborNode) -> None:
        if not self._is_new(review, review.id):
            return
        event = Event(kind="reviewed", anchor=review.id)
        self.entries.append(event)
        parts = list(_landmarks(review))
        if heading := next((node for landmark, node in parts if landmark == "row"), None):
            sentence = read_sentence(heading, self._page_url)
            event.actor, event.at = sentence.actor or read_author(heading), sentence.at
            event.state = read_verdict(sentence)
        if event.state is None:
            event.text = hidden_notice(heading or review)
        if not is_sound_comment(heading or review, event):
            self._layout_gap("review")
        if event.state is None:
            event.text = event.text or text_of(heading) or None
        has_body = False
        for landmark, node in parts:
            if landmark in ("thread", "form", "unreadable") or _COMMENT_ID.fullmatch(node.id or ""):
                self._conversation_part(landmark, node)
            elif event.body is None and (body := read_body(node, self._page_url)):
                event.body, event.body_format = body
                has_body = True
        if not (has_body or event.text) and _has_place_for_text(review, parts):
            self._layout_gap("review")

    def _thread(self, node: LexborNode) -> None:
        ids = _hidden_ids(node)
        file = node.css_first("a.text-mono")
        thread = Thread(
            anchor=f"discussion_r{ids[0]}" if ids else None,
            path=attribute(file, "title") or text_of(file) or None,
            resolved={"true": True, "false": False}.get(attribute(node, "data-resolved")),
            outdated=any(text_of(label) == "Outdated" for label in node.css(".Label")),
        )
        comments = node.css_first(".js-inline-comments-container") or node
        first = comments.css_first('[id^="discussion_r"], .minimized-comment')
        address = attribute(node, "data-deferred-content-url")
        name = attribute(first, "id") or address
        if name and not self._is_new(node, ("thread", name)):
            return
        if thread.path is None:
            self._layout_gap("thread")
        if first:
            self.read_thread(comments, thread, from_start=True)
        elif url := self._absolute(address):
            slot = Slot(Fragment(url, "thread"), len(ids), thread, is_whole_thread=True)
            self._open(node, slot)
        else:
            self.entries.append(thread.claim(Event(kind="review_thread")))
            self._layout_gap("thread")

    def _form(self, form: LexborNode, thread: Thread | None) -> None:
        action = attribute(form, "action")
        part: Part = "timeline"
        if thread:
            part = "thread"
        elif "more_threads" in action or "js-review-hidden-comment-ids" in classes_of(form):
            part = "conversations"
        promised = len(_hidden_ids(form)) if thread else number_in(text_of(form))
        if url := self._absolute(action):
            self._open(form, Slot(Fragment(url, part), promised, thread))
        else:
            self._layout_gap(part)

    def _open(self, node: LexborNode, slot: Slot) -> None:
        self.entries.append(slot)
        self._slots[node.mem_id] = slot

    def _add(self, node: LexborNode, events: list[Event]) -> None:
        identities = [self._identity(node, event) for event in events]
        new = [e for e, key in zip(events, identities, strict=True) if key not in self._seen]
        self._seen.update(identities)
        self.entries += new
        if events and not new:
            self.repeats.append(node)

    def _identity(self, node: LexborNode, event: Event) -> Hashable:
        if event.anchor or event.target:
            names = (event.target, event.label, event.milestone, event.subject, event.thread)
            return (event.kind, event.anchor, event.at, *names)
        # A hidden comment has no anchor, only a place in its group.
        group = attribute(closest(node, "js-timeline-item"), "data-gid")
        self._unnamed_in_group[group] += 1
        return (group, self._unnamed_in_group[group]) if group else object()

    def _is_new(self, node: LexborNode, identity: Hashable) -> bool:
        if identity in self._seen:
            self.repeats.append(node)
            return False
        self._seen.add(identity)
        return True

    def _layout_gap(self, part: str) -> None:
        self.entries.append(Gap(part, Cause.LAYOUT, self._page_url))

    def _absolute(self, address: str) -> str | None:
        """On the page's own host, whichever one the address names."""
        try:
            parts = urlsplit(urljoin(self._page_url, address))
        except ValueError:
            return None
        query = f"?{parts.query}" if parts.query else ""
        is_usable = address and parts.path.startswith("/")
        return f"{origin_of(self._page_url)}{parts.path}{query}" if is_usable else None


def _has_place_for_text(review: LexborNode, parts: list[tuple[Landmark, LexborNode]]) -> bool:
    """The box around the text repeats the review's id, and only the last row may be empty."""
    return len(review.css(f'[id="{review.id}"]')) > 1 or any(
        landmark == "row" and not text_of(node) for landmark, node in parts[:-1]
    )


def _hidden_ids(node: LexborNode) -> list[str]:
    return attribute(node, "data-hidden-comment-ids").replace(",", " ").split()


def _landmarks(root: LexborNode) -> Iterator[tuple[Landmark, LexborNode]]:
    """The outermost landmarks under `root`. Only the wrappers around them are walked."""
    pending = list(root.iter())[::-1]
    while pending:
        node = pending.pop()
        if not node.is_element_node:
            continue
        if landmark := _landmark_of(node):
            yield landmark, node
        elif node.tag not in _LEAVES:
            pending += reversed(list(node.iter()))


def _landmark_of(node: LexborNode) -> Landmark | None:
    classes, node_id = classes_of(node), node.id or ""
    if _REVIEW_ID.fullmatch(node_id):
        return "review"
    if _THREAD in classes:
        return "thread"
    if _FORM in classes:
        return "form"
    if "TimelineItem" in classes:
        # Stopping at a comment or a review's text saves a search of it.
        inner = node.css_first(_FRAMED_OR_ROW_TEXT)
        return "row" if inner is None or attribute(inner, "id").startswith(_ROW_TEXTS) else None
    if _COMMENT_ID.fullmatch(node_id):
        return "comment"
    if "minimized-comment" in classes:
        return None if node.css_first(_FRAMED) else "comment"
    if "js-timeline-item" in classes:
        known = f'.TimelineItem, .minimized-comment, [id^="pullrequestreview-"], {_FRAMED}'
        return None if node.css_first(known) else "unreadable"
    if node_id.startswith("review-thread-or-comment-id-"):
        return None if node.css_first(f"{_FRAMED}, .minimized-comment") else "unreadable"
    return None
