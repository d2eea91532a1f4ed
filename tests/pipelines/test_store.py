"""A user's pipeline, wherever it stands, decides what is stored."""

import json

import pytest

from prcrawl.items import Link, Meta, Page, Pull
from prcrawl.pipelines.links import normalise_links
from prcrawl.pipelines.meta import normalise_meta
from tests.standin import TOKEN, Repo, StandIn, pull

PIPELINES = """
from scrapy.exceptions import DropItem

class Edit:
    def process_item(self, item):
        if item.record.number == 2:
            raise DropItem("unwanted")
        item.record.title = f"selected={item.record.selected}"
        return item

class Forgetful:
    def process_item(self, item):
        pass

class Idle:
    pass
"""


@pytest.fixture
def github(user):
    (user.folder / "mine.py").write_text(PIPELINES)
    user.env["GITHUB_TOKEN"] = TOKEN
    with StandIn(Repo("o/r", [pull(1), pull(2), pull(3)])) as github:
        yield github


@pytest.mark.parametrize("source", ["html", "api"])
@pytest.mark.parametrize("order", [50, 950])
def test_a_dropped_page_is_not_stored_exported_or_searched_for(user, github, source, order):
    settings = {
        "ITEM_PIPELINES": json.dumps({"mine.Edit": order}),
        "DOWNLOADER_MIDDLEWARES": '{"mine.Idle": 500}',
        "EXTENSIONS": '{"mine.Idle": 0}',
    }
    output = user.crawl(github, "o/r", "-O", "prs.json", source=source, settings=settings)
    expected = [(1, "selected=True"), (3, "selected=True")]
    for rows in (output.table("pulls"), json.loads((user.folder / "prs.json").read_bytes())):
        assert [(row["number"], row["title"]) for row in rows] == expected
    assert len(output.asked) < 40
    assert "'prcrawl/dropped': 1," in output.log
    assert "'prcrawl/stored/pull': 2," in output.log


def test_a_pipeline_that_returns_nothing_stops_the_crawl(user, github):
    settings = {"ITEM_PIPELINES": '{"mine.Forgetful": 950}'}
    output = user.crawl(github, "o/r", settings=settings, status=1)
    assert "must return the Page" in output.report["message"]
    assert len(output.asked) < 40


def test_a_crawl_without_the_store_is_refused(user, github):
    settings = {"ITEM_PIPELINES": '{"prcrawl.pipelines.store.StorePipeline": null}'}
    output = user.crawl(github, "o/r", settings=settings, status=2)
    assert ("StorePipeline" in output.log, output.asked) == (True, [])


def test_rows_from_the_store_pass_a_second_time_unchanged():
    record = Pull(id="o/r#1", url="https://github.com/o/r/pull/1", repo="o/r", number=1)
    links = [Link(item="o/r#1", url="https://github.com/", zone="chrome", kind="site")]
    meta = [Meta(item="o/r#1", name="request-id", content="1")]
    page = Page(record=record, links=links, meta=meta)
    assert (normalise_links(page, "content"), normalise_meta(page, "content")) == (links, meta)
