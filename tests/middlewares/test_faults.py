"""Whole crawls of a site that refuses, fails and changes its markup."""

import gzip
import signal

import pytest
from scrapy import Request
from scrapy.http import Response
from scrapy.settings import Settings

from prcrawl.middlewares.cache import FinalAnswersPolicy
from tests.helpers.running import crawl_words, wait_until
from tests.helpers.shared import shared_path
from tests.standin import Reply, Repo, StandIn, comment, issue, pull
from tests.standin.faults import FAULTS, RATE_LIMIT_PAGE, first_times

ONE_AT_A_TIME = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1}


def repo(count=4, **fields):
    return Repo("o/r", [pull(n, state="merged", **fields) for n in range(1, count + 1)])


def failures(output):
    return {(each["id"], each["cause"]) for each in output.report["failures"]}


def test_a_refusal_pauses_the_whole_host_and_uses_up_no_retry(user):
    packed = Reply(403, {"Content-Encoding": "gzip"}, gzip.compress(RATE_LIMIT_PAGE.encode()))
    refusals = [Reply(429, {"Retry-After": "1"}), packed, Reply(200, body=RATE_LIMIT_PAGE)]
    intercept = first_times("/o/r/pull/3", *refusals)
    with StandIn(repo(title="Rate limit"), intercept=intercept) as github:
        output = user.crawl(github, "o/r", settings=ONE_AT_A_TIME | {"RETRY_TIMES": 0})
    assert output.selected == [1, 2, 3, 4]
    assert output.report["waits"]["count"] == 3
    refused = next(n for n, each in enumerate(github.requests) if each.status == 429)
    assert github.requests[refused + 1].time - github.requests[refused].time >= 1


def test_a_lasting_block_stops_the_crawl_and_the_same_command_goes_on(user):
    refusal = Reply(
        200, body=shared_path("pages/errors/github__429__abuse-detection.html").read_bytes()
    )
    settings = ONE_AT_A_TIME | {"PRCRAWL_BLOCK_PATIENCE": 1}
    with StandIn(repo(), pages={"/o/r/pull/2": refusal}) as github:
        first = user.crawl(github, "o/r", settings=settings, status=1)
        assert (first.selected, first.report["outcome"]) == ([3, 4], "stopped")
        assert "rate limit" in first.report["message"]
        assert "/o/r/pull/1" not in first.asked
        github.pages.clear()
        second = user.crawl(github, "o/r", settings=settings)
    assert second.selected == [1, 2, 3, 4]
    assert "/o/r/pull/4" not in second.asked


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "0"}])
def test_a_site_that_sheds_load_is_waited_for_however_many_tries_it_takes(user, headers):
    refusals = [Reply(503, headers) for _ in range(4)]

    def shedding(request, respond):
        has_begun = request.path == "/o/r/pull/2" or len(refusals) < 4
        return refusals.pop() if has_begun and refusals else respond()

    settings = ONE_AT_A_TIME | {"RETRY_TIMES": 0, "PRCRAWL_BLOCK_WAIT": 0.001}
    with StandIn(repo(), intercept=shedding) as github:
        output = user.crawl(github, "o/r", follow="none", settings=settings)
    assert output.selected == [1, 2, 3, 4]
    assert output.report["waits"]["count"] > 0


def test_a_page_that_always_gives_503_fails_alone(user):
    settings = ONE_AT_A_TIME | {"RETRY_TIMES": 1}
    with StandIn(repo(), pages={"/o/r/pull/2": Reply(503)}) as github:
        output = user.crawl(github, "o/r", follow="none", settings=settings, status=1)
    assert (output.selected, failures(output)) == ([1, 3, 4], {("o/r#2", "http")})
    assert output.asked.count("/o/r/pull/2") == 3


def test_ctrl_c_does_not_sit_out_a_wait(user):
    with StandIn(repo(), pages={"/o/r/pull/2": Reply(429, {"Retry-After": "3000"})}) as github:
        crawl = user.start(*crawl_words(github, "o/r"))
        wait_until(lambda: any(each.status == 429 for each in github.requests), "the refusal")
        crawl.send_signal(signal.SIGINT)
        crawl.communicate(timeout=60)
    assert user.output("o/r").report["outcome"] == "interrupted"


def test_what_keeps_failing_is_named_and_tried_first_next_time(user):
    faults = [FAULTS[name] for name in ("500", "reset", "cut", "cut quietly")]
    pages = {"/o/r/pull/1": Reply(502)}
    with StandIn(repo(), pages=pages, intercept=first_times("/o/r/pull/3", *faults)) as github:
        first = user.crawl(github, "o/r", status=1)
        assert failures(first) == {("o/r#1", "http")}
        assert first.asked.count("/o/r/pull/1") == 5
        assert first.pulls[3]["complete"]
        github.pages.clear()
        second = user.crawl(github, "o/r")
    assert next(path for path in second.asked if "/pull/" in path) == "/o/r/pull/1"
    assert second.selected == [1, 2, 3, 4]


def test_a_robots_txt_that_fails_is_no_permission(user):
    with StandIn(repo(), pages={"/robots.txt": Reply(503)}) as github:
        output = user.crawl(github, "o/r", status=1)
    assert set(output.asked) == {"/robots.txt"}
    assert "robots.txt could not be read (HTTP 503)" in output.log


