"""Finds the rows, reviews, threads and "Load more" forms of one response, in page order."""

import re
from base64 import b64decode
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Literal
from urllib.parse import urljoin, urlsplit

from selectolax.lexbor import LexborNode

from prcrawl.items import Cause, Event, Gap, Link
from prcrawl.pages.document import attribute, classes_of, closest, number_in, text_of, time_in
from prcrawl.pages.limits import TooDeepError
from prcrawl.pages.links import Anchors
from prcrawl.pages.pull.comments import (
    BODY,
    automated_links,
    commit_of,
    hidden_notice,
    is_intact_comment,
    read_author,
    read_body,
    read_comment,
    read_hunk,
    read_marks,
)
from prcrawl.pages.pull.fragments import (
    EMPTY_GROUP,
    ONE_ITEM,
    Fragment,
    Part,
    PlacedLink,
    Slot,
    Tally,
    Thread,
    tally_of_row,
)
from prcrawl.pages.pull.rows import links_in_message, parts_of_row, read_row
from prcrawl.pages.pull.sentence import read_sentence
from prcrawl.pages.pull.wordings import read_verdict
from prcrawl.urls import origin_of

# A block is an element that is read as one unit. The elements around it are only wrappers.
BlockKind = Literal["row", "review", "thread", "comment", "form", "empty", "unreadable"]

_THREAD = "js-resolvable-timeline-thread-container"
_FORM = "js-ajax-pagination"
# GitHub has used both of these for the address of a collapsed thread's comments.
_DEFERRED_URLS = ("data-deferred-content-url", "data-deferred-details-content-url")
# A group's id starts with an abbreviation of its first item's type. Older ids hold the full name.
_EVENT_TYPE = re.compile(r"[A-Z]+E_|\d+:[A-Za-z]+Event\d")
_REFERENCE_TYPE = re.compile(r"(?:REFE|CRE)_|\d+:(?:Cross)?ReferencedEvent")
_REVIEW_ID = re.compile(r"pullrequestreview-\d+")
_COMMENT_ID = re.compile(r"(issuecomment-|commitcomment-|discussion_r)\d+")
_COMMENT_KINDS = {
    "issuecomment-": "commented",
    "commitcomment-": "commit_commented",
    "discussion_r": "review_commented",
}
# A row that contains any of these is only a wrapper around them.
_NESTED_BLOCKS = f'.{_THREAD}, form.{_FORM}, [id^="discussion_r"], [id^="commitcomment-"]'
# The "View reviewed changes" link, and not one that somebody wrote in a review's text.
_REVIEWED_CHANGES = 'a[href^="/"][href*="/pull/"]:not([href*="#"])'
_ROW_TEXTS = ("issuecomment-", "pullrequestreview-")
_NESTED_BLOCK_OR_ROW_TEXT = ", ".join(
    [_NESTED_BLOCKS, *(f'[id^="{prefix}"]' for prefix in _ROW_TEXTS)]
)
_BLOCK_CLASSES = frozenset(
    {_THREAD, _FORM, "TimelineItem", "minimized-comment", "js-timeline-item"}
)
# These make up most of a page and never contain a block, so they are not searched.
_LEAVES = frozenset({"a", "button", "form", "include-fragment", "summary", "svg", "table"})


