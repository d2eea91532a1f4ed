"""The work behind `prcrawl.crawl`, which runs a crawl from a script or a notebook.

The crawl runs in a child process, because Twisted's reactor starts only once in a process and
cannot share a notebook's event loop.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import msgspec

from prcrawl.arguments.values import as_texts
from prcrawl.errors import BadArgumentError, PrcrawlError

_OUTPUT = "output.pickle"
_POLL_SECONDS = 0.2
# In its own group the child does not get Ctrl-C twice, which would end it with no tables.
_OWN_GROUP: dict[str, Any] = {"start_new_session": True}
_STOP_SIGNAL: int = signal.SIGTERM
if sys.platform == "win32":
    _OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    # SIGTERM would kill the process at once there.
    _STOP_SIGNAL = signal.CTRL_BREAK_EVENT


class CrawlResult(dict[str, Any]):
    """What one repository's run.json holds. Each key is also an attribute, such as `.outcome`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class CrawlResults(list[CrawlResult]):
    """The results of several repositories, in the order in which they were given."""

    @property
    def outcome(self) -> str:
        """The first outcome that is not `finished`, if there is one."""
        for result in self:
            if result.outcome != "finished":
                return str(result.outcome)
        return "finished"


def run_crawl(
    spider: str | type, arguments: Mapping[str, object], settings: Mapping[str, Any]
) -> CrawlResult | CrawlResults:
    texts, overrides = as_texts(arguments), _with_local_classes(settings)
    try:
        # Unlike pickle, cloudpickle can send a class that the script or notebook defines.
        pickled = cloudpickle.dumps((_with_local_classes(spider), texts, overrides))
    except (TypeError, pickle.PicklingError) as error:
        raise BadArgumentError(
            f"the spider or the settings cannot be sent to the crawl: {error}"
        ) from None
    with TemporaryDirectory(prefix="prcrawl-") as folder:
        status = _run_child(folder, pickled)
        if not Path(folder, _OUTPUT).exists():
            raise PrcrawlError(f"the crawl ended with status {status}; its log says why")
        result = pickle.loads(Path(folder, _OUTPUT).read_bytes())
    if isinstance(result, PrcrawlError):
        raise result
    reports, is_for_many = result
    if is_for_many:
        return CrawlResults(map(CrawlResult, reports))
    return CrawlResult(reports[0])


def _with_local_classes(value: Any) -> Any:
    """Replace each path into `__main__` with its class, which the child could not import."""
    if isinstance(value, Mapping):
        return {_with_local_classes(key): _with_local_classes(value[key]) for key in value}
    if isinstance(value, str) and value.startswith("__main__."):
        return resolve_name(value)
    return value


def _run_child(folder: str, pickled: bytes) -> int:
    env = os.environ | {"PYTHONPATH": os.pathsep.join(str(path) or "." for path in sys.path)}
    command = [sys.executable, "-P", "-m", __name__, folder]
    # The settings go through a pipe and not a file, since they may hold a token.
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, **_OWN_GROUP) as child:
        assert child.stdin is not None
        try:
            with suppress(BrokenPipeError), child.stdin:
                child.stdin.write(pickled)
            while True:
                # On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
                with suppress(subprocess.TimeoutExpired):
                    return child.wait(_POLL_SECONDS)
        except KeyboardInterrupt:
            child.send_signal(_STOP_SIGNAL)
            child.wait()
            raise


def _crawl_in_child(
    chosen: Any, arguments: dict[str, str], overrides: dict[str, Any]
) -> tuple[list[dict[str, Any]], bool]:
    """Return each run.json, and whether several repositories were asked for."""
    # Imported here, since the parent process has no use for them.
    from scrapy.crawler import AsyncCrawlerProcess

    from prcrawl.extensions.progress import set_up_logging
    from prcrawl.spiders.prs import PullsSpider
    from prcrawl.spiders.running import find_spider, has_feed_failed, project_settings, run_spider

    settings = project_settings(overrides)
    spider_class = find_spider(chosen, settings) if isinstance(chosen, str) else chosen
    if not (isinstance(spider_class, type) and issubclass(spider_class, PullsSpider)):
        raise BadArgumentError(f"spider={chosen!r} is not a subclass of PullsSpider")
    set_up_logging(settings)
    crawler = run_spider(AsyncCrawlerProcess(settings), spider_class, arguments)
    spider = crawler.spider
    assert isinstance(spider, PullsSpider)
    if spider.faults.unreported:
        raise PrcrawlError(spider.faults.unreported)
    if has_feed_failed(crawler):
        raise PrcrawlError("a feed could not be written; the log says why, and the store is safe")
    return msgspec.to_builtins(spider.reports), spider.arguments.is_for_many


def _main(folder: Path) -> None:
    result: object
    try:
        result = _crawl_in_child(*pickle.loads(sys.stdin.buffer.read()))
    except PrcrawlError as error:
        result = error
    (folder / _OUTPUT).write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
