"""Where pull requests landed, on real repositories."""

import pytest

from prcrawl.store.pages import load_page
from tests.helpers.histories import stored
from tests.standin.git_repo import GitRepo

TWO = [("Add a parser", None), ("Test the parser", None)]


@pytest.fixture
def git(tmp_path):
    git = GitRepo(tmp_path / "site")
    git.branch("1.x")
    git.commit("Start the next version")
    return git


def landed(git, item, **options):
    with stored(git, **options) as changes:
        return load_page(changes.store, f"o/r#{item['number']}")


def rows(git, item, **options):
    return {row.branch: row for row in landed(git, item, **options).landings}


def squash(git, title="Fix a leak in the pool", files=None):
    item = git.pull(title, files)
    return item, git.land(item, "squash")


def other_patch(git, sha):
    """The files of a copy whose conflicts were resolved."""
    path = git.git("diff-tree", "--name-only", "-r", "--no-commit-id", sha).split()[0]
    return {path: f"resolved {git.now}\n"}


@pytest.mark.parametrize("has_pull_refs", [True, False])
@pytest.mark.parametrize(("how", "count"), [("merge", 3), ("squash", 1), ("rebase", 2)])
def test_each_way_to_merge(git, tmp_path, how, count, has_pull_refs):
    item = git.pull("Parse", commits=TWO)
    before = git.commit("Test the parser")
    git.tag("v1.9")
    git.land(item, how)
    git.branch("2.x")
    git.tag("v2.0", git.commit("Release", branch="2.x"))
    git_dir = None if has_pull_refs else git.clone(tmp_path / "clone", "--bare")
    found = rows(git, item, git_dir=git_dir)
    assert [(r.branch, r.how, r.extent, r.first_tag) for r in found.values()] == [
        ("main", "merged", "whole", None),
        ("2.x", "ancestor", "whole", "v2.0"),
    ]
    assert found["main"].commits == git.git("rev-list", "--reverse", f"{before}..main").split()
    assert len(found["main"].commits) == count


@pytest.mark.parametrize(
    ("message", "how", "confidence"),
    [
        ("Other\n\n(cherry picked from commit {sha})", "cherry-pick-trailer", "high"),
        ("Other\n\nRebased-From: {sha:.10}", "rebased-from", "high"),
        ("Other\n\n[ upstream commit {sha} ]", "upstream-commit", "high"),
        ("Other\n\nGithub-Pull: #1", "github-pull", "high"),
        ("Other\n\nPR-URL: https://github.com/o/r/pull/1", "pr-url", "high"),
        ("[PR #1/{sha:.8} backport][1.x] Other (#7)", "patchback-title", "high"),
        ("Fix a leak in the pool (#1)", "kept-number", "high"),
        ("Fix a leak in the pool (#1) (#7)", "kept-number", "high"),
        ("Other (#1)", None, None),
        ("[1.x] Fix a leak in the pool (#7)", "backport-title", "medium"),
        ("Other\n\nPR-URL: https://github.com/other/repo/pull/1", None, None),
        ("Other, unlike #1", None, None),
        ('Revert "Fix a leak in the pool (#1)"', None, None),
    ],
)
def test_a_copy_known_by_its_message(git, message, how, confidence):
    item, sha = squash(git)
    copy = git.commit(message.format(sha=sha), other_patch(git, sha), "1.x", author="other")
    row = rows(git, item).get("1.x")
    expected = how and (how, confidence, [copy])
    assert (row and (row.how, row.confidence, row.commits)) == expected


def test_unmarked_copies_and_a_copy_of_a_copy(git):
    for name in ("0.8", "0.9"):
        git.branch(name, "1.x")
    item = git.pull("Fix a leak")
    sha = git.land(item, "rebase")
    git.cherry_pick(sha, "1.x", message="Other words", author="other")
    second = git.cherry_pick(sha, "0.9", files=other_patch(git, sha))
    git.cherry_pick(second, "0.8", x=True, message="More words", author="other")
    assert {name: row.how for name, row in rows(git, item).items()} == {
        "main": "merged",
        "1.x": "patch-id",
        "0.9": "author-date-subject",
        "0.8": "cherry-pick-trailer",
    }


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_whole_or_part(git, how):
    git.branch("0.9", "1.x")
    item = git.pull("Parse", commits=TWO)
    git.land(item, how)
    first, second = git.commits_of(item)
    total = git.files(second).items() - git.files(item["base"]["sha"]).items()
    git.commit("All at once", dict(total), "0.9")
    git.tag("v1.1", git.cherry_pick(first, "1.x", message="Add a parser\n\nGithub-Pull: #1"))
    found = rows(git, item)
    assert (found["1.x"].extent, found["0.9"].extent) == ("part", "whole")
    git.tag("v1.2", git.cherry_pick(second, "1.x"))
    row = rows(git, item)["1.x"]
    assert (row.extent, row.first_tag, len(row.commits)) == ("whole", "v1.2", 2)


def test_a_trivial_patch_alone_is_medium_or_nothing(git):
    git.branch("0.9", "1.x")
    item, _ = squash(git, "Bump x", {"version": "2\n"})
    git.commit("Bump x", {"version": "2\n"}, "1.x", author="other")
    git.commit("Prepare", {"version": "2\n"}, "0.9", author="other")
    assert {name: row.confidence for name, row in rows(git, item).items()} == {
        "main": "high",
        "1.x": "medium",
    }


