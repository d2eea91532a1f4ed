"""A made-up repository of any size, the same for the same seed."""

import random

from .builders import (
    comment,
    commit,
    commit_reference,
    cross_reference,
    event,
    issue,
    pull,
    review,
    thread,
)
from .fakes import fake_sha
from .repo import Repo

_AUTHORS = [*(f"author-{n}" for n in range(1, 9)), "updater-1[bot]"]
_REVIEWERS = [*(f"reviewer-{n}" for n in range(1, 5)), "checker-1[bot]", None]
_LABELS = ["bug", "docs", "enhancement", "needs review", "CI/CD"]
_VERBS = ["Add", "Speed up", "Document", "Simplify", "Test", "Remove"]
_THINGS = ["the parser", "`load()`", "the cache", "<input> & output", "naïve 検索", "the build"]
_REMARKS = ["Looks good.", "Could this be **simpler**?", "Thanks, @author-1!", "Try `make check`."]
_LONG_EVERY = 40


def synthetic_repo(name="example/synthetic", pulls=100, seed=0):
    """Exactly `pulls` pull requests, with issues, discussions and unused numbers among them."""
    rng = random.Random(seed)
    repo = Repo(name)
    number, issues = 0, []
    for index in range(pulls):
        number += 1
        while (draw := rng.random()) < 0.3:
            if draw < 0.22:
                state = rng.choice(["open", "closed"])
                repo.add(issue(number, state=state, timeline=[_comment(rng)]))
                issues.append(number)
            elif draw < 0.24:
                repo.discussions.add(number)
            number += 1
        is_long = index % _LONG_EVERY == 7 and index < 10 * _LONG_EVERY
        repo.add(_pull(rng, repo, number, issues, is_long))
    return repo


def _title(rng):
    return f"{rng.choice(_VERBS)} {rng.choice(_THINGS)}"


def _comment(rng):
    return comment(rng.choice(_REMARKS), rng.choice(_REVIEWERS))


def _pull(rng, repo, number, issues, is_long):
    author = rng.choice(_AUTHORS)
    state = rng.choices(["merged", "closed", "open"], [7, 2, 1])[0]
    labels = rng.sample(_LABELS, rng.randrange(3))
    fork = f"{author.removesuffix('[bot]')}/{repo.name.partition('/')[2]}"
    body = f"{_title(rng)}.\n\n- [x] Tested"
    if issues and rng.random() < 0.2:
        body += f"\n\nFixes #{rng.choice(issues[-10:])}"

    timeline = [commit(_title(rng), author=author) for _ in range(rng.randint(1, 3))]
    timeline += [event("labeled", label=label) for label in labels]
    for _ in range(rng.randint(130, 200) if is_long else rng.randrange(5)):
        timeline.append(_activity(rng, repo, number, author, fork))
    if is_long:
        timeline.append(review(threads=[_thread(rng, author) for _ in range(14)]))
    return pull(
        number,
        _title(rng),
        body if rng.random() < 0.95 else None,
        state,
        timeline=timeline,
        author=author,
        labels=labels,
        head_repo=rng.choice([repo.name, fork]),
        draft=state == "open" and rng.random() < 0.3,
    )


def _thread(rng, author):
    replies = [comment("Done.", author) for _ in range(rng.randrange(3))]
    return thread(
        _comment(rng),
        *replies,
        path=f"src/part_{rng.randrange(9)}.c",
        resolved=rng.random() < 0.3,
        outdated=rng.random() < 0.3,
    )


def _activity(rng, repo, number, author, fork):
    draw = rng.random()
    if draw < 0.4:
        return _comment(rng)
    if draw < 0.6:
        verdict = rng.choice(["approved", "commented", "changes_requested"])
        threads = [_thread(rng, author) for _ in range(rng.randrange(3))]
        return review(verdict, rng.choice([None, *_REMARKS]), rng.choice(_REVIEWERS), threads)
    if draw < 0.7:
        return commit(f"{_title(rng)}\n\nAs the review asked.", author=author)
    if draw < 0.8:
        return event("head_ref_force_pushed", author, commit_id=fake_sha(number, draw))
    if draw < 0.9:
        source = rng.randint(1, number)
        if source not in repo.items:
            source = f"elsewhere/project#{rng.randint(1, 9999)}"
        return cross_reference(source, rng.choice(_AUTHORS))
    message = f"{_title(rng)}, after #{number}"
    return commit_reference(message=message, repo=rng.choice([None, fork]), actor=author)
