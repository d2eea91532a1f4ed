"""Chooses between the clone's list of a pull request's files and the API's."""

from prcrawl.git.changes import Diff
from prcrawl.items import Page, Pull

_SIZES = ("additions", "deletions", "changed_files")


def take_diff(page: Page, diff: Diff) -> None:
    """Use the clone's files, which have former paths and no cap, and its merge base.

    The site's sizes stay, and so does a whole list from the API if the clone counts otherwise.
    """
    pull = page.record
    assert isinstance(pull, Pull)
    is_alike = all(getattr(pull, name) == getattr(diff, name) for name in _SIZES)
    if page.files and _has_all_files(page) and not is_alike:
        return
    for name in ("head_sha", *_SIZES):
        if getattr(pull, name) is None:
            setattr(pull, name, getattr(diff, name))
    pull.base_sha, page.files = diff.base_sha, diff.files
    _close_gap(pull)


def keep_earlier_diff(page: Page, old: Page) -> None:
    """Keep what a clone gave in an earlier run, if the API describes the same change again."""
    pull, earlier = page.record, old.record
    if not (isinstance(pull, Pull) and isinstance(earlier, Pull) and pull.source == "api"):
        return
    is_same = all(
        getattr(pull, name) == getattr(earlier, name)
        for name in ("head_sha", "base_ref", "commits", *_SIZES)
    )
    # Only a clone gives a page its `commits`.
    if is_same and old.commits and old.files and _has_all_files(old):
        pull.base_sha, page.files = earlier.base_sha, old.files
        _close_gap(pull)


def needs_diff(page: Page) -> bool:
    """Whether the clone may know better than the page's files, if it has any."""
    is_from_api = page.record.source == "api" and not (page.commits and _has_all_files(page))
    return is_from_api or not page.files


def _has_all_files(page: Page) -> bool:
    return not any(gap.part == "files" for gap in page.record.gaps)


def _close_gap(pull: Pull) -> None:
    gaps = [gap for gap in pull.gaps if gap.part != "files"]
    if gaps != pull.gaps:
        pull.gaps, pull.complete = gaps, not gaps
