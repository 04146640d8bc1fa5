"""What a schedule keeps of its runs, and how it pauses when they keep failing."""

from core.audit import record_for_gateway
from core.chat.addresses import Thread
from core.chat.cards import say
from core.desk import Desk
from core.outbox.queue import direct_threads, post
from core.people.identity import person_by_id
from core.schedules.cards import redraw_cards, resume_button
from core.schedules.clock import halt, wake_followers
from core.schedules.finding import origin_of, subject_of
from core.wording import counted, excerpt
from storage.statuses import MissionStatus, ScheduleStatus
from storage.tables.missions import Mission
from storage.tables.schedules import Schedule
from storage.transaction import Transaction

RESULTS_KEPT = 5


def note_outcome(desk: Desk, tx: Transaction, mission: Mission) -> None:
    """For a scheduled mission that has just ended."""
    schedule_id = str(mission.schedule)
    schedule = tx.schedules.need(schedule_id)
    wake_followers(tx, schedule)
    if mission.status == MissionStatus.COMPLETED:
        reported = [mission.id] if tx.deliverables.count(mission_id=mission.id) else []
        results = [*reported, *schedule.results][:RESULTS_KEPT]
        tx.schedules.update(schedule.id, failures=0, results=results)
    elif mission.status == MissionStatus.FAILED:
        failures = schedule.failures + 1
        tx.schedules.update(schedule.id, failures=failures)
        if (
            schedule.status == ScheduleStatus.ACTIVE
            and failures >= desk.rules.schedules.pause_after
        ):
            reason = f"{counted(failures, 'run')} in a row failed; the last was {mission.id}."
            pause_and_tell(desk, tx, schedule, reason)


def pause_and_tell(desk: Desk, tx: Transaction, schedule: Schedule, reason: str) -> None:
    """Its owner hears of it, and so does the chat where it was made."""
    redraw_cards(desk, tx, halt(tx, schedule, ScheduleStatus.PAUSED, reason))
    record_for_gateway(tx, "schedule.paused", {"schedule": schedule.id, "reason": reason})
    card = say(
        f"Schedule {schedule.id} is paused: {excerpt(schedule.text)}\n"
        f"{reason} It will not run until it is resumed.",
        buttons=(resume_button(schedule),),
    )
    origin, owner = origin_of(tx, schedule), person_by_id(desk, tx, schedule.owner)
    direct = [] if schedule.private else direct_threads(desk, tx, owner, prefer=origin.platform)
    for thread in dict.fromkeys([Thread(origin), *direct]):
        post(desk, tx, thread, card, subject=subject_of(schedule.id))
