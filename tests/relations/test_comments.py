"""What comments on an original say about its backports."""

import re

import pytest

from prcrawl.relations import comments
from prcrawl.relations.comment_rules import RULES, compiled
from prcrawl.relations.comments import read_comment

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
    "5. Create a PR against branch 1.x, I would have named this PR:": "failed 1.x",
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
    "Backport branch created but failed to create PR.\nStatus 422.": "failed",
    "Backport failed because this pull request contains merge commits.": "failed",
    f"{SUMMARY}| `2.x` | :hourglass: Pending |\n| `1.x` | ⌛ Pending |": (
        "requested 2.x, requested 1.x"
    ),
    "[Backport-action](https://x.test) failed to backport this pull request in run 1.": "failed",
    "I'm having trouble backporting to `3.9`. Reason: none.": "failed 3.9",
    "Sorry @a and @b, I had trouble backporting to `3.9`.\nRetry.": "failed 3.9",
    'Sorry @a, I had trouble completing the backport.\n\nAdd "needs backport to 3.9" again.': (
        "failed 3.9"
    ),
    "Oops, something went wrong applying the patch ...": "failed",
    "Something went wrong ... Please have a look at my logs.": "failed",
    "This PR has exceeded the automatic backport commit limit.": "failed",
    "@a: once the present PR merges, I will cherry-pick it on top of `1.2`, `1.1` in new PRs.": (
        "requested 1.2, requested 1.1"
    ),
    "@a: cannot checkout `release-9`: no such ref": "failed release-9",
    "@a: failed to push cherry-picked changes in GitHub: denied": "failed",
    f"@a: Looks like #3 has already been cherry picked in {URL}/7": "created #7",
    f"### Cherry picking #3\nThe cherry pick PR is at {URL}/7 and more": "created #7",
    "### Cherry picking #3\nFail to submit the cherry pick PR: 422": "failed",
    "### Cherry picking #3\nCommand `git cherry-pick 0abc123` gave exit code 1": "failed",
    f"### Cherry picking [#3]({URL}/3)\nNo luck": "failed",
    f"### Cherry picking [#3]({URL}/3)\nThe cherry pick PR is at [#7]({URL}/7)": "created #7",
    "In response to a cherrypick label: new pull request created: #7": "created #7",
    "In response to a cherrypick label: cannot checkout `9.x`: no such ref": "failed 9.x",
    "In response to a cherrypick label: new pull request could not be created: 422": "failed",
    "Hum, I actually crashed.": "failed",
    "Could not push to auto-backport-of-pr-3-on-v1.2.x due to error.": "failed v1.2.x",
    "Ann asked me to create a backport of this pull request\ninto the `3.9` branch.": (
        "requested 3.9"
    ),
    "### Backport to 3.9: cherry-pick succeeded": "requested 3.9",
    "Git not found - unable to proceed with backporting to 28-x-y": "failed 28-x-y",
    "Thanks, Ann! @Mergifyio backport `1.x` 2.x": "requested 1.x, requested 2.x",
    "@ann agreed, so @mergify rebase and @mergify copy 1.x": "requested 1.x",
    "Worth having there too. @meeseeksdev backport to 1.x": "requested 1.x",
    "@meeseeksdev please run safe_backport 1.x": "requested 1.x",
    "MeeseeksDev backport to 1.x": "requested 1.x",
    "!msbox backport 1.x": "requested 1.x",
    "bot> backport 1.x": "requested 1.x",
    "/cherry-pick 1.x if you can, and thanks for the help": "requested 1.x",
    "/trop run backport-to 9-x-y,8-x-y, 7-x-y": "requested 9-x-y, requested 8-x-y, requested 7-x-y",
    "/backport 1.x\r\n/backport `2.x`\r\n": "requested 1.x, requested 2.x",
    "/backport! 0abc123 4567def to stable9": "requested stable9",
    "/backport this to 1.x and 2.x, please.": "requested 1.x, requested 2.x",
    "/cherry-pick 1.x once the tests are green": "requested 1.x",
    "/cherry-pick 1.x (and later 2.x)": "requested 1.x, unplaced",
    "@pytorchbot cherry-pick -c docs --onto release/2.4": "requested release/2.4",
    '@pytorchbot cherry-pick --into="release/2.4" -c docs': "requested release/2.4",
    "@Mergifyio copy 1.x": "requested 1.x",
    "@acme-bot backport to 1.x": "requested 1.x",
    "/backport --all": "unplaced",
    "/cherry-pick 0abc123": "unplaced",
    "/release backport 1.x": "unplaced",
    "@acme-bot could you backport it": "unplaced",
    "I have added it to #7 for backporting into the 1.x branch": "created 1.x #7",
    "Included in #7 for backport.": "created #7",
    "Added this for backport to 1.x in #7": "created 1.x #7",
    "Backported to 2.x by #7 & 1.x in #8.": "created 2.x #7, created 1.x #8",
    "Backported in #7/#8": "created #7, created #8",
    "It leaks.\n\nThe fix has to be backported to release-0.4.": "requested release-0.4",
    "This should be backported to 1.x in #7": "requested 1.x, unplaced",
    "Please backport to `1.x` and 2.x.": "requested 1.x, requested 2.x",
    "Could we cherry-pick this to the stable/zed branch?": "requested stable/zed",
    "This should also go into 1.x.": "requested 1.x",
    "- [x] Backport to 1.x\n- [ ] Backport to 2.x": "requested 1.x",
    "Needs a backport to 1.2 and later.": "requested 1.2, unplaced",
    "We should backport this.": "unplaced",
    "Does this need a backport?\n\nYes": "unplaced",
    "Backports:\n* 2.x: #7\n* #8 (1.x)": "created 2.x #7, created #8",
    "Cherry-picked to:\r\n- humble in #7\r\n- iron in #8 was dropped": "created humble #7",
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
    assert used == {"command", "sentence", *(rule.name for rule in RULES)}


@pytest.mark.parametrize(
    "body",
    [
        "This was not backported in #7",
        "It wasn't backported to 1.x in #7.",
        "This should not be backported to 1.x.",
        "I don't think we need to backport this.",
        "No need to backport.",
        'Taking off "needs backport" for now.',
        "- [ ] This needs a backport to 1.x",
        "Does this need a backport?\n\nNo",
        "Needs backport: no",
        "Should this be backported? (yes/no)",
        "If this should be backported, say so.",
        "#5 should be backported to 1.x.",
        "Please cherry-pick this into your branch.",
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
        "/backport --help",
        "@pytorchbot cherry-pick -h",
        "@acme-bot backport: none",
        "Write `@Mergifyio backport 1.x` to get one",
        "I doubt that @mergify can backport it",
        "Cherry picking #3 by hand is easy.\nI will do it.",
        "/remove-cherry-pick 1.x",
        "> /backport 1.x\n\nWhy backport it?",
        "`/backport 1.x`\nis how you get a backport",
        "/backport/notes.md is out of date",
        "@alice backport it if you like",
        "Could be added to #7 for backport.",
        "Not added to #7 for backporting",
        "Backported in #7, I think.",
        "Not backported to:\n- 1.x in #7",
        "Backports:\n- [ ] 1.x in #7",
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
    ("names", "expected"),
    [
        ("stable24..stable26", ["stable24", "stable25", "stable26"]),
        ("1.10.x..1.9.x", ["1.9.x", "1.10.x"]),
    ],
)
def test_a_range_requests_every_branch_in_it(names, expected):
    assert [each.branch for each in read_comment("o/r", f"/backport to {names}")] == expected
