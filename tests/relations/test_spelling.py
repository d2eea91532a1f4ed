"""Ids keep the spelling of a repository's name, and are compared without case."""

import pytest

from prcrawl.items import Event, Link, Page, Pull
from prcrawl.relations import read
from prcrawl.relations.comments import read_comment
from prcrawl.relations.stated import relations_of

REPO = "NVIDIA/cuda-python"
NUMBERS = [
    ("#12", f"{REPO}#12"),
    ("GH-12", f"{REPO}#12"),
    ("nvidia/CUDA-Python#12", f"{REPO}#12"),
    ("https://github.com/nvidia/cuda-python/pull/12", f"{REPO}#12"),
    ("Other/Repo#12", "Other/Repo#12"),
    ("HTTPS://GitHub.com/Other/Repo/PULL/12", "Other/Repo#12"),
]
COMMITS = [
    ("ABC1234", f"{REPO}@abc1234"),
    ("nvidia/cuda-python@abc1234", f"{REPO}@abc1234"),
    ("Other/Repo@ABC1234", "Other/Repo@abc1234"),
    ("https://github.com/Other/Repo/commit/ABC1234", "Other/Repo@abc1234"),
]


def targets(body, **more):
    return [statement.target for statement in read(REPO, 99, "Title", body, **more)]


@pytest.mark.parametrize("words", ["Backport of", "Reverts", "Fixes"])
@pytest.mark.parametrize(("written", "expected"), NUMBERS)
def test_a_number_in_a_description(words, written, expected):
    assert targets(f"{words} {written}") == [expected]


@pytest.mark.parametrize(("written", "expected"), COMMITS)
def test_a_commit_in_a_description(written, expected):
    assert targets(f"This reverts commit {written}.") == [expected]


@pytest.mark.parametrize(("written", "expected"), NUMBERS)
def test_a_number_in_a_comment(written, expected):
    (statement,) = read_comment(REPO, f"Backported in {written}")
    assert statement.backport == expected


def test_a_number_in_a_branch_name():
    assert targets(None, head="backport-12-to-1.x") == [f"{REPO}#12"]


def test_a_short_reference_takes_the_spelling_of_the_full_one():
    assert targets("Backport of #12.\n\nSee Other/Repo#12.") == ["Other/Repo#12"]
    assert targets("Backport of #12.\n\nSee nvidia/cuda-python#12, a/b#12.") == [f"{REPO}#12"]


def test_two_spellings_are_one_target():
    assert targets("Reverts Other/Repo#12 and other/repo#12") == ["Other/Repo#12"]
    comment = "Backported to 1.x in Other/Repo#12.\nBackported in other/repo#12."
    assert [each.backport for each in read_comment(REPO, comment)] == ["Other/Repo#12"]


def test_a_pull_request_does_not_name_itself_in_another_case():
    assert targets("Backport of nvidia/cuda-python#99") == []


def test_a_page_spells_another_repository_as_its_link_does():
    url = f"https://github.com/{REPO}/pull/99"
    pull = Pull(id=f"{REPO}#99", url=url, repo=REPO, number=99, body="Reverts OTHER/REPO#12")
    link = Link(url="https://github.com/Other/Repo/pull/12", target="Other/Repo#12", zone="body")
    relations = relations_of(Page(record=pull, links=[link]))
    assert [each.target for each in relations if each.relation == "reverts"] == ["Other/Repo#12"]


@pytest.mark.parametrize("site", ["https://github.com", "https://git.example.com"])
def test_a_url_on_the_crawled_site_counts_in_every_kind_of_text(site):
    url = f"{site}/o/r/pull"
    events = [
        Event(kind="committed", target=f"o/r@{'a' * 40}", body=f"Reland {url}/2"),
        Event(
            kind="cross_referenced", target="o/r#12", target_kind="pull", title=f"Revert {url}/9"
        ),
    ]
    pull = Pull(id="o/r#9", url=f"{url}/9", repo="o/r", number=9, body=f"Relands {url}/1")
    relations = relations_of(Page(record=pull, events=events))
    found = {(each.evidence[0].rule, each.target) for each in relations}
    assert found >= {("reland", "o/r#1"), ("reland", "o/r#2"), ("revert-of", "o/r#9")}
