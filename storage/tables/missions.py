"""Missions and what they did."""

from datetime import datetime
from decimal import Decimal

from storage.schema import Json, table
from storage.statuses import CallStatus, DeliverableKind, MissionStatus

CHILD = "child"
"""The relation of a mission to the one that delegated it."""
AGAIN = ("retry", "reopen")
"""The relations of a mission that takes up its parent's work again."""


@table(
    "missions",
    unique=["receipt_token"],
    indexes=[
        "created_at",
        "status created_at",
        "requester created_at",
        "crew created_at",
        "inbox_id",
        "parent",
        "schedule created_at",
        "erased_at ended_at",
        "demo",
        "private",
    ],
)
class Mission:
    id: str
    crew: str
    crew_file: str | None
    """The crew as it was when the mission began. None for a mission without steps."""
    brief: str
    priority: str
    status: MissionStatus
    requester: str
    private: bool
    """It came from a direct chat."""
    inbox_id: str | None = None
    parent: str | None = None
    relation: str | None = None
    """What it is to its parent: "retry", "reopen", "follow_up" and so on."""
    schedule: str | None = None
    receipt_token: str
    cost: Decimal = Decimal(0)
    unpriced_tokens: int = 0
    """Tokens of models whose price is unknown. While there are any, so is the cost."""
    granted_cost: Decimal = Decimal(0)
    granted_tokens: int = 0
    """What had been spent when an admin last granted more. The budget counts from there."""
    created_at: datetime
    ended_at: datetime | None = None
    erased_at: datetime | None = None
    """Its content is gone. Its rows, log and receipts remain."""
    demo: bool = False
    dismissed_at: datetime | None = None
    """Someone took its failure off the Dashboard."""

    @property
    def known_cost(self) -> Decimal | None:
        return None if self.unpriced_tokens else self.cost


@table("destinations", indexes=["mission_id", "room root", "room id"])
class Destination:
    id: int = 0
    mission_id: str
    address: str
    room: str
    root: str
    link: str = ""
    cards_only: bool = False
    """It gets copies of the approval cards, and nothing else."""
    private: bool = False
    """It is a thread that the other readers of its room may not be able to read."""


@table("steps", unique=["mission_id draft name"])
class StepResult:
    id: int = 0
    mission_id: str
    draft: int
    """The number of the revision that this pass over the steps leads to."""
    name: str
    output: str
    finished_at: datetime


@table("model_calls", indexes=["log key", "status", "started_at"])
class ModelCall:
    """One attempt."""

    id: int = 0
    log: str
    """The mission or inbox item that pays for it."""
    key: str
    """Its place in the run, the same after a restart."""
    step: str
    crew: str
    person: str
    model: str
    status: CallStatus
    prompt: str
    response: str | None = None
    turn: str | None = None
    """The answer in neutral form, for reuse."""
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    latency_ms: int = 0
    cost: Decimal | None = None
    reserved: Decimal = Decimal(0)
    reserved_tokens: int = 0
    started_at: datetime


@table("tool_calls", indexes=["mission_id key", "tool id"])
class ToolCall:
    id: int = 0
    mission_id: str
    draft: int
    """0 for a call taken over from the parent mission."""
    key: str
    step: str
    tool: str
    status: CallStatus
    arguments: str
    result: str | None = None
    reads_web: bool = False
    ruling: Json | None = None
    """The rules or the standing approval that decided, for the receipt. It quotes no content."""
    latency_ms: int = 0
    started_at: datetime


@table("files", unique=["log name"])
class FileRow:
    id: int = 0
    log: str
    """The mission or inbox item that it belongs to."""
    name: str
    media_type: str
    blob: str
    size: int
    attached: bool
    """It came with the request."""
    from_thread: bool = False
    """It came earlier in the request's thread."""


@table("notices", unique=["log text"])
class Notice:
    """Something that whoever decides or audits should know. It quotes no content."""

    id: int = 0
    log: str
    risk: str
    text: str
    on_card: bool


@table("deliverables", indexes=["mission_id", "delivered_at"])
class Deliverable:
    id: int = 0
    mission_id: str
    kind: DeliverableKind
    content: str
    approval_id: str | None = None
    delivered_at: datetime


@table("deadlines", unique=["mission_id key"], indexes=["status due_at"])
class Deadline:
    id: str
    mission_id: str
    key: str
    title: str
    due_at: datetime
    remind_at: datetime
    status: str
    """"open", "reminded", "due" or "done"."""


@table("spend")
class Spend:
    """A running total, so that a budget check never sums the calls."""

    id: str
    """A day or a month in the team's time zone: 2027-03-09 or 2027-03.

    A service identity's is the day, a dot and its id.
    """
    cost: Decimal = Decimal(0)
    unpriced_tokens: int = 0
    granted_cost: Decimal = Decimal(0)
    granted_tokens: int = 0
    """What had been spent when an admin last granted more. The budget counts from there."""


@table("budget_holds", indexes=["log", "period"])
class BudgetHold:
    id: str
    log: str
    period: str
    """"mission", or the id of the day or month whose budget ran out."""
    created_at: datetime


@table("search_entries", unique=["mission_id"])
class SearchEntry:
    """The words that a mission can be found by. A migration adds the full-text index."""

    id: int = 0
    mission_id: str
    terms: str
    """Each once, with spaces between. They are prepared alike for both kinds of database."""
