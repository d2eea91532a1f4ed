"""The real list, commit, issue and error pages, and small pages made for a test."""

import gzip
import json

from tests.helpers.shared import shared_path


def real_page(name):
    """The text, URL and expected values of the one manifest entry that holds `name`."""
    manifest = json.loads(shared_path("pages/manifest.json").read_text(encoding="utf-8"))
    (entry,) = (entry for entry in manifest if name in entry["file"])
    text = shared_path(f"pages/{entry['file']}").read_text(encoding="utf-8")
    return text, entry["url"], entry["expected"]


def more_manifest():
    return json.loads(shared_path("pages/more/manifest.json").read_bytes())


def more_page(name):
    """The bytes, URL and expected values of the one entry in pages/more that holds `name`."""
    (entry,) = (entry for entry in more_manifest() if name in entry["file"])
    body = shared_path(f"pages/more/{entry['file']}").read_bytes()
    body = gzip.decompress(body) if entry["file"].endswith(".gz") else body
    return body, entry["url"], entry.get("expected")


def embedding(payload):
    data = json.dumps({"payload": payload}).replace("<", "\\u003c")
    return f'<script type="application/json" data-target="react-app.embeddedData">{data}</script>'


def damaged(data):
    """Copies of decoded JSON, each with one value missing or of another shape."""
    yield from (None, True, -1, 10**30, "", "x", "http://[", [], [None], {}, {"x": []})
    if isinstance(data, dict):
        for key, value in data.items():
            yield {other: kept for other, kept in data.items() if other != key}
            yield from ({**data, key: broken} for broken in damaged(value))
    elif isinstance(data, list):
        for index, value in enumerate(data):
            yield from ([*data[:index], broken, *data[index + 1 :]] for broken in damaged(value))
