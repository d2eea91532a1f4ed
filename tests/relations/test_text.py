"""What titles, bodies and branch names state."""

import random
import sys

import pytest

from benchmarks import relations as benchmark
from prcrawl.relations import Statement, read
from prcrawl.relations.text import BareTitle, bare_title
from prcrawl.relations.text.markdown import read_prose
from tests.helpers.shared import shared_path

SHA = "3df6115c0ffee0123456789abcdef0123456789a"
URL = "https://github.com/o/r"


def stated(title="Title", body=None, number=5000, **more):
    found = read("O/r", number, title, body, **more)
    return sorted(f"{one.relation} {one.target.removeprefix('O/r')}" for one in found)


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Backport #962 and #969 to 12.9.x (#5000)", ["backport_of #962", "backport_of #969"]),
        ("[no-ci] Refreeze enum tables (revert 2383, add comment)", ["reverts #2383"]),
        ("[Backport release/x] [no-ci] Refreeze (revert 2383, add comment)", ["reverts #2383"]),
        ("[3.6] Mend it (GH-12) (#5000)", ["backport_of #12"]),
        ("Mend it (bp #12)", ["backport_of #12"]),
        ('[3.6] Revert "Mend it (#11)" (#12)', ["backport_of #12", "reverts #11"]),
        ('Revert "Revert "Mend it (#11)" (#12)" (#5000)', ["reverts #12"]),
        ('Revert "[3.6] Mend it (backport #11) (#12)"', ["reverts #12"]),
        ('Revert "Merge pull request #12 from a/backport-11-to-1.x"', ["reverts #12"]),
        ("Merge pull request #5000 from a/backport-11-to-1.x", ["backport_of #11"]),
        ('Reland "Revert #11 (#12)"', []),
        ("Mend it (#12)", []),
        ("Fix #12", []),
        ("Fix bug 5811173", []),
        ("backport ft fix", []),
        ("Revert 5811173", []),
        ("Revert 2024 changes", []),
        ("Backport 3.12 fixes", []),
        ("Allow `backport #12` as a command", []),
        (None, []),
    ],
)
def test_titles(title, expected):
    assert stated(title) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("The first commit here is merely: git revert 3df6115", ["reverts @3df6115"]),
        (f"This reverts\ncommit {SHA}, reversing\nchanges made to abc1234.", [f"reverts @{SHA}"]),
        (f"Reverts 3df6115.\n\nThis reverts commit {SHA}.", [f"reverts @{SHA}"]),
        ("Reverts A/b#12 and A/b@abc1234", ["reverts A/b#12", "reverts A/b@abc1234"]),
        ("This mends the build by reverting the cache from #12.", ["reverts #12"]),
        ("Reverts:\n- #11\n- #12", ["reverts #11", "reverts #12"]),
        ("Backport abc1234 from #12.", ["backport_of #12", "backport_of @abc1234"]),
        ("Backport of #11, cherry picked on top of #12", ["backport_of #11"]),
        (f"Backport of [#12]({URL}/pull/12)", ["backport_of #12"]),
        (
            "Backports:\n- #11 (needs #9)\n- Fix #8 (#12)",
            ["backport_of #11", "backport_of #12", "closes #8"],
        ),
        (
            f"**Fixes** #1, #2\r\ncloses: GH-3, resolved {URL}/issues/4",
            ["closes #1", "closes #3", "closes #4"],
        ),
        ("<!-- Closes #1 -->\nCloses #2", ["closes #2"]),
        ("> Closes #1\n\nCloses #2", ["closes #2"]),
        ("- " * 30 + "deep\n\nCloses #2", ["closes #2"]),
        ("<details><summary>Why</summary>\n\nCloses #2\n</details>", ["closes #2"]),
    ],
)
def test_bodies(body, expected):
    assert stated(body=body) == expected


@pytest.mark.parametrize(
    "body",
    [
        "`Fixes #1`",
        "Fixes `the parser` #1",
        "```\nFixes #1\n```",
        "    Reverts #1",
        "> Quoted, and\nfixes #1",
        "Words <!-- that go on\n\nFixes #1\n\nto here -->",
        "<blockquote>\n\nFixes #1\n\n</blockquote>",
        "<details><summary>Release notes</summary>\n\n- Backport #1\n</details>",
        "### Release Notes\n\n<details><summary>a/b</summary>\n\n- Fixes #1\n</details>",
        "~~Fixes #1~~",
        "Fixes [#1](https://tracker.example/1)",
        "Fixes https://example.com/o/r/issues/1",
        "This does not\nfully fix #1",
        "Fixes issue #1, a prefix #2, and fixes\n#3",
        "Fixes #5000",
        "We should backport #1 later.",
        "If it breaks, revert #1.",
        "#2 reverts #1.",
        "This was reverted in #1.",
        "Backported in #1.",
        "Backported to 1.x in #1.",
        "A follow-up to the revert of #1.",
        "Revert to the behaviour of #1.",
        "This is a reland of #1.",
    ],
)
def test_words_that_state_nothing(body):
    assert stated(body=body) == []


@pytest.mark.parametrize(
    ("head", "targets"),
    [
        ("backport-12-to-release/1.x", ["#12"]),
        ("cherry-pick-12-to-release/1.x", ["#12"]),
        ("backport/release/1.x/pr-11_pr-12", ["#11", "#12"]),
        ("mergify/bp/release/1.x/pr-12", ["#12"]),
        ("auto-backport-of-pr-12-on-release/1.x", ["#12"]),
        (f"patchback/backports/release/1.x/{SHA}/pr-12", [f"@{SHA}", "#12"]),
        ("automated-cherry-pick-of-#11-#12-upstream-release/1.x", ["#11", "#12"]),
    ],
)
def test_branches_of_backport_tools(head, targets):
    found = read("o/r", 5000, "Title", None, head=head)
    assert [(one.relation, one.target, one.branch) for one in found] == [
        ("backport_of", f"o/r{target}", "release/1.x") for target in targets
    ]


