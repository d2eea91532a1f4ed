"""Runs prcrawl as a person does: a command in a folder, and then the files that it left."""

import json
import os
import subprocess
import time
from pathlib import Path

from tests.helpers.forking import start_python
from tests.helpers.shared import skip_if_a_server_asked

ROOT = Path(__file__).resolve().parents[2]
TABLES = ("pulls", "events", "commits", "issues", "links", "meta", "relations")
UNPACED = {"DOWNLOAD_DELAY": 0, "AUTOTHROTTLE_ENABLED": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 16}
PACE = [word for name, value in UNPACED.items() for word in ("-s", f"{name}={value}")]
SHORT_WAITS = {"PRCRAWL_RETRY_WAIT": 0.01, "PRCRAWL_BLOCK_WAIT": 0.05}
TIMEOUT = 300


def crawl_words(server, repo, *extra, settings=(), **arguments):
    arguments = {"repo": repo, "base_url": getattr(server, "url", server)} | arguments
    words = ["crawl", "prs", *map(str, extra)]
    for flag, pairs in (("-a", arguments), ("-s", UNPACED | SHORT_WAITS | dict(settings))):
        for name, value in pairs.items():
            if value is not None:
                words += [flag, f"{name}={value}"]
    return words


class Output:
    """One repository's folder."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def table(self, name):
        with (self.folder / f"{name}.jsonl").open(encoding="utf-8") as file:
            return [json.loads(line) for line in file]

    @property
    def report(self):
        return json.loads((self.folder / "run.json").read_text(encoding="utf-8"))

    @property
    def pulls(self):
        return {pull["number"]: pull for pull in self.table("pulls")}

    @property
    def selected(self):
        return sorted(number for number, pull in self.pulls.items() if pull["selected"])

    def events(self, number):
        return [event for event in self.table("events") if event["item"].endswith(f"#{number}")]

    def edges(self, *relations):
        """Without the repository's own name: ("#2", "reverts", "#1")."""
        repo = self.report["repo"]
        return {
            (row["source"].removeprefix(repo), row["relation"], row["target"].removeprefix(repo))
            for row in self.table("relations")
            if row["relation"] in relations
        }

    def counts(self):
        return {path.stem: len(self.table(path.stem)) for path in self.folder.glob("*.jsonl")}

    def contents(self):
        """All seven tables, fetch times aside."""
        return {name: [row | {"fetched_at": None} for row in self.table(name)] for name in TABLES}


class User:
    """Runs commands in one folder, with `env` added to the environment.

    Commands are forked from a warm parent. Pass `fresh=True` to one, or set the attribute, when
    the test is about start-up or imports. Other options go to `subprocess.Popen`.
    """

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.env = {}
        self.fresh = False

    def start(self, *words, **options):
        """Starts `prcrawl WORDS`."""
        return self.start_python("-m", "prcrawl", *words, **options)

    def start_python(self, *words, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        place = {"cwd": self.folder, "env": os.environ | self.env, "fresh": self.fresh}
        return start_python(*map(str, words), **pipes | place | options)

    def run(self, *words, status=0, **options):
        """Runs `prcrawl WORDS`, and checks the exit status and that no traceback shows."""
        return self.python("-m", "prcrawl", *words, status=status, **options)

    def scrapy(self, *words, status=0, **options):
        """Runs `scrapy WORDS` in the project, which a scrapy.cfg in the folder overrides."""
        config = self.folder / "scrapy.cfg"
        if not config.exists():
            config.write_text("[settings]\ndefault = prcrawl.settings\n")
        return self.python("-m", "scrapy", *words, status=status, **options)

    def python(self, *words, status=0, input=None, **options):
        """Runs `python WORDS`: a script's path, `-c CODE` or `-m MODULE`, and its arguments."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.start_python(*words, **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=TIMEOUT)
            finally:
                process.kill()
        # Here and not only after the test, so that a shared fixture skips all of its tests.
        skip_if_a_server_asked()
        assert "Traceback" not in stderr, stderr
        assert status is None or process.returncode == status, stderr
        return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)

    def crawl(self, server, repo, *extra, status=0, **arguments):
        """The repository's output, with the run's `log` and the paths it `asked` for."""
        earlier = len(getattr(server, "requests", ()))
        done = self.run(*crawl_words(server, repo, *extra, **arguments), status=status)
        output = self.output(repo, arguments.get("output", "output"))
        output.log = done.stderr
        output.status = done.returncode
        output.asked = [request.path for request in list(getattr(server, "requests", ()))[earlier:]]
        return output

    def output(self, repo, root="output"):
        return Output(self.folder / root / (repo or ""))


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
