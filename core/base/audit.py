"""The hash-linked audit log."""

import hashlib
import json
from datetime import datetime
from typing import Literal

from core.base.codec import Json
from core.base.omissions import ROUTINE, Omission
from storage.tables.missions import Notice
from storage.tables.record import Event
from storage.transaction import Transaction

GATEWAY_LOG = "gateway"
LATE_REASON = "vote.reason_added"
"""The one kind of event that may follow a mission's end. It gets a receipt of its own."""
COPIES_ERASED = "copies.erased"
"""The gateway's event that lists the blobs which were erased from missions that stay."""
FIRST_LINK = "0" * 64
Risk = Literal["low", "medium", "high"]


def record(tx: Transaction, log: str, kind: str, details: Json, *, seen: bool = False) -> str:
    """`seen` says that the thread saw these details too. Returns their blob."""
    blob = tx.store(details)
    record_blob(tx, log, kind, blob, seen=seen)
    return blob


def record_blob(
    tx: Transaction,
    log: str,
    kind: str,
    blob: str,
    *,
    seen: bool = False,
    at: datetime | None = None,
) -> None:
    at = at or tx.now
    last = tx.events.first("-seq", log=log)
    seq = last.seq + 1 if last else 0
    line = log_line(seq, at, kind, blob, last)
    tx.events.add(Event(log=log, seq=seq, at=at, kind=kind, blob=blob, seen=seen, line=line))


def log_line(seq: int, at: datetime, kind: str, blob: str, previous: Event | None) -> str:
    stamp = at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    link = hashlib.sha256(previous.line.encode()).hexdigest() if previous else FIRST_LINK
    fields = {"seq": seq, "at": stamp, "kind": kind, "blob": blob, "prev": link}
    return json.dumps(fields, separators=(",", ":")) + "\n"


def record_for_gateway(tx: Transaction, kind: str, details: Json) -> None:
    """For a change that belongs to no mission, such as someone's access."""
    record(tx, GATEWAY_LOG, kind, details)


def open_log_with(tx: Transaction, log: str, earlier: str) -> None:
    """Begin a mission's log with the events and notices of the inbox item that led to it."""
    for event in tx.events.all("seq", log=earlier):
        record_blob(tx, log, event.kind, event.blob, seen=event.seen, at=event.at)
    for old in tx.notices.all(log=earlier):
        if not tx.notices.first(log=log, text=old.text):
            tx.notices.add(Notice(log=log, risk=old.risk, text=old.text, on_card=old.on_card))


def notice(tx: Transaction, log: str, risk: Risk, text: str, *, on_card: bool = False) -> None:
    """Add a reason to the receipt's risk level. It cannot be erased, so it quotes no content."""
    if not tx.notices.first(log=log, text=text):
        tx.notices.add(Notice(log=log, risk=risk, text=text, on_card=on_card))
        record(tx, log, "risk.noted", {"level": risk, "reason": text}, seen=on_card)


def note_omission(tx: Transaction, log: str, omission: Omission, *numbers: int) -> None:
    risk: Risk = "low" if omission in ROUTINE else "medium"
    notice(tx, log, risk, omission.words(*numbers), on_card=True)


def warnings(tx: Transaction, log: str) -> tuple[str, ...]:
    return tuple(row.text for row in tx.notices.all(log=log, on_card=True))
