import json
from types import SimpleNamespace

import pytest

from prcrawl.items import Meta, Page, Pull
from prcrawl.pages.document import load_page
from prcrawl.pipelines.meta import MetaPipeline, normalise_meta
from tests.helpers.shared import shared_path


def page_of(tags):
    pull = Pull(id="o/r#1", url="https://github.com/o/r/pull/1", repo="o/r", number=1)
    return Page(record=pull, meta=[Meta(name=name, content=content) for name, content in tags])


def rows_of(tags, keep):
    return [(row.name, row.content) for row in normalise_meta(page_of(tags), keep)]


def dumped_tags(number):
    path = shared_path(f"dumps/cuda-python-{number}.json")
    tags = json.loads(path.read_text(encoding="utf-8"))["meta"]
    return [(tag["name"] or "", tag["content"]) for tag in tags]


def test_two_saves_of_one_page_give_equal_rows():
    name = "department-of-veterans-affairs__vets-api__23158"
    saves = (shared_path(f"pages/pull/{name}{end}.html") for end in ("", "__earlier"))
    one, other = (
        [(tag.name, tag.content) for tag in load_page(save.read_bytes()).meta] for save in saves
    )
    assert rows_of(one, "content") == rows_of(other, "content")
    assert rows_of(one, "all") != rows_of(other, "all")


@pytest.mark.parametrize("number", [323, 969, 1821, 2118, 2792])
def test_a_dump_loses_only_what_changes_with_the_request_or_build(number):
    tags = dumped_tags(number)
    everything = dict(rows_of(tags, "all"))
    assert len(everything) == len(tags)
    assert set(everything) - set(dict(rows_of(tags, "content"))) == {
        "(unnamed)",
        "current-catalog-service-hash",
        "fetch-nonce",
        "html-safe-nonce",
        "react-import-map",
        "react-profiling",
        "release",
        "request-id",
        "ui-target",
        "visitor-hmac",
        "visitor-payload",
    }


@pytest.mark.parametrize(
    ("name", "group"),
    [
        ("title", "page"),
        ("Description", "page"),
        ("og:image:alt", "opengraph"),
        ("twitter:card", "twitter"),
        ("octolytics-dimension-repository_nwo", "github"),
        ("request-id", "github"),
        ("fb:app_id", "other"),
        ("", "other"),
    ],
)
def test_groups(name, group):
    assert [row.group for row in normalise_meta(page_of([(name, "x")]), "all")] == [group]


def test_values_are_tidy_absolute_and_given_once():
    tags = [("title", " A\n  b "), ("og:url", "/o/r"), ("title", "A b"), ("", ""), ("robots", "")]
    assert rows_of(tags, "all") == [
        ("title", "A b"),
        ("og:url", "https://github.com/o/r"),
        ("robots", ""),
    ]


@pytest.mark.parametrize(("keep", "names"), [("content", ["title"]), ("all", ["title", "release"])])
def test_the_pipeline_follows_keep(keep, names):
    crawler = SimpleNamespace(spider=SimpleNamespace(arguments=SimpleNamespace(keep=keep)))
    pipeline = MetaPipeline.from_crawler(crawler)
    rows = pipeline.process_item(page_of([("title", "T"), ("release", "1")])).meta
    assert [(row.item, row.name) for row in rows] == [("o/r#1", name) for name in names]
    assert pipeline.process_item({"meta": [1]}) == {"meta": [1]}
