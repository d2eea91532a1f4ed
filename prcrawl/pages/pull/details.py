"""Functions that fill in an event's details from its sentence.

Each `Wording` names one of them. They return a list, since one row can hold several events.
"""

import re
from dataclasses import replace

from prcrawl.items import Event
from prcrawl.pages.document import attribute
from prcrawl.pages.pull.references import with_ref_as_target
from prcrawl.pages.pull.sentence import Sentence
from prcrawl.urls import ref_of

_COMPARED = re.compile(r"/compare/([0-9a-f]{7,40})\.\.\.?([0-9a-f]{7,40})")
_TIMES = re.compile(r"\b([0-9]{1,6}) times")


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
    return [
        with_ref_as_target(event, next((term.ref for term in sentence.terms if term.ref), None))
    ]


def merge(event: Event, sentence: Sentence) -> list[Event]:
    return with_target(replace(event, ref=sentence.first("branch")), sentence)


def dismissal(event: Event, sentence: Sentence) -> list[Event]:
    reviewer = event.actor if "their" in sentence.wording else sentence.first("person")
    return with_target(replace(event, subject=reviewer, text=sentence.text), sentence)


def per_linked_item(event: Event, sentence: Sentence) -> list[Event]:
    """Return an event for each item linked in the row, which lists them below the sentence."""
    hrefs = (attribute(link, "href") for link in sentence.row.css('a[href]:not([href*="#"])'))
    refs = dict.fromkeys(ref_of(href, sentence.page_url) for href in hrefs if href)
    return [with_ref_as_target(event, ref) for ref in refs if ref] or with_text(event, sentence)


def force_push(event: Event, sentence: Sentence) -> list[Event]:
    """Add the branch, the commits before and after, and the number of pushes in the row."""
    compare = attribute(sentence.row.css_first('a[href*="/compare/"]'), "href")
    shas = match.groups() if (match := _COMPARED.search(compare)) else sentence.values("commit")
    before, after = shas if len(shas) == 2 else (None, None)
    times = int(match[1]) if (match := _TIMES.search(sentence.wording)) else 1
    return [replace(event, ref=sentence.first("branch"), before=before, after=after, times=times)]


def title_change(event: Event, sentence: Sentence) -> list[Event]:
    return [replace(event, before=sentence.first("old"), after=sentence.first("new"))]


def base_change(event: Event, sentence: Sentence) -> list[Event]:
    branches = sentence.values("branch", "name")
    if len(branches) != 2:
        return with_text(event, sentence)
    return [replace(event, before=branches[0], after=branches[1])]
