"""Queued work, schedules and goals. Whatever waits for the clock is a job that runs later."""

from datetime import datetime

from storage.schema import Json, table
from storage.statuses import GoalStatus, JobKind, JobStatus, ScheduleStatus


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
    crashes: int = 0
    """Attempts in which the process died. One that is under way counts until it ends."""
    holder: str | None = None
    """The runner that has claimed it, or for which it is reserved."""
    error: str | None = None
    run_at: datetime
    created_at: datetime
    ended_at: datetime | None = None


@table("schedules", indexes=["owner status", "room root", "status"])
class Schedule:
    id: str
    owner: str
    crew: str
    """Empty for a reminder, which only posts its text."""
    text: str
    quotes: str | None = None
    """A blob of what the request quoted or forwarded."""
    when: Json
    """Empty while a proposal waits to hear its owner's time zone."""
    phrase: str | None = None
    """The timing in words, kept only during that wait."""
    addresses: list[str]
    origin: str
    """The address whose settings apply: where it was made, or else its first."""
    room: str
    root: str
    """`room` and `root` are the thread where it was made. Empty from the command line."""
    private: bool
    quiet: bool = False
    """With nothing to report, it posts nothing."""
    input_from: str | None = None
    replaces: str | None = None
    """Set on a proposed change of another schedule."""
    status: ScheduleStatus
    pause_reason: str | None = None
    failures: int = 0
    results: list[str]
    """The latest missions that had something to report, or that a watch compares with.

    Newest first.
    """
    next_due: datetime | None = None
    created_at: datetime


@table("schedule_runs", unique=["schedule due_at"])
class ScheduleRun:
    id: int = 0
    schedule: str
    due_at: datetime | None
    """None for a run that somebody asked for, or that a wrong clock started early."""
    outcome: str
    """One of on_time, late, asked, early, stale and overlap. The last two have no mission.

    Nor has a reminder, whose outcome becomes done or snoozed.
    """
    mission_id: str | None = None


@table("goals", indexes=["room root", "status"])
class Goal:
    """Its words are in the log of the message that set it, and are erased with that."""

    id: str
    owner: str
    inbox_id: str
    last_turn: str
    """The inbox item whose log says whom it waits for."""
    address: str
    room: str
    root: str
    private: bool
    status: GoalStatus
    steps_in_a_row: int = 0
    """Those that followed each other with no wait and no word from anybody."""
    created_at: datetime
    began_at: datetime
    """Its budget counts from here."""
    waiting_since: datetime
    wake_at: datetime | None = None
    ends_at: datetime
