import pytest

from prcrawl.pages.pull import read_pull
from tests.helpers.pull_markup import (
    AT,
    NEW,
    OLD,
    TIME,
    URL,
    author,
    branch,
    commit,
    commit_link,
    events_of,
    label,
    page,
    review,
    row,
)

COMMIT = f"acme/tool@{NEW}"
CY, DI = '<a href="/cy">cy</a>', '<a class="text-bold" href="/di"><span>di</span></a>'
TEAM = '<a href="/orgs/acme/teams/core">acme/core</a>'
QUEUE = '<a href="/acme/tool/queue/main">merge queue</a>'
ISSUE = '<a href="/acme/tool/issues/3">Broken <span>#3</span></a>'


def milestone(name):
    return f'<a href="/acme/tool/milestone/4">{name}</a>'


def project(name):
    return f'<a href="/orgs/acme/projects/2">{name}</a>'


def force_push(name, times=""):
    return f"""<a href="/acme/tool/compare/{OLD}..{NEW}">force-pushed</a> the {branch(name)}
      branch {times} from {commit_link(OLD)} to {commit_link(NEW)}"""


SENTENCES = [
    (f"removed the {label('bug')} label", [("unlabeled", {"label": "bug"})]),
    (
        f"added {label('a')} {label('b')} and removed {label('c')} labels",
        [("labeled", {"label": "a"}), ("labeled", {"label": "b"}), ("unlabeled", {"label": "c"})],
    ),
    (
        f"assigned {CY} and {DI} and unassigned {author('ed')}",
        [
            ("assigned", {"subject": "cy"}),
            ("assigned", {"subject": "di"}),
            ("unassigned", {"subject": "ed"}),
        ],
    ),
    ("removed their assignment", [("unassigned", {"subject": "ann"})]),
    ("self-requested a review", [("review_requested", {"subject": "ann"})]),
    (
        f"requested review from {TEAM} and a team and removed request for {CY}",
        [
            ("review_requested", {"subject": "acme/core"}),
            ("review_requested", {"subject": None}),
            ("review_request_removed", {"subject": "cy"}),
        ],
    ),
    (f"removed the request for review from {CY}", [("review_request_removed", {"subject": "cy"})]),
    (f"added this to the {milestone('v1')} milestone", [("milestoned", {"milestone": "v1"})]),
    (f"removed this from the {milestone('v1')} milestone", [("demilestoned", {"milestone": "v1"})]),
    (
        f"modified the milestones: {milestone('v1')}, {milestone('v2')}",
        [("demilestoned", {"milestone": "v1"}), ("milestoned", {"milestone": "v2"})],
    ),
    ("closed this", [("closed", {"target": None})]),
    (f"closed this in {commit_link(NEW)}", [("closed", {"target": COMMIT})]),
    ('closed this in <a href="/acme/tool/pull/9">#9</a>', [("closed", {"target": "acme/tool#9"})]),
    (
        force_push("fix", "11 times, most recently"),
        [("head_ref_force_pushed", {"ref": "fix", "before": OLD, "after": NEW, "times": 11})],
    ),
    (force_push("main"), [("base_ref_force_pushed", {"ref": "main", "times": 1})]),
    (f"restored the {branch('bob:fix')} branch", [("head_ref_restored", {"ref": "fix"})]),
    (
        "changed the title <del>Old</del> <ins>New <code>x</code></ins>",
        [("renamed", {"before": "Old", "after": "New `x`"})],
    ),
    (
        f"changed the base branch from {branch('dev')} to {branch('main')}",
        [("base_ref_changed", {"before": "dev", "after": "main"})],
    ),
    (
        f"dismissed {CY}’s stale review via {commit_link(NEW)}",
        [("review_dismissed", {"subject": "cy", "target": COMMIT})],
    ),
    # Users' text that reads like GitHub's own.
    (f"added the {label('x and removed y')} label", [("labeled", {"label": "x and removed y"})]),
    (f"added this to {project('the merge queue')}", [("added_to_project", {})]),
    (f"added this to the {milestone('merge queue')} milestone", [("milestoned", {})]),
    ("changed the title <del>closed this</del> <ins>{label}</ins>", [("renamed", {})]),
    (force_push("5 times"), [("head_ref_force_pushed", {"times": 1})]),
]


