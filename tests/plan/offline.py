"""Runs the plan with no server and no Scrapy engine, answering its requests from a `Repo`."""

from functools import partial

from scrapy.settings import Settings

from prcrawl import settings as defaults
from prcrawl.arguments import parse_arguments
from prcrawl.errors import FetchError
from prcrawl.git.remotes import SiteRefs
from prcrawl.items import Cause, Issue, Page, Pull
from prcrawl.listings import ListedPull, PullList, Repository
from prcrawl.plan.job import RepoJob
from prcrawl.plan.requests import (
    HighestIssueRequest,
    ItemRequest,
    ListRequest,
    NewestRequest,
    RefsRequest,
    ReplayRequest,
    RepoRequest,
    UpdatesRequest,
)
from prcrawl.urls import GITHUB, Ref
from prcrawl.urls.site import Site
from tests.helpers.running import Output

LIST_PAGE = 25


class OfflineCrawl:
    """`errors` maps a number to the cause with which it fails. `pipeline` returns False to drop."""

    def __init__(self, repo, folder):
        self.repo = repo
        self.folder = folder
        self.errors = {}
        self.has_refs, self.extra_refs, self.missing_refs, self.heads = False, set(), set(), {}
        self.has_updates, self.rest_error = False, Cause.NOT_FOUND
        self.pipeline = lambda page: True
        self.before_request = lambda request: None

    def __call__(self, settings=(), **arguments):
        """Return the output, with the `numbers` that were requested and the count of `lists`."""
        config = Settings()
        config.setmodule(defaults)
        config.update(dict(settings))
        given = {"repo": self.repo.name, "follow": "none", "output": self.folder} | arguments
        parsed = parse_arguments(given, config)
        delay = partial(config.getfloat, "DOWNLOAD_DELAY")
        self.job = RepoJob(parsed.repo[0], parsed, Site(parsed.base_url), config, delay)
        self.numbers, self.lists = [], 0
        for batch in self.job.batches():
            for request in batch:
                if not self.job.is_stopped:
                    self.before_request(request)
                    with self.job.stopping_on_error():
                        self.respond(request)
        self.job.finish()
        output = Output(self.job.folder)
        output.numbers, output.lists = self.numbers, self.lists
        output.outcome = self.job.report.outcome
        return output

    def respond(self, request):
        self.lists += not isinstance(request, ItemRequest | ReplayRequest)
        match request:
            case ItemRequest():
                self.read_item(request)
            case ReplayRequest():
                self.store(request.page)
            case RepoRequest():
                total, opened = len(self.numbers_of("pull")), len(self.numbers_of("pull", "open"))
                request.result = Repository(self.repo.name, GITHUB, total, opened, self.listed(1))
            case ListRequest():
                request.result = self.listed(request.page)
            case RefsRequest() if self.has_refs:
                numbers = {*self.numbers_of("pull"), *self.extra_refs} - self.missing_refs
                request.result = SiteRefs(
                    pull_heads={n: self.heads.get(n, "0" * 40) for n in numbers}
                )
            case UpdatesRequest() if self.has_updates:
                request.result = PullList(self.updated_since(request.since))
            case NewestRequest() if self.has_updates:
                request.result = max(self.numbers_of("pull"), default=0)
            case NewestRequest():
                request.error = FetchError(self.rest_error, "no list")
            case HighestIssueRequest():
                request.result = max(self.numbers_of("issue", "open"), default=0)

    def numbers_of(self, kind, state=None):
        found = (n for n, item in self.repo.items.items() if item["type"] == kind)
        return sorted(n for n in found if state in (None, self.repo.items[n]["state"]))[::-1]

    def listed(self, page):
        numbers = self.numbers_of("pull", "open")[(page - 1) * LIST_PAGE : page * LIST_PAGE]
        return PullList(
            [ListedPull(n, self.repo.items[n]["updated_at"]) for n in numbers],
            open_count=len(self.numbers_of("pull", "open")),
        )

    def updated_since(self, since):
        items = sorted(self.repo.items.values(), key=lambda item: item["updated_at"], reverse=True)
        return [
            ListedPull(i["number"], i["updated_at"], state_of(i), is_issue=i["type"] == "issue")
            for i in items
            if i["updated_at"] >= since
        ]

    def read_item(self, request):
        run, ref = self.job.run, request.ref
        self.numbers.append(ref.number)
        item = self.repo.items.get(ref.number)
        if item is None or ref.number in self.errors:
            run.failed(request, FetchError(self.errors.get(ref.number, Cause.NOT_FOUND), "no page"))
        elif item["type"] != ref.kind:
            if onward := run.redirected(
                request, GITHUB + Ref(item["type"], ref.repo, ref.number).path
            ):
                self.read_item(onward)
        elif page := run.received(request, Page(record=record_of(ref, item))):
            self.store(page)

    def store(self, page):
        (self.job.save if self.pipeline(page) else self.job.drop)(page)


def state_of(item):
    return "merged" if item.get("merged") else item["state"]


def record_of(ref, item):
    return (Pull if ref.kind == "pull" else Issue)(
        id=ref.id,
        url=GITHUB + ref.path,
        repo=ref.repo,
        number=ref.number,
        title=item["title"],
        state=state_of(item),
        labels=[label["name"] for label in item["labels"]],
        created_at=item["created_at"],
        complete=True,
    )