def test_an_outage_stops_the_crawl(user):
    def down(request, respond):
        return Reply(502) if "/pull/" in request.path else respond()

    with StandIn(repo(300), intercept=down) as github:
        output = user.crawl(github, "o/r", status=1, settings={"RETRY_TIMES": 0})
    assert "seems to be down" in output.report["message"]
    assert len(output.asked) < 100


def test_each_dead_end_of_a_link_gets_its_own_result(user):
    items = [issue(n) for n in range(1, 8)]
    mention = " ".join(f"#{n}" for n in range(1, 8))
    talk = [comment(mention, actor=None)]
    ours = Repo("o/r", [*items, pull(8, author=None, head_repo=None, timeline=talk)])
    ours.transferred[4] = "o/other#1"
    pages = {
        "/o/r/issues/1": Reply(404),
        "/o/r/issues/2": Reply(410),
        "/o/r/issues/3": Reply(451),
        "/o/r/issues/5": Reply(302, {"Location": "https://github.com/login?return_to=%2Fo"}),
        "/o/r/issues/6": Reply(302, {"Location": "/o/r/pull/6"}),
    }
    with StandIn(ours, Repo("o/other", [issue(1)]), pages=pages) as github:
        output = user.crawl(github, "o/r", prs=8, scope="any", status=1)
    assert {each["id"]: each["cause"] for each in output.report["unreachable"]} == {
        "o/r#1": "not_found",
        "o/r#2": "deleted",
        "o/r#3": "legal",
        "o/r#4": "moved",
        "o/r#5": "login",
    }
    assert failures(output) == {("o/r#6", "redirect_loop")}
    assert [row["id"] for row in output.table("issues")] == ["o/other#1", "o/r#7"]
    record = output.pulls[8]
    assert (record["author"], record["head_repo"], record["complete"]) == ("ghost", None, True)


def test_a_cut_off_page_is_not_whole_and_does_not_replace_a_whole_one(user):
    def cutting(request, respond):
        return FAULTS["cut quietly"](respond()) if "/pull/" in request.path else respond()

    arguments = {"follow": "none", "render": "never", "refresh": "all"}
    with StandIn(repo()) as github:
        whole = user.crawl(github, "o/r", prs=1, **arguments).pulls[1]
        github.intercept = cutting
        output = user.crawl(github, "o/r", prs="1,2", status=1, **arguments)
    assert output.pulls[1] == whole
    assert "was kept" in output.report["failures"][0]["detail"]
    assert not output.pulls[2]["complete"]
    assert "truncated" in {gap["cause"] for gap in output.pulls[2]["gaps"]}


@pytest.mark.parametrize("headers", [{}, {"Content-Encoding": "gzip"}])
def test_a_response_past_the_size_limit_is_a_gap(user, headers):
    huge = b"<html>" + b" " * 300_000 + b"</html>"
    pages = {"/o/r/pull/2": Reply(200, headers, gzip.compress(huge) if headers else huge)}
    with StandIn(repo(), pages=pages) as github:
        output = user.crawl(github, "o/r", status=1, settings={"DOWNLOAD_MAXSIZE": 200_000})
    assert [gap["cause"] for gap in output.pulls[2]["gaps"]] == ["too_large"]
    assert output.asked.count("/o/r/pull/2") == 1


def test_a_changed_layout_stops_the_crawl_and_keeps_meta_and_links(user):
    def renamed(request, respond):
        reply = respond()
        if "/pull/" in request.path:
            reply.body = reply.body.replace(b"TimelineItem", b"Row").replace(b"js-", b"x-")
        return reply

    with StandIn(repo(60, body="After #1."), intercept=renamed) as github:
        output = user.crawl(github, "o/r", render="never", settings=ONE_AT_A_TIME, status=1)
    assert "layout has changed" in output.report["message"]
    assert len(output.pulls) < 10
    assert not any(record["complete"] for record in output.pulls.values())
    assert output.table("meta")
    assert "o/r#1" in {link["target"] for link in output.table("links")}


def test_the_http_cache_keeps_no_refusal_and_replays_a_crawl_offline(user):
    cache = {"HTTPCACHE_ENABLED": 1}
    faults = [FAULTS[name] for name in ("429", "200 refusal", "200 error page", "cut quietly")]
    with StandIn(repo(), intercept=first_times("/o/r/pull/2", *faults)) as github:
        online = user.crawl(github, "o/r", settings=cache)
        offline = user.crawl(
            github, "o/r", output="again", settings=cache | {"HTTPCACHE_IGNORE_MISSING": 1}
        )
    assert offline.asked == []
    assert offline.contents() == online.contents()
    assert all(record["complete"] for record in offline.pulls.values())


@pytest.mark.parametrize(
    ("reply", "is_kept"),
    [
        (Reply(body="<html></html>"), True),
        (Reply(404), True),
        (Reply(500), False),
        (Reply(body=RATE_LIMIT_PAGE), False),
        (Reply(body="<html><body>"), False),
        (Reply(body="<html><title>Sign in to GitHub</title></html>"), False),
        (Reply(302, {"Location": "/login"}), False),
        (Reply(302, {"Location": "/o/r/pull/1"}), False),
    ],
)
def test_the_cache_keeps_nothing_that_a_retry_could_mend(reply, is_kept):
    request = Request("http://127.0.0.1/o/r/pull/1")
    response = Response(request.url, reply.status, reply.headers, reply.body)
    assert FinalAnswersPolicy(Settings()).should_cache_response(response, request) == is_kept
