"""Crawl a GitHub repository's pull requests into tables."""

__version__ = "0.1.0"
