"""Opens a page in Chromium. `renderer` imports the rest, and so Playwright, only on first need."""
