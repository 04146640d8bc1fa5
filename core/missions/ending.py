"""A mission waits or ends, and either way gets a receipt.

Work waits for a decision, or for a used-up budget until an admin grants more or a new one begins.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta

from core.approvals.opening import close_approval, open_approval
from core.base.audit import record, record_for_gateway
from core.base.errors import Refusal
from core.base.ids import random_id
from core.base.wording import sentence
from core.contracts.addresses import Thread
from core.contracts.cards import Button, Card, Mention, Text, code, say, with_commands
from core.contracts.content import DELIVERABLE, Ask
from core.contracts.context import AppContext
from core.effects.outcomes import close_dispatches, dispatch_summary
from core.knowledge.search import index_mission
from core.models.budgets import MISSION, OverBudget, budgets_for, renew_budget
from core.models.calls import OFFLINE_LABEL, close_lost_calls, used_offline
from core.outbox.queue import direct_threads, post, readable_threads, settle_cards
from core.people.identity import ADMIN, Actor, everyone, person_by_id
from core.people.permissions import require_admin
from core.receipts.issuing import issue_receipt, with_receipt
from core.receipts.trust_ledger import enter_in_ledger
from core.records.content import corrections_of, crew_of, learning_log
from core.records.schedules import record_run_result
from core.records.status import mark_ended, mark_running, mark_waiting, show_progress
from core.records.threads import CHILD, threads_of
from core.records.tool_calls import close_lost_tool_calls, tools_that_ran
from core.records.visibility import mission_to_control
from storage.runner import cancel_jobs
from storage.statuses import LIVE, ApprovalStatus, InboxStatus, JobKind, MissionStatus
from storage.tables.jobs import Job
from storage.tables.missions import BudgetHold, Mission
from storage.transaction import Transaction

_FINAL_PROGRESS = {
    MissionStatus.COMPLETED: "Finished.",
    MissionStatus.REJECTED: "Ended without approval.",
    MissionStatus.CANCELLED: "Stopped.",
    MissionStatus.FAILED: "Could not finish.",
}


def wait_for(ctx: AppContext, tx: Transaction, mission_id: str, asks: Iterable[Ask]) -> None:
    mission = tx.missions.need(mission_id)
    for ask in asks:
        open_approval(ctx, tx, mission, ask)
    if tx.approvals.count(mission_id=mission.id, status=ApprovalStatus.PENDING):
        begin_waiting(ctx, tx, mission.id, "Waiting for a decision.")


def begin_waiting(ctx: AppContext, tx: Transaction, mission_id: str, progress: str) -> None:
    mark_waiting(tx, mission_id)
    tx.log(mission_id, progress)
    show_progress(ctx, tx, tx.missions.need(mission_id), progress)
    issue_receipt(ctx, tx, mission_id)


def end_mission(
    ctx: AppContext,
    tx: Transaction,
    mission_id: str,
    status: MissionStatus,
    card: Card | None,
    *,
    reason: str = "",
) -> None:
    """The card, with the receipt added, is the thread's last message."""
    if not mark_ended(tx, mission_id, status):
        return
    failed = status == MissionStatus.FAILED
    tx.log(mission_id, f"Failed: {reason}" if failed else _FINAL_PROGRESS[status], warning=failed)
    cancel_jobs(tx, mission_id)
    for child in tx.missions.all(parent=mission_id, relation=CHILD, status=LIVE):
        end_mission(ctx, tx, child.id, MissionStatus.CANCELLED, None, reason="its parent ended")
    close_lost_calls(ctx, tx, mission_id)
    close_lost_tool_calls(tx, mission_id)
    close_dispatches(ctx, tx, mission_id)
    for approval in tx.approvals.all(mission_id=mission_id):
        revising = approval.status == ApprovalStatus.NEEDS_CHANGES and approval.key == DELIVERABLE
        if approval.status == ApprovalStatus.PENDING or revising:
            close_approval(ctx, tx, approval, ApprovalStatus.CANCELLED)
    drop_hold(ctx, tx, mission_id)
    tx.work_pieces.remove(mission_id=mission_id)
    details = {"status": status, "reason": reason}
    record(tx, mission_id, "mission.ended", details, seen=card is not None)
    receipt, mission = issue_receipt(ctx, tx, mission_id), tx.missions.need(mission_id)
    enter_in_ledger(ctx, tx, mission)
    index_mission(tx, mission)
    queue_learning(ctx, tx, mission)
    show_progress(ctx, tx, mission, _FINAL_PROGRESS[status])
    if card is not None:
        if used_offline(tx, mission_id):
            card = replace(card, footer=(*card.footer, (OFFLINE_LABEL.capitalize(),)))
        requester = person_by_id(ctx, tx, mission.requester)
        decided = not mission.private and tx.approvals.count(mission_id=mission_id)
        for thread in threads_of(tx, mission_id):
            final = with_receipt(ctx, tx, card, mission, receipt, thread)
            if decided and (user := requester.user_on(thread.address.platform)):
                told = ("Asked by ", Mention(user, requester.name))
                final = replace(final, footer=(*final.footer, told))
            subject = f"end:{mission_id}" if card.buttons else None
            post(ctx, tx, thread, final, subject=subject, mission=mission_id)
    if mission.relation == CHILD and tx.missions.count(id=mission.parent, status=LIVE):
        tx.enqueue(JobKind.RUN_MISSION, str(mission.parent), person=mission.requester)
    if mission.schedule:
        record_run_result(ctx, tx, mission)


