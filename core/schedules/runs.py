"""Each due time makes one mission or one recorded skip, as the schedule moves on."""

from contextlib import suppress
from datetime import datetime, timedelta

from core.base.audit import record_for_gateway
from core.base.errors import Refusal
from core.base.i18n import in_language, joined, recalled, tr, trn
from core.base.wording import excerpt, moment
from core.contracts.addresses import Thread
from core.contracts.cards import Mention, say
from core.contracts.channels import top_of
from core.contracts.context import AppContext
from core.contracts.crew import Crew
from core.contracts.events import Quote
from core.missions.start import create_mission, find_crew, start_mission
from core.outbox.health import why_unreachable
from core.outbox.queue import direct_threads, post, readable_threads
from core.people.identity import Person, person_by_id
from core.people.language import language_at
from core.people.permissions import may_ask
from core.records.content import Brief, latest_text
from core.records.observations import seen_before
from core.records.schedules import (
    RESULTS_KEPT,
    is_reminder,
    keeps_failing,
    reminder_subject,
    schedule_id_in,
    schedule_subject,
    wake_at,
    wake_followers,
)
from core.schedules.cards import (
    due_reminder_card,
    redraw_cards,
    resume_button,
    run_button,
    run_time,
)
from core.schedules.lookup import (
    addresses_of,
    is_outside,
    may_use,
    origin_of,
    reachable,
    stored,
    when_of,
)
from core.schedules.when import last_due, next_after, rewound
from storage.rows import Above, Not
from storage.runner import MAX_FAILURES
from storage.statuses import LIVE, ApprovalKind, JobStatus, MissionStatus, ScheduleStatus
from storage.tables.jobs import Job, Schedule, ScheduleRun
from storage.tables.missions import Mission
from storage.transaction import Erased, Transaction

LATE_AFTER = timedelta(minutes=2)
WAIT_FOR_INPUT = timedelta(minutes=10)
MOST_UNDECIDED = 3
# As in cron, a clock that goes back further was wrong, and a smaller step repeats no run.
_WRONG_CLOCK = timedelta(hours=3)


def run_schedule(ctx: AppContext, tx: Transaction, job: Job) -> None:
    schedule = tx.schedules.need(schedule_id_in(job.subject))
    if schedule.next_due is None:
        return
    due = last_due(when_of(schedule), schedule.next_due, tx.now)
    if keeps_failing(ctx, schedule):
        reason = trn("The last run failed.", "{n} runs in a row failed.", schedule.failures)
        pause_and_tell(ctx, tx, schedule, reason)
        wake_followers(tx, schedule)
    elif due is None:
        wake_at(tx, schedule, schedule.next_due)
    elif job.failures + 1 >= MAX_FAILURES:
        # Were this last attempt to fail too, the schedule would look active and never run again.
        pause_and_tell(ctx, tx, schedule, tr("A fault in the gateway kept it from starting."))
    elif until := _waits_until(ctx, tx, schedule, due):
        wake_at(tx, schedule, until)
    else:
        _take_turn(ctx, tx, schedule, due)
        if not tx.schedule_runs.first(
            schedule=schedule.id, due_at=due, outcome=("on_time", "late")
        ):
            wake_followers(tx, schedule)


def _waits_until(
    ctx: AppContext, tx: Transaction, schedule: Schedule, due: datetime
) -> datetime | None:
    if tx.now - due > ctx.settings.schedules.stale_after:
        return None
    # A single run has no later turn, so it waits where another would be skipped.
    if not when_of(schedule).repeats and reason_not_to_run(tx, schedule):
        return tx.now + timedelta(minutes=1)
    if not schedule.input_from or tx.now >= due + WAIT_FOR_INPUT:
        return None
    source = tx.schedules.need(schedule.input_from)
    about_to_run = source.next_due is not None and source.next_due <= tx.now
    if about_to_run or tx.missions.count(schedule=source.id, status=MissionStatus.RUNNING):
        return due + WAIT_FOR_INPUT
    return None


