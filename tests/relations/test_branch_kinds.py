"""What a branch's name says about it."""

import pytest

from prcrawl.relations.branch_kinds import (
    is_certainly_release,
    is_likely_release,
    is_possibly_release,
)

CERTAIN = """1.x v2 release-3.6 stable/zed release/cuda-core-v1.2.1 release-branch.go1.21 28-x-y
    REL_16_STABLE 7-1-stable v20.x-staging branch_9x humble-devel series/2.x stable24 1.2-fixes
    release/1.2-hotfix"""
LIKELY = "numpy-2.0 linux-5.4.y beta release-next release/big-bang 2024"
POSSIBLE = "jazzy jane/1.2"
NEVER = """release-notes release/docs docs-1.2 wip-2.0 test-1.2 hotfix/1.2.1 release/prepare-1.2
    release-please--branches--main mergify/bp/1.x/pr-7 dependabot/pip/rich-13.7 1.x-backport-7"""


@pytest.mark.parametrize(("names", "level"), [(CERTAIN, 3), (LIKELY, 2), (POSSIBLE, 1), (NEVER, 0)])
def test_how_sure_a_name_is(names, level):
    tests = (is_certainly_release, is_likely_release, is_possibly_release)
    found = {name: sum(test(name) for test in tests) for name in names.split()}
    assert found == dict.fromkeys(names.split(), level)
