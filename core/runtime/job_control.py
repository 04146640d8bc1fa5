"""An operator retries or cancels a job, without leaving what it worked on stranded."""

from collections.abc import Collection

from core.base.audit import record, record_for_gateway
from core.base.errors import Refusal
from core.commands.buttons import PRESSES
from core.contracts.cards import say
from core.contracts.context import AppContext
from core.missions.ending import stop_mission
from core.missions.retry import retry_mission
from core.models.calls import close_lost_calls
from core.outbox.queue import post
from core.people.identity import Actor
from core.people.permissions import require_admin
from core.records.messages import thread_of
from core.runtime.jobs import MISSION_WORK
from storage.runner import cancel_jobs
from storage.statuses import InboxStatus, JobKind, JobStatus
from storage.tables.jobs import Job
from storage.transaction import Transaction

UNFINISHED = (JobStatus.QUEUED, JobStatus.RUNNING)
_INSTEAD = {
    JobKind.WATCH_APPROVAL: "Decide the approval, or stop its mission.",
    JobKind.WATCH_DEADLINE: "Mark the deadline as done on its card.",
    JobKind.RUN_SCHEDULE: "Pause or delete the schedule.",
    JobKind.RELEASE_BUDGET: "Grant more budget, or stop the mission.",
}


def find_job(tx: Transaction, job_id: int) -> Job:
    job = tx.jobs.get(job_id) if 0 < job_id < 2**31 else None
    if job is None:
        raise Refusal(f"There is no job {job_id}. `countersign jobs list` shows them.")
    return job


def retry_job(ctx: AppContext, tx: Transaction, actor: Actor, job_id: int) -> str:
    """Says what happens now. An ended mission never changes, so its work goes on in a new one."""
    require_admin(actor, "retry a job")
    job = find_job(tx, job_id)
    stopped = job.status == JobStatus.CANCELLED and job.kind in MISSION_WORK
    if job.status != JobStatus.FAILED and not stopped:
        raise Refusal(f"Job {job.id} is {job.status.lower()}. Only a failed job can be retried.")
    _note(tx, "job.retried", actor, job)
    if job.kind in MISSION_WORK:
        mission = retry_mission(ctx, tx, actor, job.subject)
        return f"Mission {job.subject} goes on as mission {mission.id}."
    if job.kind == JobKind.TRIAGE_INBOX:
        PRESSES["reread"](ctx, tx, actor, job.subject)
        return "The request will be read again."
    tx.jobs.update(
        job.id, status=JobStatus.QUEUED, failures=0, holder=None, run_at=tx.now, ended_at=None
    )
    return f"Job {job.id} is queued again."


def cancel_job(ctx: AppContext, tx: Transaction, actor: Actor, job_id: int) -> str:
    """Says what happened. Whoever waits for the job is told."""
    require_admin(actor, "cancel a job")
    job = find_job(tx, job_id)
    if job.status not in UNFINISHED:
        raise Refusal(f"Job {job.id} has ended already.")
    _note(tx, "job.cancelled", actor, job)
    if job.kind in MISSION_WORK:
        stop_mission(ctx, tx, actor, job.subject)
        return f"Job {job.id} is cancelled, and mission {job.subject} is stopped."
    if job.kind == JobKind.TRIAGE_INBOX:
        _withdraw_request(ctx, tx, actor, job.subject)
        return f"Job {job.id} is cancelled, and its request is withdrawn."
    instead = _INSTEAD.get(job.kind, "")
    raise Refusal(f"Job {job.id} cannot be cancelled, as the gateway needs it. {instead}".strip())


def _withdraw_request(ctx: AppContext, tx: Transaction, actor: Actor, item_id: str) -> None:
    cancel_jobs(tx, item_id)
    close_lost_calls(ctx, tx, item_id)
    if tx.inbox.change({"status": InboxStatus.WITHDRAWN}, id=item_id, status=InboxStatus.NEW):
        record(tx, item_id, "request.cancelled", {"person": actor.person.id, "door": actor.door})
        if (item := tx.inbox.need(item_id)).addressed:
            text = f"{actor.person.name} cancelled this request. Nothing was started."
            post(ctx, tx, thread_of(item), say(text))


def _note(tx: Transaction, kind: str, actor: Actor, job: Job) -> None:
    details = {"job": job.id, "kind": job.kind, "subject": job.subject}
    record_for_gateway(tx, kind, details | {"by": actor.person.id, "door": actor.door})


def adopt_jobs(ctx: AppContext, tx: Transaction, job_ids: Collection[int]) -> None:
    """Reserve jobs for this process, unless a runner has taken them in the meantime."""
    unclaimed = {"id": tuple(job_ids), "status": JobStatus.QUEUED, "holder": None}
    tx.jobs.change({"holder": ctx.db.holder}, **unclaimed)
