"""The `prcrawl` command: Scrapy's own, tied to this project from any folder."""

import os
import sys
from importlib import import_module
from pkgutil import iter_modules

from prcrawl import __version__, commands

# Those of Scrapy's own commands that are of use without a checkout.
_SCRAPY_COMMANDS = ("list", "settings", "version")


def _own_commands() -> list[str]:
    return sorted(module.name for module in iter_modules(commands.__path__))


def _overview() -> str:
    lines = [f"prcrawl {__version__}", "", "Usage: prcrawl COMMAND [options]", ""]
    for name in _own_commands():
        about = import_module(f"{commands.__name__}.{name}").__doc__ or ""
        lines.append(f"  {name:<11}{about.splitlines()[0]}")
    return "\n".join([*lines, "", "`prcrawl COMMAND -h` lists a command's options."])


def _run(name: str) -> None:
    # Imported here, since that takes long enough for a Ctrl-C to fall into it.
    from scrapy.cmdline import execute

    from prcrawl.cli.base import choice, plain_errors

    if name not in _SCRAPY_COMMANDS:
        with plain_errors():
            sys.argv[1] = choice("the command", name, _own_commands())
    os.environ["SCRAPY_SETTINGS_MODULE"] = "prcrawl.settings"
    execute()


def main() -> None:
    try:
        if sys.argv[1:] == ["--version"]:
            print(f"prcrawl {__version__}")
        elif sys.argv[1:] in ([], ["-h"], ["--help"], ["help"]):
            print(_overview())
        else:
            _run(sys.argv[1])
    except KeyboardInterrupt:
        sys.exit("prcrawl: interrupted")
