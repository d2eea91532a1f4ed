"""Which gaps in a pull request's page count against the release gate."""

from prcrawl.items import EXPECTED_CAUSES, Cause

# Review threads hold no cross-reference, label or bot's comment.
_HARMLESS_PARTS = frozenset({"thread", "conversations"})


def could_hide_backport(part: str, cause: Cause) -> bool:
    """Whether the unread part could hold a backport, or a request for one."""
    # No crawl can read the commits past the site's cap, and they hold no request.
    is_past_cap = part == "commits" and cause in EXPECTED_CAUSES
    return part not in _HARMLESS_PARTS and not is_past_cap
