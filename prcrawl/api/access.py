"""Finds the API's URL and the user's token."""

import logging
import os
import re
from collections.abc import Mapping
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from prcrawl.errors import BadArgumentError
from prcrawl.urls import GITHUB, host_of

logger = logging.getLogger(__name__)

_TOKEN_NAMES = ("GITHUB_TOKEN", "GH_TOKEN")
NEW_TOKEN = "create a classic token (scope `repo` for private repositories) and set GITHUB_TOKEN"


def rest_url(base_url: str) -> str:
    """Return the root of the site's REST API."""
    host = host_of(base_url)
    if host == host_of(GITHUB) or host.endswith(".ghe.com"):
        # In GitHub's cloud, the API has a host of its own.
        return f"https://api.{host}"
    return f"{base_url}/api/v3"


def api_url(base_url: str) -> str:
    """Return the site's GraphQL endpoint. Plain HTTP is refused, except on loopback."""
    parts = urlsplit(base_url)
    if parts.scheme != "https" and not _is_loopback(parts.hostname or ""):
        raise BadArgumentError(
            f"source=api would send the token in the clear to {base_url}; use https://"
        )
    return rest_url(base_url).removesuffix("/v3") + "/graphql"


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def find_token(settings: Mapping[Any, Any]) -> str:
    """Return the token from the settings or the environment, without stray quotes or spaces."""
    places = [
        *map(settings.get, ("PRCRAWL_TOKEN", *_TOKEN_NAMES)),
        *map(os.environ.get, _TOKEN_NAMES),
    ]
    for value in filter(None, places):
        token = str(value).strip().strip("\"'")
        if not re.fullmatch(r"[!-~]*", token):
            raise BadArgumentError("the token holds a space or a character that no token has")
        if token:
            return token
    raise BadArgumentError(f"source=api needs a token; {NEW_TOKEN}")


def warn_of_token(token: str) -> None:
    if token.startswith("github_pat_"):
        logger.warning(
            "This is a fine-grained token. GitHub may silently leave out cross-references for "
            "such tokens, so backports may be missed. To avoid that, %s.",
            NEW_TOKEN,
        )
