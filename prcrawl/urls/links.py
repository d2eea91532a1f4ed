"""One spelling for each URL, and what it leads to."""

import re
from functools import lru_cache
from urllib.parse import unquote_plus, urljoin, urlsplit

from w3lib.url import canonicalize_url, safe_url_string

from prcrawl.items import LinkKind
from prcrawl.urls.refs import GITHUB, REPO_PATTERN, Ref, host_of, origin_of, ref_of_path

_SIGN_IN_PAGES = frozenset({"join", "login", "session", "sessions", "signup"})
_APP_PAGES = frozenset({"apps", "github-apps"})
# First path segments that belong to the site, and so to no account.
_SITE_PAGES = _SIGN_IN_PAGES | _APP_PAGES | {
    "account", "advisories", "api", "assets", "codespaces", "contact", "dashboard", "discussions",
    "enterprises", "explore", "gist", "issues", "logout", "marketplace", "new", "notifications",
    "organizations", "orgs", "password_reset", "pulls", "search", "settings", "site", "stafftools",
    "stars", "topics", "trending", "user-attachments", "users", "watching",
}  # fmt: skip
# On Enterprise Server an organisation may well be called `platform`.
_GITHUB_COM_PAGES = _SITE_PAGES | {
    "about", "accelerator", "blog", "business", "collections", "copilot", "customer-stories",
    "education", "enterprise", "events", "features", "git-guides", "home", "mcp", "mobile",
    "models", "newsroom", "nonprofit", "open-source", "partners", "personal", "plans", "platform",
    "premium-support", "pricing", "readme", "resources", "security", "site-map", "sitemap",
    "social-impact", "solutions", "spark", "sponsors", "team", "trust-center", "why-github",
}  # fmt: skip

_ACCOUNT = re.compile(r"[A-Za-z0-9][\w-]*", re.ASCII)
_REPO_PATH = re.compile(rf"/({REPO_PATTERN})(?:[/?#]|$)", re.ASCII)
_KIND_OF_ANCHOR: tuple[tuple[re.Pattern[str], LinkKind], ...] = (
    (re.compile(r"(?:issue-|issuecomment-|commitcomment-|discussion_r|r)\d+"), "comment"),
    (re.compile(r"pullrequestreview-\d+"), "review"),
    (re.compile(r"(?:event|commits-pushed|ref-(?:issue|pullrequest|commit))-\w+"), "event"),
    (re.compile(r"diff-.*"), "file"),
)
_KIND_OF_SECTION: dict[str, LinkKind] = {
    "blame": "file",
    "blob": "file",
    "files": "file",
    "raw": "file",
    "compare": "compare",
    "labels": "label",
    "milestone": "milestone",
    "milestones": "milestone",
    "tree": "branch",
}
# A branch's name may hold slashes, so only these are known to end where a folder begins.
_FOLDER = re.compile(r"(?:[0-9a-f]{40}|HEAD|main|master)/.+")
_FULL_SHA = re.compile(r"[0-9a-f]{40}")
_SEARCH_FILTER = re.compile(r"(?:^|[=\s])(label|milestone):")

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


def repo_of_path(path: str, origin: str = GITHUB) -> str | None:
    """The repository that a path lies in."""
    match = _REPO_PATH.match(path)
    if not match:
        return None
    if _is_reserved(match[1].partition("/")[0], origin):
        return None
    return match[1].removesuffix(".git")


def is_sign_in(url: str, origin: str) -> bool:
    """Whether a canonical URL asks the visitor to sign in or up."""
    return url.removeprefix(f"{origin}/").partition("?")[0] in _SIGN_IN_PAGES


def classify(url: str, origin: str) -> tuple[LinkKind, Ref | None]:
    """What a canonical URL is, and the item that it names, seen from the site at `origin`."""
    if not url.startswith(f"{origin}/"):
        return "external", None
    address, _, anchor = url.removeprefix(origin).partition("#")
    path, _, query = address.partition("?")
    ref = ref_of_path(path)
    if ref is None or ref.kind == "discussion":
        if repo_of_path(path, origin) is None:
            return _kind_outside_repos(path, origin), None
        return _kind_inside_repo(path, query), None
    for pattern, kind in _KIND_OF_ANCHOR:
        if pattern.fullmatch(anchor):
            return kind, ref
    return ref.kind, ref


def _is_reserved(name: str, origin: str) -> bool:
    return name.lower() in (_GITHUB_COM_PAGES if origin == GITHUB else _SITE_PAGES)


def _kind_outside_repos(path: str, origin: str) -> LinkKind:
    first, _, rest = path.strip("/").lower().partition("/")
    if first in _APP_PAGES and rest:
        return "app"
    if first == "user-attachments":
        return "file"
    if rest:
        return "site"
    if _is_reserved(first, origin):
        return "site"
    if not _ACCOUNT.fullmatch(first):
        return "site"
    return "user"


def _kind_inside_repo(path: str, query: str) -> LinkKind:
    section, _, rest = "/".join(path.strip("/").split("/")[2:]).partition("/")
    if section in ("issues", "pulls") and (found := _SEARCH_FILTER.search(unquote_plus(query))):
        return _KIND_OF_SECTION[f"{found[1]}s"]
    if section == "tree":
        if _FOLDER.fullmatch(rest):
            return "file"
        if _FULL_SHA.fullmatch(rest):
            return "repo"
    if not rest:
        return "repo"
    return _KIND_OF_SECTION.get(section, "repo")


def canonical(href: str, page_url: str) -> str | None:
    """The absolute URL of a link on the page at `page_url`, or None if it leads nowhere."""
    href = href.strip()
    origin = origin_of(page_url)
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
        url = safe_url_string(urljoin(base, _own_address(href)))
        parts = urlsplit(url)
        if parts.scheme in _NO_DESTINATION:
            return None
        if not parts.hostname:
            return None
        if parts.scheme in ("http", "https") and host_of(url) == host_of(base):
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
