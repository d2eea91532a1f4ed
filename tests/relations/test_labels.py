"""What a label says about a backport."""

import pytest

from prcrawl.branch_names import ALL
from prcrawl.relations.labels import BackportLabel, read_label

BRANCHES = {"humble", "release-candidate", "auto-1.2", "no-std", "1.2"}


def read(label):
    return read_label(label, BRANCHES.__contains__)


@pytest.mark.parametrize(
    ("label", "branches"),
    [
        ("backport release/1.2", "release/1.2"),
        ("backport-3.9", "3.9"),
        ("backport/1.15.x", "1.15.x"),
        ("backport-humble", "humble"),
        ("Backport: v2", "v2"),
        ("auto-backport-to-7.x", "7.x"),
        ("needs backport to 3.12", "3.12"),
        ("Needs backport (22.x)", "22.x"),
        ("target/28-x-y", "28-x-y"),
        ("target/humble", "humble"),
        ("cherrypick/release-1.2", "release-1.2"),
        ("needs-cherry-pick-release-7.5", "release-7.5"),
        ("backport/release-candidate", "release-candidate"),
        ("backport-to-auto-1.2", "auto-1.2"),
        ("backport no-std", "no-std"),
        ("v4.1-needs-backport", "v4.1"),
        ("backport-open-v20.x", "v20.x"),
        ("backport: 1.x, 2.x and humble", "1.x 2.x humble"),
        (":cherries: Cherry Pick 7-1-stable", "7-1-stable"),
        ("to-be-backported", ""),
        ("status: needs backport", ""),
        ("S-needs-backport", ""),
        ("backport-needed 🍒", ""),
        ("backport:prev-minor", ""),
        ("must backport", ""),
        ("backport=true", ""),
    ],
)
def test_a_label_requests(label, branches):
    assert read(label) == BackportLabel("requested", tuple(branches.split()))


@pytest.mark.parametrize(
    ("label", "branches"),
    [
        ("needs-manual-bp/28-x-y", "28-x-y"),
        ("Still Needs Manual Backport", ""),
        ("backport-failed-1.x", "1.x"),
    ],
)
def test_a_label_reports_a_failure(label, branches):
    assert read(label) == BackportLabel("failed", tuple(branches.split()))


@pytest.mark.parametrize(
    "label",
    [
        *("backported", "backported-to-1.x", "no-backport", "do not backport", "Backport N/A"),
        *("backport:skip", "backport-done-1.x", "backport/none", "won't backport"),
        *("merged/28-x-y", "target/wasm", "kind/backport", "no-needs-backport", "bug"),
        *("backport-not-needed", "backport-risk-assessed", "backport/humble-done"),
        *("backport-2.x-pr", "cherry-picked", "backport: not applicable", "feedback portal"),
        "do-not-merge/cherry-pick-not-approved",
    ],
)
def test_a_label_requests_nothing(label):
    assert read(label) is None


@pytest.mark.parametrize(
    "label",
    [
        *("backport-candidate", "backport-jazzy", "backport?", "backport 1.2+", "backportable"),
        *("backport 1.2 to 1.5", "not-backported", "partly backported", "backport/1.2-blocked"),
        *("backport-no-conflicts", "backport-not-yet", "backport >= 1.2"),
    ],
)
def test_unknown_wording_is_unplaced(label):
    assert read(label) == BackportLabel("unplaced")


@pytest.mark.parametrize(
    ("label", "kind"), [("Backport", "unplaced"), ("cherry-pick-approved", "requested")]
)
def test_a_label_may_mark_the_backport_itself(label, kind):
    assert read(label) == BackportLabel(kind, may_mark_backport=True)


@pytest.mark.parametrize(
    "label", ["backport-all", "backport:all-open", "backport to all supported"]
)
def test_a_label_may_ask_for_all_branches(label):
    meaning = read_label(label)
    assert (meaning.kind, meaning.branches) == ("requested", (ALL,))
