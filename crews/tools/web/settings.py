"""The `network` section of config.yaml."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from core.contracts.section import Section
from crews.tools.web.addresses import parse_allowance


def _allowance(entry: str) -> str:
    parse_allowance(entry)
    return entry


def _host(entry: str) -> str:
    host = entry.strip().lower()
    if not host or any(character in host for character in "/*@ "):
        raise ValueError(f"{entry!r} is not a host. Write only its name, as in docs.shop.example")
    return host


def _prefix(entry: str) -> str:
    parts = urlsplit(entry)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"{entry!r} is not a URL prefix. Write it as in https://api.example/v1/")
    if parts.query or parts.fragment or parts.username:
        raise ValueError("A URL prefix ends with its path. Leave out the ?, # or user name")
    return entry


class PrivateHeader(Section):
    env: str = Field(
        pattern=r"^[A-Za-z_][A-Za-z0-9_]*$",
        description="The name of the variable in .env that holds the value.",
    )
    header: str = Field(
        "Authorization", pattern=r"^[A-Za-z0-9_-]+$", description="The header's name."
    )
    scheme: str = Field(
        "", pattern=r"^[A-Za-z-]*$", description="A word to put before the value, such as Bearer."
    )


class NetworkSettings(Section):
    allow: tuple[Annotated[str, AfterValidator(_allowance)], ...] = Field(
        (),
        description="Private addresses that tools may reach: hosts, IP addresses or ranges, "
        "each with an optional port.",
    )
    trusted: tuple[Annotated[str, AfterValidator(_host)], ...] = Field(
        (), description="Hosts where an agent may fetch any URL without approval."
    )
    headers: dict[Annotated[str, AfterValidator(_prefix)], PrivateHeader] = Field(
        default_factory=dict,
        description="For private sources: URL prefixes, each with the header to send there.",
    )
