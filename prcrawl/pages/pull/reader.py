"""Reads a pull request's conversation page, and joins its lazily loaded fragments to it."""

from bisect import insort
from collections.abc import Hashable
from dataclasses import replace

from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.event_ids import number_events
from prcrawl.items import Cause, Event, Gap, Link, Page, Pull, Zone
from prcrawl.pages.document import (
    Document,
    Markup,
    closest,
    first_after,
    load_fragment,
    load_page,
    set_gaps,
    time_in,
)
from prcrawl.pages.identity import own_ref, public_origin, shown_item
from prcrawl.pages.links import plain_zones
from prcrawl.pages.pull.comments import BODY, read_author, read_body, read_hunk, read_marks
from prcrawl.pages.pull.fragments import (
    COMMITS_CAP,
    Fragment,
    Section,
    count_gaps,
    entries_of,
    fragment_gaps,
    links_of,
    unfolded_gaps,
)
from prcrawl.pages.pull.header import read_header, read_sidebar
from prcrawl.pages.pull.history import (
    date_first_commits,
    drop_moved_lines,
    fill_from_timeline,
    mark_base_branch_events,
    sort_toggles,
)
from prcrawl.pages.pull.timeline import TimelineReader

_SIDEBAR = "#partial-discussion-sidebar"


