"""The daily job that applies the retention settings."""

import asyncio
import logging
from datetime import timedelta

from core.desk import Desk
from core.retention.content import drop_blobs
from core.retention.erasing import erase_selected, select
from core.retention.posts import delete_posts, shows_a_schedule
from storage.errors import StorageUnavailable
from storage.queries.erasure import scrub, spent_jobs, spent_posts
from storage.statuses import JobKind, JobStatus
from storage.tables.jobs import Job
from storage.transaction import Transaction

log = logging.getLogger(__name__)

SUBJECT = "retention"
EVERY = timedelta(days=1)
_BATCH = 200
_BLOB_IN = {JobKind.APPLY_EDIT: "arguments", JobKind.WRITE_SKILL: "text"}


def plan_tidying(desk: Desk, tx: Transaction) -> None:
    """At the gateway's start, when `retention.content` may just have been shortened."""
    _queue_next(desk, tx)
    if desk.rules.retention.content is not None:
        tx.jobs.change({"run_at": tx.now}, subject=SUBJECT, status=JobStatus.QUEUED)


def _queue_next(desk: Desk, tx: Transaction) -> None:
    if not tx.jobs.count(subject=SUBJECT, status=JobStatus.QUEUED):
        tx.enqueue(JobKind.TIDY_UP, SUBJECT, at=tx.now + EVERY, rank=9)


async def tidy_up(desk: Desk, job: Job) -> None:
    # First, so that a run which fails does not end the series.
    await desk.write(_queue_next)
    if (keep := desk.rules.retention.content) is not None:
        old = await desk.read(select, before=desk.db.clock() - keep)
        done = await erase_selected(desk, old, {"door": "retention"})
        if done.missions or done.messages:
            try:
                await asyncio.to_thread(scrub, desk.db)
            except StorageUnavailable as error:
                log.warning("Erased content stays in the database's files for now: %s.", error)
    last: int | None = 0
    while last is not None:
        last = await desk.write(_clear_posts, last)
    while await desk.write(_clear_jobs):
        pass


def _clear_posts(desk: Desk, tx: Transaction, after_id: int) -> int | None:
    """Returns the id to go on after, or None at the end."""
    page = spent_posts(tx, tx.now - desk.rules.retention.posts, after_id, _BATCH)
    drop_blobs(tx, delete_posts(tx, [post for post in page if not shows_a_schedule(tx, post)]))
    return page[-1].id if page else None


def _clear_jobs(desk: Desk, tx: Transaction) -> int:
    jobs = spent_jobs(tx, tx.now - desk.rules.retention.jobs, _BATCH)
    cleared = tx.jobs.remove(id=tuple(job.id for job in jobs))
    # A job that tries again hands its blob on to the next.
    later = tx.jobs.all(subject=tuple(job.subject for job in jobs if job.kind in _BLOB_IN))
    drop_blobs(tx, _carried(jobs) - _carried(later))
    return cleared


def _carried(jobs: list[Job]) -> set[str]:
    return {job.details[_BLOB_IN[job.kind]] for job in jobs if job.details and job.kind in _BLOB_IN}
