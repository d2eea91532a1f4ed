import io
import json
import threading
from argparse import ArgumentParser
from contextlib import redirect_stdout
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from prcrawl.cli import pages as command
from prcrawl.cli.base import parse_options
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.inspection import inspect_page
from prcrawl.report.terminal import print_inspection
from tests.helpers.shared import shared_path

URL = "https://github.com/o/r/pull/1"
LONG_URL = "https://example.org/" + "long/" * 60
PAGE = f"""<!DOCTYPE html><meta charset="utf-8"><title>Tïtle 标题</title>
<meta property="og:url" content="{URL}"><meta name="request-id" content="AB:12">
<meta property="og:title" content="Graph title"><meta name="twitter:title" content="Card title">
<meta name="description" content="Blurb"><meta property="og:description" content="Graph text">
<meta name="twitter:description" content="Card text"><meta name="twitter:site" content="@github">
<meta name="viewport" content="width=device-width">
<main><a href="/o/r/issues/2">[bold]#2[/x] :smile: \x1b[2J\x9b\u202e</a><a href="{LONG_URL}"></a>"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        body = {"/o/r/pull/1": PAGE, "/robots.txt": "User-agent: *\nDisallow: /closed"}.get(
            self.path
        )
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len((body or "").encode())))
        self.end_headers()
        self.wfile.write((body or "").encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def run(user, base_url, *args):
    user.env["PRCRAWL_BASE_URL"] = base_url
    return user.run("inspect", "-s", "DOWNLOAD_DELAY=0", *args, status=None)


def tables(html, encoding="utf-8"):
    file = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    with redirect_stdout(file):
        parse_options(ArgumentParser(), [])
        print_inspection(inspect_page(html))
    file.seek(0)
    return file.read()


def test_a_saved_file_needs_no_request(user, site, tmp_path):
    (tmp_path / "page.html").write_text(PAGE, encoding="utf-8")
    done = run(user, site.url, str(tmp_path / "page.html"), "--json")
    assert (done.returncode, done.stderr, site.paths) == (0, "", [])
    shown = json.loads(done.stdout)
    assert shown["summary"] == {
        "title": "Tïtle 标题",
        "og_title": "Graph title",
        "twitter_title": "Card title",
        "description": "Blurb",
        "og_description": "Graph text",
        "twitter_description": "Card text",
        "og_url": URL,
        "twitter_site": "@github",
        "url": URL,
        "domain": "github.com",
        "viewport": "width=device-width",
    }
    assert "request-id" in [tag["name"] for tag in shown["meta"]]
    assert [link["target"] for link in shown["links"]] == ["o/r#2", None]


def test_a_page_is_fetched_from_the_base_url_given(user, site):
    done = run(user, f"{site.url}/unused", "o/r#1", "--base-url", site.url)
    assert (done.returncode, done.stderr) == (0, "")
    assert site.paths == ["/robots.txt", "/o/r/pull/1"]
    assert "Tïtle 标题" in done.stdout


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["o/r#2"], 1, "404"),
        (["github.com/closed/r"], 1, "robots.txt"),
        ([" "], 2, "one page"),
        ([], 2, "required: PAGE"),
    ],
)
def test_a_failure_is_one_message(user, site, args, status, words):
    done = run(user, site.url, *args)
    assert (done.returncode, done.stdout) == (status, "")
    (message,) = done.stderr.splitlines()
    assert words in message


@pytest.mark.parametrize(
    ("given", "url"),
    [
        (f" {URL} ", URL),
        ("github.com/o/r/pull/1", URL),
        ("o/r#1", URL),
        ("o/r/pull/1", URL),
        ("o/r@1234abc", "https://github.com/o/r/commit/1234abc"),
        ("page.html", None),
        ("saved.d/page.mhtml", None),
        ("saved.d/page.html", None),
        ("./saved/page", None),
    ],
)
def test_what_is_a_url(given, url):
    assert command.page_url(given) == url


@pytest.mark.parametrize("given", ["https://", "http://[", "ftp://example.org/x"])
def test_a_broken_url_is_wrong_usage(given):
    with pytest.raises(BadArgumentError, match="not a web address"):
        command.page_url(given)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(tmp_path, encoding):
    (tmp_path / "page").write_text(PAGE, encoding=encoding)
    assert command.read_saved(tmp_path / "page") == PAGE


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"\xef\xbb\xbf\n", "empty"),
        (b"\x89PNG\0<", "not an HTML page"),
        (b"MIME-Version: 1.0\nContent-Type: image/png\n\n<", "no HTML page in it"),
        (b"<p>" * 50, "too large"),
    ],
)
def test_files_that_are_no_page(tmp_path, monkeypatch, body, words):
    monkeypatch.setattr(command, "MAX_FILE_BYTES", 100)
    if body is not None:
        (tmp_path / "page").write_bytes(body)
    with pytest.raises(PrcrawlError, match=words):
        command.read_saved(tmp_path / "page")


@pytest.mark.parametrize("transfer", ["quoted-printable", "base64", "8bit"])
def test_mhtml_gives_what_its_page_does(tmp_path, transfer):
    archive = EmailMessage()
    stale = PAGE.replace(URL, "https://github.com/o/r")
    archive.add_related(stale, "html", cte=transfer, headers=[f"Content-Location: {URL}#top"])
    archive.add_related('<a href="/frame">A frame</a>', "html")
    (tmp_path / "page.mhtml").write_bytes(archive.as_bytes())
    inspection = inspect_page(command.read_saved(tmp_path / "page.mhtml"))
    assert (inspection.summary["url"], inspection.summary["title"]) == (URL, "Tïtle 标题")
    assert inspection.links == inspect_page(PAGE).links


def test_the_address_that_a_browser_noted_is_preferred():
    html = "<!-- saved from url=(0028)https://github.com/o/r/pulls -->\n" + PAGE
    assert inspect_page(html).summary["url"] == "https://github.com/o/r/pulls"


def test_page_text_is_neither_markup_nor_escapes():
    shown = tables(PAGE)
    assert r"[bold]#2[/x] :smile: \x1b[2J\x9b\u202e" in shown
    assert not set(shown) & set("\x1b\x9b\u202e")


def test_a_pipe_gets_whole_values_in_any_encoding():
    shown = tables(PAGE, "ascii")
    assert LONG_URL in shown
    assert r"T\xeftle" in shown


@pytest.mark.parametrize(
    ("file", "path", "zones"),
    [
        ("pull/ArcReel__ArcReel__1817.html", "/ArcReel/ArcReel/pull/1817", {"timeline", "sidebar"}),
        ("issue/kepano__defuddle__56.html", "/kepano/defuddle/issues/56", {"timeline", "sidebar"}),
        ("commit/OctoLinker__testrepo__b0775a9.html", "/OctoLinker/testrepo/commit/", {"header"}),
        ("list/skyoxu__gametp__pulls.html", "/skyoxu/gametp", set()),
    ],
)
def test_real_pages_of_each_kind(file, path, zones):
    inspection = inspect_page(command.read_saved(shared_path(f"pages/{file}")))
    assert inspection.summary["url"].startswith(f"https://github.com{path}")
    assert {link.zone for link in inspection.links} >= zones | {"body", "chrome"}
