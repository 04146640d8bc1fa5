"""A schedule as people see it."""

from datetime import datetime

from core.base.audit import record_for_gateway
from core.base.wording import listing, moment
from core.contracts.addresses import Address, Thread
from core.contracts.cards import Button, Card, Fields
from core.contracts.context import AppContext
from core.outbox.queue import post, redraw
from core.people.identity import Actor, name_of
from core.people.places import place_words
from core.records.schedules import schedule_subject
from core.schedules.lookup import addresses_of, delivery_problems, when_of
from core.schedules.when import When, describe, next_after
from storage.statuses import ScheduleStatus
from storage.tables.jobs import Schedule
from storage.transaction import Transaction

_RUNS_SHOWN = 3
_TITLES = {
    ScheduleStatus.PROPOSED: "Schedule this?",
    ScheduleStatus.ACTIVE: "Scheduled",
    ScheduleStatus.PAUSED: "Schedule paused",
    ScheduleStatus.FINISHED: "Schedule finished",
    ScheduleStatus.DELETED: "Schedule deleted",
}


def timing(when: When) -> str:
    return f"{describe(when)} ({when.zone.key})"


def coming_runs(when: When, after: datetime, count: int) -> list[datetime]:
    runs: list[datetime] = []
    while len(runs) < count and (run := next_after(when, runs[-1] if runs else after)):
        runs.append(run)
    return runs


def run_time(instant: datetime, when: When, now: datetime) -> str:
    """With the year, if it is not plain which one is meant."""
    words = moment(instant, when.zone)
    far = abs(instant - now).days > 180
    return words.replace(",", f" {instant.astimezone(when.zone).year},", 1) if far else words


def places(tx: Transaction, schedule: Schedule, to: Thread | None = None) -> str:
    def words(place: Address) -> str:
        if to and place == to.address:
            return "here"
        return place_words(tx, place)

    return listing(map(words, addresses_of(tx, schedule)))


def facts(ctx: AppContext, tx: Transaction, schedule: Schedule, to: Thread | None = None) -> Fields:
    when = when_of(schedule)
    old = tx.schedules.need(schedule.replaces or schedule.id)
    pairs = [("When", timing(when))]
    if old.when != schedule.when:
        pairs.append(("Until now", timing(when_of(old))))
    runs = [run_time(run, when, tx.now) for run in coming_runs(when, tx.now, _RUNS_SHOWN)]
    if runs and schedule.status in (ScheduleStatus.PROPOSED, ScheduleStatus.ACTIVE):
        pairs.append(("Next runs" if len(runs) > 1 else "Next run", " · ".join(runs)))
    pairs += [("Task", schedule.text), ("Crew", schedule.crew)]
    pairs.append(("Goes to", places(tx, schedule, to)))
    if old.addresses != schedule.addresses:
        pairs.append(("Instead of", places(tx, old, to)))
    if problems := delivery_problems(ctx, tx, schedule):
        pairs.append(("Undelivered", "\n".join(f"{at}: {why}" for at, why in problems.items())))
    if schedule.input_from:
        pairs.append(("Input", f"the latest result of schedule {schedule.input_from}"))
    if schedule.quotes:
        pairs.append(("Also reads", "the messages that the request quoted or stood under"))
    if schedule.quiet:
        pairs.append(("With nothing to report", "stays silent"))
    return Fields(tuple(pairs))


def run_button(schedule: Schedule) -> Button:
    return Button(f"schedule_run:{schedule.id}", "Run now")


def resume_button(schedule: Schedule) -> Button:
    return Button(f"schedule_resume:{schedule.id}", "Resume", "primary")


def _buttons(schedule: Schedule) -> tuple[Button, ...]:
    delete = Button(f"schedule_delete:{schedule.id}", "Delete", "danger")
    match schedule.status:
        case ScheduleStatus.PROPOSED:
            confirm = Button(f"schedule_confirm:{schedule.id}", "Confirm", "primary")
            return confirm, Button(f"schedule_cancel:{schedule.id}", "Cancel")
        case ScheduleStatus.ACTIVE:
            return run_button(schedule), Button(f"schedule_pause:{schedule.id}", "Pause"), delete
        case ScheduleStatus.PAUSED:
            return run_button(schedule), resume_button(schedule), delete
    return ()


def schedule_card(
    ctx: AppContext, tx: Transaction, schedule: Schedule, to: Thread, news: str = ""
) -> Card:
    if schedule.status == ScheduleStatus.PROPOSED:
        news = f"Nothing {'changes' if schedule.replaces else 'is scheduled'} until you confirm."
    owned = f"Schedule {schedule.replaces or schedule.id} · for {name_of(tx, schedule.owner)}"
    return Card(
        title="Change this schedule?" if schedule.replaces else _TITLES[schedule.status],
        blocks=(facts(ctx, tx, schedule, to),),
        footer=tuple((line,) for line in (news or schedule.pause_reason, owned) if line),
        buttons=_buttons(schedule),
    )


def post_card(ctx: AppContext, tx: Transaction, schedule: Schedule, to: Thread) -> None:
    post(ctx, tx, to, schedule_card(ctx, tx, schedule, to), subject=schedule_subject(schedule.id))


def redraw_cards(ctx: AppContext, tx: Transaction, schedule: Schedule, news: str = "") -> None:
    redraw(
        ctx,
        tx,
        schedule_subject(schedule.id),
        lambda _, to: schedule_card(ctx, tx, schedule, to, news),
    )


def announce(
    ctx: AppContext, tx: Transaction, actor: Actor, schedule: Schedule, done: str
) -> Schedule:
    """Put what the actor has done on the schedule's cards, and on the record."""
    redraw_cards(ctx, tx, schedule, f"{done.capitalize()} by {actor.person.name}")
    details = {"schedule": schedule.id, "person": actor.person.id, "door": actor.door}
    record_for_gateway(tx, f"schedule.{done}", details)
    return schedule
