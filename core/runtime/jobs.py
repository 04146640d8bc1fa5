"""The function behind each kind of job, and how an operator retries or cancels one."""

import logging
from collections.abc import Awaitable, Callable, Collection
from contextvars import ContextVar
from functools import partial

from core.base.audit import record, record_for_gateway
from core.base.errors import Refusal
from core.base.i18n import tr
from core.commands.buttons import retry_triage
from core.contracts.cards import say, with_commands
from core.contracts.context import AppContext, Attempt
from core.effects.mail import file_sent_copy
from core.engine.dispatch import dispatch
from core.engine.orchestrator import apply_edit, run_mission
from core.inbox.mail_threads import continue_under_post
from core.inbox.triage import fail_triage, triage_inbox
from core.knowledge.skills.store import write_skill
from core.learning.memories import learn_from_mission
from core.missions.approval_timers import watch_approval, watch_question
from core.missions.budget_holds import release_for_new_period
from core.missions.deadlines import watch_deadline
from core.missions.ending import fail_mission, stop_mission
from core.missions.retry import retry_mission
from core.models.calls import close_lost_calls
from core.outbox.health import tell_admins
from core.outbox.queue import post, thread_of
from core.people.identity import Actor
from core.people.permissions import require_admin
from core.records.schedules import schedule_id_in
from core.records.tool_calls import close_lost_tool_calls
from core.runtime.shared_config import with_shared_config
from core.schedules.goals.turns import wake
from core.schedules.runs import pause_and_tell, run_schedule
from core.services.approval_requests import call_back
from core.services.retention.cleanup import clean_up
from storage.crashes import KeepsCrashing
from storage.rows import AtLeast
from storage.runner import UNFINISHED, Runner, cancel_jobs
from storage.statuses import CallStatus, InboxStatus, JobKind, JobStatus, ScheduleStatus
from storage.tables.jobs import Job
from storage.tables.missions import AGAIN
from storage.transaction import Transaction

log = logging.getLogger(__name__)

WORKING_ON: ContextVar[str] = ContextVar("working_on", default="")
"""The current job's subject, for the log."""

_LONG: dict[JobKind, Callable[[AppContext, Job], Awaitable[None]]] = {
    JobKind.TRIAGE_INBOX: triage_inbox,
    JobKind.RUN_MISSION: run_mission,
    JobKind.RESUME_AFTER_APPROVAL: run_mission,
    JobKind.APPLY_EDIT: apply_edit,
    JobKind.TIDY_UP: clean_up,
    JobKind.PROPOSE_MEMORY: learn_from_mission,
    JobKind.WRITE_SKILL: write_skill,
    JobKind.DISPATCH: dispatch,
    JobKind.CALL_BACK: call_back,
    JobKind.FILE_SENT_MAIL: file_sent_copy,
}
_ONE_TRANSACTION: dict[JobKind, Callable[[AppContext, Transaction, Job], None]] = {
    JobKind.WATCH_APPROVAL: watch_approval,
    JobKind.WATCH_QUESTION: watch_question,
    JobKind.WATCH_DEADLINE: watch_deadline,
    JobKind.RUN_SCHEDULE: run_schedule,
    JobKind.RELEASE_BUDGET: release_for_new_period,
    JobKind.OPEN_MAIL_THREAD: continue_under_post,
    JobKind.WAKE_GOAL: wake,
}
MISSION_WORK = (JobKind.RUN_MISSION, JobKind.RESUME_AFTER_APPROVAL, JobKind.APPLY_EDIT)
"""Any process may run these. The rest may need the chats, and belong to the leader."""
_INSTEAD = {
    JobKind.WATCH_APPROVAL: "Decide the approval, or stop its mission.",
    JobKind.WATCH_QUESTION: "Answer the question, or stop its mission.",
    JobKind.WATCH_DEADLINE: "Mark the deadline as done on its card.",
    JobKind.RUN_SCHEDULE: "Pause or delete the schedule.",
    JobKind.WAKE_GOAL: "Stop the goal.",
    JobKind.RELEASE_BUDGET: "Grant more budget, or stop the mission.",
}


