"""Which addresses a tool may reach. Nothing here touches the network."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

Address = IPv4Address | IPv6Address

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Python calls these global, or did until lately. The first is Azure's host agent.
_NOT_PUBLIC = tuple(
    ip_network(block)
    for block in ("168.63.129.16/32", "192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16")
)
_WITH_PORT = re.compile(r"(?:\[(?P<six>[^\]]+)\]|(?P<other>[^:]+))(?::(?P<port>\d{1,5}))?")
_HOST_NAME = re.compile(r"(?:[\w-]++\.)*+[\d-]*+[^\W\d][\w-]*+")


@dataclass(frozen=True)
class Allowance:
    """One entry of `network.allow`. Without a port it covers every port."""

    place: str | IPv4Network | IPv6Network
    port: int | None

    def covers(self, host: str, address: Address, port: int) -> bool:
        if self.port not in (None, port):
            return False
        if isinstance(self.place, str):
            return self.place == host.lower().rstrip(".")
        return _unwrapped(address) in self.place


def parse_allowance(entry: str) -> Allowance:
    place, port = entry.strip().lower(), None
    if found := _WITH_PORT.fullmatch(place):
        place = found["six"] or found["other"]
        port = int(found["port"]) if found["port"] else None
    if port is None or 0 < port < 65536:
        with suppress(ValueError):
            return Allowance(ip_network(place, strict=False), port)
        if _HOST_NAME.fullmatch(place):
            return Allowance(place.encode("idna").decode(), port)
    raise ValueError(
        f"{entry!r} is not an address. Write a host name, an IP address or a range, with a port "
        "if you like, as in 127.0.0.1:8080, wiki.internal or 10.0.0.0/8"
    )


def is_public(address: Address) -> bool:
    address = _unwrapped(address)
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address not in _GLOBAL_UNICAST:
            return False
    special = address.is_multicast or any(address in block for block in _NOT_PUBLIC)
    return address.is_global and not special


def may_reach(host: str, address: Address, port: int, allowed: Iterable[Allowance]) -> bool:
    """`address` is one of those that `host` resolved to."""
    return is_public(address) or any(entry.covers(host, address, port) for entry in allowed)


def _unwrapped(address: Address) -> Address:
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address