class TimelineReader:
    """Reads one response into `entries`: its events, gaps and slots, in page order.

    A page and its fragments can overlap, so their readers share `seen` to drop repeated events.
    `review` is the anchor of the review that the response continues, if it continues one.
    """

    def __init__(self, page_url: str, seen: set[Hashable], review: str | None = None) -> None:
        self.entries: list[Event | Gap | Slot] = []
        self.tally = Tally()
        self._page_url = page_url
        self._seen = seen
        self._review = review
        self._seen_here: set[Hashable] = set()
        # The slots, and the links in embedded JSON, each with the element that it follows.
        self._unrendered: list[tuple[LexborNode, PlacedLink | Slot]] = []
        self._holders: list[tuple[LexborNode, Event]] = []
        # The elements that hold what people wrote.
        self.texts: list[LexborNode] = []
        self._unnamed_in_group: Counter[str] = Counter()
        # The elements whose events had already been read.
        self.repeats: list[LexborNode] = []

    def read(self, root: LexborNode, description: LexborNode | None = None) -> None:
        """Read every block under `root` except the pull request's description."""
        for kind, node in _blocks(root):
            if description and node.mem_id == description.mem_id:
                continue
            if kind == "review":
                outer, self._review = self._review, node.id
                self._read_review(node)
                self._review = outer
            elif kind == "row":
                self._read_row(node)
            elif kind == "empty":
                self._read_empty_group(node)
            else:
                before = len(self.entries)
                self._read_block(kind, node)
                if len(self.entries) > before and self._starts_item(kind, node):
                    self.tally += ONE_ITEM

    def _starts_item(self, kind: BlockKind, node: LexborNode) -> bool:
        """Return whether a block outside any review is an item. Comments on a commit share one."""
        if kind != "comment":
            return kind == "thread"
        row = closest(node, "TimelineItem")
        first = row.css_first('[id^="discussion_r"], [id^="commitcomment-"]') if row else None
        return first is None or first.mem_id == node.mem_id

    def read_thread(self, root: LexborNode, thread: Thread, *, from_start: bool) -> None:
        """Read a thread's comments. `from_start` says that they include its first comment."""
        blocks = [(kind, node) for kind, node in _blocks(root) if kind in ("comment", "form")]
        if from_start and blocks and blocks[0][0] == "comment":
            anchor = blocks[0][1].id or thread.anchor
            # If the page announced another first comment, its review only replied to this thread.
            review = thread.review if thread.anchor in (None, anchor) else None
            thread = replace(thread, anchor=anchor, review=review)
        for kind, node in blocks:
            if kind == "form":
                self._read_form(node, thread)
            else:
                self._read_comment(node, node.id, "review_commented", thread)

    def place_links(self, anchors: Anchors, links: list[Link]) -> list[PlacedLink | Slot]:
        """Give `links`, which are those of `anchors`, their events, and put the slots between."""
        rendered = [PlacedLink(link) for link in links]
        # An outer element is read before those in it, so the innermost decides.
        for node, event in self._holders:
            for placed_link in rendered[anchors.inside(node)]:
                placed_link.event = event
        placed: list[PlacedLink | Slot] = []
        done = 0
        for node, unrendered in self._unrendered:
            end = anchors.index_after(node)
            placed += [*rendered[done:end], unrendered]
            done = max(done, end)
        return [*placed, *rendered[done:]]

    def _read_block(self, kind: BlockKind, node: LexborNode) -> None:
        if kind == "thread":
            self._read_thread_block(node)
        elif kind == "form":
            self._read_form(node, None)
        elif kind == "comment":
            match = _COMMENT_ID.fullmatch(node.id or "")
            self._read_comment(
                node, node.id, _COMMENT_KINDS[match[1]] if match else "commented", None
            )
        elif kind == "unreadable":
            self._add_layout_gap("timeline")

    def _read_empty_group(self, group: LexborNode) -> None:
        """Add a gap for an event that GitHub counts but shows to no visitor."""
        name = _group_name(group)
        if self._is_new(group, ("group", name)):
            part = "reference" if _REFERENCE_TYPE.match(name) else "row"
            self.entries.append(Gap(part, Cause.UNAVAILABLE, self._page_url))
            self.tally += EMPTY_GROUP

    def _read_row(self, row: LexborNode) -> None:
        comment = row.css_first('[id^="issuecomment-"], .minimized-comment')
        if comment or "js-comment-container" in classes_of(row):
            match = _COMMENT_ID.match(attribute(comment, "id"))
            before = len(self.entries)
            self._read_comment(row, match[0] if match else None, "commented", None)
            if any(isinstance(entry, Event) for entry in self.entries[before:]):
                self.tally += ONE_ITEM
        else:
            events, is_intact = read_row(row, self._page_url)
            if not is_intact:
                self._add_layout_gap("row")
            self.tally += tally_of_row(self._add_events(row, events))
            if len(events) > 1:
                self._holders += parts_of_row(row, events)
            elif events and events[0].kind == "committed" and self.entries[-1:] == events:
                self.texts += links_in_message(row)

    def _read_comment(
        self, node: LexborNode, anchor: str | None, kind: str, thread: Thread | None
    ) -> None:
        """Add a comment's event. An unreadable one keeps its author and time, and adds a gap."""
        try:
            event, cause = read_comment(node, kind, anchor, self._page_url), Cause.LAYOUT
        except TooDeepError:
            event, cause = None, Cause.TOO_LARGE
        if event is None or not is_intact_comment(node, event):
            self.entries.append(Gap("comment", cause, self._page_url))
        elif event.text:
            # It is hidden, and its text and time are shown only after signing in.
            self.entries.append(Gap("comment", Cause.UNAVAILABLE, self._page_url))
        if event is None:
            event = Event(kind=kind, anchor=anchor, actor=read_author(node), at=time_in(node))
        self._add_events(node, [thread.attach(event) if thread else event])
        if self.repeats and self.repeats[-1] is node:
            return
        if body := node.css_first(BODY):
            self.texts.append(body)
        elif event.body:
            self._unrendered += ((node, PlacedLink(link, event)) for link in automated_links(node))

    def _read_review(self, review: LexborNode) -> None:
        """Add a review's event, followed by those of its threads."""
        if not self._is_new(review, review.id):
            return
        event = Event(kind="reviewed", anchor=review.id, review=review.id)
        self.entries.append(event)
        self._holders.append((review, event))
        self.tally += ONE_ITEM
        blocks = list(_blocks(review))
        if heading := next((node for kind, node in blocks if kind == "row"), None):
            sentence = read_sentence(heading, self._page_url)
            event.actor, event.at = sentence.actor or read_author(heading), sentence.at
            event.state = read_verdict(sentence)
            event.commit = commit_of(heading.css_first(_REVIEWED_CHANGES))
        if event.state is None:
            event.text = hidden_notice(heading or review)
        if event.text:
            # Its verdict, its text and its threads are shown only after signing in.
            self.entries.append(Gap("review", Cause.UNAVAILABLE, self._page_url))
        if not is_intact_comment(heading or review, event):
            self._add_layout_gap("review")
        if event.state is None:
            event.text = event.text or text_of(heading) or None
        has_body = False
        for kind, node in blocks:
            if kind in ("thread", "form", "unreadable") or _COMMENT_ID.fullmatch(node.id or ""):
                self._read_block(kind, node)
            elif event.body is None and (body := read_body(node, self._page_url)):
                event.body, event.body_format = body
                read_marks(node, event)
                self.texts += node.css(BODY)[:1]
                has_body = True
        if not (has_body or event.text) and _should_have_body(review, blocks):
            self._add_layout_gap("review")

    def _read_thread_block(self, node: LexborNode) -> None:
        """Add a thread's comments, or a slot for them if they are loaded later."""
        ids = _hidden_ids(node)
        file = node.css_first("a.text-mono")
        thread = Thread(
            anchor=f"discussion_r{ids[0]}" if ids else None,
            path=attribute(file, "title") or text_of(file) or None,
            resolved={"true": True, "false": False}.get(attribute(node, "data-resolved")),
            outdated=_is_outdated(node),
            commit=commit_of(file),
            review=self._review,
            hunk=read_hunk(node),
        )
        comments = node.css_first(".js-inline-comments-container") or node
        first = comments.css_first('[id^="discussion_r"], .minimized-comment')
        address = next(filter(None, (attribute(node, name) for name in _DEFERRED_URLS)), "")
        name = attribute(first, "id") or address
        if name and not self._is_new(node, ("thread", name)):
            return
        if thread.path is None:
            self._add_layout_gap("thread")
        if first:
            self.read_thread(comments, thread, from_start=True)
        elif url := self._fragment_url(address):
            slot = Slot(Fragment(url, "thread"), len(ids), thread, is_whole_thread=True)
            self._add_slot(node, slot)
        else:
            self.entries.append(thread.attach(Event(kind="review_thread")))
            self._add_layout_gap("thread")

    def _read_form(self, form: LexborNode, thread: Thread | None) -> None:
        """Add a slot for what a "Load more" form would fetch."""
        action = attribute(form, "action")
        part: Part = "timeline"
        if thread:
            part = "thread"
        elif "more_threads" in action or "js-review-hidden-comment-ids" in classes_of(form):
            part = "conversations"
        expected_count = len(_hidden_ids(form)) if thread else number_in(text_of(form))
        if url := self._fragment_url(action):
            self._add_slot(
                form, Slot(Fragment(url, part), expected_count, thread, review=self._review)
            )
        else:
            self._add_layout_gap(part)

    def _add_slot(self, node: LexborNode, slot: Slot) -> None:
        self.entries.append(slot)
        self._unrendered.append((node, slot))

    def _add_events(self, node: LexborNode, events: list[Event]) -> list[Event]:
        """Add the events that have not been read before, and return those that count as items.

        A copy from an earlier response does not count. Two alike in one response are two items.
        """
        keyed = [(self._identity(node, event), event) for event in events]
        new = [event for key, event in keyed if key not in self._seen]
        self._seen_here.update(key for key, _ in keyed if key not in self._seen)
        self._seen.update(key for key, _ in keyed)
        self.entries += new
        if new:
            self._holders.append((node, new[0]))
        elif events:
            self.repeats.append(node)
        return [event for key, event in keyed if key in self._seen_here]

    def _identity(self, node: LexborNode, event: Event) -> Hashable:
        """Return a key that is equal for two copies of the same event."""
        if event.anchor or event.target:
            names = (event.target, event.label, event.milestone, event.subject, event.thread)
            return (event.kind, event.anchor, event.at, *names)
        # A hidden comment has no anchor, so it is identified by its position in its group.
        group = attribute(closest(node, "js-timeline-item"), "data-gid")
        self._unnamed_in_group[group] += 1
        return (group, self._unnamed_in_group[group]) if group else object()

    def _is_new(self, node: LexborNode, identity: Hashable) -> bool:
        """Record `identity` as seen, and return whether this is the first time."""
        if identity in self._seen:
            self.repeats.append(node)
            return False
        self._seen.add(identity)
        return True

    def _add_layout_gap(self, part: str) -> None:
        self.entries.append(Gap(part, Cause.LAYOUT, self._page_url))

    def _fragment_url(self, address: str) -> str | None:
        """Resolve `address` and put it on the page's own host, whichever host it names."""
        try:
            parts = urlsplit(urljoin(self._page_url, address))
        except ValueError:
            return None
        query = f"?{parts.query}" if parts.query else ""
        is_usable = address and parts.path.startswith("/")
        return f"{origin_of(self._page_url)}{parts.path}{query}" if is_usable else None


