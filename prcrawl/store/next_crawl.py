"""Writes the command for a crawl that adds to a store, for messages that advise one."""

import re
from collections.abc import Mapping

from prcrawl.store.database import Store
from prcrawl.store.runs import past_runs
from prcrawl.urls import GITHUB
from prcrawl.words import command_line

# What a later crawl must repeat to reach the same site and store, with the defaults.
_REPEATED = {"source": "html", "git": "none", "output": "output", "base_url": GITHUB}
# These reveal details of the machine that crawled.
LOCAL_ARGUMENTS = ("base_url", "git", "output", "repo", "repos_file")


def next_crawl(store: Store, *, needs_git: bool = False, **more: object) -> str:
    """Return a command with the site, clone and folder of the last crawl, and `more` arguments."""
    crawls = _past_crawls(store)
    earlier = dict(crawls[0]) if crawls else {}
    if needs_git:
        clones = (each["git"] for each in crawls if each.get("git", "none") != "none")
        earlier["git"] = next(clones, "clone")
    kept = {n: earlier[n] for n, default in _REPEATED.items() if earlier.get(n, default) != default}
    return f"prcrawl crawl prs{_options({'repo': store.repo, **kept, **more})}"


def without_local_details(store: Store, text: str) -> str:
    """Take this machine's folders and addresses out of the commands in a text."""
    replacements = {
        _options({name: crawl[name]}): _options({"git": "clone"}) if name == "git" else ""
        for crawl in _past_crawls(store)
        for name in LOCAL_ARGUMENTS
        if name in _REPEATED and name in crawl and crawl[name] != "clone"
    }
    # The longest comes first, because one path may be the start of another.
    options = sorted(replacements, key=len, reverse=True)
    pattern = "|".join(map(re.escape, options))
    return re.sub(pattern, lambda found: replacements[found[0]], text) if options else text


def _past_crawls(store: Store) -> list[Mapping[str, str]]:
    """The arguments of each crawl, newest first."""
    return [run.arguments for run in past_runs(store) if run.is_crawl]


def _options(arguments: Mapping[str, object]) -> str:
    return "".join(f" -a {command_line(f'{name}={value}')}" for name, value in arguments.items())
