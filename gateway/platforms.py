"""The chat platforms. A further one is a folder in adapters/ and a line here."""

from collections.abc import Mapping
from typing import Protocol

from adapters import discord, slack, telegram
from core.contracts.chat import Capabilities, ChatAdapter
from core.contracts.checks import Guide


class Platform(Protocol):
    @property
    def CAPABILITIES(self) -> Capabilities: ...

    @property
    def TOKENS(self) -> tuple[str, ...]: ...

    def build(self, env: Mapping[str, str]) -> ChatAdapter: ...

    def guide(self) -> Guide: ...


PLATFORMS: dict[str, Platform] = {
    "slack": slack,
    "telegram": telegram,
    "discord": discord,
}
