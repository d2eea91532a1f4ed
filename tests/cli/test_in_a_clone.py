"""The commands in a clone with no earlier crawl, and the hints that they give with OWNER/NAME."""

import json
import re
import shlex
import shutil
import subprocess
from functools import cache

import pytest

from prcrawl.errors import BadArgumentError
from prcrawl.git.remotes import Checkout
from prcrawl.times import now
from tests.helpers.running import PACE, User
from tests.standin import TOKEN, GitRepo, StandIn, cross_reference

REPO = "acme/widget"


def git(folder, *words):
    identity = ("-c", "user.name=A", "-c", "user.email=a@example.com")
    return subprocess.check_output(["git", "-C", folder, *identity, *words], text=True).strip()


def history(folder):
    """#11 is in v1.1, and in v1.0.1 by #12, whose description alone says so. #13 is unreleased."""
    site = GitRepo(folder, REPO)
    for _ in range(10):
        site.land(site.pull(), "squash")
    site.tag("v1.0")
    site.branch("1.0.x")
    fix = site.pull("Fix the gauge", {"gauge": "fixed\n"}, labels=["backport 1.0.x"])
    site.land(fix, "squash")
    site.tag("v1.1")
    copy = site.pull("Mend it", {"gauge": "fixed\n"}, base="1.0.x", body="Backport of #11")
    site.land(copy, "squash")
    site.tag("v1.0.1", "1.0.x")
    site.land(site.pull("Add a bell"), "squash")
    return site


@pytest.fixture
def site(tmp_path):
    site = history(tmp_path / "site")
    with StandIn(site.repo) as server:
        site.server = server
        yield site


@pytest.fixture(scope="module")
def fixed_site(tmp_path_factory):
    """The same project, for the tests that do not change it."""
    site = history(tmp_path_factory.mktemp("fixed") / "site")
    with StandIn(site.repo) as server:
        site.server = server
        yield site


class InClone(User):
    def __init__(self, site, folder, *options):
        self.server = site.server
        super().__init__(
            site.clone(folder / "clone", *options, url=f"{self.server.url}/{REPO}.git")
        )
        # The remote alone names the site.
        self.env = {"XDG_CACHE_HOME": str(folder / "cache"), "PRCRAWL_BASE_URL": ""}

    def ask(self, *words, status=0):
        self.server.requests.clear()
        done = self.run(*words, *PACE, status=status)
        done.asked = [request.path for request in self.server.requests]
        return done


def test_shipped_reads_little_and_writes_nothing_in_the_clone(fixed_site, tmp_path):
    user = InClone(fixed_site, tmp_path)
    files = set(user.folder.rglob("*"))
    first, again = user.ask("shipped", "11"), user.ask("shipped", "#11")
    assert "v1.1" in first.stdout
    assert "v1.0.1, by #12" in first.stdout
    assert again.stdout == first.stdout
    assert len(first.asked) <= 8, first.asked
    assert len(again.asked) <= 3, again.asked
    shown = user.ask("show", "v1.1", "--no-crawl")
    assert "Fix the gauge" in shown.stdout
    assert not shown.asked
    assert str(tmp_path / "cache") in user.ask("report", "--no-crawl").stderr
    assert set(user.folder.rglob("*")) == files


def test_notes_read_little(fixed_site, tmp_path):
    user = InClone(fixed_site, tmp_path)
    first, again = (user.ask("notes", "v1.1^..origin/1.0.x") for _ in range(2))
    assert "Fix the gauge" in first.stdout
    assert again.stdout == first.stdout
    assert len(first.asked) <= 10 + 2, first.asked
    assert len(again.asked) <= 3, again.asked
    assert "Fix the gauge" in user.ask("notes", "v1.1").stdout
    assert "Add a bell" in user.ask("notes").stdout


def test_a_commit_that_was_never_pushed_is_answered(fixed_site, tmp_path):
    user = InClone(fixed_site, tmp_path)
    (user.folder / "horn").write_text("loud\n")
    git(user.folder, "add", "horn")
    git(user.folder, "commit", "-m", "Add a horn")
    assert "On no long-lived branch" in user.ask("shipped", "HEAD").stdout
    notes = user.ask("notes", "v1.1..HEAD").stdout
    assert "Add a bell" in notes
    assert "Add a horn" in notes


