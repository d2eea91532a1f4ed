"""How the spider carries out the plan: optional requests, the token, the Overview, and Ctrl-C."""

import json
import re
import signal
from dataclasses import replace

import pytest

from prcrawl.pages.identity import is_overview
from tests.helpers.running import PACE, crawl_words, wait_until
from tests.standin import ROBOTS, TOKEN, GitRepo, Reply, Repo, StandIn, comment, pull

ONE_AT_A_TIME = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1}
REFS = "/o/r.git/info/refs?service=git-upload-pack"
SLOW_AND_PICKY = """
import asyncio
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware

class Slow:
    async def process_item(self, item):
        await asyncio.sleep(0.05)
        return item

class DropsOnce(BaseSpiderMiddleware):
    has_dropped = False

    def get_processed_item(self, item, response):
        if self.has_dropped:
            return item
        self.has_dropped = True
"""


def repo(count=3, **fields):
    return Repo("o/r", [pull(n, state="merged", **fields) for n in range(1, count + 1)])


def pages_asked(output):
    return [path for path in output.asked if "/pull/" in path]


def test_the_plan_waits_for_a_slow_pipeline_and_not_for_a_page_that_never_reaches_it(user):
    (user.folder / "mine.py").write_text(SLOW_AND_PICKY)
    slow = {"ITEM_PIPELINES": '{"mine.Slow": 950}'}
    picky = {"SPIDER_MIDDLEWARES": '{"mine.DropsOnce": 500}'}
    with StandIn(repo()) as github:
        waited = user.crawl(github, "o/r", follow="none", settings=slow)
        dropped = user.crawl(github, "o/r", output="other", settings=picky, status=None)
    assert sorted(pages_asked(waited)) == [f"/o/r/pull/{n}" for n in (1, 2, 3)]
    assert waited.selected == [1, 2, 3]
    assert dropped.status == (0 if dropped.selected == [1, 2, 3] else 1)


def test_large_pages_do_not_wait_for_their_own_fragments(user):
    talk = [comment("x" * 400_000) for _ in range(8)]
    with StandIn(repo(timeline=talk), page_size=6) as github:
        output = user.crawl(github, "o/r", follow="none")
    assert all(record["complete"] for record in output.pulls.values())
    assert "response_max_active_size" not in output.log


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_does_not_wait_for_a_download(user, presses):
    def hung(request, respond):
        return replace(respond(), delay=600 if "more_items" in request.path else 0)

    long_pull = pull(1, timeline=[comment() for _ in range(9)])
    with StandIn(Repo("o/r", [long_pull, pull(2)]), page_size=3, intercept=hung) as github:
        settings = ONE_AT_A_TIME | {"DOWNLOAD_TIMEOUT": 600}
        crawl = user.start(*crawl_words(github, "o/r", settings=settings))
        wait_until(lambda: any("more_items" in path for path in github.paths()), "the fragment")
        for _ in range(presses):
            crawl.send_signal(signal.SIGINT)
        log = crawl.communicate(timeout=60)[1]
    output = user.output("o/r")
    assert (output.report["outcome"], output.selected) == ("interrupted", [2])
    assert not re.search("Traceback|was destroyed|never awaited", log)


@pytest.mark.parametrize("status", [429, 503])
def test_a_refused_list_of_refs_is_asked_for_once_and_holds_up_nothing(user, status):
    with StandIn(repo(), pages={REFS: Reply(status, {"Retry-After": "3000"})}) as github:
        output = user.crawl(github, "o/r", follow="none")
    assert output.selected == [1, 2, 3]
    assert (output.asked.count(REFS), output.report["waits"]["count"]) == (1, 0)


def test_the_token_goes_with_every_request_of_an_api_crawl_and_with_no_other(user, tmp_path):
    git = GitRepo(tmp_path / "site", "o/r")
    git.land(git.pull("Fix"), "squash")
    user.env = {"GITHUB_TOKEN": TOKEN}
    with StandIn(git.repo) as github:
        user.crawl(github, "o/r", git="clone", output="pages")
        assert not any("Authorization" in request.headers for request in github.requests)
        github.requests.clear()
        git.repo.is_private = True
        output = user.crawl(github, "o/r", source="api", git="clone")
    assert all("Authorization" in request.headers for request in github.requests)
    assert {request.status for request in github.requests} == {200}
    assert output.pulls[1]["landings_complete"]


def overview_page(payload):
    data = json.dumps({"payload": payload | {"pullRequestsOverviewIndexRoute": {}}})
    script = f'<script type="application/json" data-target="react-app.embeddedData">{data}</script>'
    return f"<body><react-app>{script}</react-app></body></html>"


def overview(*, has_classic=True):
    def intercept(request, respond):
        reply = respond()
        is_classic = has_classic and request.query.get("overview") == "false"
        if is_classic or not re.fullmatch(r"/o/r/pull/\d+", request.route) or reply.status != 200:
            return reply
        html = reply.body.decode()
        embedded = re.search(r'app.embeddedData"[^>]*>(.*?)</script>', html, re.S)
        payload = json.loads(embedded[1])
        return Reply(body=html.partition("<body")[0] + overview_page(payload["payload"]))

    return intercept


def test_a_comment_that_quotes_the_overview_is_not_one():
    assert is_overview(overview_page({}).encode())
    assert not is_overview(b"<html><p>pullRequestsOverviewIndexRoute</p></html>")


def test_the_overview_costs_one_request_and_changes_no_record(user):
    with StandIn(repo()) as github:
        usual = user.crawl(github, "o/r", follow="none", output="usual")
        github.intercept = overview()
        output = user.crawl(github, "o/r", follow="none", settings=ONE_AT_A_TIME)
        checked = user.run("check", "o/r#1", "--base-url", github.url, *PACE).stdout
        inspected = user.run("inspect", "o/r#1", "--base-url", github.url, *PACE).stdout
    assert output.contents() == usual.contents()
    assert len(pages_asked(output)) == 4
    assert "does not fit" not in checked
    assert "#event-" in inspected
    assert "overview=" not in checked + inspected


@pytest.mark.parametrize("is_forbidden", [True, False])
def test_without_a_classic_page_the_record_has_a_gap_and_the_log_a_remedy(user, is_forbidden):
    robots = "User-agent: *\nDisallow: /*overview=\n" if is_forbidden else ROBOTS
    with StandIn(repo(), robots=robots, intercept=overview(has_classic=is_forbidden)) as github:
        options = {"follow": "none", "render": "never", "settings": ONE_AT_A_TIME}
        output = user.crawl(github, "o/r", status=1, **options)
    assert [record["complete"] for record in output.pulls.values()] == [False] * 3
    assert len(pages_asked(output)) == (3 if is_forbidden else 4)
    assert output.log.count("Crawl with a token and -a source=api") == 1


def test_a_forbidden_page_is_not_read_in_its_classic_form(user):
    robots = "User-agent: *\nDisallow: /o/r/pull/1$\n"
    with StandIn(repo(), robots=robots, intercept=overview()) as github:
        output = user.crawl(github, "o/r", follow="none", settings=ONE_AT_A_TIME, status=None)
    assert output.selected == [2, 3]
    assert not any("/pull/1" in path for path in output.asked)
