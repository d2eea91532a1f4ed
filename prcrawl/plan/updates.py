"""Finds what has changed since the stored reads, for a crawl of pages."""

import logging
from datetime import datetime, timedelta

from prcrawl.plan.requests import Steps, UpdatesRequest
from prcrawl.plan.run import Run
from prcrawl.times import now, shifted

logger = logging.getLogger(__name__)

# An address may make 60 such requests an hour, and other repositories need some of them.
_MOST_PAGES = 30
# The list is asked to go back this much further, in case our clock is ahead of the site's.
_CLOCK_ALLOWANCE = timedelta(days=1)


def read_updates(run: Run) -> Steps[None]:
    """Mark the stored pages that have changed, and note that the rest have not."""
    if run.arguments.source != "html" or run.arguments.refresh == "none":
        return
    run.freshness.note_no_longer_open(filter(run.open_list.lacks, run.state.open_numbers()))
    if run.freshness.oldest_check and not run.selection.has_few_numbers:
        yield from _read_list(run, run.freshness.oldest_check)


def _read_list(run: Run, oldest_check: str) -> Steps[None]:
    freshness, since = run.freshness, shifted(oldest_check, -_CLOCK_ALLOWANCE)
    listed_from, why = None, "it is too long"
    for page_number in range(1, _MOST_PAGES + 1):
        request = UpdatesRequest(repo=run.repo, since=since, page=page_number)
        yield [request]
        if (page := request.result) is None:
            why = request.failure.detail
            break
        if page.served_at:
            freshness.skew = datetime.fromisoformat(page.served_at) - datetime.fromisoformat(now())
        freshness.note_listed(page.rows)
        if run.arguments.change and page.rows:
            # Any newer item may mention the change, which only the change's own page would show.
            freshness.note_no_other_updates(page.rows[0].updated_at)
            return
        listed_from = page.rows[-1].updated_at if page.rows else listed_from
        if not page.next_cursor or (listed_from or "") < freshness.earliest_unseen(oldest_check):
            freshness.note_no_other_updates(None)
            return
    if listed_from:
        freshness.note_no_other_updates(listed_from)
    logger.warning(
        "The list of updates cannot be had in full (%s), so a new label or comment on a closed "
        "pull request may be missed. The oldest read is of %s, and -a refresh=all renews all.",
        why,
        oldest_check,
    )
