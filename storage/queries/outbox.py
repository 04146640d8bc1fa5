"""Where there is something to send."""

import sqlalchemy as sa

from storage.schema import TABLES
from storage.statuses import OutboxStatus
from storage.tables.chat import OutboxItem
from storage.transaction import Transaction

_outbox = TABLES[OutboxItem]
_ROOMS = sa.select(_outbox.c.room).where(_outbox.c.status == OutboxStatus.PENDING).distinct()


def rooms_with_pending_posts(tx: Transaction) -> list[str]:
    return list(tx.connection.execute(_ROOMS).scalars())