def _take_turn(ctx: AppContext, tx: Transaction, schedule: Schedule, due: datetime) -> None:
    try:
        crew = check_runnable(ctx, tx, schedule)
    except Refusal as refusal:
        pause_and_tell(ctx, tx, schedule, str(refusal))
        return
    moved = plan_next_run(tx, schedule)
    if moved.status == ScheduleStatus.FINISHED:
        redraw_cards(ctx, tx, moved)
    # After the clock was set back, a due time can come round again.
    if tx.schedule_runs.first(schedule=schedule.id, due_at=due):
        return
    outcome, label = "on_time", ""
    if tx.now - due > LATE_AFTER:
        time = moment(due, when_of(schedule).zone)
        outcome, label = "late", tr("Late: this was due {time}.", time=time)
    if due != schedule.next_due:
        label = _sentences(label, tr("It also stands for the earlier runs that were missed."))
    if crew is None:
        _remind(ctx, tx, schedule, due, outcome, label)
    elif reason := reason_not_to_run(tx, schedule):
        _skip(ctx, tx, moved, due, "overlap", reason)
    elif tx.now - due > ctx.settings.schedules.stale_after:
        _skip(ctx, tx, moved, due, "stale", tr("I was not running when it fell due."))
    else:
        start_run(ctx, tx, schedule, crew, due, outcome, label)


def _sentences(*parts: str) -> str:
    return joined(" ", filter(None, parts))


def _remind(
    ctx: AppContext, tx: Transaction, reminder: Schedule, due: datetime, outcome: str, note: str
) -> None:
    """However late. A single one goes to the thread where it was asked for, which explains it."""
    run = tx.schedule_runs.add(ScheduleRun(schedule=reminder.id, due_at=due, outcome=outcome))
    owner, sent = person_by_id(ctx, tx, reminder.owner), f"{reminder.id}.{run.id}"
    for thread in _threads(ctx, tx, reminder):
        if thread.address.room == reminder.room and not when_of(reminder).repeats:
            thread = Thread(thread.address, reminder.root)
        user = owner.user_on(thread.address.platform)
        named = Mention(user, owner.name) if user else owner.name
        card = due_reminder_card(reminder, sent, named, note)
        post(ctx, tx, thread, card, subject=reminder_subject(sent))


def check_runnable(ctx: AppContext, tx: Transaction, schedule: Schedule) -> Crew | None:
    """Its crew, or None for a reminder, if its owner could still ask for all of it today."""
    owner, origin = person_by_id(ctx, tx, schedule.owner), origin_of(tx, schedule)
    if not may_ask(ctx, tx, owner, Thread(origin)):
        lost = tr("{name} no longer has access. An admin can grant the member role.")
        raise Refusal(lost.format(name=owner.name))
    for address in addresses_of(tx, schedule):
        if not may_use(ctx, tx, owner, address, schedule.room, schedule.root):
            barred = tr(
                "{name} may not deliver to {address}. Write to me in that chat first, "
                "or ask an admin to make the schedule."
            )
            raise Refusal(barred.format(name=owner.name, address=str(address)))
        if is_outside(ctx, address) and not (schedule.crew and ctx.settings.mail):
            only = tr(
                "{address} is not under people, so it can get only a report that is approved "
                "and sent from one of the team's mailboxes."
            )
            raise Refusal(only.format(address=str(address)))
        if schedule.crew:
            find_crew(ctx, tx, schedule.crew, address)
    return find_crew(ctx, tx, schedule.crew, origin) if schedule.crew else None


def reason_not_to_run(tx: Transaction, schedule: Schedule) -> str | None:
    """Why another run must not start now."""
    live = tx.missions.all(schedule=schedule.id, status=LIVE)
    for mission in live:
        if tx.budget_holds.count(log=mission.id):
            return tr("The last run is waiting for more budget.")
        if mission.status != MissionStatus.WAITING_APPROVAL:
            return tr("The last run is still under way.")
    if len(live) >= MOST_UNDECIDED:
        return tr("{count} earlier runs are still waiting for a decision.", count=len(live))
    return None


