"""The SQLite store. What is left to do is derived from what it holds."""
