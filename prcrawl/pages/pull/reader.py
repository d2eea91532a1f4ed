"""Puts a conversation page and its fragments together."""

from collections.abc import Hashable
from dataclasses import replace
from urllib.parse import urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.items import Event, Gap, Link, Meta, Page, Pull, Zone
from prcrawl.pages.document import (
    Markup,
    load_fragment,
    load_page,
    plain_zones,
    read_links,
    read_meta,
    with_damage,
)
from prcrawl.pages.pull.comments import read_author, read_body
from prcrawl.pages.pull.counts import commit_gaps, fragment_gaps, merge_gaps, unfolded_gaps
from prcrawl.pages.pull.fragments import Fragment, Section, Slot, entries_of, links_of
from prcrawl.pages.pull.header import REQUIRED_FIELDS, find_header, read_header
from prcrawl.pages.pull.history import fill_from_timeline, tell_base_from_head
from prcrawl.pages.pull.nodes import closest, time_in
from prcrawl.pages.pull.sidebar import read_sidebar
from prcrawl.pages.pull.timeline import TimelineWalk
from prcrawl.urls import origin_of, ref_of_path


class PullReader:
    """Reads the page, names the fragments that it needs, and takes each one's answer.

    `url` is the public URL that was asked for. No HTML raises: what cannot be read is a gap.
    """

    def __init__(self, html: Markup, url: str) -> None:
        document = load_page(html)
        tree, self._damage = document.tree, document.damage
        self._meta = read_meta(tree)
        self._seen: set[Hashable] = set()
        self._offered: set[Fragment] = set()
        self._pending: dict[Fragment, Slot] = {}
        # Stacks. A fragment may be answered out of turn, so `_pending` has the last word.
        self._timeline_queue: list[Fragment] = []
        self._other_queue: list[Fragment] = []

        header = find_header(tree)
        fields = read_header(tree, document.payloads, header)
        self._pull = replace(_identify(self._meta, url), **fields)
        if not fields.keys() >= REQUIRED_FIELDS:
            self._missing("header")
        description = self._read_description(tree)
        timeline = tree.css_first('.js-discussion, [data-partial-name$="Route.Timeline"]')
        walk = self._read_timeline(timeline, description)
        sidebar = tree.css_first("#partial-discussion-sidebar")
        if not (sidebar and read_sidebar(sidebar, self._pull)):
            self._missing("sidebar")

        zones: dict[Zone, LexborNode | None] = {
            "header": header,
            "timeline": timeline,
            "body": description,
            "sidebar": sidebar,
        }
        found = {zone: [node] for zone, node in zones.items() if node}
        # Where a zone is not found, its links must not pass for the site's frame.
        links = (
            read_links(tree, found) if found.keys() == zones.keys() else _rescued_links(tree, found)
        )
        self._section = Section(walk.entries, walk.place_slots(tree, links))
        self._offer(self._section)

    def next_fragment(self) -> Fragment | None:
        """A fragment to fetch, the timeline's first. Each is named once."""
        for queue in (self._timeline_queue, self._other_queue):
            while queue:
                if (fragment := queue.pop()) in self._pending:
                    return fragment
        return None

    def add(self, fragment: Fragment, html: Markup) -> None:
        slot = self._pending.pop(fragment, None)
        if slot is None:
            return
        document = load_fragment(html)
        tree, slot.cause = document.tree, document.damage or "layout"
        if document.damage:
            return
        if tree.body is None or tree.css_first('head > title, [property="og:url"], .js-discussion'):
            return
        walk = TimelineWalk(self._pull.url, self._seen)
        if slot.thread:
            walk.read_thread(tree.body, slot.thread, from_start=slot.is_whole_thread)
        else:
            walk.read(tree.body)

        if not any(_is_content(entry) for entry in walk.entries):
            if not walk.repeats:
                return
            if any(isinstance(entry, Slot) for entry in walk.entries):
                # Nothing new under a new cursor could go on for ever.
                slot.cause = "loop"
                return
        for repeat in walk.repeats:
            repeat.decompose(recursive=False)
        links = read_links(tree, {}, default="timeline")
        slot.loaded = Section(walk.entries, walk.place_slots(tree, links))
        self._offer(slot.loaded)

    def skip(self, fragment: Fragment, cause: str) -> None:
        if slot := self._pending.pop(fragment, None):
            slot.cause = cause

    def shortfall_of(self, unfolded: Page) -> list[Gap]:
        """A gap if this page, with its "Load more" pressed in a browser, gained too few rows."""
        return unfolded_gaps(self._section, unfolded)

    def page(self) -> Page:
        """All that is read so far. Fragments that are still pending are gaps."""
        timeline = [entry for entry in entries_of(self._section) if not isinstance(entry, Slot)]
        gaps = [entry for entry in timeline if isinstance(entry, Gap)]
        gaps = list(dict.fromkeys([*self._pull.gaps, *gaps, *fragment_gaps(self._section)]))
        pull = replace(self._pull, commits=[], gaps=gaps)
        fill_from_timeline(pull, timeline)
        events = _numbered([entry for entry in timeline if isinstance(entry, Event)], pull.id)
        pull.gaps += commit_gaps(pull) + merge_gaps(pull, events)
        pull.gaps = with_damage(pull.gaps, self._damage, pull.url)
        pull.complete = not pull.gaps
        tell_base_from_head(pull, events)
        return Page(
            record=pull, events=events, links=list(links_of(self._section)), meta=list(self._meta)
        )

    def _read_description(self, tree: LexborHTMLParser) -> LexborNode | None:
        pull = self._pull
        comment = tree.css_first('.js-command-palette-pull-body, .TimelineItem [id^="issue-"]')
        row = closest(comment, "TimelineItem") or comment if comment else None
        body = read_body(row, pull.url) if row else None
        if body:
            pull.body, pull.body_format = body
        # These two tell an app from a person, and the React header does not.
        author = read_author(row) if row else None
        pull.author = author or _content(self._meta, "og:author:username") or pull.author
        pull.created_at = pull.created_at or (time_in(row) if row else None)
        if not (body and pull.author and pull.created_at):
            self._missing("description")
        return row

    def _read_timeline(
        self, timeline: LexborNode | None, description: LexborNode | None
    ) -> TimelineWalk:
        walk = TimelineWalk(self._pull.url, self._seen)
        if timeline:
            walk.read(timeline, description)
        # Only a pull request with no commit can have no row.
        if not timeline or (not walk.entries and self._pull.commits_count != 0):
            self._missing("timeline")
        return walk

    def _missing(self, part: str) -> None:
        self._pull.gaps.append(Gap(part, "layout", self._pull.url))

    def _offer(self, section: Section) -> None:
        for slot in reversed(section.entries):
            if not isinstance(slot, Slot):
                continue
            if slot.fragment in self._offered:
                slot.cause = "loop"
                continue
            self._offered.add(slot.fragment)
            self._pending[slot.fragment] = slot
            is_timeline = slot.fragment.part == "timeline"
            (self._timeline_queue if is_timeline else self._other_queue).append(slot.fragment)


