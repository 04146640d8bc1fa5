"""Packs a receipt, its log and its content into a zip, and adds a receipt to a card."""

import io
import zipfile
from dataclasses import replace

from core.base.files import StoredFile
from core.base.wording import dollars
from core.contracts.addresses import Thread
from core.contracts.cards import Card, Link
from core.contracts.context import AppContext
from core.receipts.issuing import receipt_url
from storage.tables.missions import Mission
from storage.tables.record import Event, Receipt
from storage.transaction import Transaction

# The thread has its large files already, and a chat refuses large uploads.
_LARGEST_BLOB_IN_CHAT = 100_000


def events_of(tx: Transaction, receipt: Receipt) -> list[Event]:
    return tx.events.all("seq", log=receipt.mission_id)[: receipt.events]


def bundle(
    tx: Transaction, receipt: Receipt, *, complete: bool, largest_blob: int | None = None
) -> bytes:
    """Unless `complete`, it holds only the content that the thread saw."""
    events = events_of(tx, receipt)
    files = {
        "events.jsonl": "".join(event.line for event in events).encode(),
        "receipt.json": receipt.envelope,
    }
    for blob in tx.blobs.all(id=tuple({event.blob for event in events if complete or event.seen})):
        if largest_blob is None or len(blob.data) <= largest_blob:
            files[f"blobs/{blob.id}"] = blob.data
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            # A fixed date makes two exports of one receipt the same file.
            entry = zipfile.ZipInfo(name, receipt.issued_at.timetuple()[:6])
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def with_receipt(
    ctx: AppContext, tx: Transaction, card: Card, mission: Mission, receipt: Receipt, to: Thread
) -> Card:
    """Add the link, and the bundle as well where the link cannot be reached from the chat."""
    line = (
        f"Mission {mission.id} · {dollars(mission.known_cost)} · ",
        Link(f"Receipt {receipt.hash[:12]}", receipt_url(ctx, mission)),
    )
    files = card.files
    if not (ctx.settings.links_are_public or ctx.settings.platforms[to.address.platform].is_local):
        data = bundle(tx, receipt, complete=False, largest_blob=_LARGEST_BLOB_IN_CHAT)
        name = f"receipt-{mission.id}.zip"
        files += (StoredFile(name, "application/zip", tx.store(data), len(data)),)
    return replace(card, footer=(*card.footer, line), files=files)
