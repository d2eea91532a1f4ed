"""A doubt stays with the data, counts only where it matters, and goes when its remedy is run."""

import json
import os
import random
import re
import shlex
import subprocess

import pytest

from prcrawl.changes.trust import gate_coverage
from prcrawl.items import Cause
from prcrawl.plan import steps
from prcrawl.plan.requests import ItemRequest
from prcrawl.store.database import Store
from prcrawl.store.remedies import describe
from tests.helpers.git_project import lines
from tests.helpers.running import SHORT_WAITS, UNPACED
from tests.standin import TOKEN, GitRepo, Reply, Repo, StandIn, append, comment, event, pull

LONG_AGO = "2020-01-01T00:00:00Z"


def served(*items):
    repo = Repo("o/r", items)
    repo.is_served = True
    for item in items:
        item["is_served"] = True
    return repo


def merged(count):
    return served(*(pull(number, state="merged") for number in range(1, count + 1)))


def label(item, name="backport 1.x"):
    item["labels"].append({"name": name, "color": "ededed"})
    append(item, event("labeled", label=name))


def doubts(output):
    with Store(output.folder) as store:
        return describe(gate_coverage(store).relevant())


def age(output, time):
    """Make every read, and every check of one, as old as this."""
    with Store(output.folder, write=True) as store, store.transaction() as db:
        db.execute("UPDATE items SET fetched_at = ?", (time,))
        db.execute("DELETE FROM checks")


def oldest_read(output):
    with Store(output.folder) as store:
        return gate_coverage(store).oldest_read


def test_a_second_run_reads_what_the_list_of_updates_names(offline):
    crawl = offline(merged(200))
    crawl.has_updates = True
    crawl()
    label(crawl.repo.items[120])
    second = crawl()
    assert second.pulls[120]["labels"] == ["backport 1.x"]
    assert len([number for number in second.numbers if number <= 200]) <= 3


@pytest.mark.parametrize("narrow", [{"limit": 2}, {"state": "open"}, {"prs": "30-60"}])
def test_a_narrow_crawl_leaves_the_news_that_it_did_not_read_as_a_doubt(offline, narrow):
    crawl = offline(merged(60))
    crawl.has_updates = True
    crawl()
    label(crawl.repo.items[20])
    for _ in range(2):
        output = crawl(**narrow)
        assert output.outcome == "finished"
        assert "#20 was updated on the site, and not read since" in doubts(output)
    assert [doubt["cause"] for doubt in output.report["doubts"]] == ["stale"]
    # The mark is in the store, so the list need not be there again.
    crawl.has_updates = False
    assert doubts(crawl()) == []


@pytest.mark.parametrize("has_list", [True, False])
def test_reads_are_as_old_as_the_last_list_that_showed_them_unchanged(offline, has_list):
    crawl = offline(merged(60))
    age(crawl(), "2026-01-01T00:00:00Z")
    crawl.has_updates = has_list
    output = crawl()
    assert output.outcome == "finished"
    expected = output.report["checked_at"] if has_list else "2026-01-01T00:00:00Z"
    assert oldest_read(output) == expected


def test_a_long_crawl_checks_its_first_reads_before_it_ends(offline, monkeypatch):
    crawl = offline(merged(30))
    crawl.has_updates = True
    clock = iter([0, 3600, 3600, 3601])
    monkeypatch.setattr(steps, "monotonic", lambda: next(clock))

    def change(request):
        if isinstance(request, ItemRequest) and request.ref.number == 1:
            label(crawl.repo.items[25])
            crawl.job.run.store.db.execute("UPDATE items SET fetched_at = '2026-01-01T00:00:00Z'")

    crawl.before_request = change
    output = crawl()
    assert output.pulls[25]["labels"] == ["backport 1.x"]
    assert oldest_read(output) >= output.report["started_at"]