class PullReader:
    """Parses a page, lists the fragments that it still needs, and takes their HTML.

    `url` is the public URL that was requested. Bad HTML never raises an error: whatever cannot be
    read is recorded as a gap.
    """

    def __init__(self, html: Markup, url: str) -> None:
        document = load_page(html)
        tree, self._damage = document.tree, document.damage
        self._meta = document.meta
        self._account_ids = document.account_ids
        self._seen: set[Hashable] = set()
        self._known_urls: set[str] = set()
        # A stack of the fragments not yet given out.
        self._unasked: list[Fragment] = []

        shown = shown_item(document)
        ref = own_ref(document, url, "pull", replace(shown, kind="pull").path if shown else None)
        url = public_origin(document, url) + ref.path
        # The record as far as the header, the description and the sidebar give it.
        self.header = Pull(**ref.naming_fields(url))
        header = tree.css_first("#partial-discussion-header, react-app header")
        if not read_header(document, header, self.header):
            self._add_layout_gap("header")
        description = _find_description(tree)
        if not self._read_description(document, description):
            self._add_layout_gap("description")

        reader = TimelineReader(url, self._seen)
        sidebar = None
        if timeline := tree.css_first('.js-discussion, [data-partial-name$="Route.Timeline"]'):
            reader.read(timeline, description)
            # The sidebar follows the timeline, which is most of the page and need not be searched.
            sidebar = first_after(timeline, _SIDEBAR, {})
        # Each commit has a row, so the timeline is empty only if there is no commit.
        if not timeline or (not reader.entries and self.header.commits_count != 0):
            self._add_layout_gap("timeline")
        sidebar = sidebar or tree.css_first(_SIDEBAR)
        if not (sidebar and read_sidebar(sidebar, self.header)):
            self._add_layout_gap("sidebar")

        if description:
            reader.texts += description.css(BODY)
        parts: dict[Zone, LexborNode | None] = {
            "header": header,
            "timeline": timeline,
            "body": description,
            "sidebar": sidebar,
        }
        zones = [(zone, [node]) for zone, node in parts.items() if node]
        if len(zones) < len(parts):
            # The links of the zone that was not found would count as the site's navigation.
            zones = plain_zones(tree) + zones
        self._section = reader.section(document, zones)
        self._queue_fragments(self._section)

    def next_fragment(self) -> Fragment | None:
        """Return the next fragment to fetch, those of the timeline first. None is given twice."""
        return self._unasked.pop() if self._unasked else None

    def add(self, fragment: Fragment, html: Markup) -> None:
        """Put a fetched fragment in its place. If it is unusable, the place stays a gap."""
        document = load_fragment(html)
        tree, fragment.cause = document.tree, document.damage or Cause.LAYOUT
        if document.damage:
            return
        # The server may send a whole page, such as the login form, in place of a fragment.
        if tree.body is None:
            return
        if tree.css_first('head > title, [property="og:url"], .js-discussion'):
            return
        reader = TimelineReader(self.header.url, self._seen, fragment.review)
        if fragment.thread:
            thread = replace(fragment.thread)
            if fragment.is_whole_thread:
                read_hunk(tree.body, thread)
            reader.read_thread(tree.body, thread, from_start=fragment.is_whole_thread)
        else:
            reader.read(tree.body)

        if not reader.has_content():
            if not reader.repeats:
                return
            if any(isinstance(entry, Fragment) for entry in reader.entries):
                # It has only rows already seen and another cursor, which might never end.
                fragment.cause = Cause.LOOP
                return
        self._account_ids |= document.account_ids
        fragment.loaded = reader.section(document, [("timeline", [tree.body])])
        self._queue_fragments(fragment.loaded)

    def shortfall_of(self, unfolded: Markup) -> list[Gap]:
        """Return a gap if `unfolded`, this page after presses of "Load more", lacks items."""
        url = self.header.url
        return unfolded_gaps(self._section, PullReader(unfolded, url)._section, url)

    def page(self) -> Page:
        """Return all that has been read so far, with a gap for each fragment still pending."""
        entries = entries_of(self._section)
        timeline = [entry for entry in entries if not isinstance(entry, Fragment)]
        pull = replace(self.header, commits=[])
        fill_from_timeline(pull, timeline)
        sort_toggles(pull, timeline)
        events = [entry for entry in timeline if isinstance(entry, Event)]
        date_first_commits(events)
        events = _without_repeated_replies(events)
        links = _links_with_positions(self._section, events)
        drop_moved_lines(pull, events)
        number_events(pull.id, events)
        gaps = [entry for entry in timeline if isinstance(entry, Gap)]
        gaps = list(dict.fromkeys([*pull.gaps, *gaps, *fragment_gaps(self._section)]))
        if all(gap.part != "timeline" for gap in gaps):
            is_capped = len(pull.commits) >= COMMITS_CAP
            gaps += count_gaps(pull, events, Cause.UNAVAILABLE if is_capped else Cause.COUNT)
        set_gaps(pull, gaps, self._damage)
        mark_base_branch_events(pull, events)
        pull.author_id = self._account_ids.get(pull.author)
        for event in events:
            event.actor_id = event.actor_id or self._account_ids.get(event.actor)
        return Page(record=pull, events=events, links=links, meta=self._meta)

    def _read_description(self, document: Document, row: LexborNode | None) -> bool:
        """Fill in what the description says, and return whether it was all there."""
        pull = self.header
        # Prefer the comment and the meta tag, since the React header does not mark an app as one.
        pull.author = document.content("og:author:username") or pull.author
        if row is None:
            return False
        pull.author = read_author(row) or pull.author
        pull.created_at = pull.created_at or time_in(row)
        comment = Event(kind="commented")
        read_marks(row, comment)
        pull.association = comment.association
        if not read_body(row, pull, pull.url):
            return False
        return None not in (pull.author, pull.created_at)

    def _add_layout_gap(self, part: str) -> None:
        self.header.gaps.append(Gap(part, Cause.LAYOUT, self.header.url))

    def _queue_fragments(self, section: Section) -> None:
        for fragment in reversed(section.fragments("timeline", "conversations", "thread")):
            if fragment.url in self._known_urls:
                fragment.cause = Cause.LOOP
                continue
            self._known_urls.add(fragment.url)
            insort(self._unasked, fragment, key=lambda queued: queued.part == "timeline")


def read_pull(html: Markup, url: str) -> Page:
    """Read the page without fetching its fragments, each of which becomes a gap."""
    return PullReader(html, url).page()


def _find_description(tree: LexborHTMLParser) -> LexborNode | None:
    comment = tree.css_first('.js-command-palette-pull-body, .TimelineItem [id^="issue-"]')
    return closest(comment, "TimelineItem") or comment


def _without_repeated_replies(events: list[Event]) -> list[Event]:
    """Drop the copy of a thread's reply that its review shows again."""
    first: dict[object, Event] = {}
    for event in events:
        is_reply = event.kind == "review_commented" and event.anchor
        first.setdefault(event.anchor if is_reply else id(event), event)
    return list(first.values())


def _links_with_positions(section: Section, events: list[Event]) -> list[Link]:
    """Return the page's links, without those of an event that is not among `events`."""
    positions = {id(event): position for position, event in enumerate(events)}
    links = []
    for placed in links_of(section):
        placed.link.event = positions.get(id(placed.event))
        if placed.event is None or placed.link.event is not None:
            links.append(placed.link)
    return links
