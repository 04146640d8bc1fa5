"""Packs a receipt, its log and its content into a zip, and adds a receipt to a card."""

import io
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from core.base.files import StoredFile
from core.base.wording import dollars
from core.contracts.addresses import Thread
from core.contracts.cards import Card, Link
from core.contracts.context import AppContext
from core.people.permissions import Level, readable_events
from core.receipts.issuing import receipt_url
from storage.database import Database
from storage.tables.missions import Mission
from storage.tables.record import Event, Receipt
from storage.transaction import Transaction

# The thread has its large files already, and a chat refuses large uploads.
_LARGEST_BLOB_IN_CHAT = 100_000
_PIECE = 1 << 20


@dataclass(frozen=True)
class Bundle:
    """What goes into the zip. The content is loaded blob by blob, as it is packed."""

    receipt: Receipt
    log: bytes
    blobs: list[str]

    def stream(self, db: Database) -> Iterator[bytes]:
        """Blocks. No transaction stays open while a slow reader takes a piece."""

        def load(blob: str) -> bytes | None:
            with db.snapshot() as tx:
                return _load(tx, blob)

        return self._pack(load)

    def whole(self, tx: Transaction, largest_blob: int | None = None) -> bytes:
        return b"".join(self._pack(partial(_load, tx, largest=largest_blob)))

    def _pack(self, load: Callable[[str], bytes | None]) -> Iterator[bytes]:
        own = {"events.jsonl": self.log, "receipt.json": self.receipt.envelope}
        pipe = _Pipe()
        with zipfile.ZipFile(pipe, "w") as archive:
            for name in (*own, *(f"blobs/{blob}" for blob in self.blobs)):
                data = own[name] if name in own else load(name.removeprefix("blobs/"))
                if data is None:
                    continue
                # A fixed date makes two exports of one receipt the same file.
                entry = zipfile.ZipInfo(name, self.receipt.issued_at.timetuple()[:6])
                entry.external_attr, entry.compress_type = 0o644 << 16, zipfile.ZIP_DEFLATED
                with archive.open(entry, "w") as file:
                    for at in range(0, len(data), _PIECE):
                        file.write(data[at : at + _PIECE])
                        yield pipe.take()
                del data
        yield pipe.take()


class _Pipe(io.BytesIO):
    """A zip that cannot seek is written from start to end."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def take(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written


def _load(tx: Transaction, blob: str, largest: int | None = None) -> bytes | None:
    row = tx.blobs.get(blob)
    return row.data if row and (largest is None or len(row.data) <= largest) else None


def events_of(tx: Transaction, receipt: Receipt) -> list[Event]:
    return tx.events.all("seq", log=receipt.mission_id)[: receipt.events]


def bundle_of(tx: Transaction, receipt: Receipt, level: Level) -> Bundle:
    """What lies beyond the level is withheld. The proof is whole without it."""
    events = events_of(tx, receipt)
    readable = readable_events(tx, tx.missions.need(receipt.mission_id), level)
    blobs = dict.fromkeys(event.blob for event in events if readable(event))
    return Bundle(receipt, "".join(event.line for event in events).encode(), list(blobs))


def with_receipt(
    ctx: AppContext, tx: Transaction, card: Card, mission: Mission, receipt: Receipt, to: Thread
) -> Card:
    """Add the link, and its bundle as well where the link cannot be reached from the chat."""
    line = (
        f"Mission {mission.id} · {dollars(mission.cost, mission.unpriced_tokens)} · ",
        Link(f"Receipt {receipt.hash[:12]}", receipt_url(ctx, mission)),
    )
    files = card.files
    if not (ctx.settings.links_are_public or ctx.settings.platforms[to.address.platform].is_local):
        data = bundle_of(tx, receipt, Level.CARD).whole(tx, _LARGEST_BLOB_IN_CHAT)
        name = f"receipt-{mission.id}.zip"
        files += (StoredFile(name, "application/zip", tx.store(data), len(data)),)
    return replace(card, footer=(*card.footer, line), files=files)
