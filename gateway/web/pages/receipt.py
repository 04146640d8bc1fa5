"""A receipt's page and bundle, drawn from the signed statement and the log that it covers."""

import hashlib
import json
from collections.abc import Sequence

from core.base.codec import Json
from core.base.signing import BadEnvelope, as_pem, open_envelope, signed_by
from core.contracts.content import MAIL_KINDS
from core.contracts.context import AppContext
from core.receipts.bundle import bundle, events_of
from core.receipts.issuing import latest_receipt, predicate_of
from core.records.visibility import may_see
from gateway.web.downloads import download as as_file
from gateway.web.timeline import Entry, entries, last_of, with_calls
from gateway.web.visit import Answer, Denied, Page, Visit, reading
from storage.statuses import DeliverableKind
from storage.tables.missions import Mission
from storage.tables.record import Event, Receipt
from storage.transaction import Transaction


def _opened(tx: Transaction, visit: Visit) -> tuple[Mission, Receipt, bool]:
    """The flag says whether this visitor may see more than the thread did."""
    mission = tx.missions.first(receipt_token=visit.part("token"))
    receipt = mission and latest_receipt(tx, mission.id)
    if not mission or not receipt:
        raise Denied(
            404,
            "No receipt at this link",
            "The link is incomplete, or it was revoked. Write receipt in the mission's thread "
            "for the current one.",
        )
    return mission, receipt, bool(visit.holder and may_see(tx, visit.holder, mission))


def _fault(ctx: AppContext, receipt: Receipt, events: Sequence[Event]) -> str:
    try:
        statement = json.loads(
            open_envelope(receipt.envelope, *ctx.services.signer.public_keys.values())
        )
    except BadEnvelope as error:
        return f"The receipt {error}."
    digest = hashlib.sha256("".join(event.line for event in events).encode()).hexdigest()
    if not digest == receipt.hash == statement["subject"][0]["digest"]["sha256"]:
        return "The stored log is not the one that was signed."
    return ""


@reading
def show(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    mission, receipt, complete = _opened(tx, visit)
    signed, events = predicate_of(receipt), events_of(tx, receipt)
    timeline = with_calls(entries(tx, events, complete=complete), signed["calls"])
    result = last_of(timeline, "deliverable.handed_over") or last_of(timeline, "approval.content")
    requests = [entry.remark for entry in timeline if entry.event.kind == "request.received"]
    asked = last_of(timeline, "approval.requested")
    created = last_of(timeline, "mission.created")
    votes = [entry.details for entry in timeline if entry.event.kind == "vote.cast"]
    values = {
        "token": mission.receipt_token,
        "receipt": receipt,
        "signed": signed,
        "fault": _fault(ctx, receipt, events),
        "complete": complete,
        "timeline": timeline,
        "result": result,
        "formatted": _is_report(tx, mission, result),
        "mail": bool(asked and asked.details.get("kind") in MAIL_KINDS),
        "request": "\n\n".join(filter(None, requests)),
        "requester": created.details.get("name") if created else None,
        "ending": last_of(timeline, "mission.ended"),
        "decisions": list(zip(signed["decisions"], _told(signed["decisions"], votes), strict=True)),
        "took": receipt.issued_at - events[0].at,
        "key_id": signed_by(receipt.envelope),
    }
    return Page("receipt.html", values)


def _is_report(tx: Transaction, mission: Mission, result: Entry | None) -> bool:
    """The thread saw a report formatted, and a draft as it is."""
    row = result and tx.deliverables.first(mission_id=mission.id, content=result.event.blob)
    return bool(row and row.kind != DeliverableKind.DRAFT)


def _told(decisions: list[Json], votes: list[Json]) -> list[Json]:
    """The name and the note that go with each signed decision, unless they were erased."""
    same = ("person", "digest", "choice")
    return [
        next((vote for vote in votes if all(vote.get(k) == decision[k] for k in same)), {})
        for decision in decisions
    ]


@reading
def download(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    mission, receipt, complete = _opened(tx, visit)
    data = bundle(tx, receipt, complete=complete)
    return as_file(f"receipt-{mission.id}.zip", "application/zip", data)


async def public_key(visit: Visit) -> Answer:
    signer = visit.ctx.services.signer
    key = signer.public_keys.get(visit.asked("id") or signer.key_id)
    if key is None:
        raise Denied(404, "No such key", "This gateway does not have that key. Ask its admin.")
    return as_file("signing-key.pem", "", as_pem(key).encode())
