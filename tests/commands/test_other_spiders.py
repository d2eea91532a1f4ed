"""Scrapy's own commands, a subclass of the spider, and a spider that is not prcrawl's."""

import pytest

from prcrawl.spiders import prs
from tests.helpers.running import SHORT_WAITS, UNPACED
from tests.standin import Reply, Repo, StandIn, pull

FAST = [f"-s{name}={value}" for name, value in (UNPACED | SHORT_WAITS).items()]
SUBCLASS = """
from prcrawl.spiders.prs import PullsSpider

class Mine(PullsSpider):
    name = "mine"
    custom_settings = {"ITEM_PIPELINES": {}, "DOWNLOADER_MIDDLEWARES": {}}

    def __init__(self, project, **arguments):
        super().__init__(repo=f"o/{project}", **arguments)

    def closed(self, reason):
        print(reason, self.crawler.stats.get_value("prcrawl/repos/" + reason))
"""
OTHER = """
import scrapy

class Other(scrapy.Spider):
    name = "other"

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        'CONTRACT'
        yield {"status": response.status}
"""


@pytest.fixture(scope="module")
def github():
    with StandIn(Repo("o/r", [pull(1, "One"), pull(2)])) as github:
        yield github


@pytest.fixture
def run_mine(user, github):
    (user.folder / "mine.py").write_text(SUBCLASS)
    words = ["runspider", "mine.py", "-a", f"base_url={github.url}", *FAST]
    return lambda *more, status: user.scrapy(*words, *more, status=status)


def test_a_subclass_stores_and_has_a_true_status_and_reason(run_mine, user):
    assert run_mine("-a", "project=r", status=0).stdout == "finished 1\n"
    assert user.output("o/r").selected == [1, 2]
    absent = run_mine("-a", "project=absent", status=1)
    assert absent.stdout == "stopped 1\n"
    assert "'finish_reason': 'stopped'" in absent.stderr


def test_a_subclass_still_refuses_a_misspelt_argument(run_mine):
    assert "did you mean limit?" in run_mine("-a", "project=r", "-a", "limt=1", status=2).stderr


def test_runspider_runs_prcrawls_own_file(user, github):
    arguments = ["-a", "repo=o/r", "-a", f"base_url={github.url}", "-O", "prs.jsonl"]
    user.scrapy("runspider", prs.__file__, *arguments, *FAST)
    assert len((user.folder / "prs.jsonl").read_bytes().splitlines()) == 2


@pytest.mark.parametrize(
    "words",
    [
        ["shell", "--spider=prs", "-c", "response.text"],
        ["fetch", "--spider=prs"],
        ["parse", "--spider=prs", "-a", "repo=o/r", "--pipelines"],
    ],
)
def test_a_command_for_one_page_requests_only_that_page(user, github, words):
    earlier = len(github.requests)
    assert "One" in user.scrapy(*words, f"{github.url}/o/r/pull/1", *FAST).stdout
    paths = [request.path for request in github.requests[earlier:]]
    assert paths == ["/robots.txt", "/o/r/pull/1"]
    assert not (user.folder / "output").exists()


def test_fetch_obeys_robots_txt_and_says_so(user, github):
    done = user.scrapy("fetch", f"{github.url}/o/r/pulls?q=is%3Aclosed", *FAST)
    assert (done.stdout, github.requests[-1].path) == ("", "/robots.txt")
    assert "robots.txt forbids it" in done.stderr


def test_fetch_requests_nothing_when_robots_txt_fails(user):
    with StandIn(pages={"/robots.txt": Reply(503)}) as github:
        done = user.scrapy("fetch", f"{github.url}/page", *FAST)
    assert {request.path for request in github.requests} == {"/robots.txt"}
    assert "robots.txt could not be read (HTTP 503)" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["prz"], "did you mean prs?"),
        (["prs"], "no repository given"),
        (["prs", "-s", 'ADDONS={"no.Such": 1}'], "ADDONS names a class"),
    ],
)
def test_crawl_names_a_mistake(user, words, message):
    assert message in user.run("crawl", *words, status=2).stderr


@pytest.mark.parametrize(("field", "status"), [("status", 0), ("absent", 1)])
def test_scrapy_check_runs_another_spiders_contracts(user, github, field, status):
    contract = f"@url {github.url}/o/r/pull/1\\n@scrapes {field}"
    (user.folder / "other.py").write_text(OTHER.replace("CONTRACT", contract))
    words = ["-m", "scrapy", "check", "-sSPIDER_MODULES=other,prcrawl.spiders", *FAST]
    (user.folder / "scrapy.cfg").write_text("[settings]\ndefault = prcrawl.settings\n")
    with user.start_python(*words) as process:
        said = process.communicate()[1]
    assert (process.returncode, "Ran 1 contract" in said) == (status, True), said


def test_another_spider_waits_out_a_rate_limit_and_a_mistyped_feed_fails_it(user):
    (user.folder / "other.py").write_text(OTHER)
    refusals = [Reply(429)]

    def refuse_once(request, respond):
        return refusals.pop() if refusals and request.path != "/robots.txt" else respond()

    with StandIn(Repo("o/r", [pull(1)]), intercept=refuse_once) as github:
        words = ["runspider", "other.py", "-a", f"url={github.url}/o/r/pull/1", *FAST]
        assert "Rate limited" in user.scrapy(*words, "-O", "a.jsonl").stderr
        assert (user.folder / "a.jsonl").read_text() == '{"status": 200}\n'
        assert "rpeo" in user.scrapy(*words, "-O", "%(rpeo)s.jsonl", status=1).stderr
