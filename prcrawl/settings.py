"""Scrapy settings. Those that start with PRCRAWL_ are described in docs/reference/crawling.md.

The add-on applies whichever of these a user's own settings lack.
"""

from scrapy.settings import default_settings

from prcrawl import __version__

BOT_NAME = "prcrawl"
SPIDER_MODULES = ["prcrawl.spiders"]
COMMANDS_MODULE = "prcrawl.commands"
# It runs after other add-ons, in case one of them replaces a dict of components.
ADDONS = {"prcrawl.addon.Addon": 10_000}

USER_AGENT = f"prcrawl/{__version__} (pull request crawler; Scrapy)"
ROBOTSTXT_OBEY = True
ROBOTSTXT_USER_AGENT = "prcrawl"

DOWNLOAD_DELAY = 1.0
# Jitter would let two requests go half a second apart.
DOWNLOAD_DELAY_JITTER = 0
CONCURRENT_REQUESTS_PER_DOMAIN = 1
AUTOTHROTTLE_ENABLED = True
AUTOTHROTTLE_START_DELAY = 1.0

DOWNLOAD_VERIFY_CERTIFICATES = True
DOWNLOAD_TIMEOUT = 60
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
COOKIES_ENABLED = False
METAREFRESH_ENABLED = False
REDIRECT_MAX_TIMES = 5
# The spider handles every status itself, and reports the requests that it gave up on.
HTTPERROR_ALLOW_ALL = True
RETRY_GIVE_UP_LOG_LEVEL = "DEBUG"
RETRY_TIMES = 4
RETRY_HTTP_CODES = [408, *range(500, 600)]
# Retries go before new pages, so that an outage is noticed after a few pages.
RETRY_PRIORITY_ADJUST = 1
# The largest real page seen has 1.2 MB.
DOWNLOAD_MAXSIZE = 32 * 1024 * 1024
HTTPCACHE_POLICY = "prcrawl.middlewares.cache.FinalAnswersPolicy"
HTTPCACHE_STORAGE = "prcrawl.middlewares.token.CacheStorageWithoutCredentials"

SCHEDULER_MEMORY_QUEUE = "scrapy.squeues.FifoMemoryQueue"
# A response gives one item, and each idle item worker costs CPU.
CONCURRENT_ITEMS = 1

DOWNLOAD_HANDLERS = dict.fromkeys(
    ("http", "https"), "prcrawl.middlewares.certificates.HandlerWithRoots"
)
DOWNLOADER_MIDDLEWARES = {
    "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware": None,
    # Before robots, which would otherwise request robots.txt from another host.
    "prcrawl.middlewares.host.HostGuardMiddleware": 50,
    "prcrawl.middlewares.robots.StrictRobotsMiddleware": 100,
    # Nearer the downloader than the cache: a cached page waits for nothing, and is kept unpacked.
    "prcrawl.middlewares.backoff.BackoffMiddleware": 930,
    "prcrawl.middlewares.token.MaskTokenMiddleware": 940,
    "scrapy.downloadermiddlewares.httpcompression.HttpCompressionMiddleware": 950,
    "prcrawl.middlewares.backoff.GateMiddleware": 970,
    "prcrawl.middlewares.token.TokenMiddleware": 990,
}
# Next to the engine, so that it sees only the items that reach the pipelines.
SPIDER_MIDDLEWARES = {"prcrawl.middlewares.base.ItemByItemMiddleware": 0}
ITEM_PIPELINES = {
    "prcrawl.pipelines.meta.MetaPipeline": 100,
    "prcrawl.pipelines.links.LinksPipeline": 200,
    "prcrawl.pipelines.relations.RelationsPipeline": 300,
    "prcrawl.pipelines.store.StorePipeline": 900,
}
# Scrapy imports even a disabled extension, and this one brings in a whole web server.
EXTENSIONS_BASE = {
    path: order
    for path, order in default_settings.EXTENSIONS_BASE.items()
    if "remote_control" not in path
}
EXTENSIONS = {
    "prcrawl.extensions.feeds.ReplayFeedExporter": 0,
    "prcrawl.extensions.progress.ProgressBar": 0,
}
FEED_EXPORT_ENCODING = "utf-8"

LOG_LEVEL = "INFO"

PRCRAWL_USE_REFS = True
PRCRAWL_PROBE_MISSES = 1000
PRCRAWL_RETRY_WAIT = 1.0
PRCRAWL_BLOCK_WAIT = 60.0
# GitHub's refusal warns that it may last an hour.
PRCRAWL_BLOCK_PATIENCE = 7200.0
PRCRAWL_MAX_FRAGMENTS = 2000
PRCRAWL_BROWSER = ""
PRCRAWL_BROWSER_WAIT = 10.0
PRCRAWL_BROWSER_TIMEOUT = 60.0
PRCRAWL_TOKEN = None
PRCRAWL_STOP_EARLY = True
