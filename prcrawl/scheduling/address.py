"""A node's URL, with its credentials kept out of anything that is printed or hashed."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from prcrawl.errors import BadArgumentError


@dataclass(frozen=True)
class Address:
    url: str
    username: str = field(default="", compare=False, repr=False)
    password: str = field(default="", compare=False, repr=False)


def parse_address(text: str) -> Address:
    # The text is not repeated, since a password may be anywhere in a malformed URL.
    refusal = BadArgumentError(
        "a node is a URL such as http://127.0.0.1:6800, with any password percent-encoded"
    )
    try:
        parts = urlsplit(text.strip() if "://" in text else f"http://{text.strip()}")
        is_host = re.fullmatch(r"[\w.:-]+", parts.hostname or "") and parts.port != 0
    except ValueError:
        raise refusal from None
    is_plain = "@" not in parts.path and not parts.query and not parts.fragment
    if parts.scheme not in ("http", "https") or not is_host or not is_plain:
        raise refusal
    url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"
    return Address(url, unquote(parts.username or ""), unquote(parts.password or ""))
