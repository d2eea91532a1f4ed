"""Gives the events of a timeline their item, position and id, whichever source read them."""

from collections import defaultdict

from prcrawl.items import Event


def number_events(item: str, events: list[Event]) -> None:
    """Set `item`, `position` and `id` on each event of one pull request or issue.

    An id is the item's id and a key, as in `o/r#1/issuecomment-7`. The key does not depend on the
    position, which changes when a comment is deleted or a gap is filled.
    """
    repo = item.partition("#")[0]
    by_key = defaultdict(list)
    for position, event in enumerate(events):
        event.item, event.position = item, position
        by_key[_key(event, repo)].append(event)
    for key, alike in by_key.items():
        for count, event in enumerate(alike, 1):
            event.id = f"{item}/{key}~{count}"
        # A page shows "added a and removed b" under one anchor, without saying whose anchor it is.
        if len({event.kind for event in alike}) == 1:
            alike[0].id = f"{item}/{key}"


def place_by_time(events: list[Event], time: str) -> int:
    """Return the index of the event before which something of this time belongs."""
    place = 0
    for index, event in enumerate(events):
        if (event.at or "") <= time:
            place = index + 1
        # A commit's time is from its author's clock, so only GitHub's own times end the search.
        elif event.kind != "committed":
            break
    return place


def target_sha(event: Event) -> str:
    """Return the SHA of the commit that an event names, or an empty string."""
    return (event.target or "").partition("@")[2]


def _key(event: Event, repo: str) -> str:
    """Name an event by its anchor, or where the sources differ in that, by what it refers to."""
    anchor = event.anchor or ""
    is_named_by_target = event.kind in ("committed", "referenced")
    if event.kind == "cross_referenced":
        is_named_by_target = not anchor.startswith("ref-")
    if not (event.target and is_named_by_target):
        return anchor or "-".join(filter(None, (event.kind, event.at)))
    # The repository's own name is left out, so that only the id's start changes in a rename.
    if event.target.lower().startswith((f"{repo.lower()}#", f"{repo.lower()}@")):
        return f"{event.kind}-{event.target[len(repo) + 1 :]}"
    return f"{event.kind}-{event.target}"
