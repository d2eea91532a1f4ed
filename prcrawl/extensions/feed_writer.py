"""Writes one feed with Scrapy's item exporters, post-processing plugins and storages.

Every file of a feed is first written in a temporary folder. None reaches its storage until all
are finished, so a failure leaves the last good feed as it was.
"""

import io
import logging
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import IO, Any

from scrapy import signals
from scrapy.exporters import BaseItemExporter
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import build_from_crawler

from prcrawl.errors import PrcrawlError
from prcrawl.extensions.feed_options import Feed, size_of
from prcrawl.files import replacing

logger = logging.getLogger(__name__)


class FeedWriter:
    """Takes the items of a feed, for one repository or for all, and then delivers its files.

    After an error it takes and delivers nothing more, and the stats count the feed as failed.
    """

    def __init__(self, feed: Feed, repo: str | None) -> None:
        self.feed = feed
        self.repo = repo
        self.has_failed = False
        self.fields = feed.options["fields"]
        self._batches: list[Batch] = []

    @cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        parent = self.feed.spider.settings["FEED_TEMPDIR"]
        return tempfile.TemporaryDirectory(prefix="feed-", dir=parent)

    async def add(self, item: Any) -> None:
        if self.has_failed:
            return
        try:
            if self.feed.filter.accepts(item):
                for processed in self.feed.processor(item):
                    await self._write(processed)
        except Exception as error:
            self.fail(error)

    async def deliver(self) -> None:
        if self.has_failed:
            return
        try:
            if not self._batches and self.feed.options["store_empty"]:
                await self._start_batch()
            if self._batches:
                await self._batches[-1].finish()
            for batch in self._batches:
                await batch.deliver()
            self._remove_surplus_batches()
            self._folder.cleanup()
        except Exception as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        self.has_failed = True
        # On a full disk, closing fails too.
        with suppress(OSError):
            for batch in self._batches:
                batch.file.close()
            self._folder.cleanup()
        storage = self.feed.storage_class.__name__
        self.feed.spider.crawler.stats.inc_value(f"feedexport/failed_count/{storage}")
        name = self._batches[0].uri if self._batches else self.feed.uri
        reason = str(error) if isinstance(error, PrcrawlError | OSError) else repr(error)
        logger.error("Cannot write the feed %s: %s", name, reason)

    async def _write(self, item: Any) -> None:
        if not self._batches or self._batches[-1].file.closed:
            await self._start_batch()
        batch = self._batches[-1]
        await batch.write(item)
        if batch.itemcount == self.feed.options["batch_item_count"]:
            await batch.finish()

    async def _start_batch(self) -> None:
        batch = Batch(self.feed, self.repo, len(self._batches) + 1, self._folder.name)
        self._batches.append(batch)
        await batch.start(self.fields)

    def _remove_surplus_batches(self) -> None:
        """Remove the further local batches of a longer feed, which would pass for this one's."""
        if self.feed.local_mode != "overwrite":
            return
        if not self.feed.options["batch_item_count"]:
            return
        written = {batch.path for batch in self._batches}
        for batch_id in count(len(self._batches) + 1):
            path = self.feed.own_path(self.feed.target(self.repo, batch_id))
            if path is None:
                return
            if path in written:
                return
            if not path.is_file():
                return
            path.unlink()
            logger.info("Removed %s, a batch of an earlier feed.", path)


class Batch:
    """One file of a feed. It is the `slot` of the signal `feed_slot_closed`, hence its names."""

    _exporter: BaseItemExporter

    def __init__(self, feed: Feed, repo: str | None, batch_id: int, folder: str) -> None:
        self.feed = feed
        self.batch_id = batch_id
        self.format = feed.options["format"]
        self.itemcount = 0
        self.uri = feed.target(repo, batch_id)
        self.path = feed.own_path(self.uri)
        # An exporter learns from its position that it appends, and then writes no second header.
        self._start = 0
        if feed.local_mode == "append":
            self._start = size_of(self.path)
        descriptor, self._draft = tempfile.mkstemp(dir=folder)
        self.file: IO[bytes] = os.fdopen(descriptor, "r+b")
        self.file.seek(self._start)
        self._output: IO[bytes] | _ThroughPlugins = self.file

    async def start(self, fields: Any) -> None:
        options = self.feed.options
        if self.feed.plugins:
            self._output = _ThroughPlugins(self.file, self.feed)
        self._exporter = build_from_crawler(
            self.feed.exporter_class,
            self.feed.spider.crawler,
            self._output,
            fields_to_export=fields,
            encoding=options["encoding"],
            indent=options["indent"],
            **options["item_export_kwargs"],
        )
        await ensure_awaitable(self._exporter.start_exporting())

    async def write(self, item: Any) -> None:
        position = self._output.tell()
        await ensure_awaitable(self._exporter.export_item(item))
        # A user's exporter may hold items back until it finishes.
        if self.feed.is_built_in and self._output.tell() == position:
            raise PrcrawlError("its exporter wrote nothing for an item")
        self.itemcount += 1

    async def finish(self) -> None:
        if self.file.closed:
            return
        await ensure_awaitable(self._exporter.finish_exporting())
        if isinstance(self._output, _ThroughPlugins):
            self._output.finish()
        self.file.close()
        del self._exporter, self._output

    async def deliver(self) -> None:
        with Path(self._draft).open("rb") as draft:
            draft.seek(self._start)
            if self.path:
                self._write_local_file(self.path, draft)
            else:
                storage = self.feed.storage(self.uri)
                file: Any = await ensure_awaitable(storage.open(self.feed.spider))
                shutil.copyfileobj(draft, file)
                await ensure_awaitable(storage.store(file))
        logger.info("Stored %s feed (%d items) in: %s", self.format, self.itemcount, self.uri)
        crawler, name = self.feed.spider.crawler, self.feed.storage_class.__name__
        crawler.stats.inc_value(f"feedexport/success_count/{name}")
        crawler.stats.inc_value(f"feedexport/item_count/{name}", self.itemcount)
        await crawler.signals.send_catch_log_async(signals.feed_slot_closed, slot=self)

    def _write_local_file(self, path: Path, draft: IO[bytes]) -> None:
        if self.feed.local_mode == "create" and path.exists():
            raise PrcrawlError(f"{path} exists, and the mode is create")
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, append=self.feed.local_mode == "append") as file:
            shutil.copyfileobj(draft, file)


class _ThroughPlugins(io.RawIOBase):
    """A file whose bytes pass through each post-processing plugin of a feed in turn."""

    def __init__(self, file: IO[bytes], feed: Feed) -> None:
        self._position = file.tell()
        self._chain: list[Any] = [file]
        for plugin in reversed(feed.plugins):
            self._chain.insert(0, plugin(self._chain[0], feed.options))

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._chain[0].write(data)
        self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position

    def finish(self) -> None:
        for plugin in self._chain[:-1]:
            plugin.close()
