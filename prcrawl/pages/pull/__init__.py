"""A pull request's conversation page, and the fragments that it loads."""

from prcrawl.pages.pull.reader import PullReader, read_pull

__all__ = ["PullReader", "read_pull"]
