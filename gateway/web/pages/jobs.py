"""The queue: attempts and errors, retry and cancel."""

from core.contracts.context import AppContext
from core.records.schedules import schedule_id_in
from core.runtime.jobs import cancel_job, retry_job, was_retried
from core.schedules.lookup import CONFIRMED
from gateway.web.handlers import Answer, Page, PageRequest, Redirect, int_or_zero, not_found
from gateway.web.listing import paged, window_of
from storage.queries.pages import jobs_page, work_stamp
from storage.statuses import JobKind, JobStatus
from storage.tables.jobs import Job
from storage.transaction import Transaction

_ACTIONS = {"retry": retry_job, "cancel": cancel_job}


def _page_of_subject(tx: Transaction, job: Job) -> str:
    if job.kind == JobKind.RUN_SCHEDULE:
        schedule = tx.schedules.first(id=schedule_id_in(job.subject), status=CONFIRMED)
        return f"/schedules/{schedule.id}" if schedule else ""
    if job.kind == JobKind.WATCH_APPROVAL:
        return f"/approvals/{job.subject}" if tx.approvals.get(job.subject) else ""
    mission = tx.missions.get(job.subject) or tx.missions.first(inbox_id=job.subject)
    return f"/missions/{mission.id}" if mission else ""


def show(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    where = {"status": request.query("status"), "kind": request.query("kind")}
    rows = jobs_page(tx, window_of(request), subject=request.query("q").lower(), **where)
    counted = (JobStatus.RUNNING, JobStatus.QUEUED, JobStatus.FAILED)
    values = {
        "stamp": work_stamp(tx),
        "page": paged(
            request,
            rows,
            lambda job: (
                job,
                _page_of_subject(tx, job),
                job.status == JobStatus.FAILED and was_retried(tx, job),
            ),
        ),
        "counts": {status: tx.jobs.count(status=status) for status in counted},
        "statuses": list(JobStatus),
        "kinds": list(JobKind),
        "now": tx.now,
    }
    return Page("jobs.html", values)


def act(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    action = _ACTIONS.get(request.posted("action"))
    if action is None:
        raise not_found("action")
    return Redirect("/jobs", action(ctx, tx, request.actor, int_or_zero(request.posted("job"))))
