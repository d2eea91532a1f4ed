"""The fields for studies on real pages. The expected values were read from the HTML."""

from collections import Counter

import pytest

from prcrawl.pages.issue import read_issue
from prcrawl.pages.pull import read_pull
from tests.helpers.samples import more_page, real_page
from tests.pages.test_pull_real_pages import ARC, DASH, read

VETS = "department-of-veterans-affairs__vets-api__23158.html"
SAVE = "synapseSRC__synapseDevFork__170__save{}.html".format
OCTO = "OctoLinker__testrepo__1.html"


def page(name):
    return read(name) if name.endswith(".html") else read_pull(*more_page(name)[:2])


def event(name, anchor):
    return next(each for each in page(name).events if each.anchor == anchor)


@pytest.mark.parametrize(
    ("name", "head", "sizes", "association"),
    [
        (ARC, "f6ecf8e", (None, None, None), "contributor"),
        (DASH, "5081937", (None, None, None), "collaborator"),
        (VETS, "b99e3b4", (133, 0, 3), "contributor"),
        (SAVE(1), "0439eb8", (28, 60, 1), "contributor"),
        (SAVE(3), "4e178e2", (10_437, 66, 3), "contributor"),
        (OCTO, "9981d1a", (1, 1, 1), "member"),
        ("SK24mapper__15", "6defe53", (11_736, 5_888, 153), "owner"),
        ("fixtures__1", "521e34a", (None, None, None), "member"),
    ],
)
def test_a_header_gives_the_head_the_sizes_and_the_badge(name, head, sizes, association):
    pull = page(name).record
    assert (len(pull.head_sha), pull.head_sha[:7]) == (40, head)
    assert (pull.additions, pull.deletions, pull.changed_files) == sizes
    assert (pull.association, pull.updated_at) == (association, None)


def test_the_last_commit_is_not_taken_for_the_head_while_some_are_hidden():
    pull = page("295817").record
    assert pull.commits
    assert pull.head_sha is None


@pytest.mark.parametrize(
    ("name", "anchor", "association", "edited", "reactions"),
    [
        (ARC, "issuecomment-5263530696", None, True, 0),
        (ARC, "issuecomment-5263562716", "contributor", False, 1),
        (DASH, "issuecomment-3545661669", "contributor", True, 1),
        (DASH, "issuecomment-3975022579", "collaborator", False, 0),
        (DASH, "pullrequestreview-3475824253", "contributor", False, 1),
        ("295817", "pullrequestreview-3830739519", "member", True, 0),
        ("fixtures__1", "issuecomment-5004860436", "member", False, 1),
    ],
)
def test_a_comment_has_its_marks(name, anchor, association, edited, reactions):
    found = event(name, anchor)
    assert (found.association, found.edited, found.reactions) == (association, edited, reactions)


@pytest.mark.parametrize(("name", "badges", "reactions"), [(SAVE(3), 17, 9), (SAVE(2), 15, 8)])
def test_every_badge_and_reaction_below_the_description_is_found(name, badges, reactions):
    events = page(name).events
    assert Counter(each.association for each in events)["contributor"] == badges
    assert sum(each.reactions or 0 for each in events) == reactions


def test_a_thread_has_its_review_its_commit_and_its_hunk():
    first = event(OCTO, "discussion_r389399697")
    assert first.review == "pullrequestreview-370853554"
    assert first.commit == event(OCTO, first.review).commit
    assert (first.commit[:7], first.line, first.side) == ("9981d1a", 3, "right")
    assert first.diff_hunk == "@@ -1,4 +1,4 @@\n // Most popular cat names\n \n-Tigger\n+Kitt"
    deleted = event(OCTO, "discussion_r84999530")
    assert (deleted.side, deleted.diff_hunk.splitlines()[-1]) == ("left", "-Daisy")


def test_a_reply_is_not_given_to_the_review_that_began_its_thread():
    reply = event(ARC, "discussion_r3764374959")
    assert (reply.review, reply.commit[:7], reply.line) == (None, "411ee33", 61)


def test_a_line_that_a_later_commit_may_have_moved_is_null_until_it_is_outdated():
    assert [event(SAVE(n), "discussion_r2787718674").line for n in (1, 2)] == [None, 77]
    assert event(SAVE(1), "discussion_r2787772706").line == 84


def test_the_first_commit_of_a_batch_has_its_time():
    commits = [each for each in page(VETS).events if each.kind == "committed"]
    assert [each.at for each in commits[:2]] == ["2025-07-17T23:06:54Z", None]


def test_an_issue_has_its_assignees_and_its_comments_their_marks():
    issue = read_issue(*more_page("3129")[:2])
    assert (issue.record.assignees, issue.record.milestone) == (["aibrahim-oai"], None)
    # It is closed, but the page lacks the events that would say when.
    assert (issue.record.state, issue.record.closed_at) == ("closed", None)
    comments = [e for e in read_issue(*real_page("kepano")[:2]).events if e.kind == "commented"]
    marks = [(each.association, each.edited, each.reactions) for each in comments[:2]]
    assert marks == [("contributor", True, 0), ("none", False, 0)]
