"""Notices when going on would only ask the site for more pages that cannot be read."""

_FIRST_PAGES = 10
_UNREADABLE_IN_A_ROW = 50
_FAILURES_IN_A_ROW = 25
_OUTAGE_CAUSES = frozenset({"network", "timeout", "tls", "http"})


class Health:
    """Told of first tries only, so that pages which always fail do not stop every run."""

    def __init__(self) -> None:
        self.verdict: str | None = None
        self._pulls = 0
        self._unreadable = 0
        self._unreadable_in_a_row = 0
        self._failures_in_a_row = 0

    def read_pull(self, *, is_readable: bool) -> None:
        self._pulls += 1
        self._unreadable += not is_readable
        self._unreadable_in_a_row = 0 if is_readable else self._unreadable_in_a_row + 1
        most_of_first = self._pulls <= _FIRST_PAGES and self._unreadable > _FIRST_PAGES / 2
        if most_of_first or self._unreadable_in_a_row >= _UNREADABLE_IN_A_ROW:
            self.verdict = self.verdict or (
                f"the site's layout has changed: {self._unreadable} of {self._pulls} pull request "
                "pages could not be read; upgrade prcrawl, install Chromium, or use -a source=api"
            )

    def answered(self) -> None:
        self._failures_in_a_row = 0

    def failed(self, cause: str, detail: str) -> None:
        self._failures_in_a_row += cause in _OUTAGE_CAUSES
        if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            self.verdict = self.verdict or (
                f"the site seems to be down: {_FAILURES_IN_A_ROW} pages in a row failed ({detail})"
            )
