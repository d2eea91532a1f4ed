import re
import shutil
import signal

import pytest

from prcrawl.browser.renderer import could_help
from prcrawl.items import Gap, Page, Pull
from prcrawl.middlewares.host import is_on_script_host
from tests.helpers.running import User, crawl_words, wait_until
from tests.helpers.shared import skip_outside_ci
from tests.standin import Reply, Repo, StandIn, comment, commit, pull, review, thread
from tests.standin.scripted import PRESSES, Scripted

ONE_AT_A_TIME = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1}
# scrapy-playwright's own switch for the thread that it uses on Windows.
THREADED = {"_PLAYWRIGHT_THREADED_LOOP": 1}
SPIN = "<script>fetch('/o/r/spinning'); setTimeout(() => { for (;;); }, 100)</script>"


def repo():
    talk = [comment(f"Remark {number} é") for number in range(9)]
    long = [commit(), *talk, review(threads=[thread(resolved=True)])]
    return Repo("o/r", [pull(1), pull(2, timeline=long)])


def site(intercept=None):
    return StandIn(repo(), page_size=3, intercept=intercept)


def causes(output, number):
    return [gap["cause"] for gap in output.pulls[number]["gaps"]]


def program(folder, script):
    path = folder / "browser"
    path.write_text(f"#!/bin/sh\necho started >> {folder}/starts\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.fixture(scope="module")
def chromium():
    return shutil.which("chromium") or skip_outside_ci("needs chromium on PATH")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("plain"))
    user.env["PYTHONPROFILEIMPORTTIME"] = "1"
    with site(lambda request, respond: with_script(respond())) as github:
        return user.crawl(github, "o/r")


def with_script(reply):
    reply.body = reply.body.replace(b"</body>", b"<script>0</script></body>")
    return reply


@pytest.fixture(scope="module")
def rendered(chromium, tmp_path_factory):
    user = User(tmp_path_factory.mktemp("rendered"))
    with StandIn() as foreign:
        other = foreign.url
        unwanted = f"""<img src="/unwanted.png"><link rel="stylesheet" href="/unwanted.css">
            <script src="{other}/a.js"></script><iframe src="{other}/frame"></iframe><script>
            fetch('{other}/data'); fetch('/o/r/pulls?q=unwanted'); fetch('/_private/unwanted');
            fetch('/o/r/unwanted', {{method: 'POST'}}); fetch('/o/r/unwanted/edit_form');
            new WebSocket('{other.replace("http", "ws")}/live'); open('{other}/popup');
            </script>"""
        with site(Scripted({1: unwanted})) as github:
            output = user.crawl(github, "o/r", settings=ONE_AT_A_TIME | {"HTTPCACHE_ENABLED": 1})
        output.asked_elsewhere = foreign.paths()
    return output


def test_healthy_pages_do_not_even_import_playwright(plain):
    assert "selectolax" in plain.log
    assert "playwright" not in plain.log


def test_scripted_pages_give_the_plain_records(plain, rendered):
    assert rendered.contents() == plain.contents()
    assert causes(rendered, 2) == ["robots"]
    assert sum("timeline_more_items" in path for path in rendered.asked) == 2


def test_the_browser_asks_only_for_what_it_may_and_needs(rendered):
    assert rendered.asked_elsewhere == []
    assert [path for path in rendered.asked if "unwanted" in path or "tab=" in path] == []
    assert rendered.asked.count("/assets/app.js") == rendered.asked.count("/o/r/pull/1") == 1
    assert rendered.report["requests"] == len(rendered.asked)


def test_a_hung_page_and_a_press_that_brings_nothing_are_gaps(chromium, user):
    scripted = Scripted({3: SPIN})

    def intercept(request, respond):
        return Reply(404) if "more_items" in request.path else scripted(request, respond)

    with site(intercept) as github:
        github.repos[0].add(pull(3))
        waits = ONE_AT_A_TIME | THREADED | {"PRCRAWL_BROWSER_WAIT": 1, "PRCRAWL_BROWSER_TIMEOUT": 6}
        output = user.crawl(github, "o/r", settings=waits, status=1)
    assert causes(output, 3)[0] == "browser"
    assert "layout" in causes(output, 2)
    assert output.events(2)
    assert output.pulls[1]["complete"]


def test_rows_that_only_a_press_loads_are_checked_against_the_count(chromium, user):
    scripted = Scripted()

    def promising_more(request, respond):
        reply = scripted(request, respond)
        reply.body = re.sub(rb"\d+ hidden items", b"40 hidden items", reply.body)
        return reply

    with site(promising_more) as github:
        output = user.crawl(github, "o/r", prs=2, status=1)
    assert causes(output, 2) == ["count", "robots"]


