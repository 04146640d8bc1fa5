"""The egress guard: every connection that a tool makes goes to an address that this returned."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from ipaddress import ip_address

import httpx

from core.contracts.tools import ToolFailed
from crews.tools.web.addresses import may_reach, parse_allowance

Resolver = Callable[[str], Awaitable[Sequence[str]]]

_DEFAULT_PORTS = {"http": 80, "https": 443}


class Refused(ToolFailed):
    """Our own rule stopped the request, so it says nothing about the site."""


class Unreachable(ToolFailed):
    """The request was allowed and got no usable answer."""


async def system_resolver(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]


class Guard:
    def __init__(
        self,
        allow: Iterable[str] = (),
        admitted: Callable[[], Collection[str]] = tuple,
        resolve: Resolver = system_resolver,
    ) -> None:
        """`admitted` gives further entries for `allow`, and is asked at every connection."""
        self._allowed = [parse_allowance(entry) for entry in allow]
        self._admitted = admitted
        self._resolve = resolve

    async def addresses(self, host: str, port: int) -> list[str]:
        """Connect to one of these and never to the name, whose address may have changed since."""
        try:
            found = list(dict.fromkeys(await self._resolve(host)))
        except (OSError, UnicodeError) as error:
            raise Unreachable(f"No host named {host} was found. Check the spelling.") from error
        allowed = [*self._allowed, *map(parse_allowance, self._admitted())]
        reachable = [one for one in found if may_reach(host, ip_address(one), port, allowed)]
        if not reachable:
            place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            raise Refused(
                f"{place} is a private or local address, so it was not contacted. "
                f'To let tools reach it, add "{place}" to network.allow in config.yaml.'
            )
        return reachable


def web_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """Parse a URL that a tool may fetch, without its fragment."""
    try:
        url = base.join(text.strip()) if base else httpx.URL(text.strip())
        has_host = bool(url.host) and "%" not in url.host
        is_web = has_host and url.scheme in _DEFAULT_PORTS and 0 < endpoint(url)[1] < 65536
    except (httpx.InvalidURL, ValueError):
        is_web = False
    if not is_web:
        raise Refused(
            f"{text[:200]!r} is not a web address. Only http and https URLs can be fetched, "
            "as in https://shop.example/returns."
        )
    if url.userinfo:
        raise Refused(
            f"The URL for {url.host} holds a user name or password. Leave it out, and give the "
            "credentials through network.headers in config.yaml."
        )
    return url.copy_with(fragment=None, raw_path=url.raw_path)


def endpoint(url: httpx.URL) -> tuple[str, int]:
    return url.raw_host.decode(), _DEFAULT_PORTS[url.scheme] if url.port is None else url.port


def origin(url: httpx.URL) -> tuple[str, str, int]:
    return url.scheme, *endpoint(url)
