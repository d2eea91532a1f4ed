"""One spelling for each URL."""

import re
from functools import lru_cache
from urllib.parse import urljoin, urlsplit

from w3lib.url import canonicalize_url, safe_url_string

from prcrawl.urls.refs import GITHUB, host_of, origin_of

_NO_DESTINATION = frozenset({"javascript", "vbscript", "data", "mailto"})
_PLACEHOLDER = re.compile(r"\{\{[^{}]*\}\}")
# Most links are such paths, which w3lib would take far longer to leave as they are.
_PLAIN_PATH = re.compile(r"(?:/[\w-][\w.-]*)+(?:#[\w-]+)?", re.ASCII)

# GitHub serves other sites' images from a path that ends in their address, in hexadecimal.
_IMAGE_PROXY = re.compile(r"https://camo\.githubusercontent\.com/\w+/((?:[0-9a-f]{2})+)")
# An upload is served under a signed address that differs in every read.
_SIGNED_UPLOAD = re.compile(
    r"https://private-user-images\.githubusercontent\.com/\d+/\d+-([0-9a-f-]{36})\b"
)
# Bots link through these hosts so that the page they name gets no cross-reference.
_REDIRECT = re.compile(
    r"^https?://(?:redirect\.github\.com|github-redirect\.dependabot\.com|togithub\.com)(?=/)"
)

_origin_of = lru_cache(maxsize=64)(origin_of)


def canonical(href: str, page_url: str) -> str | None:
    """The absolute URL of a link on the page at `page_url`, or None if it leads nowhere."""
    href = href.strip()
    origin = _origin_of(page_url)
    if href.startswith("#"):
        href = page_url.partition("#")[0] + href
    path = href.removeprefix(origin)
    if _PLAIN_PATH.fullmatch(path):
        return origin + path
    # A link that does not depend on its page is cached once for the whole site.
    return _resolve(href, origin if href.startswith(("/", "https://")) else page_url)


@lru_cache(maxsize=4096)
def _resolve(href: str, base: str) -> str | None:
    if _PLACEHOLDER.search(href):
        return None
    try:
        parts = urlsplit(safe_url_string(urljoin(base, _own_address(href))))
        if parts.scheme in _NO_DESTINATION or not parts.hostname:
            return None
        if parts.scheme in ("http", "https") and host_of(parts.geturl()) == host_of(base):
            site = urlsplit(base)
            on_site = parts._replace(scheme=site.scheme, netloc=site.netloc)
            return canonicalize_url(on_site.geturl(), keep_fragments=True)
    except ValueError:
        return None
    # Another site may depend on the exact query and escapes, so both stay as written.
    return parts._replace(path=parts.path or "/").geturl()


def _own_address(href: str) -> str:
    """Return the address that a proxy or a redirect stands for."""
    if image := _IMAGE_PROXY.fullmatch(href):
        return bytes.fromhex(image[1]).decode(errors="replace")
    if upload := _SIGNED_UPLOAD.match(href):
        return f"{GITHUB}/user-attachments/assets/{upload[1]}"
    return _REDIRECT.sub(GITHUB, href)