def make_runner(
    ctx: AppContext, kinds: Collection[JobKind] = tuple(JobKind), runner: type[Runner] = Runner
) -> Runner:
    async def perform(job: Job) -> None:
        WORKING_ON.set(job.subject)
        attempt = Attempt(ctx=ctx, job=job, person="", crew="")
        if job.kind in _ONE_TRANSACTION:
            await attempt.finish(_ONE_TRANSACTION[job.kind], job)
        for_job, left_open = ctx, False
        if job.kind in MISSION_WORK:
            for_job, left_open = await ctx.read(_before_mission_work, job)
        if job.attempt > 1 or left_open:
            await attempt.write(_note_interruption, job)
        await _LONG[job.kind](for_job, job)

    return runner(ctx.db, perform, partial(_give_up, ctx), ctx.settings.limits.concurrency, kinds)


def _give_up(ctx: AppContext, tx: Transaction, job: Job, error: Exception) -> str:
    cause = tr("something went wrong on my side ({kind})", kind=type(error).__name__)
    remedy = tr("An admin can find the details in the log.")
    if isinstance(error, KeepsCrashing):
        cause = tr("I went down each time I worked on this, so it was set aside")
        remedy = tr(
            "It may need more memory than there is. Make it smaller, or ask an admin to look."
        )
    if item := tx.inbox.get(job.subject):
        close_lost_calls(ctx, tx, item.id)
        fail_triage(ctx, tx, item, cause, remedy)
    elif tx.missions.get(job.subject):
        fail_mission(ctx, tx, job.subject, cause, remedy)
    elif job.kind == JobKind.RUN_SCHEDULE:
        schedule = tx.schedules.need(schedule_id_in(job.subject))
        if schedule.status == ScheduleStatus.ACTIVE:
            pause_and_tell(ctx, tx, schedule, tr("It could not start: {cause}.", cause=cause))
    else:
        text = tr(
            "Background job {id} ({kind}) failed: {cause}.\n`countersign jobs retry {id}` runs it "
            "again.",
            id=job.id,
            kind=job.kind.lower(),
            cause=cause,
        )
        tell_admins(ctx, tx, say(*with_commands(text)))
    return ctx.services.masker.mask(f"{type(error).__name__}: {error}")[:500]


def _before_mission_work(ctx: AppContext, tx: Transaction, job: Job) -> tuple[AppContext, bool]:
    # Jobs that a process keeps for itself, such as a replay's, have their own rules.
    if ctx.db.shared and not ctx.db.holder:
        log.info("Working on it here.")
        ctx = with_shared_config(ctx, tx)
    return ctx, _left_open(tx, job)


def _left_open(tx: Transaction, job: Job) -> bool:
    """Another job of the same mission can overtake the one that was interrupted."""
    tools = {"mission_id": job.subject, "status": CallStatus.STARTED}
    models = {"log": job.subject, "status": CallStatus.STARTED}
    tx.read_ahead(tx.tool_calls.ahead("", 1, **tools), tx.model_calls.ahead("", 1, **models))
    return bool(tx.tool_calls.first("", **tools) or tx.model_calls.first("", **models))


def _note_interruption(ctx: AppContext, tx: Transaction, job: Job) -> None:
    tx.log(job.subject, f"Going on after an interruption, in attempt {job.attempt}.")
    close_lost_calls(ctx, tx, job.subject)
    close_lost_tool_calls(tx, job.subject)


def find_job(tx: Transaction, job_id: int) -> Job:
    job = tx.jobs.get(job_id) if 0 < job_id < 2**31 else None
    if job is None:
        raise Refusal(f"There is no job {job_id}. `countersign jobs list` shows them.")
    return job


def was_retried(tx: Transaction, job: Job) -> bool:
    """A failed job stays failed when its work goes on in another."""
    if job.kind in MISSION_WORK:
        return bool(tx.missions.count(parent=job.subject, relation=AGAIN))
    later = {"subject": job.subject, "id": AtLeast(job.id + 1)}
    return job.kind == JobKind.TRIAGE_INBOX and bool(tx.jobs.count(**later))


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
        retry_triage(ctx, tx, actor, job.subject)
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
            text = tr("{name} cancelled this request. Nothing was started.", name=actor.person.name)
            post(ctx, tx, thread_of(item), say(text))


def _note(tx: Transaction, kind: str, actor: Actor, job: Job) -> None:
    details = {"job": job.id, "kind": job.kind, "subject": job.subject}
    record_for_gateway(tx, kind, details | {"by": actor.person.id, "door": actor.door})


def adopt_jobs(ctx: AppContext, tx: Transaction, job_ids: Collection[int]) -> None:
    """Reserve jobs for this process, unless a runner has taken them in the meantime."""
    unclaimed = {"id": tuple(job_ids), "status": JobStatus.QUEUED, "holder": None}
    tx.jobs.change({"holder": ctx.db.holder}, **unclaimed)
