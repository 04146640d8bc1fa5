"""Other programs: their tokens, what they asked for, and what an approval sent to them."""

from datetime import datetime
from enum import StrEnum

from storage.schema import table


class DispatchStatus(StrEnum):
    QUEUED = "QUEUED"
    STARTED = "STARTED"
    SENT = "SENT"
    FAILED = "FAILED"
    """It is known not to have been taken."""
    UNKNOWN = "UNKNOWN"
    SKIPPED = "SKIPPED"


@table("api_tokens", unique=["hash"], indexes=["name"])
class ApiToken:
    id: str
    hash: str
    """The SHA-256 of the secret."""
    name: str
    scopes: list[str]
    person: str
    """Whose rights it uses, as far as its scopes allow."""
    created_at: datetime
    revoked_at: datetime | None = None


@table("external_requests", unique=["asker key"])
class ExternalRequest:
    id: str
    """Its mission's id."""
    asker: str
    """The token's name, or else the door and the person's id."""
    key: str | None
    """The idempotency key."""
    fingerprint: str
    """Tells a repeat from another request under the same key."""
    callback: str | None
    """A blob, because such a URL often holds a secret."""
    callback_status: DispatchStatus | None = None
    callback_attempts: int = 0
    callback_error: str | None = None


@table("dispatches", unique=["mission_id name"])
class Dispatch:
    """One thing that an approval set off."""

    id: str
    """Also its idempotency key."""
    mission_id: str
    name: str
    way: str
    """"webhook" or "post"."""
    target: str
    status: DispatchStatus
    attempts: int = 0
    detail: str = ""
    closed: bool = False
    """The mission no longer waits for it."""
    outbox_id: int | None = None