def test_a_number_that_is_never_found_fails_one_run_and_can_be_waived(offline, user):
    crawl = offline(merged(5))
    crawl.errors, crawl.has_refs = {2: Cause.NOT_FOUND}, True
    assert [crawl().outcome for _ in range(3)] == ["incomplete", "finished", "finished"]
    assert "#2 was not found" in user.run("backports", "o/r", "--check", status=1).stderr
    (user.folder / "waivers").write_text("#2 1.x It was spam")
    said = user.run("backports", "o/r", "--check", "--waivers", "waivers").stderr
    assert "#2 is not read in full. Waived: It was spam" in said
    assert "waiver on line" not in said
    crawl.errors[4] = Cause.NOT_FOUND
    assert crawl(refresh="all").outcome == "incomplete"
    assert "#4" in user.run("backports", "o/r", "--check", "--waivers", "waivers", status=1).stderr


def test_a_hidden_comment_counts_once_its_pull_request_has_landed(user):
    user.env = {"GITHUB_TOKEN": TOKEN}
    hidden = [comment("Thanks", minimized=True)]
    repo = Repo("o/r", [pull(1, timeline=hidden), pull(2, state="merged")])
    with StandIn(repo) as github:
        user.crawl(github, "o/r")
        user.run("backports", "o/r", "--check")
        repo.add(pull(1, state="merged", timeline=hidden))
        user.crawl(github, "o/r")
        assert "-a source=api" in user.run("backports", "o/r", "--check", status=1).stderr
        user.crawl(github, "o/r", source="api")
        # The page still hides the text, which the store now has.
        assert user.crawl(github, "o/r", refresh="all").pulls[1]["complete"]
    user.run("backports", "o/r", "--check")


def test_a_page_that_is_older_than_the_list_fails_the_run(user):
    repo, cached = Repo("o/r", [pull(1), pull(2, state="merged")]), {}

    def cache(request, respond):
        return cached.setdefault(1, respond()) if request.route == "/o/r/pull/1" else respond()

    with StandIn(repo, intercept=cache) as github:
        user.crawl(github, "o/r")
        repo.add(pull(1, state="merged", labels=["backport 1.x"]))
        assert user.crawl(github, "o/r", status=1).report["failures"][0]["cause"] == "stale"
        user.run("backports", "o/r", "--check", status=1)
        github.intercept = None
        assert user.crawl(github, "o/r").pulls[1]["state"] == "merged"


def test_a_clone_that_cannot_be_compared_with_the_site_is_a_doubt(user):
    git = GitRepo(user.folder / "site", "o/r")
    git.land(git.pull(), "squash")
    with StandIn(git.repo) as github:
        clone = git.clone(user.folder / "clone", url=f"{github.url}/o/r.git")
        git.repo.refs_enabled = False
        user.crawl(github, "o/r", git=clone, status=1)
        assert "could not be compared" in user.run("shipped", "o/r#1", status=1).stdout
        git.repo.refs_enabled = True
        user.crawl(github, "o/r", git=clone)
    user.run("backports", "o/r", "--check")


def test_a_crawl_without_git_that_cannot_read_the_refs_leaves_the_branches_in_doubt(user):
    git = GitRepo(user.folder / "site", "o/r")
    cut = git.land(git.pull("Begin"), "squash")
    git.branch("1.x")
    git.cherry_pick(git.land(git.pull(labels=["backport 1.x"]), "squash"), "1.x", x=True)
    with StandIn(git.repo) as github:
        user.crawl(github, "o/r", git="clone")
        git.repo.refs_enabled = False
        user.crawl(github, "o/r")
        assert "may have moved" in user.run("backports", "o/r", "--check", status=1).stderr
        git.repo.refs_enabled = True
        user.crawl(github, "o/r")
        user.run("backports", "o/r", "--check")
        git.branch("1.x", cut)
        user.crawl(github, "o/r")
    assert "has moved 1.x" in user.run("backports", "o/r", "--check", status=1).stderr


