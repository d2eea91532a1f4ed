"""`prcrawl.load`."""

import shutil
import sys
from dataclasses import fields
from pathlib import Path

import pandas
import pytest

import prcrawl
from prcrawl import loading
from prcrawl.errors import PrcrawlError
from prcrawl.export.study import STUDY_TABLES
from tests.helpers.running import ROOT


@pytest.fixture(autouse=True)
def in_the_study(study, monkeypatch):
    monkeypatch.chdir(study.folder)


def test_columns_have_their_types_and_nulls():
    pulls = prcrawl.load("o/app").pulls.set_index("id")
    types = pulls.dtypes[["merged_at", "additions", "landings_complete", "title"]]
    assert list(map(str, types)) == ["datetime64[us, UTC]", "Int64", "boolean", "string"]
    merged, still_open = pulls.loc["o/app#1"], pulls.loc["o/app#2"]
    assert merged.created_at == pandas.Timestamp("2024-05-01", tz="UTC")
    assert (merged.additions, merged.labels) == (7, ["bug", "naïve 検索"])
    assert still_open[["merged_at", "additions", "body"]].isna().all()


@pytest.mark.parametrize("table", STUDY_TABLES)
def test_an_empty_table_has_the_types_of_a_full_one(table):
    full, empty = (getattr(prcrawl.load(name), table) for name in ("o/app", "x/empty"))
    assert list(empty) == [each.name for each in fields(STUDY_TABLES[table])]
    assert len(empty) == (table == "repositories")
    assert empty.dtypes.equals(full.dtypes)


def test_a_table_of_several_chunks_is_the_same(monkeypatch):
    events = prcrawl.load().events
    monkeypatch.setattr(loading, "_ROWS_PER_CHUNK", 2)
    pandas.testing.assert_frame_equal(prcrawl.load().events, events)


def test_several_repositories_or_all():
    assert list(prcrawl.load(["o/lib", "o/app"]).pulls.id) == ["o/app#1", "o/app#2", "o/lib#1"]
    assert list(prcrawl.load().repositories.repo) == ["o/app", "o/lib", "x/empty"]


@pytest.mark.parametrize(("bots", "hours"), [(None, 1), ("bots.txt", 3), (["@Greeter"], 3)])
def test_bots_are_a_file_or_a_list(bots, hours):
    assert prcrawl.load("o/app", bots=bots).pull_metrics.hours_to_first_response[0] == hours


def test_frames_outlive_their_store_and_keep_a_users_changes(study, tmp_path):
    shutil.copytree(study.folder / "output", tmp_path / "copy")
    frames = prcrawl.load("o/app", tmp_path / "copy")
    shutil.rmtree(tmp_path / "copy")
    frames.issues["mine"] = 1
    assert frames.issues[["title", "mine"]].to_numpy().tolist() == [["A deadlock", 1]]


def test_a_store_of_release_1_has_the_new_fields_as_null(user):
    shutil.copytree(ROOT / "tests/stores/1", user.folder / "output/o/r")
    frames = prcrawl.load("o/r", user.folder / "output")
    assert list(frames.pulls.id) == [row["id"] for row in user.output("o/r").table("pulls")]
    assert (frames.pulls.additions.count(), str(frames.pulls.additions.dtype)) == (0, "Int64")
    assert frames.pull_metrics.hours_to_merge.count() == frames.pulls.merged_at.count() > 0
    assert frames.files.empty


def test_a_crawl_that_failed_gives_a_warning(troubled):
    with pytest.warns(UserWarning, match="the crawl of o/(down|part) is not whole") as caught:
        frames = prcrawl.load(output=troubled.folder / "output")
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert "#2 was not read in full" in repr(frames)


def test_mistakes_are_named():
    with pytest.raises(PrcrawlError, match=r"no crawl of o/typo.* with output="):
        prcrawl.load("o/typo")
    with pytest.raises(PrcrawlError, match="empty"):
        prcrawl.load([])
    with pytest.raises(AttributeError, match="no table 'prs'; there are pulls, events"):
        _ = prcrawl.load("o/app").prs


def test_a_table_is_also_a_key():
    frames = prcrawl.load("o/app")
    assert frames["pulls"] is frames.pulls
    assert list(frames) == list(STUDY_TABLES)
    with pytest.raises(KeyError, match="no table 'prs'"):
        _ = frames["prs"]


@pytest.mark.parametrize(
    "arguments", [["output/o/app"], [Path("output/o/app")], ["o/app", "output/o/app"]]
)
def test_a_crawls_own_folder_gets_no_advice_to_crawl_again(arguments):
    with pytest.raises(PrcrawlError, match=r"repository as o/app, and give .*output with output="):
        prcrawl.load(*arguments)


def test_without_pandas_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="needs the `pandas` extra: pip install pandas"):
        prcrawl.load("o/app")
