"""`-a repo=OWNER/*`, and the total with which a run over many repositories ends."""

import json

import pytest
from scrapy.settings import Settings

from prcrawl.arguments import parse_arguments
from prcrawl.errors import BadArgumentError
from tests.helpers.running import UNPACED
from tests.standin import TOKEN, Reply, Repo, StandIn, pull


@pytest.fixture(autouse=True)
def with_token(user):
    user.env = {"GITHUB_TOKEN": TOKEN}


def repo(name, pulls=1, **marks):
    made = Repo(name, [pull(number) for number in range(1, pulls + 1)])
    vars(made).update(marks)
    return made


def long_list():
    """Two pages, with a repository to crawl on each."""
    disabled = (repo(f"o/off{index}", 0, is_disabled=True) for index in range(100))
    return StandIn(repo("o/first"), *disabled, repo("o/last"))


def crawled(user):
    return sorted("/".join(each.parts[-3:-1]) for each in user.folder.glob("output/*/*/run.json"))


def parse(**given):
    return parse_arguments({"source": "api"} | given, Settings())


@pytest.mark.parametrize(
    "typed", ["o/*", " 'o/*' ", "o/*/", "github.com/o/*", "https://github.com/o/*", "o/*, O/*"]
)
def test_an_owner_as_people_type_it(typed):
    assert [choice.name for choice in parse(repo=typed).repo] == ["o/*"]


@pytest.mark.parametrize("text", ["- o/*  # all\r\n* p/r\r\n", "team,repo\nci,o/*\ndocs,p/r\n"])
def test_an_owner_in_a_file(tmp_path, text):
    (tmp_path / "repos.csv").write_text(text)
    choices = parse(repos_file=tmp_path / "repos.csv").repo
    assert [choice.name for choice in choices] == ["o/*", "p/r"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"repo": "o/*", "source": "html"}, "add -a source=api"),
        ({"repo": "o/cuda-*"}, "the only pattern"),
        ({"repo": "*/*"}, "the only pattern"),
        ({"repo": "o/*#5"}, "the only pattern"),
        ({"repo": "o/*", "git": "."}, "for several use git=clone"),
    ],
)
def test_a_mistake_is_refused(given, words):
    with pytest.raises(BadArgumentError, match=words):
        parse(**given)


def test_each_repository_of_an_owner_is_crawled_once(user):
    with StandIn(
        repo("Org/two", 2),
        repo("Org/archived", is_archived=True),
        repo("Org/empty", 0),
        repo("Org/fork", is_fork=True),
        repo("Org/named-fork", is_fork=True),
        repo("Org/disabled", is_disabled=True),
        repo("Org/locked", is_locked=True),
        repo("Org/mirror", pulls_enabled=False),
        repo("p/theirs", collaborators=["Org"]),
    ) as github:
        names = "Org/TWO#1,org/*,Org/named-fork"
        log = user.crawl(github, names, "-O", "feeds/%(repo)s/prs.jsonl", source="api").log
    assert crawled(user) == ["Org/archived", "Org/empty", "Org/named-fork", "Org/two"]
    assert (user.output("Org/two").selected, user.output("Org/two").report["run"]) == ([1, 2], 1)
    feeds = {
        each.name: len((each / "prs.jsonl").read_text().splitlines())
        for each in user.folder.glob("feeds/*/*")
    }
    assert feeds == {"TWO": 2, "archived": 1, "empty": 0, "named-fork": 1}
    assert "Org/disabled is left out, because it is disabled." in log
    assert "Total: 4 repositories (4 finished). 4 pull requests stored" in log


def test_an_empty_repository_needs_no_clone(user):
    with StandIn(repo("o/empty", 0)) as github:
        user.crawl(github, "o/*", source="api", git="clone")
    assert user.output("o/empty").report["outcome"] == "finished"