def _should_have_body(review: LexborNode, blocks: list[tuple[BlockKind, LexborNode]]) -> bool:
    """Return whether a review's markup shows that it has a body.

    The box around a body repeats the review's id. An empty row before the last one is also a sign.
    """
    return len(review.css(f'[id="{review.id}"]')) > 1 or any(
        kind == "row" and not text_of(node) for kind, node in blocks[:-1]
    )


def _is_outdated(thread: LexborNode) -> bool:
    """The label is in the thread's heading, so the search can stop at the first group of labels."""
    first = thread.css_first(".Label")
    labels = first.parent.css(".Label") if first and first.parent else ()
    return any(text_of(label) == "Outdated" for label in labels)


def _group_name(group: LexborNode) -> str:
    """Return a group's id, decoded if it is of the older form, which is plain base64."""
    name = attribute(group, "data-gid")
    try:
        return b64decode(name, validate=True).decode()
    except ValueError:
        return name


def _hidden_ids(node: LexborNode) -> list[str]:
    return attribute(node, "data-hidden-comment-ids").replace(",", " ").split()


def _blocks(root: LexborNode) -> Iterator[tuple[BlockKind, LexborNode]]:
    """Yield the outermost blocks under `root`, each with its kind, in page order."""
    pending = list(root.iter())[::-1]
    while pending:
        node = pending.pop()
        if not node.is_element_node:
            continue
        if kind := _block_kind(node):
            yield kind, node
        elif node.tag not in _LEAVES:
            pending += reversed(list(node.iter()))


