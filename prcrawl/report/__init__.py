"""Views for people, from the store alone."""
