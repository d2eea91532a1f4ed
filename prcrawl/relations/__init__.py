"""Finds backports, reverts and other relations in the text and events of pages."""

from prcrawl.relations.text import Statement, read, read_relands

__all__ = ["Statement", "read", "read_relands"]
