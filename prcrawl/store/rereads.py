"""Merges two reads of one page, for a second crawl and for `prcrawl merge` alike."""

from collections import Counter, defaultdict
from dataclasses import replace
from operator import attrgetter

from prcrawl.event_ids import number_events, place_by_time
from prcrawl.git.files import keep_earlier_diff
from prcrawl.items import Cause, Event, Gap, Page, Pull, Record

# The API gives these fields of an event, and a page gives them in some places only.
_NOT_ON_EVERY_PAGE = ("at", "association", "edited", "reactions", "review", "commit", "side")


def merge_reads(new: Page, old: Page) -> Page:
    """Return the read to store.

    That is `old` if `new` failed in a way that loses data. Otherwise it is `new`, to which this
    adds what the site showed before, or what only the API, a clone or the user's code gave.
    The caller derives its relations anew.
    """
    if _is_worse(new, old):
        return old
    if old.record.extra:
        new.record.extra = old.record.extra | (new.record.extra or {})
    shown = list(new.events)
    new.events = _with_collapsed_comments(new, old)
    _restore_hidden_comments(new, old)
    if _has_same_commits(new, old):
        _keep_files_and_landings(new, old)
    if new.record.source == "api":
        new.meta = old.meta
        _restore_unlisted_events(new, old)
    else:
        _keep_fields_from_api(new, old)
        _keep_times_of_grouped_references(new, old)
        _restore_omitted_reviews(new, old)
        if _has_timeline_gap(new, Cause.UNAVAILABLE):
            # The page of a long issue shows only its first events. The API may have given the rest.
            last = max((event.at or "" for event in new.events), default="")
            new.events += [replace(event) for event in old.events if (event.at or "") > last]
    _keep_account_ids(new, old)
    _move_links(new, shown, old)
    number_events(new.record.id, new.events)
    return new


def _move_links(new: Page, shown: list[Event], old: Page) -> None:
    """Point the links at their events' new positions, and bring back those of restored events.

    `shown` holds the events of the new read. A restored one still has its position in `old`.
    """
    positions = {id(event): position for position, event in enumerate(new.events)}
    for link in new.links:
        if link.event is not None:
            link.event = positions.get(id(shown[link.event]))
    were_shown = set(map(id, shown))
    old_positions = {event.anchor: event.position for event in old.events}
    restored = {}
    for position, event in enumerate(new.events):
        if id(event) not in were_shown:
            restored[event.position] = position
        elif event.text and event.body and event.anchor in old_positions:
            # It has been hidden, and has its text from the old read.
            restored[old_positions[event.anchor]] = position
    with_own_links = {link.event for link in new.links if link.role == "written"}
    # The links pipeline takes the links that have no `item`, and keeps their order.
    item = new.links[0].item if new.links else new.record.id
    for link in old.links:
        if link.role == "site" or link.event not in restored:
            continue
        if restored[link.event] not in with_own_links:
            new.links.append(replace(link, item=item, event=restored[link.event]))
    for position, link in enumerate(new.links):
        link.position = position


def _has_timeline_gap(page: Page, cause: Cause) -> bool:
    return any((gap.part, gap.cause) == ("timeline", cause) for gap in page.record.gaps)


def _has_same_commits(new: Page, old: Page) -> bool:
    """Whether both are reads of a pull request with the same commits and the same base branch."""
    pull, earlier = new.record, old.record
    if not (isinstance(pull, Pull) and isinstance(earlier, Pull)):
        return False
    counts = {pull.commits_count, earlier.commits_count} - {None}
    if pull.base_ref != earlier.base_ref or len(counts) > 1:
        return False
    heads = {pull.head_sha, earlier.head_sha}
    # A page may list only some of the commits, so the heads decide where both are known.
    return pull.commits == earlier.commits if None in heads else len(heads) == 1


def _keep_files_and_landings(new: Page, old: Page) -> None:
    pull, earlier = new.record, old.record
    assert isinstance(pull, Pull) and isinstance(earlier, Pull)
    keep_earlier_diff(new, old)
    new.commits = new.commits or old.commits
    is_same_end = (pull.state, pull.merge_commit) == (earlier.state, earlier.merge_commit)
    if is_same_end and pull.landings_complete is None:
        new.landings = old.landings
        pull.landed_as, pull.landings_complete = earlier.landed_as, earlier.landings_complete


