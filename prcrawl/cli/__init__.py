"""The `prcrawl` command. It imports only what the chosen command needs, since Scrapy is slow."""

import argparse
import gc
import os
import sys
from importlib import import_module
from typing import NoReturn

from prcrawl import __version__

# Each command's module, which has the functions `NAME` and `add_NAME_options`, and its summary.
# Scrapy runs the one that has no module.
COMMANDS = {
    "backports": ("releases", "Show which changes reached a release branch, and which did not."),
    "check": ("pages", "Read one page of each kind, and say whether the parsers still fit."),
    "crawl": (None, "Crawl a repository's pull requests: crawl prs -a repo=OWNER/NAME."),
    "export": ("stores", "Write tables as CSV, JSON, JSON Lines, Parquet, SQLite or GraphML."),
    "inspect": ("pages", "Show one page's summary, meta tags and links."),
    "merge": ("stores", "Join the stores of shards or machines into one for each repository."),
    "notes": ("releases", "Write the release notes for a range of commits."),
    "relink": ("stores", "Derive the relations again from the store, with no request."),
    "report": ("releases", "Write one HTML file with the coverage, backports and releases."),
    "runs": ("stores", "List a repository's past runs, or the state of every repository."),
    "schedule": ("schedule", "Hand a job for each repository in a file to Scrapyd nodes."),
    "shipped": ("releases", "Say which release of each branch first had a change."),
    "show": ("releases", "Show what one pull request closes, its commits, backports and reverts."),
}
# Those of Scrapy's commands that are useful without a checkout of the project.
_SCRAPY_COMMANDS = ("fetch", "list", "parse", "runspider", "settings", "shell", "version")


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """Return the main parser, and each command's, which has no options until it is chosen."""
    parser = argparse.ArgumentParser(
        usage="prcrawl COMMAND [options]",
        description=f"prcrawl {__version__}",
        epilog=f"Scrapy's own commands work too: {', '.join(_SCRAPY_COMMANDS)}. "
        "`prcrawl COMMAND -h` lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"prcrawl {__version__}")
    # The metavar's width is that of the column of names.
    commands = parser.add_subparsers(title="commands", prog="prcrawl", metavar="COMMAND".ljust(11))
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary, description=summary)
    return parser, commands.choices


def _run(words: list[str]) -> int:
    parser, command_parsers = _parsers()
    if words in ([], ["help"]):
        parser.print_help()
        return 0
    if words[0] in ("-h", "--help", "--version"):
        parser.parse_args(words[:1])

    # Start-up and parsing make many objects and few cycles, so the collector need not run often.
    # A crawl starts with the most, and lowers the threshold once it has started.
    gc.set_threshold(200_000 if words[0] == "crawl" else 20_000)
    from prcrawl.cli.base import choice, parse_options, plain_errors

    with plain_errors():
        name = choice("the command", words[0], [*COMMANDS, *_SCRAPY_COMMANDS])
        if name == "crawl" or name in _SCRAPY_COMMANDS:
            _run_scrapy([name, *words[1:]])
        module = import_module(f"{__name__}.{COMMANDS[name][0]}")
        getattr(module, f"add_{name}_options")(command_parsers[name])
        return getattr(module, name)(parse_options(command_parsers[name], words[1:])) or 0
    return 0


def _run_scrapy(words: list[str]) -> NoReturn:
    from scrapy.cmdline import execute

    os.environ["SCRAPY_SETTINGS_MODULE"] = "prcrawl.settings"
    execute(["prcrawl", *words])
    sys.exit()


def main() -> None:
    try:
        sys.exit(_run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("prcrawl: interrupted")
