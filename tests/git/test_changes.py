import random
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

from prcrawl.git.clone import Clone
from prcrawl.git.reader import CloneReader
from prcrawl.items import Commit, Pull
from prcrawl.urls import Ref
from tests.standin import GitRepo, facts
from tests.standin.git_program import run_git

ORIGIN = "https://example.test"
LINES = "".join(f"line {number}\n" for number in range(20))
TWO = [("One", {"one": "1\n"}), ("Two", {"two": "1\n2\n"})]


@pytest.fixture
def git(tmp_path):
    return GitRepo(tmp_path / "site")


def changes_of(git, git_dir=None, **fields):
    return closing(CloneReader(Clone(git_dir or git.git_dir, "main", git.branches, **fields)))


def from_page(git, item, **fields):
    commits = git.commits_of(item)
    pull = Pull(id=f"o/r#{item['number']}", url="", repo="o/r", number=item["number"])
    known = {"state": facts.state(item), "base_ref": "main", "commits": commits}
    known |= {"commits_count": len(commits), "merge_commit": item["merge_commit_sha"]}
    return replace(pull, **known | fields)


def sizes(diff):
    return diff and (diff.additions, diff.deletions, diff.changed_files)


def read(changes, sha):
    return changes.commit(Ref("commit", "o/r", sha=sha), ORIGIN)


def test_a_commit_by_its_short_sha(git):
    root = git.sha()
    sha = git.commit("Fix\r\n\r\nWhy ü\n", {"README.md": "a\nb\n"}, author="fixer[bot]")
    with changes_of(git) as changes:
        assert read(changes, sha[:7].upper()) == Commit(
            id=f"o/r@{sha}",
            url=f"{ORIGIN}/o/r/commit/{sha}",
            repo="o/r",
            sha=sha,
            message="Fix\n\nWhy ü",
            author="fixer[bot]",
            authored_at="2024-01-01T02:00:00Z",
            committed_at="2024-01-01T02:00:00Z",
            parents=[root],
            files_changed=1,
            additions=2,
            deletions=1,
            complete=True,
            source="git",
        )
        assert (read(changes, root).parents, read(changes, root).additions) == ([], 1)


def test_merges_count_against_the_first_parent_and_empty_commits_count_nothing(git):
    item = git.pull(commits=TWO)
    git.commit("Meanwhile")
    merge, empty = git.land(item), git.commit("Empty", {})
    with changes_of(git) as changes:
        assert [read(changes, sha).additions for sha in (merge, empty, merge)] == [3, 0, 3]


def test_a_message_is_whole_as_on_a_page_and_the_authors_address_is_in_no_field(git):
    message = "Bump a@1.2.3\n\nSigned-off-by: A <a.b+c@mail.example.org>"
    sha = git.commit(message, author=None)
    with changes_of(git) as changes:
        commit = read(changes, sha)
    assert (commit.author, commit.message) == (None, message)
    assert git.git("log", "-1", "--format=%ae", sha) not in repr(commit)


def test_an_old_encoding_a_time_zone_and_a_garbled_date(git):
    header = f"tree {git.git('rev-parse', 'main^{tree}')}\nauthor A <a@b> 3600 +0900\n"
    raw = f"{header}committer A <a@b> soon\nencoding ISO-8859-1\n\nCafé\n".encode("latin-1")
    sha = git.git("hash-object", "-w", "--literally", "-t", "commit", "--stdin", input=raw)
    with changes_of(git) as changes:
        commit = read(changes, sha)
    assert (commit.message, commit.authored_at) == ("Café", "1970-01-01T01:00:00Z")
    assert commit.committed_at is None


def test_only_a_commit_s_sha_is_found(git):
    git.tag("v1", annotated=True)
    others = git.git("rev-parse", "v1", "main^{tree}", "main:README.md").split()
    with changes_of(git) as changes:
        for text in [*others, "", "main", "--help", "f" * 40, f"{git.sha()}\n{git.sha()}"]:
            assert not changes.find(text)
            assert read(changes, text) is None
        assert changes.find(git.sha())


def test_files_of_every_kind(git):
    git.commit("Before", {"old": LINES, "gone": "x\n", "link": "y\n", "run": "z\n"})
    odd = ["-rf", ":1", "a\tb\nc", 'q"ü', "x/end\n", "bad\udcff"]
    files = {"old": None, "new": LINES + "more\n", "gone": None, "image": b"\0\1\n"}
    files |= {"link": ("120000", "new"), "run": ("100755", "z\n"), "sub": ("160000", "a" * 40)}
    item = git.pull(files=files | dict.fromkeys(odd, "odd\n"))
    with changes_of(git) as changes:
        diff = changes.diff(from_page(git, item))
    assert {f.path: (f.change, f.old_path, f.additions, f.deletions) for f in diff.files} == {
        "new": ("renamed", "old", 1, 0),
        "gone": ("removed", None, 0, 1),
        "image": ("added", None, 0, 0),
        "link": ("changed", None, 1, 1),
        "run": ("modified", None, 0, 0),
        "sub": ("added", None, 1, 0),
    } | dict.fromkeys([*odd[:-1], "bad\\xff"], ("added", None, 1, 0))
    assert sizes(diff) == (9, 2, 12)