def start_run(
    ctx: AppContext,
    tx: Transaction,
    schedule: Schedule,
    crew: Crew,
    due: datetime | None,
    outcome: str,
    label: str = "",
) -> Mission:
    quotes, inputs = [], []
    if schedule.quotes:
        with suppress(Erased):
            quotes = [Quote(*pair) for pair in tx.load_json(schedule.quotes)["quotes"]]
    if schedule.input_from:
        source = tx.schedules.need(schedule.input_from)
        gone = source.status == ScheduleStatus.DELETED
        if not gone and (results := _results(tx, source)):
            inputs.append(Quote(f"latest result of schedule {source.id}", results[0]))
        else:
            missing = (
                tr("Schedule {id} was deleted, so this ran without it.")
                if gone
                else tr("Schedule {id} has no result yet, so this ran without it.")
            )
            label = _sentences(label, missing.format(id=source.id))
    watched = filter(None, map(tx.missions.get, schedule.results if schedule.quiet else ()))
    outside = tuple(to.chat for to in addresses_of(tx, schedule) if is_outside(ctx, to))
    brief = Brief(
        mail_to=outside,
        approval=ApprovalKind.REPORT_EXPORT if outside and not crew.deliverable.approval else "",
        objective=schedule.text,
        request=schedule.text,
        quotes=(*quotes, *inputs),
        unvouched=tuple(quote.source for quote in inputs),
        origin=str(origin_of(tx, schedule)),
        previous="\n\n".join(_results(tx, schedule)),
        seen=seen_before(tx, list(watched), when_of(schedule).zone),
        label=in_language(label, language_at(ctx, tx, origin_of(tx, schedule))),
        # Whoever asks for a run is waiting for an answer.
        quiet=schedule.quiet and due is not None,
    )
    owner, threads = person_by_id(ctx, tx, schedule.owner), _threads(ctx, tx, schedule)
    mission = create_mission(
        ctx, tx, crew, brief, owner, threads, private=schedule.private, schedule=schedule.id
    )
    run = ScheduleRun(schedule=schedule.id, due_at=due, outcome=outcome, mission_id=mission.id)
    tx.schedule_runs.add(run)
    start_mission(ctx, tx, mission)
    _tell_if_out_of_reach(ctx, tx, schedule, owner)
    return mission


def _tell_if_out_of_reach(
    ctx: AppContext, tx: Transaction, schedule: Schedule, owner: Person
) -> None:
    """Posts for a platform that is switched off wait without failing. Its owner hears so once."""
    for address in addresses_of(tx, schedule):
        subject = f"unreachable:{schedule.id}:{address}"
        if (reason := why_unreachable(ctx, tx, address)) and not tx.outbox.first(subject=subject):
            kept = tr(
                "The reports of a schedule do not reach {address}. {reason} "
                "They are kept until then."
            )
            line = kept.format(address=str(address), reason=recalled(reason))
            card = say(line, "\n", tr("Schedule {id}", id=schedule.id))
            for thread in direct_threads(ctx, tx, owner):
                post(ctx, tx, thread, card, subject=subject)


def _results(tx: Transaction, schedule: Schedule) -> list[str]:
    texts = []
    for mission in filter(None, map(tx.missions.get, schedule.results)):
        with suppress(Erased):
            texts.append(latest_text(tx, mission))
    return list(filter(None, texts))[:RESULTS_KEPT]


def _threads(ctx: AppContext, tx: Transaction, schedule: Schedule) -> list[Thread]:
    owner = person_by_id(ctx, tx, schedule.owner)
    places = (reachable(tx, owner, address) for address in addresses_of(tx, schedule))
    threads = [top_of(ctx, to) for to in dict.fromkeys(places) if not is_outside(ctx, to)]
    return threads or _where_it_was_made(ctx, tx, schedule, owner)


def _where_it_was_made(
    ctx: AppContext, tx: Transaction, schedule: Schedule, owner: Person
) -> list[Thread]:
    origin = origin_of(tx, schedule)
    if is_outside(ctx, origin):
        return direct_threads(ctx, tx, owner)
    return readable_threads(ctx, tx, top_of(ctx, origin), owner)


def _skip(
    ctx: AppContext, tx: Transaction, schedule: Schedule, due: datetime, outcome: str, reason: str
) -> None:
    before = tx.schedule_runs.first("-id", schedule=schedule.id)
    tx.schedule_runs.add(ScheduleRun(schedule=schedule.id, due_at=due, outcome=outcome))
    if outcome == "overlap" and before and before.outcome == outcome:
        return
    when = when_of(schedule)
    skipped = (
        tr("Skipped the reminder due {time}: {task}")
        if is_reminder(schedule)
        else tr("Skipped the run due {time}: {task}")
    )
    lines = [skipped.format(time=run_time(due, when, tx.now), task=excerpt(schedule.text)), reason]
    if outcome == "overlap" and schedule.next_due:
        lines.append(tr("Runs go on once that is over."))
    elif schedule.next_due:
        lines.append(tr("The next run is {time}.", time=run_time(schedule.next_due, when, tx.now)))
    offered = not is_reminder(schedule) and (outcome == "stale" or not schedule.next_due)
    lines.append(tr("Schedule {id}", id=schedule.id))
    card = say(joined("\n", lines), buttons=(run_button(schedule),) if offered else ())
    for thread in _threads(ctx, tx, schedule):
        post(ctx, tx, thread, card)


