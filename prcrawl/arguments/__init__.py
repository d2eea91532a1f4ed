"""The spider's `-a` arguments: declared once, and checked before any request."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, date, datetime, time, timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from scrapy.settings import BaseSettings

from prcrawl.arguments.repo_list import read_repo_list
from prcrawl.arguments.repo_names import (
    Numbers,
    RepoChoice,
    parse_numbers,
    parse_repo_or_owner,
    without_repeats,
)
from prcrawl.arguments.selection import Shard, parse_shard
from prcrawl.errors import BadArgumentError
from prcrawl.redaction import without_credentials
from prcrawl.times import stamp
from prcrawl.urls import GITHUB

FOLLOW_KINDS = ("pulls", "issues", "commits", "pr-commits")
SCRAPYD_ARGUMENTS = ("_job", "_version")


def nearest(word: str, known: Collection[str]) -> str:
    """Suggest the closest known word and list them all, for the end of an error message."""
    close = get_close_matches(word.lower(), known, n=1, cutoff=0.5)
    guess = f"did you mean {close[0]}? " if close else ""
    return f"{guess}Choose from: {', '.join(known)}"


def one_of(*known: str) -> Callable[[str], str]:
    """Return a parser that accepts these words, in any case."""

    def parse(text: str) -> str:
        if text.lower() not in known:
            raise ValueError(f"is not known; {nearest(text, known)}")
        return text.lower()

    return parse


def _whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}|[0-9]{1,3}([,_ ][0-9]{3}){1,2}", text) or (
            (number := int(re.sub(r"\D", "", text))) < least
        ):
            raise ValueError(f"is not a whole number of {least} or more")
        return number

    return parse


def _words(text: str) -> list[str]:
    return [word for word in re.split(r"[\s,;]+", text) if word]


def _repos(text: str) -> tuple[RepoChoice, ...]:
    return tuple(map(parse_repo_or_owner, _words(re.sub(r"\s+#(?=\d)", "#", text))))


def _since(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
        return stamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        ambiguous = re.fullmatch(r"\d\d?[/.-]\d\d?[/.-]\d{2,4}", text)
        fault = "is ambiguous" if ambiguous else "is not an ISO date"
        raise ValueError(f"{fault}; write it as YYYY-MM-DD, such as 2025-04-03") from None


def _until(text: str) -> str:
    """Like `_since`, but a day or an ISO week with no time stands for its last second."""
    try:
        day = date.fromisoformat(text)
        day += timedelta(days=6 if re.fullmatch(r"\d{4}-?W\d\d", text) else 0)
    except (ValueError, OverflowError):
        return _since(text)
    return stamp(datetime.combine(day, time.max, UTC))


def _follow(text: str) -> frozenset[str]:
    kinds = frozenset(map(one_of(*FOLLOW_KINDS, "none"), _words(text)))
    if "none" in kinds and len(kinds) > 1:
        raise ValueError("combines `none` with other values; give `none` alone")
    return kinds - {"none"}


def parse_base_url(text: str) -> str:
    parts = urlsplit(text if "://" in text else f"https://{text}")
    if "@" in text:
        raise BadArgumentError("base_url must not hold a user name or password")
    valid_host = re.fullmatch(r"[\w.:-]+", parts.hostname or "") and parts.port != 0
    if parts.scheme not in ("http", "https") or not valid_host or parts.query or parts.fragment:
        raise ValueError("is not a site's address, such as https://github.example.com")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def _git(text: str) -> Path | Literal["clone"] | None:
    if text.lower() in ("none", "clone"):
        return "clone" if text.lower() == "clone" else None
    return Path(text).expanduser()


def _revs(text: str) -> str:
    if not re.fullmatch(r"\S*[^\s.]\s*\.\.\s*[^\s.]\S*", text):
        raise ValueError("is not a range of commits; write it as A..B, such as v1.2..v1.3")
    return "".join(text.split())


def _argument(parse: Callable[[str], Any], default: str | None, meaning: str) -> Any:
    """Declare an argument with its parser, its default and its description for the docs."""
    metadata = {"parse": parse, "default": default, "meaning": meaning}
    return field(default=parse(default) if default else None, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The parsed arguments of a crawl."""

    repo: tuple[RepoChoice, ...] = _argument(
        _repos,
        None,
        "`OWNER/NAME` in any case, or its URL or clone address. `OWNER/NAME#969` or a pull "
        "request's URL selects that one. `OWNER/*` is every repository of that owner except forks, "
        "and needs `source=api`. Several are separated by commas.",
    )
    repos_file: list[RepoChoice] | None = _argument(
        lambda text: read_repo_list(Path(text).expanduser()),
        None,
        "A file with a repository on each line, as text or CSV, with `#` comments. Up to 1 MiB.",
    )
    prs: Numbers | None = _argument(
        parse_numbers, None, "Only these pull requests, such as `969,2792,100-200`."
    )
    limit: int | None = _argument(_whole_number(1), None, "Only the newest N that match.")
    state: str = _argument(
        one_of("all", "open", "closed", "merged"),
        "all",
        "`open`, `merged`, or `closed` for those closed without a merge.",
    )
    since: str | None = _argument(_since, None, "Only those created on or after this ISO date.")
    until: str | None = _argument(
        _until, None, "Only those created on or before this ISO date, which counts as a whole day."
    )
    follow: frozenset[str] = _argument(
        _follow,
        "pulls,issues,commits",
        "Which linked pages to read too, or `none`. `pulls` and `issues` are those that mention "
        "a pull request or that it mentions. "
        "`commits` are its merge commit and the commits that mention it. "
        "`pr-commits` are the pages of its "
        "own commits, which are otherwise recorded from the timeline.",
    )
    depth: int = _argument(
        _whole_number(0), "1", "How many links away from a selected pull request to follow."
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
        "into `OUTPUT/shard-2-of-4/`. "
        "`limit` counts within the shard.",
    )
    git: Path | Literal["clone"] | None = _argument(
        _git,
        "none",
        "The path of a [clone](git.md), which is only read, or `clone` to keep one beside the "
        "store. It gives commits, files, sizes and landings.",
    )
    branch: str | None = _argument(
        str,
        None,
        "Only what matters to this release branch, read afresh: the pull requests that landed or "
        "were opened since it was cut. Needs `git`.",
    )
    revs: str | None = _argument(
        _revs,
        None,
        "Only the pull requests behind these commits, such as `v1.2..v1.3`, and the originals "
        "that they backport. Needs `git`.",
    )
    # As typed but without credentials, for run.json.
    given: Mapping[str, str] = field(default_factory=dict)
    job: str | None = None

    @property
    def is_for_many(self) -> bool:
        return _are_many(self.repo)


