"""A thread's goal, and how whatever happens in that thread wakes it."""

from datetime import datetime, timedelta

from core.contracts.addresses import Address, Thread
from core.records.content import is_crew_work
from core.records.threads import missions_in
from storage.statuses import LIVE, GoalStatus, JobKind, JobStatus
from storage.tables.jobs import Goal
from storage.tables.missions import CHILD, Mission
from storage.transaction import Transaction

GOAL_TURN = "goal turn"
"""In an inbox item's `crew`, where no crew can have it: the goal's planner reads this item."""
BY_TIME, BY_STEP, BY_MAIL, BY_RESUMING = "time", "step", "mail", "resuming"
BY_ERASING = "erasing"
_STILL_MEANT = timedelta(days=1)


def goal_subject(goal_id: str) -> str:
    return f"goal:{goal_id}"


def question_subject(goal_id: str) -> str:
    return f"{goal_subject(goal_id)}:asks"


def goal_just_heard_from(tx: Transaction, room: str) -> Goal | None:
    """One whose question or proposal is the last word in the chat, and not yet a day old."""
    for goal in tx.goals.all(room=room, status=(GoalStatus.PROPOSED, GoalStatus.OPEN)):
        last = tx.outbox.first("-id", room=room, droppable=False)
        subject = question_subject if goal.status == GoalStatus.OPEN else goal_subject
        if last and last.subject == subject(goal.id) and tx.now < last.created_at + _STILL_MEANT:
            return goal
    return None


def thread_of_goal(goal: Goal) -> Thread:
    return Thread(Address.parse(goal.address), goal.root)


def goal_in(tx: Transaction, thread: Thread) -> Goal | None:
    """The open one."""
    place = {"room": thread.address.room, "root": thread.root}
    return tx.goals.first(status=GoalStatus.OPEN, **place) if thread.root else None


def step_under_way(tx: Transaction, thread: Thread) -> Mission | None:
    here = missions_in(tx, thread)[::-1]
    return next((one for one in here if one.status in LIVE and is_crew_work(one)), None)


def is_asleep(tx: Transaction, thread: Thread) -> bool:
    """While a step is under way, what people write is about that step."""
    return goal_in(tx, thread) is not None and step_under_way(tx, thread) is None


def cancel_wake(tx: Transaction, goal: Goal) -> None:
    cancelled = {"status": JobStatus.CANCELLED, "ended_at": tx.now}
    tx.jobs.change(cancelled, subject=goal_subject(goal.id), status=JobStatus.QUEUED)


def sleep_until(tx: Transaction, goal: Goal, at: datetime) -> None:
    """An open goal always has such a job, so that nothing can leave it asleep for ever."""
    cancel_wake(tx, goal)
    tx.goals.update(goal.id, wake_at=(at := min(at, goal.ends_at)))
    tx.enqueue(JobKind.WAKE_GOAL, goal_subject(goal.id), at=at, details={"by": BY_TIME})


def wake_goal(tx: Transaction, thread: Thread, by: str) -> bool:
    """False if the thread has no open goal."""
    if goal := goal_in(tx, thread):
        tx.enqueue(JobKind.WAKE_GOAL, goal_subject(goal.id), details={"by": by})
    return goal is not None


def logs_of(tx: Transaction, goal: Goal) -> list[str]:
    """The messages and missions of its thread."""
    here = missions_in(tx, thread_of_goal(goal))
    children = tx.missions.all(parent=tuple(one.id for one in here), relation=CHILD)
    items = tx.inbox.all(room=goal.room, root=goal.root)
    return [*(one.id for one in (*here, *children)), *(item.id for item in items)]


def logs_of_open_goals(tx: Transaction) -> set[str]:
    return {log for goal in tx.goals.all(status=GoalStatus.OPEN) for log in logs_of(tx, goal)}


def stop_for_erasure(tx: Transaction, **which: object) -> None:
    """Stops those goals at once. Their threads hear of it from a job."""
    for goal in tx.goals.all("id", None, status=GoalStatus.OPEN, **which):
        cancel_wake(tx, goal)
        tx.enqueue(JobKind.WAKE_GOAL, goal_subject(goal.id), details={"by": BY_ERASING})
    pursued = (GoalStatus.PROPOSED, GoalStatus.OPEN)
    tx.goals.change({"status": GoalStatus.STOPPED}, status=pursued, **which)
