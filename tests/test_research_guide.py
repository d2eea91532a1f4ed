"""Runs docs/guides/research-guide.md as it is written, and checks the result of each study."""

import json
from contextlib import chdir
from types import SimpleNamespace

import pytest

from tests.helpers.examples import examples_of, words_of
from tests.helpers.running import PACE, ROOT, User
from tests.standin import TOKEN, Repo, StandIn, comment, commit, event, issue, pull, review, thread
from tests.standin.builders import later
from tests.standin.fakes import EPOCH


def change(number, author, added, *, response=None, rounds=0, merge=None, **fields):
    """`added` has the lines added to each file. `response` and `merge` are hours after opening."""
    opened = later(EPOCH, days=number)
    timeline = [commit(), comment("Thank you!", "ci-robot")]
    if response:
        timeline.append(comment("I will look.", "maintainer", later(opened, hours=response)))
    for _ in range(rounds):
        timeline += [review("changes_requested", "Not yet."), commit("Mend it")]
    if merge:
        timeline.append(event("merged", at=later(opened, hours=merge)))
    files = [
        {"filename": path, "status": "modified", "additions": lines, "deletions": 1}
        for path, lines in added.items()
    ]
    fields |= {"author": author, "created_at": opened, "timeline": timeline, "files": files}
    return pull(number, state="merged" if merge else "open", **fields)


def widget():
    return Repo(
        "acme/widget",
        [
            issue(1, "It crashes", "On an empty file.", "closed"),
            issue(2, "It is slow"),
            change(3, "ann", {"core.py": 3}, response=8, rounds=1, merge=10, body="Fixes #1"),
            change(4, "ann", {"core.py": 40, "io.py": 9}, response=1, rounds=2, merge=50),
            change(5, "bob", {"io.py": 500}, response=20, body="Fixes #2"),
            change(6, "updater[bot]", {"lock.txt": 1}, merge=2),
            change(7, None, {"core.py": 2000}, response=5, rounds=2, merge=100),
            change(8, "bob", {"io.py": 5}, response=3, rounds=1, merge=4, body="See #2"),
        ],
    )


@pytest.fixture(scope="module")
def guide(tmp_path_factory):
    """The variables that the guide's code leaves."""
    user = User(tmp_path_factory.mktemp("research"))
    names = {"folder": user.folder}
    with StandIn(widget()) as github, chdir(user.folder):
        user.env = {"PRCRAWL_BASE_URL": github.url, "GITHUB_TOKEN": TOKEN}
        for kind, text in examples_of(ROOT / "docs/guides/research-guide.md"):
            if kind == "python":
                exec(text, names)
            else:
                user.run(*words_of(text)[1:], *PACE)
    return SimpleNamespace(**names)


def test_size_against_time_to_merge(guide):
    assert list(guide.by_size["count"]) == [3, 1, 0, 1]
    assert list(guide.by_size["median"].dropna()) == [4, 50, 100]


def test_files_most_changed(guide):
    assert list(guide.busiest.itertuples()) == [
        ("core.py", 3, 2043),
        ("io.py", 2, 14),
        ("lock.txt", 1, 1),
    ]


def test_review_rounds(guide):
    assert list(guide.by_rounds.itertuples()) == [(0, 1, 2), (1, 2, 7), (2, 2, 75)]


def test_first_time_contributors(guide):
    assert list(guide.newcomers.itertuples()) == [(False, 2, 1, 2), (True, 2, 0.5, 14)]


def test_issue_to_fix_dataset(guide):
    fix = widget().items[3]
    assert json.loads((guide.folder / "fixes.jsonl").read_bytes()) == {
        "issue_id": "acme/widget#1",
        "issue_title": "It crashes",
        "issue_body": "On an empty file.",
        "fix_id": "acme/widget#3",
        "fix_base_sha": fix["base"]["sha"],
        "fix_head_sha": fix["head"]["sha"],
    }


def test_what_is_missing(guide):
    assert guide.coverage.to_numpy().tolist()[0][:3] == [True, 6, 6]
    assert (guide.gaps_by_cause.sum(), guide.unknown.sum()) == (0, 0)


def test_a_sample_from_pages_leaves_out_what_it_followed_and_shows_its_gaps(user):
    talk = [commit(), review(threads=[thread("Why?", resolved=True)])]
    items = [change(1, "ann", {}, merge=1), pull(2, body="See #1", state="merged", timeline=talk)]
    with StandIn(Repo("acme/widget", items)) as github:
        assert len(user.crawl(github, "acme/widget", limit="1").pulls) == 2
    names = {}
    with chdir(user.folder):
        for kind, text in examples_of(ROOT / "docs/guides/research-guide.md"):
            if kind == "python":
                exec(text, names)
    assert list(names["metrics"].number) == list(names["merged"].number) == [2]
    assert names["gaps_by_cause"].to_dict() == {("thread", "robots"): 1}