def _what_happened(tx: Transaction, mission_id: str) -> str:
    left = dispatch_summary(tx, mission_id) or "Nothing was handed over."
    return f"{tools_that_ran(tx, mission_id)} {left}".strip()


def fail_mission(
    ctx: AppContext, tx: Transaction, mission_id: str, cause: str, remedy: str = ""
) -> None:
    cause = sentence(ctx.services.masker.mask(cause))
    crew = tx.missions.need(mission_id).crew
    happened = _what_happened(tx, mission_id)
    text = "\n".join(filter(None, [f"{crew} failed: {cause}", happened]))
    card = Card(
        blocks=(Text((text, *with_commands(remedy and f"\n{remedy}"))),),
        buttons=(Button(f"retry:{mission_id}", "Retry"),),
    )
    end_mission(ctx, tx, mission_id, MissionStatus.FAILED, card, reason=cause)


def stop_mission(ctx: AppContext, tx: Transaction, actor: Actor, mission_id: str) -> None:
    mission = mission_to_control(tx, actor, mission_id, "stop")
    if mission.status not in LIVE:
        raise Refusal(f"Mission {mission.id} has ended already.")
    name = actor.person.name
    details = {"person": actor.person.id, "name": name, "door": actor.door}
    record(tx, mission.id, "mission.stopped", details, seen=True)
    if mission.status == MissionStatus.DRAFT:
        settle_cards(ctx, tx, f"proposal:{mission.id}", f"Cancelled by {name}")
    happened = _what_happened(tx, mission.id)
    card = say(f"Stopped by {name}. {happened}")
    end_mission(ctx, tx, mission.id, MissionStatus.CANCELLED, card, reason="stopped")


def queue_learning(ctx: AppContext, tx: Transaction, mission: Mission) -> None:
    crew = crew_of(tx, mission) if mission.status == MissionStatus.COMPLETED else None
    if crew and ctx.settings.memory.propose:
        corrections = corrections_of(tx, mission)
        if corrections.notes or corrections.edits or crew.deliverable.remember:
            log, details = learning_log(mission.id), {"mission": mission.id}
            tx.enqueue(JobKind.PROPOSE_MEMORY, log, rank=9, details=details)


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
    admins = [p for p in everyone(ctx, tx) if ADMIN in p.roles]
    # Nobody reads a token's chat, so an admin who asked there has not seen the card.
    seen = any(
        admin.id == asker and thread in readable_threads(ctx, tx, thread, admin)
        for admin in admins
        for thread in threads
    )
    tell = (first or over.period == MISSION) and not seen
    direct = [where for admin in admins if tell for where in direct_threads(ctx, tx, admin)]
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
