"""The signals that prcrawl sends beside Scrapy's own."""

# Sent with `page` for each page that goes to the feeds, once its relations are final.
page_finished = object()
