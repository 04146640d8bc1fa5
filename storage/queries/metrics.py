"""Figures for monitoring. Each reads only live or new rows, however long the history is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import sqlalchemy as sa

from storage.schema import TABLES
from storage.statuses import ApprovalStatus, CallStatus, JobStatus, OutboxStatus
from storage.tables.approvals import Approval
from storage.tables.chat import OutboxItem
from storage.tables.jobs import Job
from storage.tables.missions import ModelCall
from storage.transaction import Transaction

_jobs, _outbox = TABLES[Job], TABLES[OutboxItem]
_approvals, _calls = TABLES[Approval], TABLES[ModelCall]
_FREE = Decimal(0)


@dataclass(frozen=True)
class Backlog:
    size: int
    oldest_seconds: float


@dataclass(frozen=True)
class EndedCalls:
    """Calls to one model that ended alike, and took at most `within` seconds."""

    model: str
    status: CallStatus
    within: float
    count: int
    seconds: float
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    unpriced_tokens: int
    cost: Decimal


def _backlog(
    tx: Transaction, since: sa.Column[datetime], *where: sa.ColumnElement[bool]
) -> Backlog:
    query = sa.select(sa.func.count(), sa.func.min(since)).where(*where)
    size, oldest = tx.connection.execute(query).one()
    return Backlog(size, max(0.0, (tx.now - oldest).total_seconds()) if oldest else 0.0)


def due_backlog(tx: Transaction) -> Backlog:
    due = _jobs.c.run_at
    return _backlog(tx, due, _jobs.c.status == JobStatus.QUEUED, due <= tx.now)


def approval_backlog(tx: Transaction) -> Backlog:
    return _backlog(tx, _approvals.c.created_at, _approvals.c.status == ApprovalStatus.PENDING)


def outbox_backlog(tx: Transaction, platform: str) -> Backlog:
    """An edit counts towards the size only: its row is as old as the card that it redraws."""
    room = _outbox.c.room
    here = (_outbox.c.status == OutboxStatus.PENDING, room > f"{platform}:", room < f"{platform};")
    unsent = _backlog(tx, _outbox.c.created_at, *here, _outbox.c.sent_version == 0)
    return Backlog(_backlog(tx, _outbox.c.created_at, *here).size, unsent.oldest_seconds)


def last_call_before(tx: Transaction, moment: datetime) -> int:
    first = sa.select(_calls.c.id).where(_calls.c.started_at < moment)
    return tx.connection.scalar(first.order_by(_calls.c.started_at.desc()).limit(1)) or 0


def ended_calls(
    tx: Transaction, after: int, also: Collection[int], bounds: Sequence[float]
) -> list[EndedCalls]:
    """Of the calls after an id and those in `also`. `bounds` are seconds, the last one infinite."""
    c, total = _calls.c, sa.func.sum
    steps = [(c.latency_ms <= round(bound * 1000), n) for n, bound in enumerate(bounds[:-1])]
    new = (
        sa.select(_calls, sa.case(*steps, else_=len(steps)).label("bucket"))
        .where(sa.or_(c.id > after, c.id.in_(also)), c.status != CallStatus.STARTED)
        .subquery()
        .c
    )
    unpriced = sa.case((new.cost.is_(None), new.input_tokens + new.output_tokens), else_=0)
    query = sa.select(
        *(new.model, new.status, new.bucket, sa.func.count(), total(new.latency_ms)),
        *(total(new.input_tokens), total(new.output_tokens), total(new.cached_tokens)),
        *(total(unpriced), total(new.cost)),
    ).group_by(new.model, new.status, new.bucket)
    return [
        EndedCalls(
            model, status, bounds[n], count, ms / 1000, sent, got, cached, odd, cost or _FREE
        )
        for model, status, n, count, ms, sent, got, cached, odd, cost in tx.connection.execute(
            query
        )
    ]
