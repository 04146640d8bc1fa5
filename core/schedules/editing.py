"""Changing a schedule through a form, where saving is the confirmation."""

from core.desk import Desk
from core.errors import Refusal
from core.missions.starting import find_crew
from core.people.identity import Actor
from core.schedules.clock import wind
from core.schedules.finding import KEPT, managed_schedule, origin_of, when_of
from core.schedules.managing import announce
from core.schedules.proposing import LONGEST_TASK, read_when, stored
from core.schedules.runs import check_runnable
from core.schedules.wishes import Wish
from storage.statuses import ScheduleStatus
from storage.tables.schedules import Schedule
from storage.transaction import Transaction


def edit_schedule(
    desk: Desk, tx: Transaction, actor: Actor, schedule_id: str, wish: Wish
) -> Schedule:
    """Takes the wish's task, crew and silence, and its timing unless that is blank."""
    old = managed_schedule(tx, actor, schedule_id, "change")
    if old.status not in KEPT:
        raise Refusal(f"Schedule {old.id} is finished. Make a new one instead.")
    task = desk.masker.mask(wish.task.strip())
    if not 0 < len(task) <= LONGEST_TASK:
        raise Refusal(f"Say what each run is to do, in at most {LONGEST_TASK:,} characters.")
    crew = find_crew(desk, tx, wish.crew, origin_of(tx, old))
    tx.schedules.update(old.id, text=task, crew=crew.name, quiet=wish.quiet)
    if retimed := bool(wish.when.strip()):
        when = read_when(desk, tx, actor, wish.when, when_of(old).zone.key)
        tx.schedules.update(old.id, when=stored(when))
    new = tx.schedules.need(old.id)
    check_runnable(desk, tx, new)
    if retimed and new.status == ScheduleStatus.ACTIVE:
        new = wind(tx, new)
    return announce(desk, tx, actor, new, "changed")
