"""What approval does for a mission without steps, by approval kind."""

from collections.abc import Callable

from core.approvals.content import Content
from core.chat.cards import Card
from core.desk import Desk
from core.memory.keeping import keep_memory, review_memory
from core.skills.saving import keep_skill, review_skill
from storage.statuses import ApprovalKind
from storage.tables.approvals import Approval
from storage.tables.missions import Mission
from storage.transaction import Transaction

Apply = Callable[[Desk, Transaction, Mission, Approval, Content], Card]
"""Gets the signed revision, in the transaction that ends the mission, and words the result.

A `Refusal` undoes its changes and fails the mission with that message.
"""

APPLY: dict[ApprovalKind, Apply] = {
    ApprovalKind.MEMORY: keep_memory,
    ApprovalKind.SKILL: keep_skill,
}
_REVIEW = {ApprovalKind.MEMORY: review_memory, ApprovalKind.SKILL: review_skill}


def reviewed(desk: Desk, tx: Transaction, approval: Approval, edited: Content) -> Content:
    """An edit is checked as the first text was, and gets its own warnings. Raises `Refusal`."""
    if approval.kind in _REVIEW and tx.missions.need(approval.mission_id).crew_file is None:
        return _REVIEW[approval.kind](desk, tx, edited)
    return edited
