"""Writes one feed with Scrapy's item exporters, post-processing plugins and storages.

Every file of a feed is first written in a temporary folder. None reaches its storage until all
are finished, so a failure leaves the last good feed as it was.
"""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from scrapy import signals
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import build_from_crawler

from prcrawl.errors import PrcrawlError
from prcrawl.extensions.feed_options import Feed
from prcrawl.files import file_size, replacing

logger = logging.getLogger(__name__)


async def write_feed(feed: Feed, repo: str | None, items: Iterable[Any], fields: Any) -> None:
    """Write and deliver the files of a feed, for one repository or, with None, for all."""
    parent = feed.spider.settings["FEED_TEMPDIR"]
    with tempfile.TemporaryDirectory(prefix="feed-", dir=parent) as folder:
        batches = []
        for batch_id, group in enumerate(_groups(feed, items), 1):
            batch = Batch(feed, feed.target(repo, batch_id), batch_id)
            await batch.write(group, fields, folder)
            batches.append(batch)
        for batch in batches:
            await batch.deliver()
    if feed.removes_surplus_batches:
        _remove_surplus_batches(feed, repo, [batch.uri for batch in batches])


def _groups(feed: Feed, items: Iterable[Any]) -> Iterator[Iterable[Any]]:
    """Yield the items of each file, as the feed's filter and processor leave them."""
    chosen = chain.from_iterable(map(feed.processor, filter(feed.filter.accepts, items)))
    is_empty = True
    for first in chosen:
        is_empty = False
        yield islice(chain([first], chosen), feed.batch_size)
    if is_empty and feed.options["store_empty"]:
        yield ()


class Batch:
    """One file of a feed. It is the `slot` of the signal `feed_slot_closed`, hence its names."""

    def __init__(self, feed: Feed, uri: str, batch_id: int) -> None:
        self.feed = feed
        self.uri = uri
        self.batch_id = batch_id
        self.format = feed.options["format"]
        self.itemcount = 0

    async def write(self, items: Iterable[Any], fields: Any, folder: str) -> None:
        """Export the items, and pass the result through the plugins into a draft."""
        feed, options = self.feed, self.feed.options
        exported = Path(folder, "exported")
        with exported.open("wb") as file:
            # An exporter learns from its position that it appends, and writes no second header.
            if feed.mode == "append":
                file.seek(file_size(feed.own_path(self.uri)))
            start = file.tell()
            exporter = build_from_crawler(
                feed.exporter_class,
                feed.spider.crawler,
                file,
                fields_to_export=fields,
                encoding=options["encoding"],
                indent=options["indent"],
                **options["item_export_kwargs"],
            )
            await ensure_awaitable(exporter.start_exporting())
            for item in items:
                position = file.tell()
                await ensure_awaitable(exporter.export_item(item))
                # A user's exporter may hold items back until it finishes.
                if feed.is_built_in and file.tell() == position:
                    raise PrcrawlError("its exporter wrote nothing for an item")
                self.itemcount += 1
            await ensure_awaitable(exporter.finish_exporting())

        descriptor, self._draft = tempfile.mkstemp(dir=folder)
        with (
            os.fdopen(descriptor, "wb") as output,
            exported.open("rb") as lines,
            ExitStack() as ends,
        ):
            for plugin in reversed(feed.plugins):
                output = ends.enter_context(closing(plugin(output, options)))
            lines.seek(start)
            for line in lines:
                output.write(line)

    async def deliver(self) -> None:
        feed, crawler = self.feed, self.feed.spider.crawler
        with Path(self._draft).open("rb") as draft:
            if path := feed.own_path(self.uri):
                if feed.mode == "create" and path.exists():
                    raise PrcrawlError(f"{path} exists, and the mode is create")
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path, append=feed.mode == "append") as file:
                    shutil.copyfileobj(draft, file)
            else:
                storage = feed.storage(self.uri)
                upload = await ensure_awaitable(storage.open(feed.spider))
                shutil.copyfileobj(draft, upload)
                await ensure_awaitable(storage.store(upload))
        logger.info("Stored %s feed (%d items) in: %s", self.format, self.itemcount, self.uri)
        feed.count("success_count")
        feed.count("item_count", self.itemcount)
        await crawler.signals.send_catch_log_async(signals.feed_slot_closed, slot=self)


def _remove_surplus_batches(feed: Feed, repo: str | None, written: list[str]) -> None:
    """Remove the further batches of a longer feed, which would pass for this one's."""
    surplus = {}
    for batch_id in count(len(written) + 1):
        uri = feed.target(repo, batch_id)
        file = feed.own_path(uri) or _S3Object(feed.storage(uri))
        if uri in written:
            break
        if not file.is_file():
            break
        surplus[uri] = file
    # The last goes first, so that after a kill the next run still finds the rest.
    for uri in reversed(surplus):
        surplus[uri].unlink()
        logger.info("Removed %s, a batch of an earlier feed.", uri)


class _S3Object:
    """Finds and removes an object, which Scrapy's storage cannot, with that storage's client."""

    def __init__(self, storage: Any) -> None:
        self._client = storage.s3_client
        self._bucket = storage.bucketname
        self._key = storage.keyname

    def is_file(self) -> bool:
        listed = self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._key, MaxKeys=1)
        return any(found["Key"] == self._key for found in listed.get("Contents", ()))

    def unlink(self) -> None:
        self._client.delete_object(Bucket=self._bucket, Key=self._key)
