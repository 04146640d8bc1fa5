"""Clears out rows: the daily job that applies the retention settings, and removing the demo."""

import asyncio
import logging
from datetime import timedelta

from core.contracts.context import AppContext
from core.missions.ending import end_mission
from core.receipts.trust_ledger import remove_from_ledger
from core.records.content import current_content
from core.services.retention.content import (
    delete_posts,
    drop_blobs,
    erase_content,
    shows_a_schedule,
)
from storage.errors import StorageUnavailable
from storage.queries.erasure import delete_rows_of, finished_jobs, finished_posts, scrub
from storage.statuses import ApprovalKind, ApprovalStatus, JobKind, JobStatus, MissionStatus
from storage.tables.jobs import Job
from storage.tables.memory import MemoryStatus
from storage.tables.record import Fact, RemovedReceipt
from storage.transaction import Transaction

log = logging.getLogger(__name__)

SUBJECT = "retention"
EVERY = timedelta(days=1)
_ROWS_AT_ONCE = 200
_SCRUB_DUE = "scrub_due"
_BLOB_IN = {JobKind.APPLY_EDIT: "arguments", JobKind.WRITE_SKILL: "text"}


def schedule_cleanup(ctx: AppContext, tx: Transaction) -> None:
    """At the gateway's start, when `retention.content` may just have been shortened."""
    _queue_next(ctx, tx)
    if ctx.settings.retention.content is not None:
        tx.jobs.change({"run_at": tx.now}, subject=SUBJECT, status=JobStatus.QUEUED)


def _queue_next(ctx: AppContext, tx: Transaction) -> None:
    if not tx.jobs.count(subject=SUBJECT, status=JobStatus.QUEUED):
        tx.enqueue(JobKind.TIDY_UP, SUBJECT, at=tx.now + EVERY, rank=9)


async def clean_up(ctx: AppContext, job: Job) -> None:
    # First, so that a run which fails does not end the series.
    await ctx.write(_queue_next)
    if (keep := ctx.settings.retention.content) is not None:
        from core.services.retention.erasure import erase_selected, select

        old = await ctx.read(select, before=ctx.db.clock() - keep)
        done = await erase_selected(ctx, old, {"door": "retention"})
        if done.changed:
            for sentence in done.left:
                log.info("Retention left this: %s", sentence)
            await ctx.write(_note_scrub, due=True)
    if await ctx.db.read(lambda tx: tx.facts.get(_SCRUB_DUE)):
        try:
            await asyncio.to_thread(scrub, ctx.db)
        except StorageUnavailable as error:
            log.warning("Erased content stays in the database's files until tomorrow: %s.", error)
        else:
            await ctx.write(_note_scrub, due=False)
    last: int | None = 0
    while last is not None:
        last = await ctx.write(_clear_posts, last)
    while await ctx.write(_clear_jobs):
        pass


def _note_scrub(ctx: AppContext, tx: Transaction, *, due: bool) -> None:
    tx.facts.remove(id=_SCRUB_DUE)
    if due:
        tx.facts.add(Fact(id=_SCRUB_DUE, value="yes"))


def _clear_posts(ctx: AppContext, tx: Transaction, after_id: int) -> int | None:
    """Returns the id to go on after, or None at the end."""
    page = finished_posts(tx, tx.now - ctx.settings.retention.posts, after_id, _ROWS_AT_ONCE)
    drop_blobs(tx, delete_posts(tx, [post for post in page if not shows_a_schedule(tx, post)]))
    return page[-1].id if page else None


def _clear_jobs(ctx: AppContext, tx: Transaction) -> int:
    jobs = finished_jobs(tx, tx.now - ctx.settings.retention.jobs, _ROWS_AT_ONCE)
    cleared = tx.jobs.remove(id=tuple(job.id for job in jobs))
    # A job that tries again hands its blob on to the next.
    later = tx.jobs.all(subject=tuple(job.subject for job in jobs if job.kind in _BLOB_IN))
    drop_blobs(tx, _job_blobs(jobs) - _job_blobs(later))
    return cleared


def _job_blobs(jobs: list[Job]) -> set[str]:
    return {job.details[_BLOB_IN[job.kind]] for job in jobs if job.details and job.kind in _BLOB_IN}


def _demo_memories(tx: Transaction, missions: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Those as the demo made them, and those that somebody changed, is changing or has kept."""
    waiting = tx.approvals.all(kind=ApprovalKind.MEMORY, status=ApprovalStatus.PENDING)
    changing = {id for one in waiting for id in (current_content(tx, one).data or {})["replaces"]}
    made = tx.memory_versions.all(mission_id=missions, number=1)
    rows = tx.memories.all(id=tuple(version.memory for version in made))
    theirs = [
        row.id
        for row in rows
        if row.status == MemoryStatus.ACTIVE
        and (row.version > 1 or row.kept_at or row.id in changing)
    ]
    return [row.id for row in rows if row.id not in theirs], theirs


def remove_demo_missions(ctx: AppContext, tx: Transaction) -> tuple[int, list[str]]:
    """Returns how many went, and the memories that stay."""
    ids = tuple(mission.id for mission in tx.missions.all(demo=True))
    for mission in ids:
        end_mission(ctx, tx, mission, MissionStatus.CANCELLED, None, reason="demo removed")
        remove_from_ledger(tx, mission)
    memories, theirs = _demo_memories(tx, ids)
    tx.memories.change({"status": MemoryStatus.FORGOTTEN}, id=tuple(memories))
    cards = delete_posts(tx, tx.outbox.all(mission_id=ids))
    erase_content(tx, tx.missions.all(id=ids))
    drop_blobs(tx, cards)
    for receipt in tx.receipts.all(mission_id=ids):
        tx.removed_receipts.add(RemovedReceipt(envelope=receipt.envelope))
    tx.missions.change({"parent": None, "relation": None}, parent=ids)
    deadlines = tuple(deadline.id for deadline in tx.deadlines.all(mission_id=ids))
    approvals = tuple(approval.id for approval in tx.approvals.all(mission_id=ids))
    tx.jobs.remove(subject=(*deadlines, *approvals))
    delete_rows_of(tx, ids)
    for memory in memories:
        if not (tx.memory_uses.count(memory=memory) or tx.memory_versions.count(memory=memory)):
            tx.memories.remove(id=memory)
    return len(ids), theirs
