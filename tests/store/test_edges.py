"""Relations through whole crawls: stated on one page, resolved with the help of others."""

import pytest

from prcrawl.items import Link, Page, Pull
from prcrawl.relations.stated import relations_of
from tests.helpers.running import User
from tests.standin import (
    Repo,
    StandIn,
    comment,
    commit,
    commit_reference,
    cross_reference,
    cuda_python,
    fake_sha,
    issue,
    pull,
)

TYPED = ("backport_of", "reverts", "closes")
PICKED, LOST = fake_sha("picked"), fake_sha("lost")


def merge(number):
    return fake_sha("merge", number)


def merged(number, title, body="A change.", **fields):
    return pull(number, title, body, "merged", **fields)


def history():
    pick = f"Mend the lexer (#20)\n\n(cherry picked from commit {merge(20)})"
    told = comment("Successfully created backport PR for `1.x`:\n- #3", "github-actions[bot]")
    references = [commit_reference(PICKED, pick), commit_reference(LOST, pick)]
    items = [
        issue(1),
        merged(2, "Mend the parser", "Fixes #1", timeline=[commit(), told, cross_reference(3)]),
        merged(3, "[Backport 1.x] Mend the parser", "Backport of #2.\n\nFixes #1", base="1.x"),
        merged(4, "Take the parser back", f"This reverts commit {merge(2)[:9]}."),
        merged(5, '[1.x] Revert "Mend the parser (#2)"', "Backport of #4.", base="1.x"),
        merged(10, "Add a cache"),
        merged(11, 'Revert "Add a cache"', "Reverts o/r#10"),
        merged(12, 'Revert "Revert "Add a cache""', "Reverts o/r#11"),
        pull(13, 'Revert "Add a cache"', "Reverts o/r#10", "closed"),
        merged(20, "Mend the lexer", timeline=[commit(), *references, cross_reference(21)]),
        pull(21, "Mend the lexer", "As in #20.", base="release-3.0"),
        pull(22, "Mend the lexer", "As in #20.", base="topic"),
        pull(23, "Something else", "As in #20.", base="release-3.0"),
        merged(24, "Go on with the lexer", timeline=[commit(pick)]),
        merged(25, "Talk", "Fixes #1", closes=[]),
    ]
    repo = Repo("o/r", items)
    repo.commits = {PICKED: {"branches": ["2.x"]}, LOST: {"branches": []}}
    return repo


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("join"))
    with StandIn(history()) as github:
        return user.crawl(github, "o/r")


def typed(output):
    own = output.report["repo"]
    return {
        (row["source"].removeprefix(own), row["relation"], row["target"].removeprefix(own)): row
        for row in output.table("relations")
        if row["relation"] in TYPED
    }


def test_each_edge_with_its_branch_state_and_confidence(crawled):
    facts = ("branch", "state", "confidence", "inherited")
    assert {edge: tuple(map(row.get, facts)) for edge, row in typed(crawled).items()} == {
        ("#2", "closes", "#1"): (None, None, "high", False),
        ("#3", "backport_of", "#2"): ("1.x", "reverted", "high", False),
        ("#4", "reverts", "#2"): ("main", "merged", "high", False),
        ("#5", "backport_of", "#4"): ("1.x", "merged", "high", False),
        ("#5", "reverts", "#2"): ("1.x", "merged", "high", True),
        ("#11", "reverts", "#10"): ("main", "reverted", "high", False),
        ("#12", "reverts", "#11"): ("main", "merged", "high", False),
        ("#13", "reverts", "#10"): ("main", "closed", "high", False),
        (f"@{PICKED}", "backport_of", "#20"): ("2.x", "merged", "high", False),
        (f"@{LOST}", "backport_of", "#20"): (None, "closed", "high", False),
        ("#21", "backport_of", "#20"): ("release-3.0", "open", "medium", False),
    }


