"""GitHub's wordings, and the event that each stands for.

To read a new kind of row, add a line to `WORDINGS`. Its pattern is matched at the start of the
sentence, after the actor, with `{label}`, `{person}` and so on where users' text was (see
`sentence`). The first match wins.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from prcrawl.items import Event
from prcrawl.pages.pull import details
from prcrawl.pages.pull.sentence import Sentence


@dataclass(slots=True, frozen=True)
class Wording:
    """A pattern for a sentence, the kind of event it means, and how to read its details."""

    kind: str
    pattern: str
    read: Callable[[Event, Sentence], list[Event]] = details.with_text
    # Whether a second clause may follow, as in "added A and removed B".
    joins: bool = False


_THIS = "this(?: pull request)?"

WORDINGS = (
    Wording("labeled", "added (the )?{label}", details.per_label, joins=True),
    Wording("unlabeled", "removed (the )?{label}", details.per_label, joins=True),
    Wording("assigned", "self-assigned", details.with_actor_as_subject, joins=True),
    Wording("assigned", "assigned", details.per_person, joins=True),
    Wording("unassigned", "removed their assignment", details.with_actor_as_subject, joins=True),
    Wording("unassigned", "unassigned", details.per_person, joins=True),
    Wording(
        "review_requested", "self-requested a review", details.with_actor_as_subject, joins=True
    ),
    Wording("review_requested", "review requested due to", details.with_actor_as_subject),
    Wording("review_requested", r"requested (an? )?(\w+ )?review", details.per_person, joins=True),
    Wording(
        "review_request_removed", "removed their (review )?request", details.with_actor_as_subject
    ),
    Wording(
        "review_request_removed",
        "removed (the )?(review )?request",
        details.per_person,
        joins=True,
    ),
    Wording("review_dismissed", "dismissed .*review", details.dismissal),
    Wording("milestoned", f"added {_THIS} to the {{(milestone|name)}} m", details.with_milestone),
    Wording(
        "demilestoned", f"removed {_THIS} from the {{(milestone|name)}} m", details.with_milestone
    ),
    Wording("milestoned", "modified the milestone", details.milestone_change),
    Wording("commits_pushed", r"added (\d[\d,]*|a|some) commits?$"),
    Wording("head_ref_force_pushed", "force-pushed", details.force_push),
    Wording("head_ref_deleted", "deleted the ({branch} |{name} )?branch", details.with_branch),
    Wording("head_ref_restored", "restored the ({branch} |{name} )?branch", details.with_branch),
    Wording("merged", "merged", details.merge),
    Wording("closed", "closed this", details.with_target),
    Wording("reopened", "reopened this", details.no_details),
    Wording("renamed", "changed the title", details.title_change),
    Wording("base_ref_changed", "changed the base branch", details.base_change),
    Wording("automatic_base_change_succeeded", "base automatically changed", details.base_change),
    Wording("automatic_base_change_failed", "(automatic base change failed|base could not be)"),
    Wording("ready_for_review", f"marked {_THIS} as ready for review", details.no_details),
    Wording(
        "convert_to_draft", f"(marked|converted) {_THIS} (as|to) (a )?draft", details.no_details
    ),
    Wording("locked", "locked"),
    Wording("unlocked", "unlocked", details.no_details),
    Wording("connected", r"linked (an|\d+) issue", details.per_linked_item),
    Wording("disconnected", "removed (a link|links) to", details.per_linked_item),
    Wording("marked_as_duplicate", f"marked {_THIS} as a duplicate", details.per_linked_item),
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
    return next((state for state, words in VERDICTS if re.match(words, sentence.wording)), None)


def _wording_of(sentence: Sentence) -> Wording | None:
    return next((found for pattern, found in _WORDINGS if pattern.match(sentence.wording)), None)
