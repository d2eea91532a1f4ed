"""Hands jobs to Scrapyd nodes, which queue and run them."""
