"""Runs the jobs table's rows in this process, and takes over those of dead processes."""

import asyncio
import logging
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache, partial

import sqlalchemy as sa

from storage.crashes import MAX_CRASHES, SUSPECT, KeepsCrashing
from storage.database import Database
from storage.rows import AtLeast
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

log = logging.getLogger(__name__)

MAX_FAILURES = 3
UNFINISHED = (JobStatus.QUEUED, JobStatus.RUNNING)
# The wall clock can jump, or run on while the machine sleeps, and a timer notices neither.
_LONGEST_SLEEP = 30.0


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


class Superseded(BaseException):
    """This attempt was stopped or taken over, and may commit nothing more."""


def check_attempt(tx: Transaction, job: Job) -> None:
    current = tx.jobs.need(job.id)
    if (current.status, current.attempt) != (JobStatus.RUNNING, job.attempt):
        raise Superseded
    tx.job = job


def cancel_jobs(tx: Transaction, subject: str) -> None:
    """A job that ends its own subject has done its work."""
    if tx.job and tx.job.subject == subject:
        tx.jobs.update(tx.job.id, status=JobStatus.DONE, ended_at=tx.now)
    cancelled = {"status": JobStatus.CANCELLED, "ended_at": tx.now}
    tx.jobs.change(cancelled, subject=subject, status=UNFINISHED)


def fail_own_job(tx: Transaction, subject: str, error: str) -> None:
    """A job that reports the failure of its own subject has failed too, and is not run again."""
    if tx.job and tx.job.subject == subject:
        failed = {"error": error[:500], "failures": tx.job.failures + 1, "ended_at": tx.now}
        tx.jobs.update(tx.job.id, status=JobStatus.FAILED, **failed)


def _lock_name(holder: str) -> str:
    return f"runners/{holder}"


@dataclass(frozen=True)
class _QueueState:
    has_work: bool
    sleep: float
    dead_holders: list[str]
    superseded: list[int]


