from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace

import pytest
from scrapy.extensions.throttle import AutoThrottle
from scrapy.http import Response

from prcrawl.middlewares.responses import asked_wait
from prcrawl.middlewares.throttle import Throttle


def throttle():
    return Throttle(delay=1, first_wait=60, patience=7200)


def seconds_until(text):
    headers = {} if text is None else {"Retry-After": text}
    return asked_wait(Response("http://127.0.0.1/", headers=headers))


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


def simulate(delay, latency, period, retry_after, pages=3000):
    """The seconds spent outside pauses by a crawl that is refused after every `period` pages."""
    host, slot = Throttle(delay, first_wait=60, patience=7200), SimpleNamespace(delay=delay)
    auto = SimpleNamespace(target_concurrency=1, mindelay=delay, maxdelay=60)
    now = sent = waits = streak = 0
    while pages:
        now += max(0, host.wait_left(now))
        host.sent(sent := max(now, sent + slot.delay) + 1e-9)
        now = sent + latency
        status = 429 if streak == period else 200
        AutoThrottle._adjust_delay(auto, slot, latency, Response("http://a/", status=status))
        if status == 429:
            waits, streak = waits + host.refused(now, sent, retry_after), 0
        else:
            host.succeeded(sent)
            pages, streak = pages - 1, streak + 1
    return now - waits


@pytest.mark.parametrize("retry_after", [None, 1, 60, 900])
@pytest.mark.parametrize(
    ("delay", "latency"), [(1, 0.3), (1, 2), (4, 0.3), (0.01, 0.001), (0, 0.01)]
)
def test_a_refusal_after_every_60_requests_costs_little_besides_its_wait(
    delay, latency, retry_after
):
    assert simulate(delay, latency, 60, retry_after) <= 1.3 * simulate(delay, latency, None, None)


@pytest.mark.parametrize("delay", [0, 1])
def test_a_site_that_keeps_refusing_slows_the_crawl(delay):
    assert simulate(delay, 0.01, 4, 1) > 10 * 3000


def test_a_crawl_delay_spaces_requests_and_a_refusal_slows_them_further():
    host = throttle()
    host.keep_apart(5)
    host.sent(100)
    assert host.wait_left(101) == 4
    host.refused(101, 100, 1)
    assert host.wait_left(101) == 9
