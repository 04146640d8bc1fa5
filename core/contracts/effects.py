"""How an attempt to send something out can end, and what core needs to send a webhook."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final, Literal, Protocol

from storage.tables.approvals import DispatchStatus

SENT: Final = DispatchStatus.SENT
FAILED: Final = DispatchStatus.FAILED
"""It is known not to have arrived."""
UNKNOWN: Final = DispatchStatus.UNKNOWN
"""It left, and no clear answer came back. Only a person can have it sent again."""
SKIPPED: Final = DispatchStatus.SKIPPED


@dataclass(frozen=True)
class Outcome:
    status: Literal[
        DispatchStatus.SENT, DispatchStatus.FAILED, DispatchStatus.UNKNOWN, DispatchStatus.SKIPPED
    ]
    detail: str = ""
    """For people, as a sentence."""
    proof: Mapping[str, str] = field(default_factory=dict)
    """For the receipt, which cannot be erased."""


class Webhooks(Protocol):
    async def check(self, url: str) -> None:
        """Raises `Refusal` if the egress rules would not let a request go there."""

    async def send(self, url: str, body: bytes, headers: Mapping[str, str]) -> Outcome:
        """One POST."""
