"""Runs the jobs table's rows in this process, and takes over those of dead processes."""

import asyncio
import logging
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import sqlalchemy as sa

from storage.crashes import MAX_CRASHES, SUSPECT, KeepsCrashing
from storage.database import Database
from storage.rows import unindexed
from storage.schema import TABLES, UtcTime
from storage.statements import Statement, Values
from storage.statuses import JobKind, JobStatus
from storage.tables.jobs import Job
from storage.transaction import Transaction

_jobs = TABLES[Job]
_running = _jobs.alias()
DUE = (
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
_DUE = Statement(DUE)
_is_queued, _now = _jobs.c.status == JobStatus.QUEUED, sa.bindparam("now", type_=UtcTime)
# The running jobs, the kinds of due jobs and whom they are reserved for, and when the next is due.
_OVERVIEW = Statement(
    sa.union_all(
        sa.select(_jobs.c.id, _jobs.c.holder, _jobs.c.run_at, _jobs.c.kind).where(
            _jobs.c.status == JobStatus.RUNNING
        ),
        sa.select(sa.null(), _jobs.c.holder, sa.null(), _jobs.c.kind)
        .where(_is_queued, _jobs.c.run_at <= _now)
        .group_by(_jobs.c.holder, _jobs.c.kind),
        sa.select(sa.null(), sa.null(), sa.func.min(_jobs.c.run_at), sa.null()).where(
            _is_queued, _jobs.c.run_at >= _now
        ),
    )
)
_CLAIM = Statement(
    sa.update(_jobs).where(
        _jobs.c.id == sa.bindparam("job"),
        unindexed(_jobs.c.status) == JobStatus.QUEUED,
        _jobs.c.attempt == sa.bindparam("last_attempt"),
        _jobs.c.holder.is_not_distinct_from(sa.bindparam("reserved_for")),
        _jobs.c.run_at <= _now,
        ~sa.exists().where(
            _running.c.subject == sa.bindparam("about"),
            unindexed(_running.c.status) == JobStatus.RUNNING,
        ),
    ),
    ["status", "holder", "attempt", "crashes"],
)

log = logging.getLogger(__name__)

MAX_FAILURES = 3
UNFINISHED = (JobStatus.QUEUED, JobStatus.RUNNING)
# The wall clock can jump, or run on while the machine sleeps, and a timer notices neither.
_LONGEST_SLEEP = 30.0
_LOOK_FOR_THE_DEAD = 1.0


class Superseded(BaseException):
    """This attempt has ended, or was stopped or taken over, and may commit nothing more."""


def check_attempt(tx: Transaction, job: Job) -> None:
    current = tx.jobs.need(job.id)
    if (current.status, current.attempt) != (JobStatus.RUNNING, job.attempt):
        raise Superseded
    tx.job = job


def _end_attempt(tx: Transaction, job: Job, status: JobStatus, **values: object) -> int:
    this_attempt = {"id": job.id, "attempt": job.attempt, "status": JobStatus.RUNNING}
    return tx.jobs.change({"status": status, "crashes": 0, **values}, **this_attempt)


def finish_job(tx: Transaction, job: Job) -> None:
    _end_attempt(tx, job, JobStatus.DONE, ended_at=tx.now)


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


def _requeue(holders: list[str], tx: Transaction) -> None:
    requeued = {"status": JobStatus.QUEUED, "holder": None}
    tx.jobs.change(requeued, holder=tuple(holders), status=UNFINISHED)


@dataclass(frozen=True)
class _QueueState:
    due: list[Job]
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
                # A job whose end has woken us gets to free its slot, or we would look twice.
                await asyncio.sleep(0)
                self._running = {id: one for id, one in self._running.items() if not one[1].done()}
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
        if state.dead_holders:
            await self._db.write(partial(_requeue, state.dead_holders))
            changed.set()
        elif state.due:
            take = partial(self._take, running=running, due=state.due)
            for job in await self._db.write(take, subject=self._subject()):
                if job.id in self._running:
                    self._running[job.id][1].cancel()
                task = asyncio.create_task(self._attempt(job))
                self._running[job.id] = (job, task)
                task.add_done_callback(lambda done: self._wake_for(done, changed))
        return state.sleep

    def _subject(self) -> str:
        """Of the writes that claim jobs."""
        return self.id

    def _wake_for(self, task: asyncio.Task[None], changed: asyncio.Event) -> None:
        if any(held is task for _, held in self._running.values()):
            changed.set()

    def _wanted(self, tx: Transaction, running: list[Job]) -> Values:
        """For `DUE`: jobs whose subject is free, and that are not the work of a busy person."""
        load = Counter(job.person for job in running)
        return {
            "now": tx.now,
            "kinds": [*self._kinds],
            "holder": self._db.holder,
            "busy": [person for person, count in load.items() if person and count >= self._share],
            "limit": self._concurrency - len(running),
        }

    def _pick(self, tx: Transaction, running: list[Job]) -> list[Job]:
        if len(running) >= self._concurrency:
            return []
        load = Counter(job.person for job in running)
        picked: dict[str, Job] = {}
        for job in tx.jobs.select(_DUE, self._wanted(tx, running)):
            if job.subject not in picked and not (job.person and load[job.person] >= self._share):
                picked[job.subject] = job
                load[job.person] += 1
        return list(picked.values())

    def _read_state(self, tx: Transaction, running: list[Job]) -> _QueueState:
        rows = _OVERVIEW.rows(tx.connection, {"now": tx.now})
        others = {_lock_name(one): one for _, one, *_ in rows if one not in (None, self.id)}
        held = {id for id, holder, *_ in rows if holder == self.id}
        waits = [(at - tx.now).total_seconds() for id, _, at, _ in rows if at and id is None]
        any_due = any(id is None and kind in self._kinds for id, *_, kind in rows)
        return _QueueState(
            due=self._pick(tx, running) if any_due else [],
            sleep=min([*waits, _LOOK_FOR_THE_DEAD if others else _LONGEST_SLEEP]),
            dead_holders=[others[name] for name in self._db.abandoned(tx, others)],
            superseded=[job.id for job in running if job.id not in held],
        )

    def _take(self, tx: Transaction, running: list[Job], due: list[Job]) -> list[Job]:
        return [claimed for job in due if (claimed := self._claim(tx, job))]

    def _claim(self, tx: Transaction, job: Job) -> Job | None:
        """None if the job or its subject is no longer as it was when it was picked."""
        as_picked = {"job": job.id, "last_attempt": job.attempt, "about": job.subject}
        as_picked |= {"reserved_for": self._db.holder, "now": tx.now}
        # A suspect may have to wait for its turn, and is counted only then.
        begun = {"attempt": job.attempt + 1, "crashes": job.crashes + (job.crashes < SUSPECT)}
        ours = {"status": JobStatus.RUNNING, "holder": self.id}
        if not _CLAIM.change(tx.connection, {**as_picked, **begun, **ours}):
            return None
        tx.touched.add("jobs")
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
            await self._db.write(partial(finish_job, job=job), subject=job.subject)

    async def _count_crashes(self, job: Job, crashes: int) -> None:
        def count(tx: Transaction) -> None:
            check_attempt(tx, job)
            tx.jobs.update(job.id, crashes=crashes)

        await self._db.write(count)

    def _fail(self, tx: Transaction, job: Job, error: Exception) -> None:
        failures = job.failures + 1
        noted = {"failures": failures, "error": type(error).__name__}
        if failures < MAX_FAILURES:
            retry_at = tx.now + timedelta(seconds=failures)
            _end_attempt(
                tx, job, JobStatus.QUEUED, run_at=retry_at, holder=self._db.holder, **noted
            )
        else:
            self._set_aside(tx, job, error, **noted)

    def _set_aside(self, tx: Transaction, job: Job, error: Exception, **noted: object) -> None:
        if _end_attempt(tx, job, JobStatus.FAILED, ended_at=tx.now, **noted):
            tx.jobs.update(job.id, error=self._give_up(tx, job, error))
