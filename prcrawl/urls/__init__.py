"""The one place that reads and writes GitHub's URLs and prcrawl's ids."""

from prcrawl.urls.links import canonical, classify, is_sign_in, repo_of_path
from prcrawl.urls.refs import (
    GITHUB,
    REPO_PATTERN,
    Ref,
    RefKind,
    commit_id,
    host_of,
    number_id,
    origin_of,
    parse_id,
    ref_of,
    ref_of_path,
    same_repo,
)

__all__ = [
    "GITHUB",
    "REPO_PATTERN",
    "Ref",
    "RefKind",
    "canonical",
    "classify",
    "commit_id",
    "host_of",
    "is_sign_in",
    "number_id",
    "origin_of",
    "parse_id",
    "ref_of",
    "ref_of_path",
    "repo_of_path",
    "same_repo",
]
