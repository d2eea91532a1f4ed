"""A feed is made as asked, or is refused before any request, or makes the crawl exit 1."""

import bz2
import gzip
import json
from xml.etree import ElementTree

import pytest
from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import ScrapyDeprecationWarning

from prcrawl.errors import BadArgumentError
from prcrawl.extensions.feed_options import read_feeds
from tests.helpers.running import User, crawl_words
from tests.standin import Repo, StandIn, comment, pull

GZIP = "scrapy.extensions.postprocessing.GzipPlugin"
EVENT = "prcrawl.items.Event"
TITLE_AND_ID = {"fields": {"title": "Title", "id": "Id"}}
FEEDS = {
    "all.xml": {},
    "pulls.jsonl": {"item_classes": ["prcrawl.items.Pull"]},
    "pages.jsonl": {"item_classes": ["prcrawl.items.Page"]},
    "renamed.csv": TITLE_AND_ID,
    "batch-%(batch_id)d.json": {"batch_item_count": 2},
    "packed.xml.gz": {"format": "xml", "postprocessing": [GZIP]},
    "named.csv.bz2": {"format": "csv"} | TITLE_AND_ID,
    "each/%(repo)s.json": {},
    "each/%(repo)s-%(batch_id)d.jsonl": {"batch_item_count": 1},
    "tables/%(table)s.csv": {},
    "events.jsonl": {"item_classes": [EVENT]},
    "twice.jsonl.bz2": {"format": "jl", "postprocessing": [GZIP, GZIP.replace("Gzip", "Bz2")]},
}
MINE = """
import asyncio, os, signal
from scrapy import signals
from scrapy.exporters import JsonLinesItemExporter
from scrapy.extensions.feedexport import ItemFilter
from prcrawl.spiders.prs import PullsSpider

class Note(dict):
    pass

class Noting(PullsSpider):
    name = "noting"

    async def start(self):
        self.crawler.signals.connect(self.slot_closed, signals.feed_slot_closed)
        yield Note(number=0)
        async for request in super().start():
            yield request

    def slot_closed(self, slot):
        self.logger.info("closed %s with %d", slot.uri, slot.itemcount)

class Even(ItemFilter):
    def accepts(self, item):
        return item["number"] % 2 == 0

class Nothing(ItemFilter):
    def accepts(self, item):
        return False

class Awaiting(JsonLinesItemExporter):
    async def export_item(self, item):
        await asyncio.sleep(0)
        super().export_item(item)

class Failing(JsonLinesItemExporter):
    def export_item(self, item):
        if item["number"] == 2:
            self.stop()
        super().export_item(item)

    def stop(self):
        raise OSError("No space left")

class Killed(Failing):
    def stop(self):
        self.file.flush()
        os.kill(os.getpid(), signal.SIGKILL)

def doubled(item):
    return [{"number": item["number"]}] * 2

def with_team(params, spider):
    return params | {"team": "core"}
"""
EXPORTERS = {name.lower(): f"mine.{name}" for name in ("Awaiting", "Failing", "Killed")}


@pytest.fixture(scope="module")
def github():
    escapes = pull(1, "One", "red \x1b[31m", timeline=[comment("bell \x07")])
    with StandIn(Repo("o/r", [escapes, pull(2, "Two")]), Repo("o/s", [pull(7, "Seven")])) as github:
        yield github


@pytest.fixture(scope="module")
def folder(tmp_path_factory, github):
    user = User(tmp_path_factory.mktemp("feeds"))
    (user.folder / "repos.txt").write_text("o/r\no/absent\no/s\n")
    (user.folder / "each/o").mkdir(parents=True)
    (user.folder / "each/o/absent.json").write_text("")
    settings = {"FEEDS": json.dumps(FEEDS)}
    user.crawl(github, None, repos_file="repos.txt", settings=settings, status=1)
    return user.folder


