"""Recognizes the error pages that the site serves in place of the requested page.

Each is matched by its whole title, since a pull request may itself be called "Rate limit".
"""

import re
from html import unescape

from prcrawl.items import Cause

_TITLE = re.compile(rb"<title(?:\s[^>]{0,200})?>([^<]{0,300})", re.IGNORECASE)
_SITE_NAME = re.compile(r"(?: · github(?: enterprise(?: server)?)?)+$")
_CAUSE_OF_TITLE = {
    "rate limit": Cause.RATE_LIMIT,
    "too many requests": Cause.RATE_LIMIT,
    "sign in to github": Cause.LOGIN,
    "sign in to your account": Cause.LOGIN,
    "page not found": Cause.NOT_FOUND,
    "unicorn!": Cause.HTTP,
    "server error": Cause.HTTP,
}


def error_page_cause(body: bytes) -> Cause | None:
    """Return the cause that an error page stands for, or None if it is no error page."""
    match = _TITLE.search(body)
    if not match:
        return None
    words = unescape(match[1].decode(errors="replace")).lower().split()
    return _CAUSE_OF_TITLE.get(_SITE_NAME.sub("", " ".join(words)))


def is_cut_off(body: bytes) -> bool:
    """Return whether an HTML document starts but lacks its closing tag."""
    return b"<html" in body[:4096].lower() and b"</html>" not in body[-4096:].lower()
