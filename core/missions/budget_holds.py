"""Work that waits because a budget is used up, until an admin grants more or a new one begins."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from core.base.audit import record, record_for_gateway
from core.base.errors import Refusal
from core.base.ids import random_id
from core.contracts.addresses import Thread
from core.contracts.cards import Button, Card, Text, code
from core.contracts.context import AppContext
from core.models.budgets import MISSION, OverBudget, budgets_for, renew_budget
from core.outbox.queue import direct_threads, post, readable_threads, settle_cards
from core.people.identity import Actor
from core.people.permissions import admins, require_admin
from core.records.status import mark_running
from storage.statuses import InboxStatus, JobKind
from storage.tables.jobs import Job
from storage.tables.missions import BudgetHold
from storage.transaction import Transaction


def hold_for_budget(
    ctx: AppContext, tx: Transaction, log: str, over: OverBudget, threads: Sequence[Thread]
) -> None:
    if tx.budget_holds.first(log=log):
        return
    first = not tx.budget_holds.first(period=over.period)
    hold = BudgetHold(id=random_id(), log=log, period=over.period, created_at=tx.now)
    tx.budget_holds.add(hold)
    record(tx, log, "budget.reached", {"budget": over.words}, seen=True)
    mission = tx.missions.get(log)
    command = f"countersign budget grant {log if over.period == MISSION else over.period}"
    card = Card(
        title=f"Paused: {over.words} is used up",
        blocks=(Text(("Nothing is lost. The work goes on when an admin grants as much again.",)),),
        footer=(("Needs an admin, here or with ", code(command)),)
        + (((f"Mission {log}",),) if mission else ()),
        buttons=(Button(f"grant:{hold.id}", "Grant more", "primary"),),
    )
    asker = mission.requester if mission else tx.inbox.need(log).person
    deciders = admins(ctx, tx)
    # Nobody reads a token's chat, so an admin who asked there has not seen the card.
    seen = any(
        admin.id == asker and thread in readable_threads(ctx, tx, thread, admin)
        for admin in deciders
        for thread in threads
    )
    tell = (first or over.period == MISSION) and not seen
    direct = [where for admin in deciders if tell for where in direct_threads(ctx, tx, admin)]
    here = {thread.address for thread in threads}
    for thread in [*threads, *(where for where in direct if where.address not in here)]:
        post(ctx, tx, thread, card, subject=f"hold:{log}", mission=log if mission else None)
    if over.period != MISSION:
        tx.enqueue(JobKind.RELEASE_BUDGET, hold.id, at=_end_of(ctx, over.period))


def drop_hold(ctx: AppContext, tx: Transaction, log: str) -> None:
    if tx.budget_holds.remove(log=log):
        settle_cards(ctx, tx, f"hold:{log}", "Cancelled")


def _end_of(ctx: AppContext, period: str) -> datetime:
    if period.count("-") == 2:
        start = date.fromisoformat(period) + timedelta(1)
    else:
        start = (date.fromisoformat(f"{period}-01") + timedelta(32)).replace(day=1)
    return datetime.combine(start, time(), ctx.settings.zone)


def grant_more(ctx: AppContext, tx: Transaction, actor: Actor, hold_id: str) -> None:
    """Allow one more budget's worth from now, and let everything that waited for it go on."""
    require_admin(actor, "grant more budget")
    hold = tx.budget_holds.get(hold_id)
    if hold is None:
        raise Refusal("Nothing waits for this budget any more.")
    holds = [hold] if hold.period == MISSION else tx.budget_holds.all("log", period=hold.period)
    for budget in budgets_for(ctx, tx, hold.log):
        if budget.period == hold.period:
            renew_budget(tx, budget)
    details = {"period": hold.period, "person": actor.person.id, "name": actor.person.name}
    if hold.period != MISSION:
        record_for_gateway(tx, "budget.granted", details)
    for waiting in holds:
        record(tx, waiting.log, "budget.granted", details | {"door": actor.door}, seen=True)
        _release(ctx, tx, waiting, f"Granted by {actor.person.name}")


def release_for_new_period(ctx: AppContext, tx: Transaction, job: Job) -> None:
    if hold := tx.budget_holds.get(job.subject):
        _release(ctx, tx, hold, "A new budget has begun")


def _release(ctx: AppContext, tx: Transaction, hold: BudgetHold, outcome: str) -> None:
    tx.budget_holds.remove(id=hold.id)
    settle_cards(ctx, tx, f"hold:{hold.log}", outcome)
    # A later hold on the same work gets a card of its own.
    tx.outbox.change({"subject": f"hold:{hold.id}"}, subject=f"hold:{hold.log}")
    if mark_running(tx, hold.log):
        tx.enqueue(JobKind.RUN_MISSION, hold.log)
    elif tx.inbox.change({"status": InboxStatus.NEW}, id=hold.log, status=InboxStatus.HELD):
        tx.enqueue(JobKind.TRIAGE_INBOX, hold.log)