def numbers(path):
    text = path.read_text(encoding="utf-8")
    items = json.loads(text) if path.suffix == ".json" else map(json.loads, text.splitlines())
    return [item["number"] for item in items]


def test_xml_is_well_formed_whatever_the_text(folder):
    xml = (folder / "all.xml").read_bytes()
    assert ElementTree.fromstring(xml).findtext("item/body") == "red \ufffd[31m"
    assert gzip.decompress((folder / "packed.xml.gz").read_bytes()) == xml


@pytest.mark.parametrize("name", ["pulls.jsonl", "pages.jsonl"])
def test_item_classes_choose_the_pull_requests(folder, name):
    assert numbers(folder / name) == [1, 2, 7]


def test_fields_are_renamed_and_a_file_is_compressed_as_its_name_says(folder):
    data = (folder / "renamed.csv").read_bytes()
    assert data.decode("utf-8-sig").split() == ["Title,Id", "One,o/r#1", "Two,o/r#2", "Seven,o/s#7"]
    assert bz2.decompress((folder / "named.csv.bz2").read_bytes()) == data


def test_batches(folder):
    assert [numbers(path) for path in sorted(folder.glob("batch-*"))] == [[1, 2], [7]]


def test_each_repository_gets_its_own_files_and_a_failed_one_is_left_alone(folder):
    files = sorted((folder / "each/o").iterdir())
    assert {path.name: path.read_bytes() and numbers(path) for path in files} == {
        "absent.json": b"",
        "r.json": [1, 2],
        "s.json": [7],
        "r-1.jsonl": [1],
        "r-2.jsonl": [2],
        "s-1.jsonl": [7],
    }


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.json", {"format": "jsn"}, "did you mean json"),
        ("a.jsonl.gz", {}, "no format 'gz'"),
        ("s4://bucket/a.json", {}, "no storage 's4'"),
        ("s3:///a.json", {}, "names no bucket"),
        ("%(rpeo)s.json", {}, "'rpeo' is not an argument"),
        ("%(repo).json", {}, "placeholder is written like"),
        ("a.json", {"batch_item_count": 5}, "batches need"),
        ("a.json", {"item_classes": [EVENT, "prcrawl.items.Link"]}, "one file holds one table"),
        ("a.json", {"item_classes": ["prcrawl.items.Pul"]}, "Pul"),
        ("a.csv", {"fields": ["titel"]}, "did you mean title"),
        ("a.csv", {"fields": "title"}, "must be a list"),
        ("%(table)s.csv", {"item_classes": ["prcrawl.items.Page"]}, "only the classes of rows"),
        ("a.json", {"encoding": "utf-16"}, "JSON cannot be written"),
        ("a.csv", {"encoding": "utf-9"}, "unknown encoding"),
        ("a.json", {"postprocessing": ["no.Such"]}, "No module named"),
        ("a.json", {"postprocessing": [GZIP]}, "end its name with .gz"),
        ("a.xlsx", {"format": "csv"}, "its name says xlsx"),
        ("a.json", {"mode": "replace"}, "'replace'"),
        ("output/o/r/pulls.jsonl", {}, "a crawl's own tables"),
        ("ftp://127.0.0.1/%(batch_id)d.json", {"batch_item_count": 5}, "put %(time)s in the name"),
        ("old.jsonl", {"mode": "create"}, "the mode is create"),
        ("old.json", {}, "appending would leave it ill-formed"),
        ("old.xml", {}, "appending would leave it ill-formed"),
        ("old.csv", {}, "other columns"),
    ],
)
def test_a_mistake_is_named(tmp_path, monkeypatch, name, options, message):
    monkeypatch.chdir(tmp_path)
    if name.startswith("old"):
        (tmp_path / name).write_text("earlier\n")
    spider = Spider.from_crawler(Crawler(Spider, {"FEEDS": {name: options}}), name="any")
    with pytest.raises(BadArgumentError) as refusal:
        for feed in read_feeds(spider):
            feed.check_reruns(emits_changes=False)
            feed.check_files(None, tmp_path / "output")
    assert message in str(refusal.value)


