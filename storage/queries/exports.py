"""The missions of a span of time, for an export."""

from datetime import datetime

import sqlalchemy as sa

from storage.queries.visibility import Viewer, visible_missions
from storage.schema import TABLES
from storage.tables.missions import Mission
from storage.transaction import Transaction

_missions = TABLES[Mission]


def missions_between(tx: Transaction, viewer: Viewer, start: datetime, end: datetime) -> list[str]:
    """The ids of those that began from `start` to just before `end`, oldest first."""
    began = _missions.c.created_at
    query = sa.select(_missions.c.id).where(
        began >= start, began < end, visible_missions(tx, viewer).test
    )
    return list(tx.connection.scalars(query.order_by(began, _missions.c.id)))
