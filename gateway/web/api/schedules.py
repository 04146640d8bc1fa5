"""/api/v1/schedules. Whatever can start a mission needs `ask`, which no approving token has."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from core.base.errors import BadRequest, Forbidden, refused_as
from core.contracts.context import AppContext, UseCase
from core.people.identity import Actor
from core.people.permissions import require_member
from core.schedules.lookup import schedule_row
from core.schedules.manage import (
    delete_schedule,
    edit_schedule,
    pause_schedule,
    resume_schedule,
    run_now,
)
from core.schedules.proposals import add_schedule
from core.schedules.request_parser import ScheduleEdit, ScheduleRequest
from core.services.lookup import page_of_schedules, reachable_schedule
from gateway.web.api.auth import Manager, Reader, TheContext, caller
from gateway.web.api.dependencies import Before, Change, Given, Limit
from gateway.web.api.missions import MissionSummary, summary
from storage.statuses import ScheduleStatus
from storage.tables.jobs import Schedule
from storage.tables.missions import Mission
from storage.transaction import Transaction

router = APIRouter(prefix="/api/v1/schedules", tags=["schedules"])
_MAY_ASK = [caller("ask")]


class NewSchedule(Given):
    when: str = Field(max_length=200, description="Words or cron.", examples=["every day at 7:30"])
    text: str = Field(description="What each run is to do.")
    crew: str = Field("", max_length=200, description="Default: by keywords, or briefing.")
    to: list[Annotated[str, Field(max_length=200)]] = Field(
        [], max_length=20, description="Addresses. Default: the person's direct chat."
    )
    timezone: str = Field("", max_length=100, description="Default: the person's or the team's.")
    input_from: str | None = Field(None, description="Read that schedule's latest result.")
    quiet: bool = Field(False, description="With no news, post nothing.")


class ScheduleChanges(Given):
    when: str = Field(
        "", max_length=200, description="What it leaves out stays.", examples=["at 8"]
    )
    text: str | None = None
    crew: str = Field("", max_length=200)
    to: list[Annotated[str, Field(max_length=200)]] = Field(
        [], max_length=20, description="Addresses. `direct` is its owner's direct chat."
    )
    quiet: bool | None = None


class LastRun(BaseModel):
    outcome: str
    mission: str | None


class ScheduleFacts(BaseModel):
    id: str
    status: ScheduleStatus
    when: str
    timezone: str
    next_run: datetime | None
    crew: str
    to: list[str]
    undelivered: dict[str, str] = Field(description="Addresses that it does not reach, and why.")
    text: str
    owner: str
    input_from: str | None
    quiet: bool
    pause_reason: str | None
    last_run: LastRun | None


@router.get("")
async def list_schedules(
    ctx: TheContext, actor: Reader, before: Before = None, limit: Limit = 50
) -> list[ScheduleFacts]:
    """Needs `read`. The person's own, and for an admin all, newest first."""

    def listed(tx: Transaction) -> list[ScheduleFacts]:
        page = page_of_schedules(tx, actor, before, limit)
        return [ScheduleFacts(**schedule_row(ctx, tx, schedule)) for schedule in page]

    return await ctx.db.read(listed)


@router.post("", status_code=201, dependencies=_MAY_ASK)
async def add(ctx: TheContext, actor: Manager, change: Change, given: NewSchedule) -> ScheduleFacts:
    """Needs `manage` and `ask`. It is active at once."""
    request = ScheduleRequest(
        when=given.when,
        task=given.text,
        crew=given.crew,
        addresses=tuple(given.to),
        input_from=given.input_from,
        quiet=given.quiet,
        zone=given.timezone,
    )

    def added(tx: Transaction) -> str:
        with refused_as(Forbidden):
            require_member(ctx, tx, actor)
        with refused_as(BadRequest):
            return add_schedule(ctx, tx, actor, request).id

    return await ctx.read(_facts, await change(actor, added, given))


@router.get("/{schedule_id}")
async def get_schedule(ctx: TheContext, actor: Reader, schedule_id: str) -> ScheduleFacts:
    """Needs `read`."""
    schedule = await ctx.db.read(lambda tx: reachable_schedule(tx, actor, schedule_id))
    return await ctx.read(_facts, schedule.id)


@router.patch("/{schedule_id}", dependencies=_MAY_ASK)
async def edit(
    ctx: TheContext, actor: Manager, change: Change, schedule_id: str, given: ScheduleChanges
) -> ScheduleFacts:
    """Needs `manage` and `ask`. What is not given stays as it is."""
    wanted = ScheduleEdit(
        when=given.when,
        task=given.text,
        crew=given.crew,
        addresses=tuple(given.to),
        quiet=given.quiet,
    )

    def changed(tx: Transaction) -> str:
        schedule = reachable_schedule(tx, actor, schedule_id)
        with refused_as(BadRequest):
            return edit_schedule(ctx, tx, actor, schedule.id, wanted).id

    return await ctx.read(_facts, await change(actor, changed, given))


@router.post("/{schedule_id}/run", status_code=201, dependencies=_MAY_ASK)
async def run(ctx: TheContext, actor: Manager, change: Change, schedule_id: str) -> MissionSummary:
    """Needs `manage` and `ask`. One more run; the due times stay as they are."""
    return await ctx.read(summary, await change(actor, _action(ctx, actor, schedule_id, run_now)))


@router.post("/{schedule_id}/pause")
async def pause(ctx: TheContext, actor: Manager, change: Change, schedule_id: str) -> ScheduleFacts:
    """Needs `manage`."""
    act = _action(ctx, actor, schedule_id, pause_schedule)
    return await ctx.read(_facts, await change(actor, act))


@router.post("/{schedule_id}/resume", dependencies=_MAY_ASK)
async def resume(
    ctx: TheContext, actor: Manager, change: Change, schedule_id: str
) -> ScheduleFacts:
    """Needs `manage` and `ask`."""
    act = _action(ctx, actor, schedule_id, resume_schedule)
    return await ctx.read(_facts, await change(actor, act))


@router.delete("/{schedule_id}")
async def delete(
    ctx: TheContext, actor: Manager, change: Change, schedule_id: str
) -> ScheduleFacts:
    """Needs `manage`. Its missions and their receipts stay."""
    act = _action(ctx, actor, schedule_id, delete_schedule)
    return await ctx.read(_facts, await change(actor, act))


def _action(
    ctx: AppContext,
    actor: Actor,
    schedule_id: str,
    use_case: UseCase[[Actor, str], Schedule | Mission],
) -> Callable[[Transaction], str]:
    return lambda tx: use_case(ctx, tx, actor, reachable_schedule(tx, actor, schedule_id).id).id


def _facts(ctx: AppContext, tx: Transaction, schedule_id: str) -> ScheduleFacts:
    return ScheduleFacts(**schedule_row(ctx, tx, tx.schedules.need(schedule_id)))
