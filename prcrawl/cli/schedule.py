"""The command `schedule`."""

import argparse
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from prcrawl.arguments import Arguments, parse_arguments
from prcrawl.arguments.selection import MAX_SHARDS
from prcrawl.cli.base import add_repeatable, named_values
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.redaction import SECRET_NAME, without_credentials
from prcrawl.scheduling.tasks import Address, parse_address, tasks_for
from prcrawl.words import command_line

if TYPE_CHECKING:
    from prcrawl.scheduling.dispatch import Dispatch

_SET_FOR_EACH_JOB = {
    "repo": "name it in REPOS_FILE",
    "repos_file": "give it as REPOS_FILE",
    "shard": "use --shards N",
    "_job": "each job gets its own id",
}
_Feeds = dict[str, dict[str, Any]]


def add_schedule_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("repos_file", metavar="REPOS_FILE", help="a repository on each line")
    add("--node", metavar="URL", action="append", required=True, help="a node (repeatable)")
    add_repeatable(parser, "--skip-node", "URL", "give this node's share to the others")
    add("--shards", metavar="N", type=int, default=1, help="jobs for each repository (1)")
    add("--wait", action="store_true", help="report each job's outcome")
    add(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=30.0,
        help="for a node's answer (%(default)g)",
    )
    add_repeatable(parser, "-a", "NAME=VALUE", "an argument of every crawl")


def schedule(opts: argparse.Namespace) -> int:
    if not 1 <= opts.shards <= MAX_SHARDS:
        raise BadArgumentError(f"--shards must be from 1 to {MAX_SHARDS}")
    if not 0 < opts.timeout <= 3600:
        raise BadArgumentError("--timeout must be above 0 and at most 3600")
    nodes, skipped = _nodes(opts)
    given = named_values("-a", opts.a)
    for name, instead in _SET_FOR_EACH_JOB.items():
        if name in given:
            raise BadArgumentError(f"-a {name} cannot be scheduled; {instead}")
    arguments = parse_arguments(given | {"repos_file": opts.repos_file}, opts.settings)
    fields = _fields(given, arguments, opts.set)
    tasks = tasks_for(arguments.repo, opts.shards)
    _check_feeds(opts, has_many_repos=len(tasks) > opts.shards)
    try:
        from prcrawl.scheduling.dispatch import Dispatch, Node
    except ModuleNotFoundError as error:
        raise PrcrawlError(
            f"schedule needs {error.name}; in the checkout, run pip install '.[scrapyd]'"
        ) from None

    dispatch = Dispatch(
        [Node(address, opts.timeout) for address in nodes], skipped, arguments.output
    )
    try:
        dispatch.send(tasks, fields)
        dead_at_start = list(dispatch.dead)
        if dead_at_start:
            _advise(opts, dispatch)
        if opts.wait:
            dispatch.wait()
        if dispatch.dead != dead_at_start:
            _advise(opts, dispatch)
    except KeyboardInterrupt:
        raise PrcrawlError("interrupted; the jobs that were sent go on") from None
    return int(dispatch.has_failed)


def _nodes(opts: argparse.Namespace) -> tuple[list[Address], set[str]]:
    nodes = list(dict.fromkeys(map(parse_address, opts.node)))
    skipped = {parse_address(text).url for text in opts.skip_node}
    if unknown := skipped - {node.url for node in nodes}:
        raise BadArgumentError(f"--skip-node {min(unknown)} is not one of the --node URLs")
    if len(skipped) == len(nodes):
        raise BadArgumentError("--skip-node leaves no node")
    return nodes, skipped


def _fields(
    given: dict[str, str], arguments: Arguments, settings: Sequence[str]
) -> list[tuple[str, str]]:
    """Return the form fields that every job's call to schedule.json has in common."""
    common = dict(given)
    # Each task has its own numbers, which include these.
    common.pop("prs", None)
    if "base_url" in arguments.given:
        # Also if it came from this shell, or the jobs would go to another site than was meant.
        common["base_url"] = arguments.base_url
    fields = list(common.items())
    for pair in settings:
        name, _, value = pair.partition("=")
        if SECRET_NAME.search(name.strip()) or without_credentials(value) != value:
            raise BadArgumentError(
                f"-s {name} would show in Scrapyd's log; put secrets in the node's environment"
            )
        fields.append(("setting", pair))
    return fields


def _check_feeds(opts: argparse.Namespace, *, has_many_repos: bool) -> None:
    """Refuse a feed in which each job would replace what the one before it has delivered."""
    try:
        feeds = msgspec.json.decode(opts.settings.get("FEEDS", "{}"), type=_Feeds)
    except msgspec.DecodeError as error:
        raise BadArgumentError(f"-s FEEDS: {error}") from None
    differing = {"%(repo)s": has_many_repos, "%(shard)s": opts.shards > 1}
    for name, options in feeds.items():
        # Given no mode, Scrapy replaces a remote file and appends to a local one.
        is_replaced = options.get("overwrite", name.startswith(("s3:", "gs:", "ftp:", "ftps:")))
        if "mode" in options:
            is_replaced = options["mode"] == "overwrite"
        if not is_replaced:
            continue
        if re.search(r"%\((_job|batch_time)\)", name):
            continue
        # Several nodes may start their jobs in the same second.
        if "%(time)" in name and len(opts.node) == 1:
            continue
        for placeholder, differs in differing.items():
            if differs and placeholder not in name:
                raise BadArgumentError(
                    f"the jobs would replace each other's {name}; put {placeholder} in its name"
                )


def _advise(opts: argparse.Namespace, dispatch: "Dispatch") -> None:
    """Print the command that runs the share of the dead nodes on the others."""
    if len(dispatch.dead) + len(dispatch.skipped) == len(dispatch.nodes):
        print("No other node can take over. Mend one, and run this again.", file=sys.stderr)
        return
    words, note = sys.argv[1:], ""
    for text in sorted(opts.node + opts.skip_node, key=len, reverse=True):
        if "@" in text:
            words = [word.replace(text, parse_address(text).url) for word in words]
            note = " (put the passwords back, or in ~/.netrc)"
    for url in dispatch.dead:
        words += ["--skip-node", url]
    command = command_line("prcrawl", *words)
    print(f"To run the missing share on the other nodes{note}:\n  {command}", file=sys.stderr)
