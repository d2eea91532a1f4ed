"""What a branch's name says about it, and which branch a name in a label or command means.

The whole name must fit a pattern, because a bot's or a feature's branch often has a version too.
"""

import re
from collections.abc import Iterable

# A request for one branch or more, whichever they are, and a request for every release branch.
ANY = "any branch"
ALL = "all branches"
# What is taken for the trunk where the default branch is not known.
USUAL_TRUNKS = frozenset({"main", "master", "trunk"})
_DEVELOPMENT = USUAL_TRUNKS | {"dev", "devel", "develop", "development", "next", "unstable"}

_CHANNEL = r"(?:releases?|rel|stable|maint|maintenance|support|lts|branch|series|version)"
# `2`, `v1.2`, `28-x-y` and `9x`.
_VERSION = r"[vr]?\d{1,4}(?:[._-](?:\d{1,4}|[xy])){0,3}x?"
# `1.2` and `5.4.y`, but not `2`.
_DOTTED = r"\d+(?:[._-](?:\d+|[xy]))+"
# `-stable`, `-staging` or nothing.
_STAGE = rf"(?:[/_.-](?:{_CHANNEL}|staging|dev|devel|fixes|hotfix|patch|rc\d*))?"

# `1.x`, `stable24` and `REL_16_STABLE`, but not `widget-2.0`.
_SERIES = rf"(?:{_CHANNEL}[/_.-]?){{0,2}}{_VERSION}{_STAGE}"
_RELEASE_NAMES = (
    # A long number is an issue's, unless it is a year: `2024`, but not `1234`.
    rf"(?!\d{{3,}}$){_SERIES}|20\d\d",
    # `widget-2.0` and `go1.21`, but not `widget-2` or `jane/1.2`.
    rf"(?:[a-z][\w.-]*[_-]|[a-z]+)?{_DOTTED}{_STAGE}",
    # `stable`, `stable/zed` and `release-2024q1`, but not `release-tooling`.
    rf"{_CHANNEL}(?:/.+|[_-]?v?\d.*|[_-](?:candidate|next))?",
    # `release-branch.go1.21` and `release-widget-v1.2`, but not `release-widget`.
    rf"releases?[_-][a-z][a-z_.-]*/?{_DOTTED}{_STAGE}",
    # `humble-devel` and `zed-stable`, but not `devel`.
    r"[a-z]+-devel|[\w.]+-(?:stable|lts|maintenance)",
    r"beta|prod|production|oldstable|v\d+",
)
_POSSIBLE_NAMES = (
    # `jazzy` and `noble-numbat`, but not `make-it-faster`.
    r"[a-z]+(?:[_-][a-z]+)?",
    # `1234`, which may be a build's number.
    r"\d+",
    # `widget-2` and `jane/1.2`, but not `jane/widget-2`.
    rf"(?:{_CHANNEL}[/_-])?[a-z]+[/_-]?{_VERSION}{_STAGE}",
)
# For use within a sentence or a title, where a bare word or number is no branch. It takes `3.9`,
# `v2`, `9x` and `stable/zed`, but not `2` or `stable`.
RELEASE = (
    r"(?:(?:[a-z]{1,20}[/_-]{0,1})?v?\d{1,4}[._-](?:\d|x\b)[\w./-]{0,40}+|v\d{1,4}+|\d{1,4}x"
    r"|(?:releases?|stable|maint|maintenance|support|lts|branch)[/_-][\w./-]{1,80}+)"
)

# These are long, so `re` compiles them on first use.
_RELEASE = "|".join(_RELEASE_NAMES)
_POSSIBLE = "|".join(_POSSIBLE_NAMES)
_WORK_WORD = re.compile(
    r"""(?<![a-z])(?:feat|features?|(?:bug|hot)?fix(?:es)?|bug|issue|patch|pr|wip|te?mp|tests?|try
    |scratch|sandbox|draft|demo|poc|spike|debug|experiment(?:s|al)?|topic|old|backup|backports?|bp
    |cherry|(?:cherry)?pick|revert|bump|update|upgrade|prepare|notes|add|remove|refactor|chore|ci
    |docs?|pages|dependabot|renovate|mergify|patchback)(?![a-z])""",
    re.I | re.X,
)
# In `1.2-fixes` the last word says what the series takes, and not what someone works on.
_WORD_AFTER_VERSION = re.compile(r"(?<=[\dx])[/_.-](?:fixes|hotfix|patch)$", re.I)

