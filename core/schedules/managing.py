"""Run now, pause, resume and delete, through any door."""

from core.audit import record, record_for_gateway
from core.desk import Desk
from core.errors import Refusal
from core.people.identity import Actor
from core.schedules.cards import redraw_cards
from core.schedules.clock import halt, wake_followers, wind
from core.schedules.finding import managed_schedule, when_of
from core.schedules.runs import check_runnable, obstacle, start_run
from core.schedules.when import next_after
from storage.statuses import ScheduleStatus
from storage.tables.missions import Mission
from storage.tables.schedules import Schedule
from storage.transaction import Transaction


def run_now(desk: Desk, tx: Transaction, actor: Actor, schedule_id: str) -> Mission:
    """One more run. The due times stay as they are."""
    schedule = managed_schedule(tx, actor, schedule_id, "run")
    crew = check_runnable(desk, tx, schedule)
    if reason := obstacle(tx, schedule):
        raise Refusal(f"{reason} Try again when that is over.")
    mission = start_run(desk, tx, schedule, crew, None, "asked")
    details = {"person": actor.person.id, "name": actor.person.name, "door": actor.door}
    record(tx, mission.id, "schedule.run_asked", details | {"schedule": schedule.id})
    return mission


def pause_schedule(desk: Desk, tx: Transaction, actor: Actor, schedule_id: str) -> Schedule:
    schedule = managed_schedule(tx, actor, schedule_id, "pause")
    if schedule.status != ScheduleStatus.ACTIVE:
        raise Refusal(f"Schedule {schedule.id} is {schedule.status.lower()} already.")
    wake_followers(tx, schedule)
    paused = halt(tx, schedule, ScheduleStatus.PAUSED, f"Paused by {actor.person.name}")
    return announce(desk, tx, actor, paused, "paused")


def resume_schedule(desk: Desk, tx: Transaction, actor: Actor, schedule_id: str) -> Schedule:
    """Due times that passed during the pause are not made up for."""
    schedule = managed_schedule(tx, actor, schedule_id, "resume")
    if schedule.status != ScheduleStatus.PAUSED:
        raise Refusal(f"Schedule {schedule.id} is {schedule.status.lower()}, not paused.")
    if next_after(when_of(schedule), tx.now) is None:
        raise Refusal("Its time passed during the pause. Run it now, or make a new schedule.")
    check_runnable(desk, tx, schedule)
    tx.schedules.update(schedule.id, failures=0)
    return announce(desk, tx, actor, wind(tx, schedule), "resumed")


def delete_schedule(desk: Desk, tx: Transaction, actor: Actor, schedule_id: str) -> Schedule:
    """Its missions and their receipts stay."""
    schedule = managed_schedule(tx, actor, schedule_id, "delete")
    wake_followers(tx, schedule)
    return announce(desk, tx, actor, halt(tx, schedule, ScheduleStatus.DELETED), "deleted")


def announce(desk: Desk, tx: Transaction, actor: Actor, schedule: Schedule, done: str) -> Schedule:
    """Put what the actor has done on the schedule's cards, and on the record."""
    redraw_cards(desk, tx, schedule, f"{done.capitalize()} by {actor.person.name}")
    details = {"schedule": schedule.id, "person": actor.person.id, "door": actor.door}
    record_for_gateway(tx, f"schedule.{done}", details)
    return schedule
