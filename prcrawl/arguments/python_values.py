"""Turns the Python values that a script passes as arguments into the text that `-a` takes."""

import os
from collections.abc import Iterable, Mapping


def as_texts(arguments: Mapping[str, object]) -> dict[str, str]:
    """Convert each value. One that is None counts as not given."""
    texts = {name: _as_text(value) for name, value in arguments.items() if value is not None}
    if texts.get("follow") == "" and not isinstance(arguments["follow"], str):
        texts["follow"] = "none"
    return texts


def _as_text(value: object) -> str:
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if isinstance(value, range) and value and value.step == 1:
        return f"{value[0]}-{value[-1]}"
    if isinstance(value, set | frozenset):
        # Sorted, so that a second run is seen to have the same arguments.
        return ",".join(sorted(map(_as_text, value)))
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(_as_text, value))
    return str(value)
