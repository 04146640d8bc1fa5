"""What approval does for a mission without steps, by approval kind."""

from collections.abc import Callable

from core.approvals.standing import check_grantable
from core.base.errors import Refusal
from core.base.i18n import tr
from core.contracts.cards import Card
from core.contracts.content import Content
from core.contracts.context import AppContext
from core.knowledge.documents import change_documents, check_unchanged
from core.knowledge.memory.store import review_memory, save_memory
from core.knowledge.skills.store import review_skill, save_skill
from core.records.content import current_content
from storage.statuses import ApprovalKind
from storage.tables.approvals import Approval
from storage.tables.missions import Mission
from storage.transaction import Transaction

Apply = Callable[[AppContext, Transaction, Mission, Approval, Content], Card]
"""Gets the signed revision, in the transaction that ends the mission, and words the result.

A `Refusal` undoes its changes and fails the mission with that message.
"""

APPLY: dict[ApprovalKind, Apply] = {
    ApprovalKind.MEMORY: save_memory,
    ApprovalKind.SKILL: save_skill,
    ApprovalKind.KNOWLEDGE: change_documents,
}
_REVIEW = {ApprovalKind.MEMORY: review_memory, ApprovalKind.SKILL: review_skill}


def check_applicable(ctx: AppContext, tx: Transaction, approval: Approval) -> None:
    """Refuses what could not be carried out any more, before anyone approves it in vain."""
    if approval.kind == ApprovalKind.MEMORY:
        reviewed(ctx, tx, approval, current_content(tx, approval))
    elif changes_documents(tx, approval):
        check_unchanged(ctx, tx, current_content(tx, approval))
    elif approval.kind == ApprovalKind.STANDING:
        check_grantable(tx, approval)


def changes_documents(tx: Transaction, approval: Approval) -> bool:
    """A crew's own draft may ask for an approval of the same kind."""
    is_kind = approval.kind == ApprovalKind.KNOWLEDGE
    return is_kind and tx.missions.need(approval.mission_id).crew_file is None


def check_editable(tx: Transaction, approval: Approval) -> None:
    if changes_documents(tx, approval):
        raise Refusal(tr("A document cannot be edited here. Reject this, and send the right file."))
    if approval.kind == ApprovalKind.STANDING:
        raise Refusal(tr("This cannot be edited. Edit the call, and propose it from the new card."))


def reviewed(ctx: AppContext, tx: Transaction, approval: Approval, edited: Content) -> Content:
    """An edit is checked as the first text was, and gets its own warnings. Raises `Refusal`."""
    if approval.kind in _REVIEW and tx.missions.need(approval.mission_id).crew_file is None:
        return _REVIEW[approval.kind](ctx, tx, edited)
    return edited
