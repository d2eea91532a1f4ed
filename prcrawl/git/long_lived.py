"""Tells the branches that a project keeps and releases from those that people work on."""

import re
from collections.abc import Collection

from prcrawl.git.clone import Clone
from prcrawl.git.objects import Objects

_VERSION = r"[vr]?\d{1,4}(?:[._-](?:\d{1,4}|[xy])){0,3}x?"
_KEPT = r"(?:releases?|rel|stable|maint|maintenance|support|lts|branch|series)"
_SUFFIX = rf"(?:{_KEPT}|staging|dev|devel)"
_RELEASE_NAME = re.compile(
    rf"""main|master|trunk|develop|development|devel|next|{_KEPT}
    |(?:{_KEPT}[/_.-]?){{1,2}}{_VERSION}(?:[/_.-]{_SUFFIX})?
    |(?!\d{{3,}}$){_VERSION}(?:[/_.-]{_SUFFIX})?
    |{_KEPT}/[a-z]+|[a-z]+-(?:devel|stable|lts)""",
    re.I | re.X,
)
# A name such as `jazzy` or `foo-1.2` may be a release or a feature branch, so its commits decide.
_POSSIBLE_NAME = re.compile(
    rf"[a-z]+(?:[_-][a-z]+)?|(?:{_KEPT}[/_-])?[a-z]+[/_-]?{_VERSION}(?:[_-]{_SUFFIX})?", re.I
)
_WORK_WORD = re.compile(
    r"""(?<![a-z])(?:feat|features?|(?:bug|hot)?fix(?:es)?|bug|issue|patch|pr|wip|te?mp|tests?|try
    |scratch|sandbox|draft|demo|poc|spike|debug|experiment(?:s|al)?|backup|backports?|bp|cherry
    |pick|revert|bump|update|upgrade|add|remove|refactor|chore|ci|docs?|pages|dependabot|renovate
    |mergify|patchback)(?![a-z])""",
    re.I | re.X,
)
_COMMITS_TO_READ = 200


def long_lived(clone: Clone, objects: Objects, also: Collection[str]) -> list[str]:
    """Return the long-lived branches: the trunk, then the others in natural order."""
    names = [name for name in clone.branches if not _WORK_WORD.search(name)]
    known = {clone.trunk, *filter(has_release_name, names)} & clone.branches.keys()
    known_tips = [f"^{clone.branches[name]}" for name in known]
    tagged = set(clone.tags.values())

    def has_releases(name: str) -> bool:
        """Whether it has a tag of its own, or takes backports through pull requests or `-x`."""
        tip = clone.branches[name]
        listed = clone.run(
            *("rev-list", "--first-parent", f"--max-count={_COMMITS_TO_READ}", "--stdin"),
            lines=[tip, *known_tips],
        )
        own = listed.split()
        if not own:
            return name.isalpha() and tip in tagged
        if not tagged.isdisjoint(own):
            return True
        nodes = [node for node in map(objects.commit, own) if node]
        copies = sum(bool(node.marked("copies")) for node in nodes)
        marked = sum(bool(node.marks) for node in nodes)
        return 2 * marked >= len(nodes) and (copies > 0 or name.isalpha())

    possible = [name for name in names if name not in known and _POSSIBLE_NAME.fullmatch(name)]
    found = known | set(filter(has_releases, possible)) | (clone.branches.keys() & set(also))
    return sorted(found, key=lambda name: (name != clone.trunk, natural_key(name)))


def has_release_name(name: str) -> bool:
    """Whether the name alone shows a branch to be long-lived."""
    return bool(_RELEASE_NAME.fullmatch(name)) and not _WORK_WORD.search(name)


def natural_key(name: str) -> list[str]:
    """A sort key that puts `3.9` before `3.10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
