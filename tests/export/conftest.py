import pytest

from tests.helpers.running import User
from tests.standin import (
    Reply,
    Repo,
    StandIn,
    comment,
    commit,
    cross_reference,
    issue,
    pull,
    review,
)

OPENED = "2024-05-01T00:00:00Z"


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A user who has crawled o/app, o/lib and x/empty. The first two hold each other's items."""
    talk = [
        commit(),
        comment("Welcome!", "greeter", "2024-05-01T01:00:00Z"),
        comment("Is the mutex\r\nneeded?", "bob", "2024-05-01T03:00:00Z"),
        review("approved", actor="bob", at="2024-05-01T05:30:00Z"),
        cross_reference("o/lib#1"),
    ]
    app = Repo(
        "o/app",
        [
            pull(
                1,
                "Mend the scheduler",
                "Fixes #3. It needs O/Lib#1 and gone/away#9.",
                "merged",
                timeline=talk,
                created_at=OPENED,
                labels=["bug", "naïve 検索"],
                counts={"additions": 7, "deletions": 2, "changed_files": 1},
            ),
            pull(2, "'); DROP TABLE pulls; --", None),
            issue(3, "A deadlock", state="closed"),
        ],
    )
    lib = Repo("o/lib", [pull(1, body="For o/app#1 and o/app#3.")])
    user = User(tmp_path_factory.mktemp("study"))
    with StandIn(app, lib, Repo("x/empty"), header="rails") as github:
        for name in ("o/app", "o/lib", "x/empty"):
            user.crawl(github, name, scope="any")
    (user.folder / "bots.txt").write_text("Greeter\n")
    return user


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    """A user whose crawl of o/good finished, of o/part lost a page, and of o/down got nothing."""

    def fail(request, respond):
        return Reply(500) if request.path.startswith(("/o/down", "/o/part/pull/2")) else respond()

    user = User(tmp_path_factory.mktemp("troubled"))
    repos = [Repo(name, [pull(1), pull(2)]) for name in ("o/good", "o/part", "o/down")]
    with StandIn(*repos, intercept=fail) as github:
        user.crawl(github, "o/good,o/part,o/down", status=1)
    return user
