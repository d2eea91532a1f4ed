"""A store of format 5 with a clone's graph gives the answers that 0.2.0 gave.

0.2.0 wrote tests/stores/5-with-graph, in a crawl of `project` with `-a git=clone`.
"""

import pytest

from prcrawl.changes.filters import Filters
from prcrawl.changes.notes import Options, release_notes
from prcrawl.changes.settling import open_changes
from prcrawl.changes.shipped import shipped
from prcrawl.errors import BadArgumentError
from prcrawl.report.notes_view import render_notes
from prcrawl.store.commit_graph import load_refs
from prcrawl.store.database import Store
from prcrawl.store.pages import derive_relations_again
from tests.helpers.git_project import lines
from tests.helpers.histories import matrix_of
from tests.standin import GitRepo, StandIn
from tests.store.test_growth import released

SHIPPED = {
    1: "main: v2.0. 1.x: v1.1, by #2.",
    3: "main: v2.0. 1.x: merged by 20b99f4, reverted by d6764ac before any release.",
    4: "main: v2.0. 1.x: v1.1, by 4d07770.",
    5: "main: merged, reverted by 9e4f2a0 before any release.",
    6: "main: v2.0. 1.x: v1.1, by c41a212.",
}
ON_BRANCH = {"o/r#1": "merged", "o/r#3": "reverted", "o/r#4": "merged", "o/r#6": "merged"}
NOTES = {"v1.0..v1.1": ["gauge", "pump", "tank"], "v1.0..v2.0": ["gauge", "valve", "pump", "tank"]}


def project(folder):
    """Each way of landing, copies that only their patches show, and a revert on each branch."""
    git = GitRepo(folder, "o/r")
    git.tag("v1.0")
    git.branch("1.x")

    def mend(name, how="squash"):
        opened = git.pull(f"Mend the {name}", {name: lines(name)}, labels=["backport 1.x"])
        return git.land(opened, how)

    git.land(git.cherry_pick_pull(mend("gauge"), "1.x", x=True), "squash")
    copy = git.cherry_pick(mend("valve", "merge"), "1.x", x=True, message="Mend the valve")
    git.revert(copy, "1.x")
    git.cherry_pick(mend("pump", "rebase"), "1.x", message="Stop the leak")
    git.revert(mend("hose"))
    git.cherry_pick(mend("tank", "push"), "1.x")
    git.tag("v1.1", "1.x")
    git.tag("v2.0")
    return git


def check_answers(store):
    changes = open_changes(store)
    assert {number: shipped(changes, f"o/r#{number}").sentence for number in SHIPPED} == SHIPPED
    matrix = matrix_of(store)
    assert matrix.doubts == []
    assert {row.id: row.cells["1.x"].status for row in matrix.rows if row.cells} == ON_BRANCH
    for revs, names in NOTES.items():
        text = render_notes(release_notes(changes, revs=revs, options=Options()), None)
        assert [line.split()[3] for line in text.splitlines() if line.startswith("- ")] == names


@pytest.mark.parametrize("write", [False, True])
def test_before_any_crawl(user, write):
    with Store(released("5-with-graph", user).folder, write=write) as store:
        check_answers(store)


def test_a_path_is_refused_until_the_files_of_commits_are_stored(user):
    options = Options(filters=Filters(paths=["pump"]))
    with Store(released("5-with-graph", user).folder) as store:
        changes = open_changes(store)
        with pytest.raises(BadArgumentError, match="crawl again"):
            release_notes(changes, revs="v1.0..v1.1", options=options)


def test_after_a_relink(user):
    with Store(released("5-with-graph", user).folder, write=True) as store:
        derive_relations_again(store)
        check_answers(store)


def test_after_a_crawl_without_git_and_one_with_it(user):
    output = released("5-with-graph", user)
    edges = {(row["source"], row["relation"], row["target"]) for row in output.table("relations")}
    with StandIn(project(user.folder / "site").repo) as github:
        for git in ("none", "clone"):
            rows = user.crawl(github, "o/r", git=git, refresh="all").table("relations")
            assert edges <= {(row["source"], row["relation"], row["target"]) for row in rows}
            with Store(output.folder) as store:
                assert bool(load_refs(store).rules) == (git == "clone")
                check_answers(store)