def test_a_press_does_not_hide_that_fewer_rows_came_than_promised(chromium, user):
    script = f"<script>{PRESSES}</script></body>".encode()

    def intercept(request, respond):
        reply = respond()
        reply.body = re.sub(rb"\d+ hidden items", b"99 hidden items", reply.body)
        reply.body = reply.body.replace(b"</body>", script)
        return reply

    with site(intercept) as github:
        output = user.crawl(github, "o/r", prs=2, render="always", status=1)
    assert sum("timeline_more_items" in path for path in output.asked) == 4
    assert "count" in causes(output, 2)


@pytest.mark.parametrize("loop", [{}, THREADED], ids=["one loop", "threaded loop"])
def test_ctrl_c_ends_a_hung_browser(chromium, loop, user):
    with site(Scripted({1: SPIN})) as github:
        words = crawl_words(github, "o/r", prs=1, settings=loop | {"PRCRAWL_BROWSER_TIMEOUT": 9999})
        with user.start(*words) as process:
            try:
                wait_until(lambda: "/o/r/spinning" in github.paths(), "the page's script")
                process.send_signal(signal.SIGINT)
                log = process.communicate(timeout=120)[1]
            finally:
                process.kill()
    assert "Traceback" not in log
    assert user.output("o/r").report["outcome"] == "interrupted"


@pytest.mark.parametrize("render", ["auto", "always"])
def test_a_missing_browser_says_how_to_install_one(user, render):
    user.env = {"PATH": str(user.folder), "PLAYWRIGHT_BROWSERS_PATH": str(user.folder)}
    with site(Scripted() if render == "auto" else None) as github:
        output = user.crawl(github, "o/r", render=render, status=1)
    assert set(causes(output, 1)) == {"no_browser"} | ({"layout"} if render == "auto" else set())
    assert not output.pulls[1]["complete"]
    assert ["apt install" in one["detail"] for one in output.report["failures"]] == [True, True]
    assert "apt install chromium" in output.log


def test_auto_gives_up_on_a_browser_that_keeps_crashing(user):
    settings = {"PRCRAWL_BROWSER": program(user.folder, "exit 1")}
    with StandIn(Repo("o/r", map(pull, range(1, 7))), intercept=Scripted()) as github:
        output = user.crawl(github, "o/r", settings=settings, status=1)
    assert (user.folder / "starts").read_text().count("started") == 5
    assert sorted(causes(output, number)[0] for number in output.pulls) == [
        *["browser"] * 5,
        "layout",
    ]


def test_never_starts_no_browser(user):
    settings = {"PRCRAWL_BROWSER": program(user.folder, "exit 1")}
    with site(Scripted()) as github:
        output = user.crawl(github, "o/r", render="never", settings=settings, status=1)
    assert set(causes(output, 1)) == {"layout"}
    assert not (user.folder / "starts").exists()


def test_fragments_past_the_limit_are_gaps(user):
    with site() as github:
        output = user.crawl(github, "o/r", settings={"PRCRAWL_MAX_FRAGMENTS": 1}, status=1)
    assert sum("timeline_more_items" in path for path in output.asked) == 1
    assert set(causes(output, 2)) == {"too_large"}


@pytest.mark.parametrize(
    ("gap_causes", "html", "expected"),
    [
        ("layout", "<script src=a></script>", True),
        ("layout robots", "<script type=module>0</script>", True),
        ("layout", '<script type="application/json">{}</script>', False),
        ("layout", '{"body": "<script>0</script>"}', False),
        ("layout truncated", "<script>0</script>", False),
        ("robots unavailable count rate_limit network http", "<script>0</script>", False),
    ],
)
def test_which_pages_are_worth_a_browser(gap_causes, html, expected):
    gaps = [Gap("timeline", cause, "") for cause in gap_causes.split()]
    page = Page(record=Pull(id="o/r#1", url="", repo="o/r", number=1, gaps=gaps))
    assert could_help(page, html) == expected


@pytest.mark.parametrize(
    ("url", "base_url", "expected"),
    [
        ("https://github.githubassets.com/a.js", "https://github.com", True),
        ("https://assets.ghe.example/a.js", "https://ghe.example", True),
        ("http://github.githubassets.com/a.js", "https://github.com", False),
        ("https://github.githubassets.com.example/a.js", "https://github.com", False),
        ("https://github.githubassets.com@example.org/a.js", "https://github.com", False),
        ("https://assets.github.com/a.js", "https://github.com", False),
        ("https://github.githubassets.com/a.js", "https://ghe.example", False),
        ("http://assets.127.0.0.1:8000/a.js", "http://127.0.0.1:8000", False),
    ],
)
def test_the_script_host(url, base_url, expected):
    assert is_on_script_host(url, base_url) == expected
