"""Spiders request pages and hand them to a parser. They hold no selector and no SQL."""
