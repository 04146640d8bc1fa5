"""Schedules: next runs, history, adding and editing."""

from adapters.local import own_chat
from core.base.errors import Refusal
from core.contracts.addresses import Thread
from core.contracts.context import AppContext
from core.people.identity import name_of
from core.schedules.cards import facts, timing
from core.schedules.lookup import CONFIRMED, find_schedule, may_manage, when_of
from core.schedules.manage import (
    delete_schedule,
    edit_schedule,
    pause_schedule,
    resume_schedule,
    run_now,
)
from core.schedules.proposals import add_schedule
from core.schedules.request_parser import DEFAULT_CREW, ScheduleRequest
from gateway.web.listing import line_of, paged, window_of
from gateway.web.visit import Answer, Page, Redirect, Visit, not_found, reading, writing
from storage.tables.schedules import Schedule, ScheduleRun
from storage.transaction import Transaction

_CHANGES = {"pause": pause_schedule, "resume": resume_schedule}


def _wish(visit: Visit) -> ScheduleRequest:
    return ScheduleRequest(
        when=visit.typed("when"),
        task=visit.typed("task"),
        crew=visit.typed("crew"),
        addresses=tuple(visit.typed("to").replace(",", " ").split()),
        quiet=bool(visit.typed("quiet")),
    )


@reading
def index(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    words, status, window = visit.asked("q").casefold(), visit.asked("status"), window_of(visit)
    rows = [
        row
        for row in tx.schedules.all("status next_due", status=CONFIRMED)
        if may_manage(visit.actor, row)
        and status in ("", row.status)
        and words in f"{row.id} {row.crew} {row.text}".casefold()
    ]
    page = paged(
        visit,
        rows[window.offset :][: window.limit],
        lambda row: (row, timing(when_of(row)), name_of(tx, row.owner)),
    )
    values = {"crews": list(ctx.services.crews.all()), "default_crew": DEFAULT_CREW}
    return Page("schedules.html", values | {"page": page, "statuses": CONFIRMED})


@writing
def add(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    schedule = add_schedule(ctx, tx, visit.actor, _wish(visit))
    return Redirect(f"/schedules/{schedule.id}", "Scheduled. Check the next runs below.")


def _found(tx: Transaction, visit: Visit) -> Schedule:
    try:
        return find_schedule(tx, visit.actor, visit.part("schedule"))
    except Refusal as refusal:
        raise not_found("such schedule") from refusal


@reading
def show(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    schedule, window = _found(tx, visit), window_of(visit)
    runs = tx.schedule_runs.all("-id", window.offset + window.limit, schedule=schedule.id)

    def with_mission(run: ScheduleRun) -> tuple[ScheduleRun, object]:
        return run, line_of(tx, run.mission_id) if run.mission_id else None

    values = {
        "schedule": schedule,
        "owner": name_of(tx, schedule.owner),
        "facts": facts(tx, schedule, Thread(own_chat(visit.person.id))),
        "timing": timing(when_of(schedule)),
        "page": paged(visit, runs[window.offset :], with_mission),
        "crews": list(dict.fromkeys([*ctx.services.crews.all(), schedule.crew])),
    }
    return Page("schedule.html", values)


@writing
def act(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    schedule, actor, action = _found(tx, visit), visit.actor, visit.typed("action")
    if action == "run":
        return Redirect(f"/missions/{run_now(ctx, tx, actor, schedule.id).id}")
    if action == "delete":
        delete_schedule(ctx, tx, actor, schedule.id)
        return Redirect("/schedules", "Deleted. Its missions and their receipts stay.")
    if action == "save":
        edit_schedule(ctx, tx, actor, schedule.id, _wish(visit))
    elif action in _CHANGES:
        _CHANGES[action](ctx, tx, actor, schedule.id)
    else:
        raise not_found("such action")
    return Redirect(f"/schedules/{schedule.id}", f"{action.capitalize()}d.")
