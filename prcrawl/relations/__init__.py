"""Finds backports, reverts and other relations in the text and events of pages.

It works in two steps. First, `stated` lists what one page says, with no look at any other. It uses
`marked`, `pushed`, `landed`, `comments` and the package `text`. Second, the store joins the
statements of all pages: `join` resolves their ends, `inferred` adds what titles imply, `pairs`
merges those with the same two ends, and `effects` applies later reverts and relands.

`labels` and `comments` also read the requests for backports, and `outlinks` what a crawl follows.
"""

from prcrawl.relations.text import Statement, read, read_relands

__all__ = ["Statement", "read", "read_relands"]
