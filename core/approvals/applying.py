"""What approval does for a mission without steps, by approval kind."""

from collections.abc import Callable

from core.approvals.content import Content
from core.chat.cards import Card
from core.desk import Desk
from storage.statuses import ApprovalKind
from storage.tables.approvals import Approval
from storage.tables.missions import Mission
from storage.transaction import Transaction

Apply = Callable[[Desk, Transaction, Mission, Approval, Content], Card]
"""Gets the signed revision, in the transaction that ends the mission, and words the result.

A `Refusal` undoes its changes and fails the mission with that message.
"""

APPLY: dict[ApprovalKind, Apply] = {}