@pytest.mark.parametrize("x", [True, False])
def test_a_backport_has_neither_its_original_nor_its_sibling_as_a_copy(git, x):
    git.branch("0.9", "1.x")
    item, sha = squash(git)
    backports = [git.cherry_pick_pull(sha, base, x=x) for base in ("1.x", "0.9")]
    git.land(backports[0], "squash")
    git.land(backports[1], "merge")
    assert set(rows(git, item)) == {"main", "1.x", "0.9"}
    for backport, base in zip(backports, ("1.x", "0.9"), strict=True):
        assert {name: row.how for name, row in rows(git, backport).items()} == {base: "merged"}


@pytest.mark.parametrize(
    "message", [None, 'Revert "Fix a leak in the pool (#1)" (#5)', "Undo\n\nReverts o/r#1", "Undo"]
)
def test_a_revert_and_its_revert(git, message):
    item, sha = squash(git)
    git.cherry_pick(sha, "1.x", x=True)
    revert = git.revert(sha, message=message)
    found = rows(git, item)
    assert (found["main"].reverted_by, found["main"].reverted) == ([revert], True)
    assert not found["1.x"].reverted
    copy = git.cherry_pick(revert, "1.x", x=True)
    git.revert(revert)
    found = rows(git, item)
    assert (found["main"].reverted, found["main"].reverted_by) == (False, [])
    assert found["main"].commits == [sha]
    assert (found["1.x"].reverted, found["1.x"].reverted_by) == (True, [copy])


def test_reverts_of_single_commits_and_of_a_backports_merge(git):
    item = git.pull("Parse", commits=TWO)
    git.land(item)
    first, second = git.commits_of(item)
    git.revert(git.land(git.cherry_pick_pull([first, second], "1.x", x=True)), "1.x")
    revert = git.revert(second)
    found = rows(git, item)
    assert found["1.x"].reverted
    row = found["main"]
    assert (row.reverted, row.reverted_by, row.extent) == (False, [revert], "part")
    git.revert(first)
    assert rows(git, item)["main"].reverted


def test_a_squashed_backport_with_a_fix_has_no_copy_on_the_trunk(git):
    _, sha = squash(git)
    git.branch("pick", "1.x")
    git.cherry_pick(sha, "pick")
    git.commit("Adapt it", branch="pick")
    backport = git.pull("For 1.x", base="1.x", head="pick")
    git.land(backport, "squash")
    assert set(rows(git, backport)) == {"1.x"}


def test_a_copy_of_a_squash_is_whole_though_called_as_its_first_commit(git):
    item = git.pull("Parse", commits=TWO)
    git.cherry_pick(git.land(item, "squash"), "1.x", message="Add a parser (#1) (#7)")
    assert rows(git, item)["1.x"].extent == "whole"


def test_a_reland_restores_the_change(git):
    item = git.pull("Parse", commits=TWO)
    merge = git.land(item)
    git.revert(merge)
    assert rows(git, item)["main"].reverted
    git.cherry_pick(merge, message="Try again")
    assert not rows(git, item)["main"].reverted


@pytest.mark.parametrize(
    "message",
    [None, "Other words", "Parse (#1)", "parser: new\n\nPR-URL: https://github.com/o/r/pull/1"],
)
def test_a_closed_pull_request_that_a_push_landed(git, message):
    item = git.pull("Parse", commits=TWO)
    sha = git.land(item, "push", message)
    found = landed(git, item)
    assert (found.record.landed_as, [row.how for row in found.landings]) == (sha, ["merged"])


def test_a_superseded_pull_request_did_not_land(git):
    copied, replaced = git.pull("Fix a leak"), git.pull("Fix a crash")
    git.land(git.cherry_pick_pull(git.commits_of(copied), "main"))
    git.close(copied)
    git.close(replaced, git.commit("Rewrite the pool\n\nCloses #2"))
    for item in (copied, replaced):
        found = landed(git, item)
        assert (found.landings, found.record.landed_as, found.record.landings_complete) == (
            [],
            None,
            True,
        )


def test_a_clone_that_cannot_tell_says_so(git, tmp_path):
    old, _ = squash(git)
    stale = {"git_dir": git.clone(tmp_path / "clone", "--bare"), "branches": dict(git.branches)}
    new, _ = squash(git, "Add a parser")
    assert landed(git, old, **stale).record.landings_complete
    assert not landed(git, new, **stale).record.landings_complete
    assert not landed(git, old, staleness="it lacks 2.x").record.landings_complete


def test_the_first_tag_is_the_earliest_in_the_history_whenever_it_was_made(git):
    item, sha = squash(git)
    git.tag("later-commit", git.commit("Release"))
    git.tag("tagged-late", sha, annotated=True)
    assert rows(git, item)["main"].first_tag == "tagged-late"


def test_long_lived_branches(git):
    _, sha = squash(git)
    kept = ["release/2.10", "release/2.9", "stable-3", "v4.x"]
    work = ["fix-1.2", "backport-1-to-1.x", "dependabot/pip/x-1.2", "gh-pages", "fuzz", "1234"]
    for name in (*kept, *work, "humble", "iron"):
        git.branch(name, "1.x")
    git.commit("Try", branch="fuzz")
    for name in ("humble", "backport-1-to-1.x"):
        git.cherry_pick(sha, name, x=True)
    git.tag("7.1", git.commit("Release", branch="iron"))
    with stored(git) as changes:
        names = list(changes.graph.refs.branches)
    assert names == ["main", "1.x", "humble", "iron", kept[1], kept[0], *kept[2:]]
