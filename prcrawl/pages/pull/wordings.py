"""GitHub's wordings, and the event that each stands for.

To read a new kind of row, add a line to `WORDINGS`. Its pattern is matched at the start of the
sentence, after the actor, with `{label}`, `{person}` and so on where users' text was (see
`sentence`). The first match wins. Each wording names a function that fills in the event's details,
and returns a list, since one row can hold several events.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from prcrawl.items import Event
from prcrawl.pages.document import attribute, linked_refs
from prcrawl.pages.pull.sentence import Sentence
from prcrawl.urls import Ref

_COMPARED = re.compile(r"/compare/([0-9a-f]{7,40})\.\.\.?([0-9a-f]{7,40})")
_COMPARE_LINK = 'a[href*="/compare/"]'
_TIMES = re.compile(r"\b([0-9]{1,6}) times")


def with_ref_as_target(event: Event, ref: Ref) -> Event:
    """Return a copy with this target. A discussion is no kind of record, so it gets no kind."""
    return replace(event, target=ref.id, target_kind=None if ref.kind == "discussion" else ref.kind)


def no_details(event: Event, sentence: Sentence) -> list[Event]:
    return [event]


def with_text(event: Event, sentence: Sentence) -> list[Event]:
    return [replace(event, text=sentence.text)]


def per_label(event: Event, sentence: Sentence) -> list[Event]:
    return [replace(event, label=label) for label in sentence.values("label")]


def per_person(event: Event, sentence: Sentence) -> list[Event]:
    """Return an event for each person or team named. A hidden team's event has no subject."""
    listed = sentence.wording.partition(" on behalf of ")[0]
    named = replace(sentence, terms=sentence.terms[: listed.count("{")])
    people = named.values("person", "name")
    events = [replace(event, subject=person) for person in people if person != "a team"]
    if "a team" in listed or "a team" in people or not events:
        events += with_text(event, sentence)
    return events


def with_actor_as_subject(event: Event, sentence: Sentence) -> list[Event]:
    return [replace(event, subject=event.actor)]


def with_milestone(event: Event, sentence: Sentence) -> list[Event]:
    return [replace(event, milestone=sentence.first("milestone", "name"))]


def milestone_change(event: Event, sentence: Sentence) -> list[Event]:
    """Remove the old milestones and add the new one, which the row lists last."""
    names = sentence.values("milestone", "name", "old", "new")
    removed = [replace(event, kind="demilestoned", milestone=name) for name in names[:-1]]
    return removed + [replace(event, milestone=name) for name in names[-1:]]


def with_branch(event: Event, sentence: Sentence) -> list[Event]:
    return [replace(event, ref=sentence.first("branch", "name"))]


def with_target(event: Event, sentence: Sentence) -> list[Event]:
    """Set the target to the first commit, issue or pull request that the sentence names."""
    for term in sentence.terms:
        if term.ref:
            return [with_ref_as_target(event, term.ref)]
    return [event]


def merge(event: Event, sentence: Sentence) -> list[Event]:
    return with_target(replace(event, ref=sentence.first("branch")), sentence)


def dismissal(event: Event, sentence: Sentence) -> list[Event]:
    reviewer = event.actor if "their" in sentence.wording else sentence.first("person")
    return with_target(replace(event, subject=reviewer, text=sentence.text), sentence)


def per_linked_item(event: Event, sentence: Sentence) -> list[Event]:
    """Return an event for each item linked in the row, which lists them below the sentence."""
    refs = linked_refs(sentence.row, 'a:not([href*="#"])', sentence.page_url)
    if not refs:
        return with_text(event, sentence)
    return [with_ref_as_target(event, ref) for ref in dict.fromkeys(refs)]


def force_push(event: Event, sentence: Sentence) -> list[Event]:
    """Add the branch, the commits before and after, and the number of pushes in the row."""
    event.ref, event.times = sentence.first("branch"), 1
    shas = sentence.values("commit")
    if compared := _COMPARED.search(attribute(sentence.row.css_first(_COMPARE_LINK), "href")):
        event.before, event.after = compared.groups()
    elif len(shas) == 2:
        event.before, event.after = shas
    if times := _TIMES.search(sentence.wording):
        event.times = int(times[1])
    return [event]


def title_change(event: Event, sentence: Sentence) -> list[Event]:
    return [replace(event, before=sentence.first("old"), after=sentence.first("new"))]


def base_change(event: Event, sentence: Sentence) -> list[Event]:
    branches = sentence.values("branch", "name")
    if len(branches) != 2:
        return with_text(event, sentence)
    return [replace(event, before=branches[0], after=branches[1])]


@dataclass(slots=True, frozen=True)
class Wording:
    """A pattern for a sentence, the kind of event it means, and how to read its details."""

    kind: str
    pattern: str
    read: Callable[[Event, Sentence], list[Event]] = with_text
    # Whether a second clause may follow, as in "added A and removed B".
    joins: bool = False


_THIS = "this(?: pull request)?"

