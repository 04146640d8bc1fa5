"""What a program has asked for already, so that asking again does not do it twice."""

from datetime import datetime

from storage.schema import table


@table("idempotency_keys", indexes=["created_at"])
class IdempotencyKey:
    id: str
    """The SHA-256 of the caller and their key."""
    fingerprint: str
    """Tells a repeat from another request under the same key."""
    subject: str
    """The id of what the first request made or changed."""
    created_at: datetime
