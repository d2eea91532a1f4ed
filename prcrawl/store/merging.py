"""`prcrawl merge`: finds the stores, joins those of each repository, and says what is missing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from prcrawl.arguments.selection import Shard, parse_shard
from prcrawl.errors import PrcrawlError
from prcrawl.store.crawl_state import CrawlState
from prcrawl.store.database import Store
from prcrawl.store.folders import STORE_FILE, find_folder
from prcrawl.store.merge import forget_needless_branches, merge_into
from prcrawl.store.runs import Problem, RunReport, fill_from_store, past_runs, record_run
from prcrawl.store.tables import write_tables
from prcrawl.urls.paths import pulls_path

_COMMAND = {"command": "merge"}


def stores_by_repo(roots: Iterable[Path]) -> dict[str, list[Path]]:
    found: dict[str, dict[Path, None]] = defaultdict(dict)
    names: dict[str, str] = {}
    for root in roots:
        files = [root] if root.name == STORE_FILE and root.exists() else root.rglob(STORE_FILE)
        folders = sorted(file.parent.resolve() for file in files)
        if not folders:
            raise PrcrawlError(f"{root} holds no crawl ({STORE_FILE})")
        for folder in folders:
            with Store(folder) as store:
                found[names.setdefault(store.repo.lower(), store.repo)][folder] = None
    return {repo: list(folders) for repo, folders in sorted(found.items())}


def merge_repo(repo: str, folders: list[Path], output: Path) -> tuple[Path, RunReport]:
    into = find_folder(output, repo) or output / repo
    with Store(into, write=True) as merged:
        merged.set_fact("repo", repo)
        # The last run of each part, by shard, remembered so that parts may come one at a time.
        parts = merged.fact("parts", {})
        for folder in folders:
            if folder != into.resolve():
                with Store(folder) as source:
                    _take(merged, source, parts)
        merged.set_fact("parts", parts)
        if any(parts):
            forget_needless_branches(merged)
        return into, _conclude(merged, parts)


def _problem(store: Store, cause: str, detail: str) -> Problem:
    return Problem(None, store.fact("origin", "") + pulls_path(store.repo), cause, detail)


def _take(merged: Store, source: Store, parts: dict[str, dict[str, str]]) -> None:
    origin = source.fact("origin")
    if merged.fact("origin", origin) != origin:
        raise PrcrawlError(
            f"{source.folder} is a crawl of {origin}, not of {merged.fact('origin')}"
        )
    merge_into(merged, source)
    merged.set_fact("origin", origin)
    if walked_to := source.fact("walked_to"):
        merged.set_fact("walked_to", max(walked_to, merged.fact("walked_to", 0)))
    own = source.fact("parts")
    if not own and (runs := past_runs(source)):
        last = runs[0]
        part = {"at": last.finished_at or last.started_at, "of": source.fact("walked", "some")}
        own = {source.fact("shard", ""): part | {"ended": "yes" if last.has_ended else "no"}}
    for shard, part in (own or {}).items():
        if part["at"] >= max((each["at"] for each in parts.values()), default=""):
            merged.set_fact("pulls_on_site", source.fact("pulls_on_site"))
        if part["at"] >= parts.get(shard, part)["at"]:
            parts[shard] = part


def _shard_problems(merged: Store, parts: dict[str, dict[str, str]]) -> Iterator[Problem]:
    """Of the split that was crawled last, if shards of several were merged."""
    newest = max(parts, key=lambda name: (parts[name]["at"], name), default="")
    count = parse_shard(newest).count if newest else 0
    for name in [str(Shard(index, count)) for index in range(1, count + 1)] or [""]:
        if name and name not in parts:
            yield _problem(merged, "shard", f"shard {name} is missing")
        elif parts.get(name, {}).get("ended") == "no":
            which = f"the crawl of shard {name}" if name else "the last crawl"
            yield _problem(merged, "unfinished", f"{which} did not finish")


def _conclude(merged: Store, parts: dict[str, dict[str, str]]) -> RunReport:
    """Nothing in the report depends on when the merge ran, so a second one changes nothing."""
    problems = list(_shard_problems(merged, parts))
    total, ledger = merged.fact("pulls_on_site"), CrawlState(merged)
    shortfall = (total or 0) - ledger.pulls_accounted_for(merged.repo)
    if shortfall > 0 and not problems and all(part["of"] == "all" for part in parts.values()):
        detail = f"the site counts {total:,} pull requests, and {shortfall:,} were not found"
        problems.append(_problem(merged, "count", detail))
    last = next(iter(past_runs(merged)), None)
    report = RunReport(repo=merged.repo, arguments=_COMMAND, pulls_on_site=total, failures=problems)
    report.run = (last.run + (last.arguments != _COMMAND)) if last else 1
    if parts:
        times = [part["at"] for part in parts.values()]
        report.started_at, report.finished_at = min(times), max(times)
    with merged.transaction() as db:
        db.execute("UPDATE failures SET run = ?", (report.run,))
    fill_from_store(merged, report, report.run)
    report.counts = write_tables(merged)
    report.outcome = "incomplete" if report.failures else "finished"
    report.exit_status = int(bool(report.failures))
    record_run(merged, report)
    return report
