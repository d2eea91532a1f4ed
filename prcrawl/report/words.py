"""Wording that the views share."""

import re

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def short(item: str, repo: str) -> str:
    """`#969` or `0a1b2c3` within the repository."""
    name, at, sha = item.partition("@")
    if at:
        return sha[:7] if name.lower() == repo.lower() else f"{name}@{sha[:7]}"
    return item[len(repo) :] if item.lower().startswith(f"{repo.lower()}#") else item


def visible(text: str) -> str:
    """Control characters spelt out, so that they steer no terminal and break no line."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
