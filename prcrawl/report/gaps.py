"""Puts the gaps of a record into words: what is missing, and why."""

from collections import defaultdict

from prcrawl.items import Cause, Record

_CONTENTS = {
    "thread": "the comments of a review thread",
    "conversations": "further threads of a review",
    "review": "the text of a review",
    "reviews": "some reviews",
    "reactions": "the counts of reactions",
    "timeline": "some comments and events",
    "folded_events": "events that the page folds into one row",
    "row": "one comment or event",
    "comment": "the text of a comment",
    "commit_comments": "comments on a commit",
    "commits": "some of the commits",
    "files": "some of the changed files",
    "reference": "a mention by another issue or pull request",
    "header": "some of the title, state and branches",
    "sidebar": "some of the labels, milestone and people",
    "body": "the description",
    "merge": "the commit that merged it",
    "branches": "the branches that hold a commit",
    "page": "most of the page",
}
_REASONS = {
    Cause.ROBOTS: "robots.txt forbids it",
    Cause.UNAVAILABLE: "the site gives a visitor no way to load it",
    Cause.FORBIDDEN: "the token may not see it",
    Cause.UNLISTED: "the API counts it, and does not list it for this token",
    Cause.LOGIN: "the site asks for a sign-in",
    Cause.COUNT: "the page has fewer rows than its own count says",
    Cause.LAYOUT: "the page's layout was not understood",
    Cause.TOO_LARGE: "it is past a limit of size",
    Cause.NO_BROWSER: "it needs a browser, and none was found",
    Cause.CLONE: "the clone is behind the site",
    Cause.BUG: "prcrawl or a component of yours raised an exception",
}


def gap_lines(record: Record) -> list[tuple[str, str | None]]:
    """Describe each kind of gap once, with how often it occurs and the URL of the first."""
    if not record.gaps and not record.complete:
        return [("the page's own counts disagree with what was read", None)]
    urls = defaultdict(list)
    for gap in record.gaps:
        urls[f"{gap.part} not read: {gap_reason(gap.cause)}"].append(gap.url)
    lines: list[tuple[str, str | None]] = []
    for words, (first, *others) in urls.items():
        times = f", {len(others) + 1:,} times" if others else ""
        lines.append((words + times, first))
    return lines


def gap_contents(part: str) -> str:
    return _CONTENTS.get(part, f"the {part.replace('_', ' ')}")


def gap_reason(cause: Cause) -> str:
    return f"{_REASONS.get(cause, 'the request failed')} ({cause})"
