"""Where jobs go, and what `prcrawl schedule` refuses. Real nodes are in test_scrapyd.py."""

import json
import re
import socket
import sys
from collections import Counter

import pytest

from prcrawl.arguments.repo_names import RepoChoice
from prcrawl.cli import main
from prcrawl.scheduling.tasks import Task, parse_address, read_verdict, tasks_for
from tests.helpers.scrapyd_nodes import free_ports
from tests.standin import Reply, StandIn

NODES = [f"http://127.0.0.1:{port}" for port in (6801, 6802, 6803)]
REPOS = [RepoChoice(f"o/r{i}") for i in range(300)]


def test_a_repository_keeps_its_node():
    homes = {task: task.node_among(NODES) for task in tasks_for(REPOS, 1)}
    assert min(Counter(homes.values())[node] for node in NODES) > 70
    added = "http://127.0.0.1:6804"
    for task, home in homes.items():
        assert Task(RepoChoice(task.repo.name.upper())).node_among(NODES[::-1]) == home
        assert task.node_among([*NODES, added]) in (home, added)


def test_shards_spread_evenly_and_only_a_skipped_nodes_move():
    for repo in REPOS[:20]:
        homes = {task: task.node_among(NODES) for task in tasks_for([repo], 6)}
        assert Counter(homes.values()) == dict.fromkeys(NODES, 2)
        for task, home in homes.items():
            assert (task.node_among(NODES, NODES[:1]) == home) == (home != NODES[0])


def test_a_job_id_is_a_file_name_that_fits_one_task():
    repos = [RepoChoice(name) for name in ("a/b", "a/b.c", "a-b/c", "a/b-c")]
    tasks = [task for shards in (1, 2, 21) for task in tasks_for(repos, shards)]
    for task in tasks:
        job = task.new_job_id()
        assert re.fullmatch(r"[\w.~-]+", job)
        assert [each for each in tasks if job.rpartition("~")[0] == each.key] == [task]


def test_a_node_is_the_same_however_it_is_written():
    address = parse_address("HTTP://me:p%40ss@LocalHost:6800/")
    assert address == parse_address("localhost:6800")
    assert (address.url, address.auth) == ("http://localhost:6800", ("me", "p@ss"))


@pytest.mark.parametrize(
    ("log", "verdict"),
    [
        (["prcrawl-job outcome=finished exit_status=0 requests=7"], "finished (7 requests)"),
        (
            ["2026-01-01 02:17:00 [prs] INFO: o/r: finished."],
            "failed (it was killed, or it crashed)",
        ),
        (["prcrawl: no token"], "failed (no token)"),
    ],
)
def test_only_the_verdict_line_counts_as_finished(log, verdict):
    assert str(read_verdict(log)) == verdict


@pytest.fixture
def schedule(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "repos.txt").write_text("o/r\n")

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["prcrawl", "schedule", "repos.txt", *words])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-a limt=3", "did you mean limit?"),
        ("-a shard=1/2", "use --shards"),
        ("--shards 0", "from 1 to"),
        ("-s PRCRAWL_TOKEN=hunter2", "the node's environment"),
        ("-s AWS_SECRET_ACCESS_KEY=hunter2", "the node's environment"),
        ("--node http://me:hunter2/x@127.0.0.1", "percent-encoded"),
        ("--node ftp://me:hunter2@127.0.0.1", "a node is a URL"),
        ("--node me:hunter2@127.0.0.1:0", "a node is a URL"),
        ("--node http://me:1/hunter2@127.0.0.1", "a node is a URL"),
        ("--node http://me:1?hunter2@127.0.0.1", "a node is a URL"),
        ("--nodes=http://me:hunter2@127.0.0.1", "unknown option --nodes"),
        ("--skip-node http://me:hunter2@127.0.0.1:1", "is not one of"),
    ],
)
def test_a_mistake_is_refused_before_any_job(schedule, words, message):
    status, said = schedule("--node", f"127.0.0.1:{free_ports(1)[0]}", *words.split())
    assert status == 2
    assert message in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("name", "options", "shards", "lacking"),
    [
        ("s3://feeds/a.jsonl", {}, 1, "%(repo)s"),
        ("s3://feeds/%(repo)s.jsonl", {}, 2, "%(shard)s"),
        ("a.jsonl", {"mode": "overwrite"}, 1, "%(repo)s"),
        ("a.jsonl", {}, 2, None),
        ("s3://feeds/%(repo)s.jsonl", {}, 1, None),
        ("s3://feeds/%(_job)s.jsonl", {}, 2, None),
        ("s3://feeds/%(time)s.jsonl", {}, 2, None),
    ],
)
def test_jobs_may_not_replace_each_others_feed(schedule, tmp_path, name, options, shards, lacking):
    (tmp_path / "repos.txt").write_text("o/r\no/s\n")
    words = ["-s", f"FEEDS={json.dumps({name: options})}", f"--shards={shards}"]
    status, said = schedule("--node", f"127.0.0.1:{free_ports(1)[0]}", *words)
    assert status == (2 if lacking else 1)
    assert (f"put {lacking} in" if lacking else "no connection") in said


def test_a_node_that_never_answers_is_given_up(schedule):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        status, said = schedule(f"--node=127.0.0.1:{silent.getsockname()[1]}", "--timeout", "0.1")
    assert status == 1
    assert "no answer in 0.1 s" in said


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("<html></html>", "HTTP 200, not Scrapyd's answer"),
        (
            json.dumps({"status": "error", "message": "project 'prcrawl' not found"}),
            "scrapyd-deploy",
        ),
    ],
)
def test_a_node_that_cannot_take_a_job_is_given_up(schedule, answer, words):
    pages = {"/listjobs.json": '{"status": "ok"}', "/schedule.json": Reply(body=answer)}
    with StandIn(pages=pages) as node:
        status, said = schedule("--node", node.url)
    assert (status, words in said, "o/r: not sent" in said) == (1, True, True)


def test_the_missing_extra_is_named(schedule, monkeypatch):
    monkeypatch.setitem(sys.modules, "requests", None)
    monkeypatch.delitem(sys.modules, "prcrawl.scheduling.dispatch", raising=False)
    status, said = schedule("--node", f"127.0.0.1:{free_ports(1)[0]}")
    assert status == 1
    assert "pip install '.[scrapyd]'" in said
