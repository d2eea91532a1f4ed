"""What a commit's message claims."""

import pytest

from prcrawl.relations.text import are_alike, is_routine, quoted_subject, read_message

SHA = "abc1234"
URL = "https://github.com/o/r/pull"
MESSAGES = {
    "Mend it": "",
    "Mend it (#2)": "lands #2 kept-number",
    "Mend it (#1) (#2)": "lands #2 kept-number, backport_of #1 kept-number",
    "[1.x] Mend it (GH-1) (#2)": "lands #2 kept-number, backport_of #1 kept-number",
    "Merge pull request #2 from jo/mend\n\nMend it": "lands #2 merge-subject",
    "Merge o/r#2: Mend it": "lands #2 merge-subject",
    "Auto merge of #2 - jo:mend": "lands #2 merge-subject",
    f"Mend it\n\nPull Request resolved: {URL}/2": "lands #2 pull-request-resolved",
    f"Mend it\n\nPR-URL: {URL}/1\nBackport-PR-URL: {URL}/2": (
        "lands #2 backport-pr-url, lands #1 pr-url, backport_of #1 pr-url"
    ),
    f"Mend\n\n    (cherry picked from commit {SHA})": f"backport_of @{SHA} cherry-pick-trailer",
    f"Mend it\n\nGithub-Pull: #1\nRebased-From: {SHA}": (
        f"backport_of #1 github-pull, backport_of @{SHA} rebased-from"
    ),
    f"Mend it\n\n[ Upstream commit {SHA} ]": f"backport_of @{SHA} upstream-commit",
    "Backport #1: mend it": "backport_of #1 backport-subject",
    "bp #1": "backport_of #1 backport-subject",
    "Mend it\n\nBackport of #1\n\nBackport of #1": "backport_of #1 backport-line",
    "Batch\n\n* Mend it (#1)\n\n* Revert that (#3)": "backport_of #1 listed-number",
    f'Revert "Mend it (#1)"\n\nThis reverts commit {SHA}.': (
        f"reverts @{SHA} git-revert, reverts #1 revert-title"
    ),
    'Reland "Mend it (#1)"': "relands #1 reland",
    f'Work\n\n* Revert "A"\n\nThis reverts commit {SHA}.\n\n* Reapply "A"': "",
    "Prepare for backport of #1": "",
    "Do not backport #1": "",
    "Mend it\n\nFixes #1": "",
}


@pytest.mark.parametrize(("message", "claims"), MESSAGES.items())
def test_claims(message, claims):
    found = read_message("o/r", "f" * 40, message)
    written = [f"{said.relation} {said.target.removeprefix('o/r')} {said.rule}" for said in found]
    assert ", ".join(written) == claims


def test_a_partial_backport_says_so():
    (said,) = read_message("o/r", "f" * 40, "Partial backport of #1")
    assert said.extent == "part"


def test_subjects():
    assert quoted_subject('[1.x] Revert "Mend it (#1)" (#2)') == "Mend it (#1)"
    assert quoted_subject('Reapply "Mend it"') is None
    assert are_alike("[1.x] Mend the gauge (#2)", "Mend the `gauge` again")
    assert not are_alike("Mend the gauge", "Paint the door")
    assert is_routine("[1.x] Bump rich from 1 to 2")
    assert not is_routine("Mend the gauge")


def test_a_folded_changelog_states_nothing_and_is_not_parsed(monkeypatch):
    notes = "<details>\n<summary>Changelog</summary>\n<p>Reverts #7</p>\n</details>"
    message = f"Bump widget (#9)\n\n{notes}\n\n"
    found = read_message("o/r", "0" * 40, f"{message}Reverts #8")
    assert [said.target for said in found] == ["o/r#9", "o/r#8"]
    monkeypatch.delattr("prcrawl.relations.text.change.read_prose")
    assert [said.target for said in read_message("o/r", "0" * 40, message)] == ["o/r#9"]
