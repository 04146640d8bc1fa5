"""Where a message was written, and where an answer goes."""

import re
from dataclasses import dataclass

_FORM = re.compile(r"([a-z]+):([^\s/:]+)(?:/(\d+))?")


@dataclass(frozen=True)
class Address:
    platform: str
    chat: str
    topic: str = ""

    def __str__(self) -> str:
        return f"{self.room}/{self.topic}" if self.topic else self.room

    @property
    def room(self) -> str:
        """The chat without its topic: the unit of message ids, rate limits and visibility."""
        return f"{self.platform}:{self.chat}"

    @classmethod
    def parse(cls, text: str) -> "Address":
        found = _FORM.fullmatch(text.strip())
        if not found:
            raise ValueError(
                f"{text!r} is not an address. Write PLATFORM:CHAT or PLATFORM:CHAT/TOPIC"
            )
        return cls(found[1], found[2], found[3] or "")


@dataclass(frozen=True)
class Thread:
    address: Address
    root: str = ""
    """The id of the message that began the thread. Empty for the chat's top level."""
