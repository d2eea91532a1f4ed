"""A figure from a read with gaps is null, or equal to that from a whole read."""

import os
import random
from collections import Counter

import pytest

import prcrawl
from tests.helpers.running import User
from tests.helpers.shared import shared_path
from tests.standin import (
    ALLOW_ALL,
    TOKEN,
    Reply,
    Repo,
    StandIn,
    comment,
    commit,
    event,
    fake_sha,
    load_repo,
    pull,
    review,
    thread,
)
from tests.standin.builders import later
from tests.standin.fakes import EPOCH

FIGURES = [
    "responded", "hours_to_first_response", "reviewed", "hours_to_first_review", "hours_to_merge",
    "review_rounds",
]  # fmt: skip
# The author and bots are common, so that the first response is often far down the page.
PEOPLE = ["ann", "ann", "ann", "ci[bot]", "ci[bot]", "bob", "cy", None]
SEED = int(os.environ.get("SEED", "1"))


def random_pull(rng, number):
    def random_thread(actor, at):
        # A reply may come long after the rows that stand below its thread.
        delays = sorted(rng.randrange(1, 600) for _ in range(rng.randrange(3)))
        replies = [comment("Yes.", rng.choice(PEOPLE), later(at, minutes=n)) for n in delays]
        drafted = comment("Why?", actor, later(at, minutes=-rng.randrange(30)))
        return thread(drafted, *replies, resolved=rng.random() < 0.5)

    timeline = [commit(author="ann")]
    for hours in range(1, rng.randrange(1, 14)):
        actor, at, draw = rng.choice(PEOPLE), later(EPOCH, hours=hours), rng.random()
        if draw < 0.3:
            timeline.append(comment("Hello.", actor, at, minimized=rng.random() < 0.2))
        elif draw < 0.7:
            threads = [random_thread(actor, at) for _ in range(rng.choice([0, 1, 1, 2, 12]))]
            body = rng.choice([None, "See below."]) if threads else "Fine."
            timeline.append(review(rng.choice(["commented", "approved"]), body, actor, threads, at))
        elif draw < 0.85:
            timeline.append(commit(author="ann", at=at))
        else:
            sha = fake_sha(number, hours)
            timeline.append(event("head_ref_force_pushed", "ann", at, commit_id=sha))
    state, author = rng.choice(["open", "merged"]), rng.choice(["ann"] * 9 + [None])
    return pull(number, state=state, timeline=timeline, author=author, created_at=EPOCH)


def figures(user, server, output, **arguments):
    user.env["GITHUB_TOKEN"] = TOKEN
    with server as github:
        name = github.repos[0].name
        user.crawl(github, name, output=output, follow="none", status=None, **arguments)
    return prcrawl.load(name, user.folder / output).pull_metrics.set_index("number")[FIGURES]


def compare(partial, whole):
    """Check every figure, and count those that were kept and those that became null."""
    assert list(partial.index) == list(whole.index)
    counts = Counter()
    for name in FIGURES:
        known = partial[name].dropna()
        assert known.to_dict() == whole[name][known.index].to_dict(), name
        counts.update(kept=len(known), null=int(whole[name].count()) - len(known))
    return counts


@pytest.fixture(scope="module")
def repo():
    rng = random.Random(SEED)
    return Repo("o/r", [random_pull(rng, number) for number in range(1, 41)])


@pytest.fixture(scope="module")
def whole(repo, tmp_path_factory):
    return figures(User(tmp_path_factory.mktemp("whole")), StandIn(repo), "api", source="api")


def test_threads_that_robots_txt_forbids(user, repo, whole):
    counts = compare(figures(user, StandIn(repo), "pages"), whole)
    assert counts["kept"] > 5 * counts["null"] > 0


@pytest.mark.filterwarnings("ignore:the crawl of o/r is not whole")
def test_parts_of_pages_that_fail_to_load(user, repo, whole):
    def lose_some(request, respond):
        is_part = request.route.startswith("/o/r/pull/") and request.route.count("/") > 4
        is_lost = is_part and random.Random(f"{SEED} {request.path}").random() < 0.5
        return Reply(404) if is_lost else respond()

    server = StandIn(repo, robots=ALLOW_ALL, page_size=2, intercept=lose_some)
    counts = compare(figures(user, server, "pages", render="never"), whole)
    assert counts["kept"] > counts["null"] > 20


def test_secp256k1_from_pages_agrees_with_the_api(user):
    """A slice with the longest timeline, or all 1,310 with WHOLE_REPOS=1."""
    numbers = None if os.environ.get("WHOLE_REPOS") else range(555, 601)
    repo = load_repo(shared_path("repos/secp256k1.jsonl.gz"), "bitcoin-core/secp256k1", numbers)
    whole = figures(user, StandIn(repo), "api", source="api")
    counts = compare(figures(user, StandIn(repo), "pages"), whole)
    assert counts["kept"] > 20 * counts["null"]
    assert whole.review_rounds.max() > 5
