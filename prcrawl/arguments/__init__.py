"""The spider's `-a` arguments: declared once, and checked before any request."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from prcrawl.arguments.repo_list import read_repo_list
from prcrawl.arguments.repo_names import Numbers, RepoChoice, parse_numbers, without_repeats
from prcrawl.arguments.selection import Shard, parse_shard
from prcrawl.arguments.values import (
    nearest,
    one_of,
    parse_base_url,
    parse_branches,
    parse_change,
    parse_follow,
    parse_git,
    parse_repos,
    parse_revs,
    parse_since,
    parse_until,
    whole_number,
)
from prcrawl.errors import BadArgumentError
from prcrawl.redaction import without_credentials
from prcrawl.urls import GITHUB

SCRAPYD_ARGUMENTS = ("_job", "_version")
_FOR_RELEASE = ("branch", "revs", "change")


def _argument(parse: Callable[[str], Any], default: str | None, meaning: str) -> Any:
    """Declare an argument with its parser, its default and its description for the docs."""
    metadata = {"parse": parse, "default": default, "meaning": meaning}
    return field(default=parse(default) if default else None, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The parsed arguments of a crawl."""

    repo: tuple[RepoChoice, ...] = _argument(
        parse_repos,
        None,
        "`OWNER/NAME` in any case, or its URL or clone address. `OWNER/NAME#969` or a pull "
        "request's URL selects that one. `OWNER/*` is every repository of that owner except forks, "
        "and needs `source=api`. Several are separated by commas.",
    )
    repos_file: list[RepoChoice] | None = _argument(
        lambda text: read_repo_list(Path(text)),
        None,
        "A file with a repository on each line, as text or CSV, with `#` comments. Up to 1 MiB.",
    )
    prs: Numbers | None = _argument(
        parse_numbers, None, "Only these pull requests, such as `969,2792,100-200`."
    )
    limit: int | None = _argument(whole_number(1), None, "Only the newest N that match.")
    state: str = _argument(
        one_of("all", "open", "closed", "merged"),
        "all",
        "`open`, `merged`, or `closed` for those closed without a merge.",
    )
    since: str | None = _argument(
        parse_since, None, "Only those created on or after this ISO date."
    )
    until: str | None = _argument(
        parse_until,
        None,
        "Only those created on or before this ISO date, which counts as a whole day.",
    )
    follow: frozenset[str] = _argument(
        parse_follow,
        "pulls,issues,commits",
        "Which linked pages to read too, or `none`. `pulls` and `issues` are those that mention "
        "a pull request or that it mentions. `commits` are its merge commit and the commits that "
        "mention it. `pr-commits` are the pages of its own commits, which are otherwise recorded "
        "from the timeline.",
    )
    depth: int = _argument(
        whole_number(0), "1", "How many links away from a selected pull request to follow."
    )
    scope: str = _argument(
        one_of("repo", "any"), "repo", "`any` also follows into forks and other repositories."
    )
    keep: str = _argument(
        one_of("content", "all"),
        "content",
        "`all` also keeps the site's own links and per-request meta tags, of the pages that this "
        "run reads.",
    )
    output: Path = _argument(
        lambda text: Path(text).expanduser(),
        "output",
        "The root folder. The setting `PRCRAWL_OUTPUT` or that variable changes the default.",
    )
    base_url: str = _argument(
        parse_base_url,
        GITHUB,
        "Where requests go: Enterprise Server, a mirror, a test server. The setting "
        "`PRCRAWL_BASE_URL` or that variable changes the default.",
    )
    refresh: str = _argument(
        one_of("auto", "all", "none"),
        "auto",
        "What a second run reads again: `auto` what may have changed, `all`, or `none` (only "
        "what is missing).",
    )
    emit: str = _argument(
        one_of("all", "changes"),
        "all",
        "`changes` gives the feeds [only what changed](feeds.md#only-what-changed).",
    )
    render: str = _argument(
        one_of("auto", "always", "never"),
        "auto",
        "When to use a browser: `auto` if plain HTTP left a part unread that one could load, "
        "`always` or `never`.",
    )
    source: str = _argument(
        one_of("html", "api"), "html", "`api` reads through [GraphQL](api.md), with a token."
    )
    shard: Shard | None = _argument(
        parse_shard,
        None,
        "Splits a crawl. `2/4` reads every fourth number, at a quarter of the request rate, "
        "into `OUTPUT/shard-2-of-4/`. `limit` counts within the shard.",
    )
    git: Path | Literal["clone"] | None = _argument(
        parse_git,
        "none",
        "The path of a [clone](git.md), which is only read, or `clone` to keep one beside the "
        "store. It gives commits, files, sizes and landings.",
    )
    branch: tuple[str, ...] | None = _argument(
        parse_branches,
        None,
        "Only what matters to this release branch: the pull requests that landed or "
        "were opened since it was cut. Several are separated by commas. Needs `git`.",
    )
    revs: str | None = _argument(
        parse_revs,
        None,
        "Only the pull requests behind these commits, such as `v1.2..v1.3`, and the originals "
        "that they backport. `v1.3` starts at the release before it, and `unreleased` at the last "
        "one. Needs `git`.",
    )
    change: int | str | None = _argument(
        parse_change,
        None,
        "Only this pull request, issue or commit, by its number or SHA, and what `shipped` needs "
        "to read about it. Needs `git`.",
    )
    # As typed but without credentials, for run.json.
    given: Mapping[str, str] = field(default_factory=dict)
    # Scrapyd's job id.
    job: str | None = None

    @property
    def is_for_release(self) -> bool:
        """Whether git chooses the pull requests."""
        return bool(self.branch or self.revs or self.change)

    @property
    def is_for_many(self) -> bool:
        return len(self.repo) > 1 or any(choice.is_whole_owner for choice in self.repo)


