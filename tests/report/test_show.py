import pytest

from tests.helpers.running import User
from tests.standin import Repo, StandIn, commit, cross_reference, issue, pull, review, thread

HOSTILE = "[bold red]x[/] :smile: \x1b]0;title\x07\u202e"


def repo():
    mention = cross_reference("far/away#9", type="issue", title="Seen elsewhere")
    commits = [commit("First", sha="f" * 40), commit("Second", sha="a" * 40)]
    return Repo(
        "o/r",
        [
            issue(1, "It crashes", state="closed"),
            pull(2, "Stop the crash", "Fixes #1", "merged", timeline=[*commits, mention]),
            pull(3, 'Revert "Stop the crash"', "Reverts o/r#2", "merged"),
            pull(4, "Take it back", "Backport of #3\n\nReverts o/r#2", "merged", base="1.x"),
            pull(5, "Add a cache", state="merged"),
            pull(6, 'Revert "Add a cache"', "Reverts o/r#5", "merged"),
            pull(7, "Bring the cache back", "Reverts o/r#6", "merged"),
            pull(8, HOSTILE, timeline=[commit(), review(threads=[thread(resolved=True)])]),
            pull(9, "Drop the cache again", "Reverts o/r#7"),
            pull(10),
            pull(11, "Tune", state="merged", timeline=[commit(n, sha=n * 40) for n in "bcd"]),
            pull(12, 'Revert "c"', f"This reverts commit {'c' * 40}.", "merged"),
        ],
    )


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("show"))
    with StandIn(repo()) as github:
        user.crawl(github, "o/r", prs="2-9,11,12")
    return user


def shown(user, number, *options):
    return user.run("show", f"o/r#{number}", *options).stdout


def test_a_story_by_its_url(crawled):
    story = crawled.run("show", "https://github.com/O/R/pull/2/files").stdout
    assert story.startswith("o/r#2 Stop the crash\n")
    assert "#1 [closed] It crashes" in story
    assert '"Fixes #1" on this page' in story
    assert story.index("fffffff First") < story.index("aaaaaaa Second")
    assert "far/away#9 [open] Seen elsewhere (not crawled)" in story
    assert "A later backport or revert may be missing" in story


def test_the_answer_comes_first_and_routine_evidence_only_if_verbose(crawled):
    head, tree = shown(crawled, 3).split("\n\n")
    assert head.splitlines()[1].startswith("Merged into main on ")
    assert "\nBackported to 1.x by #4.\n" in head
    assert '"Backport of #3"' in tree
    assert "commit-row" not in shown(crawled, 2)
    assert "commit-row: its title" in shown(crawled, 2, "--verbose")


def test_a_backport_reads_from_both_ends(crawled):
    assert "\nA backport of #3.\n" in shown(crawled, 4)
    assert "#4 [to 1.x, merged] Take it back" in shown(crawled, 3)
    assert '#3 [merged] Revert "Stop the crash" (this backport: to 1.x, merged)' in shown(
        crawled, 4
    )


def test_an_inherited_revert_is_no_second_revert(crawled):
    story = shown(crawled, 2)
    assert story.count("Reverted on") == 1
    assert "Reverted on main by #3." in story
    assert "#4 [only repeats its original's wording]" in story
    assert "1.x" not in story


def test_only_a_revert_in_effect_reverts(crawled):
    assert "Restored after being reverted on main by #6" in shown(crawled, 5)
    assert "Reverted on" not in shown(crawled, 5) + shown(crawled, 7)
    assert "#9 [on main, only proposed]" in shown(crawled, 7)


def test_pages_alone_show_a_partial_revert_and_no_releases(crawled):
    story = shown(crawled, 11)
    assert "\nPartly reverted on main by #12.\n" in story
    assert "Reverted on" not in story
    assert "Shipped" not in story


def test_text_stays_text_and_gaps_are_told(crawled):
    story = shown(crawled, 8)
    assert r"[bold red]x[/] :smile: \x1b]0;title\x07\u202e" in story
    assert "thread not read: robots.txt forbids it" in story
    assert "Its page was read in full." not in story


@pytest.mark.parametrize(
    ("given", "status", "message"),
    [
        ("o/r", 2, "expected OWNER/NAME#NUMBER"),
        ("o/r#1", 1, "is an issue"),
        ("o/r#10", 1, " -a prs=10`"),
    ],
)
def test_what_has_no_story(crawled, given, status, message):
    assert message in crawled.run("show", given, status=status).stderr
