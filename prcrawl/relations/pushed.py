"""Finds the commit that carried a pull request which GitHub shows as closed, not merged."""

import re
from collections.abc import Iterator
from dataclasses import replace

from prcrawl.items import Event, Evidence, Page, Pull, Relation
from prcrawl.relations.facts import (
    edge,
    is_on_trunk,
    pull_number_in,
    row_url,
    says_it_lands,
    subject_of,
)
from prcrawl.relations.text import prose
from prcrawl.urls import commit_id, parse_id, same_repo

# The names of the rules. The join checks the first two against what it knows of the commit.
CLOSING_COMMIT = "closing-commit"
CREDITING_COMMIT = "crediting-commit"
LANDED_COMMENT = "landed-comment"
GIT_LANDED = "git-landed"
# A bot says that it landed and names no commit, so the pull request's last commit stands in.
MERGE_BOT = "merge-bot"

_SHA = r"`?(?:https?://\S{1,200}/commit/|[\w.-]{1,99}/[\w.-]{1,100}@)?([0-9a-f]{7,40})\b`?"
# "Landed in A...B" is from node-core-utils, lib/landing_session.js. Meta's import bot writes
# "merged this pull request in" and "This pull request has been merged in".
_LANDED = re.compile(
    r"(?:^|(?<=[.!,] ))(?:@\S{1,40} |this pull request has been )?"
    r"(?:landed|merged|pushed|committed)(?: manually| this pull request)?"
    r"(?: (?:to|on|in|into) `?(?P<branch>[\w./-]{1,100})`?)? (?:in|as)(?: commit)?:? "
    rf"(?:[0-9a-f]{{7,40}}\.\.\.?)?{_SHA}",
    re.IGNORECASE | re.MULTILINE,
)
# From bors-ng, lib/worker/batcher/message.ex at 06003c2.
_BORS_COMMENT = re.compile(r"Pull request successfully merged into \S+")
_BORS_TITLE = "[Merged by Bors]"
# From pytorch, .github/scripts/trymerge.py, which puts the label `merged` on what it lands.
_MERGE_BOTS = ("pytorchmergebot", "facebook-github-bot")
_REPLACED = re.compile(
    r"\b(?:in favou?r of|super[sc]eded by|replaced by|duplicate of) \S{0,200}(?:#|/pull/)\d", re.I
)
_CREDIT = (
    r"(?:\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)|^merge[sd]?):? +"
    r"(?:#|gh-|{repo}#|\S+/{repo}/pull/){number}\b"
)


def pushed_relations(page: Page) -> Iterator[Relation]:
    """Yield a `merged_as` for each sign that a bot or a push landed a closed pull request."""
    pull = page.record
    if not isinstance(pull, Pull) or pull.state != "closed":
        return
    # What came before a reopening was taken back, as when pytorchmergebot reverts.
    reopened = [at for at, event in enumerate(page.events) if event.kind == "reopened"]
    events = page.events[reopened[-1] :] if reopened else page.events
    notice = _bot_notice(pull, events)
    if notice and (last := pull.head_sha or next(reversed(pull.commits), None)):
        yield replace(_merged_as(pull, last, notice), confidence="medium")
    if notice or not any(map(_names_replacement, events)):
        for event in events:
            yield from _of_event(pull, event)


def _merged_as(pull: Pull, sha: str, evidence: Evidence) -> Relation:
    return edge(pull.id, "merged_as", commit_id(pull.repo, sha.lower()), evidence, pull.base_ref)


def _bot_notice(pull: Pull, events: list[Event]) -> Evidence | None:
    if pull.title and pull.title.startswith(_BORS_TITLE):
        return Evidence(pull.url, _BORS_TITLE, MERGE_BOT)
    for event in events:
        if event.kind == "commented" and (said := _BORS_COMMENT.match(event.body or "")):
            return Evidence(row_url(pull, event), said[0], MERGE_BOT)
        is_label = event.kind == "labeled" and event.label in pull.labels
        if is_label and event.actor in _MERGE_BOTS and str(event.label).lower() == "merged":
            return Evidence(row_url(pull, event), f"{event.actor} labelled it merged", MERGE_BOT)
    return None


def _names_replacement(event: Event) -> bool:
    return event.kind == "commented" and bool(_REPLACED.search(event.body or ""))


def _of_event(pull: Pull, event: Event) -> Iterator[Relation]:
    url = row_url(pull, event)
    if event.kind == "commented":
        said = _LANDED.search(event.body or "")
        # `prose` leaves out quotations, in which the words are someone else's.
        if said and said[0][:6] in prose(event.body or "") and _is_base(pull, said["branch"]):
            yield _merged_as(pull, said[2], Evidence(url, said[0], LANDED_COMMENT))
        return
    ref = parse_id(event.target or "")
    if not (ref and ref.sha and same_repo(ref.repo, pull.repo)) or _lands_another_pull(
        pull, event.body
    ):
        return
    words = subject_of(event.body) or ref.id
    if event.kind == "closed":
        yield _merged_as(pull, ref.sha, Evidence(url, words, CLOSING_COMMIT))
    elif event.kind == "referenced" and _credits(pull, event.body or ""):
        yield _merged_as(pull, ref.sha, Evidence(url, words, CREDITING_COMMIT))


def _is_base(pull: Pull, branch: str | None) -> bool:
    base = (pull.base_ref or "").removesuffix("-staging")
    return branch is None or branch.removesuffix("-staging") == base


def _credits(pull: Pull, message: str) -> bool:
    pattern = _CREDIT.format(repo=re.escape(pull.repo), number=pull.number)
    return says_it_lands(message, pull) or bool(re.search(pattern, message, re.I | re.M))


def _lands_another_pull(pull: Pull, message: str | None) -> bool:
    """Whether the commit landed another pull request. A backport may keep an earlier number."""
    number = pull_number_in(message) or pull.number
    return number > pull.number or (number < pull.number and is_on_trunk(pull))
