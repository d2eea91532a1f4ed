"""Stops a crawl once further requests would only fail too."""

from prcrawl.items import Cause

_FIRST_PAGES = 10
_UNREADABLE_IN_A_ROW = 50
_FAILURES_IN_A_ROW = 25
# The repository is checked after this many absent pages in a row, and then after twice as many.
_ABSENT_IN_A_ROW = 5
_MOST_BETWEEN_CHECKS = 200
_OUTAGE_CAUSES = frozenset({Cause.NETWORK, Cause.TIMEOUT, Cause.TLS, Cause.HTTP})


class CircuitBreaker:
    """Watches for an outage or a changed layout, and sets `reason` when the crawl should stop.

    It is not told about pages that also failed in an earlier run. Otherwise a few pages that
    always fail would stop every run.
    """

    reason: str | None = None
    _pulls = 0
    _unreadable = 0
    _unreadable_in_a_row = 0
    _failures_in_a_row = 0
    _absent_in_a_row = 0.0
    _recheck_at: float = _ABSENT_IN_A_ROW

    @property
    def needs_recheck(self) -> bool:
        """Whether so many pages in a row were absent that the whole repository may be."""
        return self._absent_in_a_row >= self._recheck_at

    def note_absent(self, *, is_expected: bool) -> None:
        """Count an absent page. One that was expected, such as an unused number, counts less."""
        self._absent_in_a_row += 0.1 if is_expected else 1

    def note_present(self) -> None:
        self._absent_in_a_row = self._failures_in_a_row = 0
        self._recheck_at = _ABSENT_IN_A_ROW

    def note_recheck(self) -> None:
        more = min(max(self._absent_in_a_row, _ABSENT_IN_A_ROW), _MOST_BETWEEN_CHECKS)
        self._recheck_at = self._absent_in_a_row + more

    def note_pull(self, *, is_readable: bool) -> None:
        self._pulls += 1
        if is_readable:
            self._unreadable_in_a_row = 0
            return
        self._unreadable += 1
        self._unreadable_in_a_row += 1
        most_of_first = self._pulls <= _FIRST_PAGES and self._unreadable > _FIRST_PAGES / 2
        if most_of_first or self._unreadable_in_a_row >= _UNREADABLE_IN_A_ROW:
            self.reason = (
                f"the site's layout has changed: {self._unreadable} of {self._pulls} pull request "
                "pages could not be read; upgrade prcrawl, install Chromium, or use -a source=api"
            )

    def note_response(self) -> None:
        self._failures_in_a_row = 0

    def note_failure(self, cause: Cause, detail: str) -> None:
        self._failures_in_a_row += cause in _OUTAGE_CAUSES
        if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            self.reason = (
                f"the site seems to be down: {_FAILURES_IN_A_ROW} pages in a row failed ({detail})"
            )
