"""The rows of `reviews`. tests/api/test_both_sources.py compares them between the sources."""

from prcrawl.export.metrics import reviews_of
from prcrawl.items import Cause, Event, Gap, Pull


def review(anchor, actor, state="commented"):
    return Event(kind="reviewed", anchor=anchor, review=anchor, actor=actor, state=state)


def comment(anchor, actor, thread, review=None):
    return Event(kind="review_commented", anchor=anchor, actor=actor, thread=thread, review=review)


def rows(events, **fields):
    pull = Pull(id="o/app#1", url="", repo="o/app", number=1, author="ann", **fields)
    return [(r.reviewer, r.verdict, r.comments, r.is_response) for r in reviews_of(pull, events)]


def test_a_reply_is_no_review_and_a_thread_without_a_review_is_one():
    events = [
        comment("r0", "cy", "r0"),
        review("a", "bob", "changes_requested"),
        comment("r1", "bob", "r1", "a"),
        comment("r2", "ann", "r1", "wrapper"),
        comment("r3", "bob", "r3", "a"),
        review("wrapper", "ann"),
        review("b", "ci[bot]", "approved"),
    ]
    assert rows(events) == [
        ("cy", "commented", 1, True),
        ("bob", "changes_requested", 2, True),
        ("ci[bot]", "approved", 0, False),
    ]


def test_comments_are_counted_only_if_no_thread_can_be_missing():
    events = [review("a", "bob"), Event(kind="review_thread", thread="r1", review="a")]
    assert rows(events, gaps=[Gap("thread", Cause.ROBOTS, "")])[0][2] == 1
    assert rows(events, gaps=[Gap("conversations", Cause.ROBOTS, "")])[0][2] is None
    assert rows([review("a", "bob", state=None)])[0][2] is None