def test_the_older_option_overwrite_still_chooses_the_mode():
    crawler = Crawler(Spider, {"FEEDS": {"a.json": {"overwrite": True}}})
    with pytest.warns(ScrapyDeprecationWarning):
        [feed] = read_feeds(Spider.from_crawler(crawler, name="any"))
    assert feed.mode == "overwrite"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.json", {"format": "jsn"}, "did you mean json"),
        ("output/o/r/pulls.jsonl", {}, "a crawl's own tables"),
    ],
)
def test_a_mistake_is_refused_before_any_request(user, github, name, options, message):
    output = user.crawl(github, "o/r", settings={"FEEDS": json.dumps({name: options})}, status=2)
    assert message in output.log
    assert output.asked == []


@pytest.mark.parametrize("since", [None, "2099-01-01"], ids=["with items", "empty"])
def test_a_feed_that_fails_late_exits_1(user, github, since):
    feeds = json.dumps({"a.xml": {"item_export_kwargs": {"no_such_option": 1}}})
    words = ["-a", "repo=o/r", "-a", f"base_url={github.url}", "-s", f"FEEDS={feeds}"]
    words += ["-s", "DOWNLOAD_DELAY=0", "-s", "AUTOTHROTTLE_ENABLED=0"]
    with user.start("crawl", "prs", *words, *(["-a", f"since={since}"] if since else [])) as crawl:
        log = crawl.communicate()[1]
    assert crawl.returncode == 1
    assert "'finish_reason': 'feed_failed'" in log


def test_a_feed_for_each_table_is_what_export_gives(folder):
    User(folder).run("export", "o/r", "o/s", "-o", "exported/")
    exported = {path.name: path.read_bytes() for path in (folder / "exported").iterdir()}
    assert {path.name: path.read_bytes() for path in (folder / "tables").iterdir()} == exported
    events = (folder / "events.jsonl").read_text().splitlines()
    assert list(map(json.loads, events)) == [
        *User(folder).output("o/r").table("events"),
        *User(folder).output("o/s").table("events"),
    ]


def test_each_plugin_is_finished_in_turn(folder):
    unpacked = gzip.decompress(bz2.decompress((folder / "twice.jsonl.bz2").read_bytes()))
    assert unpacked == (folder / "pulls.jsonl").read_bytes()


def crawl_mine(user, github, feeds, status=0):
    (user.folder / "mine.py").write_text(MINE)
    settings = {"FEEDS": json.dumps(feeds), "FEED_EXPORTERS": json.dumps(EXPORTERS)}
    words = crawl_words(github, "o/r", settings=settings | {"FEED_TEMPDIR": user.folder})
    return user.run("runspider", "mine.py", *words[2:], status=status)


def test_scrapys_options_apply_to_pull_requests_and_to_a_subclasss_own_items(user, github):
    feeds = {
        "all.jsonl": {"format": "awaiting"},
        "notes.jsonl": {"item_classes": ["mine.Note"]},
        "%(repo)s.jsonl": {"item_filter": "mine.Even", "item_processor": "mine.doubled"},
        "%(team)s%20.json": {"uri_params": "mine.with_team", "indent": 2},
        "empty.json": {"item_filter": "mine.Nothing"},
        "absent.json": {"item_filter": "mine.Nothing", "store_empty": False},
        "stdout:": {"format": "csv", "fields": ["number"]},
    }
    done = crawl_mine(user, github, feeds)
    expected = {
        "all.jsonl": [0, 1, 2],
        "notes.jsonl": [0],
        "o/r.jsonl": [0, 0, 2, 2],
        "core%20.json": [0, 1, 2],
        "empty.json": [],
    }
    assert {name: numbers(user.folder / name) for name in expected} == expected
    assert not (user.folder / "absent.json").exists()
    assert not list(user.folder.glob("feed-*"))
    assert done.stdout.split() == ["\ufeffnumber", "0", "1", "2"]
    assert "closed all.jsonl with 3" in done.stderr


