"""A pull request's conversation page, and the fragments that it loads."""

from prcrawl.pages.pull.fragments import Fragment
from prcrawl.pages.pull.reader import PullReader, read_pull

__all__ = ["Fragment", "PullReader", "read_pull"]
