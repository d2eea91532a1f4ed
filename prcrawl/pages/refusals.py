"""Recognizes the error pages that the site serves in place of the requested page.

Each is matched by its whole title, since a pull request may itself be called "Rate limit".
"""

import re
from html import unescape

_TITLE = re.compile(rb"<title(?:\s[^>]{0,200})?>([^<]{0,300})", re.IGNORECASE)
_SITE_NAME = re.compile(r"(?: · github(?: enterprise(?: server)?)?)+$")


def is_rate_limit(body: bytes) -> bool:
    return _title(body) in ("rate limit", "too many requests")


def is_login(body: bytes) -> bool:
    return _title(body) in ("sign in to github", "sign in to your account")


def is_not_found(body: bytes) -> bool:
    return _title(body) == "page not found"


def is_server_error(body: bytes) -> bool:
    return _title(body) in ("unicorn!", "server error")


def _title(body: bytes) -> str:
    """Return the page's title in lower case, without the site's name."""
    match = _TITLE.search(body)
    if not match:
        return ""
    words = unescape(match[1].decode(errors="replace")).lower().split()
    return _SITE_NAME.sub("", " ".join(words))


def is_cut_off(body: bytes) -> bool:
    """Return whether an HTML document starts but lacks its closing tag."""
    return b"<html" in body[:4096].lower() and b"</html>" not in body[-4096:].lower()
