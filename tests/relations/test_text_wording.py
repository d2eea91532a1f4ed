"""The wordings of backports, reverts and relands, and those that only resemble them."""

import pytest

from prcrawl.relations import read, read_relands

SHA = "3df6115c0ffee0123456789abcdef0123456789a"
URL = "https://github.com/o/r/pull"
SIGNS = {"backport_of": "+", "reverts": "-"}


def said(title="Title", body=None, base="2.x", number=90, **more):
    """`+#11` is a backport and `-#11` a revert. A `~` follows a partial one."""
    return " ".join(
        sorted(
            SIGNS[one.relation] + one.target.removeprefix("o/r")[:8] + "~" * (one.extent == "part")
            for one in read("o/r", number, title, body, base, **more)
            if one.relation != "closes"
        )
    )


@pytest.mark.parametrize(
    "body",
    [
        "Back port #11",
        "Back-ported from #11",
        "Backport to 2.x: #11",
        "Backport(2.x): #11",
        "Backport of r#11",
        "Ports #11 to 2.x",
        "Port of #11 to the `2.x` branch",
        "Picks #11 onto 2.x.",
        "This is the 2.x version of #11.",
        "`2.x` port of #11",
        "Same as #11, but for 2.x",
        f"Identical commit, taken as-is from {URL}/11",
        "Ported from #11",
        "Backport:#11",
        "Backport - #11",
        "Backport for #11.",
        "BP of #11",
        "This is #11 for 2.x",
        "#11 backported to 2.x",
        "Rebase of #11 onto 2.x",
        "Backports the PRs that are needed for 2.1:\n- #11",
        "Original PR: #11",
        "Backport the cache fix from #11",
        "Backport of #11 without conflicts",
        "Backport of #11 for 2.x only",
        "Backport of #11, which did not apply cleanly",
        "Backport of #11. #11 does not apply cleanly, so I mended it.",
        "Backport of #11, #12 was left out",
        "Backport of #11 and #12. #12 was dropped after review.",
        "Backport of #11 (without #12)",
        "Backport of #11\n#12 will follow",
        "Backport of #11, which fixes:\n- #12",
        "Github-Pull: #11",
        "Words\n\nGitHub-Pull: 11",
        "Github-Pull: o#11",
        "Backport-of: #11",
        f"PR-URL: {URL}/11\nReviewed-By: A\nBackport-PR-URL: {URL}/80",
        f"Backport-PR-URL: {URL}/80\nPR-URL: {URL}/11",
        "Backport\u202fof\u3000#11",
        "Back\u200bport of \uff0311",
        "Backport\uff1a#11",
        "#11をバックポートします。",
        "#11 の 2.x へのバックポート",
        "バックポート: #11",
        "把 #11 移植到 `2.x` 分支。",
        "cherry-pick 自 #11",
        "#11 백포트입니다.",
        "#11을 2.x 브랜치로 백포트합니다",
        "Rückportierung von #11 nach 2.x",
        "Rétroportage de #11 vers 2.x",
        "Backport de la PR #11.",
        "Este es un backport del PR #11",
        "Backport do #11 para a branch 2.x",
        "Бэкпорт #11 в ветку 2.x",
    ],
)
def test_a_backport(body):
    assert said(body=body) == "+#11"


@pytest.mark.parametrize(
    "body",
    [
        "Backport of #11 will follow.",
        "The backport of #11 is not needed.",
        "Fixes the backport of #11",
        "Follow-up to backport of #11",
        "Backport the workaround for the crash in #11",
        "Backport a mend reported in #11",
        "- [ ] Backport #11",
        "Port #11 to Python 3.12",
        "Port #11 to 3.x",
        "A simpler version of #11",
        "Same as #11",
        "Backport #11?",
        "Backport of #11 (skipped)",
        f"PR-URL: {URL}/11",
        "Github-Pull: gui#11",
        f"The bug came with commit {SHA} upstream.",
        "#11 のバックポートは不要です。",
        "#11 のバックポートではありません",
        "不要将 #11 cherry-pick 到 2.x",
        "#11 백포트 필요",
        "Kein Backport von #11",
        "Backport von #11 fehlt noch",
        "Ce n'est pas un backport de #11",
        "Нужен бэкпорт #11",
        "Undo the earlier revert of #11",
        "Revert to the old parser of #11",
    ],
)
def test_words_that_only_resemble_a_statement(body):
    assert said(body=body) == ""


