"""Chooses a pull request's list of files among the clone's, the API's and the stored one."""

from dataclasses import dataclass

from prcrawl.items import Cause, File, Gap, Page, Pull

# The fields of a pull request that count its changes.
SIZES = ("additions", "deletions", "changed_files")


@dataclass(frozen=True)
class Diff:
    """A pull request's changes. `base_sha` is the commit that they were compared with."""

    base_sha: str
    head_sha: str
    additions: int
    deletions: int
    changed_files: int
    files: list[File]


def needs_diff(page: Page) -> bool:
    """Whether the page lacks a whole list of files, or has one that no clone has checked."""
    # Only a clone gives a page its `commits`.
    return not (_has_all_files(page) and page.commits)


def take_diff(page: Page, diff: Diff) -> None:
    """Use the clone's files, which have former paths and no cap, and its merge base.

    The site's sizes stay, and so does a whole list from the API if the clone counts otherwise.
    """
    pull = page.record
    assert isinstance(pull, Pull)
    if _has_all_files(page) and sizes_differ(pull, diff):
        return
    fill_nulls(pull, diff, "head_sha", *SIZES)
    pull.base_sha, page.files = diff.base_sha, diff.files
    _set_files_gap(pull, None)


def keep_earlier_diff(new: Page, old: Page) -> None:
    """Give a new read of the same commits the stored sizes, and the stored files if those are best.

    A list of files keeps the `base_sha` that it was compared with, and its gap if it is short.
    """
    pull, earlier = new.record, old.record
    assert isinstance(pull, Pull)
    assert isinstance(earlier, Pull)
    fill_nulls(pull, earlier, "head_sha")
    if sizes_differ(pull, earlier):
        return
    fill_nulls(pull, earlier, "base_sha", *SIZES)
    if not _has_better_files(old, new):
        return
    pull.base_sha, new.files = earlier.base_sha or pull.base_sha, old.files
    if not (old_gap := _files_gap(old)):
        _set_files_gap(pull, None)
    elif not _files_gap(new):
        # Pages never list files, so for them the gap is no failure that a retry could clear.
        _set_files_gap(pull, Gap("files", Cause.UNAVAILABLE, old_gap.url))


def _has_better_files(old: Page, new: Page) -> bool:
    if not old.files:
        return False
    if not new.files:
        return True
    if not needs_diff(old):
        return True
    return _has_all_files(old) and not _has_all_files(new)


def sizes_differ(pull: Pull, other: Pull | Diff) -> bool:
    """Whether they disagree on a size that both know."""
    return any(len({getattr(pull, name), getattr(other, name)} - {None}) > 1 for name in SIZES)


def fill_nulls(record: object, source: object, *names: str) -> None:
    """Give each of these fields that is null its value in `source`."""
    for name in names:
        if getattr(record, name, "") is None:
            setattr(record, name, getattr(source, name))


def _has_all_files(page: Page) -> bool:
    return bool(page.files) and _files_gap(page) is None


def _files_gap(page: Page) -> Gap | None:
    return next((gap for gap in page.record.gaps if gap.part == "files"), None)


def _set_files_gap(pull: Pull, gap: Gap | None) -> None:
    gaps = [other for other in pull.gaps if other.part != "files"]
    if gap:
        gaps.append(gap)
    if set(gaps) != set(pull.gaps):
        pull.gaps, pull.complete = gaps, not gaps
