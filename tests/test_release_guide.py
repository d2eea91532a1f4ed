"""Runs docs/guides/release-guide.md as it is written, the steps of its workflows included."""

import re
import shlex
import subprocess

import pytest

from tests.helpers.git_project import project
from tests.helpers.running import PACE, ROOT
from tests.standin import TOKEN, GitRepo, StandIn

GUIDE = (ROOT / "docs/guides/release-guide.md").read_text(encoding="utf-8")


def run(user, line):
    for name, value in user.env.items():
        line = line.replace(f"${name}", value)
    if not line.startswith("prcrawl "):
        return subprocess.run(["sh", "-c", line], cwd=user.folder, env=user.env, check=True)
    command, is_failing, _ = line.partition("   # exits 1")
    return user.run(*shlex.split(command)[1:], *PACE, status=int(bool(is_failing)))


def test_the_guide_leads_from_a_clone_to_a_gate(user):
    widget = project(user.folder / "site", "acme/widget")
    with StandIn(widget.repo) as github:
        home = user.folder
        user.folder = widget.clone(home / "widget", url=f"{github.url}/acme/widget.git")
        user.env = {
            "HOME": str(home),
            "XDG_CACHE_HOME": str(home / "cache"),
            "PRCRAWL_BASE_URL": github.url,
            "GITHUB_TOKEN": TOKEN,
        }
        lines = "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)).splitlines()
        said = {line: run(user, line) for line in lines}
    for word, expected in (("--candidates", "lexer"), ("notes", "cache"), ("shipped", "v1.1")):
        assert expected in next(done.stdout for line, done in said.items() if word in line)


@pytest.fixture
def site(user):
    """#1 and #2 are owed to 1.x, and #3 is an open backport of #1."""
    site = GitRepo(user.folder / "site", "acme/widget")
    site.commit("Add waivers", {"waivers.txt": "# None yet.\n"})
    site.branch("1.x")
    first = site.land(site.pull("Fix the gauge", labels=["backport 1.x"]), "squash")
    site.land(site.pull("Fix the dial", labels=["backport 1.x"]), "squash")
    site.cherry_pick_pull(first, "1.x", x=True)
    with StandIn(site.repo) as site.server:
        user.env = {"XDG_CACHE_HOME": str(user.folder / "cache"), "GITHUB_TOKEN": TOKEN}
        user.env["PRCRAWL_BASE_URL"] = site.server.url
        user.folder = site.clone(user.folder / "job", url=f"{site.server.url}/acme/widget")
        yield site


def step_for(event):
    (workflow,) = (text for text in re.findall(r"```yaml(.*?)```", GUIDE, re.S) if event in text)
    (step,) = re.findall(r"- run: (prcrawl .*)", workflow)
    return step


def test_the_workflow_for_pull_requests_passes_a_backport_while_another_is_owed(user, site):
    git = ["git", "-C", user.folder, "-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "fetch", "-q", site.git_dir, "refs/pull/3/head"], check=True)
    subprocess.run([*git, "checkout", "-q", "--detach", "origin/1.x"], check=True)
    subprocess.run([*git, "merge", "-q", "--no-ff", "--no-edit", "FETCH_HEAD"], check=True)
    user.env |= {"GITHUB_REF_NAME": "3/merge", "GITHUB_BASE_REF": "1.x"}
    # Here the command starts its crawl as a new program, which a forked one does not.
    user.fresh = True
    assert "#3 is a whole copy" in run(user, step_for("pull_request:")).stderr
    assert len(site.server.requests) <= 12


def test_the_weekly_workflow_runs_on_the_trunk_and_reports_the_release_branch(user, site):
    user.env["GITHUB_REF_NAME"] = "main"
    command, summary = step_for("schedule:").split(" >> ")
    assert summary == '"$GITHUB_STEP_SUMMARY"'
    assert "Fix the dial" in run(user, f"{command}   # exits 1").stdout
