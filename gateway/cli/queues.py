"""countersign jobs, and countersign outbox"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from core.base.wording import counted
from gateway.cli.common import (
    AsJson,
    AsJsonObject,
    Limit,
    WithStatus,
    app_transaction,
    instant,
    new_app,
    run_use_case,
    status_filter,
)
from gateway.console import print_facts, print_json, print_listing, tell
from storage.statuses import JobStatus, OutboxStatus

if TYPE_CHECKING:
    from core.contracts.context import AppContext
    from storage.tables.jobs import Job

jobs = new_app("List, retry and cancel background jobs.")

Id = Annotated[int, typer.Argument(metavar="ID")]
outbox = new_app("See what was not delivered, and send it again.")


def _row(ctx: "AppContext", job: "Job") -> dict[str, Any]:
    return {
        "id": job.id,
        "status": job.status,
        "kind": job.kind,
        "subject": job.subject,
        "attempts": job.attempt,
        "failures": job.failures,
        "created_at": instant(ctx, job.created_at),
        "run_at": instant(ctx, job.run_at),
        "ended_at": instant(ctx, job.ended_at),
        "error": job.error,
    }


@jobs.command("list")
def list_jobs(status: WithStatus = "", limit: Limit = None, as_json: AsJson = False) -> None:
    """Every job, newest first. Reminders and schedules wait here as queued jobs."""
    where = status_filter(JobStatus, status)
    with app_transaction() as (ctx, tx, _):
        rows = [_row(ctx, job) for job in tx.jobs.all("-id", limit, **where)]
    columns = ["id", "status", "kind", "subject", "attempts", "run_at", "error"]
    print_listing(rows, columns, as_json, "There are no jobs to list.")


@jobs.command()
def show(job_id: Id, as_json: AsJsonObject = False) -> None:
    """One job, with its last error."""
    from core.runtime.job_control import find_job

    with app_transaction() as (ctx, tx, _):
        row = _row(ctx, find_job(tx, job_id))
    if as_json:
        print_json(row)
    else:
        print_facts({name.capitalize().replace("_", " "): value for name, value in row.items()})


@jobs.command()
def retry(job_id: Id) -> None:
    """Do a failed job's work again. A mission goes on as a new, linked mission."""
    from core.runtime.job_control import retry_job

    tell(run_use_case(retry_job, job_id))


@jobs.command()
def cancel(job_id: Id) -> None:
    """Cancel a job, which stops its mission or withdraws its request."""
    from core.runtime.job_control import cancel_job

    tell(run_use_case(cancel_job, job_id))


@outbox.command("list")
def list_posts(status: WithStatus = "", limit: Limit = None, as_json: AsJson = False) -> None:
    """The posts that are pending or have failed, newest first."""
    undelivered = {"status": (OutboxStatus.PENDING, OutboxStatus.FAILED)}
    where = status_filter(OutboxStatus, status) or undelivered
    with app_transaction() as (ctx, tx, _):
        rows = [
            {
                "id": item.id,
                "status": item.status,
                "to": item.address,
                "mission": item.mission_id,
                "attempts": item.attempts,
                "created_at": instant(ctx, item.created_at),
                "error": item.error,
            }
            for item in tx.outbox.all("-id", limit, **where)
        ]
    columns = ["id", "status", "to", "mission", "attempts", "created_at", "error"]
    empty = "No post has that status." if status else "Nothing waits to be delivered."
    print_listing(rows, columns, as_json, empty)


@outbox.command("retry")
def retry_posts() -> None:
    """Send the missions' failed posts again."""
    from core.outbox.outcomes import retry_failed

    with app_transaction(writing=True) as (ctx, tx, _):
        count = retry_failed(ctx, tx)
    tell(f"{counted(count, 'post')} will be sent again." if count else "No mission's post failed.")
