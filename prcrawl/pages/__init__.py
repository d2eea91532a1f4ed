"""HTML to records: pure functions, and all knowledge of GitHub's markup."""
