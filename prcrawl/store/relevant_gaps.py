"""Which gaps in a pull request's page count against the release gate."""

from prcrawl.items import EXPECTED_CAUSES, Cause

# These hold no label, description or comment that is read for requests, and no reference from
# the repository's own pull requests or commits. Any part that is not named here counts.
_HARMLESS_PARTS = frozenset(
    {"thread", "conversations", "commit_comments", "reviewers", "assignees", "project"}
    | {"details", "closes", "files", "reactions"}
)
# These are harmless only for the given causes, which no further crawl can clear.
_HARMLESS_CAUSES = {
    # The commits past the site's cap.
    "commits": EXPECTED_CAUSES,
    # A review that a maintainer has hidden from visitors.
    "review": {Cause.UNAVAILABLE},
    # An older server lists only the reviews that are on the timeline.
    "reviews": {Cause.UNAVAILABLE},
    # An older server does not say whether a pull request is a draft.
    "header": {Cause.UNAVAILABLE},
    # What a visitor or the token may not see is an issue, or is in another repository.
    "reference": {Cause.FORBIDDEN, Cause.UNAVAILABLE},
}


def could_hide_backport(part: str, cause: Cause) -> bool:
    """Whether the unread part could hold a backport, or a request for one."""
    # A token that can read a pull request is shown its labels, comments and backports, so what
    # GitHub counts and never lists is something else.
    if cause == Cause.UNLISTED:
        return False
    return part not in _HARMLESS_PARTS and cause not in _HARMLESS_CAUSES.get(part, ())
