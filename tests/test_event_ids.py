"""An event's id is unique, and outlasts what changes around the event."""

from hypothesis import given, settings
from hypothesis import strategies as st

from prcrawl.event_ids import number_events
from prcrawl.items import Event

SHA = "a" * 40


def ids(*events):
    number_events("o/r#1", list(events))
    return [event.id for event in events]


def test_an_id_is_the_item_and_the_anchor_or_the_target():
    assert ids(
        Event(kind="commented", anchor="issuecomment-7"),
        Event(kind="committed", target=f"o/r@{SHA}"),
        Event(kind="referenced", anchor="ref-commit-aaaaaaa", target=f"o/r@{SHA}"),
        Event(kind="referenced", anchor="ref-commit-aaaaaaa", target=f"o/r2@{SHA}"),
        Event(kind="cross_referenced", anchor="ref-issue-9", target="x/y#2"),
        Event(kind="cross_referenced", target="O/R#3"),
        Event(kind="unknown", at="2024-01-01T00:00:00Z"),
    ) == [
        "o/r#1/issuecomment-7",
        f"o/r#1/committed-{SHA}",
        f"o/r#1/referenced-{SHA}",
        f"o/r#1/referenced-o/r2@{SHA}",
        "o/r#1/ref-issue-9",
        "o/r#1/cross_referenced-3",
        "o/r#1/unknown-2024-01-01T00:00:00Z",
    ]


def test_a_shared_anchor_names_its_first_event_only_if_the_row_is_in_order():
    added = [Event(kind="labeled", anchor="event-5", label=name) for name in "ab"]
    assert ids(*added) == ["o/r#1/event-5", "o/r#1/event-5~2"]
    removed = Event(kind="unlabeled", anchor="event-5", label="c")
    assert ids(added[0], removed) == ["o/r#1/event-5~1", "o/r#1/event-5~2"]


def test_an_id_outlasts_the_deletion_of_an_earlier_comment():
    first, second = (Event(kind="commented", anchor=f"issuecomment-{n}") for n in (1, 2))
    assert ids(first, second)[1:] == ids(second)
    assert second.position == 0


EVENTS = st.builds(
    Event,
    kind=st.sampled_from(["labeled", "unlabeled", "committed", "cross_referenced", "commented"]),
    anchor=st.sampled_from([None, "event-1", "event-2", "ref-issue-1"]),
    target=st.sampled_from([None, "o/r#2", "x/y#2", f"o/r@{SHA}"]),
)


@settings(derandomize=True, max_examples=50)
@given(st.lists(EVENTS, max_size=12))
def test_ids_are_unique(events):
    assert len(set(ids(*events))) == len(events)
