"""A process that imports Scrapy and prcrawl once, and then forks a child for each command.

Importing is most of what a small crawl costs. `forking.py` starts this module and sends it the
commands, over the socket whose descriptor is the only argument.
"""

import gc
import json
import os
import pkgutil
import runpy
import socket
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

MAX_MESSAGE = 1024 * 1024
# These run or warn on import, or bring in a library that is large or starts threads.
NOT_PRELOADED = ("__main__", "parquet", "prcrawl.browser.", "remote_control", "statsmailer")
LOADED_BY_A_CRAWL = (
    "scrapy.cmdline",
    "scrapy.core.downloader.handlers.http11",
    "scrapy.core.scheduler",
    "scrapy.pqueues",
    "scrapy.squeues",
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
    names = list(LOADED_BY_A_CRAWL)
    for package in PACKAGES:
        found = pkgutil.walk_packages(
            import_module(package).__path__, f"{package}.", lambda _: None
        )
        names += [module.name for module in found]
    for name in names:
        if not any(part in name for part in NOT_PRELOADED):
            # A broken module fails again in the command that needs it, where the test shows why.
            with suppress(Exception):
                import_module(name)
    assert "twisted.internet.reactor" not in sys.modules, "an import installed a reactor"
    gc.freeze()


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
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
    elif words[0] == "-c":
        sys.argv, sys.path[0] = ["-c", *words[2:]], ""
        main = sys.modules["__main__"] = type(sys)("__main__")
        exec(compile(words[1], "<string>", "exec"), vars(main))
    else:
        sys.argv, sys.path[0] = words, str(Path(words[0]).resolve().parent)
        runpy.run_path(words[0], run_name="__main__")


if __name__ == "__main__":
    preload()
    with socket.socket(fileno=int(sys.argv[1])) as channel:
        command, streams = serve(channel)
    adopt_streams(streams)
    os.chdir(command["cwd"])
    os.environ.clear()
    os.environ.update(command["env"])
    run(command["words"])
