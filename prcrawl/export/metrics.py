"""Works out each pull request's reviews, and its hours to a response, a review and the merge.

A figure is null if something that was not read could change it. The manual has the rules.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from prcrawl.changes.bots import is_bot
from prcrawl.items import AccountId, Association, Author, Cause, Event, Gap, Pull, Repo, Time

_RESPONSE_KINDS = ("commented", "reviewed", "review_commented")
_PUSH_KINDS = ("committed", "commits_pushed", "head_ref_force_pushed")
# A gap in these parts hides no comment, review or push. An unreadable `comment` or `review` keeps
# its event, which shows what it lacks. Any part that is not named in this module may hide anything.
_HARMLESS_PARTS = frozenset(
    {"header", "description", "body", "sidebar", "labels", "assignees", "reviewers", "project"}
    | {"details", "closes", "files", "merge", "reference", "folded_events", "commit_comments"}
    | {"comment", "review"}
)

_Hidden = Literal["nothing", "pushes", "replies", "anything"]


@dataclass(slots=True, kw_only=True)
class PullMetrics:
    """The figures of one pull request."""

    id: str
    """`OWNER/NAME#NUMBER`."""
    repo: Repo
    number: int
    """Its number."""
    author: Author
    by_bot: bool | None
    """Whether the author is a bot."""
    association: Association
    state: Literal["open", "closed", "merged"] | None
    """A draft is open."""
    selected: bool
    """False if it was only followed."""
    created_at: Time | None
    """When it was opened. Hours count from then."""
    responded: bool | None
    """Whether it has had a response; null if not known."""
    hours_to_first_response: float | None
    """Until the first response."""
    reviewed: bool | None
    """Whether it has had a review; null if not known."""
    hours_to_first_review: float | None
    """Until the first review."""
    hours_to_merge: float | None
    """Until GitHub merged it."""
    review_rounds: int | None
    """Runs of reviews that no push interrupts."""
    # In pandas, a column called `size` would be hidden by the attribute of that name.
    size_in_lines: int | None
    """Lines added plus lines removed."""
    additions: int | None
    """Lines added."""
    deletions: int | None
    """Lines removed."""
    changed_files: int | None
    """Files that it changes."""
    author_id: AccountId = None


COPIED_FROM_PULL = (
    "repo",
    "number",
    "author",
    "author_id",
    "association",
    "state",
    "selected",
    "created_at",
    "additions",
    "deletions",
    "changed_files",
)


@dataclass(slots=True, kw_only=True)
class Review:
    """A review, or a thread on the diff that was begun without one."""

    id: str
    """The `id` of its event."""
    item: str
    """Id of the pull request."""
    reviewer: Author
    at: Time | None
    """When it was submitted."""
    verdict: str | None
    """`approved`, `changes_requested`, `commented` or `dismissed`."""
    comments: int | None
    """Its comments that begin a thread; null if some may be unread."""
    is_response: bool | None
    """Whether it is by neither the author nor a bot; null if not known."""
    reviewer_id: AccountId = None


@dataclass(slots=True, frozen=True)
class _Response:
    """A response, or a place in the timeline where there may be one."""

    # Its time if `is_timed`, and otherwise the earliest time that it can have.
    at: str
    is_timed: bool = False
    # Whether it surely exists, and is by a person other than the author.
    is_sure: bool = False
    is_review: bool = False
    pushes_before: int = 0


def reviews_of(pull: Pull, events: list[Event], bots: Collection[str] = ()) -> Iterator[Review]:
    """Yield every review, with those by the author and by bots, which the figures leave out."""
    may_lack_threads = any(_may_hide_threads(gap, pull) for gap in pull.gaps)
    reviews = _find_reviews(events)
    for event in events:
        if id(event) not in reviews:
            continue
        verdict = event.state
        comments: int | None = reviews[id(event)]
        if event.kind != "reviewed":
            verdict = "commented"
        elif verdict is None or may_lack_threads:
            # A hidden review shows neither its verdict nor its threads.
            comments = None
        yield Review(
            id=event.id or f"{pull.id}/{event.anchor}",
            item=pull.id,
            reviewer=event.actor,
            reviewer_id=event.actor_id,
            at=event.at,
            verdict=verdict,
            comments=comments,
            is_response=_is_other_person(event, pull, bots),
        )


def _may_hide_threads(gap: Gap, pull: Pull) -> bool:
    if pull.source == "html":
        return gap.part == "conversations"
    return _what_is_hidden(gap, pull) == "anything"


def _find_reviews(events: list[Event]) -> Counter[int]:
    """Return how many threads each review began, by the `id()` of the event that is the review."""
    threads: Counter[int] = Counter()
    for event, review, _ in _in_context(events):
        if not _opens_thread(event):
            continue
        if review and _may_belong_to(review, event):
            threads[id(review)] += 1
        else:
            threads[id(event)] = 1
    with_comments = {event.review for event in events if event.thread} - {None}
    for event in events:
        if event.kind == "reviewed" and not _wraps_replies(event, with_comments):
            threads.setdefault(id(event), 0)
    return threads


def _wraps_replies(review: Event, with_comments: set[str | None]) -> bool:
    """GitHub wraps each reply in an empty review of its own, which only the API shows."""
    return review.state == "commented" and not review.body and review.anchor in with_comments


def metrics_of(pull: Pull, events: list[Event], bots: Collection[str] = ()) -> PullMetrics:
    """`bots` are further logins, in lower case, whose comments and reviews do not count."""
    hidden = {_what_is_hidden(gap, pull) for gap in pull.gaps}
    responses = list(_responses(pull, events, bots))
    if "anything" in hidden:
        responses.append(_Response("", is_review=True, pushes_before=-1))
    elif "replies" in hidden:
        responses.append(_Response(_earliest_unread_reply(pull, events)))
    reviews = [response for response in responses if response.is_review]
    size = None
    if pull.additions is not None and pull.deletions is not None:
        size = pull.additions + pull.deletions
    return PullMetrics(
        id=pull.id,
        by_bot=is_bot(pull.author, bots) if pull.author else None,
        responded=_exists(responses),
        hours_to_first_response=_hours(pull.created_at, _first_time(responses)),
        reviewed=_exists(reviews),
        hours_to_first_review=_hours(pull.created_at, _first_time(reviews)),
        hours_to_merge=_hours(pull.created_at, pull.merged_at),
        review_rounds=_rounds(reviews, may_lack_pushes="pushes" in hidden),
        size_in_lines=size,
        **{name: getattr(pull, name) for name in COPIED_FROM_PULL},
    )


def _what_is_hidden(gap: Gap, pull: Pull) -> _Hidden:
    # A token that can read a pull request is shown all its comments, reviews and pushes.
    if gap.part in _HARMLESS_PARTS:
        return "nothing"
    if (gap.part, gap.cause) == ("timeline", Cause.UNLISTED):
        return "nothing"
    # A row that the site shows to nobody is an event, and never a comment or a review.
    if gap.part == "commits":
        return "pushes"
    if (gap.part, gap.cause) == ("row", Cause.UNAVAILABLE):
        return "pushes"
    # A page still shows the review that began the thread. The API may have lost all trace of it.
    if gap.part in ("thread", "conversations") and pull.source == "html":
        return "replies"
    return "anything"


def _responses(pull: Pull, events: list[Event], bots: Collection[str]) -> Iterator[_Response]:
    reviews = _find_reviews(events)
    pushes = 0
    for event, review, earliest in _in_context(events):
        pushes += event.kind in _PUSH_KINDS
        if event.kind == "review_thread" and id(event) in reviews:
            # A collapsed thread from before GitHub had reviews. Nothing says who began it, or when.
            yield _Response(earliest, is_review=True, pushes_before=pushes)
        if event.kind == "reviewed" and event.state is None:
            # The threads of a hidden review are hidden too, and anybody may have replied in them.
            yield _Response(event.at or earliest)
        is_other = _is_other_person(event, pull, bots)
        if event.kind not in _RESPONSE_KINDS:
            continue
        if is_other is False:
            continue
        at = _shown_at(event, review)
        yield _Response(at or earliest, bool(at), bool(is_other), id(event) in reviews, pushes)


def _shown_at(event: Event, review: Event | None) -> str | None:
    """A review's comments have the time of their drafts, but appear when it is submitted."""
    if review is None:
        return event.at
    if not _has_same_actor(review, event):
        return event.at
    if event.at and review.at:
        return max(event.at, review.at)
    return event.at