DECLARED = {each.name: each.metadata for each in fields(Arguments) if each.metadata}


def _are_many(choices: Collection[RepoChoice]) -> bool:
    return len(choices) > 1 or any(each.is_whole_owner for each in choices)


def configured(name: str, settings: BaseSettings) -> str | None:
    """Return the Scrapy setting of this name, or else the environment variable."""
    return settings.get(name) or os.environ.get(name) or None


def parse_value(name: str, text: str) -> Any:
    # A path may hold an @ of its own, and base_url refuses credentials instead of dropping them.
    clean = without_credentials(text)
    is_verbatim = name in ("output", "repos_file", "base_url", "git", "branch", "revs")
    try:
        return DECLARED[name]["parse"]((text if is_verbatim else clean).strip())
    except ValueError as error:
        raise BadArgumentError(f"{name}={clean!r} {error}") from None


def parse_arguments(given: Mapping[str, object], settings: BaseSettings) -> Arguments:
    texts = {
        name: default
        for name in ("output", "base_url")
        if (default := configured(f"PRCRAWL_{name.upper()}", settings))
    }
    for name, value in given.items():
        if name in SCRAPYD_ARGUMENTS or value is None:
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
    if "since" in values and values.get("until", values["since"]) < values["since"]:
        raise BadArgumentError(
            f"until={texts['until']} is before since={texts['since']}, so nothing could match"
        )
    values = _release_defaults(values) | values
    job = given.get("_job")
    texts = {name: without_credentials(text) for name, text in texts.items()}
    return Arguments(**values, given=texts, job=str(job) if job else None)


def _release_defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    """Check `git`, `branch` and `revs` against the other arguments, and return their defaults."""
    if isinstance(values.get("git"), Path) and _are_many(values["repo"]):
        raise BadArgumentError("git=PATH is a clone of one repository; for several use git=clone")
    narrowing = [name for name in ("branch", "revs", "limit", "since", "until") if name in values]
    narrowing += ["prs"] * any(each.numbers for each in values["repo"])
    narrowing += ["state"] * (values.get("state", "all") != "all")
    if not {"branch", "revs"} & {*narrowing}:
        return {}
    if len(narrowing) > 1:
        raise BadArgumentError(f"{narrowing[0]} makes its own selection; leave out {narrowing[1]}")
    if not values.get("git"):
        raise BadArgumentError(f"{narrowing[0]} needs a clone; add -a git=PATH or -a git=clone")
    # The API's list shows which pull requests have changed, and no page does.
    is_blind = "branch" in values and values.get("source") != "api"
    return {"follow": frozenset({"commits"}), "refresh": "all" if is_blind else "auto"}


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
        return tuple(
            RepoChoice(each.name, each.numbers | prs if each.numbers else prs) for each in choices
        )
    return tuple(choices)
