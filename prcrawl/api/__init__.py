"""Reads GitHub's GraphQL API into the same records that pages give.

Nothing here does I/O. The caller gives `client.Client` a function that sends a query.
"""
