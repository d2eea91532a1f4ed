"""Reads pull requests one at a time, and issues and commits in batches."""

from dataclasses import replace
from typing import TypeAlias

from prcrawl.api import queries, records
from prcrawl.api.client import ApiResponse, Client, TooHeavyError
from prcrawl.api.paging import Pager
from prcrawl.api.queries import TYPENAMES, key_variables, repository_variables
from prcrawl.errors import FetchError
from prcrawl.items import Cause, Page
from prcrawl.pages.document import dig_count, dig_text
from prcrawl.urls import Ref

# A batch of this size costs one rate-limit point. In batches of 50, GitHub cuts timelines short
# and reports no error.
BATCH_SIZES = {"pull": 1, "issue": 25, "commit": 100}

# The item's page, its ref if it is of another kind than requested, or why it was not read.
ItemResult: TypeAlias = Page | Ref | FetchError


async def read_refs(client: Client, refs: list[Ref], origin: str) -> list[ItemResult]:
    """Read items of one kind and repository, and return a result for each, in order."""
    first = refs[0]
    if len(refs) > BATCH_SIZES[first.kind]:
        return await _read_halves(client, refs, origin)
    template = queries.items(TYPENAMES[first.kind], len(refs))
    variables = repository_variables(first.repo)
    for index, ref in enumerate(refs):
        variables |= key_variables(ref, str(index))
    is_alone = len(refs) == 1
    try:
        if is_alone:
            response = await client.query(template, variables)
        else:
            response = await client.query_at_current_size(template, variables, can_shrink=True)
        response.require("repository", if_null=f"There is no repository {first.repo}")
    except TooHeavyError:
        return await _read_halves(client, refs, origin)
    except FetchError as error:
        return [error for _ in refs]

    results = []
    for index, ref in enumerate(refs):
        item_client = client if is_alone else client.fresh()
        result = await _read_item(item_client, response, f"item{index}", ref, origin)
        # GitHub may cut a timeline short in a batch, so read such an item again by itself.
        if not is_alone and _may_be_cut_short(result):
            (again,) = await read_refs(client.fresh(), [ref], origin)
            result = result if isinstance(again, FetchError) else again
        results.append(result)
    return results


async def _read_halves(client: Client, refs: list[Ref], origin: str) -> list[ItemResult]:
    middle = len(refs) // 2
    earlier = await read_refs(client.fresh(), refs[:middle], origin)
    return earlier + await read_refs(client.fresh(), refs[middle:], origin)


def _may_be_cut_short(result: ItemResult) -> bool:
    return isinstance(result, Page) and any(gap.cause == Cause.COUNT for gap in result.record.gaps)


async def _read_item(
    client: Client, response: ApiResponse, alias: str, ref: Ref, origin: str
) -> ItemResult:
    try:
        item = response.require("repository", alias, if_null=f"There is no {ref.id}")
    except FetchError as error:
        return error
    repository = response.require("repository")
    ref = replace(ref, repo=dig_text(repository, "nameWithOwner") or ref.repo)
    typename = dig_text(item, "__typename")
    if typename is None:
        return FetchError(Cause.API, f"The API's response does not say what {ref.id} is")
    if typename != TYPENAMES[ref.kind]:
        if ref.sha or typename not in ("Issue", "PullRequest"):
            return FetchError(
                Cause.NOT_FOUND, f"{ref.id} is not of the kind requested ({ref.kind})"
            )
        return replace(ref, kind="issue" if typename == "Issue" else "pull")
    if ref.sha:
        ref = replace(ref, sha=dig_text(item, "oid") or ref.sha)
    pager = Pager(client, origin + ref.path)
    pager.add_error_gaps(response, "repository", alias)
    if ref.kind == "pull":
        for entry in response.errors_at("repository", "defaultBranchRef"):
            pager.add_gap("header", entry.gap_cause)
        default_branch = dig_text(repository, "defaultBranchRef", "name")
        page = await records.read_pull(pager, ref, item, default_branch)
    else:
        page = await (records.read_commit if ref.sha else records.read_issue)(pager, ref, item)
    page.repository_id = dig_count(repository, "databaseId")
    return page
