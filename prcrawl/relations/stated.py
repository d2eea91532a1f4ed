"""The relations that the words on one page state."""

import re
from collections.abc import Iterator

from prcrawl.items import Commit, Event, Evidence, Page, Pull, Record, Relation
from prcrawl.relations import read
from prcrawl.relations.comments import read_comment
from prcrawl.relations.landed import landed_relations
from prcrawl.relations.marks import edge, marked_relations, row_url, subject_of
from prcrawl.urls import Ref, host_of, number_id, parse_id, same_repo

_LAST_NUMBER = re.compile(r"^Merge pull request #(\d{1,9})\b|\((?:#|GH-)(\d{1,9})\)$")


def relations_of(page: Page) -> list[Relation]:
    """Return the relations that GitHub marks on the page and those that its text states."""
    return [*marked_relations(page), *landed_relations(page), *_stated(page)]


def pull_number_in(message: str | None) -> int | None:
    """Return the pull request number that GitHub put in a commit's subject on merging."""
    match = _LAST_NUMBER.search(subject_of(message))
    return int(match[1] or match[2]) if match else None


def _stated(page: Page) -> Iterator[Relation]:
    record = page.record
    if isinstance(record, Commit):
        ref = Ref("commit", record.repo, sha=record.sha)
        yield from _of_commit(ref, record.message, pull_number_in(record.message), record.url)
    if not isinstance(record, Pull):
        return
    for statement in read(
        record.repo,
        record.number,
        record.title,
        record.body,
        record.base_ref,
        record.head_ref,
        record.labels,
        host=host_of(record.url),
    ):
        evidence = Evidence(record.url, statement.text, statement.rule)
        yield edge(
            record.id,
            statement.relation,
            _as_linked(statement.target, page),
            evidence,
            statement.branch,
        )
    for event in page.events:
        if event.kind == "commented" and event.body:
            yield from _of_comment(record, event, event.body)
        # What another repository says of "#5" is about its own numbers, or its own branches.
        elif (named := parse_id(event.target or "")) and same_repo(named.repo, record.repo):
            yield from _of_row(record, event, named)


def _as_linked(target: str, page: Page) -> str:
    """Return the target as GitHub linked it, since the text may use a repository's old name."""
    ref = parse_id(target)
    if ref is None or same_repo(ref.repo, page.record.repo):
        return target
    links = (link.target for link in page.links if link.zone == "body" and link.target)
    linked = {each.lower(): each for each in links}
    if target.lower() in linked:
        return linked[target.lower()]
    own = number_id(page.record.repo, ref.number)
    return own if own.lower() in linked else target


def _of_comment(pull: Pull, event: Event, body: str) -> Iterator[Relation]:
    for notice in read_comment(pull.repo, body, host_of(pull.url)):
        if notice.kind == "created" and notice.backport:
            evidence = Evidence(row_url(pull, event), notice.text, notice.rule)
            yield edge(notice.backport, "backport_of", pull.id, evidence, notice.branch)


def _of_row(pull: Pull, event: Event, ref: Ref) -> Iterator[Relation]:
    url = row_url(pull, event)
    if event.kind == "committed":
        yield from _of_commit(ref, event.body, pull_number_in(event.body), url)
    elif event.kind == "referenced":
        number = pull_number_in(event.body)
        # A copy keeps the number in its original's subject.
        is_copy = number == pull.number and pull.merge_commit not in (None, ref.sha)
        yield from _of_commit(ref, event.body, None if is_copy else number, url)
    elif event.kind == "cross_referenced" and event.target_kind == "pull":
        yield from _of_referring_title(pull, event, ref)


def _of_commit(ref: Ref, message: str | None, number: int | None, url: str) -> Iterator[Relation]:
    title, _, body = (message or "").partition("\n")
    for statement in read(ref.repo, number, title, body, sha=ref.sha, host=host_of(url)):
        evidence = Evidence(url, statement.text, statement.rule)
        yield edge(ref.id, statement.relation, statement.target, evidence, statement.branch)


def _of_referring_title(record: Record, event: Event, ref: Ref) -> Iterator[Relation]:
    for statement in read(ref.repo, ref.number, event.title, None):
        if statement.target.lower() == record.id.lower():
            evidence = Evidence(row_url(record, event), statement.text, statement.rule)
            yield edge(ref.id, statement.relation, record.id, evidence, statement.branch)
