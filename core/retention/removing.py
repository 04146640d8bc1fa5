"""Takes the demo's missions out of the record altogether. No other mission can be."""

from core.desk import Desk
from core.missions.ending import end_mission
from core.retention.content import drop_blobs, erase_content
from core.retention.posts import delete_posts
from core.trust.recording import strike_from_ledger
from storage.queries.erasure import delete_rows_of
from storage.statuses import MissionStatus
from storage.tables.memory import MemoryStatus
from storage.tables.trust import RemovedReceipt
from storage.transaction import Transaction


def remove_demo_missions(desk: Desk, tx: Transaction) -> int:
    ids = tuple(mission.id for mission in tx.missions.all(demo=True))
    for mission in ids:
        end_mission(desk, tx, mission, MissionStatus.CANCELLED, None, reason="demo removed")
        strike_from_ledger(tx, mission)
    memories = [version.memory for version in tx.memory_versions.all(mission_id=ids, number=1)]
    tx.memories.change({"status": MemoryStatus.FORGOTTEN}, id=tuple(memories))
    cards = delete_posts(tx, tx.outbox.all(mission_id=ids))
    erase_content(tx, tx.missions.all(id=ids))
    drop_blobs(tx, cards)
    for receipt in tx.receipts.all(mission_id=ids):
        tx.removed_receipts.add(RemovedReceipt(envelope=receipt.envelope))
    tx.missions.change({"parent": None, "relation": None}, parent=ids)
    deadlines = tuple(deadline.id for deadline in tx.deadlines.all(mission_id=ids))
    approvals = tuple(approval.id for approval in tx.approvals.all(mission_id=ids))
    tx.jobs.remove(subject=(*deadlines, *approvals))
    delete_rows_of(tx, ids)
    for memory in memories:
        if not (tx.memory_uses.count(memory=memory) or tx.memory_versions.count(memory=memory)):
            tx.memories.remove(id=memory)
    return len(ids)
