"""Runs the commands of docs/operating.md in order, in a shell, on a real Scrapyd node."""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import requests

from tests.helpers.examples import code_of
from tests.helpers.running import ROOT, Output, wait_until
from tests.helpers.scrapyd_nodes import SETTINGS, copy_checkout, free_ports
from tests.standin import TOKEN, StandIn, cuda_python
from tests.standin.api.schema import github_schema

REPO = "NVIDIA/cuda-python"
# These would install packages or change this machine's services. test_scrapyd.py checks the units.
NOT_RUN = ("python3 -m venv", ". .venv", "pip install", "systemctl", "loginctl")
NOT_COMMANDS = ("prcrawl-job ", "machine ", "[deploy:")


def commands():
    for language, block in code_of(ROOT / "docs/operating.md"):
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


def test_the_guide_leads_from_a_checkout_to_merged_shards_and_feeds(tmp_path):
    github_schema()  # Where it is missing, skip before Scrapyd is started.
    [port] = free_ports(1)
    address, checkout = f"127.0.0.1:{port}", copy_checkout(tmp_path / "prcrawl")
    for file in (checkout / "scrapy.cfg", checkout / "deploy/scrapyd.conf"):
        text = file.read_text().replace("poll_interval = 1.0", "poll_interval = 0.1")
        file.write_text(text.replace("6800", str(port)))
    folder, said = tmp_path, {}
    with StandIn(cuda_python()) as github, ExitStack() as stack:
        env = os.environ | {
            "HOME": str(tmp_path),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "GITHUB_TOKEN": TOKEN,
            "PRCRAWL_BASE_URL": github.url,
        }
        for written in commands():
            # A folder takes the place of the bucket, which test_s3.py covers.
            line = unpaced(written).replace("s3://", f"file://{tmp_path}/")
            shell = ["bash", "-c", line.replace("127.0.0.1:6800", address).removesuffix("&")]
            if line.startswith("cd "):
                folder = Path(shlex.split(line)[1].replace("~", str(tmp_path)))
            elif line.endswith("&"):
                node = subprocess.Popen(shell, cwd=folder, env=env, start_new_session=True)
                stack.enter_context(node)
                stack.callback(os.killpg, node.pid, signal.SIGKILL)
                wait_until(lambda: is_idle(address), "Scrapyd")
            else:
                done = subprocess.run(shell, cwd=folder, env=env, capture_output=True, text=True)
                assert done.returncode == 0, f"{written}\n{done.stdout}{done.stderr}"
                said[written] = done.stdout
            if line.startswith("curl"):
                assert '"status": "ok"' in said[written]
                log = tmp_path / "prcrawl-node/logs/prcrawl/prs/first.log"
                wait_until(lambda log=log: log.exists() and is_idle(address), "the first job")
    assert "outcome=finished exit_status=0" in log.read_text().splitlines()[-1]
    assert "first" in said[f"prcrawl runs {REPO}"]
    assert Output(folder / "merged" / REPO).selected
    # Unlike an object in a bucket, the file is appended to by the second of the two commands.
    assert len((tmp_path / f"feeds/{REPO}.jsonl").read_text().splitlines()) == 2 * 5
