"""Exports of every table to a folder, and of several repositories at once."""

import gzip
import json
import re
from collections import Counter

import jsonschema
import pyarrow.parquet
import pytest

from prcrawl.export.study import STUDY_TABLES
from tests.helpers.running import ROOT
from tests.standin import Repo, StandIn, append, comment, pull

KEYS = {
    "events": ("item", "position"),
    "links": ("item", "position"),
    "meta": ("item", "name", "content"),
    "relations": ("source", "relation", "target"),
    **dict.fromkeys(("pulls", "issues", "commits", "pull_metrics"), ("id",)),
}


def exported(user, *words, table="pulls"):
    lines = user.run("export", *words, "--table", table, "--format", "jsonl").stdout.splitlines()
    return [json.loads(line) for line in lines]


@pytest.fixture(scope="module")
def tables(study):
    study.run("export", "-o", "all/", "--format", "jsonl.gz")
    return {
        path.name.removesuffix(".jsonl.gz"): [
            json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()
        ]
        for path in (study.folder / "all").iterdir()
    }


def test_a_folder_gets_every_table_and_each_fits_its_schema(tables):
    assert tables.keys() == STUDY_TABLES.keys()
    for name, rows in tables.items():
        schema = json.loads((ROOT / f"prcrawl/schemas/{name}.json").read_bytes())
        validator = jsonschema.Draft202012Validator(schema | {"additionalProperties": False})
        assert [error.message for row in rows for error in validator.iter_errors(row)] == []


@pytest.mark.parametrize("table", KEYS)
def test_an_item_that_two_crawls_hold_appears_once(tables, table):
    keys = Counter(str([row[name] for name in KEYS[table]]).lower() for row in tables[table])
    assert set(keys.values()) == {1}


def test_a_pull_request_is_selected_if_any_crawl_selected_it(study, tables):
    alone = {row["id"]: row["selected"] for row in exported(study, "o/app")}
    assert alone == {"o/app#1": True, "o/app#2": True, "o/lib#1": False}
    assert {row["id"]: row["selected"] for row in tables["pulls"]} == dict.fromkeys(alone, True)


def test_parquet_has_the_same_rows_and_keeps_its_types_when_empty(study, tables, tmp_path):
    study.run("export", "-o", f"{tmp_path}/all/", "--format", "parquet")
    study.run("export", "x/empty", "-o", tmp_path, "--format", "parquet")
    for name, rows in tables.items():
        full = pyarrow.parquet.read_table(tmp_path / "all" / f"{name}.parquet")
        assert full.num_rows == len(rows)
        assert full.schema == pyarrow.parquet.read_schema(tmp_path / f"{name}.parquet")


def test_a_folder_gets_csv_by_default_and_only_the_table_that_is_named(study, tmp_path):
    study.run("export", "-o", tmp_path, "--table", "pull_metrics", "--bots", "bots.txt")
    assert [path.name for path in tmp_path.iterdir()] == ["pull_metrics.csv"]


@pytest.mark.parametrize(
    "names", [["o/app", "o/lib"], ["O/App, https://github.com/o/lib", "o/app"], ["o/*"]]
)
def test_ways_to_name_several_repositories(study, names):
    rows = exported(study, *names, table="repositories")
    assert [(row["repo"], row["pulls"], row["whole"]) for row in rows] == [
        ("o/app", 2, True),
        ("o/lib", 1, True),
    ]


def test_bots_change_the_first_response(study):
    def hours(*words):
        return exported(study, "o/app", *words, table="pull_metrics")[0]["hours_to_first_response"]

    assert (hours(), hours("--bots", "bots.txt")) == (1, 3)


@pytest.mark.parametrize("names", [("o/a", "o/b"), ("o/b", "o/a")])
def test_the_later_read_of_an_item_wins(user, names):
    own, other = Repo("o/a", [pull(1)]), Repo("o/b", [pull(1, body="Like o/a#1.")])
    with StandIn(own, other) as github:
        user.crawl(github, "o/a")
        append(own.items[1], comment("News."))
        user.crawl(github, "o/b", scope="any")
    assert [row["body"] for row in exported(user, *names, table="events")].count("News.") == 1


def test_a_crawl_that_failed_is_named_and_has_its_row(troubled):
    notes = troubled.run("export", "-o", "all/").stderr
    assert re.findall(r"the crawl of (\S+) is not whole", notes) == ["o/down", "o/part"]
    rows = exported(troubled, table="repositories")
    assert [(row["repo"], row["whole"], row["pulls"]) for row in rows] == [
        ("o/down", False, 0),
        ("o/good", True, 2),
        ("o/part", False, 1),
    ]


def test_a_repository_with_no_pull_request_is_whole(tables):
    assert [row["whole"] for row in tables["repositories"] if row["repo"] == "x/empty"] == [True]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["o/app", "o/typo", "-o", "new/"], 1, "holds no crawl of o/typo"),
        (["y/*", "-o", "new/"], 1, "holds no crawl of y/*"),
        (["--output", "elsewhere", "-o", "new/"], 1, "elsewhere holds no crawl"),
        (["", "-o", "new/"], 2, "the name of the repository is empty"),
        (["-o", "new/", "--format", "sqlite"], 2, "writes one file"),
        (["-o", "new.db", "--table", "events"], 2, "leave out --table"),
        (["-o", "new.csv", "--bots", "bots.txt"], 2, "add --table pull_metrics"),
        (["-o", "new.db", "--bots", "none.txt"], 2, "cannot read none.txt"),
        (["-o", "output/o/app", "--format", "jsonl"], 2, "a crawl's own tables"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(study, words, status, message):
    assert message in study.run("export", *words, status=status).stderr
    assert list(study.folder.glob("new*")) == []


@pytest.mark.parametrize("words", ["--table pulls --table events", "--table pulls,events"])
def test_several_tables_need_a_folder(study, tmp_path, words):
    study.run("export", "o/app", *words.split(), "-o", str(tmp_path))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["events.csv", "pulls.csv"]
    assert "-o FOLDER/" in study.run("export", "o/app", *words.split(), status=2).stderr


def test_one_table_of_a_crawl_that_failed_comes_with_a_note(troubled):
    assert "o/part is not whole" in troubled.run("export", "o/part").stderr
    assert troubled.run("export", "o/good").stderr == ""


def test_a_file_given_as_the_output_folder_is_sent_to_the_right_option(study):
    assert "use -o" in study.run("export", "o/app", "--output", "pulls.csv", status=2).stderr