DECLARED = {argument.name: argument.metadata for argument in fields(Arguments) if argument.metadata}


def configured(name: str, settings: Mapping[Any, Any]) -> str | None:
    """Return the Scrapy setting of this name, or else the environment variable."""
    return settings.get(name) or os.environ.get(name) or None


def parse_value(name: str, text: str) -> Any:
    """Parse one argument, or raise an error that names it."""
    clean = without_credentials(text)
    # A path may hold an @ of its own, and base_url refuses credentials instead of dropping them.
    if name not in ("output", "repos_file", "base_url", "git", "branch", "revs"):
        text = clean
    try:
        return DECLARED[name]["parse"](text.strip())
    except ValueError as error:
        raise BadArgumentError(f"{name}={clean!r} {error}") from None


def parse_arguments(given: Mapping[str, Any], settings: Mapping[Any, Any]) -> Arguments:
    """Parse all the arguments, and check them against each other."""
    texts = {}
    for name in ("output", "base_url"):
        if default := configured(f"PRCRAWL_{name.upper()}", settings):
            texts[name] = default
    for name, value in given.items():
        if name in SCRAPYD_ARGUMENTS:
            continue
        if value is None:
            continue
        if "token" in name.lower():
            raise BadArgumentError(
                "a token is never an argument, because arguments are logged; set GITHUB_TOKEN"
            )
        if name not in DECLARED:
            name = without_credentials(name)
            raise BadArgumentError(f"there is no argument {name!r}; {nearest(name, DECLARED)}")
        if not str(value).strip():
            raise BadArgumentError(f"{name}= has no value; give one or leave the argument out")
        texts[name] = str(value)
    values = {name: parse_value(name, text) for name, text in texts.items()}
    values["repo"] = _chosen_repos(values)
    if values.keys() & _FOR_RELEASE:
        _check_release(values)
        values.setdefault("follow", frozenset({"commits"}))
    texts = {name: without_credentials(text) for name, text in texts.items()}
    arguments = Arguments(**values, given=texts, job=given.get("_job"))
    if arguments.since and arguments.until and arguments.until < arguments.since:
        raise BadArgumentError(
            f"until={texts['until']} is before since={texts['since']}, so nothing could match"
        )
    if isinstance(arguments.git, Path) and arguments.is_for_many:
        raise BadArgumentError("git=PATH is a clone of one repository; for several use git=clone")
    return arguments


def _check_release(values: Mapping[str, Any]) -> None:
    """Check `branch`, `revs` or `change` against the other arguments."""
    narrowing = [name for name in (*_FOR_RELEASE, "limit", "since", "until") if name in values]
    if any(choice.numbers for choice in values["repo"]):
        narrowing.append("prs")
    if values.get("state", "all") != "all":
        narrowing.append("state")
    if len(narrowing) > 1:
        raise BadArgumentError(f"{narrowing[0]} makes its own selection; leave out {narrowing[1]}")
    if not values.get("git"):
        raise BadArgumentError(f"{narrowing[0]} needs a clone; add -a git=PATH or -a git=clone")


def _chosen_repos(values: Mapping[str, Any]) -> tuple[RepoChoice, ...]:
    choices = without_repeats([*values.get("repo", ()), *values.get("repos_file", ())])
    if not choices:
        raise BadArgumentError("no repository given; add -a repo=OWNER/NAME")
    for choice in choices:
        if choice.is_whole_owner and values.get("source") != "api":
            raise BadArgumentError(
                f"{choice.name} needs the API, which lists an owner's repositories; "
                "add -a source=api and set GITHUB_TOKEN"
            )
        if choice.host not in (None, "github.com") and "base_url" not in values:
            raise BadArgumentError(
                f"{choice.name} is on {choice.host}, but requests would go to github.com; "
                f"for Enterprise Server add -a base_url=https://{choice.host}"
            )
    if prs := values.get("prs"):
        # These add to the numbers that came with a repository's name.
        named = [choice for choice in choices if choice.numbers]
        choices = without_repeats([*(RepoChoice(choice.name, prs) for choice in choices), *named])
    return tuple(choices)