@pytest.mark.parametrize(
    "line",
    [
        f"Rebased-From: {SHA}",
        f"[ Upstream commit {SHA} ]",
        f"commit {SHA} upstream.",
        f"Upstream-commit: {SHA}",
        f"Cherry-picked-from: {SHA}",
        f"(backported from commit {SHA})",
    ],
)
def test_a_trailer_with_a_hash(line):
    assert said(body=f"Words.\n\n{line}\n\nMore words.") == "+@3df6115"


@pytest.mark.parametrize(
    "body",
    [
        "1. #11\n2. #12",
        "#11\n#12",
        "- #11, #12",
        "Includes:\n- Mend it #11\n- Fix dropped frames (#12)",
        f"## Changes\n- [Mend it]({URL}/11)\n- #12 Do not skip rows",
        "These PRs were backported (check the base):\n- #11\n- #12",
        "Cherry-picked:\n\n| PR | note |\n|-|-|\n| #11 | ok |\n| #12 | |\n| #13 | skipped |",
        "- [x] #11\n- [X] #12\n- [ ] #13",
        "- #11\n- #12 (conflicts resolved)\n- #13 (dropped: too risky)\n- #14 - not included",
        "- #11\n- ~~#13~~ replaced by #14\n- ~~Mend it~~ (#15)\n- ~#16~\n- #12",
        "- #11\n- #12\n- Skipped: #13\n- ❌ #14",
        "- #11\n  - depends on #13\n- #12",
        "- #11\n- #12\n- Excluded\n  - #13",
        "Deferred:\n- #13\n\nIncluded:\n- #11\n- #12",
        "バックポート一覧\uff1a\n- #11\n- #12",
        *(
            f"Backports:\n- #11\n- #12\n\n{lead_in}\n- #13"
            for lead_in in (
                "Not backported:",
                "### Excluded from this backport",
                "Backports that didn't apply:",
                "Still to backport:",
                "Backports on ice:",
                "Related:",
                "Fixes:",
                "These need more thought.",
            )
        ),
    ],
)
def test_a_list_gives_only_what_it_takes(body):
    assert said("Backports for 2.1", body) == "+#11 +#12"


def test_a_list_needs_a_title_or_lead_in_that_says_backport():
    assert said("Prepare 2.1", "- #11") == ""
    assert said("Pending backports", "- #11") == ""
    assert said("Backports", "- #11", base="main") == ""
    assert said("Mend it (backport #12)", "- #11") == "+#12"
    assert said("Backport #11 and #12", "- [x] #11\n- [ ] #12") == "+#11"


