"""Merges two reads of one page, for a second crawl and for `prcrawl merge` alike."""

from collections import Counter, defaultdict
from dataclasses import replace
from operator import attrgetter

from prcrawl.event_ids import number_events, place_by_time
from prcrawl.git.files import fill_nulls, keep_earlier_diff
from prcrawl.items import Cause, Commit, Event, Gap, Page, Pull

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
    has_same_commits = _keep_files_and_landings(new, old)
    if new.record.source == "api":
        new.meta = old.meta
        _restore_unlisted_events(new, old)
    else:
        # A push may move the line that a comment is on.
        _keep_fields_from_api(new, old, ["line"] if has_same_commits else [])
        _keep_times_of_grouped_references(new, old)
        _restore_omitted_reviews(new, old)
        if _find_gap(new, "timeline", Cause.UNAVAILABLE):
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
    restored = _restored_positions(new, shown, old)
    with_own_links = set()
    for link in new.links:
        if link.event is not None:
            link.event = positions.get(id(shown[link.event]))
        if link.role == "written":
            with_own_links.add(link.event)
    # The links pipeline takes the links that have no `item`, and keeps their order.
    item = new.links[0].item if new.links else new.record.id
    for link in old.links:
        if link.role == "site":
            continue
        if link.event not in restored:
            continue
        if restored[link.event] not in with_own_links:
            new.links.append(replace(link, item=item, event=restored[link.event]))
    for position, link in enumerate(new.links):
        link.position = position


def _restored_positions(new: Page, shown: list[Event], old: Page) -> dict[int, int]:
    """Return the new position of each event that has its text from `old`, by its old position."""
    were_shown = set(map(id, shown))
    old_positions = {event.anchor: event.position for event in old.events}
    restored = {}
    for position, event in enumerate(new.events):
        if id(event) not in were_shown:
            restored[event.position] = position
        elif event.text and event.body and event.anchor in old_positions:
            # It has been hidden, and has its text from the old read.
            restored[old_positions[event.anchor]] = position
    return restored


def _find_gap(page: Page, part: str, cause: Cause) -> Gap | None:
    for gap in page.record.gaps:
        if (gap.part, gap.cause) == (part, cause):
            return gap
    return None


def _has_same_commits(pull: Pull, earlier: Pull) -> bool:
    """Whether two reads of a pull request have the same commits and the same base branch."""
    if pull.base_ref != earlier.base_ref:
        return False
    if len({pull.commits_count, earlier.commits_count} - {None}) > 1:
        return False
    # A page may list only some of the commits, so the heads decide where both are known.
    if None in (pull.head_sha, earlier.head_sha):
        return pull.commits == earlier.commits
    return pull.head_sha == earlier.head_sha


def _keep_files_and_landings(new: Page, old: Page) -> bool:
    """Keep them if both are reads of the same commits of a pull request, and say if they are."""
    pull, earlier = new.record, old.record
    if not (isinstance(pull, Pull) and isinstance(earlier, Pull)):
        return False
    if not _has_same_commits(pull, earlier):
        return False
    keep_earlier_diff(new, old)
    new.commits = new.commits or old.commits
    is_same_end = (pull.state, pull.merge_commit) == (earlier.state, earlier.merge_commit)
    if is_same_end and pull.landings_complete is None:
        new.landings = old.landings
        pull.landed_as, pull.landings_complete = earlier.landed_as, earlier.landings_complete
    return True


def _keep_fields_from_api(new: Page, old: Page, more: list[str]) -> None:
    """Fill in the fields that the page does not show, from the stored read of the same event."""
    if isinstance(old.record, Pull):
        fill_nulls(new.record, old.record, "association")
    stored = {key: event for event in old.events if all(key := _event_key(event))}
    for event in new.events:
        if kept := stored.get(_event_key(event)):
            fill_nulls(event, kept, *_NOT_ON_EVERY_PAGE, *more)
            # A comment's hunk never changes, and a page shows only the end of it.
            if len(kept.diff_hunk or "") > len(event.diff_hunk or ""):
                event.diff_hunk = kept.diff_hunk


def _keep_account_ids(new: Page, old: Page) -> None:
    """Fill in the numbers that this read does not show, such as an app's on a page."""
    ids = _account_ids(new)
    shown = set(ids.values())
    for login, number in _account_ids(old).items():
        # A login that its account has given up may be another's by now.
        if number not in shown:
            ids.setdefault(login, number)
    if not new.record.author_id:
        new.record.author_id = ids.get(new.record.author)
    for event in new.events:
        if not event.actor_id:
            event.actor_id = ids.get(event.actor)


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
    stored = {event.id: event.at for event in old.events if event.at}
    for event in references:
        if event.id and row_sizes[event.anchor] > 1:
            event.at = stored.get(event.id, event.at)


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
    if not _find_gap(new, "timeline", Cause.UNLISTED):
        return
    if len(new.events) >= len(old.events):
        return
    were_some_deleted = (new.timeline_count or 0) < (old.timeline_count or 0)
    if were_some_deleted:
        return
    # Events from a page cannot be matched with the API's, because some of their anchors differ.
    if old.record.source != "api":
        return
    key = attrgetter("kind", "anchor", "target", "at")
    listed = set(map(key, new.events))
    for position, event in enumerate(old.events):
        if event.thread or key(event) in listed:
            continue
        if event.at:
            new.events.insert(position, replace(event))


def _is_worse(new: Page, old: Page) -> bool:
    """Whether the new read has a failure, and holds less than the old one."""
    causes = {gap.cause for gap in new.record.gaps if gap.is_failure and gap.part != "branches"}
    if not causes:
        return False
    if len(new.events) < len(old.events):
        return True
    if is_blank(new) and not is_blank(old):
        return True
    # The site's own counts may stay wrong for ever, and must not keep every later read out.
    if causes == {Cause.COUNT}:
        return False
    return not any(gap.is_failure for gap in old.record.gaps)


def is_blank(page: Page) -> bool:
    """Whether not even its header could be read."""
    if isinstance(page.record, Commit):
        return page.record.message is None
    return page.record.state is None


def _with_collapsed_comments(new: Page, old: Page) -> list[Event]:
    """The new events, with the stored comments of each review thread that has since collapsed."""
    stored: dict[str | None, list[Event]] = defaultdict(list)
    for event in old.events:
        if event.kind == "review_commented" and event.thread:
            stored[event.thread].append(event)
    events = []
    for event in new.events:
        if event.kind == "review_thread" and event.thread in stored:
            for comment in stored[event.thread]:
                events.append(replace(comment, resolved=event.resolved, outdated=event.outdated))
        else:
            events.append(event)
    return events


def _restore_hidden_comments(new: Page, old: Page) -> None:
    """Give back their text to comments that were hidden since, of which a page shows a notice."""
    stored = {event.anchor: event for event in old.events if event.body}
    stored.pop(None, None)
    for event in new.events:
        is_hidden = event.text and not event.body
        if not is_hidden:
            continue
        if (kept := stored.get(event.anchor)) is None:
            continue
        event.body, event.body_format = kept.body, kept.body_format
        fill_nulls(event, kept, "at")
        # A hidden review also hides its verdict and its threads, which may have changed.
        if event.kind == "reviewed":
            continue
        if gap := _find_gap(new, "comment", Cause.UNAVAILABLE):
            new.record.gaps.remove(gap)
            new.record.complete = not new.record.gaps