def _in_context(events: list[Event]) -> Iterator[tuple[Event, Event | None, str]]:
    """Yield each event, the review that it is a comment of, and the earliest time it can have."""
    reviews = {event.anchor: event for event in events if event.kind == "reviewed" and event.anchor}
    above, earliest = None, ""
    for event in events:
        if event.kind not in ("review_commented", "review_thread"):
            yield event, None, earliest
            above = event if event.kind == "reviewed" else None
            if event.kind in _RESPONSE_KINDS and event.at:
                earliest = event.at
        elif not event.review:
            # Where no field names the review, a thread stands under the one that began it.
            yield event, above, earliest
        elif _opens_thread(event):
            yield event, reviews.get(event.review), earliest
        else:
            yield event, reviews.get(event.review, above), earliest


def _opens_thread(event: Event) -> bool:
    if event.kind == "review_commented":
        return event.thread in (None, event.anchor)
    return event.kind == "review_thread"


def _may_belong_to(review: Event, comment: Event) -> bool:
    """Whether the comment can be a part of this review, and so is no further one."""
    if comment.kind == "review_thread":
        return True
    is_later = review.at and comment.at and comment.at > review.at
    if is_later and not comment.review:
        return False
    return comment.actor is None or _has_same_actor(review, comment)


def _has_same_actor(one: Event, other: Event) -> bool:
    if one.actor_id and other.actor_id:
        return one.actor_id == other.actor_id
    return one.actor == other.actor


