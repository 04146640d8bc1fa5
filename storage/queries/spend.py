"""Sums over model calls."""

from datetime import datetime
from decimal import Decimal

import sqlalchemy as sa

from storage.schema import TABLES
from storage.statements import Statement
from storage.statuses import CallStatus, JobStatus
from storage.tables.jobs import Job
from storage.tables.missions import ModelCall
from storage.transaction import Transaction

_calls, _jobs = TABLES[ModelCall], TABLES[Job]
_AMOUNTS = (_calls.c.reserved, _calls.c.reserved_tokens)
_RESERVED = Statement(
    sa.select(
        *(sa.func.sum(amount).filter(_calls.c.log == sa.bindparam("log")) for amount in _AMOUNTS),
        *(sa.func.sum(amount) for amount in _AMOUNTS),
    ).where(
        _calls.c.status == CallStatus.STARTED,
        # A dead process's call is marked lost by its job's next attempt, which may need our slot.
        sa.exists().where(_jobs.c.subject == _calls.c.log, _jobs.c.status == JobStatus.RUNNING),
    )
)
Reserved = tuple[Decimal, int]


def reserved(tx: Transaction, log: str) -> tuple[Reserved, Reserved]:
    """The most dollars and unpriced tokens that calls under way may use: the log's, and all."""
    own_cost, own_tokens, cost, tokens = _RESERVED.rows(tx.connection, {"log": log})[0]
    return (own_cost or Decimal(0), own_tokens or 0), (cost or Decimal(0), tokens or 0)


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
