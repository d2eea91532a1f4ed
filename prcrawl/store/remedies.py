"""Puts doubts into words, with the commands that remove them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from prcrawl.store.commit_graph import load_refs
from prcrawl.store.database import Store
from prcrawl.store.doubts import ENDLESS, RERUN, Doubt, Remedy, Span, find_doubts
from prcrawl.store.runs import ReportedDoubt, RunReport, past_runs
from prcrawl.urls import GITHUB
from prcrawl.words import command_line

# What a later crawl must repeat to reach the same site and store, with the defaults.
_REPEATED = {"source": "html", "git": "none", "output": "output", "base_url": GITHUB}
# These reveal details of the machine that crawled.
LOCAL_ARGUMENTS = ("base_url", "git", "output", "repo", "repos_file")
_SPANS_NAMED = 3


def describe(doubts: Iterable[Doubt]) -> list[str]:
    """Say what is in doubt and why, with the numbers that share a reason named together."""
    spans: dict[str, list[Span]] = defaultdict(list)
    for doubt in doubts:
        if not doubt.is_about_links:
            spans[doubt.why] += (span for span in doubt.spans if span[1] < ENDLESS)
    return [_sentence(why, sorted(set(named))) for why, named in spans.items()]


def _sentence(why: str, spans: list[Span]) -> str:
    count = sum(high - low + 1 for low, high in spans)
    if count == 0:
        return why
    if count == 1:
        return f"{span_names(spans)} was {why}"
    return f"{count:,} numbers were {why} ({span_names(spans)})"


def span_names(spans: Sequence[Span]) -> str:
    names = [f"#{low}" if low == high else f"#{low}-{high}" for low, high in spans[:_SPANS_NAMED]]
    if len(spans) > _SPANS_NAMED:
        names.append("…")
    return ", ".join(names)


def remedy_words(store: Store, remedy: Remedy, **narrowing: Any) -> str:
    return remedy.words.replace("{crawl}", next_crawl(store, remedy, **narrowing))


def remedy_lines(store: Store, doubts: Iterable[Doubt], **narrowing: Any) -> list[str]:
    """Say how to remove these doubts, each way once."""
    remedies = {doubt.remedy.words: doubt.remedy for doubt in doubts}
    return [remedy_words(store, remedy, **narrowing) for remedy in remedies.values()]


def judge_run(store: Store, report: RunReport) -> None:
    """Put the store's doubts into a run's report, and as failures those that it failed to remove.

    A merge answers for every failure of the runs that went into it.
    """
    alike = defaultdict(list)
    for doubt in find_doubts(store):
        if doubt.failure and (doubt.run == report.run or report.is_merge):
            report.failures.append(doubt.failure)
        if not doubt.is_about_links:
            alike[doubt.cause, doubt.why, doubt.remedy.words].append(doubt)
    for group in alike.values():
        doubt = group[0]
        reported = ReportedDoubt(
            scope=doubt.scope,
            cause=doubt.cause,
            why=describe(group)[0],
            remedy=remedy_words(store, doubt.remedy),
            command=next_crawl(store, doubt.remedy),
        )
        report.doubts.append(reported)


def next_crawl(
    store: Store, remedy: Remedy = RERUN, /, *, needs_git: bool = False, **more: object
) -> str:
    """Return a remedy's command, with the last crawl's site, clone and folder, and `more`."""
    crawls = past_arguments(store)
    arguments: dict[str, object] = {"repo": store.repo}
    for name, usual in _REPEATED.items():
        arguments[name] = crawls[0].get(name, usual)
    if needs_git or "branch" in more or load_refs(store):
        clones = (crawl["git"] for crawl in crawls if crawl.get("git", "none") != "none")
        arguments["git"] = next(clones, "clone")
    line = crawl_line({**arguments, **more, **remedy.arguments})
    return f"{remedy.first} && {line}" if remedy.first else line


def crawl_line(arguments: Mapping[str, object]) -> str:
    """Return the command for a crawl, without the arguments that have their default."""
    line = "prcrawl crawl prs"
    for name, value in arguments.items():
        if value != _REPEATED.get(name):
            line += _option(name, value)
    return line


def local_details(store: Store) -> dict[str, str]:
    """Return each text that names this machine's folders or site, and what to say instead."""
    details = {}
    for crawl in past_arguments(store):
        details[crawl.get("base_url", GITHUB).rstrip("/")] = ""
        for name in crawl.keys() & {"base_url", "output"}:
            details[_option(name, crawl[name])] = ""
        if crawl.get("git", "none") not in ("none", "clone"):
            details[_option("git", crawl["git"])] = _option("git", "clone")
    # An error's own text may name anything.
    for run in past_runs(store):
        details[f"did not finish ({run.message})"] = "did not finish"
    refs = load_refs(store)
    if refs and refs.staleness:
        details[refs.staleness] = f"it lacks {refs.staleness.rpartition(' lacks ')[2]}"
        details[f"{refs.fetch_command} && "] = ""
    if refs and refs.why_not_compared:
        details[refs.why_not_compared] = "the clone could not be compared with the site"
    details.pop(GITHUB, None)
    return details


def past_arguments(store: Store) -> list[Mapping[str, str]]:
    """The arguments of each crawl, newest first, and last those of the crawls that were merged."""
    return [*(run.arguments for run in past_runs(store) if run.is_crawl), store.merged_arguments]


def _option(name: str, value: object) -> str:
    return f" -a {command_line(f'{name}={value}')}"
