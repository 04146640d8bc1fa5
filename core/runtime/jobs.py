"""The function behind each kind of job."""

import logging
from collections.abc import Awaitable, Callable, Collection
from contextvars import ContextVar

from core.contracts.context import AppContext
from core.engine.dispatch import dispatch
from core.engine.orchestrator import apply_edit, run_mission
from core.inbox.triage import fail_triage, triage_inbox
from core.knowledge.skills.store import write_skill
from core.learning.memories import learn_from_mission
from core.missions.approval_timers import watch_approval
from core.missions.budget_holds import release_for_new_period
from core.missions.deadlines import watch_deadline
from core.missions.ending import fail_mission
from core.models.calls import close_lost_calls
from core.records.tool_calls import close_lost_tool_calls
from core.runtime.shared_config import with_shared_config
from core.schedules.runs import run_schedule
from core.services.approval_requests import call_back
from core.services.retention.cleanup import clean_up
from storage.runner import Runner, check_attempt
from storage.statuses import CallStatus, JobKind
from storage.tables.jobs import Job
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
}
_ONE_TRANSACTION: dict[JobKind, Callable[[AppContext, Transaction, Job], None]] = {
    JobKind.WATCH_APPROVAL: watch_approval,
    JobKind.WATCH_DEADLINE: watch_deadline,
    JobKind.RUN_SCHEDULE: run_schedule,
    JobKind.RELEASE_BUDGET: release_for_new_period,
}
MISSION_WORK = (JobKind.RUN_MISSION, JobKind.RESUME_AFTER_APPROVAL, JobKind.APPLY_EDIT)
"""Any process may run these. The rest may need the chats, and belong to the leading gateway."""


def make_runner(
    ctx: AppContext, kinds: Collection[JobKind] = tuple(JobKind), runner: type[Runner] = Runner
) -> Runner:
    async def perform(job: Job) -> None:
        WORKING_ON.set(job.subject)
        if job.kind in _ONE_TRANSACTION:
            await ctx.write(_in_one_transaction, job)
            return
        mission, for_job = job.kind in MISSION_WORK, ctx
        # Jobs that a process keeps for itself, such as a replay's, have their own rules.
        if mission and ctx.db.shared and not ctx.db.holder:
            log.info("Working on it here.")
            for_job = await ctx.read(with_shared_config)
        if job.attempt > 1 or (mission and await ctx.read(_left_open, job)):
            await ctx.write(_note_interruption, job)
        await _LONG[job.kind](for_job, job)

    def give_up(tx: Transaction, job: Job, error: Exception) -> str:
        cause = f"a fault in the gateway ({type(error).__name__})"
        remedy = "The gateway's log has the details."
        if item := tx.inbox.get(job.subject):
            close_lost_calls(ctx, tx, item.id)
            fail_triage(ctx, tx, item, cause, remedy)
        elif tx.missions.get(job.subject):
            fail_mission(ctx, tx, job.subject, cause, remedy)
        return ctx.services.masker.mask(f"{type(error).__name__}: {error}")[:500]

    return runner(ctx.db, perform, give_up, ctx.settings.limits.concurrency, kinds)


def _in_one_transaction(ctx: AppContext, tx: Transaction, job: Job) -> None:
    check_attempt(tx, job)
    _ONE_TRANSACTION[job.kind](ctx, tx, job)


def _left_open(ctx: AppContext, tx: Transaction, job: Job) -> bool:
    """Another job of the same mission can overtake the one that was interrupted."""
    return bool(
        tx.tool_calls.count(mission_id=job.subject, status=CallStatus.STARTED)
        or tx.model_calls.count(log=job.subject, status=CallStatus.STARTED)
    )


def _note_interruption(ctx: AppContext, tx: Transaction, job: Job) -> None:
    check_attempt(tx, job)
    tx.log(job.subject, f"Going on after an interruption, in attempt {job.attempt}.")
    close_lost_calls(ctx, tx, job.subject)
    close_lost_tool_calls(tx, job.subject)