def _keep_fields_from_api(new: Page, old: Page) -> None:
    """Fill in the fields that the page does not show, from the stored read of the same event."""
    if isinstance(new.record, Pull) and isinstance(old.record, Pull):
        new.record.association = new.record.association or old.record.association
    # A push may move the line that a comment is on.
    names = (*_NOT_ON_EVERY_PAGE, "line") if _has_same_commits(new, old) else _NOT_ON_EVERY_PAGE
    stored = {key: event for event in old.events if all(key := _event_key(event))}
    for event in new.events:
        if kept := stored.get(_event_key(event)):
            for name in names:
                if getattr(event, name) is None:
                    setattr(event, name, getattr(kept, name))
            # A comment's hunk never changes, and a page shows only the end of it.
            if len(kept.diff_hunk or "") > len(event.diff_hunk or ""):
                event.diff_hunk = kept.diff_hunk


def _keep_account_ids(new: Page, old: Page) -> None:
    """Fill in the numbers that this read does not show, such as an app's on a page."""
    shown = _account_ids(new)
    # A login that its account has given up may be another's by now.
    renamed = set(shown.values())
    kept = {login: number for login, number in _account_ids(old).items() if number not in renamed}
    ids = kept | shown
    new.record.author_id = new.record.author_id or ids.get(new.record.author)
    for event in new.events:
        event.actor_id = event.actor_id or ids.get(event.actor)


def _account_ids(page: Page) -> dict[str | None, int]:
    accounts = [(event.actor, event.actor_id) for event in page.events]
    accounts.append((page.record.author, page.record.author_id))
    return {login: number for login, number in accounts if login and number}


def _event_key(event: Event) -> tuple[str, str | None]:
    return event.kind, event.target if event.kind == "committed" else event.anchor


def _keep_times_of_grouped_references(new: Page, old: Page) -> None:
    """A page shows one time for a row of several referring commits. The API gave each its own."""
    references = [event for event in new.events if event.kind == "referenced"]
    row_sizes = Counter(event.anchor for event in references)
    stored = {event.id: event.at for event in old.events if event.id and event.at}
    for event in references:
        if row_sizes[event.anchor] > 1:
            event.at = stored.get(event.id or "", event.at)


def _restore_omitted_reviews(new: Page, old: Page) -> None:
    """Put back each review that no page shows, for as long as one of its comments is there.

    GitHub wraps each reply in such a review, and only the API gives it.
    """
    shown = {event.anchor for event in new.events if event.kind == "reviewed"}
    omitted = {event.review for event in new.events if event.review} - shown
    for review in old.events:
        if review.kind == "reviewed" and review.anchor in omitted:
            # A thread stands under the review that began it, and nothing may come between them.
            places = [at for at, event in enumerate(new.events) if not event.thread]
            place = place_by_time([new.events[at] for at in places], review.at or "")
            new.events.insert([*places, len(new.events)][place], replace(review))


def _restore_unlisted_events(new: Page, old: Page) -> None:
    """Put back the events that the API still counts and no longer lists, as for a new token."""
    is_short = _has_timeline_gap(new, Cause.UNLISTED) and len(new.events) < len(old.events)
    were_some_deleted = (new.timeline_count or 0) < (old.timeline_count or 0)
    # Events from a page cannot be matched with the API's, because some of their anchors differ.
    if not is_short or were_some_deleted or old.record.source != "api":
        return
    key = attrgetter("kind", "anchor", "target", "at")
    listed = set(map(key, new.events))
    for position, event in enumerate(old.events):
        if event.at and not event.thread and key(event) not in listed:
            new.events.insert(position, replace(event))


def _is_worse(new: Page, old: Page) -> bool:
    """Whether the new read has a failure, and holds less than the old one."""
    causes = {gap.cause for gap in new.record.gaps if gap.is_failure and gap.part != "branches"}
    if not causes:
        return False
    if len(new.events) < len(old.events) or (_is_blank(new) and not _is_blank(old)):
        return True
    # The site's own counts may stay wrong for ever, and must not keep every later read out.
    return causes != {Cause.COUNT} and not any(gap.is_failure for gap in old.record.gaps)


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
            if gap := _gap_of_hidden(new.record, event):
                new.record.gaps.remove(gap)
                new.record.complete = not new.record.gaps


def _gap_of_hidden(record: Record, event: Event) -> Gap | None:
    # A hidden review also hides its verdict and its threads, which may have changed.
    if event.kind == "reviewed":
        return None
    hidden = ("comment", Cause.UNAVAILABLE)
    return next((gap for gap in record.gaps if (gap.part, gap.cause) == hidden), None)
