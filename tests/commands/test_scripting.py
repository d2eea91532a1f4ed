"""`prcrawl.crawl`, and the spider in a bare `CrawlerProcess`."""

import asyncio
import datetime
import signal
from pathlib import Path

import pytest

import prcrawl
from prcrawl.arguments.values import as_texts
from prcrawl.errors import BadArgumentError
from tests.helpers.running import UNPACED, wait_until
from tests.standin import Repo, StandIn, pull

WITH_LOCAL_PIPELINE = f"""
import prcrawl

class Shout:
    def process_item(self, item):
        item.record.title = item.record.title.upper()
        return item

prcrawl.crawl("o/r", settings={UNPACED} | {{"ITEM_PIPELINES": {{Shout: 950}}}})
"""
BARE = """
from scrapy.crawler import CrawlerProcess
from prcrawl.spiders.prs import PullsSpider

process = CrawlerProcess({"DOWNLOAD_DELAY": 0, "AUTOTHROTTLE_ENABLED": False})
process.crawl(PullsSpider, repo="o/r")
process.start()
"""


@pytest.fixture
def github(user):
    with StandIn(Repo("o/r", [pull(1, "One"), pull(2, "Two")])) as github:
        user.env["PRCRAWL_BASE_URL"] = github.url
        yield github


def test_it_runs_twice_in_an_event_loop_and_returns_run_json(github, user):
    common = {"base_url": github.url, "output": user.folder / "output", "settings": UNPACED}

    async def notebook():
        first = prcrawl.crawl("o/r", prs=[1], **common)
        assert (first.outcome, first) == ("finished", user.output("o/r").report)
        return prcrawl.crawl(["o/r", "o/absent"], limit=2, **common)

    second = asyncio.run(notebook())
    assert [(each.repo, each.outcome) for each in second] == [
        ("o/r", "finished"),
        ("o/absent", "stopped"),
    ]
    assert (second.outcome, second[0].run) == ("stopped", 2)


def test_a_script_with_no_guard_can_define_its_pipeline(github, user):
    (user.folder / "script.py").write_text(WITH_LOCAL_PIPELINE)
    user.python("script.py")
    assert [row["title"] for row in user.output("o/r").pulls.values()] == ["ONE", "TWO"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"limt": 3}, "did you mean limit"),
        ({"limit": 0}, "whole number"),
        ({"prs": []}, "has no value"),
        ({"settings": {"FEEDS": {"a.jsn": {}}}}, "did you mean json"),
    ],
)
def test_a_bad_argument_raises_before_any_request(github, user, arguments, message):
    with pytest.raises(BadArgumentError, match=message):
        prcrawl.crawl("o/r", base_url=github.url, output=user.folder, **arguments)
    assert not github.requests


def test_python_values_become_argument_texts():
    values = {"prs": [1, range(5, 9)], "since": datetime.date(2025, 4, 3), "output": Path("a")}
    assert as_texts(values | {"follow": (), "limit": None}) == {
        "prs": "1,5-8",
        "since": "2025-04-03",
        "output": "a",
        "follow": "none",
    }


def test_importing_prcrawl_does_not_load_scrapy(user):
    code = "import sys, prcrawl; print('scrapy' in sys.modules)"
    assert user.python("-c", code, fresh=True).stdout == "False\n"


def test_a_bare_crawler_process_is_polite_and_stores(github, user):
    log = user.python("-c", BARE).stderr
    assert github.requests[0].path == "/robots.txt"
    assert {each.headers["User-Agent"].split("/")[0] for each in github.requests} == {"prcrawl"}
    assert "Telnet console listening" not in log
    assert user.output("o/r").selected == [1, 2]


def test_ctrl_c_in_a_script_keeps_what_was_read(user):
    slow = {"DOWNLOAD_DELAY": 0.1, "AUTOTHROTTLE_ENABLED": False}
    with StandIn(Repo("o/r", [pull(number) for number in range(1, 100)])) as github:
        code = f"import prcrawl; prcrawl.crawl('o/r', base_url='{github.url}', settings={slow})"
        with user.start_python("-c", code, fresh=True) as script:
            wait_until((user.output("o/r").folder / "run.json").exists, "the store")
            script.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in script.communicate()[1]
    assert user.output("o/r").report["outcome"] == "interrupted"