@pytest.mark.parametrize(
    ("title", "body", "expected"),
    [
        ("[2.x] Test the mend (#11) (#12)", "Backport of #12", "+#12"),
        ("[2.x] Mend it (#11)", "Backport of a/b#7", "+a/b#7"),
        ("[2.x] Mend it (#11)", "Fixes #11", ""),
        ("[2.x] Mend it (#11)", "A regression from #11.", ""),
        ("[2.x] Mend the crash (#11) in the parser", None, ""),
        ("【2.x】修复\uff08#11\uff09", None, "+#11"),
        ("Mend it (#11) [2.x]", None, "+#11"),
        ("Mend it (#11) (backport to jazzy)", None, "+#11"),
        ("[Backport] #11 and #12 to 2.x", None, "+#11 +#12"),
        ('Revert "Mend it (#11)"', "Reverts o/r#12", "-#12"),
        ("[2.x] Revert Mend it (#11)", "Reverts #12", "-#12"),
        ("[Backport 2.x] Revert Mend it (#11)", None, "-#11"),
        ("[2.x] fix(ui): revert the cache (#11)", None, "-#11"),
        ("[2.x] Roll back the cache (#11)", None, "-#11"),
        ("2.x: Back out the cache (#11)", None, "-#11"),
        ("[2.x][Revert] Mend it (#11)", None, "-#11"),
        ("[2.x] Reverted Mend it (#11)", None, "-#11"),
        ("[2.x] 回滚 修复 (#11)", None, "-#11"),
        ('[2.x] Revert "Mend it" (#11)', None, ""),
        ("[2.x] Mend it (#11) [revert]", None, ""),
        ("[2.x] Drop the mend (#11)", "Reverts #12", "-#12"),
        ("[2.x] Follow-up to (#11)", None, ""),
        ('Backport "Mend it (#11)" to 2.x', None, "+#11"),
        ("Cherry-pick Mend it (#11)", None, "+#11"),
        ("Title", "Reversion of #11", "-#11"),
        ("Revert 'Mend it (#11)'", None, "-#11"),
        ("Revert “Mend it (#11)”", None, "-#11"),
        ("revert(ui): #11", None, "-#11"),
        ("Revert the cherry-pick of #11", None, "-#11"),
        ('Revert "[2.x] Mend it"', f"Reverts #12\n\n(cherry picked from commit {SHA})", "-#12"),
        ("Revert backports", "Reverts the following backports:\n- #11", "-#11"),
        ("Revert backports", "- #11", ""),
        ('[2.x] Revert "Mend it (#11)"', "Backport of #12", "+#12 -#11"),
        ("revert: mend it", "Refs: 3df6115, a215868", "-@3df6115 -@a215868"),
        ("fix: mend it", "Refs: 3df6115", ""),
        ("Title", "Backed out changeset 3df6115", "-@3df6115"),
        ("Title", "#11 を取り消します", "-#11"),
        ("Title", "Macht #11 rückgängig.", "-#11"),
    ],
)
def test_the_number_in_a_title(title, body, expected):
    assert said(title, body) == expected


@pytest.mark.parametrize(
    ("title", "body", "expected"),
    [
        ("Title", "Partial backport of #11", "+#11~"),
        ("Title", "Backports some of #11", "+#11~"),
        ("Title", "Backport of #11 (tests only)", "+#11~"),
        ("Title", "Backport of #11 to 2.x, without the migration", "+#11~"),
        ("Title", "Backport only the first commit of #11", "+#11~"),
        ("Title", "Backport the tests from #11", "+#11~"),
        ("Title", "Backport of #11. Only the first commit applies.", "+#11~"),
        ("Title", "Backport of #11. Partial backport of #12.", "+#11 +#12~"),
        ("Backports", "- #11\n- #12 (partial)", "+#11 +#12~"),
        ("[2.x] Mend it (#11)", "This is a partial backport.", "+#11~"),
        ("[2.x] Mend it (partial) (#11)", None, "+#11~"),
        ("Title", "Partially reverts #11", "-#11~"),
        ("Title", "Reverts #11 in part.", "-#11~"),
        ("Title", "Reverts #11, but keeps the tests", "-#11~"),
        ("Title", "Reverts the logging change from #11", "-#11~"),
        ("Title", "Reverts the changes made in #11", "-#11"),
        ('Partially revert "Mend it (#11)"', f"This reverts commit {SHA}.", "-#11~ -@3df6115~"),
        ('Revert "Mend it (#11)"', f"This partly reverts commit {SHA}.", "-#11~ -@3df6115~"),
        ('Revert "Allow a partial revert (#11)"', None, "-#11"),
    ],
)
def test_extent(title, body, expected):
    assert said(title, body) == expected


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ('Revert "Revert "Mend it (#11)""', None),
        ('Revert Revert "Mend it (#11)"', None),
        ('Revert "Revert #11"', None),
        ('Revert "revert: mend it (#11)"', None),
        ('Reapply "Mend it (#11)" (#12)', None),
        ("Reland: Mend it (#11)", None),
        ("[Reland] Mend it (#11)", None),
        ("Re-land #11", None),
        ("Restore #11", None),
        ("Roll back the revert of #11", None),
        ("Title", "This is a reland of #11, with the crash mended."),
        ("Title", "Brings back the cache from #11"),
        ("Title", "Second attempt at #11"),
        ("Title", "This reverts the revert of #11."),
    ],
)
def test_a_reland_is_no_revert_of_what_it_lands(title, body):
    assert [(one.relation, one.target) for one in read_relands("o/r", 90, title, body)] == [
        ("relands", "o/r#11")
    ]
    assert said(title, body, base="main") == ""


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ('Revert "Mend it (#11)"', "We will need to reland #11 later."),
        ('Revert "Mend it (#11)"', "Will reland #11 once it is mended."),
        ('Revert "Reland "Mend it (#11)""', None),
        ('Revert "Revert "Revert "Mend it (#11)" (#12)" (#13)"', None),
        ("Revert #11", "Relanded in #12."),
        ("Revert #11", "Restores the behaviour from before #11."),
        ("Restore the old log line", "Reverts #11"),
    ],
)
def test_what_is_no_reland(title, body):
    assert read_relands("o/r", 90, title, body) == []


