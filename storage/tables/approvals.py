"""Approvals, their unchangeable revisions and votes, and what other programs ask for and get."""

from datetime import datetime
from enum import StrEnum

from storage.schema import Json, table
from storage.statuses import ApprovalKind, ApprovalStatus, Choice, StandingStatus


@table(
    "approvals",
    unique=["mission_id key"],
    indexes=[
        "status created_at",
        "created_at",
        "deciders status created_at",
        "kind status created_at",
    ],
)
class Approval:
    id: str
    mission_id: str
    key: str
    """What in the mission asked: "deliverable", or a tool call's key."""
    kind: ApprovalKind
    status: ApprovalStatus
    revision: int
    policy: Json
    escalated: bool = False
    deciders: str
    """What `policy` and `escalated` say about who may decide, in a form for an index."""
    signers: list[str] | None = None
    """Those whose votes met the quorum. A vote whose person had lost the role is not here."""
    reminded_at: datetime
    """When the approvers last heard of it."""
    created_at: datetime
    expires_at: datetime
    settled_at: datetime | None = None
    figures: Json | None = None
    """What the journal needs of an approved trade, once the content has been erased."""


@table("revisions", unique=["approval_id number"])
class Revision:
    id: str
    approval_id: str
    number: int
    digest: str
    """The hash of its content's blob."""
    editor: str | None = None
    created_at: datetime


@table("votes", indexes=["approval_id revision"])
class Vote:
    id: int = 0
    approval_id: str
    revision: int
    digest: str
    person: str
    choice: Choice
    door: str
    note: str | None = None
    cast_at: datetime


class DispatchStatus(StrEnum):
    QUEUED = "QUEUED"
    STARTED = "STARTED"
    SENT = "SENT"
    FAILED = "FAILED"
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


@table("external_requests")
class ExternalRequest:
    id: str
    """Its mission's id."""
    asker: str
    """The token's name, or else the door and the person's id."""
    callback: str | None
    """A blob, because such a URL often holds a secret."""
    callback_status: DispatchStatus | None = None
    callback_attempts: int = 0
    callback_error: str | None = None


@table("idempotency_keys", indexes=["expires_at"])
class IdempotencyKey:
    """What a program has asked for already, so that asking again does not do it twice."""

    id: str
    """The SHA-256 of the caller and their key."""
    fingerprint: str
    """Tells a repeat from another request under the same key."""
    subject: str
    """The id of what the first request made or changed."""
    expires_at: datetime | None


@table("dispatches", unique=["mission_id name"])
class Dispatch:
    """One effect that an approval triggered."""

    id: str
    """Also its idempotency key."""
    mission_id: str
    name: str
    way: str
    """The kind of effect, such as "webhook"."""
    target: str
    status: DispatchStatus
    attempts: int = 0
    detail: str = ""
    closed: bool = False
    """The mission no longer waits for it."""
    outbox_id: int | None = None
    proof: Json | None = None
    """What the other side said, for the receipt. It quotes no content."""


@table("daily_uses")
class DailyUse:
    """How often something has let a call through on the latest day on which it did."""

    id: str
    day: str
    count: int


@table("standing_approvals", indexes=["tool person", "mission_id"])
class StandingApproval:
    """What it covers is content, and is in the revision that was signed."""

    id: str
    """That of the mission in which it was approved."""
    mission_id: str
    """The mission whose call it was proposed from."""
    tool: str
    person: str
    crew: str
    chat: str
    status: StandingStatus
    """As last noted. `standing_of` knows whether an active one still holds."""
    created_at: datetime
    expires_at: datetime
