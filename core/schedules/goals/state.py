"""How a goal stands: what it is, whom it waits for, and what it has cost."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from core.base.i18n import tr
from core.base.wording import listing
from core.contracts.context import AppContext
from core.people.identity import name_of
from core.records.answers import open_questions
from core.records.content import current_revision
from core.records.goals import GOAL_TURN, logs_of, step_under_way, thread_of_goal
from core.records.policy import awaited
from core.records.threads import body_of
from storage.rows import AtLeast
from storage.statuses import ApprovalStatus, InboxStatus, MissionStatus
from storage.tables.jobs import Goal
from storage.transaction import Erased, Transaction

SET, WAITS = "goal.set", "goal.waits"
_MOST_NAMED = 3


@dataclass(frozen=True)
class Waiting:
    who: str
    since: datetime


def text_of(tx: Transaction, goal: Goal) -> str:
    with suppress(Erased):
        return str(tx.load_json(tx.events.all(log=goal.inbox_id, kind=SET)[0].blob)["text"])
    return body_of(tx, tx.inbox.need(goal.inbox_id)).text


def party_awaited(tx: Transaction, goal: Goal) -> str:
    """Whom the planner last named. Empty for the owner."""
    event = tx.events.first("-seq", log=goal.last_turn, kind=WAITS)
    with suppress(Erased):
        return str(tx.load_json(event.blob)["for"]) if event else ""
    return ""


def waiting_of(ctx: AppContext, tx: Transaction, goal: Goal) -> Waiting:
    owner, step = name_of(tx, goal.owner), step_under_way(tx, thread_of_goal(goal))
    turn = {"room": goal.room, "root": goal.root, "crew": GOAL_TURN}
    if step is None and tx.inbox.count(status=InboxStatus.NEW, **turn):
        return Waiting(tr("my own work"), tx.now)
    if step is None:
        return Waiting(party_awaited(tx, goal) or owner, goal.waiting_since)
    if approval := tx.approvals.first(mission_id=step.id, status=ApprovalStatus.PENDING):
        revision = current_revision(tx, approval)
        names = [person.name for person in awaited(ctx, tx, approval, revision)]
        few = listing(names, "or") if 0 < len(names) <= _MOST_NAMED else tr("an approver")
        return Waiting(tr("a decision by {who}", who=few), revision.created_at)
    since = tx.events.all("-seq", 1, log=step.id)[0].at
    if open_questions(tx, step.id):
        return Waiting(owner, since)
    is_running = step.status == MissionStatus.RUNNING
    return Waiting(tr("my own work") if is_running else tr("a choice in its thread"), since)


def spent_on(tx: Transaction, goal: Goal) -> tuple[Decimal, int]:
    """Dollars, and tokens of unknown price: all of its thread's, since its budget began."""
    calls = tx.model_calls.all(log=tuple(logs_of(tx, goal)), started_at=AtLeast(goal.began_at))
    tokens = sum(call.input_tokens + call.output_tokens for call in calls if call.cost is None)
    return sum((call.cost for call in calls if call.cost), Decimal(0)), tokens
