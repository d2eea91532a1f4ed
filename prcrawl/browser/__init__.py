"""Opens a page in Chromium. Only `chromium` imports Playwright, and only when a page needs it."""
