"""Show one page's summary, meta tags and links, from its URL or a saved file."""

import argparse
import json
import re
import sys
from codecs import BOM_UTF8
from dataclasses import asdict
from email import message_from_bytes
from email.message import Message
from pathlib import Path

from w3lib.encoding import html_to_unicode

from prcrawl.cli.base import Command
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.inspection import inspect_page, with_saved_address
from prcrawl.spiders.fetch import fetch_page
from prcrawl.urls import GITHUB, parse_id, ref_of_path

MAX_FILE_BYTES = 50 * 1024 * 1024

_WEB_URL = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?(?:[/?#]\S*)?", re.I)
_HOST_AND_PATH = re.compile(r"[\w-]+(?:\.[\w-]+)+(?::\d{1,5})?/\S*")


class InspectCommand(Command):
    def syntax(self) -> str:
        return "URL|FILE|OWNER/NAME#N [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
        parser.add_argument(
            "--base-url", metavar="URL", help="where requests go ($PRCRAWL_BASE_URL, or GitHub)"
        )

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) != 1 or not args[0].strip():
            raise BadArgumentError("expected one page: its URL, a saved file or OWNER/NAME#N")
        if url := page_url(args[0]):
            assert self.crawler_process is not None
            inspection = inspect_page(*fetch_page(self.crawler_process, url, opts.base_url))
        else:
            inspection = inspect_page(read_saved(Path(args[0])))
        if opts.json:
            print(json.dumps(asdict(inspection), indent=2))
        else:
            # Every command's module is loaded at each start, and rich is slow to load.
            from prcrawl.report.page_view import print_inspection

            print_inspection(inspection, sys.stdout)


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
    return GITHUB + path if ref_of_path(path) else None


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
    is_mhtml = "MIME-Version" in archive or archive.is_multipart()
    html = _page_in(archive, path) if is_mhtml else html_to_unicode(None, body)[1]
    if not html.strip():
        raise PrcrawlError(f"{path} is empty")
    if "<" not in html or "\0" in html[:1024]:
        raise PrcrawlError(f"{path} is not an HTML page")
    return html


def _page_in(archive: Message, path: Path) -> str:
    """Return the page in an MHTML file, which is its first HTML part. Later ones are frames."""
    part = next((part for part in archive.walk() if part.get_content_type() == "text/html"), None)
    body = part.get_payload(decode=True) if part else None
    if not (part and isinstance(body, bytes) and body.strip()):
        raise PrcrawlError(f"{path} is an MHTML file with no HTML page in it")
    html = html_to_unicode(str(part["Content-Type"]), body)[1]
    address = "".join(str(part.get("Content-Location", "")).split())
    return with_saved_address(html, address) if address else html
