"""Downloader middlewares, and in `items` one spider middleware."""
