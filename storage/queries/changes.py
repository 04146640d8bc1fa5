"""Short values that differ whenever a page would."""

import sqlalchemy as sa

from storage.schema import TABLES
from storage.statuses import InboxStatus, JobStatus
from storage.tables.chat import OutboxItem
from storage.tables.jobs import Job
from storage.tables.record import Event
from storage.transaction import Transaction

_outbox, _jobs, _events = TABLES[OutboxItem], TABLES[Job], TABLES[Event]


def chat_stamp(tx: Transaction, room: str) -> str:
    edits = sa.select(sa.func.sum(_outbox.c.version)).where(_outbox.c.room == room)
    unread = tx.inbox.count(room=room, status=InboxStatus.NEW)
    return f"{tx.inbox.count(room=room)}-{unread}-{tx.connection.scalar(edits) or 0}"


def work_stamp(tx: Transaction) -> str:
    newest = (tx.connection.scalar(sa.select(sa.func.max(t.c.id))) or 0 for t in (_events, _jobs))
    return "-".join(map(str, (*newest, tx.jobs.count(status=JobStatus.RUNNING))))
