"""Finds the rows, reviews, threads and "Load more" forms of one response, in page order."""

import re
from base64 import b64decode
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from string import digits
from typing import Literal
from urllib.parse import urljoin, urlsplit

from selectolax.lexbor import LexborNode

from prcrawl.items import Cause, Event, Gap
from prcrawl.pages.document import (
    Document,
    attribute,
    classes_of,
    closest,
    full_text,
    number_in,
    text_of,
)
from prcrawl.pages.json_values import first_text
from prcrawl.pages.links import Anchors, Zones
from prcrawl.pages.pull.comments import (
    BODY,
    automated_links,
    commit_of,
    hidden_notice,
    read_author,
    read_body,
    read_comment,
    read_hunk,
    read_marks,
    shows_author_and_time,
)
from prcrawl.pages.pull.fragments import (
    EMPTY_GROUP,
    ONE_ITEM,
    Entry,
    Fragment,
    Part,
    PlacedLink,
    Section,
    Tally,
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
# A group's id starts with an abbreviation of its first item's type. Older ids hold the full name.
_EVENT_TYPE = re.compile(r"[A-Z]+E_|\d+:[A-Za-z]+Event\d")
_REFERENCE_TYPE = re.compile(r"(?:REFE|CRE)_|\d+:(?:Cross)?ReferencedEvent")
_REVIEW_ID = re.compile(r"pullrequestreview-\d+")
_COMMENT_ID = re.compile(r"(issuecomment-|commitcomment-|discussion_r)\d+")
_COMMENT_KINDS = {
    "commitcomment-": "commit_commented",
    "discussion_r": "review_commented",
}
# A row that contains any of these is only a wrapper around them.
_NESTED_BLOCKS = f'.{_THREAD}, form.{_FORM}, [id^="discussion_r"], [id^="commitcomment-"]'
# The "View reviewed changes" link, and not one that somebody wrote in a review's text.
_REVIEWED_CHANGES = 'a[href^="/"][href*="/pull/"]:not([href*="#"])'
_ROW_TEXTS = ("issuecomment-", "pullrequestreview-")
_NESTED_BLOCK_OR_ROW_TEXT = f'{_NESTED_BLOCKS}, [id^="issuecomment-"], [id^="pullrequestreview-"]'
_GROUP_CONTENT = f'.TimelineItem, .minimized-comment, [id^="pullrequestreview-"], {_NESTED_BLOCKS}'
_BLOCK_CLASSES = frozenset(
    {_THREAD, _FORM, "TimelineItem", "minimized-comment", "js-timeline-item"}
)
# These make up most of a page and never contain a block, so they are not searched.
_LEAVES = frozenset({"a", "button", "form", "include-fragment", "summary", "svg", "table"})


class TimelineReader:
    """Reads one response into `entries`: its events, gaps and fragments, in page order.

    A page and its fragments can overlap, so their readers share `seen` to drop repeated events.
    `review` is the anchor of the review that the response continues, if it continues one.
    """

    def __init__(self, page_url: str, seen: set[Hashable], review: str | None = None) -> None:
        self.entries: list[Entry] = []
        self.tally = Tally()
        self._page_url = page_url
        self._seen = seen
        self._review = review
        self._seen_here: set[Hashable] = set()
        # The fragments, and the links in embedded JSON, each with the element that it follows.
        self._unrendered: list[tuple[LexborNode, PlacedLink | Fragment]] = []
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
                if len(self.entries) > before and _starts_item(kind, node):
                    self.tally += ONE_ITEM

    def read_thread(self, root: LexborNode, thread: Event, *, from_start: bool) -> None:
        """Read a thread's comments. `from_start` says that they include its first comment."""
        for kind, node in _blocks(root):
            if kind == "form":
                self._read_form(node, thread)
            elif kind == "comment":
                if from_start and node.id:
                    # If the page announced another first comment, its review only replied.
                    if thread.thread not in (None, node.id):
                        thread.review = None
                    thread.thread = node.id
                event = replace(thread, kind="review_commented", anchor=node.id)
                # Each reply has a review of its own, which no page names.
                if not node.id or node.id != thread.thread:
                    event.review = None
                self._read_comment(node, event)
            else:
                continue
            from_start = False

    def has_content(self) -> bool:
        """Return whether anything new was read, other than gaps and "Load more" forms."""
        if self.tally["shown"]:
            return True
        return any(isinstance(entry, Event) for entry in self.entries)

    def section(self, document: Document, zones: Zones) -> Section:
        """Return what was read, with its links, their events and the fragments between."""
        anchors = Anchors(document)
        rendered = list(map(PlacedLink, anchors.links(zones, self.texts)))
        # An outer element is read before those in it, so the innermost decides.
        # A repeat's links go to an event that is in no timeline, and so are dropped with it.
        for node, event in self._holders + [(node, Event(kind="repeat")) for node in self.repeats]:
            for link in rendered[anchors.inside(node)]:
                link.event = event
        placed: list[PlacedLink | Fragment] = []
        done = 0
        for node, unrendered in self._unrendered:
            end = anchors.index_after(node)
            placed += [*rendered[done:end], unrendered]
            done = max(done, end)
        return Section(self.entries, [*placed, *rendered[done:]], self.tally)

    def _read_block(self, kind: BlockKind, node: LexborNode) -> None:
        if kind == "thread":
            self._read_thread_block(node)
        elif kind == "form":
            self._read_form(node)
        elif kind == "unreadable":
            self._add_gap("timeline")
        elif kind == "comment":
            prefix = attribute(node, "id").rstrip(digits)
            self._read_comment(
                node, Event(kind=_COMMENT_KINDS.get(prefix, "commented"), anchor=node.id)
            )

    def _read_empty_group(self, group: LexborNode) -> None:
        """Add a gap for an event that GitHub counts but shows to no visitor."""
        name = _group_name(group)
        if self._is_new(group, name):
            self._add_gap("reference" if _REFERENCE_TYPE.match(name) else "row", Cause.UNAVAILABLE)
            self.tally += EMPTY_GROUP

    def _read_row(self, row: LexborNode) -> None:
        comment = row.css_first('[id^="issuecomment-"], .minimized-comment')
        if comment or "js-comment-container" in classes_of(row):
            match = _COMMENT_ID.match(attribute(comment, "id"))
            if self._read_comment(row, Event(kind="commented", anchor=match[0] if match else None)):
                self.tally += ONE_ITEM
            return
        events, is_intact = read_row(row, self._page_url)
        if not is_intact:
            self._add_gap("row")
        new, counted = self._add_events(row, events)
        self.tally += tally_of_row(counted)
        if len(events) > 1:
            self._holders += parts_of_row(row, events)
        elif new and new[0].kind == "committed":
            self.texts += links_in_message(row)

    def _read_comment(self, node: LexborNode, event: Event) -> bool:
        """Fill in and add a comment's event, and return whether it is new."""
        if cause := read_comment(node, event, self._page_url):
            self._add_gap("comment", cause)
        new, _ = self._add_events(node, [event])
        if not new:
            return False
        if body := node.css_first(BODY):
            self.texts.append(body)
        elif event.body:
            for link in automated_links(node):
                self._unrendered.append((node, PlacedLink(link, event)))
        return True

    def _read_review(self, review: LexborNode) -> None:
        """Add a review's event, followed by those of its threads."""
        if not self._is_new(review, review.id):
            return
        blocks = list(_blocks(review))
        heading = next((node for kind, node in blocks if kind == "row"), None)
        event = self._add_review_event(review, heading)
        has_body = False
        for kind, node in blocks:
            is_comment = _COMMENT_ID.fullmatch(attribute(node, "id"))
            if is_comment or kind in ("thread", "form", "unreadable"):
                self._read_block(kind, node)
            elif event.body is None and read_body(node, event, self._page_url):
                read_marks(node, event)
                self.texts += node.css(BODY)[:1]
                has_body = True
        if not (has_body or event.text) and _should_have_body(review, blocks):
            self._add_gap("review")

    def _add_review_event(self, review: LexborNode, heading: LexborNode | None) -> Event:
        event = Event(kind="reviewed", anchor=review.id, review=review.id)
        self.entries.append(event)
        self._holders.append((review, event))
        self.tally += ONE_ITEM
        if heading:
            sentence = read_sentence(heading, self._page_url)
            event.actor, event.at = sentence.actor or read_author(heading), sentence.at
            event.state = read_verdict(sentence)
            event.commit = commit_of(heading.css_first(_REVIEWED_CHANGES))
        top = heading or review
        if event.state is None and (notice := hidden_notice(top)):
            # Its verdict, its text and its threads are shown only after signing in.
            event.text = notice
            self._add_gap("review", Cause.UNAVAILABLE)
            return event
        if not shows_author_and_time(top, event):
            self._add_gap("review")
        if event.state is None:
            event.text = text_of(heading) or None
        return event

    def _read_thread_block(self, node: LexborNode) -> None:
        """Add a thread's comments, or the fragment that loads them."""
        ids = _hidden_ids(node)
        file = node.css_first("a.text-mono")
        thread = Event(
            kind="review_thread",
            thread=f"discussion_r{ids[0]}" if ids else None,
            path=full_text(file, "title") or None,
            resolved={"true": True, "false": False}.get(attribute(node, "data-resolved")),
            outdated=_is_outdated(node),
            commit=commit_of(file),
            review=self._review,
        )
        read_hunk(node, thread)
        comments = node.css_first(".js-inline-comments-container") or node
        first = comments.css_first('[id^="discussion_r"], .minimized-comment')
        # GitHub has used both of these for the address of a collapsed thread's comments.
        address = first_text(
            node.attributes, "data-deferred-content-url", "data-deferred-details-content-url"
        )
        name = attribute(first, "id") or address
        if name and not self._is_new(node, name):
            return
        if thread.path is None:
            self._add_gap("thread")
        if first:
            self.read_thread(comments, thread, from_start=True)
        elif url := _fragment_url(address, self._page_url):
            self._add_fragment(
                node, Fragment(url, "thread", len(ids), thread, is_whole_thread=True)
            )
        else:
            self.entries.append(thread)
            self._add_gap("thread")

    def _read_form(self, form: LexborNode, thread: Event | None = None) -> None:
        """Add the fragment that a "Load more" form would fetch."""
        action = attribute(form, "action")
        part: Part = "timeline"
        count = number_in(text_of(form)) or 0
        if thread:
            part, count = "thread", len(_hidden_ids(form))
        elif "more_threads" in action or "js-review-hidden-comment-ids" in classes_of(form):
            part = "conversations"
        if url := _fragment_url(action, self._page_url):
            self._add_fragment(form, Fragment(url, part, count, thread, review=self._review))
        else:
            self._add_gap(part)

    def _add_gap(self, part: str, cause: Cause = Cause.LAYOUT) -> None:
        self.entries.append(Gap(part, cause, self._page_url))

    def _add_fragment(self, node: LexborNode, fragment: Fragment) -> None:
        self.entries.append(fragment)
        self._unrendered.append((node, fragment))

    def _add_events(self, node: LexborNode, events: list[Event]) -> tuple[list[Event], list[Event]]:
        """Add the events that have not been read before. Return them, and those that count.

        A copy from an earlier response is no item. Two alike in one response are two items.
        """
        keys = [self._identity(node, event) for event in events]
        new, counted = [], []
        for key, event in zip(keys, events, strict=True):
            if key not in self._seen:
                new.append(event)
                self._seen_here.add(key)
            if key in self._seen_here:
                counted.append(event)
        self._seen.update(keys)
        self.entries += new
        if new:
            self._holders.append((node, new[0]))
        elif events:
            self.repeats.append(node)
        return new, counted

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


def _should_have_body(review: LexborNode, blocks: list[tuple[BlockKind, LexborNode]]) -> bool:
    """Return whether a review's markup shows that it has a body.

    The box around a body repeats the review's id. An empty row before the last one is also a sign.
    """
    if len(review.css(f'[id="{review.id}"]')) > 1:
        return True
    return not all(text_of(node) for kind, node in blocks[:-1] if kind == "row")


def _starts_item(kind: BlockKind, node: LexborNode) -> bool:
    """Return whether a block outside any review is an item. Comments on a commit share one."""
    if kind != "comment":
        return kind == "thread"
    row = closest(node, "TimelineItem")
    if row is None:
        return True
    first = row.css_first('[id^="discussion_r"], [id^="commitcomment-"]')
    return first is None or first.mem_id == node.mem_id


def _fragment_url(address: str, page_url: str) -> str | None:
    """Resolve `address` and put it on the page's own host, whichever host it names."""
    try:
        parts = urlsplit(urljoin(page_url, address))
    except ValueError:
        return None
    if not (address and parts.path.startswith("/")):
        return None
    return f"{origin_of(page_url)}{parts.path}?{parts.query}".removesuffix("?")


def _is_outdated(thread: LexborNode) -> bool:
    """The label is in the thread's heading, so the search can stop at the first group of labels."""
    first = thread.css_first(".Label")
    if not (first and first.parent):
        return False
    return "Outdated" in map(text_of, first.parent.css(".Label"))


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
        if kind := _block_kind(node):
            yield kind, node
        elif node.tag not in _LEAVES:
            pending += reversed(list(node.iter()))


def _block_kind(node: LexborNode) -> BlockKind | None:
    """Return the kind of block that an element is, or None if it is not a block."""
    classes, node_id = classes_of(node), node.id or ""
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
        is_row = inner is None or attribute(inner, "id").startswith(_ROW_TEXTS)
        return "row" if is_row else None
    if _COMMENT_ID.fullmatch(node_id):
        return "comment"
    if "minimized-comment" in classes:
        return None if node.css_first(_NESTED_BLOCKS) else "comment"
    if "js-timeline-item" in classes:
        return _group_kind(node)
    if node_id.startswith("review-thread-or-comment-id-"):
        return None if node.css_first(f"{_NESTED_BLOCKS}, .minimized-comment") else "unreadable"
    return None


def _group_kind(group: LexborNode) -> BlockKind | None:
    """A group is only a wrapper, unless it holds nothing known."""
    if group.css_first(_GROUP_CONTENT):
        return None
    if text_of(group):
        return "unreadable"
    if len(group.css("*")) > 1:
        return "unreadable"
    return "empty" if _EVENT_TYPE.match(_group_name(group)) else "unreadable"
