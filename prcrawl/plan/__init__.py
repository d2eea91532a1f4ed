"""Decides what to request next, from the arguments and the store. It sends and parses nothing."""
