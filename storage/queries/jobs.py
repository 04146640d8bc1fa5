"""Which jobs may run now."""

from collections.abc import Collection
from functools import cache

import sqlalchemy as sa

from storage.schema import TABLES
from storage.statements import Statement
from storage.statuses import JobKind, JobStatus
from storage.tables.jobs import Job
from storage.transaction import Transaction

_jobs = TABLES[Job]
_running = _jobs.alias()
_DUE = (
    sa.select(_jobs)
    .where(
        _jobs.c.status == JobStatus.QUEUED,
        _jobs.c.run_at <= sa.bindparam("now"),
        _jobs.c.kind.in_(sa.bindparam("kinds", expanding=True)),
        _jobs.c.holder.is_not_distinct_from(sa.bindparam("holder")),
        sa.func.coalesce(_jobs.c.person, "").not_in(sa.bindparam("busy", expanding=True)),
        ~sa.exists().where(
            _running.c.subject == _jobs.c.subject, _running.c.status == JobStatus.RUNNING
        ),
    )
    .order_by(_jobs.c.rank, _jobs.c.id)
    .limit(sa.bindparam("limit", type_=sa.Integer))
)
_HOLDERS = Statement(
    sa.select(_jobs.c.holder)
    .where(
        sa.or_(
            _jobs.c.status == JobStatus.RUNNING,
            sa.and_(_jobs.c.status == JobStatus.QUEUED, _jobs.c.run_at <= sa.bindparam("now")),
        ),
        _jobs.c.holder.is_not(None),
    )
    .distinct()
)


@cache
def _due(also: sa.ColumnElement[bool] | None) -> Statement:
    return Statement(_DUE if also is None else _DUE.where(also))


def due_jobs(
    tx: Transaction,
    kinds: Collection[JobKind],
    holder: str | None,
    busy: Collection[str],
    limit: int,
    also: sa.ColumnElement[bool] | None = None,
) -> list[Job]:
    """Jobs that are due, whose subject is free, and that are not the work of a busy person."""
    values = {"now": tx.now, "kinds": [*kinds], "holder": holder, "busy": [*busy], "limit": limit}
    return tx.jobs.select(_due(also), values)


def job_holders(tx: Transaction) -> set[str]:
    return set(_HOLDERS.scalars(tx.connection, {"now": tx.now}))