class Project:
    """A repository whose labels, comments, merges and branches change at random."""

    def __init__(self, user, seed):
        self.user, self.random = user, random.Random(seed)
        self.git = GitRepo(user.folder / "site", "o/r")
        self.git.land(self.git.pull("Begin"), "squash")
        self.git.branch("1.x")
        self.cut = self.git.commit("Open the branch", branch="1.x")
        self.landed, self.waiting, self.picked, self.history = [], [], {}, []
        for _ in range(3):
            self.open()
            self.merge()
        self.failing = {}
        self.server = StandIn(self.git.repo, intercept=self.intercept)

    def intercept(self, request, respond):
        status = next((s for path, s in self.failing.items() if request.route.endswith(path)), None)
        return Reply(status) if status else respond()

    def open(self):
        word = f"part{len(self.git.repo.items)}"
        self.waiting.append(self.git.pull(f"Mend {word}", {word: lines(word)}))

    def merge(self):
        if self.waiting:
            item = self.waiting.pop(0)
            self.landed.append((item, self.git.land(item, "squash")))

    def label(self):
        label(self.random.choice(self.landed)[0])

    def comment(self):
        append(self.random.choice(self.landed)[0], comment("/backport 1.x"))

    def pick_all(self):
        for item, sha in self.landed:
            if item["number"] not in self.picked:
                self.picked[item["number"]] = self.git.cherry_pick(sha, "1.x", x=True)

    def revert_pick(self):
        if self.picked:
            self.git.revert(self.picked.pop(self.random.choice(sorted(self.picked))), "1.x")

    def reset_branch(self):
        self.git.branch("1.x", self.cut)
        self.picked = {}

    def change(self):
        changes = [self.open, self.merge, self.label, self.comment, self.pick_all, self.pick_all]
        for change in self.random.sample([*changes, self.revert_pick, self.reset_branch], 3):
            self.history.append(change.__name__)
            change()

    def disturbed_crawl(self, clone):
        number = self.random.choice(sorted(self.git.repo.items))
        faults = [{}, {}, {f"/pull/{number}": 404}, {f"/pull/{number}": 500}, {"/info/refs": 500}]
        self.failing = self.random.choice(faults)
        ways = [{"git": "clone"}, {"git": clone}, {}, {"source": "api"}, {"limit": 1}]
        arguments = self.random.choice([*ways, {"git": "clone", "branch": "1.x"}])
        self.history.append((arguments, self.failing))
        self.user.crawl(self.server, "o/r", status=None, settings={"RETRY_TIMES": 0}, **arguments)
        self.failing = {}

    def gate(self, output="output"):
        words = ["--branch", "1.x", "--check", "--format", "json", "--output", output]
        done = self.user.run("backports", "o/r", *words, status=None)
        matrix = json.loads(done.stdout)
        unmet = {
            row["id"]: cell["status"]
            for row in matrix["rows"]
            for cell in row["cells"].values()
            if cell["asked"] and cell["status"] != "merged"
        }
        return done.returncode, unmet, matrix

    def run_remedy(self, matrix):
        settings = [w for pair in (UNPACED | SHORT_WAITS).items() for w in ("-s", "%s=%s" % pair)]  # noqa: UP031
        for command in re.search("`(.*?)`", matrix["advice"][0])[1].split(" && "):
            self.history.append(command)
            program, *words = shlex.split(command)
            if program == "git":
                subprocess.run([program, *words], check=True, capture_output=True)
            else:
                self.user.run(*words, *settings, status=None)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 2))))
def test_a_pass_agrees_with_a_fresh_crawl_and_a_remedy_removes_its_doubt(user, seed):
    user.env = {"GITHUB_TOKEN": TOKEN}
    project = Project(user, seed)
    with project.server as github:
        clone = project.git.clone(user.folder / "clone", url=f"{github.url}/o/r.git")
        user.crawl(github, "o/r", git="clone")
        for round_number in range(3):
            project.change()
            project.disturbed_crawl(clone)
            user.crawl(github, "o/r", git="clone", output=f"fresh{round_number}")
            truth = project.gate(f"fresh{round_number}")[:2]
            status, unmet, matrix = project.gate()
            assert status == 1 or truth[0] == 0, project.history
            # A remedy may be the first crawl to see that the user's clone is behind.
            for _ in range(2):
                if matrix["doubts"]:
                    project.run_remedy(matrix)
                    status, unmet, matrix = project.gate()
                    assert matrix["doubts"] or (status, unmet) == truth, project.history
            assert matrix["doubts"] == [], project.history
