"""A process that imports Scrapy and prcrawl once, and then forks a child for each command.

Importing is most of what a small crawl costs. `forking.py` starts this module and sends it the
commands, over the socket whose descriptor is the only argument.
"""

import atexit
import gc
import inspect
import json
import os
import pkgutil
import runpy
import socket
import subprocess
import sys
import traceback
from contextlib import suppress
from functools import cache, partial
from importlib import import_module, metadata
from pathlib import Path
from types import SimpleNamespace

MAX_MESSAGE = 1024 * 1024
CRAWL_MODULE = "prcrawl.scripting"
# These run or warn on import, or bring in a library that is large or starts threads.
NOT_PRELOADED = ("__main__", "parquet", "prcrawl.browser.", "remote_control", "statsmailer")
LOADED_BY_A_CRAWL = (
    "platformdirs",
    "prcrawl.browser.handler",
    "scrapy.cmdline",
    "scrapy.core.downloader.handlers.datauri",
    "scrapy.core.downloader.handlers.file",
    "scrapy.core.downloader.handlers.ftp",
    "scrapy.core.downloader.handlers.http11",
    "scrapy.core.downloader.handlers.s3",
    "scrapy.core.scheduler",
    "scrapy.dupefilters",
    "scrapy.logformatter",
    "scrapy.pqueues",
    "scrapy.squeues",
    "scrapy.statscollectors",
    "twisted.internet.asyncioreactor",
)
PACKAGES = (
    "prcrawl",
    "scrapy.commands",
    "scrapy.downloadermiddlewares",
    "scrapy.extensions",
    "scrapy.spidermiddlewares",
)


def preload():
    # Scrapy reads the list of installed packages for each command, and no test changes it.
    metadata.entry_points, metadata.version = cache(metadata.entry_points), cache(metadata.version)
    names = list(LOADED_BY_A_CRAWL)
    for package in PACKAGES:
        found = pkgutil.walk_packages(
            import_module(package).__path__, f"{package}.", lambda _: None
        )
        names += [name for _, name, _ in found if not any(part in name for part in NOT_PRELOADED)]
    for name in names:
        # A broken module fails again in the command that needs it, where the test shows why.
        with suppress(Exception):
            import_module(name)
    assert "twisted.internet.reactor" not in sys.modules, "an import installed a reactor"
    fill_caches()
    gc.freeze()


def fill_caches():
    """Does what Python and prcrawl do on first use, which each child would otherwise repeat."""
    from scrapy.settings import Settings
    from scrapy.utils.log import log_scrapy_info

    inspect.signature(str.strip)
    metadata.entry_points(group="scrapy.commands")
    log_scrapy_info(Settings())
    for candidate in gc.get_objects():
        if type(candidate).__name__ == "_LazyPattern":
            for method in ("findall", "finditer", "fullmatch", "match", "search", "split", "sub"):
                getattr(candidate, method)


def serve(channel):
    """Returns only in a child, with that child's command and its three standard streams."""
    while True:
        message, streams, _, _ = socket.recv_fds(channel, MAX_MESSAGE, 3)
        if not message:
            os._exit(0)
        reader, writer = os.pipe()
        # The middle process ends at once, which hands the child over to the test's process.
        if not (middle := os.fork()):
            if child := os.fork():
                os.write(writer, b"%d" % child)
                os._exit(0)
            os.close(reader)
            os.close(writer)
            return json.loads(message), streams
        os.waitpid(middle, 0)
        os.close(writer)
        channel.send(os.read(reader, 32))
        for descriptor in (reader, *streams):
            os.close(descriptor)


def adopt_streams(streams):
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(streams[number], number)
        os.close(streams[number])
        old = getattr(sys, name)
        new = open(  # noqa: SIM115
            number, old.mode, encoding=old.encoding, errors=old.errors, closefd=False
        )
        new.reconfigure(line_buffering=name == "stderr" or old.write_through or new.isatty())
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def run(words):
    """Does what `python WORDS` does."""
    if words[0] == "-m":
        sys.argv, sys.path[0] = words[1:], str(Path.cwd())
        if words[1] == "prcrawl":
            subprocess.Popen = ForkedCrawl
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
    elif words[0] == "-c":
        sys.argv, sys.path[0] = ["-c", *words[2:]], ""
        main = sys.modules["__main__"] = type(sys)("__main__")
        exec(compile(words[1], "<string>", "exec"), vars(main))
    else:
        sys.argv, sys.path[0] = words, str(Path(words[0]).resolve().parent)
        runpy.run_path(words[0], run_name="__main__")


class ForkedCrawl(subprocess.Popen):
    """In a clone, a command starts Python again for each crawl. This makes that a fork too."""

    def __init__(self, args, **options):
        if CRAWL_MODULE in args:
            options["preexec_fn"] = partial(self.crawl, args[args.index(CRAWL_MODULE) :])
        super().__init__(args, **options)

    @staticmethod
    def crawl(words):
        """Popen calls this just before it would start the program, and it never returns."""
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        del sys.modules[CRAWL_MODULE]
        try:
            run(["-m", *words])
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)


def exit_early(ending):
    """Python would go on to free every module, which costs a fork more than most commands do."""
    if isinstance(ending.status, int):
        # This closes files, and finds a coroutine that was never awaited.
        gc.collect()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(ending.status)


def main():
    ending = SimpleNamespace(status=None)
    # What is registered first runs last.
    atexit.register(exit_early, ending)
    preload()
    with socket.socket(fileno=int(sys.argv[1])) as channel:
        command, streams = serve(channel)
    adopt_streams(streams)
    os.chdir(command["cwd"])
    os.environ.clear()
    os.environ.update(command["env"])
    try:
        run(command["words"])
    except SystemExit as stop:
        ending.status = 1 if isinstance(stop.code, str) else stop.code or 0
        raise
    ending.status = 0


if __name__ == "__main__":
    main()
