"""Forgetting needs no approval, and holds from the next prompt on."""

from core.approvals.policy import policy_for
from core.audit import record_for_gateway
from core.desk import Desk
from core.errors import Refusal
from core.memory.items import find_item
from core.memory.scopes import owner_of, personal
from core.people.identity import ADMIN, Actor
from storage.statuses import ApprovalKind
from storage.tables.memory import Memory, MemoryStatus
from storage.transaction import Transaction


def tended(desk: Desk, tx: Transaction, actor: Actor, memory_id: str, verb: str) -> Memory:
    """The memory, if it is in use and the actor may do that to it."""
    own = tx.memories.first(id=memory_id.lower(), scope=personal(actor.person.id))
    row = own or find_item(tx, actor, memory_id).row
    require_active(row)
    policy, person = policy_for(desk, ApprovalKind.MEMORY), actor.person
    involved = person.id in (owner_of(row.scope), row.author)
    if not (involved or policy.admits(person) or ADMIN in person.roles):
        raise Refusal(f"Only its author or {policy.who()} can {verb} this memory.")
    return row


def require_active(row: Memory) -> None:
    if row.status == MemoryStatus.MERGED:
        raise Refusal(f"Memory {row.id} was merged into {row.merged_into}. Use that id.")
    if row.status == MemoryStatus.FORGOTTEN:
        raise Refusal(f"Memory {row.id} is forgotten already.")


def forget(desk: Desk, tx: Transaction, actor: Actor, memory_id: str) -> Memory:
    row, gone = tended(desk, tx, actor, memory_id, "forget"), {"status": MemoryStatus.FORGOTTEN}
    tx.memories.change(gone, id=row.id)
    # A mission that began before a merge still holds the parts.
    tx.memories.change(gone, merged_into=row.id)
    details = {"memory": row.id, "person": actor.person.id, "door": actor.door}
    record_for_gateway(tx, "memory.forgotten", details)
    return row
