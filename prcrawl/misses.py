"""Why a request gave no page."""

from scrapy.exceptions import IgnoreRequest

from prcrawl.items import Commit, Gap, Issue, Page, Pull
from prcrawl.urls import Ref


class Miss(IgnoreRequest):
    """`cause` is the short code that gaps and run.json carry, `detail` the words for a person."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause
        self.detail = detail

    @property
    def gap_cause(self) -> str:
        """A part of a page that exists is not gone, whatever the status says."""
        return "http" if self.cause in ("not_found", "deleted", "legal") else self.cause


# Final answers about a page: they are remembered, and on a followed link they are no failure.
ABSENT_CAUSES = frozenset({"not_found", "deleted", "legal", "login", "robots"})
# The crawl is stopping, so the page is simply left for the next run.
STOPPED = "stopped"


def unread_page(ref: Ref, url: str, cause: str) -> Page:
    """A record that says only that the page is there, and why it was not read."""
    gaps = [Gap("page", cause, url)]
    if ref.sha:
        return Page(record=Commit(id=ref.id, url=url, repo=ref.repo, sha=ref.sha, gaps=gaps))
    record_type = Pull if ref.kind == "pull" else Issue
    return Page(record=record_type(id=ref.id, url=url, repo=ref.repo, number=ref.number, gaps=gaps))
