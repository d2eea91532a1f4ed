"""The header fields are declared once, for pages and the API."""

import os
import shutil
import subprocess
import sys
from urllib.request import urlopen

import pytest

from prcrawl.pages.header_fields import COMMIT_FIELDS, PULL_FIELDS, HeaderLoader
from tests.helpers.running import ROOT, Output, crawl_words
from tests.standin import TOKEN, Repo, StandIn, pull

NEW_COLUMN = """
    probe: str | None = None
"""
NEW_FIELD = """
    "probe": Field(
        MapCompose(dig_text, lambda name: name.partition("/")[0], str.upper),
        react="pullRequest.headRepositoryOwnerLogin",
        rails=(".commit-ref.head-ref", lambda node: node.attrs["title"]),
        api="headRepositoryOwner.login",
    ),
"""


def insert_after(path, mark, text):
    source = path.read_text(encoding="utf-8")
    assert source.count(mark) == 1
    path.write_text(source.replace(mark, mark + text), encoding="utf-8")


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A folder with a copy of the package, in which two files were edited to add a field."""
    folder = tmp_path_factory.mktemp("extended")
    package = shutil.copytree(ROOT / "prcrawl", folder / "prcrawl")
    insert_after(package / "items.py", '"""A pull request."""', NEW_COLUMN)
    insert_after(package / "pages/header_fields.py", "PULL_FIELDS = {", NEW_FIELD)
    return folder


@pytest.mark.parametrize("source", ["html", "api"])
def test_a_field_added_in_two_files_reaches_the_table(extended, tmp_path, source):
    repo, older = Repo("octo/r", [pull(1), pull(2)]), "/octo/r/pull/2"
    with StandIn(repo, header="rails") as github, urlopen(github.url + older) as response:
        pages = {older: response.read()}
    with StandIn(repo, header="react", pages=pages) as github:
        words = crawl_words(github, "octo/r", source=source, output=tmp_path, follow="none")
        # `-m` imports from the working folder first, and so runs the copy.
        subprocess.run(
            [sys.executable, "-m", "prcrawl", *words],
            cwd=extended,
            env=os.environ | {"GITHUB_TOKEN": TOKEN},
            check=True,
        )
    (table,) = tmp_path.rglob("pulls.jsonl")
    rows = Output(table.parent).table("pulls")
    found = [(row["probe"], row["source"], row["complete"]) for row in rows]
    assert found == [("OCTO", source, True)] * 2


def loaded(fields, node):
    loader = HeaderLoader(fields)
    loader.add_api(node)
    return loader.load_item()


def test_values_are_cleaned_and_false_or_zero_is_kept():
    node = {"title": " A ", "isDraft": False, "author": None, "commits": {"totalCount": 0}}
    node |= {"createdAt": "2024-01-01T02:00:00+02:00", "body": "a\r\nb"}
    assert loaded(PULL_FIELDS, node) == {
        "title": "A",
        "draft": False,
        "author": "ghost",
        "body": "a\nb",
        "created_at": "2024-01-01T00:00:00Z",
        "commits_count": 0,
    }


@pytest.mark.parametrize("wrong", [None, -1, True, "", ["x"], [1], {"x": 1}])
def test_a_value_of_the_wrong_type_is_left_out(wrong):
    node = dict.fromkeys(("message", "author", "authoredDate", "additions"), wrong)
    assert loaded(COMMIT_FIELDS, node) == {}
