"""The elements that a browser waits for and presses, and the requests that it may skip."""

import re
from urllib.parse import urlsplit

from prcrawl.pages.document import PAYLOAD, Markup, as_utf8, parse

# The element whose presence shows that each kind of page has loaded.
READY = {
    "pull": ".js-timeline-item",
    "issue": PAYLOAD,
    "commit": f"{PAYLOAD}, .commit.full-commit",
}
LOAD_MORE = "form.js-ajax-pagination"
BUTTON = "button:not([type=button]), input[type=submit]"
# The elements that "Load more" can add. Each is identified by its id, `data-gid` or text.
ROWS = (
    '.js-timeline-item, .TimelineItem, [id^="discussion_r"], .minimized-comment, '
    ".js-resolvable-timeline-thread-container"
)

_EXECUTABLE_SCRIPTS = (
    'script:not([type]), script[type=""], script[type="module"], script[type$="javascript"]'
)
# Words such as "menu" are matched only after OWNER/NAME, since a repository may be called that.
_NO_ROWS = re.compile(
    r"/(_private|_stats|collect|notifications|in-product-messaging)(/.*)?"
    r"|/[^/]+/[^/]+/(.*/)?(edit_form|hovercard|reactions|rollup|overall-count|partials/links"
    r"|\w*(menu|status|banner)\w*)(/.*)?"
)


def has_scripts(html: Markup) -> bool:
    """Return whether a response is HTML with scripts, without which a browser adds nothing.

    JSON is ruled out first, since it may quote a script tag.
    """
    if not as_utf8(html).lstrip().startswith(b"<"):
        return False
    return parse(html).css_first(_EXECUTABLE_SCRIPTS) is not None


def holds_no_rows(url: str) -> bool:
    """Return whether a URL is for analytics, a menu or the like, which add no timeline rows."""
    return _NO_ROWS.fullmatch(urlsplit(url).path) is not None
