"""The SQLite store. It holds all the SQL, and hands out typed records.

The plan derives what is left to do from what the store holds, so there is no queue to save.
"""
