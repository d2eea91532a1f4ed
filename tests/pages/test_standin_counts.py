"""The stand-in and the parser agree on what "N hidden items" counts."""

import re
from urllib.request import urlopen

from prcrawl.pages.pull import PullReader
from tests.helpers.shared import shared_path
from tests.standin import StandIn, load_repo

HIDDEN = re.compile(rb"\d+(?= hidden item)")


def test_healthy_long_pull_requests_have_no_gap_and_short_responses_have_one():
    repo = load_repo(shared_path("repos/secp256k1.jsonl.gz"), "o/r", range(1500, 1560))
    folded = 0
    with StandIn(repo, page_size=4) as site:

        def get(url):
            with urlopen(url.replace(site.origin, site.url)) as response:
                return response.read()

        for item in repo.newest_first("pull"):
            url = f"{site.origin}/o/r/pull/{item['number']}"
            html = get(url)
            reader = PullReader(html, url)
            # Announce one item more than there is, by way of the form on the page itself.
            short = PullReader(HIDDEN.sub(lambda n: b"%d" % (int(n[0]) + 1), html), url)
            for fragment in iter(reader.next_fragment, None):
                response = get(fragment.url)
                reader.add(fragment, response)
                short.add(short.next_fragment(), response)
            assert reader.page().record.gaps == [], url
            assert short.page().record.complete == (not HIDDEN.search(html)), url
            folded += bool(HIDDEN.search(html))
    assert folded > 10