def test_modes_and_the_surplus_batches_of_an_earlier_run(user, github):
    old = {"added.jsonl": '{"number": 9}\n', "added.csv": "number\r\n9\r\n", "new.jsonl": "old"}
    old |= {f"part-{name}.jsonl": "old" for name in (1, 2, 3, 4, "notes")}
    for name, text in old.items():
        (user.folder / name).write_text(text)
    feeds = {
        "added.jsonl": {},
        "added.csv": {"mode": "append", "fields": ["number"]},
        "new.jsonl": {"mode": "overwrite"},
        "part-%(batch_id)d.jsonl": {"mode": "overwrite", "batch_item_count": 1},
    }
    user.crawl(github, "o/r", settings={"FEEDS": json.dumps(feeds)})
    assert numbers(user.folder / "added.jsonl") == [9, 1, 2]
    assert (user.folder / "added.csv").read_bytes() == b"number\r\n9\r\n1\r\n2\r\n"
    assert numbers(user.folder / "new.jsonl") == [1, 2]
    parts = sorted(path.stem for path in user.folder.glob("part-*"))
    assert parts == ["part-1", "part-2", "part-notes"]


@pytest.mark.parametrize(("exporter", "status"), [("failing", 1), ("killed", -9)])
def test_a_failed_or_killed_write_leaves_the_last_good_files(user, github, exporter, status):
    files = [user.folder / name for name in ("a.jsonl", "b.jsonl", "part-1.jsonl")]
    for file in files:
        file.write_text("good\n")
    feeds = {
        "part-%(batch_id)d.jsonl": {"format": exporter, "mode": "overwrite", "batch_item_count": 1},
        "a.jsonl": {"format": exporter, "mode": "overwrite"},
        "b.jsonl": {"format": exporter, "mode": "append"},
    }
    crawl_mine(user, github, feeds, status)
    assert [file.read_text() for file in files] == ["good\n"] * 3


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("prcrawl.export.study.load_page = lambda *_: None", "lists o/r#1, but does not hold it"),
        ("scrapy.exporters.JsonItemExporter.export_item = lambda *_: None", "wrote nothing"),
    ],
)
def test_a_feed_with_fewer_items_than_the_store_fails(user, github, fault, message):
    (user.folder / "a.json").write_text("[1]")
    code = (
        f"import prcrawl.cli, prcrawl.export.study, scrapy.exporters; {fault}; prcrawl.cli.main()"
    )
    done = user.python("-c", code, *crawl_words(github, "o/r", "-O", "a.json"), status=1)
    assert message in done.stderr
    assert (user.folder / "a.json").read_text() == "[1]"


def test_a_shared_feed_is_kept_if_a_stored_repository_cannot_be_opened(user, github):
    user.crawl(github, "o/r,o/s", "-O", "a.json")
    with StandIn(Repo("o/s", [pull(7, "Seven")])) as lacking:
        output = user.crawl(lacking, "o/r,o/s", "-O", "a.json", status=1)
    assert "it would lack o/r" in output.log
    assert numbers(user.folder / "a.json") == [1, 2, 7]


def test_another_spider_gets_scrapys_own_csv(user):
    (user.folder / "other.py").write_text(
        "import scrapy\n"
        "class Other(scrapy.Spider):\n"
        "    name = 'other'\n"
        "    async def start(self):\n"
        "        yield {'change': '-1', 'words': ['x', 'y']}\n"
    )
    user.scrapy("runspider", "other.py", "-O", "a.csv")
    assert (user.folder / "a.csv").read_bytes() == b'change,words\r\n-1,"x,y"\r\n'
