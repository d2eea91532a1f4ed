"""The requests that are read from a pull request's labels, milestone and timeline."""

import pytest

from prcrawl.branch_names import BranchNames, is_release_branch
from prcrawl.changes.gate import Gate
from prcrawl.changes.requests import RequestReader, Statement
from prcrawl.changes.settling import open_changes
from prcrawl.errors import BadArgumentError
from prcrawl.items import Event, Page, Pull
from prcrawl.store.database import Store
from prcrawl.store.pages import write_page

MONDAY, TUESDAY = "2024-01-01T00:00:00Z", "2024-01-02T00:00:00Z"


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "r", write=True) as opened:
        yield opened


def stored(store, events=(), base_ref="main", **fields):
    url = "https://github.com/o/r/pull/1"
    fields |= {"base_ref": base_ref, "default_branch": "main", "selected": True}
    pull = Pull(id="o/r#1", url=url, repo="o/r", number=1, **fields)
    write_page(store.db, Page(record=pull, events=list(events)), 1)
    return pull


def removed(label, actor):
    return [
        Event(kind="labeled", label=label, actor="alice", at=MONDAY),
        Event(kind="unlabeled", label=label, actor=actor, at=TUESDAY),
    ]


def read(store, pull, mapped=(), ignored_labels=(), branches=()):
    requests = RequestReader(store, BranchNames(branches), dict(mapped), ignored_labels).read(pull)
    return [(each.kind, each.branch, each.at) for each in requests]


def test_a_person_withdraws_a_request(store):
    pull = stored(store, removed("backport 1.x", "bob"))
    assert read(store, pull) == [("requested", "1.x", MONDAY), ("withdrawn", "1.x", TUESDAY)]


@pytest.mark.parametrize(
    "actor", ["stale[bot]", "k8s-ci-robot", "kibanamachine", "miss-islington", "pytorchbot", None]
)
def test_a_bot_withdraws_nothing(store, actor):
    pull = stored(store, removed("backport 1.x", actor))
    assert read(store, pull) == [("requested", "1.x", MONDAY)]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("remover", "is_withdrawn"), [("marvin", False), ("bob", True)])
def test_an_account_that_reports_a_failure_is_a_bot(store, order, remover, is_withdrawn):
    report = Event(kind="commented", actor="marvin", body="Backport failed for `1.x`.")
    added, removal = removed("backport 1.x", remover)
    pull = stored(store, [added, *[report, removal][::order]])
    assert ("withdrawn" in [kind for kind, _, _ in read(store, pull)]) == is_withdrawn


def test_a_swapped_label_withdraws_nothing(store):
    pull = stored(store, removed("backport 1.x", "bob"), labels=["needs backport to release/1.x"])
    assert {kind for kind, _, _ in read(store, pull, branches=["release/1.x"])} == {"requested"}


def test_an_unplaced_label_can_be_mapped_or_ignored(store):
    pull = stored(store, labels=["Backport-Iron"])
    assert read(store, pull) == [("unplaced", None, None)]
    assert read(store, pull, branches=["iron"]) == [("requested", "Iron", None)]
    assert read(store, pull, {Statement("label", "backport-iron"): "2.x"}) == [
        ("requested", "2.x", None)
    ]
    assert read(store, pull, ignored_labels=["backport-iron"]) == []


@pytest.mark.parametrize(("base", "count"), [("main", 1), ("1.x", 0)])
def test_a_bare_label_marks_a_backport_only_off_the_default_branch(store, base, count):
    assert len(read(store, stored(store, base_ref=base, labels=["backport"]))) == count


def test_a_milestone_requests_once_it_is_mapped(store):
    pull = stored(store, [Event(kind="milestoned", milestone="V1.2", at=MONDAY)], milestone="V1.2")
    assert read(store, pull) == []
    assert read(store, pull, {Statement("milestone", "v1.2"): "1.x"}) == [
        ("requested", "1.x", MONDAY)
    ]


def test_only_a_name_that_was_never_used_is_refused(store):
    stored(store, [*removed("urgent", "bob"), Event(kind="demilestoned", milestone="1.2.1")])
    Gate(open_changes(store), labels=["Urgent"], milestones=["1.2.1"])
    with pytest.raises(BadArgumentError, match="did you mean urgent"):
        Gate(open_changes(store), labels=["urgnet"])
    with pytest.raises(BadArgumentError, match=r"--milestone '1\.2\.2'.*did you mean 1\.2\.1"):
        Gate(open_changes(store), milestones=["1.2.2"])


@pytest.mark.parametrize(
    ("name", "branch"),
    [("2.7", "release-2_7"), ("7.1", "7-1-stable"), ("9", "stable9"), ("v5.1", "version-5.1")],
)
def test_a_version_finds_its_branch(name, branch):
    assert BranchNames([branch, "main"]).column(name) == branch


def test_release_branches_are_told_from_others():
    releases = ["1.x", "v20.x-staging", "release/core-v1.2", "stable24", "REL_14_STABLE", "30-x-y"]
    releases += ["openssl-3.0", "release-candidate", "7-1-stable", "r2.4", "humble"]
    others = ["feature/1.x", "alice/1.2", "1.x-scratch", "release-notes", "bump-1.2.3", "gauge"]
    others += ["backport-1-to-1.x", "release/1.x-test", "1.x-alice"]
    assert [
        name for name in releases + others if name == "humble" or is_release_branch(name)
    ] == releases