class Runner:
    def __init__(
        self,
        db: Database,
        perform: Callable[[Job], Awaitable[None]],
        give_up: Callable[[Transaction, Job, Exception], str],
        concurrency: int,
        kinds: Collection[JobKind] = tuple(JobKind),
    ) -> None:
        """`give_up` tells whoever waits for a job that keeps failing, and returns the reason."""
        self.id = secrets.token_hex(8)
        self.present = asyncio.Event()
        """Set once others can tell that it lives, so that jobs may be reserved for it."""
        self._db = db
        self._perform = perform
        self._give_up = give_up
        self._concurrency = concurrency
        self._share = max(1, concurrency * 3 // 4)
        self._kinds = kinds
        self._running: dict[int, tuple[Job, asyncio.Task[None]]] = {}

    async def run(self) -> None:
        """Runs until cancelled. With `db.holder` set, it takes only the jobs reserved for it."""
        try:
            with self._db.watching("jobs") as changed:
                while True:
                    await self._work_under_lock(changed)
        finally:
            tasks = [task for _, task in self._running.values()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            if tasks:
                await self._note_orderly_stop()

    async def _note_orderly_stop(self) -> None:
        """It is no crash. A database that is away must not hold up the stop, though."""
        ours = {"holder": self.id, "status": JobStatus.RUNNING}
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await self._db.write(lambda tx: tx.jobs.change({"crashes": 0}, **ours))

    async def _work_under_lock(self, changed: asyncio.Event) -> None:
        """Jobs go on when the lock is lost. One that is taken over meanwhile cannot commit."""
        async with self._db.holding(_lock_name(self.id)) as lost:
            self.present.set()
            while not lost.is_set():
                changed.clear()
                sleep = await self._take_work(changed)
                with suppress(TimeoutError):
                    async with asyncio.timeout(sleep):
                        await changed.wait()

    async def _take_work(self, changed: asyncio.Event) -> float:
        running = [job for job, _ in self._running.values()]
        state = await self._db.read(lambda tx: self._read_state(tx, running))
        for job_id in state.superseded:
            if job_id in self._running:
                self._running[job_id][1].cancel()
        if state.has_work or state.dead_holders:
            for job in await self._db.write(lambda tx: self._requeue_and_take(tx, running, state)):
                if job.id in self._running:
                    self._running[job.id][1].cancel()
                task = asyncio.create_task(self._attempt(job))
                self._running[job.id] = (job, task)
                task.add_done_callback(lambda done: self._forget(done, changed))
        return state.sleep

    def _forget(self, task: asyncio.Task[None], changed: asyncio.Event) -> None:
        self._running = {id: held for id, held in self._running.items() if held[1] is not task}
        changed.set()

    def _pick(self, tx: Transaction, running: list[Job]) -> list[Job]:
        share, room = self._share, max(0, self._concurrency - len(running))
        load = Counter(job.person for job in running)
        busy = [person for person, count in load.items() if person and count >= share]
        picked: dict[str, Job] = {}
        for job in due_jobs(tx, self._kinds, self._db.holder, busy, room):
            if job.subject not in picked and not (job.person and load[job.person] >= share):
                picked[job.subject] = job
                load[job.person] += 1
        return list(picked.values())

    def _has_work(self, tx: Transaction, running: list[Job]) -> bool:
        return bool(self._pick(tx, running))

    def _take(self, tx: Transaction, running: list[Job]) -> list[Job]:
        return [self._claim(tx, job) for job in self._pick(tx, running)]

    def _read_state(self, tx: Transaction, running: list[Job]) -> _QueueState:
        holders = _HOLDERS.scalars(tx.connection, {"now": tx.now})
        others = {_lock_name(holder): holder for holder in holders if holder != self.id}
        held = {job.id for job in tx.jobs.all(status=JobStatus.RUNNING, holder=self.id)}
        later = tx.jobs.first("run_at", status=JobStatus.QUEUED, run_at=AtLeast(tx.now))
        sleep = (later.run_at - tx.now).total_seconds() if later else _LONGEST_SLEEP
        return _QueueState(
            has_work=self._has_work(tx, running),
            sleep=min(sleep, 1.0 if others else _LONGEST_SLEEP),
            dead_holders=[others[name] for name in self._db.abandoned(tx, others)],
            superseded=[job.id for job in running if job.id not in held],
        )

    def _requeue_and_take(
        self, tx: Transaction, running: list[Job], state: _QueueState
    ) -> list[Job]:
        for holder in state.dead_holders:
            requeued = {"status": JobStatus.QUEUED, "holder": None}
            tx.jobs.change(requeued, holder=holder, status=UNFINISHED)
        return self._take(tx, running)

    def _claim(self, tx: Transaction, job: Job) -> Job:
        # A suspect may have to wait for its turn, and is counted only then.
        begun = {"attempt": job.attempt + 1, "crashes": job.crashes + (job.crashes < SUSPECT)}
        tx.jobs.update(job.id, status=JobStatus.RUNNING, holder=self.id, **begun)
        return replace(job, status=JobStatus.RUNNING, attempt=job.attempt + 1)

    async def _attempt(self, job: Job) -> None:
        if job.crashes >= MAX_CRASHES:
            log.error("Job %s (%s %s) keeps killing the process.", job.id, job.kind, job.subject)
            await self._db.write(lambda tx: self._set_aside(tx, job, KeepsCrashing()))
            return
        try:
            async with self._db.isolation.turn(job.crashes, partial(self._count_crashes, job)):
                await self._perform(job)
        except Superseded:
            return
        except Exception as error:
            log.exception("Job %s (%s %s) failed.", job.id, job.kind, job.subject)
            failure = error
            await self._db.write(lambda tx: self._fail(tx, job, failure))
        else:
            await self._db.write(lambda tx: self._end(tx, job, JobStatus.DONE, ended_at=tx.now))

    async def _count_crashes(self, job: Job, crashes: int) -> None:
        def count(tx: Transaction) -> None:
            check_attempt(tx, job)
            tx.jobs.update(job.id, crashes=crashes)

        await self._db.write(count)

    def _end(self, tx: Transaction, job: Job, status: JobStatus, **values: object) -> int:
        this_attempt = {"id": job.id, "attempt": job.attempt, "status": JobStatus.RUNNING}
        return tx.jobs.change({"status": status, "crashes": 0, **values}, **this_attempt)

    def _fail(self, tx: Transaction, job: Job, error: Exception) -> None:
        failures = job.failures + 1
        noted = {"failures": failures, "error": type(error).__name__}
        if failures < MAX_FAILURES:
            retry_at = tx.now + timedelta(seconds=failures)
            self._end(tx, job, JobStatus.QUEUED, run_at=retry_at, holder=self._db.holder, **noted)
        else:
            self._set_aside(tx, job, error, **noted)

    def _set_aside(self, tx: Transaction, job: Job, error: Exception, **noted: object) -> None:
        if self._end(tx, job, JobStatus.FAILED, ended_at=tx.now, **noted):
            tx.jobs.update(job.id, error=self._give_up(tx, job, error))