def _block_kind(node: LexborNode) -> BlockKind | None:
    """Return the kind of block that an element is, or None if it is not a block."""
    classes, node_id = (node.attrs.get("class") or "").split(), node.id or ""
    if not node_id and _BLOCK_CLASSES.isdisjoint(classes):
        return None
    if _REVIEW_ID.fullmatch(node_id):
        return "review"
    if _THREAD in classes:
        return "thread"
    if _FORM in classes:
        return "form"
    if "TimelineItem" in classes:
        # The search also matches a comment or review, so that it stops before their long text.
        inner = node.css_first(_NESTED_BLOCK_OR_ROW_TEXT)
        return "row" if inner is None or attribute(inner, "id").startswith(_ROW_TEXTS) else None
    if _COMMENT_ID.fullmatch(node_id):
        return "comment"
    if "minimized-comment" in classes:
        return None if node.css_first(_NESTED_BLOCKS) else "comment"
    if "js-timeline-item" in classes:
        known = f'.TimelineItem, .minimized-comment, [id^="pullrequestreview-"], {_NESTED_BLOCKS}'
        if node.css_first(known):
            return None
        is_blank = not (text_of(node) or any(child.is_element_node for child in node.iter()))
        return "empty" if is_blank and _EVENT_TYPE.match(_group_name(node)) else "unreadable"
    if node_id.startswith("review-thread-or-comment-id-"):
        return None if node.css_first(f"{_NESTED_BLOCKS}, .minimized-comment") else "unreadable"
    return None
