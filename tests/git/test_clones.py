"""Opening clones as people have them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from prcrawl.errors import BadArgumentError
from prcrawl.git.clone import GitError
from prcrawl.git.opening import check_path, open_clone
from prcrawl.git.remotes import SiteRefs
from tests.standin import GitRepo, StandIn
from tests.standin.git_program import run_git

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
IDENTITY = ("-c", "user.name=A", "-c", "user.email=a@example.com")


def build(folder):
    git = GitRepo(folder, default_branch="trunk")
    git.commit("First", {"a.txt": "1\n"})
    git.tag("v1.0", annotated=True)
    git.branch("1.x")
    git.commit("Patch", branch="1.x")
    git.land(git.pull("Second", {"a.txt": "2\n"}), "squash")
    return git


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """For tests that do not change the site."""
    return build(tmp_path_factory.mktemp("site"))


@pytest.fixture
def site(tmp_path):
    return build(tmp_path / "site")


def refs_of(git):
    heads = {number: item["head"]["sha"] for number, item in git.repo.items.items()}
    return SiteRefs(git.default_branch, dict(git.branches), dict(git.tags), heads)


def contents(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def assert_whole(clone, git):
    assert (clone.trunk, clone.staleness) == (git.default_branch, None)
    assert (clone.branches, clone.tags) == (git.branches, git.tags)
    assert "+1\n" in clone.run("log", "-p", *clone.branches.values())


def mend(message):
    """Run the command in a message. Git may reach local paths and the stand-in's plain HTTP."""
    assert "github.com" not in message
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_ALLOW_PROTOCOL": "file:http"}
    subprocess.run(message.rpartition("un: ")[2], shell=True, check=True, env=env)


@pytest.mark.parametrize("with_site", [True, False])
@pytest.mark.parametrize(
    ("options", "url"),
    [
        ((), "https://github.com/O/R.git/"),
        ((), "git@github.com:o/r.git"),
        (("--origin=a.b/c",), "ssh://git@ssh.github.com:443/old/name"),
        (("--bare",), "work:o/r"),
        (("--mirror",), "https://example.org/o/r"),
    ],
)
def test_the_project_is_found_by_its_remote(project, tmp_path, options, url, with_site):
    path = project.clone(tmp_path / "c", *options, url=url)
    clone = open_clone(
        path, "o/r", refs_of(project) if with_site else None, former_names=["Old/Name"]
    )
    assert_whole(clone, project)
    has_pulls = with_site or "--mirror" in options
    assert clone.pull_heads == (refs_of(project).pull_heads if has_pulls else {})


@pytest.mark.parametrize("url", [None, "https://example.org/vendor/copy.git"])
def test_an_unnamed_remote_is_known_by_its_commits(project, tmp_path, url):
    assert_whole(
        open_clone(project.clone(tmp_path / "c", url=url), "o/r", refs_of(project)), project
    )


@pytest.mark.parametrize("with_site", [True, False])
def test_a_forks_and_a_users_own_refs_are_left_out(project, tmp_path, with_site):
    path = project.clone(tmp_path / "c", "--origin=upstream", url="https://github.com/o/r")
    run_git(path, "remote", "add", "origin", "git@github.com:me/r.git")
    run_git(path, *IDENTITY, "commit", "--allow-empty", "-m", "Mine")
    for ref in ("heads/2.x", "heads/1.x", "tags/v9", "remotes/origin/trunk", "remotes/origin/3.x"):
        run_git(path, "update-ref", f"refs/{ref}", "HEAD")
    run_git(
        path,
        "config",
        "--add",
        "remote.upstream.fetch",
        "+refs/pull/*/head:refs/remotes/upstream/pr/*",
    )
    head = refs_of(project).pull_heads[1]
    run_git(path, "fetch", project.git_dir, "refs/pull/1/head:refs/remotes/upstream/pr/1")
    clone = open_clone(path, "o/r", refs_of(project) if with_site else None)
    assert_whole(clone, project)
    assert clone.pull_heads == {1: head}


def test_paths_of_any_shape(project, tmp_path, monkeypatch):
    path = project.clone(tmp_path / "-my clone é")
    run_git(path, "worktree", "add", "--detach", tmp_path / "linked")
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("GIT_DIR", "elsewhere")
    (path / "inner").mkdir()
    for each in ("-my clone é", "~/-my clone é/inner", "-my clone é/.git", "linked"):
        assert_whole(open_clone(Path(each), "o/r", refs_of(project)), project)


def test_what_is_no_clone(tmp_path, monkeypatch):
    for path, cause in (tmp_path, "not a clone"), (Path("~nobody-here/x"), "not a folder"):
        with pytest.raises(BadArgumentError, match=f"{cause}.*git=clone"):
            check_path(path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadArgumentError, match="git is not installed"):
        check_path(tmp_path)