def skip_due_runs(ctx: AppContext, tx: Transaction, schedule: Schedule, reason: str) -> None:
    if schedule.next_due and (due := last_due(when_of(schedule), schedule.next_due, tx.now)):
        moved = plan_next_run(tx, schedule)
        redraw_cards(ctx, tx, moved)
        if not tx.schedule_runs.first(schedule=schedule.id, due_at=due):
            _skip(ctx, tx, moved, due, "stale", reason)


def plan_next_run(tx: Transaction, schedule: Schedule) -> Schedule:
    """Set it for its next due time. With none left, it is finished."""
    due = next_after(when_of(schedule), tx.now)
    status = ScheduleStatus.ACTIVE if due else ScheduleStatus.FINISHED
    tx.schedules.update(schedule.id, status=status, next_due=due, pause_reason=None)
    _cancel_wake(tx, schedule)
    if due:
        wake_at(tx, schedule, due)
    return tx.schedules.need(schedule.id)


def rewind_schedules(ctx: AppContext, tx: Transaction, by: timedelta) -> None:
    """After the clock was set back, each goes on from its next due time by the new clock."""
    for old in tx.schedules.all(status=Not(ScheduleStatus.DELETED), phrase=None):
        tx.schedules.update(old.id, when=stored(rewound(when_of(old), tx.now)))
        schedule, coming = tx.schedules.need(old.id), {"schedule": old.id, "due_at": Above(tx.now)}
        freed = tx.schedule_runs.remove(outcome=("stale", "overlap"), **coming)
        if by > _WRONG_CLOCK:
            freed += tx.schedule_runs.change({"due_at": None, "outcome": "early"}, **coming)
        # A delay that both began and ended under the wrong clock had the right length.
        again = old.status == ScheduleStatus.FINISHED and freed and schedule.when == old.when
        if again or (old.next_due and old.next_due > tx.now and not keeps_failing(ctx, old)):
            schedule = plan_next_run(tx, schedule)
        elif old.next_due:
            wake_at(tx, schedule, tx.now)
        if (schedule.next_due, schedule.when) != (old.next_due, old.when):
            redraw_cards(ctx, tx, schedule)


def stop_runs(
    tx: Transaction, schedule: Schedule, status: ScheduleStatus, reason: str | None = None
) -> Schedule:
    tx.schedules.update(schedule.id, status=status, next_due=None, pause_reason=reason)
    _cancel_wake(tx, schedule)
    return tx.schedules.need(schedule.id)


def _cancel_wake(tx: Transaction, schedule: Schedule) -> None:
    cancelled = {"status": JobStatus.CANCELLED, "ended_at": tx.now}
    tx.jobs.change(cancelled, subject=schedule_subject(schedule.id), status=JobStatus.QUEUED)


def pause_and_tell(ctx: AppContext, tx: Transaction, schedule: Schedule, reason: str) -> None:
    """Its owner hears of it, and so does the chat where it was made."""
    redraw_cards(ctx, tx, stop_runs(tx, schedule, ScheduleStatus.PAUSED, reason))
    record_for_gateway(tx, "schedule.paused", {"schedule": schedule.id, "reason": reason})
    card = say(
        tr("This schedule is paused: {task}", task=excerpt(schedule.text)),
        "\n",
        _sentences(reason, tr("It will not run until it is resumed.")),
        buttons=(resume_button(schedule),),
    )
    origin, owner = origin_of(tx, schedule), person_by_id(ctx, tx, schedule.owner)
    direct = [] if schedule.private else direct_threads(ctx, tx, owner, prefer=origin.platform)
    for thread in dict.fromkeys([*_where_it_was_made(ctx, tx, schedule, owner), *direct]):
        post(ctx, tx, thread, card, subject=schedule_subject(schedule.id))
