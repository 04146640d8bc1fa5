"""How each mission went, running totals of that, and what is left of removed demo receipts."""

from dataclasses import dataclass, fields
from decimal import Decimal

from storage.schema import table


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
    """Missions with a model whose price is unknown, which `cost` therefore leaves out."""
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
