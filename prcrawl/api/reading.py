"""Reads pull requests one at a time, and issues and commits in batches."""

from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from prcrawl.api import queries, records
from prcrawl.api.client import PAGE_SIZES, SERVER_FAULTS, ApiResponse, Client, TooHeavyError
from prcrawl.api.paging import Pager
from prcrawl.api.queries import TYPENAMES, variables_of
from prcrawl.errors import FetchError
from prcrawl.items import Cause, Gap, Page, Pull
from prcrawl.pages.json_values import dig, dig_count, dig_text
from prcrawl.urls import Ref, RefKind

# A batch of this size costs one rate-limit point. In batches of 50, GitHub cuts timelines short
# and reports no error.
BATCH_SIZES = {"pull": 1, "issue": 25, "commit": 100}

# The item's page, its ref if it is of another kind than requested, or why it was not read.
ItemResult: TypeAlias = Page | Ref | FetchError

_KINDS_OF_NUMBER: dict[str, RefKind] = {"Issue": "issue", "PullRequest": "pull"}
# The kinds of event that `queries.COUNT_OF_STATEMENTS` counts.
_STATEMENTS = ("commented", "labeled", "unlabeled", "milestoned", "demilestoned", "referenced")
_WARNINGS = {
    ("project", Cause.FORBIDDEN): (
        "The token may not read project events, so they have no actor or time. A classic token "
        "with the scope read:project can read them."
    ),
    ("reviewers", Cause.FORBIDDEN): (
        "The token may not read teams, so team reviewers are left out. A classic token with the "
        "scope read:org can read them."
    ),
    ("timeline", Cause.UNLISTED): (
        "GitHub counts timeline events that it does not list for this token, such as those of "
        "projects. Such records are marked as incomplete."
    ),
}


async def read_refs(client: Client, refs: list[Ref], origin: str) -> list[ItemResult]:
    """Read one batch of one kind and repository, and return a result for each item, in order."""
    results = await _read_batch(client, refs, origin)
    for index, page in enumerate(results):
        if not isinstance(page, Page):
            continue
        if _is_miscounted(page):
            page = results[index] = await _read_again(client, refs[index], origin, page)
        for gap in page.record.gaps:
            if warning := _WARNINGS.get((gap.part, gap.cause)):
                client.schema.warn_once(warning)
    return results


async def _read_batch(client: Client, refs: list[Ref], origin: str) -> list[ItemResult]:
    is_alone = len(refs) == 1
    try:
        response = await _query(client, refs)
    except TooHeavyError:
        return await _read_halves(client, refs, origin)
    except FetchError as error:
        if refs[0].kind == "pull" and error.cause in SERVER_FAULTS:
            return [await _read_in_parts(client.fresh(), refs[0], origin, error)]
        return [error] * len(refs)
    aliases = [f"item{index}" for index in range(len(refs))]
    broken = [alias for alias in aliases if _broke_the_server(response, alias)]
    if not is_alone and broken == aliases:
        return await _read_halves(client, refs, origin)
    results = []
    for alias, ref in zip(aliases, refs, strict=True):
        if alias in broken:
            results.append(await _read_in_parts(client.fresh(), ref, origin))
        else:
            own_client = client if is_alone else client.fresh()
            results.append(await _read_item(own_client, response, alias, ref, origin))
    return results


async def _query(
    client: Client, refs: list[Ref], *, core_only: bool = False, only_once: bool = False
) -> ApiResponse:
    template = queries.items(TYPENAMES[refs[0].kind], len(refs), core_only=core_only)
    variables: dict[str, object] = {}
    for index, ref in enumerate(refs):
        variables |= variables_of(ref, str(index))
    if len(refs) == 1 and not only_once:
        return await client.query(template, variables)
    return await client.query_at_current_size(template, variables, can_shrink=True)


def _broke_the_server(response: ApiResponse, alias: str) -> bool:
    """Whether the item is missing for an error that a query for less of it may avoid."""
    if dig(response.data, "repository", alias) is not None:
        return False
    errors = response.errors_at("repository", alias)
    return any(error.is_internal or error.is_about_huge_diff for error in errors)


async def _read_in_parts(
    client: Client, ref: Ref, origin: str, failure: FetchError | None = None
) -> ItemResult:
    """Read an item's core, and then each part that the server can fail on by itself.

    After a `failure` that has used up its retries, the core is tried once, as the site may be down.
    """
    try:
        response = await _query(client, [ref], core_only=True, only_once=bool(failure))
    except TooHeavyError:
        assert failure is not None
        return failure
    except FetchError as error:
        return failure or error
    return await _read_item(client, response, "item0", ref, origin, in_parts=True)


