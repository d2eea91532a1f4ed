"""Stores a `GitRepo` as a crawl with a clone would, but in this process and with no site."""

import shutil
from contextlib import closing, contextmanager
from dataclasses import replace

from prcrawl.changes.gate import Gate
from prcrawl.changes.history import History
from prcrawl.changes.settling import open_changes
from prcrawl.git.clone import Clone
from prcrawl.git.reader import CloneReader
from prcrawl.items import Event, Page, Pull
from prcrawl.relations.stated import relations_of
from prcrawl.store.commit_graph import Refs
from prcrawl.store.database import Store
from prcrawl.store.pages import write_page

NOW = "2030-01-01T00:00:00Z"


def matrix_of(store, **options):
    return Gate(open_changes(store), **options).matrix()


def page_of(repo, item):
    """Return the page of one of the stand-in's pull requests, with its commits and comments."""
    commits = [row["sha"] for row in item["timeline"] if row["event"] == "committed"]
    pull = Pull(
        id=f"{repo.name}#{item['number']}",
        url=f"https://github.com/{repo.name}/pull/{item['number']}",
        repo=repo.name,
        number=item["number"],
        title=item["title"],
        body=item["body"],
        author=(item["user"] or {}).get("login"),
        state="merged" if item["merged"] else item["state"],
        labels=[label["name"] for label in item["labels"]],
        base_ref=item["base"]["ref"],
        head_ref=item["head"]["ref"],
        head_repo=item["head"]["repo"],
        head_sha=item["head"]["sha"],
        default_branch=repo.default_branch,
        created_at=item["created_at"],
        closed_at=item["closed_at"],
        merged_at=item["merged_at"],
        merge_commit=item["merge_commit_sha"] if item["merged"] else None,
        commits=commits,
        commits_count=len(commits),
        fetched_at=NOW,
        complete=True,
    )
    events = [
        Event(kind=row["event"], target=f"{repo.name}@{sha}", body=row.get("message"))
        for row in item["timeline"]
        if (sha := row.get("sha") or row.get("commit_id"))
    ]
    comments = (row for row in item["timeline"] if row["event"] == "commented")
    events += (Event(kind="commented", body=row["body"]) for row in comments)
    return Page(record=pull, events=events)


def store_pages(store, name, pages, reader=None):
    """Store these pages as all that the site has, and what the clone adds to them."""
    store.repo = name
    if reader:
        history = History(store, reader.clone, reader.objects)
        history.save(Refs(read_at=NOW, staleness=reader.clone.staleness), [], [])
    numbers = []
    with store.transaction() as db:
        for page in pages:
            if reader:
                reader.add_changes(page)
            page.relations = relations_of(page)
            write_page(db, page, 1)
            numbers.append(page.record.number)
    store.pulls_on_site, store.highest_number = len(numbers), max(numbers, default=0)
    if reader:
        history.measure_pulls()


@contextmanager
def stored(git, git_dir=None, has_clone=True, **fields):
    """Yield the `Changes` of a fresh store. `fields` replace those of the `Clone`."""
    items, folder = git.repo.items, git.git_dir.parent / "store"
    heads = {number: item["head"]["sha"] for number, item in items.items()}
    clone = Clone(git_dir or git.git_dir, git.default_branch, {**git.branches}, {**git.tags}, heads)
    shutil.rmtree(folder, ignore_errors=True)
    with (
        Store(folder, write=True) as store,
        closing(CloneReader(replace(clone, **fields))) as reader,
    ):
        pages = (page_of(git.repo, item) for item in items.values())
        store_pages(store, git.repo.name, pages, reader if has_clone else None)
        yield open_changes(store)
