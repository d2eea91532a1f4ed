"""What is in which release, for `shipped`, `notes` and `backports --candidates`.

All three read the store through `changes`. `on_branch` says what each branch has of one change.
"""
