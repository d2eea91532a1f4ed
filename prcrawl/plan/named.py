"""A number that was given by itself is expected to be a pull request."""

from prcrawl.plan.run import Run

_INSTEAD = {
    "issue": "is an issue",
    "discussion": "is a discussion",
    "moved": "is an issue that was moved to another repository",
    "robots": "is forbidden by robots.txt",
}


def check_named(run: Run) -> None:
    named = run.selection.numbers.named if run.selection.numbers else ()
    for number in filter(run.selection.has_number, sorted(named)):
        ref = run.pull(number)
        answer, item = run.ledger.answer(ref.id), run.ledger.item(ref.id)
        if answer or item:
            cause = answer["cause"] if answer else item["kind"] if item else None
        else:
            cause = "pull" if run.selection.limit or run.ledger.failure(ref.id) else "not_found"
        if cause and cause != "pull":
            run.fail(ref.id, ref.path, cause, f"it {_INSTEAD.get(cause, 'does not exist')}")
