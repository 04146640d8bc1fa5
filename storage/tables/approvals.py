"""Approvals, their unchangeable revisions, and the votes on those."""

from datetime import datetime

from storage.schema import Json, table
from storage.statuses import ApprovalKind, ApprovalStatus, Choice


@table(
    "approvals",
    unique=["mission_id key"],
    indexes=["status created_at", "created_at", "deciders status created_at"],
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
