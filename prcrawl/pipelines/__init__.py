"""Item pipelines, in order: meta, links, relations, store."""

from prcrawl.middlewares.base import Component


class Pipeline(Component):
    """The base of the pipelines that keep only some rows."""

    @property
    def keep(self) -> str:
        """The crawl's `keep` argument, or its default for a spider that has none."""
        return getattr(getattr(self.crawler.spider, "arguments", None), "keep", "content")
