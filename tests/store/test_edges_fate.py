"""The extent and state of each pair of copy and original, and pull requests that a push landed."""

import pytest

from tests.helpers.running import User
from tests.standin import (
    Repo,
    StandIn,
    comment,
    commit,
    commit_reference,
    event,
    fake_sha,
    issue,
    pull,
)


def sha(name):
    return fake_sha("fate", name)


def merged(number, title, body="A change.", commits=(), rows=(), **fields):
    """Its commits are `sha("12a")`, `sha("12b")` and so on, and its merge commit is `sha(12)`."""
    own = [
        commit(text, sha(f"{number}{at}"))
        for at, text in zip("abcd", commits or [title], strict=False)
    ]
    state = fields.pop("state", "merged")
    timeline = [*own, *rows]
    return pull(number, title, body, state, timeline=timeline, merge_commit=sha(number), **fields)


def closed(number, title, *rows, body="A change.", **fields):
    return merged(number, title, body, rows=rows, state="closed", **fields)


def closed_by(name, message):
    return event("closed", commit_id=sha(name), message=message)


def pick(subject, name):
    return f"{subject}\n\n(cherry picked from commit {sha(name)})"


def revert(subject, name):
    return f'Revert "{subject}"\n\nThis reverts commit {sha(name)}.'


PUSHED = {
    "rebased": {"message": "Open the lid", "branches": ["main"], "pulls": [20]},
    20: {"message": "Oil the lid", "branches": ["main"], "pulls": [20]},
    "credit": {"message": "Trim the wick (#52)", "branches": ["main"]},
    "stray": {"message": "Wax the skis (#56)", "branches": []},
    "copy": {"message": "Salt the road (#60)", "branches": ["1.x"]},
    "follow-up": {"message": "Sweep up (#60)", "branches": ["2.x"]},
}


def referring(name):
    return commit_reference(sha(name), PUSHED[name]["message"])


def history():
    items = [
        merged(1, "Tune the harp", commits=["Add a peg", "Turn the peg"]),
        merged(2, "Peg", commits=[pick("Add a peg", "1a")], base="1.x"),
        merged(3, "Pegs", commits=[pick("Add a peg", "1a"), "Turn the peg"], base="2.x"),
        merged(4, "Harp", commits=[pick("Tune the harp", 1)], base="3.x"),
        merged(5, "Peg", commits=[pick("Add a peg", "1a")], base="4.x"),
        merged(6, "Turn", commits=[pick("Turn the peg", "1b")], base="4.x"),
        merged(7, "Loosen", commits=[revert("Turn the peg", "1b")]),
        merged(8, "Loosen", commits=[revert("Turn the peg", "3b")], base="2.x"),
        merged(10, "Dry the ink"),
        merged(11, "Cut the quill"),
        merged(
            12, "Both", commits=[pick("Dry the ink", 10), pick("Cut the quill", 11)], base="1.x"
        ),
        merged(13, "Not that", commits=[revert("Cut the quill", "12b")], base="1.x"),
        merged(14, "Both", "Backport of #10 and #11", base="2.x"),
        merged(15, "Not that", "Reverts #10", base="2.x"),
        merged(16, "Try", commits=[revert("Dry the ink", 10), revert("That", "16a"), "Blot"]),
        merged(17, "Merge 1.x into main", head="1.x", commits=[revert("Cut the quill", 11)]),
        merged(20, "Mend the lid", commits=["Open the lid", "Oil the lid"]),
        merged(21, "Shut it", f"This reverts commit {sha('rebased')}."),
        merged(22, "Oil", commits=[pick("Oil the lid", 20)], base="1.x"),
        merged(30, "Ring the bell"),
        merged(31, "Hush", "Reverts #30"),
        merged(32, 'Reland "Ring the bell (#30)"'),
        merged(33, "Light the lamp"),
        merged(34, "Lamp", "Backport of #33", base="1.x"),
        merged(35, "Darken", "Reverts #33"),
        merged(36, "Darken", "Backport of #35", base="1.x"),
        merged(37, "Wind the clock"),
        merged(38, "Stop it", "Reverts #37"),
        merged(39, 'Reland "Wind the clock"'),
        issue(40),
        merged(41, "For the issue", "Backport of #40", base="1.x"),
        closed(50, "Fold the map", closed_by("push", "Fold the map\n\nCloses #50")),
        closed(51, "Map", comment(f"Landed in {sha('node')}"), body=pick("", "push"), base="1.x"),
        closed(52, "Trim the wick", referring("credit")),
        closed(53, "[Merged by Bors] - Rake the path"),
        closed(54, "Mow", closed_by(55, "Mow better (#55)\n\nCloses #54")),
        merged(55, "Mow better"),
        closed(56, "Wax the skis", referring("stray")),
        closed(57, "Sand", comment(f"Superseded by #55. Landed in {sha('other')}")),
        closed(58, "Hoe", comment("Pull request successfully merged into main.", "bors[bot]")),
        closed(59, "Dig", event("labeled", "pytorchmergebot", label="Merged"), labels=["Merged"]),
        merged(60, "Salt the road", rows=[referring("copy"), referring("follow-up")]),
        merged(61, "Salt the road (#60)", base="jazzy"),
        closed(62, "Sow", comment(f"> Landed in {sha('other')}\n\nThat was another.")),
        merged(70, "Bolt the door"),
        merged(71, "Bolt", commits=[pick("Bolt the door", 70)], base="1.x"),
        merged(72, "Bolt", rows=[commit(pick("Bolt the door", 70), sha("71a"))], base="2.x"),
    ]
    repo = Repo("o/r", items)
    repo.commits = {sha(name): dict(about) for name, about in PUSHED.items()}
    return repo


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    with StandIn(history()) as github:
        return User(tmp_path_factory.mktemp("fate")).crawl(github, "o/r")


