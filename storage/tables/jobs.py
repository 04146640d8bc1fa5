"""Queued background work. A job that runs later is how anything waits for the clock."""

from datetime import datetime

from storage.schema import Json, table
from storage.statuses import JobKind, JobStatus


@table("jobs", indexes=["status run_at", "subject status"])
class Job:
    id: int = 0
    kind: JobKind
    subject: str
    """The id of what it works on. One job runs for a subject at a time."""
    details: Json | None = None
    person: str | None = None
    """Whose work it is, so that nobody takes every slot."""
    rank: int = 1
    """Of the jobs that are due, lower ranks go first."""
    status: JobStatus = JobStatus.QUEUED
    attempt: int = 0
    failures: int = 0
    holder: str | None = None
    """The runner that has claimed it, or for which it is reserved."""
    error: str | None = None
    run_at: datetime
    created_at: datetime
    ended_at: datetime | None = None