@pytest.mark.skipif(os.name == "nt" or os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_clone_gets_gits_advice(project, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    path = project.clone(tmp_path / "c")
    shutil.chown(path, 12345)
    with pytest.raises(BadArgumentError, match=r"--add safe\.directory") as error:
        check_path(path)
    subprocess.run(str(error.value).splitlines()[-1], shell=True, check=True)
    assert_whole(open_clone(path, "o/r", refs_of(project)), project)


@pytest.mark.parametrize("with_site", [True, False])
def test_another_projects_clone(project, tmp_path, with_site):
    other = GitRepo(tmp_path / "other", "x/y").clone(tmp_path / "c", url="https://github.com/x/y")
    with pytest.raises(GitError, match="does not seem to be a clone of o/r"):
        open_clone(other, "o/r", refs_of(project) if with_site else None)


@posix_only
@pytest.mark.parametrize("with_site", [True, False])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--depth=1 --no-tags", "shallow"),
        ("--depth=1 --no-single-branch --bare", "shallow"),
        ("--single-branch", "single-branch"),
        ("--filter=blob:none", "partial"),
        ("--filter=tree:0 --mirror", "partial"),
        ("--filter=blob:none --depth=1", "shallow"),
    ],
)
def test_one_command_mends_an_incomplete_clone(project, tmp_path, options, cause, with_site):
    refs = refs_of(project) if with_site else None
    with StandIn(project.repo) as github:
        url = f"{github.url}/o/r.git"
        path = project.clone(tmp_path / "it's mine", *options.split(), url=url)
        before = contents(path)
        with pytest.raises(GitError, match=f"is (a )?{cause}") as error:
            open_clone(path, "o/r", refs, url=url)
        assert (contents(path), github.requests) == (before, [])
        mend(str(error.value))
    assert_whole(open_clone(path, "o/r", refs, url=url), project)


@posix_only
@pytest.mark.parametrize("with_site", [True, False])
def test_a_tagless_clone_is_stale_only_without_the_sites_refs(project, tmp_path, with_site):
    refs = refs_of(project) if with_site else None
    path = project.clone(tmp_path / "c", "--no-tags")
    if with_site:
        # The site names the tags, so their commits are enough.
        assert_whole(open_clone(path, "o/r", refs), project)
    else:
        mend(open_clone(path, "o/r", refs).fetch_command)
        assert_whole(open_clone(path, "o/r", refs), project)


@posix_only
@pytest.mark.parametrize("options", [(), ("--bare",), ("--mirror",)])
def test_one_command_mends_a_stale_clone(site, tmp_path, options):
    site.branch("humble")
    site.tag("h1", site.commit("Release", branch="humble"))
    site.branch("old")
    with StandIn(site.repo) as github:
        url = f"{github.url}/o/r.git"
        path = site.clone(tmp_path / "c", *options, url=url)
        site.delete_branch("old")
        site.branch("2.x")
        for branch in ("trunk", "1.x", "2.x", "humble"):
            site.commit("New", branch=branch)
        site.tag("v1.0", "1.x")
        stale = open_clone(path, "o/r", refs_of(site), url=url)
        assert "commits of 1.x, 2.x, humble and trunk, and the tag v1.0" in stale.staleness
        assert set(stale.branches) == {"trunk", "1.x", "humble"}
        mend(stale.fetch_command)
    assert_whole(open_clone(path, "o/r", refs_of(site), url=url), site)


@posix_only
def test_a_fork_that_is_behind_gets_the_project_as_a_remote(site, tmp_path):
    with StandIn(site.repo) as github:
        url = f"{github.url}/o/r.git"
        path = site.clone(tmp_path / "c", url=f"{github.url}/me/r.git")
        site.commit("New")
        with pytest.raises(GitError, match="remote add upstream") as error:
            open_clone(path, "o/r", refs_of(site), url=url)
        mend(str(error.value))
    assert_whole(open_clone(path, "o/r", refs_of(site), url=url), site)


def test_feature_and_bot_branches_may_be_missing(project, tmp_path):
    refs = refs_of(project)
    names = ["dependabot/pip/lxml-5.1", "fix-123", "backport-1.2", "patchback/backports/3.9/a/pr-1"]
    refs.branches |= dict.fromkeys(names, "1" * 40)
    clone = open_clone(project.clone(tmp_path / "c"), "o/r", refs)
    assert_whole(clone, project)


@posix_only
def test_the_clones_config_runs_nothing_and_changes_nothing(project, tmp_path, monkeypatch):
    path, tip = project.clone(tmp_path / "c"), project.sha()
    log = ("log", "-p", tip)
    expected = open_clone(path, "o/r", refs_of(project)).run(*log)
    run_git(path, "replace", tip, project.sha("1.x"))
    (path / ".git/info").mkdir(exist_ok=True)
    (path / ".git/info/grafts").write_text(f"{tip}\n")
    (tmp_path / "git").mkdir()
    for file in (".git/info/attributes", ".gitattributes", "../git/attributes"):
        (path / file).write_text("*.txt diff=mine\n*.md -diff\n")
    for key in (
        "diff.external",
        "diff.mine.textconv",
        "core.pager",
        "core.fsmonitor",
        "gpg.program",
    ):
        run_git(path, "config", key, f"touch {path}/ran #")
    run_git(path, "config", "color.ui", "always")
    (tmp_path / "git/config").write_text("[diff]\nnoprefix = true\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.chdir(path)
    before = contents(path)
    assert open_clone(path, "o/r", refs_of(project)).run(*log) == expected
    assert contents(path) == before
