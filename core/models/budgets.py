"""Budgets for a mission, a day and a month. No call starts once one is used up."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from decimal import Decimal

from core.audit import record, record_for_gateway
from core.chat.addresses import Thread
from core.chat.cards import Button, Card, Text
from core.desk import Desk
from core.errors import Refusal
from core.ids import random_id
from core.outbox.queue import direct_threads, post, settle_cards
from core.people.identity import ADMIN, Actor, everyone, require_admin
from core.wording import counted, dollars
from storage.statuses import LIVE, CallStatus, InboxStatus, JobKind, MissionStatus
from storage.tables.jobs import Job
from storage.tables.missions import BudgetHold, Mission, Spend
from storage.transaction import Transaction

MISSION = "mission"


class OverBudget(BaseException):
    def __init__(self, period: str, words: str) -> None:
        self.period = period
        self.words = words


@dataclass(frozen=True)
class _Budget:
    period: str
    words: str
    row: Mission | Spend
    cost: Decimal
    tokens: int


def periods(desk: Desk, tx: Transaction) -> tuple[str, str]:
    day = tx.now.astimezone(desk.zone).date().isoformat()
    return day, day[:7]


def _budgets(desk: Desk, tx: Transaction, log: str) -> list[_Budget]:
    caps, (day, month) = desk.rules.budgets, periods(desk, tx)
    spent = {row.id: row for row in tx.spend.all(id=(day, month))}
    budgets = [
        _Budget(
            month, "this month's", spent.get(month, Spend(id=month)), caps.month, caps.month_tokens
        ),
        _Budget(day, "today's", spent.get(day, Spend(id=day)), caps.day, caps.day_tokens),
    ]
    if mission := tx.missions.get(log):
        budgets.append(
            _Budget(MISSION, "the mission's", mission, caps.mission, caps.mission_tokens)
        )
    return budgets


def has_room(desk: Desk, tx: Transaction, log: str, priced: bool) -> bool:
    """False while calls under way might use up a budget. Raises `OverBudget` once one is."""
    tx.lock("spend")
    under_way, room = tx.model_calls.all(status=CallStatus.STARTED), True
    for budget in _budgets(desk, tx, log):
        row = budget.row
        calls = [call for call in under_way if budget.period != MISSION or call.log == log]
        if priced:
            left, cap = budget.cost - (row.cost - row.granted_cost), dollars(budget.cost)
            room = room and left > sum(call.reserved for call in calls)
        else:
            left = Decimal(budget.tokens - (row.unpriced_tokens - row.granted_tokens))
            cap = counted(budget.tokens, "token")
            room = room and left > sum(call.reserved_tokens for call in calls)
        if left <= 0:
            raise OverBudget(budget.period, f"{budget.words} budget of {cap}")
    return room


def add_spend(desk: Desk, tx: Transaction, log: str, cost: Decimal | None, tokens: int) -> None:
    tx.lock("spend")
    for budget in _budgets(desk, tx, log):
        row = budget.row
        total = {
            "cost": row.cost + (cost or 0),
            "unpriced_tokens": row.unpriced_tokens + (tokens if cost is None else 0),
        }
        if isinstance(row, Mission):
            tx.missions.change(total, id=row.id)
        elif not tx.spend.change(total, id=row.id):
            tx.spend.add(row)
            tx.spend.change(total, id=row.id)


def hold_for_budget(
    desk: Desk, tx: Transaction, log: str, over: OverBudget, threads: Sequence[Thread]
) -> None:
    if tx.budget_holds.first(log=log):
        return
    first = not tx.budget_holds.first(period=over.period)
    hold = BudgetHold(id=random_id(), log=log, period=over.period, created_at=tx.now)
    tx.budget_holds.add(hold)
    record(tx, log, "budget.reached", {"budget": over.words}, seen=True)
    mission = tx.missions.get(log)
    card = Card(
        title=f"Paused: {over.words} is used up",
        blocks=(Text(("Nothing is lost. The work goes on when an admin grants as much again.",)),),
        footer=(("Needs an admin, here or with countersign budget grant",),)
        + (((f"Mission {log}",),) if mission else ()),
        buttons=(Button(f"grant:{hold.id}", "Grant more", "primary"),),
    )
    asker = mission.requester if mission else tx.inbox.need(log).person
    admins = [p for p in everyone(desk, tx) if ADMIN in p.roles]
    tell = (first or over.period == MISSION) and all(admin.id != asker for admin in admins)
    direct = [where for admin in admins if tell for where in direct_threads(desk, tx, admin)]
    for thread in [*threads, *direct]:
        post(desk, tx, thread, card, subject=f"hold:{log}", mission=log if mission else None)
    if over.period != MISSION:
        tx.enqueue(JobKind.RELEASE_BUDGET, hold.id, at=_next_period(desk, tx, over.period))


def _next_period(desk: Desk, tx: Transaction, period: str) -> datetime:
    today = tx.now.astimezone(desk.zone).date()
    start = today + timedelta(1)
    if period == periods(desk, tx)[1]:
        start = (today.replace(day=1) + timedelta(32)).replace(day=1)
    return datetime.combine(start, time(), desk.zone)


def grant_more(desk: Desk, tx: Transaction, actor: Actor, hold_id: str) -> None:
    """Allow one more budget's worth from now, and let everything that waited for it go on."""
    require_admin(actor, "grant more budget")
    hold = tx.budget_holds.get(hold_id)
    if hold is None:
        raise Refusal("Nothing waits for this budget any more.")
    details = {"period": hold.period, "person": actor.person.id, "name": actor.person.name}
    if hold.period == MISSION:
        mission, holds = tx.missions.need(hold.log), [hold]
        tx.missions.update(
            mission.id, granted_cost=mission.cost, granted_tokens=mission.unpriced_tokens
        )
    else:
        holds = tx.budget_holds.all("created_at", period=hold.period)
        if spent := tx.spend.get(hold.period):
            tx.spend.update(spent.id, granted_cost=spent.cost, granted_tokens=spent.unpriced_tokens)
        record_for_gateway(tx, "budget.granted", details)
    for waiting in holds:
        tx.lock(waiting.log)
        record(tx, waiting.log, "budget.granted", details | {"door": actor.door}, seen=True)
        _release(desk, tx, waiting, f"Granted by {actor.person.name}")


def release_for_new_period(desk: Desk, tx: Transaction, job: Job) -> None:
    if hold := tx.budget_holds.get(job.subject):
        tx.lock(hold.log)
        _release(desk, tx, hold, "A new budget has begun")


def _release(desk: Desk, tx: Transaction, hold: BudgetHold, outcome: str) -> None:
    tx.budget_holds.remove(id=hold.id)
    settle_cards(desk, tx, f"hold:{hold.log}", outcome)
    # A later hold on the same work gets a card of its own.
    tx.outbox.change({"subject": f"hold:{hold.id}"}, subject=f"hold:{hold.log}")
    if tx.missions.change({"status": MissionStatus.RUNNING}, id=hold.log, status=LIVE):
        tx.enqueue(JobKind.RUN_MISSION, hold.log)
    elif tx.inbox.change({"status": InboxStatus.NEW}, id=hold.log, status=InboxStatus.HELD):
        tx.enqueue(JobKind.TRIAGE_INBOX, hold.log)
