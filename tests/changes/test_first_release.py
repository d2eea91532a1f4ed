"""Which tags are releases, and which of them `shipped` names."""

import pytest

from prcrawl.changes.holding import Changes
from prcrawl.changes.shipped import shipped
from prcrawl.store.pages import load_page
from prcrawl.tag_names import read_tag
from tests.helpers.histories import stored
from tests.standin.git_repo import GitRepo


@pytest.fixture
def git(tmp_path):
    return GitRepo(tmp_path / "site")


def land(git, title, path=None, **more):
    files = {path: "".join(f"{title} {line}\n" for line in range(8))} if path else None
    return git.land(git.pull(title, files, **more), "squash")


def said(git, *numbers, tags=()):
    with stored(git) as changes:
        changes = Changes(changes.store, tags)
        return [shipped(changes, f"o/r#{number}").sentence for number in numbers]


@pytest.mark.parametrize(
    ("name", "family", "version"),
    [
        ("v1.2", "", "1.2"),
        ("widget-1.2.0", "", "1.2.0"),
        ("release/1.2.Final", "", "1.2"),
        ("REL_16_1", "", "16.1"),
        ("2024-01-15", "", "2024.1.15"),
        ("v1.4.0-alpha.1", "", "1.4.0a1"),
        ("v1.2-M1", "", "1.2.dev0"),
        ("v1.2.3+k3s1", "", "1.2.3"),
        ("api/v0.3.0-rc.1", "api", "0.3.0rc1"),
        ("@acme/s3@1.2", "acme/s3", "1.2"),
        ("route-53-v1.2.0", "route-53", "1.2.0"),
        ("tonic-build-1.2", "tonic-build", "1.2"),
    ],
)
def test_a_name_gives_a_family_and_a_version(name, family, version):
    tag = read_tag(name, "widget")
    assert (tag.family, str(tag.version), tag.is_marker) == (family, version, False)


def test_a_pre_release_is_named_only_while_there_is_no_final_one(git):
    land(git, "Fix the gauge")
    git.tag("1.1.0rc1")
    land(git, "Fix the dial")
    git.tag("1.1.0")
    land(git, "Fix the lamp")
    git.tag("1.2.0.dev0")
    assert said(git, 1, 3) == [
        "main: 1.1.0.",
        "main: merged, not yet released, only in the pre-release 1.2.0.dev0.",
    ]
    with stored(git) as changes:
        [row] = load_page(changes.store, "o/r#1").landings
    assert (row.first_tag, row.first_release) == ("1.1.0rc1", "1.1.0")


def test_moving_tags_and_markers_are_no_releases_unless_asked_for(git):
    git.tag("v1.0.0")
    land(git, "Fix the gauge")
    for name in ("v1", "v1.0", "latest", "deploy-2024-01-15", "prod/1.0.1", "sprint-12", "v1.x"):
        git.tag(name)
    assert said(git, 1) == ["main: merged, not yet released."]
    assert said(git, 1, tags=["deploy-*"]) == ["main: deploy-2024-01-15."]
    assert said(git, 1, tags=["latest"]) == ["main: latest."]


@pytest.mark.parametrize(
    ("folder", "prefix"),
    [
        ("gauge", "gauge-v"),
        ("big_gauge", "big-gauge-"),
        ("tools/gauge", "tools/gauge/v"),
        ("packages/gauge", "@acme/gauge@"),
        ("crates/gauge", "r-gauge-v"),
        ("src/dial", "v"),
    ],
)
def test_the_release_is_of_the_package_that_has_the_files(git, folder, prefix):
    git.tag(f"{prefix}1.0")
    land(git, "Fix the gauge", f"{folder}/fix")
    land(git, "Fix the dial", "dial/fix")
    git.tag("dial-v5.1")
    land(git, "Fix the dial again", "dial/again")
    git.tag(f"{prefix}1.1")
    assert said(git, 1, 2, 3) == [
        f"main: {prefix}1.1.",
        "main: dial-v5.1.",
        "main: merged, not yet released.",
    ]


