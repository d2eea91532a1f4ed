"""Lists the relations that one page states, and reads those in its titles, texts and comments."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from prcrawl.items import Commit, Event, Evidence, Page, Pull, Record, Relation
from prcrawl.relations.comments import read_comment
from prcrawl.relations.facts import (
    KEPT_NUMBER,
    RELAND,
    edge,
    is_on_trunk,
    is_sync,
    pull_number_in,
    row_url,
    says_it_lands,
    subject_of,
)
from prcrawl.relations.marked import marked_relations
from prcrawl.relations.pushed import pushed_relations
from prcrawl.relations.text import Statement, read, read_relands
from prcrawl.urls import Ref, host_of, number_id, parse_id, same_repo


def relations_of(page: Page) -> list[Relation]:
    """Return the relations that GitHub marks on the page and those that its text states."""
    return [
        *marked_relations(page),
        *pushed_relations(page),
        *_in_texts(page),
    ]


def under_current_name(relations: list[Relation], names: Mapping[str, str]) -> list[Relation]:
    """Rename the ids that a text wrote with a former name, which `names` has in lower case."""
    if not names:
        return relations

    def renamed(item: str) -> str:
        ref = parse_id(item)
        if ref is None or ref.repo.lower() not in names:
            return item
        return names[ref.repo.lower()] + item.removeprefix(ref.repo)

    found = []
    for relation in relations:
        source, target = renamed(relation.source), renamed(relation.target)
        if source != target:
            found.append(replace(relation, source=source, target=target))
    return found


def relands_of(pull: Pull) -> list[Statement]:
    """Return what a pull request's title and description say that it lands again."""
    return read_relands(pull.repo, pull.number, pull.title, pull.body, host=host_of(pull.url))


def _edges(source: str, statements: Iterable[Statement], url: str) -> Iterator[Relation]:
    for each in statements:
        if each.relation == "relands":
            relation = edge(source, "references", each.target, Evidence(url, each.text, RELAND))
        elif each.relation == "lands":
            continue
        else:
            evidence = Evidence(url, each.text, each.rule)
            relation = edge(source, each.relation, each.target, evidence, each.branch)
        yield replace(relation, extent="part") if each.extent == "part" else relation


def _in_texts(page: Page) -> Iterator[Relation]:
    record = page.record
    if isinstance(record, Commit):
        ref = Ref("commit", record.repo, sha=record.sha)
        yield from _of_commit(ref, record.message, pull_number_in(record.message), record.url)
    if not isinstance(record, Pull):
        return
    statements = read(
        record.repo,
        record.number,
        record.title,
        record.body,
        record.base_ref,
        record.head_ref,
        record.labels,
        host=host_of(record.url),
        default_branch=record.default_branch,
    )
    statements += relands_of(record)
    linked = (replace(each, target=_as_linked(each.target, page)) for each in statements)
    yield from _edges(record.id, linked, record.url)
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
    # In `#12 from owner/name`, GitHub links the wrong `#12`.
    written = rf"{re.escape(ref.repo)}[#/@]"
    if isinstance(page.record, Pull) and not re.search(written, page.record.body or "", re.I):
        return target
    links = (link.target for link in page.links if link.zone == "body" and link.target)
    linked = {each.lower(): each for each in links}
    if target.lower() in linked:
        return linked[target.lower()]
    own = number_id(page.record.repo, ref.number)
    return own if own.lower() in linked else target


def _of_comment(pull: Pull, event: Event, body: str) -> Iterator[Relation]:
    for said in read_comment(pull.repo, body, host_of(pull.url)):
        if said.kind == "created" and said.backport:
            evidence = Evidence(row_url(pull, event), said.text, said.rule)
            yield edge(said.backport, "backport_of", pull.id, evidence, said.branch)


def _of_row(pull: Pull, event: Event, ref: Ref) -> Iterator[Relation]:
    url = row_url(pull, event)
    number = pull_number_in(event.body)
    if event.kind == "committed" and not is_sync(pull):
        yield from _of_commit(ref, event.body, number, url)
        if number and number != pull.number and not is_on_trunk(pull):
            yield _kept_number(ref, number, event, url)
    elif event.kind == "referenced":
        # A copy keeps the number in its original's subject.
        is_copy = number == pull.number and pull.merge_commit not in (None, ref.sha)
        yield from _of_commit(ref, event.body, None if is_copy else number, url)
        keeps_number = says_it_lands(event.body, pull)
        if keeps_number and ref.sha not in (pull.merge_commit, *pull.commits):
            yield _kept_number(ref, pull.number, event, url)
    elif event.kind == "cross_referenced" and event.target_kind == "pull":
        yield from _of_referring_title(pull, event, ref)


def _kept_number(ref: Ref, number: int, event: Event, url: str) -> Relation:
    """State a backport that the join keeps only if the commit's branch and subject bear it out."""
    evidence = Evidence(url, subject_of(event.body), KEPT_NUMBER)
    return edge(ref.id, "backport_of", number_id(ref.repo, number), evidence)


def _of_commit(ref: Ref, message: str | None, number: int | None, url: str) -> Iterator[Relation]:
    title, _, body = (message or "").partition("\n")
    statements = read(ref.repo, number, title, body, sha=ref.sha, host=host_of(url))
    statements += read_relands(ref.repo, number, title, body, ref.sha, host=host_of(url))
    return _edges(ref.id, statements, url)


def _of_referring_title(record: Record, event: Event, ref: Ref) -> Iterator[Relation]:
    statements = read(ref.repo, ref.number, event.title, None, host=host_of(record.url))
    own = (each for each in statements if each.target.lower() == record.id.lower())
    return _edges(ref.id, (replace(each, target=record.id) for each in own), row_url(record, event))
