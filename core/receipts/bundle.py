"""Packs a receipt, its log and its content into a zip."""

import io
import zipfile

from storage.tables.record import Event, Receipt
from storage.transaction import Transaction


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
