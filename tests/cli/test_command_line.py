"""What the person running a crawl sees, and what the site sees of them."""

import os
import pty
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.helpers.running import ROOT, UNPACED, crawl_words, wait_until
from tests.helpers.scrapyd_nodes import free_ports
from tests.standin import Reply, Repo, StandIn, pull

DEFAULT_PACE = dict.fromkeys(UNPACED)


def small(name="o/r", count=3):
    return Repo(name, [pull(n) for n in range(1, count + 1)])


def last_line(output):
    return output.log.strip().splitlines()[-1]


def test_scrapy_crawl_runs_in_the_checkout(tmp_path):
    with StandIn(small()) as github:
        done = subprocess.run(
            [sys.executable, "-m", "scrapy", *crawl_words(None, "o/r", output=tmp_path)],
            cwd=ROOT,
            env=os.environ | {"PRCRAWL_BASE_URL": github.url},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    assert len((tmp_path / "o/r/pulls.jsonl").read_text().splitlines()) == 3


def test_help_lists_commands_and_arguments_and_a_misspelt_command_is_named(user):
    assert "backports" in user.run().stdout
    assert "repos_file" in user.run("crawl", "-h").stdout
    assert "did you mean backports" in user.run("bakports", status=2).stderr


def test_scrapys_commands_are_offered_and_listed_once(user):
    words = user.run().stdout.replace(",", " ").split()
    for command in ("shell", "fetch", "parse", "runspider"):
        assert words.count(command) == 1
        assert f" {command} " in user.run(command, "-h").stdout


def test_a_bad_argument_is_one_line_before_any_request(user):
    with StandIn(small()) as github:
        output = user.crawl(github, "o/r", limt=3, status=2)
    assert output.log.count("\n") == 1
    assert "did you mean limit" in output.log
    assert output.asked == []


@pytest.mark.parametrize(
    ("repo", "words"),
    [("o/absent", "misspelt, deleted or private"), ("o/downloader", "robots.txt")],
)
def test_a_repository_that_cannot_be_crawled_leaves_the_last_export_alone(user, repo, words):
    export = user.folder / "prs.json"
    export.write_text("[1]")
    with StandIn(small("o/downloader")) as github:
        output = user.crawl(github, repo, "-O", export, status=1)
    assert words in last_line(output)
    assert export.read_text() == "[1]"
    assert not output.folder.exists()


def test_no_network(user):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        output = user.crawl(url, "o/r", status=1, settings={"RETRY_TIMES": 0})
    assert "cannot reach 127.0.0.1" in last_line(output)
    assert "refused" in last_line(output)


def test_an_unwritable_folder(user):
    (user.folder / "file").touch()
    with StandIn(small()) as github:
        output = user.crawl(github, "o/r", output="file/out", status=1)
    assert output.log == "prcrawl: cannot write to the folder file/out: Not a directory\n"
    assert output.asked == []


def test_the_default_pace_and_user_agent(user):
    with StandIn(small(count=1)) as github:
        user.crawl(github, "o/r", prs=1, settings=DEFAULT_PACE)
    assert github.paths() == ["/robots.txt", "/o/r/pulls", "/o/r/pull/1", "/o/r/pulls"]
    # Two pauses of a second, less whatever a busy machine delays the first request by.
    assert github.requests[2].time - github.requests[0].time > 1
    assert {each.headers["User-Agent"].split("/")[0] for each in github.requests} == {"prcrawl"}


@pytest.mark.parametrize(("path", "failure"), [("/o/r/pull/2", "offsite"), ("/o/r/pulls", None)])
def test_a_redirect_to_another_host_is_not_followed(user, path, failure):
    with StandIn(small()) as elsewhere:
        pages = {path: Reply(302, {"Location": elsewhere.url + path})}
        with StandIn(small(), pages=pages) as github:
            output = user.crawl(github, "o/r", status=1)
    assert elsewhere.requests == []
    assert "another host" in output.log
    if failure:
        assert [each["cause"] for each in output.report["failures"]] == [failure]


def test_ctrl_c_writes_what_was_read_and_a_rerun_goes_on(user):
    slow = {"DOWNLOAD_DELAY": 0.1, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}
    with StandIn(small(count=200)) as github:
        crawl = user.start(*crawl_words(github, "o/r", "-O", "prs.jsonl", settings=slow))
        wait_until(lambda: "/o/r/pull/196" in github.paths(), "a few pages")
        listening = subprocess.run(["ss", "-Hltnp"], capture_output=True, text=True).stdout
        crawl.send_signal(signal.SIGINT)
        log = crawl.communicate(timeout=60)[1]
        first = user.output("o/r")
        read = first.selected
        assert (crawl.returncode, first.report["outcome"]) == (1, "interrupted")
        assert "Traceback" not in log
        assert f"pid={os.getpid()}," in listening
        assert f"pid={crawl.pid}," not in listening
        assert 4 <= len(read) == len((user.folder / "prs.jsonl").read_text().splitlines()) < 200
        second = user.crawl(github, "o/r")
    assert second.selected == list(range(1, 201))
    assert not {f"/o/r/pull/{number}" for number in read} & set(second.asked)


def test_a_terminal_gets_a_progress_bar_and_no_log(user):
    ours, theirs = pty.openpty()
    user.env = {"TERM": "xterm", "COLUMNS": "120"}
    slow = {"DOWNLOAD_DELAY": 0.1, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}
    shown = b""
    with StandIn(small(count=25)) as github:
        with user.start(*crawl_words(github, "o/r", settings=slow), stderr=theirs) as crawl:
            os.close(theirs)
            with suppress(OSError):
                while chunk := os.read(ours, 4096):
                    shown += chunk
        os.close(ours)
    text = shown.decode()
    assert crawl.returncode == 0
    for words in ("has 25 pull requests", "s to go", "s left", "Stored in output/o/r", "Next, try"):
        assert words in text
    assert "INFO" not in text


def test_a_console_that_lacks_a_character_shows_an_escape(user):
    with StandIn(Repo("o/r", [pull(1, title="修正")])) as github:
        user.crawl(github, "o/r")
    user.env["PYTHONIOENCODING"] = "cp1252"
    assert r"\u4fee\u6b63" in user.run("show", "o/r#1").stdout


def test_the_commands_that_make_no_request_import_no_scrapy(user):
    with StandIn(small()) as github:
        user.crawl(github, "o/r")
    (user.folder / "repos.txt").write_text("o/r\n")
    # Without a clone, `notes` and `shipped` get as far as saying that they need one.
    commands = {
        "--help": 0,
        "backports o/r": 0,
        "export o/r -o tables/": 0,
        "merge output --output joined": 0,
        "notes o/r v1..v2": 1,
        "relink o/r": 0,
        "report o/r": 0,
        "runs": 0,
        f"schedule repos.txt --node 127.0.0.1:{free_ports(1)[0]}": 1,
        "shipped o/r#1": 1,
        "show o/r#1": 0,
    }
    script = """if True:
        import sys
        from prcrawl.cli import main
        for command in sys.argv[1:]:
            sys.argv = ["prcrawl", *command.split()]
            try:
                main()
            except SystemExit as stop:
                print("ended", command, stop.code, {"scrapy", "twisted"} & {*sys.modules} or "")
    """
    lines = user.python("-c", script, *commands, fresh=True).stdout.splitlines()
    assert [line.strip() for line in lines if line.startswith("ended")] == [
        f"ended {command} {status}" for command, status in commands.items()
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("backports", "give OWNER/NAME, or run this in a clone"),
        ("backports o/r o/s", "one argument too many: o/s"),
        ("export o/r --tabel=pulls", "unknown option --tabel;"),
        ("runs -s PRCRAWL_OUTPUT", "NAME=VALUE"),
    ],
)
def test_wrong_usage_is_one_line(user, words, message):
    [line] = user.run(*words.split(), status=2).stderr.splitlines()
    assert message in line


def test_options_may_stand_between_names_and_a_setting_names_the_root(user):
    with StandIn(small(), small("o/s")) as github:
        user.crawl(github, "o/r,o/s", output="kept")
    words = ["o/r", "--format", "jsonl", "o/s", "-s", "PRCRAWL_OUTPUT=kept", "--nolog"]
    assert len(user.run("export", *words).stdout.splitlines()) == 6
