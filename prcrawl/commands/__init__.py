"""The commands of `scrapy` that prcrawl replaces. Scrapy names each after its module."""
