"""URLs in text: finding them, checking their form, and telling where one came from. Pure.

A URL that a model made up could carry data out. What may be fetched is the network guard's to say.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit

_WEB = ("http", "https")

_URL = re.compile(r"https?://[^\s<>\"'`\\|]+", re.IGNORECASE)
_GAP = re.compile(r"\s")
_BARE = re.compile(
    r"(?<![\w@./:-])"
    r"(?:(?:[a-z0-9-]{1,63}\.){1,6}[a-z]{2,24}(?::\d{1,5})?|[a-z0-9.-]{1,63}:\d{1,5})"
    r"(?:/[^\s<>\"'`\\|]*)?",
    re.I,
)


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


def is_on_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _trimmed(url: str) -> str:
    """Without the punctuation of the sentence around it."""
    end, unopened = len(url), url.count(")") - url.count("(")
    while end and (url[end - 1] in ".,;:!?*]}…" or (url[end - 1] == ")" and unopened > 0)):
        end -= 1
        unopened -= url[end] == ")"
    return url[:end]


def urls_in(text: str) -> list[str]:
    return list(dict.fromkeys(_trimmed(url) for url in _URL.findall(text.replace("](", " "))))


def stands_in(url: str, texts: Iterable[str]) -> bool:
    """Whole and word for word, but for a final slash or a scheme that the writer left out."""
    wanted = url.strip().removesuffix("/")
    bare = re.sub(r"^https?://", "", wanted)
    return any(
        _spelled_out(wanted, word)
        or any(bare == _trimmed(name).removesuffix("/") for name in _BARE.findall(word))
        for text in texts
        for word in _words_with(bare, text)
    )


def _words_with(part: str, text: str) -> Iterator[str]:
    """A text may have thousands of URLs, and be asked about each of them."""
    end = 0
    while part and (at := text.find(part, end)) >= 0:
        start = max(text.rfind(" ", end, at), text.rfind("\n", end, at), end)
        gap = _GAP.search(text, at + len(part))
        end = gap.start() if gap else len(text)
        yield text[start:end]


def _spelled_out(url: str, text: str) -> bool:
    return any(url == other.removesuffix("/") for other in (*_URL.findall(text), *urls_in(text)))


def offered_by(url: str, arguments: Mapping[str, object], result: str) -> bool:
    """It stands in a web result with its scheme, and not as an echo of what was asked for."""
    wanted = url.strip().removesuffix("/")
    if not any(_spelled_out(wanted, word) for word in _words_with(wanted, result)):
        return False
    # A page's own address may begin with that of a page which it links to.
    asked = (str(v).strip()[1:] if name == "url" else str(v) for name, v in arguments.items())
    return not any(unquote(wanted).lower() in unquote(unquote(text)).lower() for text in asked)


def on_trusted_host(url: str, hosts: Iterable[str]) -> bool:
    try:
        parts = urlsplit(url)
        names = {parts.hostname, f"{parts.hostname}:{parts.port}"}
    except ValueError:
        return False
    # Parsers disagree about which host a URL with these characters means.
    return not re.search(r"[@\\\s]", parts.netloc) and any(host.lower() in names for host in hosts)
