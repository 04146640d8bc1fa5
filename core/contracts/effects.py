"""What the rules need from whatever sends webhooks."""

from collections.abc import Mapping
from typing import Protocol


class NotTaken(Exception):
    """The receiver was not reached, or said no. The message says which."""


class MaybeTaken(Exception):
    """The request left, and no clear answer came back."""


class Webhooks(Protocol):
    async def check(self, url: str) -> None:
        """Raises `NotTaken` if the egress rules would not let a request go there."""

    async def send(self, url: str, body: bytes, headers: Mapping[str, str]) -> int:
        """One POST. Returns a 2xx status, or raises `NotTaken` or `MaybeTaken`."""
