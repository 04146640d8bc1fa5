"""The public halves of the keys that may sign receipts."""

from datetime import datetime

from storage.schema import table


@table("signing_keys")
class SigningKey:
    id: str
    """The key id that its envelopes name."""
    public_pem: str
    listed_at: datetime
