"""The `prcrawl` command: Scrapy's command line, set to this project from any folder."""

import gc
import os
import sys
from importlib import import_module
from pkgutil import iter_modules

from prcrawl import __version__

# Named as text, as in Scrapy's COMMANDS_MODULE, because the commands import this package.
_COMMANDS_PACKAGE = "prcrawl.commands"
# Those of Scrapy's commands that are useful without a checkout of the project.
_SCRAPY_COMMANDS = ("fetch", "list", "parse", "runspider", "settings", "shell", "version")


def _own_commands() -> list[str]:
    """List prcrawl's commands, leaving out the modules that only adapt one of Scrapy's."""
    modules = iter_modules(import_module(_COMMANDS_PACKAGE).__path__)
    return sorted(module.name for module in modules if module.name not in _SCRAPY_COMMANDS)


def _overview() -> str:
    lines = [f"prcrawl {__version__}", "", "Usage: prcrawl COMMAND [options]", ""]
    for name in _own_commands():
        about = import_module(f"{_COMMANDS_PACKAGE}.{name}").__doc__ or ""
        lines.append(f"  {name:<11}{about.splitlines()[0]}")
    lines += ["", f"Scrapy's own commands work too: {', '.join(_SCRAPY_COMMANDS)}."]
    lines += ["`prcrawl COMMAND -h` lists a command's options."]
    return "\n".join(lines)


def _run(name: str) -> None:
    # Start-up and parsing make many objects and few cycles, so the collector need not run often.
    gc.set_threshold(20_000)
    # These imports are slow, so they happen where `main` can catch a Ctrl-C.
    from scrapy.cmdline import execute

    from prcrawl.cli.base import choice, plain_errors

    with plain_errors():
        sys.argv[1] = choice("the command", name, [*_own_commands(), *_SCRAPY_COMMANDS])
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
