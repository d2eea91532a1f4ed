"""Runs the commands of docs/guides/operating.md in order, in a shell, on a real Scrapyd node."""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest
import requests

from tests.helpers.examples import code_of
from tests.helpers.running import ROOT, TABLES, Output, User, wait_until
from tests.helpers.scrapyd_nodes import SETTINGS, add_bytecode, copy_checkout, free_ports
from tests.standin import TOKEN, Repo, StandIn, append, comment, cross_reference, cuda_python, pull
from tests.standin.api.schema import github_schema

REPO = "NVIDIA/cuda-python"
# These would install packages or change this machine's services. test_scrapyd.py checks the units.
NOT_RUN = ("python3 -m venv", ". .venv", "pip install", "systemctl", "loginctl")
NOT_COMMANDS = ("prcrawl-job ", "machine ", "[deploy:")


def commands():
    for language, block in code_of(ROOT / "docs/guides/operating.md"):
        if language != "span" and not block.startswith(NOT_COMMANDS):
            lines = block.replace("\\\n", " ").splitlines()
            yield from (line for line in lines if line and not line.startswith(NOT_RUN))


def unpaced(line):
    if line.startswith(("prcrawl crawl", "prcrawl schedule")):
        return line + "".join(f" -s {each}" for each in SETTINGS)
    if "schedule.json" in line:
        return line + "".join(f" -d setting={each}" for each in SETTINGS)
    return line


def is_idle(address):
    with suppress(requests.ConnectionError):
        status = requests.get(f"http://{address}/daemonstatus.json", timeout=60).json()
        return not (status["pending"] or status["running"])


@pytest.fixture(scope="module")
def guide(s3, tmp_path_factory):
    """The node as the guide leaves it, with a second repository in the DuckDB recipe."""
    github_schema()  # Where it is missing, skip before Scrapyd is started.
    tmp_path = tmp_path_factory.mktemp("home")
    other = Repo("o/r", [pull(1, "Один", state="merged"), pull(2, body=f"See {REPO}#969"), pull(3)])
    [port] = free_ports(1)
    address, checkout = f"127.0.0.1:{port}", copy_checkout(tmp_path / "prcrawl")
    for file in (checkout / "scrapy.cfg", checkout / "deploy/scrapyd.conf"):
        text = file.read_text().replace("poll_interval = 1.0", "poll_interval = 0.1")
        file.write_text(text.replace("6800", str(port)))
    folder, said = tmp_path, {}
    with StandIn(cuda_python(), other) as github, ExitStack() as stack:
        env = os.environ | {
            "HOME": str(tmp_path),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "GITHUB_TOKEN": TOKEN,
            "PRCRAWL_BASE_URL": github.url,
        }

        def run(written, status=0):
            nonlocal folder
            line = unpaced(written)
            shell = ["bash", "-c", line.replace("127.0.0.1:6800", address).removesuffix("&")]
            if line.startswith("cd "):
                folder = Path(shlex.split(line)[1].replace("~", str(tmp_path)))
            elif line.endswith("&"):
                node = subprocess.Popen(shell, cwd=folder, env=env, start_new_session=True)
                stack.enter_context(node)
                stack.callback(os.killpg, node.pid, signal.SIGKILL)
                wait_until(lambda: is_idle(address), "Scrapyd")
            elif line.startswith("prcrawl ") and "*" not in line:
                # These use nothing of the shell but its quotes, and a fork starts far sooner.
                words = shlex.split(shell[-1])[1:]
                said[written] = User(folder).run(*words, status=status, env=env).stdout
            else:
                done = subprocess.run(shell, cwd=folder, env=env, capture_output=True, text=True)
                assert status in (None, done.returncode), f"{written}\n{done.stdout}{done.stderr}"
                said[written] = done.stdout
            return said.get(written)

        for line in commands():
            if "emit=changes" in line:
                run("echo o/r >> repos.txt")
            run(line)
            if "emit=changes" in line:
                run(f"echo {REPO} > repos.txt")
            if line == "scrapyd-deploy":
                add_bytecode(*tmp_path.glob("prcrawl-node/eggs/prcrawl/*.egg"))
            if line.startswith("curl"):
                assert '"status": "ok"' in said[line]
                log = tmp_path / "prcrawl-node/logs/prcrawl/prs/first.log"
                wait_until(lambda log=log: log.exists() and is_idle(address), "the first job")
        yield SimpleNamespace(run=run, said=said, folder=folder, log=log, other=other)


def test_the_guide_leads_from_a_checkout_to_merged_shards(guide):
    assert "outcome=finished exit_status=0" in guide.log.read_text().splitlines()[-1]
    assert "first" in guide.said[f"prcrawl runs {REPO}"]
    assert Output(guide.folder / "merged" / REPO).selected


def test_duckdb_equals_the_tables_after_each_night_even_if_an_upload_was_lost(guide, s3):
    [schedule] = [line for line in commands() if "emit=changes" in line]
    [load] = [line for line in commands() if "load_changes.py" in line]
    assert guide.said[load].count(" changed\n") == 2
    assert_copy_is_exact(guide.folder)
    assert guide.run(load) == ""

    # Only the small repository changes from here on.
    guide.run("echo o/r > repos.txt")
    repo = guide.other
    append(repo.items[2], comment("Later"))
    guide.run(f"{schedule} -s AWS_ACCESS_KEY_ID=unknown", status=1)
    cut_short = f"changes/{datetime.now(UTC):%Y-%m-%dT%H-%M-%S}/o/r/pulls.jsonl"
    s3.put_object(Bucket="feeds", Key=cut_short, Body=b'{"id": "o/r#1"}')
    assert guide.run(load, status=1) == ""

    repo.add(pull(4, "[1.x] Один", "Backport of #1", "merged", "1.x"))
    append(repo.items[1], cross_reference(4))
    del repo.items[3]
    # A known pull request counts as gone only when it is missing twice.
    guide.run(f"{schedule} -a refresh=all", status=None)
    guide.run(schedule)
    guide.run(load)
    assert_copy_is_exact(guide.folder)
    with duckdb.connect(guide.folder / "prs.duckdb") as db:
        assert db.sql("SELECT id FROM pulls WHERE gone_at IS NOT NULL").fetchall() == [("o/r#3",)]
        assert db.sql("FROM events WHERE item = 'o/r#2' AND body = 'Later'").fetchall()
        assert db.sql("FROM relations WHERE source = 'o/r#4' AND target = 'o/r#1'").fetchall()


def assert_copy_is_exact(folder):
    """Compare every column but the fetch time, which does not count as a change."""
    with duckdb.connect(folder / "prs.duckdb") as db:
        for repo, table in product((REPO, "o/r"), TABLES):
            columns = db.sql(f"SELECT column_name, column_type FROM (DESCRIBE {table})").fetchall()
            types = {name: type_ for name, type_ in columns if name not in ("crawl", "fetched_at")}
            names = ", ".join(f'"{name}"' for name in types)
            path = str(folder / "output" / repo / f"{table}.jsonl")
            stored = "read_json(?, format = 'newline_delimited', columns = ?)"
            rows = f"SELECT to_json(row) FROM (SELECT {names} FROM {{}}) row ORDER BY ALL"
            expected = db.execute(rows.format(stored), [path, types]).fetchall()
            copied = db.execute(rows.format(f"{table} WHERE crawl = ?"), [repo.lower()]).fetchall()
            assert copied == expected, (repo, table)
            assert copied or table != "pulls"