@pytest.mark.parametrize(("sentence", "expected"), SENTENCES)
def test_sentence_gives_its_events(sentence, expected):
    events = events_of(row(f"{author()} {sentence}"))
    assert [event.kind for event in events] == [kind for kind, _ in expected]
    for event, (_, fields) in zip(events, expected, strict=True):
        assert (event.actor, event.at, event.anchor) == ("ann", AT, "event-1")
        assert {name: getattr(event, name) for name in fields} == fields


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("reopened this", "reopened"),
        ("marked this pull request as ready for review", "ready_for_review"),
        ("marked this pull request as draft", "convert_to_draft"),
        ("locked as <strong>spam</strong> and limited conversation to collaborators", "locked"),
        ("unlocked this conversation", "unlocked"),
        (f"added this pull request to the {QUEUE}", "added_to_merge_queue"),
        (f"removed this pull request from the {QUEUE} due to a wish", "removed_from_merge_queue"),
        ("enabled auto-merge (squash)", "auto_merge_enabled"),
        ("disabled auto-merge", "auto_merge_disabled"),
        ('added this pull request to <a href="/acme/tool/stack/2">stack #2</a>', "added_to_stack"),
        (f"moved this from Todo to Done in {project('Plan')}", "moved_columns_in_project"),
        (f"removed this from {project('Plan')}", "removed_from_project"),
        ("had a problem deploying to staging", "deployed"),
        (f"and {author('cy')} added 2 commits", "commits_pushed"),
    ],
)
def test_sentence_gives_its_kind_whatever_the_login(sentence, kind):
    [event] = events_of(row(f"{author('merged')} {sentence}"))
    assert (event.kind, event.actor) == (kind, "merged")


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        (f"Merged via the queue into {branch('main')} with commit {commit_link(NEW)}", "merged"),
        (
            f"Base automatically changed from {branch('a')} to {branch('b')}",
            "automatic_base_change_succeeded",
        ),
        ("auto-merge was automatically disabled", "auto_merge_disabled"),
        (f"Copilot started reviewing on behalf of {CY}", "copilot_work_started"),
        (f"<strong>Copilot</strong> finished work on behalf of {CY}", "copilot_work_finished"),
        ("Repository owner deleted a comment", "comment_deleted"),
    ],
)
def test_row_with_no_actor(sentence, kind):
    [event] = events_of(row(sentence))
    assert (event.kind, event.actor) == (kind, None)


def test_linked_issue_is_no_cross_reference():
    sentence = f"{author()} linked an issue that may be closed by this pull request"
    [event] = events_of(row(sentence, f'<div id="ref-issue-5">{ISSUE}</div>'))
    assert (event.kind, event.target, event.target_kind) == ("connected", "acme/tool#3", "issue")


def test_unknown_row_keeps_its_text():
    [event] = events_of(row(f"{author()} sang {label('closed this')}"))
    assert (event.kind, event.actor, event.at) == ("unknown", "ann", AT)
    assert event.text.startswith("ann sang closed this")


def test_grouped_references_each_have_their_own_state():
    other = '<a href="/bob/app/pull/8">Use #3 <span>bob/app#8</span></a>'
    references = f"""
      <div><div id="ref-issue-1">{ISSUE}</div></div>
      <div><div id="ref-pullrequest-2">{other}</div>
        <div><span class="State" title="Status: Draft"></span></div></div>"""
    events = events_of(row("This was referenced", references))
    assert [(e.anchor, e.target, e.target_kind, e.title, e.state, e.actor) for e in events] == [
        ("ref-issue-1", "acme/tool#3", "issue", "Broken", None, None),
        ("ref-pullrequest-2", "bob/app#8", "pull", "Use #3", "open", None),
    ]