_PREFIX = re.compile(rf"^(?:{_CHANNEL}(?:[/_-]|(?=\d)))?")
_SUFFIX = re.compile(r"(?:[._-][xy])*(?:[_-](?:stable|maintenance|maint|release|branch|lts))?$")
# The `5.2` of `widget-5.2` and of `widget/v5.2`.
_LAST_VERSION = re.compile(r"(?<![\d.])\d+(?:\.\d+)*$")


def is_release_branch(name: str) -> bool:
    """Whether the name is enough to tell, as `1.x`, `widget-2.0` and `stable/zed` are."""
    return bool(re.fullmatch(_RELEASE, name, re.I)) and not _is_work_branch(name)


def may_be_release_branch(name: str) -> bool:
    """Whether its commits could show it to be one, as with the code name `jazzy`."""
    if re.fullmatch(_POSSIBLE, name, re.I):
        return not _is_work_branch(name)
    return is_release_branch(name)


def is_series(name: str) -> bool:
    """Whether it names only a version, as `release/1.2` does and `numpy-2.0` does not."""
    return bool(re.fullmatch(_SERIES, name, re.I))


def is_trunk(name: str | None, default_branch: str | None) -> bool:
    """Whether it is the default branch, or has a usual name for one if that is not known."""
    if default_branch:
        return name == default_branch
    return name in USUAL_TRUNKS


def is_development_branch(name: str) -> bool:
    """Whether projects give this name to a branch where new work lands, such as `develop`."""
    return name.lower() in _DEVELOPMENT


def _is_work_branch(name: str) -> bool:
    return bool(_WORK_WORD.search(_WORD_AFTER_VERSION.sub("", name)))


def natural_key(name: str) -> str:
    """Sort names so that `v1.9` comes before `v1.10`."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name)


def newest_first(names: Iterable[str]) -> list[str]:
    """Sort branches by version, so that 3.10 comes before 3.9, with ANY last."""

    def sort_key(name: str) -> tuple[bool, list[int], str]:
        version = [-int(digits) for digits in re.findall(r"[0-9]{1,9}", name)]
        return name == ANY, [*version, 1], name

    return sorted(set(names), key=sort_key)


def _bare(name: str) -> str:
    """Strip the prefix: `release/v1.15.x` becomes `1.15.x`."""
    return re.sub(r"^v(?=\d)", "", _PREFIX.sub("", name.lower()))


def _series(name: str) -> str:
    """Strip the prefix and the suffix: `release/v1.15.x` and `release-1_15` become `1.15`."""
    return re.sub(r"(?<=\d)[_-](?=\d)", ".", _SUFFIX.sub("", _bare(name)))


def _spellings(name: str) -> list[tuple[str, str]]:
    """Return the ways to compare a name, each with its form, from the strictest to the loosest.

    So `1.15.x` prefers `release/v1.15.x` to `release/1.15`.
    """
    return [
        ("exact", name),
        ("lower", name.lower()),
        ("bare", _bare(name)),
        ("series", _series(name)),
    ]


class BranchNames:
    """The branches that exist, which can be looked up by a shortened name."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = sorted(set(names))
        self._by_spelling: dict[tuple[str, str], list[str]] = {}
        for name in self.names:
            spellings = _spellings(name)
            version = _LAST_VERSION.search(_series(name))
            if version and is_release_branch(name):
                spellings.append(("version", version[0]))
            for spelling in spellings:
                self._by_spelling.setdefault(spelling, []).append(name)

    def candidates(self, name: str) -> list[str]:
        """Return the branches that the name could mean, by the strictest comparison that fits."""
        spellings = [*_spellings(name), ("version", _series(name))]
        # The release 7.4.2 is made from the branch of 7.4, which is `7.4` sooner than `widget-7.4`.
        if release := re.fullmatch(r"(\d+\.\d+)\.\d+", _series(name)):
            spellings += [("series", release[1]), ("version", release[1])]
        for spelling in spellings:
            alike = self._by_spelling.get(spelling, ())
            if found := [branch for branch in alike if _prefixes_agree(name, branch)]:
                return found
        return []

    def column(self, name: str | None) -> str:
        """Return the only branch that the name can mean, or else the name as written."""
        if not name:
            return ANY
        found = self.candidates(name)
        return found[0] if len(found) == 1 else name


def _prefixes_agree(one: str, other: str) -> bool:
    """`1.2` may mean `release/1.2`, but `stable/1.2` may not."""
    prefixes = {_prefix(one), _prefix(other)} - {""}
    return len(prefixes) < 2


def _prefix(name: str) -> str:
    return name.lower().removesuffix(_PREFIX.sub("", name.lower())).rstrip("/_-")
