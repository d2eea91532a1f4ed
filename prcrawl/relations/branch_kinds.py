"""Tells release branches from the branches that people work on, by their names.

The whole name must fit, because a bot's or a feature's branch often has a version in its name.
"""

import re

_CHANNEL = r"(?:releases?|rel|stable|maint|maintenance|support|lts|branch|series|version)"
_VERSION = r"[vr]?\d{1,4}(?:[._-](?:\d{1,4}|[xy])){0,3}x?"
_SUFFIX = rf"(?:[/_.-](?:{_CHANNEL}|staging|dev|devel|fixes|hotfix|patch|rc\d*))?"
_PRODUCT = r"[a-z]+(?:[_.-][a-z]+){0,3}[/_.-]?"
_CERTAIN = re.compile(
    rf"""(?:{_CHANNEL}[/_.-]?){{1,2}}{_VERSION}{_SUFFIX}
    |releases?[/_-]{_PRODUCT}(?=v?\d+\.){_VERSION}{_SUFFIX}
    |(?!\d{{3,}}$){_VERSION}{_SUFFIX}
    |{_CHANNEL}(?:/[a-z]+)?|[a-z]+-(?:devel|stable|lts)""",
    re.I | re.X,
)
_LIKELY = re.compile(
    rf"""{_CHANNEL}(?:/.+|[_-]?v?\d.*|[_-](?:candidate|next))|[\w.]+-(?:stable|lts|maintenance)
    |beta|prod|production|oldstable|v?\d+
    |(?:[a-z][\w.-]*[_-]|[a-z]+)?\d+(?:[._-](?:\d+|[xy]))+{_SUFFIX}""",
    re.I | re.X,
)
_POSSIBLE = re.compile(
    rf"[a-z]+(?:[_-][a-z]+)?|(?:{_CHANNEL}[/_-])?[a-z]+[/_-]?{_VERSION}{_SUFFIX}", re.I
)
_WORK_WORD = re.compile(
    r"""(?<![a-z])(?:feat|features?|(?:bug|hot)?fix(?:es)?|bug|issue|patch|pr|wip|te?mp|tests?|try
    |scratch|sandbox|draft|demo|poc|spike|debug|experiment(?:s|al)?|topic|old|backup|backports?|bp
    |cherry|(?:cherry)?pick|revert|bump|update|upgrade|prepare|notes|add|remove|refactor|chore|ci
    |docs?|pages|dependabot|renovate|mergify|patchback)(?![a-z])""",
    re.I | re.X,
)
# In `1.2-fixes` the last word says what the series takes, and not what someone works on.
_WORD_AFTER_VERSION = re.compile(r"(?<=[\dx])[/_.-](?:fixes|hotfix|patch)$", re.I)


def is_certainly_release(name: str) -> bool:
    """Whether the name alone settles it, as `1.x`, `release-3.7` and `stable/zed` do."""
    return _fits(_CERTAIN, name)


def is_likely_release(name: str) -> bool:
    """Whether to take it for one where its commits are not known, as with `numpy-2.0` or `beta`."""
    return is_certainly_release(name) or _fits(_LIKELY, name)


def is_possibly_release(name: str) -> bool:
    """Whether its commits could show it to be one, as with the code name `jazzy`."""
    return is_likely_release(name) or _fits(_POSSIBLE, name)


def _fits(pattern: re.Pattern[str], name: str) -> bool:
    is_work = _WORK_WORD.search(_WORD_AFTER_VERSION.sub("", name))
    return not is_work and bool(pattern.fullmatch(name))
