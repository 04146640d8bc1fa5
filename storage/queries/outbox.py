"""Where there is something to send."""

from collections.abc import Collection

import sqlalchemy as sa

from storage.schema import TABLES
from storage.statements import Statement
from storage.statuses import OutboxStatus
from storage.tables.chat import InboxItem, OutboxItem
from storage.transaction import Transaction

_outbox, _inbox = TABLES[OutboxItem], TABLES[InboxItem]
_ROOMS = Statement(
    sa.select(_outbox.c.room).where(_outbox.c.status == OutboxStatus.PENDING).distinct()
)
_BEGAN_THE_THREAD = sa.and_(_inbox.c.room == _outbox.c.room, _inbox.c.message == _outbox.c.root)
_FIRSTS = Statement(
    sa.select(sa.func.min(_outbox.c.id), _inbox.c.user)
    .select_from(_outbox.outerjoin(_inbox, _BEGAN_THE_THREAD))
    .where(
        _outbox.c.status == OutboxStatus.PENDING,
        _outbox.c.room == sa.bindparam("room"),
        _outbox.c.root.not_in(sa.bindparam("threads", expanding=True)),
        _outbox.c.id.not_in(sa.bindparam("items", expanding=True)),
    )
    .group_by(
        _inbox.c.user,
        _outbox.c.droppable,
        _outbox.c.card.is_(None),
        _outbox.c.sent_version == sa.literal_column("0"),
    )
)


def rooms_with_pending_posts(tx: Transaction) -> list[str]:
    return _ROOMS.scalars(tx.connection, {})


def first_pending_posts(
    tx: Transaction, room: str, but_threads: Collection[str], but_items: Collection[int]
) -> list[tuple[str, OutboxItem]]:
    """The oldest item of each kind in each user's threads. Other threads go under the user ""."""
    values = {"room": room, "threads": list(but_threads), "items": list(but_items)}
    users = {item: user or "" for item, user in _FIRSTS.rows(tx.connection, values)}
    return [(users[item.id], item) for item in tx.outbox.all(id=tuple(users))] if users else []
