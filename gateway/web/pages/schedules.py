"""Schedules: next runs, history, adding and editing."""

from typing import Any

from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.outbox.health import undelivered
from core.people.identity import name_of
from core.people.permissions import may_manage_schedule
from core.schedules.cards import facts, places, timing
from core.schedules.lookup import CONFIRMED, delivery_problems, find_schedule, missions_of, when_of
from core.schedules.manage import (
    delete_schedule,
    edit_schedule,
    pause_schedule,
    resume_schedule,
    run_now,
)
from core.schedules.proposals import add_schedule
from core.schedules.request_parser import DEFAULT_CREW, ScheduleEdit, ScheduleRequest
from gateway.web.handlers import Answer, Page, PageRequest, Redirect, not_found
from gateway.web.listing import MissionLine, mission_line, paged_in_memory, window_of
from storage.tables.jobs import Schedule, ScheduleRun
from storage.transaction import Transaction


def _form(request: PageRequest) -> dict[str, Any]:
    return {name: request.posted(name) for name in ("when", "task", "crew")} | {
        "addresses": tuple(request.posted("to").replace(",", " ").split()),
        "quiet": bool(request.posted("quiet")),
    }


def index(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    words, status = request.query("q").casefold(), request.query("status")
    rows = [
        row
        for row in tx.schedules.all("status next_due", status=CONFIRMED)
        if may_manage_schedule(request.actor.person, row)
        and status in ("", row.status)
        and words in f"{row.id} {row.crew} {row.text}".casefold()
    ]
    page = paged_in_memory(
        request,
        rows,
        lambda row: (
            row,
            timing(when_of(row)),
            name_of(tx, row.owner),
            delivery_problems(ctx, tx, row),
        ),
    )
    values = {"crews": list(ctx.services.crews.all()), "default_crew": DEFAULT_CREW}
    return Page("schedules.html", values | {"page": page, "statuses": CONFIRMED})


def add(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    schedule = add_schedule(ctx, tx, request.actor, ScheduleRequest(**_form(request)))
    return Redirect(f"/schedules/{schedule.id}", "Scheduled. Check the next runs below.")


def _find(tx: Transaction, request: PageRequest) -> Schedule:
    try:
        return find_schedule(tx, request.actor, request.path("schedule"))
    except Refusal as refusal:
        raise not_found("schedule") from refusal


def show(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    def attempts(run: ScheduleRun) -> list[tuple[MissionLine, dict[str, str]]]:
        missions = reversed(missions_of(tx, run))
        return [(mission_line(tx, one), undelivered(ctx, tx, one.id)) for one in missions]

    schedule, window = _find(tx, request), window_of(request)
    runs = tx.schedule_runs.all("-id", window.offset + window.limit, schedule=schedule.id)
    values = {
        "schedule": schedule,
        "owner": name_of(tx, schedule.owner),
        "facts": facts(ctx, tx, schedule).pairs,
        "timing": timing(when_of(schedule)),
        "places": places(tx, schedule),
        "page": paged_in_memory(request, runs, lambda run: (run, attempts(run))),
        "crews": list(dict.fromkeys([*ctx.services.crews.all(), schedule.crew])),
    }
    return Page("schedule.html", values)


def act(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    schedule_id, actor = _find(tx, request).id, request.actor
    match request.posted("action"):
        case "run":
            return Redirect(f"/missions/{run_now(ctx, tx, actor, schedule_id).id}")
        case "delete":
            delete_schedule(ctx, tx, actor, schedule_id)
            return Redirect("/schedules", "Deleted. Its missions and their receipts stay.")
        case "save":
            edit_schedule(ctx, tx, actor, schedule_id, ScheduleEdit(**_form(request)))
            return Redirect(f"/schedules/{schedule_id}", "Saved. Check the next runs below.")
        case "pause":
            pause_schedule(ctx, tx, actor, schedule_id)
            return Redirect(f"/schedules/{schedule_id}", "Paused.")
        case "resume":
            resume_schedule(ctx, tx, actor, schedule_id)
            return Redirect(f"/schedules/{schedule_id}", "Resumed.")
    raise not_found("action")