@pytest.mark.parametrize("has_pull", [True, False])
def test_a_release_outlives_its_branch(git, has_pull):
    git.tag("v1.0.0")
    git.branch("release/1.0.1")
    fix = land(git, "Fix the gauge", "gauge")
    if has_pull:
        git.land(git.cherry_pick_pull(fix, "release/1.0.1", "Fix the gauge", x=True), "squash")
    else:
        git.cherry_pick(fix, "release/1.0.1", x=True)
    git.tag("v1.0.1", "release/1.0.1")
    git.delete_branch("release/1.0.1")
    git.branch("bump")
    git.commit("Set the version", {"VERSION": "1.1.0\n"}, "bump")
    git.tag("v1.1.0", "bump")
    git.delete_branch("bump")
    land(git, "Add a bell")
    git.tag("v1.2.0")
    line = "release/1.0.1" if has_pull else "1.0.x"
    assert said(git, 1)[0].startswith(f"main: v1.1.0. {line}: v1.0.1, by ")
    with stored(git) as changes:
        releases = changes.releases
        previous = [releases.previous(release) for release in releases.all]
    assert [release and release.name for release in previous] == [None, *["v1.0.0"] * 2, "v1.1.0"]


def test_a_fix_that_was_merged_forward_is_in_the_next_release_of_each_line(git):
    git.tag("v1.0")
    git.branch("1.x")
    land(git, "Add a bell")
    git.tag("v2.0")
    land(git, "Fix the hinge", base="1.x")
    git.tag("v1.1", "1.x")
    git.merge("1.x")
    assert said(git, 2) == ["main: merged, not yet released. 1.x: v1.1."]
    git.tag("v2.1")
    assert said(git, 2) == ["main: v2.1. 1.x: v1.1."]
    git.delete_branch("1.x")
    assert said(git, 2) == ["main: v2.1. 1.x: v1.1."]
    with stored(git) as changes:
        assert changes.releases.previous(changes.releases.by_name["v2.1"]).name == "v2.0"


def test_a_line_with_no_release_yet_does_not_borrow_one_that_it_merged(git):
    git.tag("v1.0")
    git.branch("1.x")
    land(git, "Add a bell")
    land(git, "Fix the hinge", base="1.x")
    git.tag("v1.1", "1.x")
    git.merge("1.x")
    assert said(git, 2) == ["main: merged, not yet released. 1.x: v1.1."]


@pytest.mark.parametrize("is_merged_back", [True, False])
def test_a_release_may_be_a_squash_of_the_development_branch(tmp_path, is_merged_back):
    git = GitRepo(tmp_path / "site", "o/r", "develop")
    git.branch("main")
    land(git, "Fix the hinge")
    land(git, "Release 1.0", base="main", head="develop", keep_branch=True)
    git.tag("v1.0", "main")
    if is_merged_back:
        git.merge("main", "develop")
    land(git, "Later work")
    first = "develop, main: v1.0." if is_merged_back else "develop: merged. main: v1.0."
    assert said(git, 1, 3) == [first, "develop: merged, not yet released."]
    with stored(git) as changes:
        assert [change.id for change in changes.taken_along(changes.change("o/r#2"))] == ["o/r#1"]


def test_a_pushed_commit_is_in_the_squash_that_released_it(tmp_path):
    git = GitRepo(tmp_path / "site", "o/r", "develop")
    git.branch("main")
    land(git, "Fix the hinge")
    sha = git.commit("Oil the hinge", {"oil": "a drop\n"})
    land(git, "Release 1.0", base="main", head="develop", keep_branch=True)
    git.tag("v1.0", "main")
    with stored(git) as changes:
        assert "main: v1.0" in shipped(changes, f"o/r@{sha}").sentence


def test_a_mirror_of_the_trunk_is_no_line(git):
    land(git, "Fix the gauge")
    git.tag("v1.0")
    git.branch("master")
    git.branch("1.x")
    land(git, "Add a bell")
    assert said(git, 1) == ["main, 1.x: v1.0."]


def test_releases_follow_each_other_where_the_trunk_is_never_tagged(git):
    for minor in (0, 1):
        land(git, f"Add feature {minor}")
        git.branch(f"1.{minor}.x")
        git.commit("Prepare the release", branch=f"1.{minor}.x")
        git.tag(f"1.{minor}.0", f"1.{minor}.x")
    assert said(git, 2) == ["main: merged. 1.1.x: 1.1.0."]
    with stored(git) as changes:
        releases = changes.releases
        assert releases.previous(releases.by_name["1.1.0"]).name == "1.0.0"
        land(git, "Later work")
    with stored(git) as changes:
        assert changes.releases.last_reached(changes.graph.tip("main")).name == "1.1.0"
