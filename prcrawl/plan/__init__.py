"""What to ask for next, decided from the arguments and the store. It sends nothing itself."""
