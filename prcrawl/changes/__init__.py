"""What each branch holds of a change, and how far that answer can be trusted."""
