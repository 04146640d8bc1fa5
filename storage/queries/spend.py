"""Sums over model calls."""

from datetime import datetime
from decimal import Decimal

import sqlalchemy as sa

from storage.schema import TABLES
from storage.tables.missions import ModelCall
from storage.transaction import Transaction

_calls = TABLES[ModelCall]


def spend_by(
    tx: Transaction, column: str, since: datetime, person: str | None
) -> list[tuple[str, Decimal, int, int]]:
    """For each value of the column: the cost, the tokens, and the tokens of unknown price."""
    tokens = _calls.c.input_tokens + _calls.c.output_tokens
    query = (
        sa.select(
            _calls.c[column],
            sa.func.sum(_calls.c.cost),
            sa.func.sum(tokens),
            sa.func.sum(sa.case((_calls.c.cost.is_(None), tokens), else_=0)),
        )
        .where(_calls.c.started_at >= since, *([_calls.c.person == person] if person else []))
        .group_by(_calls.c[column])
    )
    rows = tx.connection.execute(query)
    totals = [
        (name, cost or Decimal(0), int(used), int(unpriced)) for name, cost, used, unpriced in rows
    ]
    return sorted(totals, key=lambda row: row[1:], reverse=True)
