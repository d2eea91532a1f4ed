"""Gives the events of a timeline their item, position and id, whichever source read them."""

from collections import Counter

from prcrawl.items import Event


def number_events(item: str, events: list[Event]) -> None:
    """Set `item`, `position` and `id` on each event of one pull request or issue.

    An id is the item's id and a key, as in `o/r#1/issuecomment-7`. The key does not depend on the
    position, which changes when a comment is deleted or a gap is filled.
    """
    repo = item.partition("#")[0]
    keys = [_key(event, repo) for event in events]
    # A page shows "added a and removed b" under one anchor, without saying whose anchor that is.
    kinds = Counter(key for key, _ in {(k, e.kind) for k, e in zip(keys, events, strict=True)})
    seen: Counter[str] = Counter()
    for position, (key, event) in enumerate(zip(keys, events, strict=True)):
        seen[key] += 1
        suffix = f"~{seen[key]}" if seen[key] > 1 or kinds[key] > 1 else ""
        event.item, event.position, event.id = item, position, f"{item}/{key}{suffix}"


def place_by_time(events: list[Event], time: str) -> int:
    """Return the index of the event before which something of this time belongs."""
    times = [event.at or "" for event in events]
    # A commit's time is from its author's clock, so it only decides between GitHub's own times.
    later = (at for at, each in enumerate(events) if each.kind != "committed" and times[at] > time)
    place = next(later, len(events))
    while place and times[place - 1] > time:
        place -= 1
    return place


def _key(event: Event, repo: str) -> str:
    """Name an event by its anchor, or where the sources differ in that, by what it refers to."""
    anchor = event.anchor or ""
    is_named_by_target = event.kind in ("committed", "referenced") or (
        event.kind == "cross_referenced" and not anchor.startswith("ref-")
    )
    if event.target and is_named_by_target:
        # The repository's own name is left out, so that only the id's start changes in a rename.
        is_own = event.target.lower().startswith((f"{repo.lower()}#", f"{repo.lower()}@"))
        return f"{event.kind}-{event.target[len(repo) + 1 :] if is_own else event.target}"
    return anchor or "-".join(filter(None, (event.kind, event.at)))
