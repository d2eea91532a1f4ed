"""Lists of repositories, shards, and merging them."""

import pytest
from scrapy import Spider
from scrapy.crawler import Crawler

from prcrawl import settings
from prcrawl.arguments.repo_list import read_repo_list
from prcrawl.errors import BadArgumentError
from prcrawl.spiders.prs import PullsSpider
from tests.helpers.running import User
from tests.standin import Reply, Repo, StandIn, pull
from tests.store.test_edges import history


def listed(tmp_path, content):
    path = tmp_path / "repos.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [choice.name for choice in read_repo_list(path)]


@pytest.mark.parametrize(
    "content",
    [
        "a/one\nb/two",
        "\ufeff# Nightly\r\n\r\n a/one  # ours, not c/three\r\nhttps://github.com/b/two.git\r\nA/ONE\r\n",
        'repo\n"a/one"\n"b/two"\n',
        "owner/name\na/one\nb/two\n",
        "Our list\n\nRepository;\na/one;\n;\nb/two;\n",
        "team,GitHub URL\nci,github.com/a/one\ndocs,github.com/b/two\n",
        "- a/one\n- git@github.com:b/two.git\n",
        "a/one, b/two\n",
        "a/one\rb/two\r",
        "a/one\r\nb/two\r\n".encode("utf-16"),
        "# Café\na/one\nb/two\n".encode("cp1252"),
    ],
)
def test_a_list_as_people_keep_it(tmp_path, content):
    assert listed(tmp_path, content) == ["a/one", "b/two"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("cuda-python\nb/two\n", "line 1: 'cuda-python' is not a repository"),
        ("repo\na/one\nb two\n", "line 3"),
        ("# none yet\n", "names no repository"),
        (b"PK\x03\x04\x00\x00", "save it as text"),
        ("a/one\n" * 200_000, "over 1 MiB"),
    ],
    ids=range(5),
)
def test_a_list_that_is_not_one(tmp_path, content, words):
    with pytest.raises(BadArgumentError, match=words):
        listed(tmp_path, content)


def test_a_repository_that_sounds_like_a_heading_is_kept(tmp_path):
    assert listed(tmp_path, "github/links\norg/repo\n") == ["github/links", "org/repo"]


def test_one_bad_repository_does_not_stop_the_others(user):
    (user.folder / "repos.txt").write_text("o/absent\no/two\n")
    with StandIn(Repo("o/one", [pull(1)]), Repo("o/two", [pull(1), pull(2)])) as github:
        user.crawl(github, "o/one", "-O", "prs.jsonl", repos_file="repos.txt", status=1)
    outcomes = [user.output(f"o/{name}").report["outcome"] for name in ("one", "absent", "two")]
    assert outcomes == ["finished", "stopped", "finished"]
    assert len((user.folder / "prs.jsonl").read_text().splitlines()) == 3


def test_a_shard_goes_at_its_share_of_the_pace():
    crawler = Crawler(Spider)
    crawler.settings.setmodule(settings)
    PullsSpider.from_crawler(crawler, repo="o/r", shard="2/4")
    assert crawler.settings.getfloat("DOWNLOAD_DELAY") == 4


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("shards"))
    with StandIn(history()) as github:
        user.single = user.crawl(github, "o/r", output="single")
        user.shards = [
            user.crawl(github, "o/r", shard=f"{i}/3", output=f"node{i}") for i in (1, 2, 3)
        ]
    return user


def test_shards_do_not_overlap(sharded):
    asked = [path for shard in sharded.shards for path in shard.asked if "/pull/" in path]
    assert len(asked) == len(set(asked))
    assert sharded.output("o/r", "node2/shard-2-of-3").selected == [2, 5, 11, 20, 23]


def test_merged_shards_equal_one_crawl_and_merging_again_changes_nothing(sharded):
    partial = sharded.run("merge", "node1", "node3", "--output", "all", status=1)
    assert "shard 2/3 is missing" in partial.stderr
    sharded.run("merge", "node2", "--output", "all")
    merged = sharded.output("o/r", "all")
    assert merged.contents() == sharded.single.contents()
    files = {path: path.read_bytes() for path in merged.folder.glob("*.json*")}
    sharded.run("merge", "node1", "node2", "node3", "all", "--output", "all")
    assert {path: path.read_bytes() for path in files} == files


def test_the_newest_read_wins_unless_it_is_a_worse_one(user):
    repo = Repo("o/r", [pull(1, "Old"), pull(2, "Old")])
    with StandIn(repo) as github:
        user.crawl(github, "o/r", output="old")
        repo.items[1]["title"] = "New"
        github.pages["/o/r/pull/2"] = Reply(body="{}")
        user.crawl(github, "o/r", output="new", status=1, settings={"DOWNLOAD_DELAY": 0.3})
    for order in (["old", "new"], ["new", "old"]):
        user.run("merge", *order, "--output", f"from-{order[0]}", status=None)
        pulls = user.output("o/r", f"from-{order[0]}").pulls
        assert [record["title"] for record in pulls.values()] == ["New", "Old"]


def test_merge_names_a_folder_without_a_crawl(user):
    assert "holds no crawl" in user.run("merge", "nothing", "--output", "all", status=1).stderr
