"""Whether a text has the form of a URL. What may be fetched is for the network guard to say."""

from collections.abc import Collection
from urllib.parse import urlsplit

_WEB = ("http", "https")


def is_linkable(url: str) -> bool:
    """Following it opens a web page, and runs no script."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in _WEB and bool(parts.hostname)


def names_a_server(url: str, schemes: Collection[str] = _WEB) -> bool:
    """It has a host, and no port that a connection would fail on."""
    try:
        parts = urlsplit(url)
        return parts.scheme in schemes and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
