"""What a branch's name says about it."""

import pytest

from prcrawl.branch_names import BranchNames, is_release_branch, may_be_release_branch

RELEASES = """1.x v2 release-3.6 stable/zed release/cuda-core-v1.2.1 release-branch.go1.21 28-x-y
    REL_16_STABLE 7-1-stable v20.x-staging branch_9x humble-devel series/2.x stable24 1.2-fixes
    release/1.2-hotfix numpy-2.0 linux-5.4.y beta release-next release/big-bang 2024
    staging-25.05"""
POSSIBLE = "jazzy 1234 jane/1.2"
NEVER = """release-notes release/docs docs-1.2 wip-2.0 test-1.2 hotfix/1.2.1 release/prepare-1.2
    release-please--branches--main mergify/bp/1.x/pr-7 dependabot/pip/rich-13.7 1.x-backport-7"""


@pytest.mark.parametrize(("names", "level"), [(RELEASES, 2), (POSSIBLE, 1), (NEVER, 0)])
def test_how_sure_a_name_is(names, level):
    tests = (is_release_branch, may_be_release_branch)
    found = {name: sum(test(name) for test in tests) for name in names.split()}
    assert found == dict.fromkeys(names.split(), level)


@pytest.mark.parametrize(
    ("name", "branches", "meant"),
    [
        ("3.1", "lts-3.1 docs-3.1", "lts-3.1"),
        ("5.2.x", "tool-core-5.2.x tool-core-15.2.x", "tool-core-5.2.x"),
        ("v7.4.0", "7.4 tool-7.4 7.40", "7.4"),
        ("7.4.2", "release/7.4.2 7.4", "release/7.4.2"),
        ("3.1", "3.1.x tool-3.1", "3.1.x"),
        ("3.1", "cli-3.1 tool-3.1", "cli-3.1 tool-3.1"),
        ("3.1", "docs-3.1 fix-3.1 jane/3.1 tool-2.3.1", ""),
        ("cli-3.1", "tool-3.1", ""),
        ("stable/3.1", "release/3.1", ""),
    ],
)
def test_a_version_finds_its_release_branch(name, branches, meant):
    assert BranchNames(branches.split()).candidates(name) == meant.split()