def _is_other_person(event: Event, pull: Pull, bots: Collection[str]) -> bool | None:
    """Whether the actor is neither a bot nor the author. None if that cannot be told."""
    actor, author = event.actor, pull.author
    if actor and is_bot(actor, bots):
        return False
    # A comment that is kept from an earlier read has the login of that time.
    if event.actor_id and pull.author_id:
        return event.actor_id != pull.author_id
    # All deleted accounts are `ghost`.
    if not actor:
        return None
    if not author:
        return None
    if actor == author == "ghost":
        return None
    return actor.lower() != author.lower()


def _earliest_unread_reply(pull: Pull, events: list[Event]) -> str:
    """A reply cannot be older than the last comment or review above its thread."""
    threads, collapsed = [], []
    for event, _, earliest in _in_context(events):
        if _opens_thread(event):
            threads.append(earliest)
        if event.kind == "review_thread":
            collapsed.append(earliest)
    parts = [gap.part for gap in pull.gaps if gap.part in ("thread", "conversations")]
    # A collapsed thread has one gap. Nothing says which thread any further gap is in.
    if parts == ["thread"] * len(collapsed):
        return min(collapsed, default="")
    return min(threads, default="")


def _exists(responses: list[_Response]) -> bool | None:
    if not responses:
        return False
    if any(response.is_sure for response in responses):
        return True
    return None


def _first_time(responses: list[_Response]) -> str | None:
    """The time of the first, unless one that is in doubt could be earlier."""
    earliest = min((response.at for response in responses), default=None)
    for response in responses:
        if response.at == earliest and response.is_sure and response.is_timed:
            return earliest
    return None


def _rounds(reviews: list[_Response], *, may_lack_pushes: bool) -> int | None:
    rounds = {review.pushes_before for review in reviews}
    if rounds != {review.pushes_before for review in reviews if review.is_sure}:
        return None
    # An unread push would matter only between two reviews that now seem to share a round.
    if may_lack_pushes and len(reviews) > len(rounds):
        return None
    return len(rounds)


def _hours(start: str | None, end: str | None) -> float | None:
    if not (start and end):
        return None
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds() / 3600