def test_a_revert_on_a_release_branch_undoes_only_what_came_before_it(user):
    items = [
        merged(1, "Mend"),
        merged(2, "[2.x] Mend", "Backport of #1.", base="2.x"),
        merged(3, "[1.x] Mend", "Backport of #2.", base="1.x"),
        merged(4, "Take it back", "Reverts #1.", base="1.x"),
        merged(5, "[1.x] Mend", "Backport of #1.", base="1.x"),
    ]
    with StandIn(Repo("o/r", items)) as github:
        edges = typed(user.crawl(github, "o/r"))
    states = {edge[0]: row["state"] for edge, row in edges.items() if edge[1] == "backport_of"}
    assert states == {"#2": "merged", "#3": "reverted", "#5": "merged"}


def test_both_ends_of_a_backport_give_evidence(crawled):
    evidence = typed(crawled)["#3", "backport_of", "#2"]["evidence"]
    pages = {each["url"].partition("#")[0] for each in evidence}
    assert pages == {"https://github.com/o/r/pull/2", "https://github.com/o/r/pull/3"}


def test_branches_are_asked_only_for_commits_without_a_pull_request(crawled):
    asked = sorted(path.rpartition("/")[2] for path in crawled.asked if "branch_commits" in path)
    assert asked == sorted([PICKED, LOST])


def test_the_order_of_crawls_makes_no_difference_and_relink_changes_nothing(user, crawled):
    with StandIn(history()) as github:
        for part in ("1-4", "20-25", "5-19"):
            user.crawl(github, "o/r", prs=part)
    output = user.output("o/r")
    assert output.contents() == crawled.contents()
    (output.folder / "relations.jsonl").unlink()
    user.run("relink", "o/r")
    assert output.contents() == crawled.contents()


@pytest.mark.parametrize("header", ["react", "rails"])
def test_the_relations_and_traps_of_the_dumps(user, header):
    with StandIn(cuda_python(), header=header) as github:
        output = user.crawl(github, "NVIDIA/cuda-python", prs="323,969,1821,2118,2792")
    release = "release/cuda-core-v1.2.1"
    assert {edge: (row["branch"], row["inherited"]) for edge, row in typed(output).items()} == {
        ("#359", "backport_of", "#323"): ("11.8.x", False),
        ("#969", "closes", "#962"): (None, False),
        ("#992", "backport_of", "#969"): ("12.9.x", False),
        ("#2792", "reverts", "#2383"): ("main", False),
        ("#3068", "backport_of", "#2792"): (release, False),
        ("#3068", "reverts", "#2383"): (release, True),
    }
    referring = output.edges("references")
    assert {("#1111", "references", "#969"), ("#365", "references", "#323")} <= referring
    assert {source for source, _, target in referring if target == "#2118" and "#" in source} == {
        f"#{number}" for number in (2074, 2086, 2121, 2122, 2124, 2126, 2128, 2315)
    }
    assert not [path for path in output.asked if "branch_commits" in path]
    milestones = [event["milestone"] for event in output.events(2118) if event["milestone"]]
    assert (milestones, output.pulls[2118]["milestone"]) == (["cuda.core next"], "cuda.core 1.2.0")
    (push,) = (event for event in output.events(1821) if event["kind"] == "head_ref_force_pushed")
    assert (push["before"][:7], push["after"][:7]) == ("1b672c9", "1b513d5")
    assert "Needs-Restricted-Paths-Review" not in output.pulls[1821]["labels"]


def test_a_former_name_in_the_text_means_what_its_link_does():
    url = "https://github.com/o/new/pull/2"
    record = Pull(id="o/new#2", url=url, repo="o/new", number=2, body="Reverts o/old#1")
    link = Link(url="https://github.com/o/new/pull/1", target="o/new#1", zone="body")
    relations = relations_of(Page(record=record, links=[link]))
    assert [each.target for each in relations if each.relation == "reverts"] == ["o/new#1"]
