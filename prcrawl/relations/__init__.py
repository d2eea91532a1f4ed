"""Text and events to typed edges."""

from prcrawl.relations.text import Statement, read

__all__ = ["Statement", "read"]
