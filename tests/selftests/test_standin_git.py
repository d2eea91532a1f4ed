from base64 import b64encode
from http.client import HTTPConnection

import pytest

from prcrawl.git.remotes import read_refs
from tests.standin import (
    TOKEN,
    GitRepo,
    Repo,
    StandIn,
    append,
    commit,
    issue,
    pull,
    repo_from_clone,
)
from tests.standin.git_program import run_git

REFS = "/o/r.git/info/refs?service=git-upload-pack"
LINES = "".join(f"line {number}\n" for number in range(20))


def get(site, path, **headers):
    connection = HTTPConnection("127.0.0.1", site.port)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    body = response.read()
    connection.close()
    return response.status, body


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    git = GitRepo(tmp_path_factory.mktemp("site"))
    git.commit("Add lines", {"a.txt": LINES})
    git.branch("1.x")
    git.commit("Change the end", {"a.txt": LINES + "end\n"})
    fix = git.land(git.pull("Fix", {"a.txt": f"start\n{LINES}end\n"}), "squash")
    for how in "merge", "rebase", "push":
        git.land(git.pull(how, commits=[("One", None), ("Two", None)]), how)
    git.land(git.cherry_pick_pull(fix, "1.x", x=True), "rebase")
    git.tag("v1", "1.x", annotated=True)
    git.tag("v2")
    git.revert(fix)
    return git


def test_history_and_data_agree(git):
    git.git("fsck", "--strict")
    assert git.git("show", "1.x:a.txt") == f"start\n{LINES}".strip()
    assert git.git("show", "main:a.txt") == f"{LINES}end"
    items = git.repo.items
    assert f"picked from commit {items[1]['merge_commit_sha']}" in git.git("log", "-1", "1.x")
    assert [item["merged"] for item in items.values()] == [True, True, True, False, True]
    assert git.git("rev-parse", f"{items[2]['merge_commit_sha']}^2") == git.commits_of(2)[-1]
    assert items[3]["counts"] == {"additions": 16, "deletions": 0, "changed_files": 2}
    assert git.repo.commit(git.sha("v1"))["branches"] == ["1.x"]


def test_equal_calls_give_equal_shas(tmp_path):
    assert GitRepo(tmp_path / "a").commit("One") == GitRepo(tmp_path / "b").commit("One")


def test_an_ordinary_clone_has_no_pull_refs(git, tmp_path):
    refs = run_git(git.clone(tmp_path / "clone"), "for-each-ref").decode()
    assert "refs/remotes/origin/1.x" in refs
    assert "refs/pull" not in refs


@pytest.mark.parametrize("version", [0, 2])
def test_git_clones_from_the_stand_in_by_a_former_name(git, tmp_path, version):
    git.repo.former_names = ["o/old"]
    with StandIn(git.repo) as site:
        url = f"{site.url}/o/old.git"
        run_git(tmp_path, "-c", f"protocol.version={version}", "clone", "--mirror", url, ".")
    assert run_git(tmp_path, "for-each-ref").decode().strip() == git.git("for-each-ref")


def test_real_refs(git, monkeypatch):
    monkeypatch.setattr(git.repo, "missing_pull_refs", {2})
    monkeypatch.setattr(git.repo, "extra_pull_refs", {9})
    with StandIn(git.repo) as site:
        refs = read_refs(get(site, REFS)[1])
    assert (refs.default_branch, refs.branches, refs.tags) == ("main", git.branches, git.tags)
    assert set(refs.pull_heads) == {1, 3, 4, 5, 9}
    assert refs.pull_heads[3] == git.repo.items[3]["head"]["sha"]


def test_refs_from_data():
    repo = Repo("o/r", [pull(1, base="1.x"), issue(2), pull(3)])
    repo.missing_pull_refs, repo.extra_pull_refs = {3}, {4}
    append(repo.items[1], commit(sha="a" * 40))
    with StandIn(repo) as site:
        refs = read_refs(get(site, REFS)[1])
        assert (refs.default_branch, set(refs.branches)) == ("main", {"main", "1.x"})
        assert (set(refs.pull_heads), refs.pull_heads[1]) == ({1, 4}, "a" * 40)
        repo.is_private = True
        assert get(site, REFS)[0] == 401
        assert get(site, REFS, Authorization="Bearer wrong")[0] == 401
        basic = b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        assert get(site, REFS, Authorization=f"Basic {basic}")[0] == 200
        repo.refs_enabled = False
        assert get(site, REFS)[0] == 404


def test_a_repo_rebuilt_from_a_clone(git, tmp_path):
    def summary(item):
        commits = [event["sha"] for event in item["timeline"] if event["event"] == "committed"]
        return item["base"]["ref"], item["head"]["sha"], item["merge_commit_sha"], commits

    rebuilt = repo_from_clone(git.git_dir, "o/r")
    assert list(map(summary, rebuilt.items.values())) == list(map(summary, git.repo.items.values()))
    assert [rebuilt.items[number]["title"] for number in (1, 2)] == ["Fix", "merge"]
    assert list(repo_from_clone(git.clone(tmp_path / "clone"), "o/r").items) == [1, 2]
