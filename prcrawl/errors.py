"""Faults that reach the user as one message and an exit status, with no traceback."""


class PrcrawlError(Exception):
    """Something failed or could not be read."""

    exit_status = 1


class BadArgumentError(PrcrawlError):
    """The command was given wrongly."""

    exit_status = 2