def read_pull(html: Markup, url: str) -> Page:
    """The page alone, with a gap for each of its fragments."""
    return PullReader(html, url).page()


def _rescued_links(tree: LexborHTMLParser, found: dict[Zone, list[LexborNode]]) -> list[Link]:
    links = read_links(tree, found)
    for link, plain in zip(links, read_links(tree, plain_zones(tree)), strict=True):
        if link.zone == "chrome":
            link.zone = plain.zone
    return links


def _identify(meta: list[Meta], asked_url: str) -> Pull:
    """The page knows its host and the true name of its repository better than the request."""
    for url in (_content(meta, "og:url"), asked_url):
        try:
            parts = urlsplit(url)
        except ValueError:
            continue
        ref = ref_of_path(parts.path)
        if ref and ref.kind == "pull" and parts.scheme in ("http", "https") and parts.netloc:
            return Pull(id=ref.id, url=origin_of(url) + ref.path, repo=ref.repo, number=ref.number)
    raise ValueError(f"Not the URL of a pull request: {asked_url}")


def _content(meta: list[Meta], name: str) -> str:
    return next((tag.content.strip() for tag in meta if tag.name == name), "")


def _is_content(entry: Event | Gap | Slot) -> bool:
    return isinstance(entry, Event) or (isinstance(entry, Slot) and entry.is_whole_thread)


def _numbered(events: list[Event], item: str) -> list[Event]:
    """A reply that is part of a review shows there again, after its place in the thread."""
    numbered: list[Event] = []
    replies = set()
    for event in events:
        if event.kind == "review_commented" and event.anchor:
            if event.anchor in replies:
                continue
            replies.add(event.anchor)
        event.item, event.position = item, len(numbered)
        numbered.append(event)
    return numbered
