"""Procrastinate's queue hands the ids of due jobs to whichever process has room.

The jobs table stays the record. An id goes in and comes out inside our own transactions, together
with the claim on its row, so no crash can leave the two at odds. That is why Procrastinate's own
worker, which commits by itself, is not used.
"""

from collections import Counter
from typing import Any

import psycopg
import sqlalchemy as sa
from procrastinate import App, SyncPsycopgConnector
from procrastinate.schema import SchemaManager
from procrastinate.sql import queries
from psycopg.rows import dict_row

from storage.postgres.server import QUEUE_SCHEMA
from storage.runner import Runner, due_jobs
from storage.schema import TABLES
from storage.statuses import JobStatus
from storage.tables.jobs import Job
from storage.transaction import Transaction

_BATCH = 100
_NOBODY = "-"
_app = App(connector=SyncPsycopgConnector())
_queue = sa.table(
    "procrastinate_jobs", sa.column("queue_name"), sa.column("queueing_lock"), sa.column("status")
)
_TO_DO = _queue.c.status == sa.literal_column("'todo'")
_NOT_QUEUED = ~sa.exists().where(
    _TO_DO, _queue.c.queueing_lock == sa.cast(TABLES[Job].c.id, sa.Text)
)
_QUEUES = sa.select(_queue.c.queue_name).where(_TO_DO).distinct()


def _driver(connection: sa.Connection) -> psycopg.Connection[Any]:
    driver: psycopg.Connection[Any] = connection.connection.driver_connection  # type: ignore[assignment]
    return driver


def install_queue(connection: sa.Connection) -> None:
    """Its transaction sees no other tables afterwards."""
    connection.exec_driver_sql(f"CREATE SCHEMA {QUEUE_SCHEMA}")
    connection.exec_driver_sql(f"SET LOCAL search_path = {QUEUE_SCHEMA}")
    _driver(connection).execute(SchemaManager.get_schema())


class QueueRunner(Runner):
    """Each person has a queue, so that a runner can pass over someone who has their share."""

    def _has_work(self, tx: Transaction, running: list[Job]) -> bool:
        load = Counter(job.person for job in running)
        return bool(self._new(tx, 1) or self._open_queues(tx, load))

    def _take(self, tx: Transaction, running: list[Job]) -> list[Job]:
        for job in self._new(tx, _BATCH):
            _app.configure_task(
                "job",
                connection=_driver(tx.connection),
                queue=job.person or _NOBODY,
                priority=-job.rank,
                queueing_lock=str(job.id),
            ).defer(id=job.id)
            tx.touched.add("jobs")
        load, taken = Counter(job.person for job in running), []
        while (queues := self._open_queues(tx, load)) and (job_id := _fetch(tx, queues)):
            # One that has to wait for its subject is queued again once that is free.
            waiting = tx.jobs.first(id=job_id, status=JobStatus.QUEUED, holder=None)
            if waiting and not tx.jobs.first(subject=waiting.subject, status=JobStatus.RUNNING):
                taken.append(self._claim(tx, waiting))
                load[waiting.person] += 1
        return taken

    def _new(self, tx: Transaction, limit: int) -> list[Job]:
        return due_jobs(tx, self._kinds, None, (), limit, _NOT_QUEUED)

    def _open_queues(self, tx: Transaction, load: Counter[str | None]) -> list[str]:
        if load.total() >= self._concurrency:
            return []
        return [name for name in tx.connection.scalars(_QUEUES) if load[name] < self._share]


def _fetch(tx: Transaction, queues: list[str]) -> int | None:
    with _driver(tx.connection).cursor(row_factory=dict_row) as cursor:
        row = cursor.execute(queries["fetch_job"], {"queues": queues, "worker_id": None}).fetchone()
        if row is None or row["id"] is None:
            return None
        finished = {"job_id": row["id"], "status": "succeeded", "delete_job": True}
        cursor.execute(queries["finish_job"], finished)
    return int(row["args"]["id"])
