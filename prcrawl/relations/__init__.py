"""Finds backports, reverts and other relations in the text and events of pages.

It works in two steps. First, `stated` lists what one page says, with no look at any other. It reads
words with `comments` and the package `text`. Second, the store joins the statements of all pages:
`join` resolves their ends and adds what titles imply, and `pairs` merges those with the same ends.

`labels` and `comments` also read the requests for backports.
"""

from prcrawl.relations.text import Statement, read, read_relands

__all__ = ["Statement", "read", "read_relands"]
