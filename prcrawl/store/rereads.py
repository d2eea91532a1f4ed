"""A page that is read again: whether it may replace the stored one, and what it keeps of it."""

from collections import defaultdict
from dataclasses import replace

from prcrawl.items import Event, Page


def is_worse(new: Page, old: Page) -> bool:
    new_flaws = {gap.cause for gap in new.record.gaps if gap.is_failure and gap.part != "branches"}
    if not new_flaws:
        return False
    if len(new.events) < len(old.events) or (_is_blank(new) and not _is_blank(old)):
        return True
    # Counts that disagree may do so for ever, and must not freeze the record.
    return new_flaws != {"count"} and not any(gap.is_failure for gap in old.record.gaps)


def _is_blank(page: Page) -> bool:
    record = page.record
    return getattr(record, "state", None) is None and getattr(record, "message", None) is None


def keep_what_cannot_be_read_again(new: Page, old: Page) -> None:
    new.events = _with_kept_comments(new, old)
    _keep_hidden_comments(new, old)
    if new.record.source == "api":
        new.meta = old.meta
    elif any(gap.part == "timeline" and gap.cause == "unavailable" for gap in new.record.gaps):
        # A visitor sees only the start of a long issue, of which the API gave all.
        last = max((event.at or "" for event in new.events), default="")
        new.events += [event for event in old.events if (event.at or "") > last]
    for position, event in enumerate(new.events):
        event.position = position


def _with_kept_comments(new: Page, old: Page) -> list[Event]:
    """A thread that has since collapsed cannot be read again, so its stored comments stay."""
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


def _keep_hidden_comments(new: Page, old: Page) -> None:
    """A page shows only a notice for a minimised comment."""
    stored = {event.anchor: event for event in old.events if event.anchor and event.body}
    for event in new.events:
        if event.text and not event.body and (kept := stored.get(event.anchor or "")):
            event.body, event.body_format, event.at = (
                kept.body,
                kept.body_format,
                event.at or kept.at,
            )