def test_the_gate_runs_in_a_subfolder_of_a_detached_worktree(fixed_site, tmp_path):
    user = InClone(fixed_site, tmp_path)
    git(user.folder, "worktree", "add", "--detach", tmp_path / "tree", "v1.0")
    user.folder = tmp_path / "tree/sub"
    user.folder.mkdir()
    user.env["GITHUB_TOKEN"] = TOKEN
    assert "1 asked for" in user.ask("backports", "--check", "--source", "api").stderr
    assert "Check passed" in user.ask("backports", "--check", "--branch", "origin/1.0.x").stderr


@pytest.mark.parametrize("option", ["--depth=1", "--single-branch", "--quiet"])
def test_a_clone_that_lacks_something_gets_its_fetch_command(site, tmp_path, option):
    user = InClone(site, tmp_path, option)
    site.land(site.pull(), "squash")
    done = user.ask("shipped", "11", status=1)
    assert "fetch --tags" in done.stderr
    assert not done.stdout


def test_the_check_of_one_backport_reads_little_and_sees_an_edit(site, tmp_path):
    copy = site.pull("Ring", site.files(), base="1.0.x", body="Backport of #13")
    user, check = InClone(site, tmp_path), ("backports", "--check", "--pull", "14")
    first = user.ask(*check, status=1)
    assert "pull/14/head" in first.stderr
    assert len(first.asked) <= 12, first.asked
    git(user.folder, "fetch", site.git_dir, "pull/14/head")
    assert "#14 is a whole copy" in user.ask(*check).stdout
    copy |= {
        "body": "Rings.",
        "labels": [{"name": "backport 9.x", "color": "ededed"}],
        "updated_at": now(),
    }
    assert "backport 9.x" in user.ask(*check, status=1).stderr


@pytest.mark.parametrize("source", ["html", "api"])
def test_the_check_finds_an_original_by_a_commit_that_was_squashed_away(site, tmp_path, source):
    site.land(fix := site.pull("Fix the horn"), "squash")
    site.cherry_pick_pull(site.commits_of(fix), "1.0.x", "Mend it", x=True)
    user = InClone(site, tmp_path)
    user.env["GITHUB_TOKEN"] = TOKEN
    git(user.folder, "fetch", site.git_dir, "pull/15/head")
    done = user.ask("backports", "--check", "--pull", "15", "--source", source)
    assert "#14 has landed" in done.stdout
    assert len(done.asked) <= 12, done.asked


def test_several_branches_take_one_crawl(site, tmp_path):
    site.branch("1.1.x")
    site.land(site.pull("Fix the bell", labels=["backport 1.1.x"]), "squash")
    user, check = InClone(site, tmp_path), ("backports", "--check", "--branch", "1.0.x")
    done = user.ask(*check, "--branch", "1.1.x", status=1)
    assert done.stderr.count("Reading ") == 1
    assert "2 asked for: 1 merged, 1 missing" in done.stderr
    assert "Check passed" in user.ask(*check, "--no-crawl").stderr


def test_notes_have_the_pull_requests_of_a_squashed_feature_branch(site, tmp_path):
    site.branch("feature")
    site.land(site.pull("Add a horn", base="feature"), "squash")
    site.land(site.pull("Add a siren", base="feature"), "merge")
    site.land(site.pull("Make noise", head="feature"), "squash")
    notes = InClone(site, tmp_path).ask("notes").stdout
    assert "Add a horn" in notes
    assert "Add a siren" in notes


def test_no_token_goes_to_a_remote_that_is_not_the_named_site(fixed_site, tmp_path):
    user = InClone(fixed_site, tmp_path)
    user.env["GITHUB_TOKEN"] = TOKEN
    other_name = fixed_site.server.url.replace("127.0.0.1", "localhost")
    git(user.folder, "remote", "set-url", "origin", f"{other_name}/{REPO}")
    refused = user.ask("shipped", "11", "--source", "api", status=2)
    assert f"PRCRAWL_BASE_URL={other_name}" in refused.stderr
    assert not refused.asked
    with StandIn(fixed_site.repo) as named:
        user.env["PRCRAWL_BASE_URL"] = named.url
        assert not user.ask("shipped", "11", "--source", "api").asked
        assert named.requests


