"""The `prcrawl` command: Scrapy's own, tied to this project from any folder."""

import os
import sys

from prcrawl import __version__, commands


def overview() -> str:
    from scrapy.utils.misc import walk_modules_iter

    lines = [f"prcrawl {__version__}", "", "Usage: prcrawl COMMAND [options]", ""]
    for module in walk_modules_iter(commands.__name__):
        name = module.__name__.rpartition(".")[2]
        if module is not commands:
            lines.append(f"  {name:<11}{(module.__doc__ or '').splitlines()[0]}")
    return "\n".join([*lines, "", "`prcrawl COMMAND -h` lists a command's options."])


def main() -> None:
    if sys.argv[1:] == ["--version"]:
        print(f"prcrawl {__version__}")
    elif sys.argv[1:] in ([], ["-h"], ["--help"], ["help"]):
        print(overview())
    else:
        os.environ["SCRAPY_SETTINGS_MODULE"] = "prcrawl.settings"
        try:
            # Imported here, since that takes long enough for a Ctrl-C to fall into it.
            from scrapy.cmdline import execute

            execute()
        except KeyboardInterrupt:
            sys.exit("prcrawl: interrupted")
