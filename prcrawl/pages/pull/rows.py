"""The events of a timeline row that is no comment or review."""

from selectolax.lexbor import LexborNode

from prcrawl.items import Event
from prcrawl.pages.pull.nodes import attribute
from prcrawl.pages.pull.references import read_own_commit, read_references
from prcrawl.pages.pull.row_checks import is_sound_commit, is_sound_row
from prcrawl.pages.pull.sentence import read_sentence
from prcrawl.pages.pull.wordings import read_events


def read_row(row: LexborNode, page_url: str) -> tuple[list[Event], bool]:
    """Its events, and whether it shows all that a row of its sort does."""
    if commit := read_own_commit(row, page_url):
        return [commit], is_sound_commit(row, commit)
    sentence = read_sentence(row, page_url)
    anchor = row.id or attribute(row.css_first('[id^="event-"]'), "id") or None
    unknown = Event(kind="unknown", actor=sentence.actor, at=sentence.at, anchor=anchor)
    events = read_events(sentence, anchor) or read_references(row, unknown, page_url)
    if not events:
        unknown.text = " ".join(row.text(separator=" ").split())
        events = [unknown] if unknown.text else []
    return events, is_sound_row(sentence, events)
