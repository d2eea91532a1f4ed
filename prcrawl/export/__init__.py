"""Writes the stored tables in other formats, and works out the tables for studies."""
