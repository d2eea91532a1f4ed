"""What comments and labels on an original say about its backports."""

import re

import pytest

from prcrawl.relations import comments
from prcrawl.relations.comments import RULES, compiled, read_comment
from prcrawl.relations.labels import read_label

URL = "https://github.com/o/r/pull"
SORENLOUV_TABLE = "\n\n| Status | Branch | Result |\n|:------:|:------:|:------|\n"
BADGE = '[<img src="https://img.shields.io/github/pulls/detail/state/o/r/7">]'
SUMMARY = (
    "[Backport-action](https://github.com/korthout/backport-action) backported this pull request."
    "\n\n| Target | Status |\n|---|---|\n"
)

COMMENTS = {
    "Successfully created backport PR for `release/1.2`:\n- #7": "created release/1.2 #7",
    "Successfully created backport PR for `1.x`:\r\n- up/r#7": "created 1.x up/r#7",
    "Created backport PR for `1.x`:\n- #7 with remaining conflicts!": "created 1.x #7",
    "Backport failed for `1.x`, because it was unable to cherry-pick.": "failed 1.x",
    "Git push to origin failed for 1.x with exitcode 1": "failed 1.x",
    f"{SUMMARY}| `2.x` | :white_check_mark: Created #7 |\n| `1.x` | :x: Failed |": (
        "created 2.x #7, failed 1.x"
    ),
    f"## 💔 Some backports could not be created{SORENLOUV_TABLE}"
    f"|✅|8.x|{BADGE}({URL}/7)|\n|❌|7.17|Merge conflicts|": "created 8.x #7, failed 7.17",
    f"💚 All backports created successfully\n\nStatus | Branch | Result\n✅ | 8.x | []({URL}/7)": (
        "created 8.x #7"
    ),
    "## 💔 All backports failed\nNo branch was chosen.": "failed",
    "Starting backport for target branches: 8.18, 9.0": "requested 8.18, requested 9.0",
    "The backport to `2.x` failed:\n```\nexit code 1\n```": "failed 2.x",
    f"[GH-7]({URL}/7) is a backport of this pull request to the "
    "[3.12 branch](https://github.com/o/r/tree/3.12).": "created 3.12 #7",
    "GH-7 is a backport of this pull request to the 3.12 branch.": "created 3.12 #7",
    "Thanks @a for the PR 🌮🎉.. I'm working now to backport this PR to: 3.11, 3.12.\n🐍🍒": (
        "requested 3.11, requested 3.12"
    ),
    "Sorry, @a and @b, I could not cleanly backport this to `3.9` due to a conflict.": "failed 3.9",
    "Sorry @a, I had trouble checking out the `3.9` backport branch.": "failed 3.9",
    "Sorry @a, I had trouble completing the backport.": "failed",
    "@Mergifyio backport humble iron": "requested humble, requested iron",
    "> backport iron\n\n#### ✅ Backports have been created\n\n<details>\n\n"
    f"* [#7 [core] Fix #2 (backport #3)]({URL}/7) has been created for branch `iron`\n"
    "\n</details>": ("created iron #7"),
    "#### ❌ No backport have been created\n\n* Backport to branch `iron` failed": "failed iron",
    "#### ❌ No backport have been created": "failed",
    "@meeseeksdev backport to v3.8.x": "requested v3.8.x",
    "@MeeseeksDev please backport to 1.x, 2.x": "requested 1.x, requested 2.x",
    "Owee, I'm MrMeeseeks, Look at me.\n\n```\ngit checkout 1.x\n```\n\n"
    "5. Make a PR against branch 1.x, I would have named this PR:": "failed 1.x",
    "### Backport to 3.9: 💚 backport PR created\n\n✅ Backport PR branch: `patchback/x`\n\n"
    f"Backported as {URL}/7": "created 3.9 #7",
    "### Backport to 3.9: 💔 cherry-picking failed — conflicts found": "failed 3.9",
    "/trop run backport-to 28-x-y": "requested 28-x-y",
    "/trop run backport": "requested",
    'I have automatically backported this PR to "28-x-y", please check out #7': "created 28-x-y #7",
    '@a has manually backported this PR to "28-x-y", please check out #7': "created 28-x-y #7",
    'I was unable to backport this PR to "28-x-y" cleanly;\nyou will need to.': "failed 28-x-y",
    "/lgtm\n/cherry-pick release-1.2\n/cherrypick release-1.1": (
        "requested release-1.2, requested release-1.1"
    ),
    "@a: once the present PR merges, I will cherry-pick it on top of `release-1.2` in a new PR.": (
        "requested release-1.2"
    ),
    "@a: new pull request created: #7\n\n<details>\n\n>/cherry-pick 1.2\n</details>": "created #7",
    '@a: #3 failed to apply on top of branch "release-1.2":': "failed release-1.2",
    "@a: new pull request could not be created: status code 422": "failed",
    "/backport to stable28": "requested stable28",
    "Backported in #7": "created #7",
    "Backported in #7 and #8.": "created #7, created #8",
    "Thanks! This was backported to `1.x` in #7.": "created 1.x #7",
    f"I've cherry-picked this to the 1.x branch in {URL}/7": "created 1.x #7",
    "Backported in #7 for 28.x.": "created 28.x #7",
    "Backported in #7 for completeness": "created #7",
    "Backported to 2.x in #7 and to 1.x in #8": "created 2.x #7, created 1.x #8",
    "A backport to `1.x` is open:\n- #7": "created 1.x #7",
}


