"""Content, the audit log, receipts and the public keys that sign them."""

from datetime import datetime

from storage.schema import table
from storage.statuses import MissionStatus


@table("blobs")
class Blob:
    id: str
    """The SHA-256 of `data`."""
    data: bytes
    """32 hex digits of salt, a newline, then the content."""


@table("events", unique=["log seq"], indexes=["blob"])
class Event:
    id: int = 0
    log: str
    """A mission's id, an inbox item's, or "gateway"."""
    seq: int
    at: datetime
    kind: str
    blob: str
    seen: bool
    """The thread saw this content, so anyone with the receipt's link may."""
    line: str
    """The exact line of events.jsonl."""


@table("receipts", indexes=["mission_id id"])
class Receipt:
    id: int = 0
    mission_id: str
    status: MissionStatus
    events: int
    """How many lines of the mission's log it covers."""
    hash: str
    envelope: bytes
    issued_at: datetime


@table("facts")
class Fact:
    """A single value about this installation."""

    id: str
    value: str


@table("signing_keys")
class SigningKey:
    id: str
    """The key id that its envelopes name."""
    public_pem: str
    listed_at: datetime
