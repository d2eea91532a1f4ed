"""Merges two reads of one page, for a second crawl and for `prcrawl merge` alike."""

from collections import defaultdict
from dataclasses import replace
from operator import attrgetter

from prcrawl.event_ids import number_events
from prcrawl.items import Cause, Event, Page, Pull


def merge_reads(new: Page, old: Page) -> Page:
    """Return the read to store.

    That is `old` if `new` failed in a way that loses data. Otherwise it is `new`, to which this
    adds what the site showed before and no longer does. The caller derives its relations anew.
    """
    if _is_worse(new, old):
        return old
    new.events = _with_collapsed_comments(new, old)
    _restore_hidden_comments(new, old)
    _keep_what_git_gave(new, old)
    if new.record.source == "api":
        new.meta = old.meta
        _restore_unlisted_events(new, old)
    elif any(gap.part == "timeline" and gap.cause == Cause.UNAVAILABLE for gap in new.record.gaps):
        # The page of a long issue shows only its first events. The API may have given the rest.
        last = max((event.at or "" for event in new.events), default="")
        new.events += [event for event in old.events if (event.at or "") > last]
    number_events(new.record.id, new.events)
    return new


def _restore_unlisted_events(new: Page, old: Page) -> None:
    """Put back the events that the API still counts and no longer lists, as for a new token."""
    is_short = any(g.part == "timeline" and g.cause == Cause.UNLISTED for g in new.record.gaps)
    # A lower total means that events were deleted, and the sources differ in their anchors.
    is_comparable = old.record.source == "api" and (new.timeline_count or 0) >= (
        old.timeline_count or 0
    )
    if not (is_short and is_comparable and len(new.events) < len(old.events)):
        return
    key = attrgetter("kind", "anchor", "target", "at")
    listed = set(map(key, new.events))
    for position, event in enumerate(old.events):
        if event.at and not event.thread and key(event) not in listed:
            new.events.insert(position, replace(event))


def _is_worse(new: Page, old: Page) -> bool:
    new_flaws = {gap.cause for gap in new.record.gaps if gap.is_failure and gap.part != "branches"}
    if not new_flaws:
        return False
    if len(new.events) < len(old.events) or (_is_blank(new) and not _is_blank(old)):
        return True
    # The site's own counts may stay wrong for ever, and must not keep every later read out.
    return new_flaws != {Cause.COUNT} and not any(gap.is_failure for gap in old.record.gaps)


def _keep_what_git_gave(new: Page, old: Page) -> None:
    """Keep a pull request's files and landings while its commits and state are the same."""
    pull, earlier = new.record, old.record
    if not (isinstance(pull, Pull) and isinstance(earlier, Pull)):
        return
    if (pull.commits, pull.base_ref) != (earlier.commits, earlier.base_ref):
        return
    if None not in (pull.head_sha, earlier.head_sha) and pull.head_sha != earlier.head_sha:
        return
    for name in ("base_sha", "head_sha", "additions", "deletions", "changed_files"):
        if getattr(pull, name) is None:
            setattr(pull, name, getattr(earlier, name))
    new.files, new.commits = new.files or old.files, new.commits or old.commits
    is_as_merged = (pull.state, pull.merge_commit) == (earlier.state, earlier.merge_commit)
    if is_as_merged and pull.landings_complete is None:
        new.landings = old.landings
        pull.landed_as, pull.landings_complete = earlier.landed_as, earlier.landings_complete


def _is_blank(page: Page) -> bool:
    record = page.record
    return getattr(record, "state", None) is None and getattr(record, "message", None) is None


def _with_collapsed_comments(new: Page, old: Page) -> list[Event]:
    """The new events, with the stored comments of each review thread that has since collapsed."""
    stored: dict[str | None, list[Event]] = defaultdict(list)
    for event in old.events:
        if event.kind == "review_commented" and event.thread:
            stored[event.thread].append(event)
    events: list[Event] = []
    for event in new.events:
        kept = stored.get(event.thread) if event.kind == "review_thread" else None
        comments = [
            replace(c, resolved=event.resolved, outdated=event.outdated) for c in kept or ()
        ]
        events += comments or [event]
    return events


def _restore_hidden_comments(new: Page, old: Page) -> None:
    """Give back their text to comments that were hidden since, of which a page shows a notice."""
    stored = {event.anchor: event for event in old.events if event.anchor and event.body}
    for event in new.events:
        if event.text and not event.body and (kept := stored.get(event.anchor or "")):
            event.body, event.body_format = kept.body, kept.body_format
            event.at = event.at or kept.at
