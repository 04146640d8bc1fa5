"""A receipt as a thread sees it."""

from dataclasses import replace

from core.chat.addresses import Thread
from core.chat.cards import Card, Link
from core.desk import Desk
from core.files import StoredFile
from core.receipts.bundle import bundle
from core.receipts.issuing import receipt_url
from core.wording import dollars
from storage.tables.missions import Mission
from storage.tables.record import Receipt
from storage.transaction import Transaction

# The thread has its large files already, and a chat refuses large uploads.
_LARGEST_BLOB_IN_CHAT = 100_000


def with_receipt(
    desk: Desk, tx: Transaction, card: Card, mission: Mission, receipt: Receipt, to: Thread
) -> Card:
    """Add the link, and the bundle as well where the link cannot be reached from the chat."""
    line = (
        f"Mission {mission.id} · {dollars(mission.known_cost)} · ",
        Link(f"Receipt {receipt.hash[:12]}", receipt_url(desk, mission)),
    )
    files = card.files
    if not (desk.links_are_public or desk.platforms[to.address.platform].reads_outbox):
        data = bundle(tx, receipt, complete=False, largest_blob=_LARGEST_BLOB_IN_CHAT)
        name = f"receipt-{mission.id}.zip"
        files += (StoredFile(name, "application/zip", tx.store(data), len(data)),)
    return replace(card, footer=(*card.footer, line), files=files)