def test_the_default_branch_decides_what_is_off_the_trunk():
    assert said(body="Cherry-pick of #11", base="master", default_branch="next") == "+#11"
    assert said(body="Cherry-pick of #11", base="next", default_branch="next") == ""
    assert said("[3.0] Mend it (#11)", base="3.0", default_branch="3.0") == ""


def test_a_code_name_is_a_marker_only_on_its_branch():
    assert said("[humble] Mend it (#11)", base="humble") == "+#11"
    assert said("[docs] Mend it (#11)", base="humble") == ""
    assert said(body="Humble version of #11", base="humble") == "+#11"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Backport of #11 from up/r", "+up/r#11"),
        ("Backport of #11 in the up/core repository", "+up/core#"),
        ("Backport of #11 from https://github.com/up/core", "+up/core#"),
        ("Backport of #11 from origin/main", "+#11"),
        ("Backport of #11 from release/3.x", "+#11"),
        ("Backport of #11 from o/r", "+#11"),
        ("Pick PR #11 (Mend the dial) into 2.x", "+#11"),
        ("Backported PRs:\n- #11\n\nFailed to backport:\n- #12", "+#11"),
        ("Need manual backport:\n- [x] #11\n- [ ] #12\n- #13", "+#11"),
    ],
)
def test_words_around_a_number_decide_what_it_is(body, expected):
    assert said(body=body) == expected


def test_the_history_that_a_reland_lists_is_no_revert():
    assert said('Reland "Mend it"', "Original: #11\nRevert: #12", "main") == ""
    assert said("Undo the mending", "Revert: #12", "main") == "-#12"


@pytest.mark.parametrize("numbers", ["#1/#22", "#1 / #22", "#1&#22", "#1+#22", "GH-1/GH-22"])
@pytest.mark.parametrize("verb", ["Backport", "Reverts"])
def test_numbers_may_be_joined_by_a_sign(verb, numbers):
    found = read("o/r", 99, "Refresh", f"{verb} {numbers}.", "1.x")
    assert [said.target for said in found] == ["o/r#1", "o/r#22"]


@pytest.mark.parametrize(
    ("title", "body", "originals"),
    [
        ("revert(io): fix(io): flush (backport #5)", "Reverts #6", []),
        ("revert!: flush (backport #5)", "This reverts commit abc1234.", []),
        ("Revert flush (backport #5)", "Reverts #6\n\nBackport of #5", []),
        ("Revert and fix backport of #5", "Reverts #6", ["o/r#5"]),
        ("revert: flush (backport #5)", "Reverts #4", ["o/r#5"]),
        ("revert: flush (backport #5)", "This is a backport of #5.", ["o/r#5"]),
    ],
)
def test_a_revert_may_repeat_the_title_of_a_backport(title, body, originals):
    found = read("o/r", 9, title, body, "1.x")
    assert [said.target for said in found if said.relation == "backport_of"] == originals
