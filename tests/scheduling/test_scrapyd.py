"""Deploying to real Scrapyd nodes, and the jobs that they run."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from importlib.metadata import distributions
from pathlib import Path

import pytest

from prcrawl.arguments.repo_names import RepoChoice
from prcrawl.scheduling.dispatch import Dispatch, NodeError
from prcrawl.scheduling.dispatch import Node as Client
from prcrawl.scheduling.tasks import Task, parse_address
from tests.helpers.running import ROOT, User, wait_until
from tests.helpers.scrapyd_nodes import (
    Node,
    add_bytecode,
    copy_checkout,
    crawl_on_three_nodes,
    free_ports,
    holding,
    schedule_words,
    scrapyd_deploy,
)
from tests.helpers.shared import shared_path, skip_outside_ci
from tests.standin import TOKEN, Repo, StandIn, load_repo, pull, synthetic_repo

PASSWORD = "open-sesame"


def git(checkout, *words):
    return subprocess.check_output(["git", *words], cwd=checkout, text=True)


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scrapyd")
    checkout = copy_checkout(folder / "checkout")
    (checkout / "prcrawl/__init__.py").write_text('__version__ = "9.9.9"\n')
    # The checkout on the path hides an egg just as a copy in site-packages does.
    env = {"GITHUB_TOKEN": TOKEN, "PYTHONPATH": f"{os.environ['PYTHONPATH']}{os.pathsep}{ROOT}"}
    with Node(folder / "node", PASSWORD, env) as node:
        with (checkout / "scrapy.cfg").open("a") as cfg:
            cfg.write(f"[deploy:test]\nurl={node.url}\nusername=operator\npassword={PASSWORD}\n")
        git(checkout, "init", "-q")
        git(checkout, "add", ".")
        node.ready()
        assert json.loads(scrapyd_deploy(checkout, "test"))["spiders"] == 1
        node.checkout, node.user = checkout, User(node.folder)
        [node.egg] = node.folder.glob("eggs/prcrawl/*.egg")
        add_bytecode(node.egg)
        node.url_with_password = node.url.replace("//", f"//operator:{PASSWORD}@")
        yield node


def test_deploying_ships_every_file_and_leaves_no_litter(node):
    sources = set(git(node.checkout, "ls-files", "prcrawl", ":!*.md").split())
    assert "prcrawl/report/html/page.html" in sources
    assert sources <= set(zipfile.ZipFile(node.egg).namelist())
    assert git(node.checkout, "ls-files", "--others", "--modified", "--exclude-standard") == ""


def test_the_installed_package_claims_no_scrapy_project():
    [installed] = distributions(name="prcrawl", path=[sysconfig.get_path("purelib")])
    assert {entry.group for entry in installed.entry_points} == {"console_scripts"}


def test_a_job_runs_the_egg_resumes_after_a_cancel_and_then_asks_little(node):
    with StandIn(synthetic_repo("o/big", 60)) as github:
        single = node.user.crawl(github, "o/big", output="single")
        (node.folder / "repos.txt").write_text("O/Big\n")
        words = schedule_words(github, [node.url_with_password])
        output = node.user.output("o/big")
        with holding(github, after=40) as wait_for_it:
            job = node.user.run(*words).stdout.split()[-1]
            wait_for_it()
            assert f"already running on {node.url} as {job}" in node.user.run(*words).stdout
            node.call("cancel", job=job)
            # Otherwise the job could read the rest before the signal reaches it.
            wait_until(lambda: "Received SIG" in node.log(job), "the signal to arrive")
        assert "outcome=interrupted exit_status=1" in node.log_when_done(job).splitlines()[-1]
        assert (output.report["job"], output.report["version"]) == (job, "9.9.9")
        assert output.report["egg"] == node.egg.stem
        assert single.report["egg"] is None
        assert 0 < len(output.pulls) < 60
        kept, earlier = {f"/o/big/pull/{n}" for n in output.pulls}, len(github.requests)
        for _ in range(2):
            log = node.log_when_done(node.schedule(repo="O/Big", base_url=github.url))
            assert "outcome=finished exit_status=0" in log.splitlines()[-1]
            assert output.contents() == single.contents()
            if output.report["run"] == 2:
                assert not kept & set(github.paths()[earlier:])
    again, resumed, cancelled = json.loads(node.user.run("runs", "o/big", "--json").stdout)
    assert cancelled["job"] == job
    assert resumed["requests"] < len(single.asked)
    assert again["requests"] < len(single.asked) / 3
    table = [line.split() for line in node.user.run("runs", "o/big").stdout.splitlines()]
    assert [row[0] for row in table] == ["run", "3", "2", "1"]
    assert {"interrupted", job} <= set(table[-1])


def states_of(user, owner, status):
    states = json.loads(user.run("runs", f"{owner}/*", "--json", status=status).stdout)
    return {state["repo"]: (state["outcome"], state["message"]) for state in states}


def test_a_refused_job_shows_in_its_log_and_in_runs_until_one_starts(node):
    with StandIn(Repo("late/r", [pull(1)])) as github:
        node.user.crawl(github, "late/r")
        job = node.schedule(repo="Late/R,late/new", limt="3")
        assert "did you mean limit?" in node.log_when_done(job)
        states = states_of(node.user, "late", status=1)
        assert list(states) == ["late/new", "late/r"]
        for outcome, message in states.values():
            assert (outcome, job in message) == ("not started", True)
        node.user.crawl(github, "late/r")
    assert states_of(node.user, "late", status=1)["late/r"] == ("finished", None)


def test_runs_reports_a_job_that_this_folders_node_never_took(user):
    ours, tunnel = free_ports(2)
    (user.folder / "scrapyd.conf").write_text(f"[scrapyd]\nhttp_port = {ours}\n")
    (user.folder / "repos.txt").write_text("o/r\n")
    with StandIn(Repo("o/r", [pull(1)])) as github:
        user.crawl(github, "o/r")
        user.run(*schedule_words(github, [f"127.0.0.1:{tunnel}"]), status=1)
        assert states_of(user, "o", status=0)["o/r"][0] == "finished"
        user.run(*schedule_words(github, [f"127.0.0.1:{ours}"]), status=1)
    assert "In all: 1 not started." in user.run("runs", status=1).stdout


def test_a_wheel_holds_nothing_that_an_earlier_build_left(node, tmp_path):
    stale = node.checkout / "build/lib/prcrawl/removed.py"
    stale.parent.mkdir(parents=True, exist_ok=True)
    stale.touch()
    build = f"from setuptools.build_meta import build_wheel; build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=node.checkout, check=True)
    [wheel] = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.partition("/")[0] for name in names} == {"prcrawl", "prcrawl-9.9.9.dist-info"}
    assert "prcrawl/removed.py" not in names


def test_a_dead_nodes_share_runs_elsewhere_and_each_outcome_is_reported(node, user):
    dead = f"http://127.0.0.1:{free_ports(1)[0]}"
    homes = {Task(RepoChoice(f"o/r{i}")).node_among([dead, node.url]): f"o/r{i}" for i in range(60)}
    absent, moved = homes[node.url], homes[dead]
    (user.folder / "repos.txt").write_text(f"{moved}\n{absent}\n")
    with StandIn(Repo(moved, [pull(1), pull(2)])) as github:
        urls = [dead.replace("//", f"//operator:{PASSWORD}@"), node.url_with_password]
        extra = ["--wait", "-a", "source=api", "-a", "prs=2", "-s", "LOG_LEVEL=ERROR"]
        first = user.run(*schedule_words(github, urls, *extra), status=1)
        assert PASSWORD not in first.stdout + first.stderr
        assert f"Node {dead} failed: no connection" in first.stderr
        assert f"{moved}: not sent" in first.stderr
        assert f"{absent}: stopped (" in first.stderr

        [advice] = [line for line in first.stderr.splitlines() if "--skip-node" in line]
        netrc = user.folder / ".netrc"
        netrc.write_text(f"machine 127.0.0.1 login operator password {PASSWORD}\n")
        netrc.chmod(0o600)
        user.env["HOME"] = str(user.folder)
        (user.folder / "repos.txt").write_text(moved)
        assert f"{moved}: finished" in user.run(*shlex.split(advice)[1:]).stdout
    assert node.user.output(moved).selected == [2]


def test_an_owner_is_one_job_that_takes_in_its_named_repositories(node, user):
    (user.folder / "repos.txt").write_text("team/fork#2\nteam/*\nteam/one\n")
    fork = Repo("team/fork", [pull(1), pull(2)])
    fork.is_fork = True
    with StandIn(Repo("team/one", [pull(1)]), fork) as github:
        words = schedule_words(github, [node.url_with_password], "--wait", "-a", "source=api")
        assert user.run(*words).stdout.count(": finished") == 1
    assert node.user.output("team/fork").selected == [2]
    report = node.user.output("team/one").report
    assert (report["run"], report["job"][:10]) == (1, "team~~all~")


def test_a_wait_reports_a_job_that_vanished_and_a_node_that_went_away(
    node, capsys, monkeypatch, tmp_path
):
    monkeypatch.setattr("prcrawl.scheduling.dispatch._POLL_SECONDS", 0.01)
    client = Client(parse_address(node.url_with_password), timeout=60)
    client.start = lambda job, fields: None  # As if a restart had lost it.
    for outcome in ("o/r: lost", "o/r: unknown (its node is gone)"):
        dispatch = Dispatch([client], skipped=(), root=tmp_path)
        dispatch.send([Task(RepoChoice("o/r"))], [])
        if "gone" in outcome:
            client.url, client.timeout = f"http://127.0.0.1:{free_ports(1)[0]}", 0.1
        dispatch.wait()
        assert dispatch.has_failed
        assert outcome in capsys.readouterr().err


def test_a_node_with_a_password_refuses_a_caller_without_it(node):
    with pytest.raises(NodeError, match="password is missing or wrong"):
        Client(parse_address(node.url.replace("//", "//operator:wrong@")), timeout=60).job_states()


def test_three_nodes_with_one_killed_equal_a_single_crawl(node, user):
    path = shared_path("repos/secp256k1.jsonl.gz")
    repo = load_repo(path, "bitcoin-core/secp256k1", range(1, 71))
    trial = crawl_on_three_nodes(user, repo, node.egg, kill_after=16)
    assert (trial.killed["outcome"], trial.resumed["run"]) == ("running", 2)
    assert trial.second.count(": finished") == 3
    assert len(trial.merged.pulls) > 50
    assert trial.merged.contents() == trial.single.contents()


def test_the_systemd_units_are_valid(tmp_path):
    if not shutil.which("systemd-analyze"):
        skip_outside_ci("needs systemd-analyze")
    (tmp_path / "prcrawl/.venv").mkdir(parents=True)
    (tmp_path / "prcrawl/.venv/bin").symlink_to(Path(sys.executable).parent)
    units = sorted((ROOT / "deploy").glob("prcrawl-*"))
    done = subprocess.run(
        ["systemd-analyze", "--user", "verify", *units],
        env={"PATH": os.environ["PATH"], "HOME": tmp_path, "XDG_RUNTIME_DIR": tmp_path},
        capture_output=True,
        text=True,
    )
    assert len(units) == 3
    assert done.returncode == 0, done.stderr
    assert "prcrawl" not in done.stderr
