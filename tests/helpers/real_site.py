"""The real saved pages, at their own addresses."""

import json

from tests.helpers.shared import shared_path


def real_pages():
    """Paths and bodies for a stand-in's `pages`, and each path's manifest entry."""
    pages, entries = {}, {}
    for folder in ("pages", "pages/pull"):
        for entry in json.loads(shared_path(f"{folder}/manifest.json").read_bytes()):
            if entry["url"]:
                path = entry["url"].removeprefix("https://github.com")
                pages[path] = shared_path(f"{folder}/{entry['file']}").read_bytes()
                entries[path] = entry
    return pages, entries
