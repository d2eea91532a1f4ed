import csv
import gzip
import json
from dataclasses import fields

import duckdb
import pandas
import pyarrow.parquet
import pytest

from prcrawl.export.spreadsheet import cell
from prcrawl.items import TABLES, Pull
from tests.helpers.running import User
from tests.standin import Repo, StandIn, comment, cross_reference, issue, pull

TITLES = ["=cmd()|' /C calc'!A0", 'Привет, "世界" 🎉', "-1+1"]


def repo():
    talk = [comment("One,\r\ntwo\u2028three"), cross_reference(2)]
    return Repo(
        "o/r",
        [
            pull(1, TITLES[0], "Fixes #4", "merged", labels=["a, b", "c"], timeline=talk),
            pull(2, TITLES[1]),
            pull(3, TITLES[2], state="closed"),
            issue(4),
        ],
    )


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("exports"))
    with StandIn(repo()) as github:
        user.crawl(github, "o/r", "-O", "prs.json", "-O", "prs.jsonl", "-O", "prs.csv")
    return user


def read_csv(path):
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_json_feeds_nest_a_pull_requests_rows(crawled):
    items = json.loads((crawled.folder / "prs.json").read_bytes())
    lines = (crawled.folder / "prs.jsonl").read_bytes().splitlines()
    assert items == [json.loads(line) for line in lines]
    assert [item["title"] for item in items] == TITLES
    assert items[0]["events"] == crawled.output("o/r").events(1)
    assert items[0]["links"] and items[0]["meta"]
    assert {"closes", "merged_as", "references"} <= {r["relation"] for r in items[0]["relations"]}


def test_the_csv_feed_is_the_pulls_table_and_a_formula_stays_text(crawled):
    rows = read_csv(crawled.folder / "prs.csv")
    assert list(rows[0]) == [field.name for field in fields(Pull)]
    assert [row["title"] for row in rows] == [f"'{TITLES[0]}", TITLES[1], f"'{TITLES[2]}"]
    assert json.loads(rows[0]["labels"]) == ["a, b", "c"]
    crawled.run("export", "O/R", "-o", "pulls.csv")
    assert read_csv(crawled.folder / "pulls.csv") == rows


@pytest.mark.parametrize("text", ["=1", "+1", "-1", "@A1", "\t=1", " =1"])
def test_no_cell_starts_a_formula(text):
    assert cell(text) == f"'{text}"


def test_a_second_run_exports_the_whole_selection_and_o_appends(user):
    with StandIn(repo()) as github:
        user.crawl(github, "o/r", "-o", "prs.csv")
        user.crawl(github, "o/r", "-o", "prs.csv", prs="1,3")
        user.crawl(github, "o/r", "-O", "none.csv", since="2099-01-01")
    assert [row["number"] for row in read_csv(user.folder / "prs.csv")] == list("12313")
    assert (user.folder / "none.csv").read_text("utf-8-sig").startswith("id,url,repo,")


@pytest.fixture(scope="module")
def exported(crawled):
    for ending in ("csv", "parquet"):
        crawled.run("export", "o/r", "-o", "tables/", "--format", ending)
    return crawled.folder / "tables"


@pytest.mark.parametrize("table", [name for name in TABLES if name not in ("files", "landings")])
def test_each_table_loads_in_pandas_and_duckdb_in_each_format(crawled, exported, table):
    output = crawled.output("o/r")
    rows = output.table(table)
    columns = [field.name for field in fields(TABLES[table])]
    assert rows and all(list(row) == columns for row in rows)
    files = {"jsonl": output.folder / f"{table}.jsonl"}
    for ending in ("csv", "parquet"):
        files[ending] = exported / f"{table}.{ending}"
    frames = [
        pandas.read_json(files["jsonl"], lines=True),
        pandas.read_csv(files["csv"]),
        pandas.read_parquet(files["parquet"]),
        *(duckdb.sql(f"FROM '{path}'").df() for path in files.values()),
    ]
    assert [(list(frame), len(frame)) for frame in frames] == [(columns, len(rows))] * 6


def test_json_and_jsonl_go_to_standard_output(crawled):
    export = ("export", "o/r", "--table", "links", "--format")
    links = crawled.output("o/r").table("links")
    assert json.loads(crawled.run(*export, "json").stdout) == links
    assert list(map(json.loads, crawled.run(*export, "jsonl").stdout.split("\n")[:-1])) == links


@pytest.mark.parametrize("ending", ["csv", "graphml", "json", "ndjson", "parquet"])
def test_gz_holds_the_same_export_compressed(crawled, ending):
    plain, compressed = crawled.folder / f"x.{ending}", crawled.folder / f"x.{ending}.gz"
    for path in (plain, compressed):
        crawled.run("export", "o/r", "-o", path)
    assert gzip.decompress(compressed.read_bytes()) == plain.read_bytes()


def test_parquet_columns_are_typed(exported):
    schema = pyarrow.parquet.read_schema(exported / "pulls.parquet")
    assert str(schema.field("created_at").type) == "timestamp[ms, tz=UTC]"
    assert str(schema.field("milestone").type) == "string"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["o/r", "--table", "link"], 2, "did you mean links"),
        (["o/r", "--format", "xlsx"], 2, "Choose from"),
        (["o/other"], 1, "holds no crawl of o/other"),
    ],
)
def test_export_names_a_mistake(crawled, words, status, message):
    assert message in crawled.run("export", *words, status=status).stderr
