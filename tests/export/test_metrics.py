"""Each rule of docs/reference/metrics.md, on events as a source gives them."""

import pytest

from prcrawl.export.metrics import metrics_of
from prcrawl.items import Cause, Event, Gap, Pull

PUSH = Event(kind="committed", actor="ann")


def hour(number):
    return None if number is None else f"2024-05-01T{number:02}:00:00Z"


def comment(actor, at):
    return Event(kind="commented", actor=actor, at=hour(at))


def review(actor, at, state="approved", name="review-1"):
    return Event(kind="reviewed", actor=actor, at=hour(at), state=state, anchor=name, review=name)


def remark(actor, at, of="review-1", anchor="first"):
    """A review comment in the thread that begins with the anchor `first`."""
    place = {"anchor": anchor, "thread": "first", "review": of}
    return Event(kind="review_commented", actor=actor, at=hour(at), **place)


def measured(*events, gaps=(), bots=(), **fields):
    fields = {"author": "ann", "created_at": hour(0)} | fields
    gaps = [Gap(part, Cause(cause), "u") for part, cause in gaps]
    pull = Pull(id="o/r#1", url="u", repo="o/r", number=1, gaps=gaps, **fields)
    return metrics_of(pull, list(events), bots)


def figures(*events, **options):
    """Hours to the first response, hours to the first review, and rounds."""
    row = measured(*events, **options)
    return row.hours_to_first_response, row.hours_to_first_review, row.review_rounds


def test_silence_is_false_and_no_rounds():
    row = measured(PUSH, Event(kind="labeled", actor="bob", at=hour(1)))
    assert (row.responded, row.reviewed, row.review_rounds) == (False, False, 0)
    assert (row.hours_to_first_response, row.hours_to_first_review) == (None, None)


def test_a_comment_is_a_response_and_a_review_is_both():
    assert figures(comment("bob", 2), review("cy", 5)) == (2, 5, 1)
    assert figures(review("cy", 5), comment("bob", 6)) == (5, 5, 1)


@pytest.mark.parametrize("actor", ["ann", "Ann", "ci[bot]", "Copilot", "Greeter"])
def test_the_author_and_bots_do_not_count(actor):
    events = comment(actor, 1), review(actor, 2), remark(actor, 2), comment("bob", 3)
    assert figures(*events, bots={"greeter"}) == (3, None, 0)


def test_a_pull_request_by_a_bot_is_marked():
    authors = ("ann", "ci[bot]", "Greeter", None)
    marks = [measured(author=author, bots={"greeter"}).by_bot for author in authors]
    assert marks == [False, True, True, None]


def test_a_deleted_account_counts_unless_it_may_be_the_author():
    assert figures(comment("ghost", 1), comment("bob", 2))[0] == 1
    assert figures(comment("ghost", 1), comment("bob", 2), author="ghost")[0] is None
    assert measured(comment("ghost", 1), author="ghost").responded is None


def test_a_drafted_comment_counts_from_when_its_review_was_submitted():
    assert figures(review("bob", 5), remark("bob", 1)) == (5, 5, 1)


def test_a_reply_is_a_response_but_no_review():
    own_thread = review("ann", 1, "commented"), remark("ann", 1)
    reply = remark("bob", 3, of="review-2", anchor="second")
    wrapper = review("bob", 3, "commented", name="review-2")
    assert figures(*own_thread, reply) == (3, None, 0)
    assert figures(*own_thread, reply, wrapper) == (3, None, 0)


def test_a_thread_from_before_reviews_existed_is_a_review():
    assert figures(remark("bob", 4, of=None)) == (4, 4, 1)


@pytest.mark.parametrize("push", ["committed", "head_ref_force_pushed"])
def test_a_push_between_two_reviews_begins_a_round(push):
    first, second, third = (review("bob", at, name=f"review-{at}") for at in (1, 2, 3))
    pushed = Event(kind=push, actor="ann")
    assert figures(PUSH, first, second, third, pushed)[2] == 1
    assert figures(PUSH, first, second, pushed, pushed, third)[2] == 2
    assert figures(first, pushed, second, pushed, third)[2] == 3


def test_merge_time_and_size_come_from_the_record():
    row = measured(merged_at="2024-05-02T00:30:00Z", additions=7, deletions=0)
    assert (row.hours_to_merge, row.size_in_lines) == (24.5, 7)
    row = measured(closed_at=hour(3), additions=7)
    assert (row.hours_to_merge, row.size_in_lines) == (None, None)


@pytest.mark.parametrize("part", ["timeline", "page", "a part of a later release"])
def test_an_unread_part_of_the_timeline_leaves_only_what_is_certain(part):
    options = {"gaps": [(part, "http")], "merged_at": hour(9)}
    row = measured(comment("bob", 1), **options)
    assert (row.responded, row.reviewed, row.hours_to_merge) == (True, None, 9)
    assert figures(comment("bob", 1), review("bob", 2), **options) == (None, None, None)


@pytest.mark.parametrize("gap", [("labels", "layout"), ("files", "unavailable")])
def test_a_gap_that_hides_no_event_changes_nothing(gap):
    assert figures(comment("bob", 1), review("bob", 2), gaps=[gap]) == (1, 2, 1)


def test_unread_commits_matter_only_between_two_reviews_of_one_round():
    first, second = review("bob", 1), review("cy", 2, name="review-2")
    gaps = [("commits", "unavailable")]
    assert figures(first, second, gaps=gaps) == (1, 1, None)
    assert figures(first, PUSH, second, gaps=gaps) == (1, 1, 2)


def test_a_collapsed_thread_matters_only_if_it_may_hold_the_first_response():
    collapsed, gaps = Event(kind="review_thread"), [("thread", "robots")]
    assert figures(review("bob", 2), collapsed, gaps=gaps) == (2, 2, 1)
    by_bot = review("ci[bot]", 1), collapsed
    assert figures(*by_bot, comment("bob", 3), gaps=gaps) == (None, None, 0)
    assert measured(*by_bot, gaps=gaps).responded is None


def test_a_minimized_comment_matters_only_if_it_may_be_the_first():
    assert figures(comment("bob", None), comment("cy", 2))[0] is None
    assert figures(comment("cy", 2), comment("bob", None))[0] == 2
    assert figures(comment("ci[bot]", None), comment("cy", 2))[0] == 2


def test_an_unread_thread_of_the_api_may_hide_a_whole_review():
    gaps = [("conversations", "timeout")]
    assert figures(review("bob", 2), gaps=gaps, source="api") == (None, None, None)
