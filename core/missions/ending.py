"""A mission waits or ends, and either way gets a receipt."""

from collections.abc import Iterable
from dataclasses import replace

from core.approvals.content import DELIVERABLE, Ask
from core.approvals.opening import close_approval, open_approval
from core.audit import record
from core.chat.cards import Button, Card, Mention, Text, say, with_commands
from core.desk import Desk
from core.errors import Refusal
from core.external.records import tie_up, what_left
from core.memory.lessons import queue_learning
from core.missions.progress import show_progress
from core.missions.starting import steered_mission
from core.missions.threads import CHILD, threads_of
from core.models.budgets import drop_hold
from core.models.ledger import close_lost_calls
from core.models.offline import OFFLINE_LABEL, used_offline
from core.outbox.queue import post, settle_cards
from core.people.identity import Actor, person_by_id
from core.receipts.issuing import issue_receipt
from core.receipts.posting import with_receipt
from core.schedules.health import note_outcome
from core.search.indexing import index_mission
from core.tools.records import close_lost_tool_calls, tools_that_ran
from core.trust.recording import enter_in_ledger
from core.wording import sentence
from storage.runner import cancel_jobs
from storage.statuses import LIVE, ApprovalStatus, JobKind, MissionStatus
from storage.transaction import Transaction

_LAST_WORDS = {
    MissionStatus.COMPLETED: "Finished.",
    MissionStatus.REJECTED: "Ended without approval.",
    MissionStatus.CANCELLED: "Stopped.",
    MissionStatus.FAILED: "Could not finish.",
}


def wait_for(desk: Desk, tx: Transaction, mission_id: str, asks: Iterable[Ask]) -> None:
    mission = tx.missions.need(mission_id)
    for ask in asks:
        open_approval(desk, tx, mission, ask)
    if tx.approvals.count(mission_id=mission.id, status=ApprovalStatus.PENDING):
        begin_waiting(desk, tx, mission.id, "Waiting for a decision.")


def begin_waiting(desk: Desk, tx: Transaction, mission_id: str, progress: str) -> None:
    tx.missions.change({"status": MissionStatus.WAITING_APPROVAL}, id=mission_id, status=LIVE)
    tx.tell(mission_id, progress)
    show_progress(desk, tx, tx.missions.need(mission_id), progress)
    issue_receipt(desk, tx, mission_id)


def end_mission(
    desk: Desk,
    tx: Transaction,
    mission_id: str,
    status: MissionStatus,
    card: Card | None,
    *,
    reason: str = "",
) -> None:
    """The card, with the receipt added, is the thread's last message."""
    if not tx.missions.change({"status": status, "ended_at": tx.now}, id=mission_id, status=LIVE):
        return
    failed = status == MissionStatus.FAILED
    tx.tell(mission_id, f"Failed: {reason}" if failed else _LAST_WORDS[status], warning=failed)
    cancel_jobs(tx, mission_id)
    for child in tx.missions.all(parent=mission_id, relation=CHILD, status=LIVE):
        end_mission(desk, tx, child.id, MissionStatus.CANCELLED, None, reason="its parent ended")
    close_lost_calls(desk, tx, mission_id)
    close_lost_tool_calls(tx, mission_id)
    tie_up(desk, tx, mission_id)
    for approval in tx.approvals.all(mission_id=mission_id):
        revising = approval.status == ApprovalStatus.NEEDS_CHANGES and approval.key == DELIVERABLE
        if approval.status == ApprovalStatus.PENDING or revising:
            close_approval(desk, tx, approval, ApprovalStatus.CANCELLED)
    drop_hold(desk, tx, mission_id)
    tx.work_pieces.remove(mission_id=mission_id)
    details = {"status": status, "reason": reason}
    record(tx, mission_id, "mission.ended", details, seen=card is not None)
    receipt, mission = issue_receipt(desk, tx, mission_id), tx.missions.need(mission_id)
    enter_in_ledger(desk, tx, mission)
    index_mission(tx, mission)
    queue_learning(desk, tx, mission)
    show_progress(desk, tx, mission, _LAST_WORDS[status])
    if card is not None:
        if used_offline(tx, mission_id):
            card = replace(card, footer=(*card.footer, (OFFLINE_LABEL.capitalize(),)))
        requester = person_by_id(desk, tx, mission.requester)
        decided = not mission.private and tx.approvals.count(mission_id=mission_id)
        for thread in threads_of(tx, mission_id):
            final = with_receipt(desk, tx, card, mission, receipt, thread)
            if decided and (user := requester.user_on(thread.address.platform)):
                told = ("Asked by ", Mention(user, requester.name))
                final = replace(final, footer=(*final.footer, told))
            subject = f"end:{mission_id}" if card.buttons else None
            post(desk, tx, thread, final, subject=subject, mission=mission_id)
    if mission.relation == CHILD and tx.missions.count(id=mission.parent, status=LIVE):
        tx.enqueue(JobKind.RUN_MISSION, str(mission.parent), person=mission.requester)
    if mission.schedule:
        note_outcome(desk, tx, mission)


def _what_happened(tx: Transaction, mission_id: str) -> str:
    left = what_left(tx, mission_id) or "Nothing was handed over."
    return f"{tools_that_ran(tx, mission_id)} {left}".strip()


def fail_mission(
    desk: Desk, tx: Transaction, mission_id: str, cause: str, remedy: str = ""
) -> None:
    cause = sentence(desk.masker.mask(cause))
    crew = tx.missions.need(mission_id).crew
    happened = _what_happened(tx, mission_id)
    text = "\n".join(filter(None, [f"{crew} failed: {cause}", happened]))
    card = Card(
        blocks=(Text((text, *with_commands(remedy and f"\n{remedy}"))),),
        buttons=(Button(f"retry:{mission_id}", "Retry"),),
    )
    end_mission(desk, tx, mission_id, MissionStatus.FAILED, card, reason=cause)


def stop_mission(desk: Desk, tx: Transaction, actor: Actor, mission_id: str) -> None:
    mission = steered_mission(tx, actor, mission_id, "stop")
    if mission.status not in LIVE:
        raise Refusal(f"Mission {mission.id} has ended already.")
    name = actor.person.name
    details = {"person": actor.person.id, "name": name, "door": actor.door}
    record(tx, mission.id, "mission.stopped", details, seen=True)
    if mission.status == MissionStatus.DRAFT:
        settle_cards(desk, tx, f"proposal:{mission.id}", f"Cancelled by {name}")
    happened = _what_happened(tx, mission.id)
    card = say(f"Stopped by {name}. {happened}")
    end_mission(desk, tx, mission.id, MissionStatus.CANCELLED, card, reason="stopped")
