"""The command `schedule`."""

import argparse
import sys
from collections.abc import Sequence

from prcrawl.arguments import Arguments, parse_arguments
from prcrawl.arguments.selection import MAX_SHARDS
from prcrawl.cli.base import add_repeatable
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.redaction import SECRET_NAME, without_credentials
from prcrawl.scheduling.tasks import Address, parse_address, tasks_for
from prcrawl.words import command_line

_SET_FOR_EACH_JOB = {
    "repo": "name it in REPOS_FILE",
    "repos_file": "give it as REPOS_FILE",
    "shard": "use --shards N",
    "_job": "each job gets its own id",
}
_TIMEOUT = 30.0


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
        default=_TIMEOUT,
        help="for a node's answer (%(default)g)",
    )
    add_repeatable(parser, "-a", "NAME=VALUE", "an argument of every crawl")


def schedule(opts: argparse.Namespace) -> int:
    if not 1 <= opts.shards <= MAX_SHARDS:
        raise BadArgumentError(f"--shards must be from 1 to {MAX_SHARDS}")
    if not 0 < opts.timeout <= 3600:
        raise BadArgumentError("--timeout must be above 0 and at most 3600")
    nodes, skipped = _nodes(opts)
    given = _given(opts.a)
    arguments = parse_arguments(given | {"repos_file": opts.repos_file}, opts.settings)
    fields = _fields(given, arguments, opts.set)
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
        dispatch.send(tasks_for(arguments.repo, opts.shards), fields)
        _advise(opts, nodes, skipped, dispatch.dead)
        if opts.wait:
            known = len(dispatch.dead)
            dispatch.wait()
            if len(dispatch.dead) > known:
                _advise(opts, nodes, skipped, dispatch.dead)
    except KeyboardInterrupt:
        raise PrcrawlError("interrupted; the jobs that were sent go on") from None
    return int(dispatch.has_failed)


def _nodes(opts: argparse.Namespace) -> tuple[list[Address], list[str]]:
    nodes = list(dict.fromkeys(map(parse_address, opts.node)))
    urls = {node.url for node in nodes}
    skipped = list(dict.fromkeys(parse_address(text).url for text in opts.skip_node))
    for url in skipped:
        if url not in urls:
            raise BadArgumentError(f"--skip-node {url} is not one of the --node URLs")
    if len(skipped) == len(nodes):
        raise BadArgumentError("--skip-node leaves no node")
    return nodes, skipped


def _given(pairs: Sequence[str]) -> dict[str, str]:
    given = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise BadArgumentError("-a takes NAME=VALUE")
        if name in _SET_FOR_EACH_JOB:
            raise BadArgumentError(f"-a {name} cannot be scheduled; {_SET_FOR_EACH_JOB[name]}")
        given[name] = value
    return given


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


def _advise(
    opts: argparse.Namespace, nodes: list[Address], skipped: list[str], dead: list[str]
) -> None:
    """Print the command that runs the share of the dead nodes on the others."""
    if not dead:
        return
    if len(dead) + len(skipped) == len(nodes):
        print("No other node can take over. Mend one, and run this again.", file=sys.stderr)
        return
    words = ["prcrawl", "schedule", opts.repos_file]
    note = ""
    for node in nodes:
        words += ["--node", node.url]
        if node.username:
            note = " (put the passwords back, or in ~/.netrc)"
    for url in (*skipped, *dead):
        words += ["--skip-node", url]
    if opts.shards > 1:
        words += ["--shards", str(opts.shards)]
    if opts.timeout != _TIMEOUT:
        words += ["--timeout", f"{opts.timeout:g}"]
    for pair in opts.a:
        words += ["-a", pair]
    for pair in opts.set:
        words += ["-s", pair]
    if opts.wait:
        words.append("--wait")
    command = command_line(*words)
    print(f"To run the missing share on the other nodes{note}:\n  {command}", file=sys.stderr)
