"""Budgets for a mission, a day and a month. No call starts once one is used up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from core.audit import record, record_for_gateway
from core.chat.addresses import Thread
from core.chat.cards import Button, Card, Text, code
from core.desk import Desk
from core.errors import Refusal
from core.ids import random_id
from core.outbox.queue import direct_threads, post, settle_cards, still_read
from core.people.identity import ADMIN, Actor, everyone, require_admin
from core.wording import counted, dollars
from storage.queries.spend import reserved
from storage.statuses import LIVE, InboxStatus, JobKind, MissionStatus
from storage.tables.jobs import Job
from storage.tables.missions import BudgetHold, Mission, Spend
from storage.transaction import Transaction

MISSION = "mission"
_LEAST_COST = Decimal("1e-9")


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
    (own, everyones), room = reserved(tx, log), True
    for budget in _budgets(desk, tx, log):
        row = budget.row
        cost, tokens = own if budget.period == MISSION else everyones
        if priced:
            left, cap = budget.cost - (row.cost - row.granted_cost), dollars(budget.cost)
            room = room and left > cost
        else:
            left = Decimal(budget.tokens - (row.unpriced_tokens - row.granted_tokens))
            cap = counted(budget.tokens, "token")
            room = room and left > tokens
        if left <= 0:
            raise OverBudget(budget.period, f"{budget.words} budget of {cap}")
    return room


def add_spend(desk: Desk, tx: Transaction, log: str, cost: Decimal | None, tokens: int) -> None:
    for budget in _budgets(desk, tx, log):
        row = budget.row
        total = {
            "cost": row.cost + (cost or 0),
            "unpriced_tokens": row.unpriced_tokens + (tokens if cost is None else 0),
        }
        _save(tx, row, total)


def _save(tx: Transaction, row: Mission | Spend, values: Mapping[str, object]) -> None:
    if isinstance(row, Mission):
        tx.missions.change(values, id=row.id)
    elif not tx.spend.change(values, id=row.id):
        tx.spend.add(row)
        tx.spend.change(values, id=row.id)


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
    command = f"countersign budget grant {log if over.period == MISSION else over.period}"
    card = Card(
        title=f"Paused: {over.words} is used up",
        blocks=(Text(("Nothing is lost. The work goes on when an admin grants as much again.",)),),
        footer=(("Needs an admin, here or with ", code(command)),)
        + (((f"Mission {log}",),) if mission else ()),
        buttons=(Button(f"grant:{hold.id}", "Grant more", "primary"),),
    )
    asker = mission.requester if mission else tx.inbox.need(log).person
    admins = [p for p in everyone(desk, tx) if ADMIN in p.roles]
    # Nobody reads a token's chat, so an admin who asked there has not seen the card.
    seen = any(
        admin.id == asker and thread in still_read(desk, tx, thread, admin)
        for admin in admins
        for thread in threads
    )
    tell = (first or over.period == MISSION) and not seen
    direct = [where for admin in admins if tell for where in direct_threads(desk, tx, admin)]
    here = {thread.address for thread in threads}
    for thread in [*threads, *(where for where in direct if where.address not in here)]:
        post(desk, tx, thread, card, subject=f"hold:{log}", mission=log if mission else None)
    if over.period != MISSION:
        tx.enqueue(JobKind.RELEASE_BUDGET, hold.id, at=_end_of(desk, over.period))


def drop_hold(desk: Desk, tx: Transaction, log: str) -> None:
    if tx.budget_holds.remove(log=log):
        settle_cards(desk, tx, f"hold:{log}", "Cancelled")


def _end_of(desk: Desk, period: str) -> datetime:
    if period.count("-") == 2:
        start = date.fromisoformat(period) + timedelta(1)
    else:
        start = (date.fromisoformat(f"{period}-01") + timedelta(32)).replace(day=1)
    return datetime.combine(start, time(), desk.zone)


def grant_more(desk: Desk, tx: Transaction, actor: Actor, hold_id: str) -> None:
    """Allow one more budget's worth from now, and let everything that waited for it go on."""
    require_admin(actor, "grant more budget")
    hold = tx.budget_holds.get(hold_id)
    if hold is None:
        raise Refusal("Nothing waits for this budget any more.")
    holds = [hold] if hold.period == MISSION else tx.budget_holds.all("log", period=hold.period)
    for budget in _budgets(desk, tx, hold.log):
        if budget.period == hold.period:
            _renew(tx, budget)
    details = {"period": hold.period, "person": actor.person.id, "name": actor.person.name}
    if hold.period != MISSION:
        record_for_gateway(tx, "budget.granted", details)
    for waiting in holds:
        record(tx, waiting.log, "budget.granted", details | {"door": actor.door}, seen=True)
        _release(desk, tx, waiting, f"Granted by {actor.person.name}")


def _renew(tx: Transaction, budget: _Budget) -> None:
    """Only what is used up: more tokens are no reason for more dollars."""
    row = budget.row
    granted: dict[str, object] = {}
    # As much again of nothing would pause for ever, so a budget of 0 gets room for one call.
    if row.cost - row.granted_cost >= budget.cost:
        granted["granted_cost"] = row.cost + (0 if budget.cost else _LEAST_COST)
    if row.unpriced_tokens - row.granted_tokens >= budget.tokens:
        granted["granted_tokens"] = row.unpriced_tokens + (0 if budget.tokens else 1)
    if granted:
        _save(tx, row, granted)


def release_for_new_period(desk: Desk, tx: Transaction, job: Job) -> None:
    if hold := tx.budget_holds.get(job.subject):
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
