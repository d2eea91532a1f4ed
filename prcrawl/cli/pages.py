"""The commands that read single pages: `inspect` and `check`."""

import argparse
import json
import re
from codecs import BOM_UTF8
from dataclasses import asdict
from email import message_from_bytes
from email.message import Message
from pathlib import Path

from w3lib.encoding import html_to_unicode

from prcrawl.arguments.repo_names import parse_repo
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.inspection import inspect_page, with_saved_address
from prcrawl.spiders.fetch import check_repository, fetch_page, run_coroutine, site_of
from prcrawl.urls import GITHUB, parse_id, ref_of_path
from prcrawl.words import visible

MAX_FILE_BYTES = 50 * 1024 * 1024

_WEB_URL = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?(?:[/?#]\S*)?", re.I)
_HOST_AND_PATH = re.compile(r"[\w-]+(?:\.[\w-]+)+(?::\d{1,5})?/\S*")


def add_inspect_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("page", metavar="PAGE", help="its URL, a saved file or OWNER/NAME#N")
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    parser.add_argument(
        "--base-url", metavar="URL", help="where requests go ($PRCRAWL_BASE_URL, or GitHub)"
    )


def inspect(opts: argparse.Namespace) -> None:
    if not opts.page.strip():
        raise BadArgumentError("expected one page: its URL, a saved file or OWNER/NAME#N")
    if url := page_url(opts.page):
        inspection = inspect_page(*fetch_page(opts.settings, url, opts.base_url))
    else:
        inspection = inspect_page(read_saved(Path(opts.page)))
    if opts.json:
        print(json.dumps(asdict(inspection), indent=2))
    else:
        from prcrawl.report.terminal import print_inspection

        print_inspection(inspection)


def page_url(given: str) -> str | None:
    """The URL that the argument stands for, or None if it is meant as a file."""
    text = given.strip()
    if _WEB_URL.fullmatch(text):
        return text
    if "://" in text:
        raise BadArgumentError(f"{text!r} is not a web address; a saved page is given by its path")
    if Path(given).exists():
        return None
    if ref := parse_id(text):
        return GITHUB + ref.path
    if text.lower().endswith((".html", ".htm", ".mhtml", ".mht")):
        return None
    if _HOST_AND_PATH.fullmatch(text):
        return f"https://{text}"
    path = f"/{text.removeprefix('/')}"
    if ref_of_path(path):
        return GITHUB + path
    return None


def read_saved(path: Path) -> str:
    if not path.exists():
        raise BadArgumentError(f"{path}: no such file; give a saved page, a URL or OWNER/NAME#N")
    if path.is_dir():
        raise BadArgumentError(f"{path} is a folder; give one saved page")
    with path.open("rb") as file:
        body = file.read(MAX_FILE_BYTES + 1)
    if len(body) > MAX_FILE_BYTES:
        raise PrcrawlError(f"{path} is over {MAX_FILE_BYTES // 2**20} MB, too large for a page")
    archive = message_from_bytes(body.removeprefix(BOM_UTF8))
    if "MIME-Version" in archive or archive.is_multipart():
        html = _page_in(archive, path)
    else:
        html = html_to_unicode(None, body)[1]
    if not html.strip():
        raise PrcrawlError(f"{path} is empty")
    if "<" not in html or "\0" in html[:1024]:
        raise PrcrawlError(f"{path} is not an HTML page")
    return html


def _page_in(archive: Message, path: Path) -> str:
    """Return the page in an MHTML file, which is its first HTML part. Later ones are frames."""
    for part in archive.walk():
        if part.get_content_type() != "text/html":
            continue
        body = part.get_payload(decode=True)
        if not (isinstance(body, bytes) and body.strip()):
            break
        html = html_to_unicode(str(part["Content-Type"]), body)[1]
        return with_saved_address(html, "".join(str(part.get("Content-Location", "")).split()))
    raise PrcrawlError(f"{path} is an MHTML file with no HTML page in it")


def add_check_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repo", metavar="OWNER/NAME[#NUMBER]")
    parser.add_argument("--base-url", metavar="URL", help="where requests go, as in a crawl")


def check(opts: argparse.Namespace) -> int:
    repo = parse_repo(opts.repo)
    site = site_of(opts.settings, opts.base_url, repo.host)
    findings = run_coroutine(opts.settings, site, lambda spider: check_repository(spider, repo))
    verdicts = set()
    for found in findings:
        print(visible(f"{found.kind:<10}{found.verdict:<14}{found.detail}  {found.url}").rstrip())
        verdicts.add(found.verdict)
    if "does not fit" in verdicts:
        print("The site's markup has changed: upgrade prcrawl, or crawl with -a source=api.")
    return int(bool(verdicts & {"does not fit", "failed"}))
