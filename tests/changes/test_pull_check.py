"""`backports --pull`, which judges one pull request as if it were merged now."""

from io import BytesIO

import pytest

from prcrawl.changes.gate import Gate
from prcrawl.changes.matrix import check
from prcrawl.errors import BadArgumentError
from prcrawl.report.matrix_view import FORMATS
from tests.helpers.histories import stored
from tests.standin import GitRepo


def files(*names):
    return {name: "".join(f"{name}_{n} = {n}\n" for n in range(8)) for name in names}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Yield the changes, and the number of each pull request to check."""
    git = GitRepo(tmp_path_factory.mktemp("pulls") / "site", "acme/widget")
    git.commit("Start", files("old"))
    git.branch("1.x")
    git.branch("2.x")
    git.branch("3.x")
    pulls = {}

    def landed(*names, **fields):
        item = git.pull(f"Fix {names[0]}", files(*names), **fields)
        return git.land(item, "squash"), item["number"]

    def copy(name, content, *numbers, base="1.x", **fields):
        body = "\n".join(f"Backport of #{number}" for number in numbers)
        pulls[name] = git.pull(f"Mend {name}", content, base=base, body=body, **fields)

    def reverted(sha, title):
        git.branch("undo")
        git.revert(sha, "undo")
        item = git.pull(f'Revert "{title}"', head="undo")
        git.land(item, "squash")
        return item["number"]

    (_, dial), (_, horn) = landed("dial", "knob", labels=["backport 1.x"]), landed("horn")
    copy("whole", files("dial", "knob"), dial)
    copy("partial", files("dial"), dial)
    copy("unrelated", files("other"), dial)
    copy("empty", files("old"), dial)
    copy("batch", files("dial", "knob", "horn"), dial, horn)
    copy("short batch", files("dial", "knob"), dial, horn)
    conflict = f"<<<<<<< HEAD\n=======\n{files('horn')['horn']}>>>>>>> abc1234\n"
    copy("conflicts", {"horn": conflict}, horn, draft=True)
    copy("merged", files("horn"), horn, base="2.x")
    git.land(pulls["merged"], "squash")
    copy("second hand", files("horn"), pulls["merged"]["number"])
    copy("adds nothing", files("old"), horn, base="2.x")
    sha, bell = landed("bell")
    copy("earlier", files("bell"), bell, base="2.x")
    git.land(pulls["earlier"], "squash")
    revert = reverted(sha, "Fix bell")
    copy("of reverted", files("bell"), bell)
    copy("second hand of reverted", files("bell"), pulls["earlier"]["number"])
    copy("of a revert", {"bell": None}, revert, base="2.x")
    copy("of open", files("lamp"), git.pull("Fix lamp", files("lamp"))["number"])
    git.close(closed := git.pull("Fix wick", files("wick")))
    copy("of closed", files("wick"), closed["number"])
    pulls["foreign"] = git.pull("Mend", base="1.x", body="Backport of acme/gadget#1")
    pulls["nameless"] = git.pull("Backport: mend the pump", base="1.x")
    pulls["same title"] = git.pull("[1.x] Fix dial", files("dial", "knob"), base="1.x")
    pulls["same title, partial"] = git.pull("[1.x] Fix dial", files("dial"), base="1.x")
    pulls["same title, other work"] = git.pull("Fix dial", files("pump"), base="1.x")
    pulls["plain"] = git.pull("Prepare 1.1", base="1.x")
    pulls["request"] = git.pull("Fix a", labels=["backport 3.x"])
    pulls["typo"] = git.pull("Fix b", labels=["backport 1.x", "backport 9.x"])
    pulls["any"] = git.pull("Fix c", labels=["needs-backport"])
    pulls["unplaced"] = git.pull("Fix d", labels=["backport? ask the leads"])
    copy("of unread", files("cog"), 900, number=901)
    with stored(git) as changes:
        yield changes, {name: item["number"] for name, item in pulls.items()} | {"absent": 899}


@pytest.mark.parametrize(
    ("name", "passes", "reason"),
    [
        ("whole", True, "is a whole copy"),
        ("batch", True, "is a whole copy"),
        ("merged", True, "is a whole copy"),
        ("second hand", True, "is a whole copy"),
        ("of a revert", True, "is a whole copy"),
        ("same title", True, "is a whole copy"),
        ("same title, other work", True, "is no backport"),
        ("same title, partial", False, "lacks some of its lines"),
        ("plain", True, "is no backport"),
        ("request", True, "is no backport, and its requests name only branches that exist"),
        ("any", True, "is no backport"),
        ("partial", False, "only a part"),
        ("unrelated", False, "none of the change"),
        ("empty", False, "changes nothing"),
        ("adds nothing", False, "changes nothing"),
        ("short batch", False, "none of the change"),
        ("conflicts", False, "conflict markers"),
        ("of reverted", False, "reverted the original"),
        ("second hand of reverted", False, "reverted the original"),
        ("of open", False, "still open"),
        ("of closed", False, "closed unmerged"),
        ("of unread", False, "does not show that the original has landed"),
        ("foreign", False, "another repository"),
        ("nameless", False, "names no original"),
        ("typo", False, "no branch is known"),
        ("unplaced", False, "no rule can tell to which branch"),
        ("absent", False, "no such pull request"),
    ],
)
def test_each_kind_is_judged_with_its_reason_in_every_format(project, name, passes, reason):
    changes, numbers = project
    matrix = Gate(changes, pull=numbers[name]).matrix()
    verdict = check(matrix)
    assert verdict.has_passed == passes, verdict.lines
    assert reason in verdict.lines[0]
    for write in FORMATS.values():
        write(matrix, file := BytesIO())
        assert reason in " ".join(file.getvalue().decode().split())


def test_a_waiver_excuses_a_partial_backport(project, tmp_path):
    changes, numbers = project
    (waivers := tmp_path / "waivers").write_text("#1 1.x has no knob\n#2 2.x another matter\n")
    matrix = Gate(changes, pull=numbers["partial"], waivers=waivers).matrix()
    assert check(matrix).has_passed
    assert not matrix.unused_waivers


def test_the_trunk_is_gated_only_if_backports_are_requested_there(tmp_path):
    git = GitRepo(tmp_path / "site", "acme/widget")
    git.branch("1.x")
    git.branch("2.x")
    git.land(git.pull("Fix the dial", labels=["backport 1.x"]), "squash")
    fix = git.land(git.pull("Fix the horn", files("horn"), base="1.x"), "squash")
    git.land(git.cherry_pick_pull(fix, "main", x=True), "squash")
    with stored(git) as changes:
        assert check(Gate(changes, branches=["2.x"]).matrix()).has_passed
        with pytest.raises(BadArgumentError, match="is the trunk"):
            Gate(changes, branches=["main"]).matrix()
    git.land(git.pull("Fix the bell", base="1.x", labels=["backport main"]), "squash")
    with stored(git) as changes:
        assert not check(Gate(changes, branches=["main"]).matrix()).has_passed
