from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from prcrawl.middlewares.throttle import Throttle, seconds_until


def throttle():
    return Throttle(delay=1, first_wait=60, patience=7200)


def test_retry_after_is_seconds_or_a_date():
    soon = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert seconds_until(" 120 ") == 120
    assert seconds_until(soon) == pytest.approx(3600, abs=300)
    assert seconds_until("Wed, 21 Oct 2015 07:28:00 GMT") == 0
    assert [seconds_until(text) for text in (None, "", "soon", "-5", "²")] == [None] * 5


def test_waits_grow_until_patience_ends():
    host, now, waits = throttle(), 0, []
    while not host.has_given_up:
        waits.append(host.refused(now + 1, now + 0.5, None))
        now = host.paused_until
    assert waits == [60, 120, 240, 480, *[900] * 6, 0]


def test_a_wait_past_patience_is_not_begun():
    host = throttle()
    host.refused(1, 0, 86400)
    assert host.has_given_up


def test_refusals_of_requests_under_way_count_as_one():
    host = throttle()
    assert [host.refused(now, 0, None) for now in (1, 2, 3)] == [60, 0, 0]


def test_the_pace_is_slower_afterwards_and_comes_back():
    host = throttle()
    assert host.refused(1, 0, 30) == 30
    host.sent(31)
    assert host.wait_left(31) == 2
    for _ in range(2000):
        host.succeeded(31)
    assert host.wait_left(31) <= 0
    assert host.refused(40, 39, None) == 60
