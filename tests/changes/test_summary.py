"""The Markdown of `backports`, which is posted without the command's other output."""

import io
from datetime import UTC, datetime

from prcrawl.changes.gate import Gate
from prcrawl.changes.matrix import check, only_unmet
from prcrawl.report.matrix_view import FORMATS
from tests.helpers.git_project import lines
from tests.helpers.histories import stored
from tests.standin import GitRepo


def posted(changes, branch):
    matrix = Gate(changes, branches=[branch]).matrix()
    check(matrix)
    FORMATS["markdown"](only_unmet(matrix), file := io.BytesIO())
    return file.getvalue().decode()


def test_the_summary_says_who_has_owed_what_for_how_long(tmp_path):
    git = GitRepo(tmp_path / "site", "o/r")
    git.branch("1.x")
    git.branch("2.x")
    pull = git.pull("Mend it", {"a": lines("a")}, labels=["backport 1.x"], author="ann")
    git.land(pull, "squash")
    with stored(git) as changes:
        owed, clear = posted(changes, "1.x"), posted(changes, "2.x")
    now = datetime.now(UTC)
    days = (now - datetime.fromisoformat(git.repo.items[1]["merged_at"])).days
    assert owed.startswith(f"## Backports of o/r, {now:%Y-%m-%d}\n\nCheck failed. 1 asked for")
    assert f"(owed for {days:,} days) | ann |" in owed
    assert "@" not in owed
    assert "Nothing is owed. This covers only 2.x." in clear
    assert "|" not in clear

    git.land(git.pull("Mend more", {"b": lines("b")}, labels=["backport 9.x"]), "squash")
    with stored(git) as changes:
        text = posted(changes, "2.x")
    assert "Not counted: 1 requested for 9.x, which is no branch in the crawl (#2)." in text
    assert "Nothing is owed" not in text
