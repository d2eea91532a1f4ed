"""What a tag's name says: whether it is a release, of which package, and whether it is final."""

import re
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

# The family of the tags that name no package, such as `v1.2`, or that name the repository.
MAIN = ""

# `v1.2`, `api/v1.2.0-rc.1`, `@acme/s3@1.2`, `REL_16_1` and `go1.21`, but not `latest`.
_TAG = re.compile(
    r"""(?:(?P<package>.*?)[/@_-]|(?P<word>[a-z]+?))??
    (?:v\.?)?(?P<numbers>\d{4}-\d\d-\d\d|\d{1,14}(?:[._]\d{1,14})+|\d{1,14}(?!.*\d\.\d))
    (?P<suffix>(?:[a-z+._-][\w+.-]*)?)""",
    re.X | re.A,
)
# These words say nothing of the package: `release-1.2` and `widget-rel-1.2`.
_FILLER = re.compile(r"(?:^|[/-])(?:releases?|rel|version|ver|stable|tags?|[rv])(?=$|[/-])")
# `deploy-2024.1` and `prod/1.2`, but not `tonic-build-1.2`.
_MARKER = re.compile(
    r"""(?:deploy\w*|prod|production|stag(?:e|ing)|qa|uat|nightly|daily|weekly|snapshot|canary
    |build|ci|latest|backup|archive|before|after|pre|post|te?mp|pr|issue)(?:[/-].*)?
    |.*[/-](?:deploy(?:ed|ment)?|prod|production|staging|nightly)""",
    re.X,
)
# `1.2.Final` is the release itself, where any other word makes a pre-release, as in `1.2-M1`.
_FINAL = re.compile(r"[._-](?:final|release|ga|stable|lts)|\+.*|[._-]?(?:p|pl|patch)\d+")


class TagName(NamedTuple):
    family: str
    version: Version

    @property
    def is_marker(self) -> bool:
        """Whether it marks a deployment or a build, which users do not install."""
        return bool(_MARKER.fullmatch(self.family))


def read_tag(name: str, project: str) -> TagName | None:
    """Return None for a name like `latest` or `v1.x`. `project` is the name of the repository."""
    match = _TAG.fullmatch(name.lower())
    if not match or re.match(r"[._]x\b", match["suffix"]):
        return None
    family = _FILLER.sub("", plain_name(match["package"] or match["word"] or "")).strip("/-")
    if family == plain_name(project):
        family = MAIN
    return TagName(family, _version(re.sub("[_-]", ".", match["numbers"]), match["suffix"]))


def plain_name(name: str) -> str:
    """Spell a package or a folder so that `Cuda_Core` and `cuda-core` are equal."""
    return re.sub("[_.]", "-", name.lower()).lstrip("@")


def _version(numbers: str, suffix: str) -> Version:
    if _FINAL.fullmatch(suffix):
        return Version(numbers)
    try:
        return Version(numbers + suffix)
    except InvalidVersion:
        return Version(f"{numbers}.dev0")
