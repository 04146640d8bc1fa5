"""What a schedule keeps of its runs, and the job that wakes it."""

from datetime import datetime

from core.contracts.context import AppContext
from storage.statuses import JobKind, JobStatus, MissionStatus, ScheduleStatus
from storage.tables.jobs import Schedule
from storage.tables.missions import Mission
from storage.transaction import Transaction

SCHEDULE_PREFIX = "schedule:"

RESULTS_KEPT = 5


def schedule_subject(schedule_id: str) -> str:
    """Names a schedule's jobs and cards. A mission may have the same short id."""
    return SCHEDULE_PREFIX + schedule_id


def schedule_id_in(subject: str) -> str:
    return subject.removeprefix(SCHEDULE_PREFIX)


def wake_at(tx: Transaction, schedule: Schedule, at: datetime) -> None:
    """The row says what is due, so a job that wakes us once too often does no harm."""
    subject = schedule_subject(schedule.id)
    if not tx.jobs.change({"run_at": at}, subject=subject, status=JobStatus.QUEUED):
        tx.enqueue(JobKind.RUN_SCHEDULE, subject, at=at)


def wake_followers(tx: Transaction, source: Schedule) -> None:
    """Those that are due, and wait for this one's result."""
    for follower in tx.schedules.all(status=ScheduleStatus.ACTIVE, input_from=source.id):
        if follower.next_due and follower.next_due <= tx.now:
            wake_at(tx, follower, tx.now)


def record_run_result(ctx: AppContext, tx: Transaction, mission: Mission) -> None:
    """For a scheduled mission that has just ended."""
    schedule = tx.schedules.need(str(mission.schedule))
    wake_followers(tx, schedule)
    if mission.status == MissionStatus.COMPLETED:
        reported = [mission.id] if tx.deliverables.count(mission_id=mission.id) else []
        results = [*reported, *schedule.results][:RESULTS_KEPT]
        tx.schedules.update(schedule.id, failures=0, results=results)
    elif mission.status == MissionStatus.FAILED:
        tx.schedules.update(schedule.id, failures=schedule.failures + 1)
        if keeps_failing(ctx, tx.schedules.need(schedule.id)):
            # Its job pauses it, and does so before it would start another run.
            wake_at(tx, schedule, tx.now)


def keeps_failing(ctx: AppContext, schedule: Schedule) -> bool:
    active = schedule.status == ScheduleStatus.ACTIVE
    return active and schedule.failures >= ctx.settings.schedules.pause_after
