"""Reads pull requests one at a time, and issues and commits in batches."""

from dataclasses import replace
from typing import TypeAlias

from prcrawl.api import queries, records
from prcrawl.api.client import Answer, Asker, repository_variables
from prcrawl.api.paging import TYPENAMES, Pager, key_of
from prcrawl.api.talk import Talk, TooHeavyError
from prcrawl.errors import FetchError
from prcrawl.items import Page
from prcrawl.pages.document import dig_text
from prcrawl.urls import Ref

# Each costs one point. GitHub cuts timelines short, with no error, in batches of 50.
BATCH_SIZES = {"pull": 1, "issue": 25, "commit": 100}

Outcome: TypeAlias = Page | Ref | FetchError


def read_refs(refs: list[Ref], origin: str) -> Talk[list[Outcome]]:
    """One outcome for each ref: its page, the ref of its true kind, or why there is neither."""
    first = refs[0]
    if len(refs) > BATCH_SIZES[first.kind]:
        return (yield from _read_halves(refs, origin))
    source = queries.items(TYPENAMES[first.kind], len(refs))
    variables = repository_variables(first.repo)
    for index, ref in enumerate(refs):
        variables |= key_of(ref, str(index))
    asker, is_alone = Asker(origin), len(refs) == 1
    try:
        if is_alone:
            answer = yield from asker.ask(source, variables)
        else:
            answer = yield from asker.ask_as_is(source, variables, can_shrink=True)
        answer.require("repository", absent=f"There is no repository {first.repo}")
    except TooHeavyError:
        return (yield from _read_halves(refs, origin))
    except FetchError as miss:
        return [miss for _ in refs]

    outcomes = []
    for index, ref in enumerate(refs):
        own_asker = asker if is_alone else Asker(origin)
        outcome = yield from _read_item(own_asker, answer, f"item{index}", ref, origin)
        if not is_alone and _may_be_cut(outcome):
            (again,) = yield from read_refs([ref], origin)
            outcome = outcome if isinstance(again, FetchError) else again
        outcomes.append(outcome)
    return outcomes


def _read_halves(refs: list[Ref], origin: str) -> Talk[list[Outcome]]:
    middle = len(refs) // 2
    earlier = yield from read_refs(refs[:middle], origin)
    return earlier + (yield from read_refs(refs[middle:], origin))


def _may_be_cut(outcome: Outcome) -> bool:
    return isinstance(outcome, Page) and any(gap.cause == "count" for gap in outcome.record.gaps)


def _read_item(asker: Asker, answer: Answer, alias: str, ref: Ref, origin: str) -> Talk[Outcome]:
    try:
        item = answer.require("repository", alias, absent=f"There is no {ref.id}")
    except FetchError as miss:
        return miss
    repository = answer.require("repository")
    ref = replace(ref, repo=dig_text(repository, "nameWithOwner") or ref.repo)
    typename = dig_text(item, "__typename")
    if typename is None:
        return FetchError("api", f"The API's answer does not say what {ref.id} is")
    if typename != TYPENAMES[ref.kind]:
        if ref.sha or typename not in ("Issue", "PullRequest"):
            return FetchError("not_found", f"{ref.id} is no {ref.kind}")
        return replace(ref, kind="issue" if typename == "Issue" else "pull")
    if ref.sha:
        ref = replace(ref, sha=dig_text(item, "oid") or ref.sha)
    pager = Pager(asker, origin + ref.path)
    pager.note_problems(answer, "repository", alias)
    if ref.kind == "pull":
        for problem in answer.about("repository", "defaultBranchRef"):
            pager.note("header", problem.gap_cause)
        default_branch = dig_text(repository, "defaultBranchRef", "name")
        return (yield from records.read_pull(pager, ref, item, default_branch))
    read = records.read_commit if ref.sha else records.read_issue
    return (yield from read(pager, ref, item))
