"""What the git part of a crawl costs: python -m benchmarks.git_cost CLONE

It reads and stores the files, commits and landings of every pull request that the clone has a ref
for, as a crawl does. It then opens the clone again with no new commit. Git's own CPU counts.
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec

from benchmarks.usage import measure
from prcrawl.items import Event, Page, Pull

REPO = "example/clone"


def pages_of(clone: Path) -> list[tuple[Pull, list[Event]]]:
    from tests.standin import repo_from_clone

    pages = []
    for item in repo_from_clone(clone, REPO).newest_first("pull"):
        commits = [each for each in item["timeline"] if each["event"] == "committed"]
        pull = Pull(
            id=f"{REPO}#{item['number']}",
            url=f"https://github.com/{REPO}/pull/{item['number']}",
            repo=REPO,
            number=item["number"],
            title=item["title"],
            state="merged" if item["merged"] else item["state"],
            base_ref=item["base"]["ref"],
            head_sha=item["head"]["sha"],
            merge_commit=item["merge_commit_sha"] if item["merged"] else None,
            commits=[each["sha"] for each in commits[:250]],
            commits_count=len(commits),
        )
        events = [
            Event(kind="committed", target=f"{REPO}@{each['sha']}", body=each["message"])
            for each in commits[:250]
        ]
        pages.append((pull, events))
    return pages


def read(clone: Path, pages: Path, has_news: bool) -> None:
    """Read every page's changes and landings, or without news only see that none need it."""
    from prcrawl.changes.settling import settle
    from prcrawl.git.opening import open_clone
    from prcrawl.git.reader import CloneReader
    from prcrawl.store.database import Store
    from tests.helpers.histories import store_pages

    decode = msgspec.json.Decoder(tuple[Pull, list[Event]]).decode
    with (
        Store(pages.with_name("store"), write=True) as store,
        closing(CloneReader(open_clone(clone, REPO, None))) as reader,
        pages.open("rb") as lines,
    ):
        pairs = map(decode, lines if has_news else ())
        store_pages(store, REPO, (Page(record=pull, events=rows) for pull, rows in pairs), reader)
        settle(store)


def main(clone: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pages, found = Path(folder, "pages.jsonl"), pages_of(clone)
        pages.write_bytes(msgspec.json.Encoder().encode_lines(found))
        print(f"{len(found):,} pull requests")
        for name, has_news in (("first run", 1), ("no new commit", 0)):
            words = [sys.executable, "-m", "benchmarks.git_cost", clone, pages, has_news]
            used = measure(words, Path(__file__).parents[1])
            print(
                f"{name}: {used.cpu:.1f} s of CPU, {used.megabytes:.0f} MB in the largest process"
            )


if __name__ == "__main__":
    if len(sys.argv) == 2:
        main(Path(sys.argv[1]).resolve())
    else:
        read(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] == "1")
