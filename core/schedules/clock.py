"""A schedule's next due time, and the queued job that wakes us for it."""

from datetime import datetime

from core.schedules.finding import subject_of, when_of
from core.schedules.when import next_after
from storage.statuses import JobKind, JobStatus, ScheduleStatus
from storage.tables.schedules import Schedule
from storage.transaction import Transaction


def wind(tx: Transaction, schedule: Schedule) -> Schedule:
    """Set it for its next due time. With none left, it is finished."""
    due = next_after(when_of(schedule), tx.now)
    status = ScheduleStatus.ACTIVE if due else ScheduleStatus.FINISHED
    tx.schedules.update(schedule.id, status=status, next_due=due, pause_reason=None)
    _cancel_wake(tx, schedule)
    if due:
        wake_at(tx, schedule, due)
    return tx.schedules.need(schedule.id)


def halt(
    tx: Transaction, schedule: Schedule, status: ScheduleStatus, reason: str | None = None
) -> Schedule:
    tx.schedules.update(schedule.id, status=status, next_due=None, pause_reason=reason)
    _cancel_wake(tx, schedule)
    return tx.schedules.need(schedule.id)


def wake_at(tx: Transaction, schedule: Schedule, at: datetime) -> None:
    """The row says what is due, so a job that wakes us once too often does no harm."""
    subject = subject_of(schedule.id)
    if not tx.jobs.change({"run_at": at}, subject=subject, status=JobStatus.QUEUED):
        tx.enqueue(JobKind.RUN_SCHEDULE, subject, at=at)


def wake_followers(tx: Transaction, source: Schedule) -> None:
    """Those that are due, and wait for this one's result."""
    for follower in tx.schedules.all(status=ScheduleStatus.ACTIVE, input_from=source.id):
        if follower.next_due and follower.next_due <= tx.now:
            wake_at(tx, follower, tx.now)


def _cancel_wake(tx: Transaction, schedule: Schedule) -> None:
    cancelled = {"status": JobStatus.CANCELLED, "ended_at": tx.now}
    tx.jobs.change(cancelled, subject=subject_of(schedule.id), status=JobStatus.QUEUED)
