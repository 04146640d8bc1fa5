"""Content, the audit log, receipts and their public keys, the trust ledger, and eval results."""

from dataclasses import dataclass, fields
from datetime import datetime
from decimal import Decimal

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
    """The thread saw this content. Otherwise it is only for those who may see the whole record."""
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


@dataclass(frozen=True, kw_only=True, eq=False)
class Measures:
    """Each of these adds up across missions."""

    missions: int = 0
    completed: int = 0
    failed: int = 0
    cancelled: int = 0
    rejected: int = 0
    reviewed: int = 0
    """People approved or rejected the result."""
    first_time: int = 0
    """Approved as first written."""
    edited: int = 0
    revised: int = 0
    """Changes were requested."""
    corrections: int = 0
    decisions: int = 0
    decision_seconds: int = 0
    cost: Decimal = Decimal(0)
    unpriced: int = 0
    """Missions with a model whose price is unknown, so that `cost` is only the known part."""
    medium_risk: int = 0
    high_risk: int = 0
    calls: int = 0
    failed_calls: int = 0
    latency_ms: int = 0


MEASURES = tuple(field.name for field in fields(Measures))


@table("outcomes", indexes=["mission_id", "subject day id", "subject name day id"])
class Outcome(Measures):
    """An ended mission has one for its crew, and one for each model and tool that it used."""

    id: int = 0
    mission_id: str
    subject: str
    """One of crew, model and tool."""
    name: str
    """Empty in place of a crew, for a mission that none ran."""
    day: str
    """When it ended, in the team's time zone: 2027-03-09."""
    audience: str
    """Who may see it besides its requester and the admins."""
    requester: str


@table("tallies", unique=["subject requester day name audience"])
class Tally(Measures):
    """Each outcome is added to two: its requester's, and the team's, whose `requester` is empty."""

    id: int = 0
    subject: str
    name: str
    day: str
    audience: str
    requester: str


@table("removed_receipts")
class RemovedReceipt:
    """The next receipt names it as its predecessor, so the chain still needs its envelope."""

    id: int = 0
    envelope: bytes


@table("eval_runs")
class EvalRun:
    id: int = 0
    model: str
    cases: int
    passed: int
    corrections: int
    cost: Decimal | None
    """None if a model's price is unknown."""
    median_ms: int
    """How long the models took over a case."""
    slowest_ms: int
    ran_at: datetime


@table("eval_results", indexes=["run"])
class EvalResult:
    id: int = 0
    run: int = 0
    suite: str
    """The name of the case's file."""
    name: str
    labelled_by: str
    faults: list[str]
    """Empty if it passed."""
    corrections: int
    cost: Decimal | None
    latency_ms: int
