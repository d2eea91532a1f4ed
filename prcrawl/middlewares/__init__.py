"""Downloader middlewares, and in `base` one spider middleware."""