def test_a_diff_larger_than_a_pipe(git):
    item = git.pull(files={f"{'long' * 50}/{number}": "x\n" for number in range(1000)})
    with changes_of(git) as changes:
        assert sizes(changes.diff(from_page(git, item))) == (1000, 0, 1000)


@pytest.mark.parametrize("how", [None, "merge", "squash"])
def test_a_pull_request_that_merged_its_base_in(git, how):
    git.branch("topic")
    git.commit(*TWO[0], branch="topic")
    base = git.commit("Meanwhile")
    git.merge("main", "topic")
    head = git.commit(*TWO[1], branch="topic")
    git.commit("Later")
    item = git.pull(head="topic")
    if how:
        git.land(item, how)
    with changes_of(git, pull_heads={1: head}) as changes:
        for fields in (
            {},
            {"commits": git.commits_of(item)[:1]},
            {"commits": [], "base_sha": item["base"]["sha"], "merge_commit": None},
            {"base_sha": "f" * 40},
        ):
            diff = changes.diff(from_page(git, item, **fields))
            assert (diff.base_sha, diff.head_sha, sizes(diff)) == (base, head, (3, 0, 2))


def test_no_guess_from_a_short_list_or_a_stale_branch(git):
    stale = git.sha()
    git.commit("Newer")
    item = git.pull(commits=TWO)
    first, head = git.commits_of(item)
    with closing(CloneReader(Clone(git.git_dir, "main", {"main": stale}))) as changes:
        assert changes.diff(from_page(git, item, commits=[first])) is None
        assert changes.diff(from_page(git, item, commits=[head], head_sha=head)) is None
        assert sizes(changes.diff(from_page(git, item))) == (3, 0, 2)


@pytest.mark.parametrize(
    ("how", "message", "expected"),
    [
        ("merge", None, (3, 0, 2)),
        ("squash", None, (3, 0, 2)),
        ("rebase", None, (3, 0, 2)),
        ("squash", "Names no number", None),
        ("push", None, None),
    ],
)
def test_a_clone_without_pull_refs(git, tmp_path, how, message, expected):
    item = git.pull(commits=TWO)
    git.commit("Meanwhile")
    git.land(item, how, message)
    with changes_of(git, git.clone(tmp_path / "clone", "--bare")) as changes:
        assert sizes(changes.diff(from_page(git, item))) == expected
        if how != "merge":
            assert changes.diff(from_page(git, item, additions=99)) is None


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none", "--filter=tree:0"])
def test_missing_objects_give_no_sizes(git, tmp_path, option):
    shas = git.sha(), git.commit("Change", {"README.md": "new\n"})
    with changes_of(git, git.clone(tmp_path / "clone", "--bare", option)) as changes:
        assert [read(changes, sha) for sha in shas * 2] == [None] * 4
        assert changes.find(shas[1])


def test_the_clone_s_config_changes_nothing(git):
    sha = git.commit("Change", {"README.md": "new\n"})
    (git.git_dir / "info").mkdir()
    (git.git_dir / "info/attributes").write_text("* -diff\n")
    run_git(git.git_dir, "config", "core.bigFileThreshold", "1")
    with changes_of(git) as changes:
        assert read(changes, sha).additions == 1


def test_two_processes_serve_all_and_end_on_close(git, monkeypatch):
    items = [git.pull() for _ in range(3)]
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1]
    )
    with changes_of(git) as changes:
        assert not started
        assert all(changes.diff(from_page(git, item)) for item in items)
    assert [process.poll() is None for process in started] == [False, False]


def test_the_merge_base_is_a_best_common_ancestor_whatever_the_clocks_say(git):
    chance, tree = random.Random(1), git.git("rev-parse", "main^{tree}").strip()
    with changes_of(git) as changes:
        for _ in range(30):
            reach = {git.sha(): {git.sha()}}
            for number in range(12):
                parents = chance.sample(list(reach), min(len(reach), chance.choice([1, 1, 2])))
                person = f"A <a@example.test> {1_700_000_000 + chance.randrange(9)} +0000"
                lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
                lines += [f"author {person}", f"committer {person}", "", str(number)]
                sha = git._object("commit", "\n".join(lines).encode())
                reach[sha] = {sha}.union(*(reach[parent] for parent in parents))
            one, other = chance.choices(list(reach), k=2)
            common = reach[one] & reach[other]
            best = common.difference(*(reach[sha] - {sha} for sha in common))
            assert changes.merge_base(one, other)[0] in best
