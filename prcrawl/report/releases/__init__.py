"""What is in which release: `shipped`, `notes` and `backports --candidates`."""