def test_a_site_out_of_reach_gives_no_old_answer(fixed_site, tmp_path):
    user = InClone(fixed_site, tmp_path)
    output = ("--output", tmp_path / "out", "-s", "RETRY_ENABLED=0")
    user.ask("backports", "--check", *output)
    user.env["PRCRAWL_BASE_URL"] = "http://127.0.0.1:9"
    assert "Check passed" not in user.ask("backports", "--check", *output, status=1).stderr


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("git@github.com:acme/widget.git", "https://github.com"),
        ("ssh://git@ssh.github.com:443/acme/widget", "https://github.com"),
        ("git@github.com-work:acme/widget", "https://github.com"),
        ("https://me:secret@git.example.com:8443/acme/widget.git/", "https://git.example.com:8443"),
        ("ssh://git@git.example.com:2222/acme/widget.git", "https://git.example.com"),
    ],
)
def test_the_project_is_upstream_and_not_the_fork(tmp_path, url, expected):
    git(tmp_path, "init", "--quiet")
    with pytest.raises(BadArgumentError, match="give OWNER/NAME"):
        Checkout(tmp_path)
    git(tmp_path, "remote", "add", "origin", "https://git.example.com/me/widget")
    git(tmp_path, "remote", "add", "upstream", url)
    checkout = Checkout(tmp_path)
    assert (checkout.repo, checkout.site) == (REPO, expected)


QUESTIONS = {
    f"notes {REPO} v1.0..v1.0.1": "Fix the gauge",
    f"notes {REPO} v1.0.1": "Fix the gauge",
    f"notes {REPO}": "Add a bell",
    f"shipped {REPO}#11": "v1.0.1",
    f"show {REPO}#11": "Fix the gauge",
    f"backports {REPO} --check": "#11",
    f"backports {REPO} --check --branch 1.0.x": "#11",
    f"backports {REPO} --candidates --branch 1.0.x": "Add a bell",
}


@pytest.fixture(scope="module", params=[None, {"prs": 1}, {"prs": 1, "git": "clone"}], ids=str)
def followed(request, fixed_site, tmp_path_factory):
    """A user after an earlier crawl, if any, and by each hint the folder after it was followed."""
    user = User(tmp_path_factory.mktemp("earlier"))
    user.env["PRCRAWL_BASE_URL"] = fixed_site.server.url
    if request.param:
        user.crawl(fixed_site.server, REPO, **request.param)

    @cache
    def after(hint):
        later = User(tmp_path_factory.mktemp("later"))
        shutil.copytree(user.folder, later.folder, dirs_exist_ok=True)
        later.env = user.env
        later.run(*shlex.split(hint), *PACE)
        return later

    return user, after


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_hint_leads_to_the_answer_in_one_step(followed, question):
    user, after = followed
    hint = re.search(r"`prcrawl (crawl[^`]*)`", user.run(*question.split(), status=None).stderr)
    done = after(hint[1]).run(*question.split())
    assert QUESTIONS[question] in done.stdout
    assert "prcrawl crawl" not in done.stdout + done.stderr


def test_a_second_answer_has_what_is_new_and_each_piece_of_evidence_once(site, tmp_path):
    user = InClone(site, tmp_path)
    assert "not yet released" in user.ask("shipped", "13").stdout
    words = {"base": "1.0.x", "body": "Backport of #13"}
    site.now = now()
    copy = site.pull("Backport of #13", {"bell": "other\n"}, **words)
    site.repo.items[13]["timeline"].append(cross_reference(copy, at=now()))
    assert "proposed in #14" in user.ask("shipped", "13").stdout
    for options in ([], ["--verbose"]):
        shown = user.ask("show", "14", *options).stdout
        assert shown.count('"Backport of #13"') == 1, shown


def test_a_number_that_is_no_pull_request(fixed_site, tmp_path):
    user = InClone(fixed_site, tmp_path)
    assert "found no acme/widget#999" in user.ask("shipped", "999", status=1).stderr


def test_candidates_between_two_release_branches_take_one_crawl(site, tmp_path):
    site.branch("1.1.x")
    site.commit("Prepare 1.1.1", branch="1.1.x")
    site.land(site.pull("Oil the hinge", base="1.0.x"), "squash")
    words = ("--branch", "1.1.x", "--from", "origin/1.0.x", "--since", site.now[:10])
    done = InClone(site, tmp_path).ask("backports", "--candidates", *words)
    assert re.findall(r"^#\d+", done.stdout, re.M) == ["#14"]
    assert done.stderr.count("Reading ") == 1


def test_notes_that_start_earlier_than_the_crawl_expects_crawl_again(fixed_site, tmp_path):
    done = InClone(fixed_site, tmp_path).ask("notes", "--tags", "v1.0", "--format", "json")
    assert [change["id"] for change in json.loads(done.stdout)["changes"]] == [
        f"{REPO}#11",
        f"{REPO}#13",
    ]
    assert done.stderr.count("Reading ") == 2
