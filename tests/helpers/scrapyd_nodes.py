"""Real Scrapyd processes on loopback, with the shipped configuration."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import source_from_cache
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import requests

from tests.helpers.running import ROOT, SHORT_WAITS, UNPACED, wait_until
from tests.standin import StandIn

SETTINGS = [f"{name}={value}" for name, value in (UNPACED | SHORT_WAITS).items()]


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def copy_checkout(folder):
    """Building an egg writes into the checkout, which other tests are using."""
    for name in ("prcrawl", "deploy"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "scrapy.cfg", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def scrapyd_deploy(checkout, *words):
    command = [Path(sys.executable).with_name("scrapyd-deploy"), *words]
    done = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def add_bytecode(egg):
    """Python ignores `__pycache__` in a zip file, so each job would compile all of prcrawl."""
    with ZipFile(egg, "a") as archive:
        for name in archive.namelist():
            if "__pycache__" in name:
                archive.writestr(f"{source_from_cache(name)}c", archive.read(name))


class Node:
    def __init__(self, folder, password=None, env=()):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True)
        [self.port] = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        self.auth = password and ("operator", password)
        self.env = dict(env)
        conf = (ROOT / "deploy/scrapyd.conf").read_text().replace("6800", str(self.port))
        conf = conf.replace("poll_interval = 1.0", "poll_interval = 0.1")
        if password:
            conf = conf.replace("username =", "username = operator")
            conf = conf.replace("password =", f"password = {password}")
        (self.folder / "scrapyd.conf").write_text(conf)

    def __enter__(self):
        with (self.folder / "scrapyd.log").open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "scrapyd", "--pidfile="],
                cwd=self.folder,
                env=os.environ | self.env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    def __exit__(self, *exception):
        self.kill()

    def kill(self):
        """With its job, as a power cut would."""
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def restart(self):
        self.kill()
        return self.__enter__().ready()

    def ready(self):
        def answers():
            assert self.process.poll() is None, (self.folder / "scrapyd.log").read_text()
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return True

        wait_until(answers, "Scrapyd")
        return self

    def install(self, egg):
        """Straight into its storage, before it starts, which saves an upload's trial run."""
        (self.folder / "eggs/prcrawl").mkdir(parents=True)
        shutil.copy(egg, self.folder / "eggs/prcrawl/1.egg")
        return self

    def call(self, name, **fields):
        fields = {"project": "prcrawl"} | fields
        how = {"method": "GET", "params": fields}
        if name in ("schedule", "cancel"):
            how = {"method": "POST", "data": fields}
        answer = requests.request(url=f"{self.url}/{name}.json", auth=self.auth, timeout=60, **how)
        assert answer.json()["status"] == "ok", answer.text
        return answer.json()

    def schedule(self, **arguments):
        return self.call("schedule", spider="prs", setting=SETTINGS, **arguments)["jobid"]

    def log_when_done(self, job):
        wait_until(lambda: self.call("status", job=job)["currstate"] == "finished", job)
        return self.log(job)

    def log(self, job):
        return (self.folder / f"logs/prcrawl/prs/{job}.log").read_text()


def schedule_words(github, urls, *extra):
    words = ["schedule", "repos.txt", "-a", f"base_url={github.url}", *extra]
    for flag, values in (("--node", urls), ("-s", SETTINGS)):
        words += [word for value in values for word in (flag, value)]
    return words


@contextmanager
def holding(github, after, matches=lambda number: True):
    """Answers `after` pull request pages that match, and holds the rest until the block ends."""
    seen, reached, release = [], threading.Event(), threading.Event()

    def intercept(request, respond):
        number = request.path.partition("/pull/")[2]
        if number.isdigit() and matches(int(number)):
            seen.append(number)
            if len(seen) > after:
                reached.set()
                release.wait(120)
        return respond()

    github.intercept = intercept
    try:
        yield lambda: wait_until(reached.is_set, "the crawl to get that far")
    finally:
        release.set()
        github.intercept = None


def crawl_on_three_nodes(user, repo, egg, kill_after):
    """In shards, with the node of shard 2 killed in mid-crawl, beside a single crawl."""
    (user.folder / "repos.txt").write_text(repo.name)
    with ExitStack() as stack:
        github = stack.enter_context(StandIn(repo))
        nodes = [stack.enter_context(Node(user.folder / f"node{i}").install(egg)) for i in range(3)]
        single = user.crawl(github, repo.name, output="single")
        words = schedule_words(github, [node.ready().url for node in nodes], "--shards", "3")
        with holding(github, kill_after, lambda number: number % 3 == 2) as wait_for_it:
            first = user.run(*words).stdout
            wait_for_it()
            [victim] = [node for node in nodes if f"2/3: sent to {node.url} " in first]
            shard = user.output(repo.name, victim.folder / "output/shard-2-of-3")
            wait_until((shard.folder / "run.json").exists, "the shard's store")
            victim.kill()
        killed = shard.report
        victim.restart()
        second = user.run(*words, "--wait").stdout
        requests_sent = len(github.requests) - len(single.asked)
    user.run("merge", *(node.folder / "output" for node in nodes), "--output", "merged")
    return SimpleNamespace(
        single=single,
        merged=user.output(repo.name, "merged"),
        killed=killed,
        resumed=shard.report,
        first=first,
        second=second,
        requests=requests_sent,
    )
