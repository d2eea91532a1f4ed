"""Subcommands of `scrapy` and `prcrawl`, a module each."""