WORDINGS = (
    Wording("labeled", "added (the )?{label}", per_label, joins=True),
    Wording("unlabeled", "removed (the )?{label}", per_label, joins=True),
    Wording("assigned", "self-assigned", with_actor_as_subject, joins=True),
    Wording("assigned", "assigned", per_person, joins=True),
    Wording("unassigned", "removed their assignment", with_actor_as_subject, joins=True),
    Wording("unassigned", "unassigned", per_person, joins=True),
    Wording("review_requested", "self-requested a review", with_actor_as_subject, joins=True),
    Wording("review_requested", "review requested due to", with_actor_as_subject),
    Wording("review_requested", r"requested (an? )?(\w+ )?review", per_person, joins=True),
    Wording("review_request_removed", "removed their (review )?request", with_actor_as_subject),
    Wording(
        "review_request_removed",
        "removed (the )?(review )?request",
        per_person,
        joins=True,
    ),
    Wording("review_dismissed", "dismissed .*review", dismissal),
    Wording("milestoned", f"added {_THIS} to the {{(milestone|name)}} m", with_milestone),
    Wording("demilestoned", f"removed {_THIS} from the {{(milestone|name)}} m", with_milestone),
    Wording("milestoned", "modified the milestone", milestone_change),
    Wording("commits_pushed", r"added (\d[\d,]*|a|some) commits?$"),
    Wording("head_ref_force_pushed", "force-pushed", force_push),
    Wording("head_ref_deleted", "deleted the ({branch} |{name} )?branch", with_branch),
    Wording("head_ref_restored", "restored the ({branch} |{name} )?branch", with_branch),
    Wording("merged", "merged", merge),
    Wording("closed", "closed this", with_target),
    Wording("reopened", "reopened this", no_details),
    Wording("renamed", "changed the title", title_change),
    Wording("base_ref_changed", "changed the base branch", base_change),
    Wording("automatic_base_change_succeeded", "base automatically changed", base_change),
    Wording("automatic_base_change_failed", "(automatic base change failed|base could not be)"),
    Wording("ready_for_review", f"marked {_THIS} as ready for review", no_details),
    Wording("convert_to_draft", f"(marked|converted) {_THIS} (as|to) (a )?draft", no_details),
    Wording("locked", "locked"),
    Wording("unlocked", "unlocked", no_details),
    Wording("connected", r"linked (an|\d+) issue", per_linked_item),
    Wording("disconnected", "removed (a link|links) to", per_linked_item),
    Wording("marked_as_duplicate", f"marked {_THIS} as a duplicate", per_linked_item),
    Wording("unmarked_as_duplicate", f"marked {_THIS} as not a duplicate"),
    Wording("comment_deleted", "deleted a comment"),
    Wording("user_blocked", "(temporarily )?blocked"),
    Wording("deployed", "(temporarily )?deployed|had a problem deploying|requested a deployment"),
    Wording("added_to_merge_queue", f"added {_THIS} to the merge queue"),
    Wording("removed_from_merge_queue", f"removed {_THIS} from the merge queue"),
    Wording("auto_merge_enabled", "enabled (stacked )?auto-merge"),
    Wording("auto_merge_disabled", "disabled (stacked )?auto-merge|auto-merge was .*disabled"),
    Wording("added_to_stack", f"added {_THIS} to (a )?stack"),
    Wording("removed_from_stack", f"removed {_THIS} from (a )?stack"),
    Wording("copilot_work_started", "started (work|reviewing)"),
    Wording("copilot_work_finished", "finished (work|reviewing)"),
    Wording("copilot_work_finished_failure", "stopped (work|reviewing)"),
    # A project column's name is plain text, so these patterns are broad and must come last.
    Wording("added_to_project", "added this to"),
    Wording("removed_from_project", "removed this from"),
    Wording("moved_columns_in_project", "moved this"),
)

# A review's state and its wording. A dismissed review reads, say, "previously approved".
VERDICTS = (
    ("dismissed", "previously"),
    ("approved", "approved"),
    ("changes_requested", "(requested|suggested) changes"),
    ("commented", "reviewed|commented|left (a comment|review comments)|found potential problems"),
)

_WORDINGS = [(re.compile(wording.pattern, re.IGNORECASE), wording) for wording in WORDINGS]


def read_events(sentence: Sentence, anchor: str | None) -> list[Event]:
    """Return a sentence's events, or none if the wording of any clause is unknown."""
    opening = _wording_of(sentence)
    if opening is None:
        return []
    clauses = sentence.clauses() if opening.joins else [sentence]
    events = []
    for clause in clauses:
        wording = _wording_of(clause)
        if wording is None:
            return []
        event = Event(kind=wording.kind, actor=clause.actor, at=clause.at, anchor=anchor)
        events += wording.read(event, clause)
    return events


def read_verdict(sentence: Sentence) -> str | None:
    """Return the state of a review from its heading, or None if the wording is unknown."""
    for state, words in VERDICTS:
        if re.match(words, sentence.wording):
            return state
    return None


def _wording_of(sentence: Sentence) -> Wording | None:
    for pattern, wording in _WORDINGS:
        if pattern.match(sentence.wording):
            return wording
    return None
