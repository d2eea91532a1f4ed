"""Crawls a stand-in that changes at random during and between runs, and checks each result."""

import random
import shutil
import threading

from tests.helpers.running import Output
from tests.standin import TOKEN, Repo, StandIn, issue, pull

SINCE = pull(12)["created_at"]
SELECTIONS = {
    "all": {},
    "limit": {"limit": 6},
    "since": {"since": SINCE},
    "open": {"state": "open"},
    "merged": {"state": "merged"},
    "range": {"prs": "4-60"},
    "shard": {"shard": "2/2"},
}
SETTINGS = {"PRCRAWL_PROBE_MISSES": 40, "RETRY_TIMES": 0}


def state_of(item):
    return "merged" if item["merged"] else item["state"]


class ChangingSite:
    def __init__(self, seed, arguments):
        self.random = random.Random(seed)
        self.arguments = arguments
        self.lock = threading.Lock()
        self.history = []
        self.gone = {}
        self.is_replaced = False
        self.due = {}
        self.repo = self.new_repo("o/r")
        self.settings = SETTINGS | {"PRCRAWL_USE_REFS": self.random.randrange(2)}
        self.server = StandIn(self.repo, intercept=self.intercept)

    def new_repo(self, name):
        self.repo, self.top = Repo(name), 0
        for _ in range(20):
            self.open(self.random.choice(["open", "merged", "merged", "closed"]))
        return self.repo

    def selected(self):
        """What a clean crawl would select now."""
        wanted, pulls = self.arguments, self.repo.newest_first("pull")
        return [
            item["number"]
            for item in pulls
            if wanted.get("state", state_of(item)) == state_of(item)
            and item["created_at"] >= wanted.get("since", "")
            and ("prs" not in wanted or 4 <= item["number"] <= 60)
            and ("shard" not in wanted or item["number"] % 2 == 0)
        ][: wanted.get("limit")]

    def pick(self, *states):
        numbers = [i["number"] for i in self.repo.newest_first("pull") if state_of(i) in states]
        # The newest are the ones whose changes can mislead a search.
        return self.random.choice(numbers[: self.random.choice([2, 99])]) if numbers else None

    def open(self, state=None):
        self.top += self.random.choice([1, 1, 1, 1, 2, 5])
        if self.random.random() < 0.25:
            self.repo.add(issue(self.top))
            self.top += 1
        self.repo.add(pull(self.top, state=state or self.random.choice(["open", "merged"])))

    def merge(self):
        if number := self.pick("open"):
            self.repo.add(pull(number, state="merged"))

    def go(self):
        if number := self.pick("open", "merged", "closed"):
            self.gone[number] = self.repo.items.pop(number)

    def come_back(self):
        if self.gone:
            self.repo.add(self.gone.popitem()[1])

    def rename(self):
        self.repo.rename(f"team{len(self.history)}/r")

    def hide(self):
        self.server.repos = []

    def replace(self):
        name, former, id_ = self.repo.name, self.repo.former_names, self.repo.id
        self.gone, self.is_replaced = {}, True
        self.server.repos = [self.new_repo(name)]
        self.repo.id, self.repo.former_names = id_ + 1, former

    def change(self, choices):
        change = self.random.choice(choices)
        self.history.append(change.__name__)
        change()

    def intercept(self, request, respond):
        with self.lock:
            self.served += 1
            if self.served in self.due:
                usual = [self.open, self.merge, self.go, self.come_back] * 2
                self.change([*usual, self.rename, self.rename, self.hide, self.replace])
                self.throughout &= set(self.selected())
            return respond()

    def crawl(self, user, changes=0, **arguments):
        self.served, self.throughout = 0, set(self.selected())
        self.due = self.random.sample(range(2, 25), changes)
        self.history.append(f"crawl with {changes} changes")
        arguments |= self.arguments
        done = user.crawl(self.server, "o/r", status=None, settings=self.settings, **arguments)
        root = user.folder / arguments.get("output", "output")
        self.server.repos = [self.repo]
        stores = [path.parent for path in root.rglob("crawl.sqlite")]
        # A repository that replaced another and was then renamed may have a store of its own.
        stores = [each for each in stores if Output(each).report["repository_id"] == self.repo.id]
        assert len(stores) <= 1, self.history
        done.held = set(Output(stores[0]).selected) if done.status == 0 and stores else set()
        return done


def check_changing_site(user, source, selection, seed, rounds=2):
    """Return how many of the disturbed runs exited 0, and how many exited 1."""
    user.env = {"GITHUB_TOKEN": TOKEN}
    site = ChangingSite(f"{source} {selection} {seed}", SELECTIONS[selection] | {"source": source})
    statuses = [0, 0]
    with site.server:
        for _ in range(rounds):
            disturbed = site.crawl(user, changes=site.random.choice([1, 2]), follow="pulls")
            statuses[disturbed.status] += 1
            assert disturbed.status or site.throughout <= disturbed.held, site.history
            for _ in range(site.random.randrange(4)):
                site.change(
                    [site.open, site.open, site.merge, site.go, site.come_back, site.rename]
                )
            healthy = site.crawl(user, follow="pulls")
            if site.is_replaced and healthy.status:
                assert "is now another repository" in healthy.log, (site.history, healthy.log)
                shutil.rmtree(user.folder / "output")
                healthy = site.crawl(user, follow="pulls")
            site.is_replaced = False
            assert healthy.status == 0, (site.history, healthy.log)
            assert set(site.selected()) <= healthy.held, site.history
        assert site.crawl(user, output="clean", follow="none").held == set(site.selected())
    return statuses
