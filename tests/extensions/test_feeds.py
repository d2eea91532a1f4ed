"""A feed is made as asked, or is refused before any request, or makes the crawl exit 1."""

import bz2
import gzip
import json
from xml.etree import ElementTree

import pytest

from tests.helpers.running import User
from tests.standin import Repo, StandIn, comment, pull

GZIP = "scrapy.extensions.postprocessing.GzipPlugin"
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
}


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
        ("%(rpeo)s.json", {}, "'rpeo' is not an argument"),
        ("%(repo).json", {}, "placeholder is written like"),
        ("a.json", {"batch_item_count": 5}, "batches need"),
        ("a.json", {"item_classes": ["prcrawl.items.Event"]}, "--table events"),
        ("a.json", {"item_classes": ["prcrawl.items.Pul"]}, "Pul"),
        ("a.csv", {"fields": ["titel"]}, "did you mean title"),
        ("a.json", {"encoding": "utf-16"}, "JSON cannot be written"),
        ("a.csv", {"encoding": "utf-9"}, "unknown encoding"),
        ("a.json", {"postprocessing": ["no.Such"]}, "No module named"),
        ("a.json", {"postprocessing": [GZIP]}, "end its name with .gz"),
        ("a.xlsx", {"format": "csv"}, "its name says xlsx"),
        ("old.json", {}, "appending would leave it ill-formed"),
        ("old.xml", {}, "appending would leave it ill-formed"),
        ("old.csv", {}, "other columns"),
    ],
)
def test_a_mistake_is_refused_before_any_request(user, github, name, options, message):
    if name.startswith("old"):
        (user.folder / name).write_text("earlier\n")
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
