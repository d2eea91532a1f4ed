"""Run the spider in a Python file, such as your subclass of prcrawl's."""

import sys
from importlib import import_module
from pathlib import Path

from scrapy import Spider

from prcrawl.commands import crawl
from prcrawl.errors import BadArgumentError


class Command(crawl.Command):
    """Replaces Scrapy's command, so that the exit status is that of `crawl`."""

    def syntax(self) -> str:
        return "FILE [-a NAME=VALUE ...] [options]"

    def short_desc(self) -> str:
        return "Run the spider in a Python file"

    def spider_class(self, name: str) -> type[Spider]:
        path = Path(name).resolve()
        if path.suffix not in (".py", ".pyw") or not path.is_file():
            raise BadArgumentError(f"{name} is not a Python file")
        # It stays on the path, since the spider's settings may name classes beside it.
        sys.path.insert(0, str(path.parent))
        module = import_module(path.stem)
        for value in reversed(vars(module).values()):
            if not (isinstance(value, type) and issubclass(value, Spider)):
                continue
            if value.__module__ == module.__name__ and getattr(value, "name", None):
                return value
        raise BadArgumentError(f"{name} defines no spider with a name")
