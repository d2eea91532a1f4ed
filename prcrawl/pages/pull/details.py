"""What each sort of sentence adds to its event. The table in `wordings` picks among these."""

import re
from dataclasses import replace

from prcrawl.items import Event
from prcrawl.pages.pull.nodes import attribute
from prcrawl.pages.pull.references import pointing_at
from prcrawl.pages.pull.sentence import Sentence
from prcrawl.urls import ref_of

_COMPARED = re.compile(r"/compare/([0-9a-f]{7,40})\.\.\.?([0-9a-f]{7,40})")
_TIMES = re.compile(r"\b([0-9]{1,6}) times")


def nothing(event: Event, sentence: Sentence) -> list[Event]:
    return [event]


def its_text(event: Event, sentence: Sentence) -> list[Event]:
    return [replace(event, text=sentence.text)]


def each_label(event: Event, sentence: Sentence) -> list[Event]:
    return [replace(event, label=label) for label in sentence.values("label")]


def each_person(event: Event, sentence: Sentence) -> list[Event]:
    """A team that is hidden from visitors gives an event with no subject."""
    listed = sentence.wording.partition(" on behalf of ")[0]
    named = replace(sentence, terms=sentence.terms[: listed.count("{")])
    people = named.values("person", "name")
    events = [replace(event, subject=person) for person in people if person != "a team"]
    if "a team" in listed or "a team" in people or not events:
        events += its_text(event, sentence)
    return events


def the_actor(event: Event, sentence: Sentence) -> list[Event]:
    return [replace(event, subject=event.actor)]


def the_milestone(event: Event, sentence: Sentence) -> list[Event]:
    return [replace(event, milestone=sentence.first("milestone", "name"))]


def milestone_change(event: Event, sentence: Sentence) -> list[Event]:
    """The milestones are listed from old to new."""
    names = sentence.values("milestone", "name", "old", "new")
    removed = [replace(event, kind="demilestoned", milestone=name) for name in names[:-1]]
    return removed + [replace(event, milestone=name) for name in names[-1:]]


def the_branch(event: Event, sentence: Sentence) -> list[Event]:
    return [replace(event, ref=sentence.first("branch", "name"))]


def the_target(event: Event, sentence: Sentence) -> list[Event]:
    return [pointing_at(event, next((term.ref for term in sentence.terms if term.ref), None))]


def the_merge(event: Event, sentence: Sentence) -> list[Event]:
    return the_target(replace(event, ref=sentence.first("branch")), sentence)


def the_dismissal(event: Event, sentence: Sentence) -> list[Event]:
    reviewer = event.actor if "their" in sentence.wording else sentence.first("person")
    return the_target(replace(event, subject=reviewer, text=sentence.text), sentence)


def each_linked_item(event: Event, sentence: Sentence) -> list[Event]:
    """The issue stands below the sentence."""
    hrefs = (attribute(link, "href") for link in sentence.row.css('a[href]:not([href*="#"])'))
    refs = dict.fromkeys(ref_of(href, sentence.page_url) for href in hrefs if href)
    return [pointing_at(event, ref) for ref in refs if ref] or its_text(event, sentence)


def the_force_push(event: Event, sentence: Sentence) -> list[Event]:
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
        return its_text(event, sentence)
    return [replace(event, before=branches[0], after=branches[1])]