def test_a_feed_that_appending_would_spoil_is_refused_before_any_request(user):
    (user.folder / "o").mkdir()
    (user.folder / "o/r.json").write_text("[]")
    with StandIn(repo("o/r")) as github:
        refused = user.crawl(github, "o/*", "-o", "%(repo)s.json", source="api", status=2)
    assert "ill-formed" in refused.log
    assert not refused.asked


def _drop_a_node(page, _):
    page["nodes"].pop()


def _null_node_with_error(page, body):
    page["nodes"][-1] = None
    path = ["repositoryOwner", "repositories", "nodes", len(page["nodes"]) - 1]
    body["errors"] = [{"type": "FORBIDDEN", "message": "Not from here.", "path": path}]


def _endless(page, _):
    page["pageInfo"] = {"hasNextPage": True, "endCursor": None}


def _no_list(_, body):
    body["data"]["repositoryOwner"] = None


@pytest.mark.parametrize("spoil", [_drop_a_node, _null_node_with_error, _endless, _no_list])
def test_a_list_that_is_not_whole_fails_until_a_rerun_reads_it(user, spoil):
    def spoil_second_page(request, respond):
        asked, reply = json.loads(request.body), respond()
        if not ("repositoryOwner" in asked["query"] and asked["variables"].get("after")):
            return reply
        body = json.loads(reply.body)
        spoil(body["data"]["repositoryOwner"]["repositories"], body)
        return Reply(200, reply.headers, json.dumps(body))

    with long_list() as github:
        github.intercept = spoil_second_page
        log = user.crawl(github, "o/*", source="api", status=1).log
        assert "not counting those that could not be listed" in log
        assert "o/* failed: cannot list the repositories of o" in log.splitlines()[-1]
        assert ("Not from here" in log) == (spoil is _null_node_with_error)
        assert user.output("o/first").selected == [1]
        assert "o/* " in user.run("runs", status=1).stdout
        github.intercept = None
        user.crawl(github, "o/*", source="api")
    assert crawled(user) == ["o/first", "o/last"]


def test_last_nights_results_do_not_hide_that_tonights_list_failed(user):
    with StandIn(repo("Org/r")) as github:
        user.crawl(github, "org/*", source="api")
        github.token = "another-token"
        user.crawl(github, "org/*", source="api", status=1)
    owner, _ = json.loads(user.run("runs", "--json", status=1).stdout)
    assert (owner["repo"], owner["outcome"]) == ("org/*", "stopped")
    assert "refused the token" in owner["message"]
    exported = user.run("export", "--table", "repositories", "--format", "json")
    assert [row["repo"] for row in json.loads(exported.stdout)] == ["org/*", "Org/r"]
    assert "org/* is not whole" in exported.stderr


def test_the_run_ends_with_a_total_and_each_failure(user):
    with StandIn(repo("o/r", 2), repo("p/r")) as github:
        user.crawl(github, "nobody/*", source="api", status=1)
        assert not crawled(user)
        log = user.crawl(github, "nobody/*,o/*,p/absent,p/r#9", source="api", status=1).log
    total, *failed = (line.split(": ", 1)[1] for line in log.splitlines()[-4:])
    assert total.startswith("Total: 3 repositories (1 finished, 1 incomplete, 1 stopped), not")
    assert f"in {len(github.requests) - 1} requests." in total
    assert failed[0].startswith("nobody/* failed: there is no user or organisation nobody")
    assert failed[1].startswith("p/absent failed: the token cannot see p/absent")
    assert failed[2] == "p/r failed: p/r#9: it does not exist (not_found)."


def test_a_script_gets_a_list_however_many_there_are(user):
    with StandIn(repo("o/r"), repo("p/fork", is_fork=True)) as github:
        script = f"""
import prcrawl
for name in ("o/*", "p/*", "nobody/*"):
    results = prcrawl.crawl(name, source="api", base_url={github.url!r}, settings={UNPACED})
    print(results.outcome, [each.repo for each in results])
"""
        lines = user.python("-c", script).stdout.splitlines()
    assert lines == ["finished ['o/r']", "finished []", "stopped ['nobody/*']"]