async def _read_halves(client: Client, refs: list[Ref], origin: str) -> list[ItemResult]:
    middle = len(refs) // 2
    earlier = await _read_batch(client.fresh(), refs[:middle], origin)
    return earlier + await _read_batch(client.fresh(), refs[middle:], origin)


def _is_miscounted(page: Page) -> bool:
    return any(gap.cause == Cause.COUNT for gap in page.record.gaps)


async def _read_again(client: Client, ref: Ref, origin: str, page: Page) -> Page:
    """Read an item alone, to tell a response that was cut short from a total that is never met.

    GitHub sometimes cuts a list short without an error, and it also counts events that this token
    is never shown. Only the second gives the same result twice with different page sizes.
    """
    for sizes in (PAGE_SIZES[1:], PAGE_SIZES):
        (again,) = await _read_batch(client.fresh(sizes), [ref], origin)
        if not isinstance(again, Page):
            break
        if not _is_miscounted(again):
            return again
        if (again.record, again.events, again.files) == (page.record, page.events, page.files):
            if not _is_plainly_cut(again):
                await _mark_unlisted(client.fresh(), ref, again)
            return again
        page = again
    return page


def _is_plainly_cut(page: Page) -> bool:
    """Whether a short timeline lacks what every token may see: the merge, or all its events."""
    pull = page.record
    if not isinstance(pull, Pull):
        return False
    if Gap("timeline", Cause.COUNT, pull.url) not in pull.gaps:
        return False
    # Reviews and their comments also come from lists other than the timeline.
    kinds = {event.kind for event in page.events} - {"reviewed", "review_commented"}
    if pull.state == "merged":
        return "merged" not in kinds
    return bool(pull.commits_count) and not kinds


async def _mark_unlisted(client: Client, ref: Ref, page: Page) -> None:
    """Mark the short lists as ones that no rerun would fill.

    A short timeline gets a further gap, unless it has every event that can request or revert.
    """
    record = page.record
    for index, gap in enumerate(record.gaps):
        if gap.cause == Cause.COUNT:
            record.gaps[index] = replace(gap, cause=Cause.UNLISTED)
    if ref.kind != "pull" or Gap("timeline", Cause.UNLISTED, record.url) not in record.gaps:
        return
    count = None
    with suppress(FetchError):
        response = await client.query(queries.COUNT_OF_STATEMENTS, variables_of(ref))
        timeline = dig(response.data, "repository", "pullRequest", "timelineItems")
        count = dig_count(timeline, "filteredCount")
    if count is None or count > sum(event.kind in _STATEMENTS for event in page.events):
        record.gaps.append(Gap("row", Cause.UNLISTED, record.url))


async def _read_item(
    client: Client,
    response: ApiResponse,
    alias: str,
    ref: Ref,
    origin: str,
    *,
    in_parts: bool = False,
) -> ItemResult:
    try:
        repository = response.require("repository", if_null=f"There is no repository {ref.repo}")
        item = response.require("repository", alias, if_null=f"There is no {ref.id}")
    except FetchError as error:
        return error
    ref = replace(ref, repo=dig_text(repository, "nameWithOwner") or ref.repo)
    typename = dig_text(item, "__typename")
    if typename is None:
        return FetchError(Cause.API, f"The API's response does not say what {ref.id} is")
    if typename != TYPENAMES[ref.kind]:
        if ref.sha or typename not in _KINDS_OF_NUMBER:
            return FetchError(
                Cause.NOT_FOUND, f"{ref.id} is not of the kind requested ({ref.kind})"
            )
        return replace(ref, kind=_KINDS_OF_NUMBER[typename])
    if sha := dig_text(item, "oid"):
        ref = replace(ref, sha=sha)
    pager = Pager(client, origin + ref.path, reads_in_parts=in_parts)
    pager.add_error_gaps(response, "repository", alias)
    if ref.kind == "pull":
        for entry in response.errors_at("repository", "defaultBranchRef"):
            pager.add_gap("header", entry.gap_cause)
        default_branch = dig_text(repository, "defaultBranchRef", "name")
        page = await records.read_pull(pager, ref, item, default_branch)
    elif ref.sha:
        page = await records.read_commit(pager, ref, item)
    else:
        page = await records.read_issue(pager, ref, item)
    page.repository_id = dig_count(repository, "databaseId")
    return page
