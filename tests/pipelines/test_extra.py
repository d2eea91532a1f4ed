"""A user's own fields reach every format and last, and a wrong value never reaches the store."""

import csv
import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from xml.etree import ElementTree

import pyarrow.parquet
import pytest

import prcrawl
from prcrawl.errors import PrcrawlError
from prcrawl.items import Event, Page, Pull
from prcrawl.pipelines.store import check_page
from tests.helpers.running import User, crawl_words
from tests.standin import Repo, StandIn, pull

EXTRA = {"team": "=docs", "og:size <1>": [1.5, {"2": None}], "": True}
MINE = f"""
from prcrawl.spiders.prs import PullsSpider

class Add:
    def process_item(self, item):
        if item.record.number == 1:
            item.record.extra = (item.record.extra or {{}}) | {EXTRA}
        return item

class Wrong:
    def process_item(self, item):
        item.record.labels = "bug"
        return item

class Spider(PullsSpider):
    name = "mine"

    def parse(self, response):
        pass

    def parse_extra(self, response, record):
        return {{"tab": response.css("title::text").get().split()[0], "team": None}}
"""
ADD = {"ITEM_PIPELINES": '{"mine.Add": 500}'}


@pytest.fixture(scope="module")
def github():
    with StandIn(Repo("o/r", [pull(1, "One"), pull(2, "Two")])) as github:
        yield github


@pytest.fixture
def user(user):
    (user.folder / "mine.py").write_text(MINE)
    return user


@pytest.fixture(scope="module")
def crawled(tmp_path_factory, github):
    user = User(tmp_path_factory.mktemp("extra"))
    (user.folder / "mine.py").write_text(MINE)
    feeds = {f"feed.{name}": {"format": name} for name in ("json", "csv", "xml")}
    feeds["teams.csv"] = {"format": "csv", "fields": {"number": "n", "extra.team": "team"}}
    user.crawl(github, "o/r", settings=ADD | {"FEEDS": json.dumps(feeds)})
    return user


def extras(output):
    return [row["extra"] for row in output.table("pulls")]


def column(path, name):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


def decoded(texts):
    return [json.loads(text) if text else None for text in texts]


def test_extra_is_in_the_table_and_each_feed(crawled):
    folder = crawled.folder
    assert extras(crawled.output("o/r")) == [EXTRA, None]
    assert [row["extra"] for row in json.loads((folder / "feed.json").read_bytes())] == [
        EXTRA,
        None,
    ]
    assert decoded(column(folder / "feed.csv", "extra")) == [EXTRA, None]
    assert column(folder / "teams.csv", "team") == ["'=docs", ""]
    names = [each.tag for each in ElementTree.parse(folder / "feed.xml").find("item/extra")]
    assert names == ["team", "og_x003A_size_x0020__x003C_1_x003E_", "_x0000_"]


def test_extra_is_in_each_export_and_in_load(crawled):
    folder = crawled.folder
    for ending in ("csv", "parquet", "sqlite"):
        crawled.run("export", "-o", f"pulls.{ending}")
    with closing(sqlite3.connect(folder / "pulls.sqlite")) as db:
        in_sqlite = [text for (text,) in db.execute("SELECT extra FROM pulls ORDER BY number")]
    in_parquet = pyarrow.parquet.read_table(folder / "pulls.parquet")["extra"].to_pylist()
    for texts in (column(folder / "pulls.csv", "extra"), in_sqlite, in_parquet):
        assert decoded(texts) == [EXTRA, None]
    pulls = prcrawl.load(output=folder / "output").pulls
    assert list(pulls.extra) == [EXTRA, None]
    assert pulls.extra.str.get("team")[0] == "=docs"


def test_each_key_lasts_until_it_gets_a_new_value(user, github):
    user.crawl(github, "o/r", settings=ADD)
    assert extras(user.crawl(github, "o/r", refresh="all")) == [EXTRA, None]
    words = crawl_words(github, "o/r", refresh="all")[2:]
    log = user.scrapy("runspider", "mine.py", *words).stderr
    assert extras(user.output("o/r")) == [
        EXTRA | {"tab": "One", "team": None},
        {"tab": "Two", "team": None},
    ]
    assert user.output("o/r").report["changes"]["updated"] == ["o/r#1", "o/r#2"]
    assert "A crawl does not call `parse`" in log


def test_merge_keeps_extra_beside_a_later_read_without_it(user, github):
    user.crawl(github, "o/r", settings=ADD, output="first")
    user.crawl(github, "o/r", output="second")
    user.run("merge", "first", "second", "--output", "both")
    assert extras(user.output("o/r", "both")) == [EXTRA, None]


def test_a_wrong_value_stops_the_crawl_and_leaves_the_store_sound(user, github):
    output = user.crawl(github, "o/r", settings={"ITEM_PIPELINES": '{"mine.Wrong": 950}'}, status=1)
    assert "Expected `array`, got `str` - at `record.labels`" in output.report["message"]
    assert user.crawl(github, "o/r").selected == [1, 2]


def page(record_type=Pull, events=(), **fields):
    record = record_type(id="o/r#1", url="", repo="o/r", number=1, **fields)
    return Page(record=record, events=list(events))


@dataclass
class MyPull(Pull):
    pass


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (page(extra="docs"), "o/r#1: extra must be a dict or None, not str"),
        (page(extra={"a": [date.min]}), "o/r#1: extra['a'][0] is of type date"),
        (page(extra={"a": {"b": {1}}}), "extra['a']['b'] is of type set"),
        (page(extra={"a": float("nan")}), "extra['a'] is nan"),
        (page(extra={1: 2}), "extra has the key 1"),
        (page(extra={"a": "\ud800"}), "surrogates"),
        (page(state="draft"), "`record.state`"),
        (page(events=[Event(kind="x", actor=1)]), "`events[0].actor`"),
        (page(MyPull), "not MyPull; put fields of your own in its `extra`"),
    ],
)
def test_a_wrong_value_is_named(wrong, words):
    with pytest.raises(PrcrawlError) as raised:
        check_page(wrong)
    assert words in str(raised.value)
