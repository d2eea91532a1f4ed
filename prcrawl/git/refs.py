"""Reads the list of refs that a site gives to git clients. It needs no git program.

The format is git's "smart" reference advertisement, which gitprotocol-http describes.
"""

import re
from dataclasses import dataclass, field

_REF = re.compile(rb"([0-9a-f]{40}|[0-9a-f]{64}) ([^\0\n]+)(?:\0(.*))?\n?", re.DOTALL)
PULL_HEAD = re.compile(r"refs/pull/([1-9][0-9]{0,8})/head")
_LENGTH = re.compile(rb"[0-9a-f]{4}")
_GREETING = b"001e# service=git-upload-pack\n0000"


@dataclass
class SiteRefs:
    """The SHA of each branch, tag and pull request's head on the site."""

    default_branch: str | None = None
    branches: dict[str, str] = field(default_factory=dict)
    # The commit that each tag leads to.
    tags: dict[str, str] = field(default_factory=dict)
    pull_heads: dict[int, str] = field(default_factory=dict)


def read_refs(body: bytes) -> SiteRefs:
    """Parse an advertisement. Raises `ValueError` unless it is one, whole to its last packet."""
    if not body.startswith(_GREETING):
        raise ValueError("the response is not a list of refs")
    refs, start = SiteRefs(), len(_GREETING)
    while body[start : start + 5] != b"0000":
        size = body[start : start + 4]
        end = start + int(size, 16) if _LENGTH.fullmatch(size) else start
        line = body[start + 4 : end]
        if end > len(body) or not ((ref := _REF.fullmatch(line)) or line == b"version 1\n"):
            raise ValueError("the list of refs is cut off or damaged")
        if ref:
            _add(refs, *((part or b"").decode(errors="replace") for part in ref.groups()))
        start = end
    return refs


def _add(refs: SiteRefs, sha: str, name: str, capabilities: str) -> None:
    if head := re.search(r"symref=HEAD:refs/heads/(\S+)", capabilities):
        refs.default_branch = head[1]
    if pull := PULL_HEAD.fullmatch(name):
        refs.pull_heads[int(pull[1])] = sha
    elif name.startswith("refs/heads/"):
        refs.branches[name.removeprefix("refs/heads/")] = sha
    elif name.startswith("refs/tags/"):
        # An annotated tag is followed by a line for its commit, whose name ends in ^{}.
        refs.tags[name.removeprefix("refs/tags/").removesuffix("^{}")] = sha
