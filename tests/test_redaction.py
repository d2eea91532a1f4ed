"""No secret is written anywhere, however it arrived."""

import base64
import gzip
import json
import socket

import pytest
from scrapy.settings import Settings

from prcrawl.arguments import DECLARED, parse_arguments
from prcrawl.errors import BadArgumentError
from prcrawl.redaction import without_credentials
from tests.helpers.running import crawl_words
from tests.standin import Reply, Repo, StandIn, pull

SECRET = "s3cr3tvalue0123"
URLS = [
    f"https://x-access-token:{SECRET}@github.com/o/r.git",
    f"https://{SECRET}@github.com/o/r",
    f"https://me:a/{SECRET}@github.com/o/r",
    f"https://me@example.com:{SECRET},b@github.com/o/r",
    f"{SECRET}@github.com/o/r",
    f"me:{SECRET}@github.com:o/r.git",
    f"https://github.com/o/r?token={SECRET}",
    f"https://github.com/o/r/pulls?q=a&access_token={SECRET}#top",
]


@pytest.fixture
def refusing():
    """The address of a socket of our own that takes no connection."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


def assert_nowhere(user, *texts, secret=SECRET):
    files = [path for path in user.folder.rglob("*") if path.is_file()]
    assert [path for path in files if secret.encode() in bytes(path) + path.read_bytes()] == []
    assert secret not in "".join(texts)


@pytest.mark.parametrize("url", URLS)
def test_a_url_with_a_secret_names_its_repository(url):
    arguments = parse_arguments({"repo": f"a/b,{url},git@github.com:c/d"}, Settings())
    assert [each.name for each in arguments.repo] == ["a/b", "o/r", "c/d"]
    assert SECRET not in repr(arguments)


@pytest.mark.parametrize("url", URLS)
def test_no_argument_and_no_list_quotes_a_secret(url, tmp_path):
    (tmp_path / "list").write_text(f'"{url.replace("o/r", "o")}"\n')
    cases = [{name: url} for name in DECLARED] + [{url: "1"}, {"repos_file": tmp_path / "list"}]
    for given in [*cases, {"repo": url.replace("o/r", "o")}]:
        try:
            shown = parse_arguments({"repo": "o/r"} | given, Settings()).given
        except BadArgumentError as error:
            shown = error
        assert SECRET not in str(shown)


@pytest.mark.parametrize(
    "text",
    [
        "ssh://git@github.com/o/r",
        "https://github.com/a/b,git@github.com:c/d",
        "http://localhost:8000/o/r@abc123",
        "o/r@abc123 by me@example.com",
        "https://github.com/o/r/pulls?author=me&page=2",
    ],
)
def test_other_text_is_left_alone(text):
    assert without_credentials(text) == text


def test_a_crawl_through_a_proxy_writes_no_secret(user):
    def as_proxy(request, respond):
        assert request.headers["Proxy-Authorization"]
        request.path = request.path.removeprefix(github.url)
        return respond()

    with StandIn(Repo("o/r", [pull(1)]), intercept=as_proxy) as github:
        user.env["http_proxy"] = github.url.replace("//", f"//me:{SECRET}@")
        settings = {"HTTPCACHE_ENABLED": 1, "FTP_PASSWORD": SECRET, "LOG_LEVEL": "DEBUG"}
        words = crawl_words(github, URLS[0], "-O", "%(repo)s.jsonl", settings=settings)
        log = user.run(*words).stderr
    assert user.output("o/r").report["arguments"]["repo"] == "https://github.com/o/r.git"
    assert list(user.folder.rglob("request_headers"))
    assert_nowhere(user, log)
    assert_nowhere(user, log, secret=base64.b64encode(f"me:{SECRET}".encode()).decode())


@pytest.mark.parametrize("where", ["error", "refusal", "record"])
def test_a_compressed_response_that_quotes_the_token(user, where):
    def quoting(request, respond):
        reply = respond()
        if where != "record":
            body = json.dumps({"errors": [{"message": f"bad {SECRET}"}]})
            reply = Reply(200 if where == "error" else 403, body=body)
        reply.body = gzip.compress(reply.body)
        reply.headers |= {"Content-Encoding": "gzip", "X-Seen": SECRET}
        return reply

    with StandIn(
        Repo("o/r", [pull(1, title=f"bad {SECRET}")]), token=SECRET, intercept=quoting
    ) as github:
        settings = {"HTTPCACHE_ENABLED": 1, "PRCRAWL_TOKEN": SECRET, "LOG_LEVEL": "DEBUG"}
        status = int(where != "record")
        output = user.crawl(github, "o/r", source="api", settings=settings, status=status)
    assert "bad ***" in (output.log if status else output.pulls[1]["title"])
    assert_nowhere(user, output.log)


@pytest.mark.parametrize("name", ["feed.jsonl", "feed.xlsx", "feed"])
def test_a_feeds_password_is_not_shown(user, refusing, name):
    with StandIn(Repo("o/r", [pull(1)])) as github:
        feed = f"ftp://me:{SECRET}@{refusing}/{name}"
        with user.start(*crawl_words(github, "o/r", "-O", feed, "-L", "DEBUG")) as process:
            texts = process.communicate()
    assert process.returncode
    assert_nowhere(user, *texts)


@pytest.mark.parametrize(
    "words",
    [
        ["export", "o/r", f"--token={SECRET}"],
        ["crawl", URLS[0]],
        ["check", f"https://{SECRET}@github.com/o"],
        ["schedule", "list", "--node", "NODE", "-s", f"FEED_URI=ftp://me:{SECRET}@NODE/b"],
    ],
)
def test_a_mistaken_command_does_not_quote_a_secret(user, refusing, words):
    words = [word.replace("NODE", refusing) for word in words]
    (user.folder / "list").write_text("o/r")
    assert_nowhere(user, user.run(*words, status=2).stderr)