def edges_to(output, number, relation):
    return {
        row["source"].removeprefix("o/r"): (row["extent"], row["state"])
        for row in output.table("relations")
        if (row["relation"], row["target"]) == (relation, f"o/r#{number}")
    }


WHOLE, PART, UNDONE = ("whole", "merged"), ("part", "merged"), ("whole", "reverted")


@pytest.mark.parametrize(
    ("number", "relation", "expected"),
    [
        (1, "backport_of", {"#2": PART, "#3": PART, "#4": WHOLE, "#5": PART, "#6": WHOLE}),
        (1, "reverts", {"#7": PART}),
        (10, "backport_of", {"#12": WHOLE, "#14": UNDONE}),
        (11, "backport_of", {"#12": UNDONE, "#14": WHOLE}),
        (10, "reverts", {"#15": WHOLE}),
        (11, "reverts", {}),
        (20, "reverts", {"#21": PART}),
        (20, "backport_of", {"#22": PART}),
        (30, "reverts", {"#31": UNDONE}),
        (33, "reverts", {"#35": WHOLE, "#36": WHOLE}),
        (33, "backport_of", {"#34": UNDONE}),
        (37, "reverts", {"#38": UNDONE}),
        (70, "backport_of", {"#71": WHOLE, "#72": WHOLE}),
        (40, "backport_of", {}),
        (50, "backport_of", {"#51": WHOLE}),
        (60, "backport_of", {f"@{sha('copy')}": WHOLE, "#61": WHOLE}),
    ],
)
def test_the_extent_and_state_of_each_pair(crawled, number, relation, expected):
    assert edges_to(crawled, number, relation) == expected


def test_a_closed_pull_request_has_landed_only_if_its_own_change_reached_its_base(crawled):
    closed_ones = {f"#{n}" for n, row in crawled.pulls.items() if row["state"] == "closed"}
    assert {one: sha_ for one, _, sha_ in crawled.edges("merged_as") if one in closed_ones} == {
        "#50": f"@{sha('push')}",
        "#51": f"@{sha('node')}",
        "#52": f"@{sha('credit')}",
        "#53": f"@{sha('53a')}",
        "#58": f"@{sha('58a')}",
        "#59": f"@{sha('59a')}",
    }


def test_branches_are_requested_only_where_the_join_needs_them(crawled):
    asked = {path.rpartition("/")[2] for path in crawled.asked if "branch_commits" in path}
    assert asked == set(map(sha, ["rebased", "credit", "stray", "copy", "follow-up"]))
