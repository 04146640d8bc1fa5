"""A URL that a model made up could carry data out, so it matters where one came from. Pure."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

_URL = re.compile(r"https?://[^\s<>\"'`\\|]+", re.IGNORECASE)
_BARE = re.compile(
    r"(?<![\w@./:-])"
    r"(?:(?:[a-z0-9-]{1,63}\.){1,6}[a-z]{2,24}(?::\d{1,5})?|[a-z0-9.-]{1,63}:\d{1,5})"
    r"(?:/[^\s<>\"'`\\|]*)?",
    re.I,
)


def _trimmed(url: str) -> str:
    """Without the punctuation of the sentence around it."""
    while url and (url[-1] in ".,;:!?*]}…" or (url[-1] == ")" and url.count(")") > url.count("("))):
        url = url[:-1]
    return url


def urls_in(text: str) -> list[str]:
    return list(dict.fromkeys(_trimmed(url) for url in _URL.findall(text.replace("](", " "))))


def stands_in(url: str, texts: Iterable[str]) -> bool:
    """Whole and word for word, but for a final slash or a scheme that the writer left out."""
    wanted = url.strip().removesuffix("/")
    bare = re.sub(r"^https?://", "", wanted)
    for text in texts:
        if bare in text:
            found = [*_URL.findall(text), *urls_in(text)]
            if any(wanted == other.removesuffix("/") for other in found):
                return True
            if any(bare == _trimmed(name).removesuffix("/") for name in _BARE.findall(text)):
                return True
    return False


def on_trusted_host(url: str, hosts: Iterable[str]) -> bool:
    try:
        parts = urlsplit(url)
        names = {parts.hostname, f"{parts.hostname}:{parts.port}"}
    except ValueError:
        return False
    # Parsers disagree about which host a URL with these characters means.
    return not re.search(r"[@\\\s]", parts.netloc) and any(host.lower() in names for host in hosts)
