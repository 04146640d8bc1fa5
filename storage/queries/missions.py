"""The missions that are under way in a chat."""

import sqlalchemy as sa

from storage.index_hints import unindexed
from storage.schema import TABLES
from storage.statuses import LIVE
from storage.tables.missions import Destination, Mission
from storage.transaction import Transaction

_missions, _destinations = TABLES[Mission], TABLES[Destination]


def live_in(tx: Transaction, room: str, requester: str | None, limit: int) -> list[Mission]:
    """Newest first."""
    here = (_destinations.c.mission_id == _missions.c.id, ~_destinations.c.cards_only)
    query = sa.select(_missions).where(
        _missions.c.status.in_(LIVE),
        sa.exists().where(*here, unindexed(_destinations.c.room) == room),
    )
    if requester:
        query = query.where(_missions.c.requester == requester)
    query = query.order_by(unindexed(_missions.c.created_at).desc()).limit(limit)
    return tx.missions.read(query)
