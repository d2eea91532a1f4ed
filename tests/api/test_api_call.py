"""Readers that need several queries, under Scrapy: concurrency, failures and Ctrl-C."""

import json
import signal
import threading
import time

import pytest

from tests.helpers.running import crawl_words, wait_until
from tests.standin import TOKEN, Reply, Repo, StandIn, comment, pull
from tests.standin.api.schema import github_schema


@pytest.fixture(autouse=True)
def with_token(user):
    user.env = {"GITHUB_TOKEN": TOKEN}


def long_pulls(count):
    """Each timeline takes two queries."""
    numbers = range(1, count + 1)
    return Repo("o/r", [pull(n, timeline=[comment("x") for _ in range(101)]) for n in numbers])


def is_further_page(request):
    return request.path == "/api/graphql" and json.loads(request.body)["variables"].get("after")


def test_further_queries_keep_to_the_concurrency_and_the_crawl_waits_for_them(user):
    lock, active, peaks = threading.Lock(), [], []

    def slow(request, respond):
        with lock:
            active.append(request)
            peaks.append(len(active))
        time.sleep(0.2 if is_further_page(request) else 0)
        reply = respond()
        with lock:
            active.remove(request)
        return reply

    with StandIn(long_pulls(3), intercept=slow) as github:
        settings = {"CONCURRENT_REQUESTS_PER_DOMAIN": 2}
        output = user.crawl(github, "o/r", source="api", settings=settings)
    assert max(peaks) == 2
    assert [len(output.events(number)) for number in range(1, 4)] == [101] * 3
    assert all(row["complete"] for row in output.pulls.values())


def test_ctrl_c_during_a_further_query_stores_no_partial_record(user):
    github_schema()  # Where it is missing, skip now and not after the wait below has run out.

    def limited(request, respond):
        return Reply(429, {"Retry-After": "3000"}) if is_further_page(request) else respond()

    with StandIn(long_pulls(3), intercept=limited) as github:
        settings = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1}
        crawl = user.start(*crawl_words(github, "o/r", source="api", settings=settings))
        wait_until(lambda: any(each.status == 429 for each in github.requests), "the refusal")
        crawl.send_signal(signal.SIGINT)
        printed = "".join(filter(None, crawl.communicate(timeout=60)))
    output = user.output("o/r")
    assert (output.report["outcome"], output.pulls) == ("interrupted", {})
    assert "Traceback" not in printed
    assert "never awaited" not in printed
