"""The command `schedule`."""

import argparse
import sys
from collections.abc import Sequence

from prcrawl.arguments import Arguments, parse_arguments
from prcrawl.arguments.selection import MAX_SHARDS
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
    parser.add_argument("repos_file", metavar="REPOS_FILE", help="a repository on each line")
    add = parser.add_argument
    add("--node", metavar="URL", action="append", required=True, help="a node (may be repeated)")
    add(
        "--skip-node",
        metavar="URL",
        action="append",
        default=[],
        help="give this node's share to the others",
    )
    add("--shards", metavar="N", type=int, default=1, help="jobs for each repository (1)")
    add("--wait", action="store_true", help="report each job's outcome")
    add(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=_TIMEOUT,
        help="for a node's answer (%(default)g)",
    )
    add(
        "-a",
        dest="given",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="an argument of every crawl (may be repeated)",
    )


def schedule(opts: argparse.Namespace) -> int:
    if not 1 <= opts.shards <= MAX_SHARDS:
        raise BadArgumentError(f"--shards must be from 1 to {MAX_SHARDS}")
    if not 0 < opts.timeout <= 3600:
        raise BadArgumentError("--timeout must be above 0 and at most 3600")
    nodes, skipped = _nodes(opts)
    given = _given(opts.given)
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
    for name, equals, value in (pair.partition("=") for pair in pairs):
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
    for name, _, value in (pair.partition("=") for pair in settings):
        if SECRET_NAME.search(name.strip()) or without_credentials(value) != value:
            raise BadArgumentError(
                f"-s {name} would show in Scrapyd's log; put secrets in the node's environment"
            )
    # Each task has its own numbers, which include these.
    common = {name: value for name, value in given.items() if name != "prs"}
    if "base_url" in arguments.given:
        # Also if it came from this shell, or the jobs would go to another site than was meant.
        common["base_url"] = arguments.base_url
    return [*common.items(), *(("setting", pair) for pair in settings)]


def _advise(
    opts: argparse.Namespace, nodes: list[Address], skipped: list[str], dead: list[str]
) -> None:
    """Print the command that runs the share of the dead nodes on the others."""
    if not dead:
        return
    if len(dead) + len(skipped) == len(nodes):
        print("No other node can take over. Mend one, and run this again.", file=sys.stderr)
        return
    options = {
        "--node": [node.url for node in nodes],
        "--skip-node": [*skipped, *dead],
        "--shards": [str(opts.shards)] * (opts.shards > 1),
        "--timeout": [f"{opts.timeout:g}"] * (opts.timeout != _TIMEOUT),
        "-a": opts.given,
        "-s": opts.set,
    }
    words = [word for flag, values in options.items() for value in values for word in (flag, value)]
    command = command_line("prcrawl", "schedule", opts.repos_file, *words, *["--wait"] * opts.wait)
    note = " (put the passwords back, or in ~/.netrc)" * any(node.username for node in nodes)
    print(f"To run the missing share on the other nodes{note}:\n  {command}", file=sys.stderr)
