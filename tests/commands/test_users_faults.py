"""An exception in a user's component is reported as theirs, and fails the run."""

import pytest

import prcrawl
from prcrawl.errors import BadArgumentError, PrcrawlError
from tests.helpers.running import UNPACED, crawl_words
from tests.standin import Repo, StandIn, pull

# A missing file is the error most easily taken for the store's or the network's.
MINE = """
from scrapy import signals
from prcrawl.spiders.prs import PullsSpider

def fail():
    open("missing.txt")

class Pipeline:
    def process_item(self, item): fail()

class Opening:
    def open_spider(self): fail()

class Closing:
    async def close_spider(self): fail()

class Requests:
    def process_request(self, request): fail()

class Responses:
    def process_response(self, request, response):
        return fail() if "/pull/" in request.url else response

class Start:
    async def process_start(self, start):
        async for page in start:
            yield fail()

class Extension:
    signal = signals.item_scraped

    @classmethod
    def from_crawler(cls, crawler):
        extension = cls()
        crawler.signals.connect(extension.handle, cls.signal)
        return extension

    def handle(self): fail()

class Late(Extension):
    signal = signals.spider_closed

class Careful(Extension):
    def handle(self, spider):
        try:
            fail()
        except OSError:
            spider.logger.exception("handled")

class Extra(PullsSpider):
    name = "extra"
    def parse_extra(self, response, record): fail()

class Watcher(Extension):
    async def process_start(self, start):
        async for page in start:
            print("start", type(page).__name__, page.record.id)
            yield page

    async def process_spider_output(self, response, result):
        print("output")
        async for output in result:
            yield output

    def handle(self, item, response):
        print("scraped", item.record.id, response)
"""


@pytest.fixture(scope="module")
def github():
    with StandIn(Repo("o/r", [pull(1)])) as github:
        yield github


@pytest.fixture
def crawl(user, github):
    (user.folder / "mine.py").write_text(MINE)

    def run(setting=None, component=None, spider="prs"):
        settings = {setting: f'{{"mine.{component}": 500}}'} if setting else {}
        _, _, *words = crawl_words(github, "o/r", settings=settings)
        with user.start("crawl", spider, *words) as process:
            printed, log = process.communicate()
        return process.returncode, printed, log

    return run


@pytest.mark.parametrize(
    ("setting", "component", "function", "outcome"),
    [
        ("ITEM_PIPELINES", "Pipeline", "Pipeline.process_item", "incomplete"),
        ("ITEM_PIPELINES", "Opening", "Opening.open_spider", None),
        ("ITEM_PIPELINES", "Closing", "Closing.close_spider", None),
        ("DOWNLOADER_MIDDLEWARES", "Requests", "Requests.process_request", None),
        ("DOWNLOADER_MIDDLEWARES", "Responses", "Responses.process_response", "incomplete"),
        ("SPIDER_MIDDLEWARES", "Start", "Start.process_start", "stopped"),
        ("EXTENSIONS", "Extension", "Extension.handle", "incomplete"),
        ("EXTENSIONS", "Late", "Extension.handle", "finished"),
        (None, "Extra", "Extra.parse_extra", "incomplete"),
    ],
)
def test_it_is_named_with_its_traceback(crawl, user, setting, component, function, outcome):
    status, _, log = crawl(setting, component, "prs" if setting else "mine.Extra")
    assert status == 1
    assert f"your mine.{function} raised FileNotFoundError" in log
    assert 'open("missing.txt")' in log
    assert "prcrawl raised" not in log
    assert "cannot write" not in log
    if outcome:
        assert user.output("o/r").report["outcome"] == outcome


def test_an_exception_that_the_user_handled_fails_nothing(crawl):
    status, _, log = crawl("EXTENSIONS", "Careful")
    assert (status, "ERROR: handled" in log) == (0, True)


def test_a_spider_middleware_and_item_scraped_see_pages_without_a_response(crawl):
    status, printed, _ = crawl("SPIDER_MIDDLEWARES", "Watcher")
    assert (status, printed) == (0, "start Page o/r#1\nscraped o/r#1 None\n")


@pytest.mark.parametrize(
    ("spider", "message"),
    [("mine.Absent", "cannot load"), ("mine.Pipeline", "not a spider"), ("extra", "MODULE.CLASS")],
)
def test_a_spider_that_cannot_be_found_is_wrong_usage(crawl, spider, message):
    status, _, log = crawl(spider=spider)
    assert (status, log.count("\n")) == (2, 1)
    assert message in log


def test_a_script_learns_of_a_fault_that_came_after_the_tables(user, github, monkeypatch):
    (user.folder / "mine.py").write_text(MINE)
    monkeypatch.syspath_prepend(user.folder)
    settings = UNPACED | {"EXTENSIONS": {"mine.Late": 0}}
    with pytest.raises(PrcrawlError, match=r"your mine\.Extension\.handle raised"):
        prcrawl.crawl("o/r", base_url=github.url, output=user.folder, settings=settings)


def test_a_script_runs_only_a_subclass(github):
    with pytest.raises(BadArgumentError, match="not a subclass of PullsSpider"):
        prcrawl.crawl("o/r", base_url=github.url, spider=dict)
