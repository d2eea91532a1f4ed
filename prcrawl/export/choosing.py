"""Finds the crawls that the user of `export` or `load` names."""

import re
from collections.abc import Iterable
from pathlib import Path

from prcrawl.arguments.repo_names import parse_repo
from prcrawl.errors import BadArgumentError
from prcrawl.store.folders import chosen_folders


def named_folders(root: Path, texts: Iterable[str] | None) -> list[Path]:
    """Each text holds names, URLs or `OWNER/*`, with commas between. None stands for all."""
    if texts is None:
        return chosen_folders(root)
    parts = [part.strip() for text in texts for part in text.split(",") if part.strip()]
    if not parts:
        # An unset shell variable or an empty list must not select everything.
        raise BadArgumentError("the name of the repository is empty; leave it out to take all")
    names = (part if re.fullmatch(r"[\w.-]+/\*", part) else parse_repo(part).name for part in parts)
    return chosen_folders(root, names)