def told(body, **options):
    return ", ".join(
        " ".join(filter(None, (each.kind, each.branch, (each.backport or "").removeprefix("o/r"))))
        for each in read_comment("o/r", body, **options)
    )


@pytest.mark.parametrize(("body", "expected"), COMMENTS.items())
def test_a_comment_is_read(body, expected):
    assert told(body) == expected


def test_every_rule_has_an_example():
    used = {each.rule for body in COMMENTS for each in read_comment("o/r", body)}
    assert used == {rule.name for rule in RULES}


@pytest.mark.parametrize(
    "body",
    [
        "This was not backported in #7",
        "It wasn't backported to 1.x in #7.",
        "This should be backported to 1.x in #7",
        "Will be backported in #7",
        "Was this backported in #7?",
        "If backported in #7, it breaks",
        "#5 was backported in #7",
        "The other fix was backported in #7",
        "> Backported in #7\n\nNo, it was not.",
        "```\n/cherry-pick 1.x\n```",
        "<!-- Backport failed for `1.x` -->",
        "Comment `/cherry-pick 1.x` to get one",
        "`Backported in #7`",
        "/cherry-pick cancel",
        "Backported in https://example.com/o/r/pull/7",
    ],
)
def test_a_denial_wish_or_quote_states_nothing(body):
    assert told(body) == ""


def test_a_link_counts_on_the_sites_own_host():
    assert told("Backported in https://git.test/o/r/pull/7", host="git.test") == "created #7"


def test_an_ordinary_comment_is_not_parsed(monkeypatch):
    monkeypatch.delattr(comments, "read_prose")
    assert told("Looks good, but see #7.") == ""


def test_no_rule_has_an_unbounded_repeat():
    for rule in RULES:
        outside_classes = re.sub(r"\\.|\[(?:\\.|[^]])+]", "x", compiled(rule.wording).pattern)
        assert not re.search(r"\*|(?<!})\+|,}", outside_classes), rule.name


@pytest.mark.parametrize(
    ("label", "branch"),
    [
        ("backport release/1.2", "release/1.2"),
        ("backport-3.9", "3.9"),
        ("backport/1.15.x", "1.15.x"),
        ("backport-humble", "humble"),
        ("Backport: v2", "v2"),
        ("auto-backport-to-7.x", "7.x"),
        ("needs backport to 3.12", "3.12"),
        ("target/28-x-y", "28-x-y"),
        ("needs-manual-bp/28-x-y", "28-x-y"),
        ("cherrypick/release-1.2", "release-1.2"),
        ("needs-cherry-pick-release-7.5", "release-7.5"),
        ("to-be-backported", None),
        ("status: needs backport", None),
        ("backport-needed 🍒", None),
        ("Still Needs Manual Backport", None),
    ],
)
def test_a_label_asks(label, branch):
    assert read_label(label).branch == branch


@pytest.mark.parametrize(
    "label",
    [
        *("backport", "backported", "backported-to-1.x", "no-backport", "do not backport"),
        *("backport:skip", "backport-done-1.x", "backport/none", "cherry-pick-approved"),
        *("merged/28-x-y", "target/wasm", "kind/backport", "no-needs-backport", "bug"),
        *("backport-not-needed", "backport-risk-assessed"),
    ],
)
def test_a_label_asks_nothing(label):
    assert read_label(label) is None
