"""A commit's message, from the HTML that GitHub makes of it."""

import re

from selectolax.lexbor import LexborNode

from prcrawl.pages.document import parse, tidy
from prcrawl.urls import canonical, classify, origin_of

_ELLIPSIS = "…"
_SHORT_SHA = re.compile(r"(\S+@)?[0-9a-f]{7,40}")
# A fork's page writes `owner#1`, which does not say which repository is meant.
_OWNER_AND_NUMBER = re.compile(r"[\w-]+#[0-9]+")


def read_message(headline_html: str, body_html: str, page_url: str) -> str:
    """Rebuild a commit's message from its rendered headline and body."""
    headline = tidy(_source_text(headline_html, page_url))
    body = _source_text(body_html, page_url).strip("\r\n").rstrip()
    # GitHub cuts a long first line and continues it in the body.
    if headline.endswith(_ELLIPSIS) and body.startswith(_ELLIPSIS):
        return headline.removesuffix(_ELLIPSIS) + body.removeprefix(_ELLIPSIS)
    return f"{headline}\n\n{body}" if body else headline


def _source_text(html: str, page_url: str) -> str:
    """Convert rendered HTML back to the text that its author wrote."""
    # Outside a `pre`, the parser would drop the indentation of the first line.
    tree = parse(f"<pre>{html}")
    for anchor in tree.css("a[href]"):
        anchor.replace_with(_link_source(anchor, page_url))
    for code in tree.css("code:not(code code)"):
        code.replace_with(f"`{code.text()}`")
    for line_break in tree.css("br"):
        line_break.replace_with("\n")
    return tree.body.text() if tree.body else ""


def _link_source(anchor: LexborNode, page_url: str) -> str:
    """Return the full form of a link that GitHub shows shortened."""
    text = anchor.text()
    url = canonical(anchor.attributes["href"] or "", page_url)
    if url is None:
        return text
    kind, ref = classify(url, origin_of(page_url))
    if kind == "commit" and ref and (short := _SHORT_SHA.fullmatch(text)):
        return (short[1] or "") + ref.sha
    if kind in ("pull", "issue") and ref and _OWNER_AND_NUMBER.fullmatch(text):
        return ref.id
    return url if kind in ("comment", "review", "compare", "file") or _ELLIPSIS in text else text
