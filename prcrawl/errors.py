"""The exceptions. A `PrcrawlError` reaches the user as one message and an exit status."""

from prcrawl.items import Cause


class PrcrawlError(Exception):
    """Something failed or could not be read."""

    exit_status = 1


class BadArgumentError(PrcrawlError):
    """An argument or option is wrong."""

    exit_status = 2


class FetchError(Exception):
    """A request gave no page. `cause` goes into gaps and run.json, and `detail` is for people."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.cause = Cause(cause)
        self.detail = detail

    @property
    def gap_cause(self) -> Cause:
        """The cause to record when the request was for a part of a page.

        The page itself exists, so a "not found" for its part is an error that a retry may mend.
        """
        if self.cause in (Cause.NOT_FOUND, Cause.DELETED, Cause.LEGAL):
            return Cause.HTTP
        return self.cause
