"""Tells the branches that a project keeps and releases from those that people work on."""

import re
from collections.abc import Collection

from prcrawl.branch_names import is_release_branch, may_be_release_branch
from prcrawl.git.clone import Clone
from prcrawl.git.objects import Objects

_TRUNK_NAMES = {"main", "master", "trunk", "develop", "development", "devel", "next"}
_COMMITS_TO_READ = 200


def long_lived(clone: Clone, objects: Objects, also: Collection[str]) -> list[str]:
    """Return the long-lived branches: the trunk, then the others in natural order."""
    known = {clone.trunk, *filter(has_release_name, clone.branches)} & clone.branches.keys()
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

    possible = filter(may_be_release_branch, clone.branches.keys() - known)
    found = known | set(filter(has_releases, possible)) | (clone.branches.keys() & set(also))
    return sorted(found, key=lambda name: (name != clone.trunk, natural_key(name)))


def has_release_name(name: str) -> bool:
    """Whether the name alone shows a branch to be long-lived."""
    return name.lower() in _TRUNK_NAMES or is_release_branch(name)


def natural_key(name: str) -> list[str]:
    """A sort key that puts `3.9` before `3.10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
