"""What a browser waits for, presses and may leave unloaded."""

import re
from urllib.parse import urlsplit

from prcrawl.pages.document import Markup, as_utf8, parse

_PAYLOAD = 'script[data-target="react-app.embeddedData"]'
READY = {
    "pull": ".js-timeline-item",
    "issue": _PAYLOAD,
    "commit": f"{_PAYLOAD}, .commit.full-commit",
}
LOAD_MORE = "form.js-ajax-pagination"
BUTTON = "button:not([type=button]), input[type=submit]"
# Whatever a press can add. Each is named by its id, its `data-gid` or else its text.
ROWS = (
    '.js-timeline-item, .TimelineItem, [id^="discussion_r"], .minimized-comment, '
    ".js-resolvable-timeline-thread-container"
)

_CODE = 'script:not([type]), script[type=""], script[type="module"], script[type$="javascript"]'
# Matched after OWNER/NAME, since a repository may be called anything.
_NO_ROWS = re.compile(
    r"/(_private|_stats|collect|notifications|in-product-messaging)(/.*)?"
    r"|/[^/]+/[^/]+/(.*/)?(edit_form|hovercard|reactions|rollup|overall-count|partials/links"
    r"|\w*(menu|status|banner)\w*)(/.*)?"
)


def has_scripts(html: Markup) -> bool:
    """Without any, a browser shows what plain HTTP gave. JSON may quote a script tag."""
    return as_utf8(html).lstrip().startswith(b"<") and parse(html).css_first(_CODE) is not None


def holds_no_rows(url: str) -> bool:
    """Analytics, menus, edit forms and the like."""
    return _NO_ROWS.fullmatch(urlsplit(url).path) is not None
