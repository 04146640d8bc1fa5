"""countersign jobs"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.cli.shell import (
    AsJson,
    Limit,
    WithStatus,
    at_the_desk,
    instant,
    new_app,
    print_facts,
    print_json,
    print_listing,
    status_filter,
    tell,
)
from storage.statuses import JobStatus

if TYPE_CHECKING:
    from core.desk import Desk
    from storage.tables.jobs import Job

app = new_app("List, retry and cancel background jobs.")

Id = Annotated[int, typer.Argument(metavar="ID")]


def _row(desk: "Desk", job: "Job") -> dict[str, Any]:
    return {
        "id": job.id,
        "status": job.status,
        "kind": job.kind,
        "subject": job.subject,
        "attempts": job.attempt,
        "failures": job.failures,
        "created_at": instant(desk, job.created_at),
        "run_at": instant(desk, job.run_at),
        "ended_at": instant(desk, job.ended_at),
        "error": job.error,
    }


@app.command("list")
def list_jobs(status: WithStatus = "", limit: Limit = None, as_json: AsJson = False) -> None:
    """Every job, newest first. Reminders and schedules wait here as queued jobs."""
    where = status_filter(JobStatus, status)
    with at_the_desk() as (desk, tx, _):
        rows = [_row(desk, job) for job in tx.jobs.all("-id", limit, **where)]
    columns = ["id", "status", "kind", "subject", "attempts", "run_at", "error"]
    print_listing(rows, columns, as_json, "There are no jobs to list.")


@app.command()
def show(
    job_id: Id,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """One job, with its last error."""
    from core.job_control import find_job

    with at_the_desk() as (desk, tx, _):
        row = _row(desk, find_job(tx, job_id))
    if as_json:
        print_json(row)
    else:
        print_facts({name.capitalize().replace("_", " "): value for name, value in row.items()})


@app.command()
def retry(job_id: Id) -> None:
    """Do a failed job's work again. A mission goes on as a new, linked mission."""
    from core.job_control import retry_job

    with at_the_desk(writing=True) as (desk, tx, actor):
        outcome = retry_job(desk, tx, actor, job_id)
    tell(outcome)


@app.command()
def cancel(job_id: Id) -> None:
    """Cancel a job, which stops its mission or withdraws its request."""
    from core.job_control import cancel_job

    with at_the_desk(writing=True) as (desk, tx, actor):
        outcome = cancel_job(desk, tx, actor, job_id)
    tell(outcome)
