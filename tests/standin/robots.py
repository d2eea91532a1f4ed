"""Texts for /robots.txt."""

# Each rule refuses URLs that GitHub's own file refuses, and that a crawl could come across.
_FORBIDDEN = (
    "/*q=",
    "/*tab=",
    "/*return_to=",
    "/*source=",
    "/*/*/commits/",
    "/*/*/compare",
    "/*/tree/",
    "/*/download",
    "/*/comments",
)

ROBOTS = "User-agent: *\n" + "".join(f"Disallow: {rule}\n" for rule in _FORBIDDEN)
ALLOW_ALL = "User-agent: *\nDisallow:\n"
