"""Runs docs/release-guide.md as it is written, the steps of its workflow included."""

import re
import shlex
import subprocess

from tests.helpers.git_project import project
from tests.helpers.running import ROOT, UNPACED
from tests.standin import TOKEN, StandIn

GUIDE = (ROOT / "docs/release-guide.md").read_text(encoding="utf-8")


def run(user, line):
    for name, value in user.env.items():
        line = line.replace(f"${name}", value)
    if not line.startswith("prcrawl "):
        return subprocess.run(["sh", "-c", line], cwd=user.folder, env=user.env, check=True)
    command, is_failing, _ = line.partition("   # exits 1")
    pace = [word for pair in UNPACED.items() for word in ("-s", "{}={}".format(*pair))]
    return user.run(*shlex.split(command)[1:], *pace, status=int(bool(is_failing)))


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
            "REPO": "acme/widget",
            "BRANCH": "1.x",
            "RUNNER_TEMP": str(user.folder / "temp"),
        }
        lines = "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)).splitlines()
        said = {line: run(user, line) for line in lines}
        steps = re.findall(r"- run: (prcrawl .*)", GUIDE)
        assert len(steps) == 2
        costs = []
        for _ in range(2):
            github.requests.clear()
            results = [run(user, step) for step in steps]
            costs.append(github.points)
    assert "Check passed" in results[1].stderr
    assert costs[1] < costs[0]
    for word, expected in (("--candidates", "lexer"), ("notes", "cache"), ("shipped", "v1.1")):
        assert expected in next(done.stdout for line, done in said.items() if word in line)