def test_a_statement_has_its_rule_words_and_branch():
    assert read("O/R", 13, "Title", "# Description\nBackport of #12 to `stable`. Thanks!") == [
        Statement("backport_of", "O/R#12", "backport-of", "Backport of #12 to stable", "stable")
    ]


def test_a_long_list_gives_short_evidence_that_names_each_target():
    body = "Backports:\n" + "".join(f"- #{number} with some words\n" for number in range(1, 60))
    found = read("o/r", 5000, "Title", body)
    assert len(found) == 59
    assert all(len(one.text) <= 200 and one.text.endswith(one.target[3:]) for one in found)


def test_a_commit_closes_from_its_subject():
    assert stated("Fix #12", sha=SHA) == ["closes #12"]


def test_a_trailing_number_may_be_the_own_one_when_that_is_unknown():
    assert stated("Backport #11 to 1.x (#12)", number=None, sha=SHA) == ["backport_of #11"]
    assert stated("Revert the cache (#12)", number=None, sha=SHA) == []


def test_a_pick_on_the_default_branch_is_no_backport():
    assert stated(body="Cherry-picks #12.", base="main") == []
    assert stated(body="Cherry-picks #12.", base="1.x") == ["backport_of #12"]


def test_urls_of_an_enterprise_server():
    body = f"Fixes https://git.example:8443/o/r/issues/1, fixes {URL}/issues/2"
    assert stated(body=body, host="git.example:8443") == ["closes #1"]


def test_text_without_a_keyword_is_not_parsed(monkeypatch):
    monkeypatch.delattr("prcrawl.relations.text.change.read_prose")
    assert read("o/r", 2, "Tidy (#2)", "See #1") == []


@pytest.mark.parametrize("junk", ["\0", "\ud800", f"<div>&#{'9' * 5000};</div>"], ids=len)
def test_characters_that_are_no_text_hide_nothing(junk):
    assert stated(body=f"{junk}\n\nFixes #7") == ["closes #7"]


def test_one_tilde_strikes_words_out_as_on_github():
    assert stated(body="~Reverts #6.~ Fixes #7 in ~5 or ~6 lines") == ["closes #7"]


def test_a_changelog_that_links_by_definitions_states_nothing():
    assert stated(body=f"- runtime: revert [#7]\n\n[#7]: {URL}/pull/7") == []


def test_prose():
    body = "Made for `1.x`:\n* **#12**\n\n> quoted\n\n<!-- hidden -->"
    assert read_prose(body).stated.startswith("Made for \ufffc\ufffc\ufffc:\n\n- #12")
    assert read_prose(body).shown.strip("\ufffc\n") == "Made for 1.x:\n\n- #12"


@pytest.mark.parametrize(
    ("title", "is_marked", "branch"),
    [
        ("[CI] Mend `It` (#1)", False, None),
        ("[3.6] [CI] Mend it (GH-1) (#2)", False, "3.6"),
        ("[release/x] [CI] Mend it", False, "release/x"),
        ("[Backport 1.x] [Backport 2.x] [CI] Mend it", True, "1.x"),
        ("[release/1.7 backport] [CI] Mend it", True, "release/1.7"),
        ("Backport of [CI] Mend it into release/1.x", True, "release/1.x"),
        ("[CI] Mend it (backport #1) (#2)", True, None),
        ("Backport PR #1 on branch v3.x ([CI] Mend it)", True, "v3.x"),
        ("[PR #1/abc12345 backport][3.9] [CI] Mend it", True, "3.9"),
        ("Automated cherry pick of #1: [CI] Mend it", True, None),
    ],
)
def test_bare_title(title, is_marked, branch):
    assert bare_title(title) == BareTitle("[ci] mend it", is_marked, branch)


def test_talk_of_backports_is_no_marker():
    assert bare_title("backport ft fix") == BareTitle("backport ft fix", False, None)


# Each makes a stock parser or a careless pattern take quadratic time or worse.
HARD_SHAPES = ["> # a\nb\n", '[a]: "\n', "[a](", '<a b="', "a/", " ", "revert a ", "backport: "]


@pytest.mark.parametrize("seed", range(3))
def test_the_longest_body_is_read_to_its_end_whatever_its_shape(seed):
    chance = random.Random(seed)
    end = "\n\nFixes #7"
    filler = "".join(shape * (22_000 // len(shape)) for shape in chance.sample(HARD_SHAPES, 3))
    assert stated(body=filler[: 65_536 - len(end)] + end) == ["closes #7"]


def test_parsing_work_grows_in_step_with_the_text():
    def calls(body):
        count = 0

        def count_call(*_):
            nonlocal count
            count += 1

        sys.setprofile(count_call)
        try:
            stated(body=f"Fixes #7\n\n{body}")
        finally:
            sys.setprofile(None)
        return count

    calls("")
    for shape in [*HARD_SHAPES, "- > a\n", "Backports:\n- a\n", "revert #1 ", "- [ ] #1\n"]:
        assert calls(shape * 400) < 5 * calls(shape * 100), shape


@pytest.mark.parametrize("part", ["development", "all"])
def test_precision_and_recall_on_the_labelled_cases(part):
    cases = benchmark.cases_of(part, benchmark.load(shared_path("relations/cases.jsonl")))

    for relation, score in benchmark.score(cases, benchmark.by_rules).items():
        assert score.precision >= 0.97, relation
        assert score.recall >= 0.93, relation
