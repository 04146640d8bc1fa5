"""Work that waits because a budget is used up, until an admin grants more or a new one begins."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta

from core.base.audit import record, record_for_gateway
from core.base.errors import Refusal
from core.base.i18n import recalled, tr
from core.base.ids import random_id
from core.contracts.addresses import Thread
from core.contracts.cards import Button, Card, Text, with_commands
from core.contracts.context import AppContext
from core.models.budgets import MISSION, OF_OUTSIDER, OverBudget, budgets_for, renew_budget
from core.outbox.admins import report_subject, report_to_admins
from core.outbox.queue import post, readable_threads, redraw, settle_cards
from core.people.identity import Actor, person_by_id
from core.people.permissions import is_admin, require_admin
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
    hold = BudgetHold(id=random_id(), log=log, period=over.period, created_at=tx.now)
    tx.budget_holds.add(hold)
    record(tx, log, "budget.reached", {"budget": over.words}, seen=True)
    mission = tx.missions.get(log)
    about = mission.id if mission else None
    asker = person_by_id(ctx, tx, mission.requester if mission else tx.inbox.need(log).person)
    command = f"countersign budget grant {log if over.period == MISSION else over.period}"
    for_admins = Card(
        title=tr("Paused: {budget} is used up", budget=recalled(over.words)),
        blocks=(Text((tr("Nothing is lost. The work goes on when you grant as much again."),)),),
        footer=(with_commands(tr("Grant it here or with `{command}`", command=command)),),
        buttons=_grant(hold),
    )
    # Nobody reads a token's chat, so an admin who asked there would not see the card.
    reads = any(one in readable_threads(ctx, tx, one, asker) for one in threads)
    can_grant = reads and is_admin(asker)
    told = not can_grant and report_to_admins(ctx, tx, _cause(hold), for_admins)
    card = Card(
        title=_paused(over.period),
        blocks=(Text((tr("Nothing is lost. The work goes on when an admin grants more."),)),),
        footer=((tr("An admin has been told.") if told else tr("Needs an admin"),),),
        buttons=_grant(hold),
    )
    for thread in threads:
        shown = for_admins if can_grant else card
        post(ctx, tx, thread, shown, subject=f"hold:{log}", mission=about)
    if over.period != MISSION:
        tx.enqueue(JobKind.RELEASE_BUDGET, hold.id, at=_end_of(ctx, over.period))


def _paused(period: str) -> str:
    if period == MISSION:
        return tr("Paused: the budget for this request is used up")
    if OF_OUTSIDER in period:
        return tr("Paused: today's budget for work from outside is used up")
    if period.count("-") == 2:
        return tr("Paused: today's budget is used up")
    return tr("Paused: this month's budget is used up")


def _grant(hold: BudgetHold) -> tuple[Button, ...]:
    return (Button(f"grant:{hold.id}", tr("Grant more"), "primary"),)


def _cause(hold: BudgetHold) -> str:
    return f"budget {hold.log if hold.period == MISSION else hold.period}"


def drop_hold(ctx: AppContext, tx: Transaction, log: str) -> None:
    if hold := tx.budget_holds.first(log=log):
        _settle(ctx, tx, hold, tr("Cancelled"))


def _settle(ctx: AppContext, tx: Transaction, hold: BudgetHold, outcome: str) -> None:
    """The admins' card stays open for as long as any work waits for that budget."""
    tx.budget_holds.remove(id=hold.id)
    subjects = [f"hold:{hold.log}", report_subject(_cause(hold))]
    if hold.period != MISSION and (other := tx.budget_holds.first(period=hold.period)):
        redraw(ctx, tx, subjects.pop(), lambda card, _: replace(card, buttons=_grant(other)))
    for subject in subjects:
        settle_cards(ctx, tx, subject, outcome)
        # A later hold gets cards of its own.
        tx.outbox.change({"subject": f"hold:{hold.id}"}, subject=subject)


def _end_of(ctx: AppContext, period: str) -> datetime:
    if period.count("-") == 2:
        start = date.fromisoformat(period.partition(OF_OUTSIDER)[0]) + timedelta(1)
    else:
        start = (date.fromisoformat(f"{period}-01") + timedelta(32)).replace(day=1)
    return datetime.combine(start, time(), ctx.settings.zone)


def grant_more(ctx: AppContext, tx: Transaction, actor: Actor, hold_id: str) -> None:
    """Allow one more budget's worth from now, and let everything that waited for it go on."""
    require_admin(actor, tr("grant more budget"))
    hold = tx.budget_holds.get(hold_id)
    if hold is None:
        raise Refusal(tr("Nothing waits for this budget any more."))
    holds = [hold] if hold.period == MISSION else tx.budget_holds.all("log", period=hold.period)
    for budget in budgets_for(ctx, tx, hold.log):
        if budget.period == hold.period:
            renew_budget(tx, budget)
    details = {"period": hold.period, "person": actor.person.id, "name": actor.person.name}
    if hold.period != MISSION:
        record_for_gateway(tx, "budget.granted", details)
    for waiting in holds:
        record(tx, waiting.log, "budget.granted", details | {"door": actor.door}, seen=True)
        _release(ctx, tx, waiting, tr("Granted by {name}", name=actor.person.name))


def release_for_new_period(ctx: AppContext, tx: Transaction, job: Job) -> None:
    if hold := tx.budget_holds.get(job.subject):
        _release(ctx, tx, hold, tr("A new budget has begun"))


def _release(ctx: AppContext, tx: Transaction, hold: BudgetHold, outcome: str) -> None:
    _settle(ctx, tx, hold, outcome)
    if mark_running(tx, hold.log):
        tx.enqueue(JobKind.RUN_MISSION, hold.log)
    elif tx.inbox.change({"status": InboxStatus.NEW}, id=hold.log, status=InboxStatus.HELD):
        tx.enqueue(JobKind.TRIAGE_INBOX, hold.log)