def test_each_referring_commit_is_an_event():
    commits = "".join(
        f"""<div class="js-details-container"><code><a class="markdown-title" title="{title}">x</a>
        </code><div class="text-right"><code>{commit_link(sha, "bob/tool")}</code></div></div>"""
        for sha, title in ((OLD, "One"), (NEW, "Two"))
    )
    events = events_of(
        f"""<div class="TimelineItem"><div id="ref-commit-aaaaaaa">{author()} added 2 commits
        that referenced this pull request {TIME} {commits}</div></div>"""
    )
    assert [(event.kind, event.target, event.body) for event in events] == [
        ("referenced", f"bob/tool@{OLD}", "One"),
        ("referenced", f"bob/tool@{NEW}", "Two"),
    ]


def test_cut_commit_message_is_joined():
    [event] = events_of(commit(NEW, "<a>closed this (</a><a>#3</a><a>) fo…</a>", "…r good\n\nWhy"))
    assert (event.kind, event.actor, event.target) == ("committed", None, COMMIT)
    assert event.body == "closed this (#3) for good\n\nWhy"


@pytest.mark.parametrize(
    ("verdict", "state"),
    [
        ("requested changes", "changes_requested"),
        ("suggested changes", "changes_requested"),
        ("previously requested changes", "dismissed"),
        ("pondered", None),
    ],
)
def test_review_verdict(verdict, state):
    [event] = events_of(review(verdict))
    assert (event.kind, event.state, event.body) == ("reviewed", state, None)


def test_hidden_comments_are_kept_without_a_body_and_leave_a_gap():
    hidden = """<div class="TimelineItem js-comment-container">
      <div class="TimelineItem-avatar"><a href="/apps/ci"><img></a></div>
      <div class="minimized-comment">This comment has been minimized.
      <a href="/login">Sign in to view</a></div></div>"""
    events = events_of(f'<div class="js-timeline-item" data-gid="IC_1">{hidden * 2}</div>')
    assert [(e.kind, e.actor, e.body) for e in events] == [("commented", "ci[bot]", None)] * 2
    record = read_pull(page(hidden), URL).record
    assert [(gap.part, gap.cause) for gap in record.gaps] == [("comment", "unavailable")]


def test_a_commit_with_an_empty_message_is_no_gap():
    read = read_pull(page(commit(OLD, '<a class="markdown-title" title=""></a>'), commits=1), URL)
    assert (read.record.commits, read.events[0].body, read.record.gaps) == ([OLD], None, [])


@pytest.mark.parametrize(
    ("sidebar", "after", "kinds"),
    [
        ("None yet", "", ["labeled", "unlabeled"]),
        (label("a"), "", ["unlabeled", "labeled"]),
        ("None yet", f"removed the {label('a')} label", ["unlabeled", "labeled", "unlabeled"]),
        (label("a"), f"added the {label('a')} label", ["labeled", "unlabeled", "labeled"]),
    ],
)
def test_a_label_added_and_removed_in_one_row_replays_right(sidebar, after, kinds):
    rows = row(f"{author()} added {label('a')} and removed {label('a')} labels")
    rows += row(f"{author()} {after}", number=2) if after else ""
    events = read_pull(page(rows).replace("None yet", sidebar), URL).events
    assert [event.kind for event in events] == kinds


def test_a_person_assigned_and_unassigned_in_one_row_replays_right():
    html = page(row(f"{author()} assigned {author('bob')} and unassigned {author('bob')}"))
    html = html.replace("No one assigned", '<span data-assignee-name="bob"></span>')
    assert [event.kind for event in read_pull(html, URL).events] == ["unassigned", "assigned"]
