"""People, their accounts, and how they got in."""

from datetime import datetime

from storage.schema import table


@table("people", unique=["handle"])
class PersonRow:
    id: str
    """Opaque, so that a receipt can name it."""
    handle: str
    """Their key under `people` in the settings, or else their one account."""
    name: str
    timezone: str | None = None


@table("accounts")
class Account:
    id: str
    """PLATFORM:USER."""
    name: str
    direct_chat: str | None = None
    is_guest: bool = False


@table("grants", unique=["account role"])
class Grant:
    id: int = 0
    account: str
    role: str
    granted_by: str
    granted_at: datetime


@table("pairings", indexes=["account created_at", "created_at"])
class Pairing:
    id: str
    """The code."""
    account: str
    address: str
    root: str
    direct: bool
    created_at: datetime
    expires_at: datetime
    outcome: str | None = None
    decided_by: str | None = None


@table("sign_ins", indexes=["expires_at"])
class SignIn:
    id: str
    """The SHA-256 of the secret in the link or the cookie."""
    kind: str
    """"link" or "session"."""
    person: str
    expires_at: datetime
